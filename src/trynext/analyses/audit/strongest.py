"""Names the few columns that carry most of the signal, so that the user can check that they are known in time."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.analyses.audit.reference_models import (
    CHANCE_ROWS,
    MIN_ROWS,
    Response,
    design_matrix,
    grouped_splits,
    out_of_fold,
)
from trynext.analyses.audit.suspects import target_encode
from trynext.data.schema import Kind, holds_numbers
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


@dataclass(frozen=True)
class StrongestColumns:
    """The columns, strongest first, and a sentence about them. Both are empty if there is no signal to carry."""

    columns: tuple[Any, ...] = ()
    summary: str = ""


def strongest(case: Case) -> StrongestColumns:
    names = [name for name in case.kinds if name not in case.given.hidden]
    rows = case.sample()
    if len(names) < 2 or len(rows) < MIN_ROWS:
        return StrongestColumns()
    response, groups = Response.of(case.problem.target, rows, ranked=True), case.problem.groups
    splits = grouped_splits(np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0])
    frame = case.frame.take(rows)
    coded = [_as_numbers(frame[name], case, response) for name in names]

    def explained_by(places: Iterable[int]) -> float:
        if not (chosen := [coded[place] for place in places]):
            return 0.0
        return max(0.0, 1 - min(map(response.unexplained, out_of_fold(np.hstack(chosen), response.values, splits))))

    if (signal := explained_by(range(len(names)))) < CHANCE_ROWS / len(rows):
        return StrongestColumns()
    importances = _importances(coded, response)
    top = np.argsort(-importances, kind="stable")[:MAX_COLUMNS]
    ranked = top[importances[top] >= MIN_IMPORTANCE * importances.max()]
    most = explained_by(ranked) >= MOST * signal
    if not most and len(ranked) < len(top):
        ranked, most = top, explained_by(top) >= MOST * signal
    lost = 1 - explained_by(np.setdiff1d(np.arange(len(names)), ranked)) / signal
    columns = tuple(names[place] for place in ranked)
    summary = _summary(columns, most, lost if len(columns) < len(names) else None)
    if case.problem.weights is not None:
        # The reference models take no weights, so the user's model may rank the columns otherwise.
        summary = f"Counting every row alike, {summary[0].lower()}{summary[1:]}"
    return StrongestColumns(columns, summary)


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
    if holds_numbers(column):
        # Missing values rank below all others.
        coded = pd.Series(floats_of(column)).rank(pct=True).fillna(-0.5).to_numpy()[:, None]
    elif case.kinds[column.name] in (Kind.TEXT, Kind.DATE, Kind.IMAGE):
        coded = min(out_of_fold(design_matrix(column.to_frame()), response.values), key=response.unexplained)
    else:
        coded = target_encode(codes_of(column), response.values)
    return (coded - coded.mean(axis=0)) / max(float(np.sqrt(coded.var(axis=0).sum())), 1e-12)


def _importances(coded: list[np.ndarray], response: Response) -> np.ndarray:
    matrix = np.hstack(coded)
    width = matrix.shape[1]
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=_ROWS_A_LEAF,
        max_features=min(width, max(_COLUMNS_A_SPLIT, width // 4)),
        random_state=0,
    )
    forest.fit(matrix, response.values if response.values.shape[1] > 1 else response.values[:, 0])
    owners = np.repeat(np.arange(len(coded)), [each.shape[1] for each in coded])
    return np.bincount(owners, forest.feature_importances_)
