"""Measures both jobs, predicting ratings and ranking items, on ratings that no fit or choice has seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.problem.stats.bootstrap import bootstrap_counts
from trynext.problem.stats.estimate import LEVEL, Estimate
from trynext.tasks.recommend.factorization import Fitter
from trynext.tasks.recommend.ranking import blocks, discounts, hits, some_users
from trynext.tasks.recommend.ratings import Ratings
from trynext.tasks.recommend.training import MOST_HELD_OUT, Training, TrainingSettings
from trynext.tasks.timing import cuts

TEST_SHARE = 0.2
# Where most ratings share a time, the cut may leave too few before it to learn from.
LEAST_TRAINING_SHARE = 0.4
LIST_LENGTH = 10
# Ranking is scored on at most this many users. More would take longer and hardly narrow the intervals.
MOST_USERS = 5000
RESAMPLES = 400
OURS = "trynext"


@dataclass(frozen=True)
class RecommenderEvaluation:
    """`gains` holds the paired gain over the best baseline of each job, with that baseline's name.

    The held-out ratings are the latest if `in_time`. `newcomers` is the share of them from users with no other rating.
    """

    table: pd.DataFrame
    gains: dict[str, tuple[str, Estimate]]
    held_out: int
    in_time: bool
    newcomers: float

    def value(self, model: str, metric: str) -> float:
        return float(self.table.set_index(["model", "metric"]).loc[(model, metric), "value"])


def evaluate(ratings: Ratings, settings: TrainingSettings, times: np.ndarray | None) -> RecommenderEvaluation:
    """Repeat the whole fit without the held-out ratings. The bootstrap draws users, as their ratings correlate."""
    # A different random stream from the one that splits off the validation ratings.
    rng = np.random.default_rng([settings.seed, 1])
    latest = None if times is None else _latest(times)
    if latest is None:
        train, test = ratings.split(TEST_SHARE, MOST_HELD_OUT, rng)
    else:
        train, test = ratings.take(~latest), ratings.take(latest)
    fit = Training(train, settings)
    fit.factorization = fit.factorization.knowing_only(train)
    same_for_all = {"popularity": fit.ranker.popularity}
    draws: dict[tuple[str, str, str], np.ndarray] = {}
    if np.ptp(ratings.values):
        biases = Fitter(train, None, settings.seed).grown_to(0).knowing_only(train)
        same_for_all["bias"] = biases.items[:-1, 0]
        guesses = {OURS: fit.factorization.predict(test), "bias": biases.predict(test), "mean": train.values.mean()}
        draws |= _rating_draws(test, guesses, settings.seed)
    liked = test.take(test.values >= settings.liked)
    if len(liked):
        draws |= _ranking_draws(fit, liked, same_for_all)
    rows = [(*key, *vars(_estimate(values)).values()) for key, values in draws.items()]
    table = pd.DataFrame(rows, columns=["job", "model", "metric", "value", "low", "high"])
    newcomers = float(np.isin(test.users, train.users, invert=True).mean())
    return RecommenderEvaluation(table, _gains(draws), len(test), latest is not None, newcomers)


def _latest(times: np.ndarray) -> np.ndarray | None:
    """Which ratings to hold out. One cut serves all users, so nothing that is learned comes after anything tested."""
    share = min(TEST_SHARE, MOST_HELD_OUT / len(times))
    cut = cuts(times, np.ones(len(times)), np.array([1 - share]))
    return times >= cut[0] if len(cut) and np.mean(times < cut[0]) >= LEAST_TRAINING_SHARE else None


def _rating_draws(test: Ratings, guesses: Mapping[str, np.ndarray], seed: int) -> dict:
    users = np.unique(test.users, return_inverse=True)[1]
    errors = [np.abs(guess - test.values) for guess in guesses.values()]
    per_user = [np.bincount(users), *(np.bincount(users, error**power) for error in errors for power in (2, 1))]
    counts, *sums = _resampled_sums(np.array(per_user), seed)
    draws = {}
    for model, squared, absolute in zip(guesses, sums[::2], sums[1::2], strict=True):
        draws["rating", model, "rmse"] = np.sqrt(squared / counts)
        draws["rating", model, "mae"] = absolute / counts
    return draws


def _ranking_draws(fit: Training, liked: Ratings, same_for_all: Mapping[str, np.ndarray]) -> dict:
    rated, wanted = fit.ratings.matrix(), liked.matrix()
    users = some_users(liked, MOST_USERS, fit.settings.seed)
    found: dict[str, list[np.ndarray]] = {model: [] for model in (OURS, *same_for_all)}
    for block in blocks(users, rated.shape[1]):
        history, truth = rated[block], wanted[block].toarray()
        scores = {OURS: fit.ranker.scores(history, fit.factorization.liking(fit.factorization.users[block], fit.cut))}
        scores |= {model: np.tile(each, (len(block), 1)) for model, each in same_for_all.items()}
        for model, each in scores.items():
            found[model].append(hits(each, history, truth, LIST_LENGTH))
    totals, per_user = np.diff(wanted.indptr)[users], {}
    for model, parts in found.items():
        lists = np.vstack(parts)
        worth = discounts(lists.shape[1])
        per_user["ranking", model, "precision"] = lists.mean(axis=1)
        per_user["ranking", model, "recall"] = lists.sum(axis=1) / totals
        per_user["ranking", model, "ndcg"] = lists @ worth / worth.cumsum()[np.minimum(totals, len(worth)) - 1]
    means = _resampled_sums(np.array(list(per_user.values())), fit.settings.seed) / len(users)
    return dict(zip(per_user, means, strict=True))


def _resampled_sums(per_user: np.ndarray, seed: int) -> np.ndarray:
    """Each row's sum over all users, followed by its sums over resamples of them."""
    resamples = bootstrap_counts(per_user.shape[1], RESAMPLES, np.random.default_rng(seed))
    return np.column_stack([per_user.sum(axis=1), *(per_user @ counts for counts in resamples)])


def _estimate(draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Estimate(float(draws[0]), float(low), float(high))


def _gains(draws: Mapping[tuple[str, str, str], np.ndarray]) -> dict[str, tuple[str, Estimate]]:
    gains = {}
    for job, metric, sign in (("rating", "rmse", -1), ("ranking", "precision", 1)):
        models = {model: sign * values for (_, model, name), values in draws.items() if name == metric}
        if models:
            ours = models.pop(OURS)
            rival = max(models, key=lambda model: models[model][0])
            gains[job] = rival, _estimate(ours - models[rival])
    return gains
