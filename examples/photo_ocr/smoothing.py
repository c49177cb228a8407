"""Moving averages. Importing SciPy's would take as long as reading a photo does."""

import numpy as np


def bell(sigma: float) -> np.ndarray:
    reach = round(4 * sigma)
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)


def smoothed_down(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row averaged with its neighbours, which are mirrored at the ends."""
    padded = np.pad(values, [(len(weights) // 2,) * 2, (0, 0)], mode="symmetric")
    result = np.zeros_like(values)
    for shift, weight in enumerate((weights / weights.sum()).tolist()):
        result += weight * padded[shift : shift + len(values)]
    return result


def smoothed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return smoothed_down(smoothed_down(values, weights).T, weights).T
