"""Asks a fitted model about mixed rows, which have some cells from one row and the rest from another.

Every cell is one that the table holds, in its own type, so any pipeline can read the result.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from trynext.data.convert import to_plain
from trynext.data.frames import Features, as_frame, column_names, copied, row_count, take
from trynext.data.images import only_images_in
from trynext.engine.fitting import describe, isolated
from trynext.engine.preparing import recording
from trynext.engine.shortcuts.lineage import branch_sources, sources
from trynext.errors import InputError
from trynext.models.columns import Columns
from trynext.models.named import Named
from trynext.pipelines.parts import Estimator, split

# The model is given at most this many cells, and rows, in one call.
_BATCH_CELLS, _BATCH_ROWS = 1_000_000, 50_000

T = TypeVar("T")


@contextmanager
def asking_the_model() -> Iterator[None]:
    """Predict quietly on one thread, and turn a failure of the user's model into one clear message."""
    with isolated(), recording():
        try:
            yield
        except (ValueError, TypeError, KeyError, IndexError, AttributeError, RuntimeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"The model could not be explained: {describe(error).rstrip('.')}. Check that it predicts these "
                "columns, also for rows that mix the values of two rows."
            ) from error


def classifies(model: Estimator) -> bool:
    """CatBoost's regressors also have `classes_`, but it is empty."""
    return len(getattr(model, "classes_", ())) > 0


def outputs(model: Estimator, X: Features) -> np.ndarray:
    """What is explained: one column for a quantity, or for each class its probability, else its margin, else 0 or 1."""
    if not classifies(model):
        return np.asarray(model.predict(X), dtype=float).reshape(row_count(X), -1)
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X), dtype=float)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(X), dtype=float)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return (np.asarray(model.predict(X)).reshape(-1, 1) == model.classes_).astype(float)


def unit_of(model: Estimator) -> str:
    """The name of what `outputs` gives."""
    if not classifies(model):
        return "prediction"
    return "margin" if hasattr(model, "decision_function") and not hasattr(model, "predict_proba") else "probability"


@dataclass(frozen=True)
class Mixes:
    """Mixed row `i` is `rows[i]`, with the cells of `donors[i]` in the columns where `ranks[which[i]] >= cuts[i]`.

    `ranks` has a column for each of the user's. It holds masks, or the orders in which columns are swapped.
    """

    rows: np.ndarray
    donors: np.ndarray
    ranks: np.ndarray
    which: np.ndarray
    cuts: np.ndarray

    @classmethod
    def swapping(cls, rows: np.ndarray, donors: np.ndarray, masks: np.ndarray, which: np.ndarray) -> "Mixes":
        return cls(rows, donors, masks, which, np.ones(len(rows), dtype=np.int8))

    def at(self, part: slice) -> "Mixes":
        used, which = np.unique(self.which[part], return_inverse=True)
        return Mixes(self.rows[part], self.donors[part], self.ranks[used], which, self.cuts[part])


class Mixer:
    """A fitted model and some rows.

    The first steps of a pipeline usually work column by column. They run once, here, and their output `table` is
    mixed in place of `X`. `owners` gives the user's column behind each of its columns, and `rest` takes it.
    """

    def __init__(self, model: Estimator, X: Features) -> None:
        self.X, self.columns = X, column_names(X)
        self.table, self.owners, self.rest = _prepared(model, X, self.columns)
        self.used = np.isin(np.arange(len(self.columns)), self.owners)
        self._codes: dict[int, np.ndarray] = {}

    @cached_property
    def frame(self) -> pd.DataFrame | None:
        return None if sparse.issparse(self.X) else as_frame(self.X)

    def column(self, place: int) -> pd.Series:
        if self.frame is None:
            return pd.Series(self.X[:, [place]].toarray().ravel(), name=place)
        return self.frame.iloc[:, place]

    def codes(self, place: int) -> np.ndarray:
        """A number for each row, equal where the model sees no difference in this column."""
        if place not in self._codes:
            self._codes[place] = to_plain(self.column(place)).array.factorize()[0] * self.used[place]
        return self._codes[place]

    def differing(self, row: int, others: np.ndarray) -> np.ndarray:
        """For each of the other rows, a mask of the columns in which it differs from this one."""
        if self.frame is None:
            return (self.X[np.full(len(others), row)] != self.X[others]).toarray() & self.used
        return self._all_codes[others] != self._all_codes[row]

    @cached_property
    def _all_codes(self) -> np.ndarray:
        return np.column_stack([self.codes(place) for place in range(len(self.columns))])

    def ask(self, mixes: Mixes, question: Callable[[Estimator, Features, np.ndarray], T]) -> list[T]:
        """The answers to `question(model, mixed rows, the rows that they were made from)`, batch by batch."""
        width = 1 + self.table.nnz // row_count(self.table) if sparse.issparse(self.table) else len(self.owners)
        size = max(100, min(_BATCH_ROWS, _BATCH_CELLS // width))
        batches = (mixes.at(slice(start, start + size)) for start in range(0, len(mixes.rows), size))
        return [question(self.rest, mixed(self.table, self.owners, batch), batch.rows) for batch in batches]

    def as_given(self, mixes: Mixes) -> Features:
        """The mixed rows before any step of the pipeline, for the whole model."""
        return mixed(self.X, np.arange(len(self.columns)), mixes)


def mixed(table: Features, owners: np.ndarray, mixes: Mixes) -> Features:
    """The mixed rows, in the type of `table`."""
    rows, donors, ranks, which, cuts = mixes.rows, mixes.donors, mixes.ranks, mixes.which, mixes.cuts
    if sparse.issparse(table):
        own, given = table.tocsr()[rows], table.tocsr()[donors]
        for part, keep_swapped in ((own, False), (given, True)):
            at = np.repeat(np.arange(len(rows)), np.diff(part.indptr))
            part.data[(ranks[which[at], owners[part.indices]] >= cuts[at]) != keep_swapped] = 0
        return own + given
    touched = np.flatnonzero(ranks.max(axis=0)[owners] >= cuts.min())
    swapped = ranks[:, owners[touched]][which] >= cuts[:, None]
    if isinstance(table, list | tuple) and not np.isscalar(table[0]) and table[0] is not None:
        return mixed(np.array(table, dtype=object), owners, mixes).tolist()
    if isinstance(table, np.ndarray) and table.ndim == 2:
        result = table.take(rows, axis=0)
        result[:, touched] = np.where(swapped, table[:, touched].take(donors, axis=0), result[:, touched])
        return result
    picks = {int(place): np.where(swapped[:, at], donors, rows) for at, place in enumerate(touched)}
    if not hasattr(table, "columns"):
        return take(table, picks.get(0, rows))
    if isinstance(table, pd.DataFrame):
        cells = {place: each.array.take(picks.get(place, rows)) for place, (_, each) in enumerate(table.items())}
        kinds = table.dtypes.tolist()
        columns = {place: pd.Series(values, dtype=kinds[place], copy=False) for place, values in cells.items()}
        return pd.DataFrame(columns).set_axis(table.columns, axis=1)
    frame = nw.from_native(table, eager_only=True)
    return frame[rows].with_columns(frame[frame.columns[place]][at] for place, at in picks.items()).to_native()


def _prepared(model: Estimator, X: Features, columns: Sequence[Any]) -> tuple[Features, np.ndarray, Estimator]:
    model = model.pipeline_ if isinstance(model, Named) else getattr(model, "best_estimator_", model)
    steps, final = split(model)
    table, owners, done = X, list(range(len(columns))), 0
    for _, step in steps:
        traced = _owners_after(step, table, owners)
        if traced is None:
            break
        with only_images_in(X):
            table, owners, done = step.transform(copied(table)), traced, done + 1
    rest = [step for _, step in steps[done:]]
    if rest:
        final = Pipeline([(f"step_{at}", step) for at, step in enumerate([*rest, final])])
    return table.tocsr() if sparse.issparse(table) else table, np.array(owners), final


def _owners_after(step: Estimator, table: Features, owners: list[Any]) -> list[Any] | None:
    """None if the step may mix columns, or was fitted on other columns than these."""
    names = column_names(table) if hasattr(table, "columns") else None
    fitted = list(getattr(step, "feature_names_in_", names or ()))
    if getattr(step, "n_features_in_", len(owners)) != len(owners) or (names is not None and fitted != names):
        return None
    if type(step) is Columns and step.sources_:
        own = dict(zip(step.sources_ if step.peaks_ is not None else step.columns_, owners, strict=True))
        return [own[source] for source in step.sources_]
    if type(step) is ColumnTransformer:
        return branch_sources(step, owners, texts=True) or None
    return sources([step], owners) or None
