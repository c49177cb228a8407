"""The bootstrap. It resamples units: rows, users, or whatever else is independent of its fellows."""

from collections.abc import Iterator

import numpy as np

# Drawing the count of one distinct unit from a multinomial takes about as long as drawing this many units.
_MULTINOMIAL_COST = 20


def bootstrap_counts(units: int, resamples: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each resample, how many times each unit is drawn."""
    for _ in range(resamples):
        yield np.bincount(rng.integers(units, size=units), minlength=units)


def bootstrap_sums(totals: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """The column sums of `totals`, which has a row for each unit, with a row for each resample.

    All columns share the resamples, so their differences and ratios are paired.
    """
    units = len(totals)
    distinct, counts = np.unique(totals, axis=0, return_counts=True)
    if _MULTINOMIAL_COST * len(distinct) < units:
        return rng.multinomial(units, counts / units, resamples) @ distinct
    return np.array([times @ totals for times in bootstrap_counts(units, resamples, rng)])
