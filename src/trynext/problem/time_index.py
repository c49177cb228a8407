"""The time of each row, as numbers that can be compared and subtracted."""

import datetime
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import from_seconds, learn_order, to_numbers, to_times, zone_of
from trynext.data.schema import holds_numbers
from trynext.data.zones import OWN_CLOCK
from trynext.errors import InputError
from trynext.keywords import keyword

DAY = 86_400
MONTH = 365.25 / 12 * DAY
# Some months, quarters and years are up to this much shorter than the average one.
_CALENDAR_SLACK = 3 * DAY
HOUR = 3_600
_UNITS = ((MONTH, "month"), (DAY, "day"), (HOUR, "hour"), (60, "minute"), (1, "second"))
_EPOCH = pd.Timestamp(0).as_unit("s")
# Whole numbers from the years 1900 to 2100 that may be dates: their format, their range and their unit.
_CALENDAR_NUMBERS = (("%Y%m", 1900_01, 2100_12, MONTH), ("%Y%m%d", 1900_01_01, 2100_12_31, DAY))
# The number of months in each unit of a horizon. As in pandas, "M" is a month and "m" is a minute.
_MONTHS_IN = {"M[SE]?|(?i:mo|months?)": 1, "(?i:q[se]?|quarters?)": 3, "(?i:y[se]?|years?)": 12}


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
        if not self.dated:
            return ticks
        return from_seconds(ticks) if np.ndim(ticks) else from_seconds(np.array([ticks]))[0]


def calendar_numbers(times: pd.Series) -> tuple[pd.Series, float] | None:
    """Numbers such as 202301 or 20230131 as dates, and the seconds in their unit. None unless every one is a date."""
    present = times.dropna() if times.dtype.kind in "iuf" else times[:0]
    for spelling, first, last, unit in _CALENDAR_NUMBERS if len(present) else ():
        if first <= present.min() and present.max() <= last and (present % 1 == 0).all():
            dates = pd.to_datetime(times.astype("Int64").astype("string"), format=spelling, errors="coerce")
            return (dates, unit) if dates.count() == len(present) else None
    return None


def ticks_of(values: Any) -> tuple[np.ndarray, bool]:
    """Times as floats, and whether they were dates."""
    series = pd.Series(values)
    if calendar := calendar_numbers(series):
        series = calendar[0]
    if holds_numbers(series):
        return to_numbers(series), False
    dates = None
    if order := learn_order(series.rename("time")):
        # Times from several zones are in order only as instants.
        zone = zone_of(series, order)
        dates = to_times(series, order, None if zone == OWN_CLOCK else zone)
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
        elif dated and (months := _months_in(str(horizon))):
            span = span_of_steps(months, MONTH, True) if step % MONTH == 0 else math.ceil(months * MONTH / DAY) * DAY
        # Between days, "3m" is more likely a slip for months than three minutes.
        elif dated and not (step >= DAY and re.fullmatch(r"[\d. ]+ms?", str(horizon))):
            span = pd.Timedelta(horizon.replace("d", "D") if isinstance(horizon, str) else horizon).total_seconds()
    if not span > 0:
        forms = (
            'a number of steps, or a length of time such as "12h", "7D" or "3 months"'
            if dated
            else "a number, in the units of the time column"
        )
        raise InputError(f'The horizon "{horizon}" cannot be used. It must be above zero: give {forms}.')
    return span


def _months_in(horizon: str) -> float:
    """The months in a horizon such as "3 months", "3MS" or "1Y", or 0 if it has another unit."""
    for unit, months in _MONTHS_IN.items():
        if found := re.fullmatch(rf"(\d+\.?\d*)? ?(?:{unit})", horizon.strip()):
            return float(found[1] or 1) * months
    return 0
