"""Names the few columns that carry most of the signal, so that the user can check that they are known in time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.analyses.audit.reference_models import (
    CHANCE_ROWS,
    MIN_ROWS,
    Response,
    design_matrix,
    extra_trees,
    grouped_splits,
    out_of_fold,
    ridge_out_of_fold,
)
from trynext.analyses.audit.suspects import target_encode
from trynext.data.schema import Kind
from trynext.display.words import listing

MAX_COLUMNS = 5
# The signal is the variance that a reference model explains. Columns carry most of it if they alone explain this share.
MOST = 0.8
# A column is listed only if it has this share of the strongest one's importance.
MIN_IMPORTANCE = 0.15
# If less of the signal than this is lost without them, the other columns hold it too.
MIN_LOST = 0.1
_TREES = 24
_COLUMNS_A_SPLIT = 30
_ROWS_A_LEAF = 8


class StrongestColumns:
    """The `columns`, strongest first, and a `summary`. Both are empty if there is no signal to carry.

    The summary takes further fits, which are made only when it is read.
    """

    def __init__(self, case: Case) -> None:
        names, rows = [name for name in case.kinds if name not in case.given.hidden], case.sample()
        self.columns: tuple[Any, ...] = ()
        if len(names) < 2 or len(rows) < MIN_ROWS:
            return
        groups, frame = case.problem.groups, case.frame.take(rows)
        self._response = Response.of(case.problem.target, rows, ranked=True)
        self._splits = grouped_splits(np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0])
        self._coded = {name: _as_numbers(frame[name], case, self._response) for name in names}
        self._weighted = case.problem.weights is not None
        self._explained: dict[tuple[Any, ...], float] = {}
        # Ridge is far quicker than the trees, and is mostly enough to show that there is a signal.
        line = ridge_out_of_fold(np.hstack(list(self._coded.values())), self._response.values, self._splits)
        chance = CHANCE_ROWS / len(rows)
        if 1 - self._response.unexplained(line) < chance and self._signal < chance:
            return
        importances = _importances(list(self._coded.values()), self._response)
        top = np.argsort(-importances, kind="stable")[:MAX_COLUMNS]
        ranked = tuple(names[place] for place in top if importances[place] >= MIN_IMPORTANCE * importances.max())
        enough = len(ranked) == len(top) or self._carry_most(ranked)
        self.columns = ranked if enough else tuple(names[place] for place in top)

    @property
    def summary(self) -> str:
        if not self.columns:
            return ""
        others = [name for name in self._coded if name not in self.columns]
        lost = 1 - self._explained_by(others) / self._signal if others else None
        summary = _summary(self.columns, self._carry_most(self.columns), lost)
        # The reference models take no weights, so the user's model may rank the columns otherwise.
        return f"Counting every row alike, {summary[0].lower()}{summary[1:]}" if self._weighted else summary

    @property
    def _signal(self) -> float:
        return self._explained_by(list(self._coded))

    def _carry_most(self, names: Sequence[Any]) -> bool:
        return self._explained_by(names) >= MOST * self._signal

    def _explained_by(self, names: Sequence[Any]) -> float:
        if (key := tuple(names)) not in self._explained:
            found = out_of_fold(np.hstack([self._coded[name] for name in names]), self._response.values, self._splits)
            self._explained[key] = max(0.0, 1 - min(map(self._response.unexplained, found)))
        return self._explained[key]


def _summary(columns: tuple[Any, ...], most: bool, lost: float | None) -> str:
    quoted = listing(f'"{name}"' if isinstance(name, str) else f"column {name}" for name in columns)
    them, they_are = ("it", "it is") if len(columns) == 1 else ("them", "they are")
    where = f"Most of the signal is in {quoted}" if most else f"The signal is spread out, and strongest in {quoted}"
    if lost is not None and lost < MIN_LOST:
        where += f", though other columns can stand in for {them}"
    elif lost is not None and most and lost < 0.5:
        where += f", though other columns can partly stand in for {them} (only about {lost:.0%} is lost without {them})"
    elif lost is not None:
        share = "nearly all" if lost > 1 - MIN_LOST else f"about {lost:.0%}"
        where += f" ({share} of it is lost without {them})"
    return f"{where}. Check that {they_are} known when the prediction is made."


def _as_numbers(column: pd.Series, case: Case, response: Response) -> np.ndarray:
    """The column as standardized numbers: ranks for a number, and out-of-fold predictions of the target for others."""
    if column.name in case.numeric:
        # Missing values rank below all others.
        coded = pd.Series(floats_of(column)).rank(pct=True).fillna(-0.5).to_numpy()[:, None]
    elif case.kinds[column.name] in (Kind.TEXT, Kind.DATE, Kind.IMAGE):
        coded = min(out_of_fold(design_matrix(column.to_frame()), response.values), key=response.unexplained)
    else:
        coded = target_encode(codes_of(column), response.values)
    return (coded - coded.mean(axis=0)) / max(float(np.sqrt(coded.var(axis=0).sum())), 1e-12)


def _importances(coded: list[np.ndarray], response: Response) -> np.ndarray:
    matrix = np.hstack(coded)
    trees = extra_trees(matrix, response.values, _TREES, _ROWS_A_LEAF, max(_COLUMNS_A_SPLIT, matrix.shape[1] // 4))
    owners = np.repeat(np.arange(len(coded)), [each.shape[1] for each in coded])
    return np.bincount(owners, sum(tree.feature_importances_ for tree in trees))
