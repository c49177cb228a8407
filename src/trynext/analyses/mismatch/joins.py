"""Columns that were joined to the wrong rows: they look as they did, but go with nothing that they went with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.mismatch.broken import BrokenColumn, Fault
from trynext.analyses.mismatch.over_time import change_point
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.population import moved_columns
from trynext.analyses.mismatch.sample import MIN_ROWS
from trynext.data.schema import Kind
from trynext.problem.stats.clustering import design_effect

# A column is cut loose if it keeps less than this share of its correlations, and the loss is this clear.
MAX_KEPT = 0.4
_CLEAR_Z = 5.0
# A fall in score that nothing else explains is evidence too.
_Z_AFTER_A_FALL = 3.5
# Correlations within this many standard errors of zero are not counted.
_TIED_Z = 4.0
# A column that has moved this far has a narrower range, which weakens its correlations by itself.
_MAX_MOVED = 0.2
_MAX_FOUND = 3


def cut_loose(pair: Pair, ignored: Sequence[Any], has_fallen: bool) -> tuple[list[BrokenColumn], list[BrokenColumn]]:
    """The columns that lost their ties to other columns, and those that had only a tie to the target to lose.

    A new rule can also undo a tie to the target, so the second kind needs more evidence.
    """
    kinds, sources = pair.encoder.kinds, pair.encoder.sources
    names = [name for name, kind in kinds.items() if kind != Kind.TEXT and name not in ignored]
    names = [name for name in names if pair.histograms[name].distance() < _MAX_MOVED + 3 / len(pair.later) ** 0.5]
    # A wrong join keeps a column's spread.
    spreads = [pd.DataFrame(pair.matrix[rows]).std() for rows in (~pair.is_later, pair.is_later)]
    names = [name for name in names if spreads[1][sources.index(name)] > spreads[0][sources.index(name)] / 2]
    table = np.column_stack([pair.matrix[:, [sources.index(name) for name in names]], pair.known_truth])
    before, after = _normal(table[~pair.is_later]), _normal(table[pair.is_later])
    known = pair.later.labelled.mean()
    old = before.T @ before / len(before)
    ties = np.where(np.abs(old) > _TIED_Z / len(before) ** 0.5, old, 0) * (1 - np.eye(len(old)))
    # A target that hardly varies, as when one class has taken over, is tied to nothing.
    ties[:, -1] *= known > 0.5 and np.nanstd(table[pair.is_later, -1]) > table[~pair.is_later, -1].std() / 2
    found: tuple[list[BrokenColumn], list[BrokenColumn]] = [], []
    z = _Z_AFTER_A_FALL if has_fallen else _CLEAR_Z
    left, moved = dict(enumerate(names)), set(moved_columns(pair)) - set(ignored)
    while left and len(found[0]) + len(found[1]) < _MAX_FOUND:
        # Each row's agreement between a column and the weighted sum of its partners.
        agreement = np.vstack([before * (before @ ties.T), after * (after @ ties.T)])
        losses = {at: loss for at in left if ties[at].any() and (loss := _loss(pair, agreement[:, at], z))}
        # A column that still goes with the other columns was not moved to other rows, whatever the target does.
        old_ties, new_ties = ((ties * (side.T @ side))[:, :-1].sum(axis=1) / len(side) for side in (before, after))
        losses = {at: loss for at, loss in losses.items() if loss[1] is not None or new_ties[at] <= 0.6 * old_ties[at]}
        if moved:
            # Other kinds of rows weaken some ties and make others, while a wrong join leaves none at all.
            unmoved = [at for at in losses if names[at] not in moved]
            losses = {at: losses[at] for at in unmoved if _has_no_ties(pair, names[at], ignored, losses[at][1])}
        if not losses:
            break
        at = min(losses, key=lambda at: losses[at][0])
        since, by_columns = losses[at][1], (ties[at, :-1] ** 2).sum() > ties[at, -1] ** 2 / 4
        rows = pair.later.since(since)
        partner = f'"{names[int(np.abs(ties[at, :-1]).argmax())]}"' if by_columns else "the target"
        words = f"has lost its tie to {partner}, as if joined to the wrong rows"
        found[not by_columns].append(
            BrokenColumn(left.pop(at), Fault.WRONG_ROWS, words, rows, rows.mean(), since=since)
        )
        ties[:, at] = 0
    return found


def _has_no_ties(pair: Pair, name: Any, ignored: Sequence[Any], since: float | None) -> bool:
    """Whether the column goes with none of the others, nor with their extremes."""
    matrix = pair.matrix[pair.is_later][pair.later.since(since)]
    column = _normal(matrix[:, [pair.encoder.sources.index(name)]])
    others = _normal(pair.encoder.without(matrix, [name, *ignored]))
    ties = np.hstack([column, _normal(column**2)]).T @ np.hstack([others, _normal(others**2)])
    return bool(np.abs(ties).max(initial=0) < _TIED_Z * len(matrix) ** 0.5)


def _normal(table: np.ndarray) -> np.ndarray:
    """Standardized ranks, with zero for a missing value."""
    ranks = pd.DataFrame(table).rank()
    return ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()


def _loss(pair: Pair, agreement: np.ndarray, z: float) -> tuple[float, float | None] | None:
    """The share of its agreement that a column keeps, and since when, if it has clearly lost the rest."""
    since = change_point(pair, agreement)
    before, after = agreement[~pair.is_later], agreement[pair.is_later][pair.later.since(since)]
    kept = after.mean() / before.mean()
    # A tie that has turned around is a change of meaning or of rule, and not a loss.
    if abs(kept) > MAX_KEPT or len(after) < MIN_ROWS:
        return None
    variance = before.var() / len(before) + after.var() / len(after)
    variance *= design_effect(pair.earlier.units, before[:, None])
    return (float(kept), since) if before.mean() - after.mean() > z * variance**0.5 else None


def tells_nothing(pair: Pair, column: BrokenColumn) -> bool:
    """Whether the later target is predicted no better with this column than without it."""
    weights = np.concatenate([np.zeros(len(pair.earlier)), pair.later.labelled & column.affected])
    truth = pair.both("truth")
    target = np.eye(pair.classes)[truth] if pair.classes > 2 else truth.astype(float)
    without, with_it = (
        ((target - pair.cross_fit(matrix, target, weights)) ** 2).reshape(len(truth), -1).sum(axis=1)
        for matrix in (pair.encoder.without(pair.matrix, [column.column]), pair.matrix)
    )
    return pair.z_score(weights * (without - with_it)) < 2
