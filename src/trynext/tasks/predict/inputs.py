"""Gives a saved model a file's rows in the form that it was fitted on."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import takewhile
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.io.names import matches
from trynext.io.table import LoadedTable
from trynext.models.blank import Blank
from trynext.models.columns import Columns
from trynext.models.ratios import Ratios
from trynext.store.saved import Saved

# Where a fitted wrapper keeps the estimator that it passes rows to.
_WRAPPED = ("pipeline_", "best_estimator_", "estimator_", "regressor_")


class ModelInputs:
    """Matches the model's columns to those of a file's first chunk.

    `names` are the model's columns, `found` maps them to the file's, and `known` has the categories seen in training.
    """

    def __init__(self, saved: Saved, first: LoadedTable) -> None:
        self.saved = saved
        steps = [saved.model, *_first_steps(saved.model)]
        fitted_names = next((names for step in steps if (names := _names(step))), None)
        self.names = saved.columns or fitted_names or _unnamed(saved, first, steps[-1])
        self.found = matches(map(str, self.names), first.frame.columns)
        pairs = (pair for step in steps if isinstance(step, Ratios) for pair in getattr(step, "pairs_", ()))
        paired = {name for pair in pairs for name in pair[::2]}
        unused = {name for step in steps for name in _unused(step, paired)}
        if missing := [name for name in self.names if str(name) not in self.found and name not in unused]:
            raise _lacking(first, missing, [name for name in first.frame if name not in self.found.values()])
        self.used = [name for name in self.names if name not in unused]
        self.as_texts = fitted_names is None and len(self.names) == 1 and _takes_texts(steps[-1])
        # `trynext improve` saves a layout and columns. Its model took a frame, even if no step recorded the names.
        on_a_frame = saved.layout is not None and saved.columns is not None
        self.as_array = fitted_names is None and not on_a_frame and hasattr(steps[-1], "n_features_in_")
        known = {column.name: column.categories for column in saved.layout.columns} if saved.layout else {}
        known |= {name: tuple(values) for name, values in saved.categories.items()}
        self.known = {name: known[name] for name in self.found if known.get(name) and name not in unused}

    def of(self, chunk: LoadedTable) -> pd.DataFrame:
        X = chunk.frame.reindex(columns=[self.found.get(str(name), name) for name in self.names])
        return X.set_axis(self.names, axis=1).reset_index(drop=True)

    def as_fitted(self, X: pd.DataFrame) -> Any:
        """`X` in the type that the model was fitted on: a list of texts, an array, or a frame with its categories."""
        if self.as_texts:
            return X.iloc[:, 0].astype("string").fillna("").tolist()
        X = X.copy(deep=False)
        for name, categories in self.saved.categories.items():
            if name in self.known:
                X[name] = X[name].where(X[name].isin(categories)).astype(object).astype(pd.CategoricalDtype(categories))
        return X.to_numpy() if self.as_array else X


def _lacking(table: LoadedTable, missing: list[Any], spare: list[str]) -> InputError:
    names, them = listing(f'"{name}"' for name in missing), "it" if len(missing) == 1 else "them"
    close = get_close_matches(str(missing[0]), spare, n=1)
    way_out = f'Did you mean "{close[0]}"? Rename it in the file.' if close else f"Add {them} to the file."
    return InputError(f"{table.name} lacks {names}, which the model needs. {way_out}")


def _first_steps(model: Any) -> Iterator[Any]:
    """The estimators inside `model` that get the input columns under their own names, outermost first."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if hasattr(step, "fit")]
        # Blank and Ratios keep the column names, so the step after them sees those too.
        inner = steps[: 1 + len(list(takewhile(lambda step: isinstance(step, Blank | Ratios), steps)))]
    else:
        inner = [getattr(model, name) for name in _WRAPPED if hasattr(model, name)]
    for estimator in inner:
        yield estimator
        yield from _first_steps(estimator)


def _names(estimator: Any) -> list[Any]:
    names = list(getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", None) or ()))
    # LightGBM and CatBoost make up names for the columns of an array.
    return [] if names in ([f"{start}{n}" for n in range(len(names))] for start in ("Column_", "")) else names


def _unused(estimator: Any, paired: set[Any]) -> list[Any]:
    """The columns that the estimator drops, which a file may lack: a leaked column is not known at prediction time.

    Those in `paired` are still needed, since an earlier step makes ratios of them.
    """
    if isinstance(estimator, Blank):
        return list(estimator.columns)
    if isinstance(estimator, ColumnTransformer) and estimator.remainder == "drop" and (names := _names(estimator)):
        rest = [each for step, _, columns in estimator.transformers_ if step == "remainder" for each in columns]
        return list({each if isinstance(each, str) else names[each] for each in rest} - paired)
    return list(estimator.ignore) if isinstance(estimator, Columns) else []


def _unnamed(saved: Saved, first: LoadedTable, estimator: Any) -> list[str]:
    """A model without names takes the columns in order, which is safe only if there are just as many."""
    names = [name for name in (saved.layout.names if saved.layout else first.frame.columns) if name != saved.target]
    wanted = 1 if _takes_texts(estimator) else getattr(estimator, "n_features_in_", 0) or len(names)
    if len(names) != wanted:
        raise InputError(
            f"The model takes {count(wanted, 'column')} without names, and {first.name} has {len(names)}. "
            "Leave only those in the file, or name them with save_model(model, path, columns=[...])."
        )
    return names


def _takes_texts(estimator: Any) -> bool:
    if not hasattr(estimator, "__sklearn_tags__"):
        return False
    tags = get_tags(estimator).input_tags
    return tags.string and not tags.two_d_array
