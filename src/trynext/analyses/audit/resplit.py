"""Changes folds so that rows which belong together are never on both sides of a split."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from trynext.problem.problem import Problem


def kept_together(problem: Problem, sets: np.ndarray) -> Problem:
    """Each set follows one of its rows, so that the folds stay as close as they can to those given."""
    shuffled = np.random.default_rng(problem.seed).permutation(problem.rows)
    leaders = shuffled[np.unique(sets[shuffled], return_index=True)[1]][sets]
    splits = ([np.flatnonzero(np.isin(leaders, side)) for side in (fold.train, fold.test)] for fold in problem.folds)
    return _with_splits(problem, splits)


def purged(problem: Problem, sets: np.ndarray) -> Problem:
    """No row changes sides, as groups and time demand: a set with rows on both is only trained on."""
    splits = ([fold.train, fold.test[~np.isin(sets[fold.test], sets[fold.train])]] for fold in problem.folds)
    return _with_splits(problem, splits)


def _with_splits(problem: Problem, splits: Iterable[list[np.ndarray]]) -> Problem:
    return problem.refolded([(train, test) for train, test in splits if len(train) and len(test) > 1])


def linked_sets(rows: np.ndarray, others: np.ndarray, size: int) -> np.ndarray:
    """A number for each of `size` rows, shared by those that these pairs link."""
    links = sparse.coo_matrix((np.ones(len(rows)), (rows, others)), shape=(size, size))
    return connected_components(links, directed=False)[1]
