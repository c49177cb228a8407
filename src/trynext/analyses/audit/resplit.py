"""Changes folds so that rows which belong together are never on both sides of a split."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from trynext.problem.problem import Problem


def kept_together(problem: Problem, sets: np.ndarray) -> Problem:
    """Move all rows of a set to the side of one of them, chosen at random. The folds change as little as they can."""
    shuffled = np.random.default_rng(problem.seed).permutation(problem.rows)
    leaders = shuffled[np.unique(sets[shuffled], return_index=True)[1]][sets]
    splits = ([np.flatnonzero(np.isin(leaders, side)) for side in (fold.train, fold.test)] for fold in problem.folds)
    return _with_splits(problem, splits)


def purged(problem: Problem, sets: np.ndarray) -> Problem:
    """Drop the test rows whose set is also in training. No row changes sides, so groups and time order still hold."""
    splits = ([fold.train, fold.test[~np.isin(sets[fold.test], sets[fold.train])]] for fold in problem.folds)
    return _with_splits(problem, splits)


def _with_splits(problem: Problem, splits: Iterable[list[np.ndarray]]) -> Problem:
    return problem.refolded([(train, test) for train, test in splits if len(train) and len(test) > 1])


def linked_sets(rows: np.ndarray, others: np.ndarray, size: int) -> np.ndarray:
    """The connected component of each of `size` rows, where `rows[i]` is linked to `others[i]`."""
    links = sparse.coo_matrix((np.ones(len(rows)), (rows, others)), shape=(size, size))
    return connected_components(links, directed=False)[1]
