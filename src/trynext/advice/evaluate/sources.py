"""Gets predictions from what the user gave as the model: a fitted estimator, a saved one, or a function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from trynext.advice.evaluate.asking import Asker, asking
from trynext.advice.evaluate.forms import DECISION, MARGIN, tabulated
from trynext.data.frames import Features, as_frame, column_names
from trynext.errors import InputError, described
from trynext.pipelines.parts import core
from trynext.problem.options import Task


@dataclass(frozen=True)
class Source:
    """`predict` gives a frame as `tabulated` does. It is None for bare predictions, which are in `given`.

    `estimator` is the fitted model, if there is one. It can be asked about any rows, while a function may cost money
    and is given each row once. `columns` are those that the estimator was fitted on, where it says.
    """

    name: str
    predict: Callable[[Features], pd.DataFrame] | None = None
    estimator: Any = None
    columns: Sequence[Any] = ()
    given: Any = None

    @classmethod
    def of_estimator(
        cls, model: Any, columns: Sequence[Any] | None = None, prepare: Callable[[Features], Features] | None = None
    ) -> "Source":
        """`prepare` turns rows into what the model takes. By default it picks the model's own columns."""
        if not hasattr(model, "predict"):
            raise InputError(f"{type(model).__name__} has no predict method. Give a classifier or a regressor.")
        names = list(columns or getattr(model, "feature_names_in_", ()))

        def own_columns(X: Features) -> Features:
            return X[names] if names and hasattr(X, "columns") and set(names) <= set(column_names(X)) else X

        return cls(
            type(core(getattr(model, "pipeline_", model))).__name__,
            lambda X: _outputs(model, (prepare or own_columns)(X)),
            model,
            names,
        )

    @property
    def task(self) -> Task | None:
        if hasattr(self.estimator, "classes_"):
            return "classification"
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        return "regression" if tags and tags().estimator_type == "regressor" else None

    def unused(self, *roles: Any) -> list[str]:
        """Those of these roles, such as the split, that name a column which the estimator was not fitted on."""
        return [name for name in roles if isinstance(name, str) and name not in self.columns]

    def withheld(self, split: Any, id: Any) -> list[str]:
        """The columns that the model is not given. A function gets the id, which it may need to look a row up."""
        return self.unused(split) if self.is_function else self.unused(split, id)

    @property
    def is_function(self) -> bool:
        return isinstance(self.predict, Asker)

    @property
    def reused(self) -> int:
        """How many of a function's answers were kept from an earlier call."""
        return self.predict.reused if isinstance(self.predict, Asker) else 0


@contextmanager
def opened(model: Any, batch_size: int | None, answers: str | Path | None, trust: Any = ()) -> Iterator[Source]:
    if isinstance(model, Source):
        yield model
    elif isinstance(model, str | PathLike):
        yield _saved(Path(model), trust)
    elif hasattr(model, "predict") and not hasattr(model, "shape"):
        yield Source.of_estimator(model)
    elif callable(model):
        with asking(model, batch_size, answers) as asker:
            yield Source(getattr(model, "__name__", type(model).__name__), asker)
    else:
        yield Source("predictions", given=model)


def _saved(path: Path, trust: Any) -> Source:
    """The model gets a frame's rows as `trynext predict` gives it a file's: with its own categories and time zones."""
    from trynext.io.layout import Layout
    from trynext.io.table import LoadedTable
    from trynext.store.inputs import ModelInputs
    from trynext.store.saved import open_saved

    saved = open_saved(path, trust)

    def prepare(X: Features) -> Features:
        if not hasattr(X, "columns"):
            return X
        table = LoadedTable("X", as_frame(X).rename(columns=str), Layout(()))
        inputs = ModelInputs(saved, table)
        return inputs.as_fitted(inputs.of(table))

    return Source.of_estimator(saved.model, saved.columns, prepare)


def _outputs(model: Any, X: Features) -> pd.DataFrame:
    """The model's predictions, beside its probabilities or else, for two classes, its margins."""
    try:
        decided, classes = tabulated(model.predict(X)), getattr(model, "classes_", ())
        if len(classes) and hasattr(model, "predict_proba"):
            scores = pd.DataFrame(np.asarray(model.predict_proba(X)), columns=classes)
        elif len(classes) == 2 and hasattr(model, "decision_function"):
            scores = pd.DataFrame({MARGIN: np.ravel(model.decision_function(X))})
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
