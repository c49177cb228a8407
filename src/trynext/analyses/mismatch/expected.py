"""The score to expect on the later rows, without their labels or with a few."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from trynext.analyses.mismatch.features import LEAST_PROBABILITY, beliefs_of, focus_of
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.rule import FittedRule
from trynext.analyses.mismatch.sample import MIN_ROWS, Sample
from trynext.problem.stats.clustering import effective_rows
from trynext.problem.stats.estimate import LEVEL, Estimate
from trynext.problem.stats.intervals import Measurement

# About this many labels are drawn in all, and at least two for each row.
_DRAWN = 60_000
# The quick models are not exact, so the change in score that they foresee is uncertain by about this share of itself.
_MODEL_ERROR = 0.15
# The labels that are asked for should show, this often, a fall that adds this share to the error.
POWER = 0.8
FALL_TO_SHOW = 0.5


class Expectation:
    """Scores predictions against labels that are drawn from the earlier rule, so it serves any metric.

    The draws' error is measured on the earlier rows, reweighted by `factors` to be like the later ones, and is taken
    off. So the answer is right if either the rule's model or the weights are: it is doubly robust.
    """

    def __init__(self, pair: Pair, class_factors: np.ndarray, factors: np.ndarray) -> None:
        self.pair, self.factors = pair, factors
        # A class mix changes the rule itself. Other weights only say where it must fit best, so they are softened.
        weights = np.concatenate([np.sqrt(class_factors * factors), np.zeros(len(pair.later))])
        self.rule = FittedRule.of(pair, weights)
        drawn = _draws(pair, self.rule, factors)
        self._earlier, self._later = drawn[~pair.is_later], drawn[pair.is_later]

    @cached_property
    def _bias(self) -> Measurement:
        earlier = self.pair.earlier
        return self.pair.score(earlier, self.factors, self._earlier) - self.pair.score(earlier, self.factors)

    def score(self, later: Sample, among: np.ndarray | float = 1.0) -> Measurement:
        """The score to expect of any predictions for the later rows."""
        return self.pair.score(later, among, self._later) - self._bias

    @cached_property
    def _label_variance(self) -> float:
        """The variance of one row's score from the chance in its label alone."""
        return self._bias.error**2 * effective_rows(self.factors)

    def estimate(self, later: Sample, rows: int) -> Estimate:
        """The interval is for the score that all `rows` later rows will turn out to have. These are a sample."""
        drawn = self.pair.score(later, 1.0, self._later)
        variance = self._bias.error**2 + self._label_variance / rows + drawn.error**2 * (1 - len(later) / rows)
        shift = self.score(self.pair.later).value - self.pair.score(self.pair.earlier).value
        variance += (_MODEL_ERROR * shift) ** 2
        value, half = drawn.value - self._bias.value, float(ndtri((1 + LEVEL) / 2)) * variance**0.5
        best = math.inf if self.pair.data.metric.best is None else self.pair.data.metric.best
        return Estimate(min(value, best), min(value, best) - half, min(value + half, best))

    def with_labels(self, later: Sample) -> Measurement:
        """Prediction-powered inference (PPI++): the labelled rows' score, less their sampling error.

        It holds under a new rule too, if those rows were chosen at random.
        """
        labelled = self.pair.score(later)
        sampling = self.pair.score(later, later.labelled, self._later) - self.pair.score(later, 1.0, self._later)
        if not sampling.error > 0:
            return labelled
        trust = np.clip((labelled.noise * sampling.noise).sum() / (sampling.noise**2).sum(), 0, 1)
        combined = labelled - sampling.times(trust)
        # The unlabelled rows' noise is pooled in one of their slots, so that they add no degrees of freedom.
        noise, unlabelled = combined.noise.copy(), np.flatnonzero((labelled.noise == 0)[0])
        noise[0, unlabelled] = 0
        noise[0, unlabelled[:1]] = np.linalg.norm(combined.noise[0, unlabelled])
        return replace(combined, noise=noise)

    def labels_needed(self, fall: float) -> int:
        """How many labels would show a fall of this size below the expected score."""
        z = ndtri((1 + LEVEL) / 2) + ndtri(POWER)
        return max(MIN_ROWS, math.ceil(z**2 * self._label_variance / fall**2)) if fall > 0 else MIN_ROWS


def _draws(pair: Pair, rule: FittedRule, factors: np.ndarray) -> np.ndarray:
    """Several labels for each row, drawn by stratified sampling."""
    rows = len(rule.mean)
    draws = int(np.clip(_DRAWN // rows, 2, 50))
    uniform = (np.arange(draws) + pair.rng().random((rows, 1))) / draws
    if not pair.classes:
        residuals = rule.residuals[~pair.is_later]
        order = np.argsort(residuals)
        places = np.searchsorted(factors[order].cumsum() / factors.sum(), uniform).clip(max=len(order) - 1)
        drawn, least = rule.mean[:, None] + rule.spread[:, None] * residuals[order][places], pair.earlier.truth.min()
        # Amounts stay amounts, as some scores divide by them or take their logarithm.
        is_amount = least >= 0 and (pair.earlier.metric.objective or pair.earlier.metric.counts_relative_error)
        return np.maximum(drawn, least) if is_amount else drawn
    focus = np.arange(rows), focus_of(pair.prediction, pair.classes)
    shares = np.bincount(pair.earlier.truth, factors, pair.classes) / factors.sum()
    table = beliefs_of(pair.prediction, pair.classes) + LEAST_PROBABILITY * shares + 1e-12
    table[focus] = 0
    table *= ((1 - rule.mean) / table.sum(axis=1))[:, None]
    table[focus] = rule.mean
    edges = table.cumsum(axis=1)[:, :-1]
    return np.column_stack([(edges < each[:, None]).sum(axis=1) for each in uniform.T])
