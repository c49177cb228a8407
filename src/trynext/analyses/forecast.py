"""Extends a learning curve to more rows."""

from dataclasses import dataclass

import numpy as np

from trynext.problem.estimate import LEVEL, Estimate
from trynext.problem.intervals import Measurement

MIN_SIZES = 3
# No one plans for more than this many times the rows they have, and the curve says nothing that far out.
FARTHEST = 1_000
_DRAWS = 2_000
_CANDIDATES = 20_000
# Real curves stray from a power law by about this share of their distance from the last point.
_MISFIT = 0.15


@dataclass(frozen=True)
class Forecast:
    """Many plausible curves `error = now × (floor + (1 − floor) × (rows / last) ^ −rate)`, through the last point."""

    best: float
    last: float
    now: np.ndarray
    floor: np.ndarray
    rate: np.ndarray
    caveat: str | None

    @classmethod
    def of(cls, sizes: np.ndarray, tests: list[Measurement], train: np.ndarray, best: float | None) -> "Forecast":
        scores = np.array([test.value for test in tests])
        best = max(scores.max(), train.max()) + np.ptp(scores) if best is None else best
        error = max(best - scores[-1], 1e-12)
        rises = (scores[-1] - scores[:-1]) / error
        noise = np.array([(test - tests[-1]).error for test in tests[:-1]]) / error
        rng = np.random.default_rng(0)
        # The training error only grows with more rows, so the test error will not fall below it.
        lowest = np.clip((best - train[-1]) / error, 0, 1)
        floor = lowest + (1 - lowest) * rng.uniform(size=_CANDIDATES)
        rate = np.exp(rng.normal(np.log(0.55), 0.5, _CANDIDATES))
        expected = (1 - floor[:, None]) * ((sizes[:-1] / sizes[-1]) ** -rate[:, None] - 1)
        spread = np.hypot(noise, _MISFIT * np.abs(rises) * np.log2(sizes[-1] / sizes[:-1]) + 0.005)
        likelihood = -2.5 * np.log1p(((expected - rises) / spread) ** 2 / 4).sum(axis=1)
        chances = np.exp(likelihood - likelihood.max())
        drawn = rng.choice(_CANDIDATES, _DRAWS, p=chances / chances.sum())
        now = error * np.exp(rng.standard_normal(_DRAWS) * min(tests[-1].error / error, 1))
        return cls(best, float(sizes[-1]), now, floor[drawn], rate[drawn], _caveat(rises, noise))

    def _share_left(self, rows: float) -> np.ndarray:
        return self.floor + (1 - self.floor) * (rows / self.last) ** -self.rate

    def score(self, rows: float) -> Estimate:
        return _summary(self.best - self.now * self._share_left(rows))

    def gain(self, rows: float, over: float) -> Estimate:
        return _summary(self.now * (self._share_left(over) - self._share_left(rows)))

    def rows_needed(self, score: float) -> Estimate:
        """Infinite where no amount of rows reaches the score."""
        left = ((self.best - score) / self.now - self.floor) / np.maximum(1 - self.floor, 1e-12)
        with np.errstate(divide="ignore", over="ignore"):
            rows = self.last * np.maximum(left, 0) ** (-1 / self.rate)
        return _summary(np.where(rows > FARTHEST * self.last, np.inf, np.ceil(rows)))


def _summary(draws: np.ndarray) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2], method="nearest").tolist())


def _caveat(rises: np.ndarray, noise: np.ndarray) -> str | None:
    if len(rises) + 1 < MIN_SIZES:
        return f"it has fewer than {MIN_SIZES} sizes"
    if (rises < -2 * noise - 0.02).any():
        return "the score gets worse with more rows over part of it"
    if noise[-1] > 0.25:
        return "its points are too noisy"
    return None
