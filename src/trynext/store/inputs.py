"""Gives a saved model a file's rows in the form that it was fitted on."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from trynext.data.convert import learn_order, positions_in, to_times
from trynext.data.zones import OWN_CLOCK, summer_time_doubt, utc_and_offsets
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.introspection.inputs import first_steps, names_of, unused_columns
from trynext.io.names import matches
from trynext.io.table import LoadedTable
from trynext.store.profile import labels_of
from trynext.store.saved import Saved


class ModelInputs:
    """Matches the model's columns to those of a file's first chunk.

    `names` are the model's columns, `found` maps them to the file's, and `known` has the categories seen in training.
    """

    def __init__(self, saved: Saved, first: LoadedTable) -> None:
        self.saved = saved
        self.remarks: dict[str, str] = {}
        steps = [saved.model, *first_steps(saved.model)]
        fitted_names = next((names for step in steps if (names := names_of(step))), None)
        self.names = saved.columns or fitted_names or _unnamed(saved, first, steps[-1])
        self.found = matches(map(str, self.names), first.frame.columns)
        unused = unused_columns(saved.model)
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
        X = X.set_axis(self.names, axis=1).reset_index(drop=True)
        trained = self.saved.profile.columns if self.saved.profile else {}
        for name, dtype in X.dtypes.items():
            if self.saved.takes_utc and isinstance(dtype, pd.DatetimeTZDtype):
                X[name] = X[name].dt.tz_convert(None)
            elif str(name) in trained and (zone := trained[str(name)].zone):
                if isinstance(dtype, pd.DatetimeTZDtype) and (
                    doubt := summer_time_doubt(zone, *utc_and_offsets(X[name]))
                ):
                    self.remarks.setdefault(str(name), f"{name}: {doubt}")
                X[name] = _in_zone(X[name], zone)
        return X

    def as_fitted(self, X: pd.DataFrame) -> Any:
        """`X` in the type that the model was fitted on: a list of texts, an array, or a frame with its categories."""
        if self.as_texts:
            return X.iloc[:, 0].astype("string").fillna("").tolist()
        X = X.copy(deep=False)
        for name, categories in self.saved.categories.items():
            if name in self.known:
                X[name] = _as_categories(X[name], categories)
        return X.to_numpy() if self.as_array else X


def _in_zone(column: pd.Series, zone: str) -> pd.Series:
    """The same instants on the clocks of the training rows, since a pipeline may read their hour."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_localize(None) if zone == OWN_CLOCK else column.dt.tz_convert(zone)
    # A column with the offsets of several zones is read as text.
    order = learn_order(column, "mdy") if column.dtype.kind == "O" else None
    return to_times(column, order, zone) if order else column


def _as_categories(column: pd.Series, categories: list[Any]) -> pd.Categorical:
    """A value that is not among the categories is matched by its text, as "1" is to 1, and is otherwise missing."""
    known = pd.Index(categories)
    exact = known.get_indexer(column.astype(object))
    by_text = positions_in(list(labels_of(known.to_series())), labels_of(column).to_numpy())
    return pd.Categorical.from_codes(np.where(exact >= 0, exact, by_text), known)


def _lacking(table: LoadedTable, missing: list[Any], spare: list[str]) -> InputError:
    names, them = listing(f'"{name}"' for name in missing), "it" if len(missing) == 1 else "them"
    close = get_close_matches(str(missing[0]), spare, n=1)
    way_out = f'Did you mean "{close[0]}"? Rename it in the file.' if close else f"Add {them} to the file."
    return InputError(f"{table.name} lacks {names}, which the model needs. {way_out}")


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
