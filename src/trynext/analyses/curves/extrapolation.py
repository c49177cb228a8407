"""Extrapolates a learning curve to more rows, by a Bayesian fit of a power law."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trynext.problem.stats.estimate import LEVEL, Estimate
from trynext.problem.stats.intervals import ROUNDING, Measurement

MIN_SIZES = 3
# Forecasts stop at this many times the rows at hand.
FARTHEST = 1_000
# The prior, from here to SAMPLE_NOISE, was tuned with benchmarks/forecast.py. This share of curves level off at a
# random height. The others keep falling toward the training error.
LEVELLING_SHARE = 0.4
# The median exponent of each kind of curve, and the standard deviation of its logarithm.
LEVELLING_RATE = 0.8
FALLING_RATE = 0.2
RATE_SPREAD = 0.6
# A real curve departs from a power law by this share of its log error ratio, for each halving of the rows.
MISFIT = 0.07
# The score on future rows differs from the measured one by this many of its standard errors.
SAMPLE_NOISE = 1.3
# A score gets worse with more rows only if it falls by two standard errors plus this share of the error.
CLEAR_FALL = 0.02
# If the standard error between the last two points exceeds this share of the error, the slope is unknown.
TOO_NOISY = 0.25
_DRAWS = 2_000
_CANDIDATES = 20_000
# Each point's noise is at least this share of its error.
_MIN_NOISE = 0.01


@dataclass(frozen=True)
class PowerLaw:
    """Posterior draws of the curve `error = now × (floor + (1 − floor) × (rows / last) ^ −rate)`.

    The error is `best` less the score, and `last` is the largest size that was measured.
    """

    best: float
    last: float
    now: np.ndarray
    floor: np.ndarray
    rate: np.ndarray
    caveat: str | None

    @classmethod
    def of(cls, sizes: np.ndarray, tests: Sequence[Measurement], train: np.ndarray, best: float | None) -> "PowerLaw":
        """Importance resampling: draw curves from the prior, and weight each by its fit to the log errors."""
        scores = np.array([test.value for test in tests])
        best = max(scores.max(), train.max()) + np.ptp(scores) if best is None else best
        # A perfect score has no logarithm.
        errors = np.maximum(best - scores, max(1e-3 * (best - scores.min()), ROUNDING * (abs(scores).max() or 1)))
        rises = np.log(errors / errors[-1])
        noise = np.array([(test - tests[-1]).error for test in tests]) / errors
        rng = np.random.default_rng(0)
        # A training error that grows with the rows converges to the test error, so it is a lower bound for it.
        lowest = np.clip((best - train[-1]) / errors[-1], 0, 1) if train[-1] <= train[0] else 0
        levels_off = rng.uniform(size=_CANDIDATES) < LEVELLING_SHARE
        floor = lowest + (1 - lowest) * rng.uniform(size=_CANDIDATES) * levels_off
        rate = np.where(levels_off, LEVELLING_RATE, FALLING_RATE) * np.exp(
            RATE_SPREAD * rng.standard_normal(_CANDIDATES)
        )
        residuals = rises - np.log(_share_left(floor[:, None], rate[:, None], sizes / sizes[-1]))
        # `noise` is that of a difference between two points, so each point has 1 / sqrt(2) of it.
        own = np.nan_to_num(np.append(noise[:-1], noise[-2]), nan=TOO_NOISY) / 2**0.5
        spread = np.hypot(own, MISFIT * np.abs(rises) * np.log2(sizes[-1] / sizes) + _MIN_NOISE)
        level = np.average(residuals, axis=1, weights=spread**-2)
        # Student's t with four degrees of freedom, so that one stray point does not decide.
        likelihood = -2.5 * np.log1p(((residuals - level[:, None]) / spread) ** 2 / 4).sum(axis=1)
        probabilities = np.exp(likelihood - likelihood.max())
        drawn = rng.choice(_CANDIDATES, _DRAWS, p=probabilities / probabilities.sum())
        sample_noise = np.fmin(SAMPLE_NOISE * tests[-1].error / errors[-1], 1)
        now = errors[-1] * np.exp(level[drawn] + sample_noise * rng.standard_normal(_DRAWS))
        return cls(best, float(sizes[-1]), now, floor[drawn], rate[drawn], _caveat(errors, tests))

    def _error(self, rows: float) -> np.ndarray:
        return self.now * _share_left(self.floor, self.rate, min(rows / self.last, FARTHEST))

    def score(self, rows: float) -> Estimate:
        return _summary(self.best - self._error(rows))

    def gain(self, rows: float, over: float) -> Estimate:
        gains = self._error(over) - self._error(rows)
        return _summary(np.where(np.abs(gains) < ROUNDING * np.maximum(abs(self.best), self.now), 0, gains))

    def rows_needed(self, score: float) -> Estimate:
        """Infinite where no amount of rows reaches the score. It can be far below the sizes that were measured."""
        left = ((self.best - score) / self.now - self.floor) / np.maximum(1 - self.floor, 1e-12)
        with np.errstate(divide="ignore", over="ignore"):
            rows = self.last * np.maximum(left, 0) ** (-1 / self.rate)
        return _summary(np.where(rows > FARTHEST * self.last, np.inf, np.ceil(rows)))


def _share_left(floor: np.ndarray, rate: np.ndarray, times_the_rows: np.ndarray | float) -> np.ndarray:
    return floor + (1 - floor) * times_the_rows**-rate


def _summary(draws: np.ndarray) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2], method="nearest").tolist())


def _caveat(errors: np.ndarray, tests: Sequence[Measurement]) -> str | None:
    if len(tests) < MIN_SIZES:
        return f"it has fewer than {MIN_SIZES} sizes"
    for index, test in enumerate(tests):
        falls = (test - later for later in tests[index + 1 :])
        if any(fall.value > 2 * fall.error + CLEAR_FALL * errors[index] for fall in falls):
            return "the score gets worse with more rows over part of it"
    return None if (tests[-2] - tests[-1]).error <= TOO_NOISY * errors[-1] else "its points are too noisy"
