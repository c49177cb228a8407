"""Tells wrong labels from a hard problem by how mistakes thin out as a model grows sure.

On a hard table they keep thinning out. Wrong labels fall on easy and hard rows alike, so they leave a floor.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, ndtri

# The interval holds every floor whose log-likelihood is within this much of the best (a profile likelihood).
PLAUSIBLE = 1.5
_BANDS = 40
_FLOORS = np.concatenate([[0, 0.001, 0.002, 0.005], np.arange(0.01, 0.2, 0.01), np.arange(0.2, 0.42, 0.02)])
_STEEPNESS = np.geomspace(0.4, 200, 24)
# The least sure rows are about as often wrong as right; with many classes, more often.
_STARTS = np.array([-0.5, -0.25, 0, 0.3, 0.7, 1.5])


@dataclass(frozen=True)
class NoiseFloor:
    """`rate` is the error rate on the surest rows, between `at_least` and `at_most`. `mistakes` is that of all rows."""

    rate: float
    at_least: float
    at_most: float
    mistakes: float


def bands_of(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's place among `count` bands of equal size. Equal values share a band, which may leave others empty."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return ((ties.cumsum() - ties / 2) / len(values) * count).astype(int)[places]


@cache
def _log_probabilities() -> np.ndarray:
    """For each floor and each decline, the log probability of a mistake in each band, and then of a right answer."""
    # If the classes were two overlapping normal distributions, this would be each band's distance from the boundary.
    distance = ndtri((1 + (np.arange(_BANDS) + 0.5) / _BANDS) / 2)
    hard = expit(_STARTS[:, None, None] - _STEEPNESS[:, None] * distance).reshape(-1, _BANDS)
    chance = np.clip(_FLOORS[:, None, None] * (1 - 2 * hard) + hard, 1e-6, 1 - 1e-6)
    return np.log(np.concatenate([chance, 1 - chance], axis=2))


def noise_floor(confidence: np.ndarray, wrong: np.ndarray) -> NoiseFloor:
    """Fit a floor plus a logistic decline. Confidence counts by rank, so the model need not be calibrated."""
    bands = bands_of(confidence, _BANDS)
    rows, mistakes = np.bincount(bands, minlength=_BANDS), np.bincount(bands, wrong, _BANDS)
    likelihood = (_log_probabilities() @ np.concatenate([mistakes, rows - mistakes])).max(axis=1)
    plausible = _FLOORS[likelihood >= likelihood.max() - PLAUSIBLE]
    return NoiseFloor(
        float(_FLOORS[likelihood.argmax()]), float(plausible[0]), float(plausible[-1]), float(wrong.mean())
    )
