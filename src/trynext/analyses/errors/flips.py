"""Tells labels that were flipped at random from miscalibration, for a model that learned from other labels.

Flips squeeze the true probabilities toward an even chance along a straight line, which ends in a floor and a ceiling.
Overconfidence and wrong priors are straight in the log-odds instead. This shows even where no row is easy.
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import chdtri, softmax

# Sound models of real labels show lower rates than these. A model that would need a higher one is itself at fault.
MIN_RATE, MAX_RATE = 0.04, 0.25
# Flips alone must beat the best recalibration by this much log-likelihood.
LEAD = 2.0
# A recalibration on top of the flips must not be significant at this level. Naive Bayes and overfitted models also
# leave a floor, but they are miscalibrated above it too.
ALPHA = 0.01
_MAX_CELLS = 200_000


def flip_rate(probabilities: np.ndarray, given: np.ndarray) -> float | None:
    """The share of flipped labels, if that alone explains how the labels depart from the probabilities."""
    step = -(-probabilities.size // _MAX_CELLS)
    probabilities, given, classes = probabilities[::step], given[::step], probabilities.shape[1]
    # A forest's probability of 0 means "less than one tree's vote", not "impossible".
    logits = np.log(probabilities.T.astype(float).clip(max(probabilities[probabilities > 0].min() / 2, 1e-15)))
    own = softmax(logits, axis=0)[given, np.arange(len(given))]
    flips = minimize_scalar(lambda rate: -np.log(_flipped(own, rate, classes)).sum(), bounds=(0, 0.5))
    if not MIN_RATE <= flips.x <= MAX_RATE or _recalibrated_loss(logits, given, 0) - flips.fun < LEAD:
        return None
    misfit = 2 * (flips.fun - _recalibrated_loss(logits, given, flips.x))
    return float(flips.x) if misfit < chdtri(classes, ALPHA) else None


def _flipped(probability: np.ndarray, rate: float, classes: int) -> np.ndarray:
    """The probability of a label, if this share of the labels went to another class at random."""
    return (1 - rate) * probability + rate * (1 - probability) / (classes - 1) + 1e-300


def _recalibrated_loss(logits: np.ndarray, given: np.ndarray, rate: float) -> float:
    """The least negative log-likelihood with a slope and a bias for each class. A `rate` above 0 is fitted too."""
    classes, rows = logits.shape
    logits, happened = logits - logits.mean(axis=0), (given, np.arange(rows))
    unit = max(float(logits.std()), 1.0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        true = softmax(weights[1] / unit * logits + weights[2:, None], axis=0)
        chance = _flipped(own := true[happened], weights[0], classes)
        true[happened] -= 1
        by_logit = true * (1 - weights[0] * classes / (classes - 1)) * own / chance
        by_rate = ((classes * own - 1) / (classes - 1) / chance).sum() if rate else 0
        gradient = np.array([by_rate, np.vdot(by_logit, logits) / unit, *by_logit.sum(axis=1)])
        return -np.log(chance).mean(), gradient / rows

    bounds = [(1e-6, 0.5) if rate else (0, 0), *[(None, None)] * (1 + classes)]
    start = [rate, unit if rate else 1, *np.zeros(classes)]
    return rows * float(minimize(loss, start, jac=True, bounds=bounds).fun)
