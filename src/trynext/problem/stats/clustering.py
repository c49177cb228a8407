"""How many independent rows a set is worth, when its rows come in groups or carry weights."""

import numpy as np

_STANDARD_ERRORS = 4.0


def intraclass_correlation(codes: np.ndarray, values: np.ndarray) -> float:
    """The share of the variance that the rows of a level have in common (one-way ANOVA). 0 if it could be chance."""
    sizes, rows = np.bincount(codes), len(codes)
    levels, centered = np.count_nonzero(sizes), values - values.mean(axis=0)
    total = np.square(centered).sum()
    if not (1 < levels < rows and total):
        return 0.0
    between = sum((np.bincount(codes, part) ** 2 / np.maximum(sizes, 1)).sum() for part in centered.T)
    share = 1 - (total - between) / (rows - levels) / (total / (rows - 1))
    return float(share) if share > _STANDARD_ERRORS * (2 * levels / rows / (rows - levels)) ** 0.5 else 0.0


def design_effect(groups: np.ndarray, values: np.ndarray) -> float:
    """Kish's design effect, 1 + (group size - 1) × ICC: how many rows count as one."""
    return 1 + (np.bincount(groups)[groups].mean() - 1) * intraclass_correlation(groups, values)


def effective_rows(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))
