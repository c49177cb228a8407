"""Gets predictions from what the user gave as the model: a fitted estimator, a saved one, or a function."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from trynext.advice.evaluate.forms import DECISION, tabulated
from trynext.data.frames import Features
from trynext.errors import InputError, described
from trynext.pipelines.parts import core
from trynext.problem.options import Task


@dataclass(frozen=True)
class Source:
    """`predict` gives a frame as `tabulated` does. It is None for bare predictions.

    `estimator` is the fitted model, if there is one. It can be asked about any rows, while a function may cost money
    and is given each row once.
    """

    name: str
    predict: Callable[[Features], pd.DataFrame] | None = None
    estimator: Any = None
    task: Task | None = None


def source_of(model: Any) -> Source:
    if isinstance(model, str | PathLike):
        from trynext.store.saved import load_model

        model = load_model(str(model))
    if hasattr(model, "predict"):
        task: Task | None = "classification" if hasattr(model, "classes_") else None
        return Source(type(core(model)).__name__, lambda X: _outputs(model, X), model, task)
    if callable(model):
        return Source(getattr(model, "__name__", type(model).__name__), lambda X: tabulated(model(X)))
    return Source("predictions")


def _outputs(model: Any, X: Features) -> pd.DataFrame:
    """The model's predictions, beside its probabilities or else its margins."""
    try:
        decided = tabulated(model.predict(X))
        if not hasattr(model, "classes_"):
            return decided
        if hasattr(model, "predict_proba"):
            scores = pd.DataFrame(np.asarray(model.predict_proba(X)), columns=model.classes_)
        else:
            return decided
    except NotFittedError:
        raise InputError("The model is not fitted. Fit it first, or use diagnose, which fits it for you.") from None
    except InputError:
        raise
    except Exception as error:  # The user's model may raise anything.
        raise InputError(
            f"The model failed with {described(error)} Check that the rows are like those it was fitted on."
        ) from error
    return scores.assign(**{DECISION: decided.iloc[:, 0].to_numpy()})
