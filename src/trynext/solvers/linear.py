"""The outputs of many linear models in one pass over the rows."""

import numpy as np


def margins(X: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    """Each of `thetas` ends in its intercept. In the result, the rows of `X` take the place of the weights."""
    flat = thetas.reshape(-1, thetas.shape[-1])
    values = flat[:, :-1] @ X.T
    values += flat[:, -1:]
    return values.reshape(*thetas.shape[:-1], len(X))
