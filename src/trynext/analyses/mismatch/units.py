"""Finds the change of units, if any, that turns a column's later values back into its earlier distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trynext.analyses.mismatch.repairs import Rescale
from trynext.analyses.mismatch.sample import MIN_ROWS

# Rows of another kind do not make a column this many times as large or as small while it keeps its shape.
HUGE_FACTOR = 8
# A misfit is the Wasserstein distance between two distributions, in mean absolute deviations of the earlier one.
# A column must be at least this far off, and the conversion must leave at most this misfit and this share of it.
MIN_MISFIT = 0.4
MAX_MISFIT_LEFT = 0.3
MAX_SHARE_LEFT = 0.35
# Columns that are this far apart have no values in common.
DISJOINT = 8
# Pounds, inches, miles and feet; and weeks, months, hours, minutes and days.
_CONVERSIONS = np.array([2.20462, 2.54, 1.609344, 3.28084, 7, 12, 24, 60, 365, 3600, 86_400])
# Celsius to Fahrenheit and to kelvins, and back.
_TEMPERATURES = ((1.8, 32.0), (1 / 1.8, -32 / 1.8), (1.0, 273.15), (1.0, -273.15))
_NOISE = 3
_MATCHED_ROWS = 1_000
_QUANTILES = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True)
class Conversion:
    """`is_sure` if no other kind of rows could explain it. `is_likely` if that is merely hard to believe."""

    repair: Rescale
    is_sure: bool
    is_likely: bool


def misfit_of(before: np.ndarray, after: np.ndarray) -> float:
    return _misfit(before, *(np.nanquantile(each, _QUANTILES) for each in (before, after)))


def _misfit(before: np.ndarray, old: np.ndarray, new: np.ndarray) -> float:
    """`old` and `new` are quantiles."""
    deviation = np.abs(old - np.median(old)).mean() or np.nanmean(np.abs(before - np.median(old)))
    return float(np.abs(np.sort(new) - old).mean() / deviation)


def conversion(column: Any, before: np.ndarray, after: np.ndarray) -> Conversion | None:
    before, after = before[~np.isnan(before)], after[~np.isnan(after)]
    if min(np.count_nonzero(before), np.count_nonzero(after)) < MIN_ROWS // 2 or not (np.ptp(before) and np.ptp(after)):
        return None
    old, new = np.quantile(before, _QUANTILES), np.quantile(after, _QUANTILES)

    def misfit(factor: float, offset: float = 0.0) -> float:
        return _misfit(before, old, (new - offset) / factor)

    rough = np.median(np.abs(after[after != 0])) / np.median(np.abs(before[before != 0]))
    if misfit(1) >= MIN_MISFIT and (exact := _exact_factor(before, after, rough)):
        return Conversion(Rescale(column, exact), is_sure=True, is_likely=True)
    factor = _rounded(rough)
    # The kinds of rows may have changed as well, so a column that was far off need not fit closely.
    if max(factor, 1 / factor) >= HUGE_FACTOR and misfit(factor) < max(min(1, 0.6 * misfit(1)), misfit(1) / 100):
        return Conversion(Rescale(column, factor), is_sure=True, is_likely=True)
    if misfit(1) < MIN_MISFIT or not (old.std() and new.std()):
        return None
    stretch = float(new.std() / old.std())
    stretch = 1.0 if abs(stretch - 1) < 0.1 else float(f"{stretch:.3g}")
    shift = float(new.mean() - stretch * old.mean())
    # Rounded to about a tenth of the column's spread.
    fitted = stretch, round(shift, 1 - int(np.floor(np.log10(new.std()))))
    # The simplest conversion that does about as well as the fitted one.
    bar = min(MAX_MISFIT_LEFT, MAX_SHARE_LEFT * misfit(1), misfit(*fitted) + 0.1)
    # Two fitted numbers can bring many shapes close, so only the noise of the samples may be left after them.
    noise = _NOISE * (1 / len(before) + 1 / len(after)) ** 0.5
    for each in ((factor, 0.0), (-1.0, 0.0), *_TEMPERATURES, fitted):
        if misfit(*each) <= (min(bar, noise) if each is fitted else bar):
            is_unit = np.isclose(max(each[0], 1 / each[0]), _CONVERSIONS).any() and old[0] > 0 and not each[1]
            return Conversion(Rescale(column, *each), False, bool(is_unit or misfit(1) > DISJOINT))
    return None


def _exact_factor(before: np.ndarray, after: np.ndarray, rough: float) -> float | None:
    """A factor near the `rough` one that turns values which never occurred into the very values that did."""
    old, new = np.unique(before[before != 0]), after[after != 0][:_MATCHED_ROWS]

    def matches(factor: float) -> float:
        values = new / factor
        nearest = old[np.searchsorted(old, values - 1e-9 * np.abs(values)).clip(max=len(old) - 1)]
        return float(np.isclose(nearest, values, 1e-9, 0).mean())

    sizes = np.append(_CONVERSIONS, 10.0 ** np.arange(1, 10))
    # Rounded values, such as whole months, give any factor away by the smallest step between two of them.
    by_steps = float(f"{np.diff(np.unique(after)).min() / np.diff(np.unique(before)).min():.9g}")
    near = [float(each) for each in (*sizes, *(1 / sizes), by_steps) if 1 / 3 < each / rough < 3]
    best = max(near, key=lambda each: (round(matches(each), 1), -abs(np.log(each / rough))), default=1.0)
    return best if matches(best) > 0.5 + matches(1) else None


def _rounded(factor: float) -> float:
    """A known conversion or a power of ten, if the factor is near one."""
    size = max(factor, 1 / factor)
    power = 10.0 ** round(np.log10(size))
    nearest = _CONVERSIONS[np.abs(np.log(_CONVERSIONS / size)).argmin()]
    off_power, off_nearest = abs(np.log(power / size)), abs(np.log(nearest / size))
    if off_nearest < min(0.05, off_power / 3):
        size = nearest
    else:
        size = power if power > 1 and off_power < (0.4 if power < 100 else 0.8) else float(f"{size:.3g}")
    return float(size if factor > 1 else 1 / size)
