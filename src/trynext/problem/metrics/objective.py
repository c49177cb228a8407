"""The losses for counts, amounts and quantiles, which a model has to be fitted for if it is to score well."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri, xlogy

from trynext.problem.prediction import Prediction

# A deviance is undefined for a prediction of zero or less, which is scored as this share of the target's mean.
FLOOR = 0.01


def tweedie_deviance(truth: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """The deviance of each row, for a power of 1 (Poisson) or more. Gamma's is 2."""
    if power == 1:
        return 2 * (xlogy(truth, truth / mean) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    low, high = 1 - power, 2 - power
    return 2 * (truth**high / (low * high) - truth * mean**low / low + mean**high / high)


@dataclass(frozen=True)
class Deviance:
    """Tweedie deviance. `floor` stands in for a prediction of zero or less."""

    power: float
    floor: float

    @property
    def family(self) -> str:
        return {1: "Poisson", 2: "gamma"}.get(self.power, "Tweedie")  # type: ignore[call-overload]

    @property
    def name(self) -> str:
        return f"neg_mean_{self.family.lower()}_deviance" if self.power in (1, 2) else f"tweedie:{self.power:g}"

    @property
    def label(self) -> str:
        return f"{self.family} deviance" + ("" if self.power in (1, 2) else f" (power {self.power:g})")

    def __call__(self, truth: np.ndarray, prediction: Prediction) -> np.ndarray:
        return tweedie_deviance(truth, np.where(prediction.values > 0, prediction.values, self.floor), self.power)

    def best_constant(self, truth: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(truth, weights=weights))

    def as_least_squares(self, truth: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The targets and weights whose squared error approximates this loss, for predictions `near` these."""
        return truth, np.maximum(near, self.floor) ** -self.power


@dataclass(frozen=True)
class Pinball:
    """The loss that is least at a quantile."""

    quantile: float

    @property
    def name(self) -> str:
        return f"quantile:{self.quantile:g}"

    @property
    def label(self) -> str:
        return f"pinball loss at {100 * self.quantile:g}%"

    def __call__(self, truth: np.ndarray, prediction: Prediction) -> np.ndarray:
        residuals = truth - prediction.values
        return residuals * (self.quantile - (residuals < 0))

    def best_constant(self, truth: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.quantile(truth, self.quantile, weights=weights, method="inverted_cdf"))

    def as_least_squares(self, truth: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A Newton step from `near`. The curvature is the residuals' density at the quantile, were they normal."""
        squared_density = np.exp(-(ndtri(self.quantile) ** 2)) / (2 * np.pi)
        step = self(truth, Prediction(near)).mean() / squared_density
        return near + step * (self.quantile - (truth < near)), np.ones(len(truth))


Objective: TypeAlias = Deviance | Pinball
