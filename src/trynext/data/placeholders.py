"""Finds the value that a column uses in place of a missing one, such as -999 or "?"."""

import numpy as np
import pandas as pd

_WORDS = frozenset({"?", "-", "--", "n/a", "na", "nan", "null", "missing", "unknown", "-999"})
_USUAL = frozenset({-1, -9, *(sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1))})
# A placeholder occurs at least this often, and lies MIN_STEPS_APART median steps from the nearest other value.
MIN_USES = 3
MIN_STEPS_APART = 10
# One that is not a usual choice must also lie this many interquartile ranges away, and be MIN_TIMES_AS_COMMON times as
# common as its neighbor.
MIN_RANGES_APART = 3
MIN_TIMES_AS_COMMON = 3


def placeholder_number(numbers: np.ndarray) -> float | None:
    """The lowest or highest value, if it recurs and stands far apart. Zero is taken for a real amount."""
    present = numbers[np.isfinite(numbers)]
    levels, uses = np.unique(present, return_counts=True)
    for end, neighbor in ((0, 1), (-1, -2)) if len(levels) > 3 else ():
        value, gap = levels[end], abs(levels[end] - levels[neighbor])
        if not value or uses[end] < MIN_USES or gap < MIN_STEPS_APART * np.median(np.diff(levels)):
            continue
        if value in _USUAL or (value < 0 <= levels[neighbor] and end == 0):
            return float(value)
        rest = present[present != value]
        low, high = np.quantile(rest, [0.25, 0.75])
        # A long tail has wide gaps too, but none wider than the range of all the other values.
        far = gap > max(MIN_RANGES_APART * (high - low), np.ptp(rest))
        if far and uses[end] >= MIN_TIMES_AS_COMMON * uses[neighbor]:
            return float(value)
    return None


def placeholder_word(column: pd.Series) -> str | None:
    """The most common of the column's values that spell "missing", such as "?" or "N/A"."""
    values = column.dropna().astype(str).value_counts().index
    return next((value for value in values if value.strip().lower() in _WORDS), None)


def without_placeholder(numbers: np.ndarray) -> np.ndarray:
    value = placeholder_number(numbers)
    return numbers if value is None else np.where(numbers == value, np.nan, numbers)
