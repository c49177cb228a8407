"""Which of its input columns a fitted model knows by name, and which it drops."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from trynext.models.blank import Blank
from trynext.models.columns import Columns
from trynext.models.ratios import Ratios
from trynext.models.terms import Terms

# Where a fitted wrapper keeps the estimator that it passes rows to.
_WRAPPED = ("pipeline_", "best_estimator_", "estimator_", "regressor_")


def unused_columns(model: Any) -> set[Any]:
    steps = [model, *first_steps(model)]
    pairs = (pair for step in steps if isinstance(step, Ratios) for pair in getattr(step, "pairs_", ()))
    paired = {name for pair in pairs for name in pair[::2]}
    terms = (term for step in steps if isinstance(step, Terms) for term in getattr(step, "terms_", ()))
    in_terms = {name for term in terms for name in term.columns}
    return {name for step in steps for name in _unused(step, paired)} - in_terms


def first_steps(model: Any) -> Iterator[Any]:
    """The estimators inside `model` that get the input columns under their own names, outermost first."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if hasattr(step, "fit")]
        # Blank, Ratios and Terms keep the column names, so the step after them sees those too.
        inner = steps[: 1 + len(list(takewhile(lambda step: isinstance(step, Blank | Ratios | Terms), steps)))]
    else:
        inner = [getattr(model, name) for name in _WRAPPED if hasattr(model, name)]
    for estimator in inner:
        yield estimator
        yield from first_steps(estimator)


def names_of(estimator: Any) -> list[Any]:
    names = list(getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None) or ()))
    # LightGBM and CatBoost make up names for the columns of an array.
    return [] if names in ([f"{start}{n}" for n in range(len(names))] for start in ("Column_", "")) else names


def _unused(estimator: Any, paired: set[Any]) -> list[Any]:
    """The columns that the estimator drops, which a file may lack: a leaked column is not known at prediction time.

    Those in `paired` are still needed, since an earlier step makes ratios of them.
    """
    if isinstance(estimator, Blank):
        return list(estimator.columns)
    if isinstance(estimator, ColumnTransformer) and estimator.remainder == "drop" and (names := names_of(estimator)):
        rest = [each for step, _, columns in estimator.transformers_ if step == "remainder" for each in columns]
        return list({each if isinstance(each, str) else names[each] for each in rest} - paired)
    return list(estimator.ignore) if isinstance(estimator, Columns) else []
