"""The time of each row, as numbers that can be compared and subtracted."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.dates import learn_dates, parse_dates
from trynext.errors import InputError
from trynext.keywords import keyword

DAY = 86_400
MONTH = 365.25 / 12 * DAY
# Some months, quarters and years are up to this much shorter than the average one.
_CALENDAR_SLACK = 3 * DAY
HOUR = 3_600
_UNITS = ((MONTH, "month"), (DAY, "day"), (HOUR, "hour"), (60, "minute"), (1, "second"))
_EPOCH = pd.Timestamp(0)


@dataclass(frozen=True)
class TimeIndex:
    """`ticks` are seconds for dates, else the column's own numbers. `step` is the usual gap between two of them.

    `horizon` is in the same units. Unless the user `declared` one, it is the smallest gap.
    """

    ticks: np.ndarray
    dated: bool
    step: float
    horizon: float
    declared: bool = False

    @classmethod
    def of(cls, values: np.ndarray, horizon: Any = None) -> "TimeIndex":
        ticks, dated = ticks_of(values)
        gaps = np.diff(np.unique(ticks))
        if len(gaps) < 2:
            raise InputError(
                f"The time column has fewer than three different values. Choose a finer one with {keyword('time')}."
            )
        step, declared = float(np.median(gaps)), horizon is not None
        # Months differ in length, so a step of whole months counts average months.
        if dated and (months := round(step / MONTH)) and np.abs(gaps - months * MONTH).min() < DAY and step != 28 * DAY:
            step = months * MONTH
            horizon = 1 if horizon is None and gaps.min() > step - _CALENDAR_SLACK else horizon
        span = float(gaps.min()) if horizon is None else _span(horizon, dated, step)
        return cls(ticks, dated, step, span, declared)

    @property
    def steps_ahead(self) -> float:
        """The horizon as a number of steps."""
        return (self.horizon + self.step - span_of_steps(1, self.step, self.dated)) / self.step

    @property
    def ahead(self) -> str:
        return steps_in_words(self.steps_ahead, self.step, self.dated)

    def at(self, rows: np.ndarray) -> "TimeIndex":
        return replace(self, ticks=self.ticks[rows])

    def shown(self, ticks: Any) -> Any:
        """Ticks as the user wrote them: dates or numbers."""
        return pd.to_datetime(ticks, unit="s") if self.dated else ticks


def ticks_of(values: Any) -> tuple[np.ndarray, bool]:
    """Times as floats, and whether they were dates."""
    series = pd.Series(values)
    if pd.api.types.is_numeric_dtype(series):
        return series.to_numpy(dtype=float), False
    order = None if series.dtype.kind == "M" else learn_dates(series.rename("time"))
    dates = series if series.dtype.kind == "M" else parse_dates(series, order) if order else None
    unread = series if dates is None else series[dates.isna() & series.notna()]
    if dates is None or len(unread):
        raise InputError(
            f'The time column must hold dates or numbers, but it holds "{unread.iloc[0]}". '
            f"Correct that, or choose another with {keyword('time')}."
        )
    return ((dates.dt.tz_localize(None) - _EPOCH).dt.total_seconds()).to_numpy(), True


def span_of_steps(count: float, step: float, dated: bool) -> float:
    """The least time that so many steps can take."""
    return count * step - (_CALENDAR_SLACK if dated and step % MONTH == 0 else 0)


def steps_in_words(count: float, step: float, dated: bool) -> str:
    """So many steps as a length of time, such as "7 days", or without dates as "7 steps"."""
    unit = "step"
    if dated:
        seconds = count * step
        length, unit = next((each for each in _UNITS if seconds >= each[0] and seconds % each[0] < 1), _UNITS[-1])
        count = seconds / length
    size = f"{count:,.6g}"
    return f"{size} {unit}{'' if size == '1' else 's'}"


def _span(horizon: Any, dated: bool, step: float) -> float:
    """A number counts steps between dates, or units of a numeric time. Text such as "7D" is a length of time."""
    is_length = isinstance(horizon, datetime.timedelta | np.timedelta64)
    span = np.nan
    with suppress(ValueError):
        if not is_length and str(horizon).replace(".", "", 1).isdigit():
            span = span_of_steps(float(horizon), step, dated) if dated else float(horizon)
        elif dated:
            span = pd.Timedelta(horizon.replace("d", "D") if isinstance(horizon, str) else horizon).total_seconds()
    if not span > 0:
        forms = (
            'a number of steps, or a length of time such as "7D" or "12h"'
            if dated
            else "a number, in the units of the time column"
        )
        raise InputError(f'The horizon "{horizon}" cannot be used. It must be above zero: give {forms}.')
    return span
