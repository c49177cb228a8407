"""Without labels: the threshold above which a row is flagged.

Scores are measured by their own spread, which anomalies widen. About 7% of any table therefore scores above 1.5,
clean or not, and the scores cannot say how many rows are anomalies. That share is estimated from distances whose
distribution in clean data is known, and the scores decide which rows fill it.
"""

import numpy as np
from scipy import special

from trynext.tasks.anomalies.detectors import FIT_ROWS, MIN_DISTANCE_SPREAD, ONE_SIGMA, Detectors, Placed, Sigmas
from trynext.tasks.anomalies.gaussians import KEPT_SHARE

# In robust standard deviations. Scores above the first are always flagged. Below the second, the ordinary tails of
# real tables outnumber the anomalies, unless these are isolated too.
HIGHEST, LOWEST = 3.0, 1.75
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


def _outlying_share(detectors: Detectors, placed: Placed, rows: int) -> float:
    """Rows whose robust Mahalanobis distance is beyond chance, both with the transforms and without.

    The limit is that of Hotelling's T², which allows for a covariance that was estimated from few rows.
    """
    width, fitted = max(placed.plain.shape[1], 1), KEPT_SHARE * min(rows, FIT_ROWS)
    freedom = max(fitted - width, 1)
    limit = width * fitted / freedom * special.fdtri(width, freedom, 1 - FALSE_ALARMS)
    distances = np.minimum(detectors.raw(placed, "multivariate"), detectors.raw(placed, "multivariate_raw"))
    return float(np.mean(distances**2 > limit))


def _isolated_share(detectors: Detectors, placed: Placed) -> float:
    """Rows far from their neighbors, by a forward search, so that they do not widen the spread that judges them.

    The search starts from the rows with the nearest neighbors, and takes in all within three deviations of those,
    until no more join. The rows of a second dense cluster do join.
    """
    distances = np.sort(detectors.raw(placed, "neighbors"))
    scores = Sigmas.of(distances, MIN_DISTANCE_SPREAD, distances=True).apply(distances)
    normal, within = 0, int(NORMAL_SHARE * len(scores))
    while within > normal:
        normal = within
        median, upper = np.quantile(scores[:normal], [0.5, ONE_SIGMA])
        within = int(np.searchsorted(scores, median + HIGHEST * (upper - median), side="right"))
    return 1 - normal / len(scores)
