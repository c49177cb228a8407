"""The default threshold, for when there are no labels.

Scores are standardized by their own spread, so about 7% of any table scores above 1.5, clean or not. They cannot say
how many rows are anomalies. That share is estimated from Mahalanobis distances, whose distribution in clean data is
known, and the threshold is the score that flags that share.
"""

import numpy as np
from scipy import special

from trynext.tasks.anomalies.detectors import (
    FIT_ROWS,
    MIN_DISTANCE_SPREAD,
    ONE_SIGMA,
    Detectors,
    RobustScale,
    ScaledRows,
)
from trynext.tasks.anomalies.gaussians import KEPT_SHARE

# The threshold stays within these robust z-scores. Below LOWEST the ordinary tails of real tables outnumber the
# anomalies, so it goes lower only to flag rows that are far from their neighbors.
HIGHEST = 3.0
LOWEST = 1.75
# The share of Gaussian rows that count as outlying by chance.
FALSE_ALARMS = 1e-4
# At least this share of the rows is taken to be normal.
NORMAL_SHARE = 0.7


def default_sigmas(scores: np.ndarray, detectors: Detectors, sample: np.ndarray) -> float:
    """Three, or lower where that would flag fewer rows than are outlying. `sample` holds random rows of the table."""
    placed = detectors.place(sample)
    most = max(np.mean(scores > LOWEST), _isolated_share(detectors, placed))
    share = min(_outlying_share(detectors, placed, len(scores)), most)
    if share <= np.mean(scores > HIGHEST):
        return HIGHEST
    return float(np.ceil(100 * np.quantile(scores, 1 - share)) / 100)


def _outlying_share(detectors: Detectors, placed: ScaledRows, rows: int) -> float:
    """The share of the rows whose robust Mahalanobis distance is beyond chance, both with transforms and without.

    The limit is that of Hotelling's T², which allows for a covariance that was estimated from few rows.
    """
    width, fitted = max(placed.plain.shape[1], 1), KEPT_SHARE * min(rows, FIT_ROWS)
    freedom = max(fitted - width, 1)
    limit = width * fitted / freedom * special.fdtri(width, freedom, 1 - FALSE_ALARMS)
    distances = np.minimum(detectors.raw(placed, "multivariate"), detectors.raw(placed, "multivariate_raw"))
    return float(np.mean(distances**2 > limit))


def _isolated_share(detectors: Detectors, placed: ScaledRows) -> float:
    """The share of the rows that are far from their neighbors.

    A forward search keeps those rows from widening the spread that they are judged by. It starts from the rows with the
    nearest neighbors, and adds every row within three deviations of them, until no more join.
    """
    distances = np.sort(detectors.raw(placed, "neighbors"))
    scores = RobustScale.of(distances, MIN_DISTANCE_SPREAD, distances=True).apply(distances)
    normal, within = 0, int(NORMAL_SHARE * len(scores))
    while within > normal:
        normal = within
        median, upper = np.quantile(scores[:normal], [0.5, ONE_SIGMA])
        within = int(np.searchsorted(scores, median + HIGHEST * (upper - median), side="right"))
    return 1 - normal / len(scores)
