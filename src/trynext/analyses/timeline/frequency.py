"""Infers the time step, the series and the season of a problem, which a forecasting model needs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trynext.analyses.timeline.season import season_of
from trynext.data.convert import to_hashable, to_labels
from trynext.data.schema import holds_numbers
from trynext.errors import InputError
from trynext.models.forecasting import Forecaster, Naive
from trynext.models.forecasting.history import History
from trynext.pipelines.parts import Estimator
from trynext.problem.options import Task
from trynext.problem.problem import Problem
from trynext.problem.time_index import DAY, HOUR, MONTH, TimeIndex, ticks_of

# Series and time identify a row if at most this share of the rows repeat an earlier pair.
MAX_ALIKE = 0.05
# A column can name series only if it has at least this many rows for each value.
MIN_MOMENTS = 3
# Times are evenly spaced if this share of the intervals is within STEP_TOLERANCE of the usual step. Working days pass.
MIN_EVEN = 2 / 3
STEP_TOLERANCE = 0.1
_SEASONS = {DAY: "time of day", 7 * DAY: "day last week", 364 * DAY: "week last year", 12 * MONTH: "time last year"}


@dataclass(frozen=True)
class Frequency:
    """The settings that `Naive` and `Forecaster` share."""

    time: Any
    series: tuple[Any, ...]
    step: float | str
    horizon: float
    season: int | None

    def forecaster(self, estimator: Estimator, **settings: Any) -> Forecaster:
        return Forecaster(estimator, **vars(self), **settings)

    def baselines(self, task: Task) -> dict[str, Naive]:
        """The naive and the seasonal naive forecast, keyed by their descriptions."""
        each = f" for each {' and '.join(map(str, self.series))}" if self.series else ""
        found = {f"the last known value{each}": Naive(**vars(replace(self, season=None)), task=task)}
        if self.season:
            found[f"{self._season_words(self.season)}{each}"] = Naive(**vars(self), task=task)
        return found

    def _season_words(self, season: int) -> str:
        seconds = pd.Timedelta(self.step).total_seconds() * season if isinstance(self.step, str) else None
        if seconds in _SEASONS and self.horizon <= season:
            return f"the same {_SEASONS[seconds]}".replace("of day", "yesterday")
        return f"the same point in the last {season}-step season"


class RowKeys(NamedTuple):
    """The columns of X that hold each row's time and series, and each row's series as an integer code."""

    time: Any
    series: tuple[Any, ...]
    codes: np.ndarray


def keys_of(problem: Problem) -> RowKeys:
    time_index = problem.time_index
    assert time_index is not None
    time = problem.roles["time"] if "time" in problem.roles else _column_of_times(problem, time_index)
    if problem.series is None:
        return RowKeys(time, *_slots(problem, time_index, np.zeros(problem.rows, dtype=int), time))
    if (name := problem.roles.get("series", _column_of_series(problem))) is None:
        return RowKeys(time, (), problem.series)
    slots, codes = _slots(problem, time_index, problem.series, time)
    return RowKeys(time, (name, *slots), codes)


def is_time_series(problem: Problem, keys: RowKeys) -> bool:
    """Whether each series has one row for each step, so that "one step ahead" means something.

    Bookings, loans and other events merely have dates: many share one, or they come at uneven times.
    """
    time_index = problem.time_index
    assert time_index is not None
    if _repeated(keys.codes, time_index) > MAX_ALIKE:
        return False
    intervals = np.diff(np.unique(time_index.ticks))
    return (
        problem.series is not None
        or np.isclose(intervals, time_index.step, rtol=STEP_TOLERANCE, atol=0).mean() >= MIN_EVEN
    )


def frequency_of(problem: Problem, keys: RowKeys | None = None) -> Frequency:
    time_index = problem.time_index
    assert time_index is not None
    time, series, codes = keys or keys_of(problem)
    rows, values = problem.folds[-1].train, problem.target.values
    numbers = values if problem.task == "regression" else values == np.bincount(values).argmax()
    history = History.of(codes[rows], time_index.ticks[rows], numbers[rows, None].astype(float))
    season = season_of(history, time_index.step, _calendar_season(time_index))
    return Frequency(time, series, _step_of(time_index), _tidy(time_index.steps_ahead), season)


def _calendar_season(time_index: TimeIndex) -> int | None:
    """The steps in the shortest of a day, a week and a year that holds several."""
    steps = (length / time_index.step for length in _SEASONS if time_index.dated)
    return next((round(each) for each in steps if each > 1 and each % 1 == 0), None)


def _tidy(value: float) -> float:
    return round(value) if abs(value - round(value)) < 1e-9 * value else float(value)


def _step_of(time_index: TimeIndex) -> float | str:
    if not time_index.dated:
        return _tidy(time_index.step)
    size, unit = (DAY, "D") if time_index.step >= DAY else (HOUR, "h") if time_index.step % HOUR == 0 else (1, "s")
    return np.format_float_positional(time_index.step / size, trim="-") + unit


def _columns(problem: Problem) -> list[tuple[Any, pd.Series]]:
    return [] if problem.frame is None else [(name, to_hashable(cells)) for name, cells in problem.frame.items()]


def _column_of_times(problem: Problem, time_index: TimeIndex) -> Any:
    """The column of X that equals a time which was given as an array, if there is one."""
    for name, column in _columns(problem):
        if holds_numbers(column) != time_index.dated:
            try:
                if np.array_equal(ticks_of(column.dropna())[0], time_index.ticks):
                    return name
            except (InputError, IndexError):
                continue
    return None


def _column_of_series(problem: Problem) -> Any:
    wanted = pd.factorize(problem.series)[0]
    return next((name for name, column in _columns(problem) if np.array_equal(pd.factorize(column)[0], wanted)), None)


def _repeated(series: np.ndarray, time_index: TimeIndex) -> float:
    """The share of the rows whose series and time are those of an earlier row."""
    return float(pd.DataFrame({"series": series, "tick": time_index.ticks}).duplicated().mean())


def _slots(
    problem: Problem, time_index: TimeIndex, series: np.ndarray, time: Any
) -> tuple[tuple[Any, ...], np.ndarray]:
    """The column that tells apart rows with the same series and time, such as the hour of a date; and the new codes."""
    if _repeated(series, time_index) <= MAX_ALIKE:
        return (), series
    found, moments = [], len(np.unique(time_index.ticks))
    for name, column in _columns(problem):
        if name not in (time, problem.roles.get("groups")) and column.nunique() * MIN_MOMENTS <= problem.rows:
            codes = pd.factorize(series * problem.rows + to_labels(column)[0])[0]
            # Most series are present at most times. That rules out a measurement whose values merely differ.
            if (codes.max() + 1) * moments <= 2 * problem.rows and _repeated(codes, time_index) <= MAX_ALIKE:
                found.append(((name,), codes))
    return min(found, key=lambda each: each[1].max(), default=((), series))
