"""Without labels: the threshold above which a row is flagged."""

import numpy as np
from scipy import special

# In robust standard deviations. The last is the threshold unless the scores give cause for another.
THRESHOLDS = np.arange(20, 31) / 10
# The highest of five scores has a longer tail than one Gaussian: on clean data, up to about this many times the rows.
TAIL = 2
# A count is above chance by this many of its standard errors.
CLEAR = 3


def default_sigmas(scores: np.ndarray) -> float:
    """Three, or as low as two where far more rows score in between than clean data would put there.

    Many anomalies widen the spread that they are measured by, and so hide each other. The rows beyond what chance
    explains are taken for anomalies, and the threshold is the one with the best F1 on that count.
    """
    flagged = np.array([np.count_nonzero(scores > each) for each in THRESHOLDS])
    chance = TAIL * len(scores) * special.ndtr(-THRESHOLDS)
    found = flagged - chance - CLEAR * np.sqrt(chance)
    return float(THRESHOLDS[(found / (flagged + found.max())).argmax() if found.max() > 0 else -1])
