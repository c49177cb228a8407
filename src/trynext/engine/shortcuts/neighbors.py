"""Nearest neighbors: one search for the largest k serves every smaller k and both ways of weighting."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from trynext.data.frames import Features, take
from trynext.engine.predicting import from_probabilities
from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts.pipeline_parts import PipelineParts, is_count, same_input
from trynext.engine.shortcuts.shared import PlainSeconds, SharedFold, Stopwatch
from trynext.engine.trial import Fit, Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem

_MODELS = {"classification": KNeighborsClassifier, "regression": KNeighborsRegressor}
_UNDERSTOOD = {"n_neighbors", "weights", "algorithm", "leaf_size", "p", "metric", "n_jobs"}
_METRICS = ("minkowski", "euclidean", "manhattan", "chebyshev", "cosine")
# A search takes about as long as this power of k.
_COST_OF_K = 0.25


class NeighborCounts:
    share = 0.1

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        parts = PipelineParts.of(trial)
        model = parts.model
        if parts.kind is not _MODELS[problem.task] or not parts.changes_only(_UNDERSTOOD):
            return None
        known = is_count(model.n_neighbors) and model.weights in ("uniform", "distance") and model.metric in _METRICS
        return (parts.key("n_neighbors", "weights"), same_input(trial)) if known else None

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        shared = SharedFold(preparer, trials[0], fold)
        # From half of the rows on, scikit-learn searches in another way, which breaks ties differently.
        usual = [trial for trial in trials if _k(trial) < len(shared.rows) // 2]
        if len(usual) < 2:
            return {}
        largest = max(usual, key=_k)
        index, seconds = shared.fit_model(PipelineParts.of(largest).model)
        search = _NeighborSearch(shared, index)

        def cost(trial: Trial, _: float) -> PlainSeconds:
            return PlainSeconds(seconds, search.seconds[0] * (_k(trial) / _k(largest)) ** _COST_OF_K)

        return shared.fits(usual, search.predict, cost)


def _k(trial: Trial) -> int:
    return int(PipelineParts.of(trial).model.n_neighbors)


class _NeighborSearch:
    """`seconds` has the time of each full search; the first is of the test rows."""

    def __init__(self, shared: SharedFold, index: Estimator) -> None:
        self.shared, self.index = shared, index
        self.seconds: list[float] = []

    def predict(self, X: Features, trials: Sequence[Trial]) -> Iterator[Prediction]:
        watch = Stopwatch()
        distances, neighbors = self.index.kneighbors(X, max(map(_k, trials)))
        self.seconds.append(watch.seconds)
        targets = self.shared.y[neighbors]
        for trial in trials:
            k = _k(trial)
            nearest = targets[:, :k]
            # Which of equally distant rows make the cut depends on k, so where it matters the search is asked again.
            if len(tied := _tied(distances, targets, k)):
                nearest = nearest.copy()
                nearest[tied] = self.shared.y[self.index.kneighbors(take(X, tied), k, return_distance=False)]
            yield self._vote(nearest, _weights(distances[:, :k], PipelineParts.of(trial).model.weights))

    def _vote(self, nearest: np.ndarray, weights: np.ndarray) -> Prediction:
        problem = self.shared.problem
        if problem.task == "regression":
            return self.shared.numbers((nearest * weights).sum(axis=1) / weights.sum(axis=1))
        rows, classes = len(nearest), len(problem.target.classes)
        cells = nearest + classes * np.arange(rows)[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), rows * classes).reshape(rows, classes)
        return from_probabilities(votes / votes.sum(axis=1, keepdims=True), np.arange(classes), problem)


def _tied(distances: np.ndarray, targets: np.ndarray, k: int) -> np.ndarray:
    """The rows with a tie for kth neighbor, except those where all the tied neighbors have the same target."""
    if k == distances.shape[1]:
        return np.zeros(0, dtype=int)
    rows = np.flatnonzero(distances[:, k - 1] == distances[:, k])
    level = distances[rows] == distances[rows, k, None]
    return rows[level[:, -1] | (level & (targets[rows] != targets[rows, k, None])).any(axis=1)]


def _weights(distances: np.ndarray, kind: str) -> np.ndarray:
    if kind == "uniform":
        return np.ones(distances.shape)
    with np.errstate(divide="ignore"):
        weights = 1 / distances
    # Neighbors at no distance take the whole vote.
    exact = np.isinf(weights)
    return np.where(exact.any(axis=1, keepdims=True), exact, weights)
