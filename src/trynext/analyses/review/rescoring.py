"""The score that all rows would have, estimated from the changes made to a stratified sample of them.

A sampled row stands for (rows of its stratum) / (sampled rows of its stratum), as in the Horvitz-Thompson estimator.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from trynext.analyses.review.strata import Strata
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import LEVEL, Estimate

DRAWS = 600
# A sample with no wrong label does not show that there are none. Jeffreys' prior adds half a wrongly labelled row to
# the mistakes and half to the rest, each spread over several rows. It moves the interval, and not the estimate.
PRIOR_WEIGHT, PRIOR_ROWS = 0.5, 20
# For speed, this many rows of each class in each stratum stand for the rest of them.
MOST_ROWS_A_CELL = 1_000


class Rescoring:
    """The rows `at` get a new `truth` and `prediction`. The last `prior` of them are made up, and were not reviewed."""

    def __init__(
        self, strata: Strata, at: np.ndarray, truth: np.ndarray, prediction: Prediction, prior: int = 0
    ) -> None:
        predicted = strata.predicted
        self._strata, self._at = strata, at
        self._reviewed = np.arange(len(at)) < len(at) - prior
        self._by_class = strata.classes is not None
        base, self._base_counts = _thinned(strata)
        if not self._by_class:
            self._base_counts = self._base_counts * ~np.isin(strata.wrong[base], strata.wrong[at])
        # The base, then the sample as it was, and then the sample as it is changed.
        rows = np.concatenate([base, at, at])
        self._metric, self._weights = predicted.metric.at(rows), predicted.weights[rows]
        self._truth = np.concatenate([predicted.truth[rows[: -len(at)]], truth])
        self._prediction = Prediction.joined([predicted.prediction.at(rows[: -len(at)]), prediction])

    def _rate(self, old: np.ndarray, new: np.ndarray) -> float:
        weights = np.concatenate([self._base_counts, old, new]) * self._weights
        return self._metric.rate(self._truth, self._prediction, weights)

    def _scores(self, counts: np.ndarray) -> tuple[float, float]:
        """The score before and after the changes, if each sampled row stands for this many rows."""
        if self._by_class:
            # The difference estimator: the sample's old rows are taken out of the whole, and its new ones put in.
            return self._base_score, self._rate(-counts, counts)
        # Taking out a few huge errors many times over could leave less than none, so the sample stands alone.
        return self._rate(counts, 0 * counts), self._rate(0 * counts, counts)

    @cached_property
    def _base_score(self) -> float:
        return self._rate(np.zeros(len(self._at)), np.zeros(len(self._at)))

    @cached_property
    def _parts(self) -> list[tuple[np.ndarray, int]]:
        """For each stratum in the sample: which sampled rows are in it, and how many of its rows were not reviewed."""
        codes = self._strata.codes
        parts = [(codes[self._at] == each, (codes == each).sum()) for each in np.unique(codes[self._at])]
        return [(inside, int(size - (inside & self._reviewed).sum())) for inside, size in parts]

    @cached_property
    def _draws(self) -> np.ndarray:
        """`_scores` under the Bayesian bootstrap for a finite population: each unread row is like some sampled one."""
        random = np.random.default_rng(0)
        counts = np.tile(self._reviewed.astype(float), (DRAWS, 1))
        for inside, unread in self._parts:
            concentration = np.where(self._reviewed[inside], 1, PRIOR_WEIGHT / PRIOR_ROWS)
            counts[:, inside] += random.multinomial(unread, random.dirichlet(concentration, DRAWS))
        return np.array([self._scores(each) for each in counts]).T

    @cached_property
    def _slope(self) -> float:
        """The sample's score before the changes is a control variate, since that of all rows is known."""
        if self._by_class or not np.ptp(self._draws[0]):
            return 1.0
        spread = np.cov(self._draws)
        return float(np.clip(spread[0, 1] / spread[0, 0], 0, 1))

    def _anchored(self, before: np.ndarray | float, after: np.ndarray | float) -> np.ndarray:
        best, score = self._metric.best, after + self._slope * (self._strata.score - before)
        return np.minimum(score, np.inf if best is None else best)

    @cached_property
    def value(self) -> float:
        counts = self._reviewed.astype(float)
        for inside, unread in self._parts:
            counts[inside] *= 1 + unread / counts[inside].sum()
        before, after = self._scores(counts)
        return self._strata.score if np.isclose(before, after, 1e-12, 0) else float(self._anchored(before, after))

    @property
    def estimate(self) -> Estimate:
        low, high = np.nanquantile(self._anchored(*self._draws), [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return Estimate(self.value, min(float(low), self.value), max(float(high), self.value))


def corrected_score(strata: Strata, at: np.ndarray, truth: np.ndarray) -> Estimate:
    """The score if every label were checked as those of the rows `at` were, which proved to be `truth`."""
    random, codes = np.random.default_rng(0), strata.codes
    sizes = {code: PRIOR_ROWS // (codes.max() if code else 1) for code in np.unique(codes)}
    prior = np.concatenate([random.choice(np.flatnonzero(codes == code), size) for code, size in sizes.items()])
    answers = strata.predicted.prediction
    rows, guessed = np.concatenate([at, prior]), np.concatenate([truth, _other_labels(strata, prior, random)])
    spread = Rescoring(strata, rows, guessed, answers.at(rows), len(prior)).estimate
    value = Rescoring(strata, at, truth, answers.at(at)).value
    return Estimate(value, min(spread.low, value), max(spread.high, value))


def ceiling(strata: Strata, mistakes: np.ndarray, mended: np.ndarray) -> float:
    """The score if the model were right, and sure, on all mistakes like those that `mended` marks in this sample."""
    truth, whole = strata.predicted.truth[mistakes], strata.predicted.prediction
    old = whole.at(mistakes)
    new = replace(old, values=np.where(mended, truth, old.values))
    is_label = truth[:, None] == np.arange(0 if strata.classes is None else len(strata.classes))
    if old.probabilities is not None:
        new = replace(new, probabilities=np.where(mended[:, None], is_label, old.probabilities))
    if old.margins is not None:
        new = replace(new, margins=np.where(mended, np.where(truth == 1, np.inf, -np.inf), old.margins))
    if old.class_margins is not None:
        sure = np.where(is_label, np.inf, -np.inf)
        new = replace(new, class_margins=np.where(mended[:, None], sure, old.class_margins))
    return Rescoring(strata, mistakes, truth, new).value


def _other_labels(strata: Strata, at: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """What these rows' labels would be if the given ones were wrong: for a mistake, what the model said."""
    truth, answers = strata.predicted.truth, strata.predicted.prediction.values
    if strata.classes is None:
        others = random.choice(truth, len(at))
    else:
        others = (truth[at] + random.integers(1, len(strata.classes), len(at))) % len(strata.classes)
    return np.where(strata.wrong[at], answers[at], others)


def _thinned(strata: Strata) -> tuple[np.ndarray, np.ndarray]:
    """Some of the rows, and how many each stands for."""
    order = np.random.default_rng(0).permutation(len(strata.wrong))
    cells = (strata.wrong + (0 if strata.classes is None else 2 * strata.predicted.truth))[order]
    kept = pd.Series(cells).groupby(cells).cumcount().to_numpy() < MOST_ROWS_A_CELL
    return order[kept], np.maximum(1, np.bincount(cells)[cells[kept]] / MOST_ROWS_A_CELL)
