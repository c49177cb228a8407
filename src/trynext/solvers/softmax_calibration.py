"""Turns the outputs of a regression on 0/1 columns into the logits of classes."""

import numpy as np
from scipy.special import softmax

# A left-out row pulls the fit away from its own label, so with no signal the best slope would be negative.
_LEAST_SLOPE = 1.0
# Keeps the slope finite where the classes separate.
_DAMPING = 1e-3


class SoftmaxCalibration:
    """`logits = slope × outputs + shifts`, for outputs that are centered on the `shares` of the classes."""

    def __init__(self, shares: np.ndarray) -> None:
        self.slope, self.shifts = 4.0, np.log(np.maximum(shares, 1e-9))

    def __call__(self, outputs: np.ndarray) -> np.ndarray:
        return self.slope * outputs + self.shifts

    def improve(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, steps: int) -> np.ndarray:
        """Take Newton steps on the log loss. Returns the probabilities."""
        for _ in range(steps):
            chances = softmax(self(outputs), axis=1)
            weighted, misses = chances * weights[:, None], (chances - truth) * weights[:, None]
            spread = outputs - (chances * outputs).sum(axis=1, keepdims=True)
            across = (weighted * spread).sum(axis=0)
            curvature = np.block(
                [
                    [(weighted * spread**2).sum() + _DAMPING, across],
                    [across[:, None], np.diag(weighted.sum(axis=0) + 1) - weighted.T @ chances],
                ]
            )
            slopes = np.append((misses * outputs).sum() + _DAMPING * self.slope, misses.sum(axis=0))
            step = np.linalg.solve(curvature, slopes)
            step /= max(1, 2 * abs(step[0]) / self.slope, np.abs(step[1:]).max())
            self.slope, self.shifts = max(self.slope - step[0], _LEAST_SLOPE), self.shifts - step[1:]
        return softmax(self(outputs), axis=1)
