"""What every forecasting model shares: reading time and series, keeping history, and forecasting beyond it."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, assert_all_finite, column_or_1d, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from trynext.data.convert import learn_order, to_labels, to_numbers, to_times, zone_of
from trynext.data.dates import DateOrder
from trynext.data.frames import Features, as_frame, column_names, row_count, take
from trynext.data.zones import OWN_CLOCK
from trynext.display.words import listing
from trynext.errors import InputError
from trynext.models.forecasting.history import History
from trynext.models.forecasting.past import Past
from trynext.pipelines.validation import check_width, note_columns
from trynext.problem.target import as_target, as_vector
from trynext.problem.time_index import DAY, MONTH, calendar_numbers, span_of_steps, steps_in_words, ticks_of


class InTime(BaseEstimator):
    """The base of forecasting models. `Forecaster` explains the settings.

    Inside, a time is a number of "ticks": seconds for dates, and otherwise the time's own units.
    """

    time: Any
    series: Sequence[Any]
    step: float | str
    horizon: float
    season: int | None
    # Columns of numbers whose own past is kept beside the target's.
    compare: Sequence[Any] = ()
    # Learned from the training rows: their time zone, and for numbers such as 202301 the seconds that 1 stands for.
    _zone: str | None = None
    _calendar_unit: float | None = None

    def _classifies(self) -> bool:
        raise NotImplementedError

    def _forecast(self, X: Features, past: Past) -> np.ndarray:
        """A row for each row of X: the number, or each class's probability."""
        raise NotImplementedError

    def _start(self, X: Features, y: Any, time: Any, series: Any) -> tuple[Past, np.ndarray]:
        """Start a new history from these rows. Returns each row's past, and its target."""
        self._zone = self._calendar_unit = None
        self.check_settings()
        y = as_target(column_or_1d(y, warn=True))
        if not len(y) or len(y) != row_count(X):
            raise InputError(f"X has {row_count(X):,} rows and y has {len(y):,}. Give rows, and a target for each.")
        assert_all_finite(y, input_name="y")
        note_columns(self, column_names(X))
        if self._classifies():
            self.classes_ = np.unique(y)
        self.names_: list[str] = []
        self.date_order_: DateOrder | None = None
        self.history_: History | None = None
        self.given_series_ = series is not None
        values, (codes, ticks) = self._values(y), self._place(X, time, series, learn=True)
        self.default_ = values.mean(axis=0)
        self.usual_ = np.ma.masked_invalid(self._numbers(X)).mean(axis=0).filled(0)
        self.history_ = History.of(codes, ticks, np.hstack([values, self._compared(X)]))
        return self._past(self.history_, codes, ticks), values

    def check_settings(self) -> None:
        try:
            step = self._step
        except (TypeError, ValueError):
            step = np.nan
        if not step > 0:
            raise InputError(
                f'step is {self.step!r}. Give a number above 0, or for dates a fixed length such as "1D" or "6h". '
                f'A month is "{MONTH / DAY}D".'
            )
        if not (isinstance(self.horizon, Real) and self.horizon > 0):
            raise InputError(f"horizon is {self.horizon!r}. Give a number of steps above 0.")
        if self.season is not None and not (isinstance(self.season, Integral) and self.season >= 0):
            raise InputError(f"season is {self.season!r}. Give a whole number of steps, such as 7 for a week of days.")
        for name in ("series", "compare"):
            if isinstance(given := getattr(self, name), str):
                raise InputError(f'{name} takes a list of column names. Write {name}=["{given}"].')

    def observe(self, X: Features, y: Any, time: Any = None, series: Any = None) -> Self:
        """Add known targets to the history, without fitting again. Rows with no target are passed over.

        A forecast only ever uses what is older than the horizon, so it is safe to observe the rows to be predicted.
        """
        check_is_fitted(self)
        y, (codes, ticks) = as_target(y), self._place(X, time, series, learn=True)
        if len(y) != len(ticks):
            raise InputError(f"X has {len(ticks):,} rows, but y has {len(y):,}. Give one value for each row.")
        if self.history_ and (known := ~pd.isna(y)).any():
            assert_all_finite(y[known], input_name="y")
            values = np.hstack([self._values(y[known]), self._compared(X)[known]])
            self.history_ = self.history_.updated(History.of(codes[known], ticks[known], values))
        return self

    def predict(self, X: Features, time: Any = None, series: Any = None) -> np.ndarray:
        """Beyond the horizon after the history's end, earlier forecasts stand in for the targets not yet known."""
        values = self._recursive_forecast(X, time, series)
        return self.classes_[values.argmax(axis=1)] if self._classifies() else values[:, 0]

    @available_if(lambda self: self._classifies())
    def predict_proba(self, X: Features, time: Any = None, series: Any = None) -> np.ndarray:
        return self._recursive_forecast(X, time, series)

    def score(self, X: Features, y: Any, sample_weight: Any = None) -> float:
        return (accuracy_score if self._classifies() else r2_score)(y, self.predict(X), sample_weight=sample_weight)

    def beyond_history(self, X: Features) -> np.ndarray:
        """Which rows lie further than the horizon after the last known target."""
        return self.horizons_ahead(X) > 1

    def horizons_ahead(self, X: Features) -> np.ndarray:
        """How many horizons it takes to reach each row from the last known target, and at least 1."""
        steps = (self._place(X, None, None)[1] - self._end) / self._step
        return np.maximum(1, np.ceil((steps - 0.5) / max(self.horizon, 1)))

    def known_targets(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        """Each row's tick, and its target in the history, which is NaN if it has not been observed."""
        assert self.history_
        history, (codes, ticks) = self.history_, self._place(X, None, None)
        last = history.ends(codes, ticks) - 1
        found = (history.series[last] == codes) & (history.ticks[last] == ticks)
        return ticks, np.where(found, history.values[last, 0], np.nan)

    def old_enough(self, X: Features) -> np.ndarray:
        """Which rows lie at least the horizon before the last one, so that a forecast of these can use their target."""
        ticks = self._place(X, None, None)[1]
        return ticks <= ticks.max(initial=-np.inf) - self.lead

    @property
    def reads_targets(self) -> bool:
        """Whether its forecasts depend on earlier targets."""
        return True

    @property
    def lead(self) -> float:
        """The least age of any target that a forecast uses: in seconds for dates, else in the time's own units."""
        return span_of_steps(self.horizon, self._step, self._dated)

    @property
    def ahead(self) -> str:
        """The horizon in words, such as "7 days"."""
        return steps_in_words(self.horizon, self._step, self._dated)

    @property
    def _end(self) -> float:
        return self.history_.ticks.max() if self.history_ else -self._step

    @property
    def _step(self) -> float:
        if isinstance(self.step, str):
            return pd.Timedelta(self.step).total_seconds()
        return float(self.step) * (self._calendar_unit or 1)

    @property
    def _dated(self) -> bool:
        return isinstance(self.step, str) or self._calendar_unit is not None

    def _recursive_forecast(self, X: Features, time: Any, series: Any) -> np.ndarray:
        """Recursive forecasting: predict one horizon at a time, and add the forecasts to a copy of the history."""
        check_is_fitted(self)
        assert self.history_
        (X,) = indexable(X)
        check_width(self, X)
        history, (codes, ticks) = self.history_, self._place(X, time, series)
        span = max(self.lead, self._step / 2)
        values, waiting = np.empty((len(ticks), len(self.default_))), np.ones(len(ticks), dtype=bool)
        compared, is_recursive = self._compared(X), False
        while waiting.any():
            rows = np.flatnonzero(waiting & (ticks < ticks[waiting & (ticks > self._end)].min(initial=np.inf) + span))
            past = self._past(history, codes[rows], ticks[rows])
            values[rows], waiting[rows] = self._forecast(take(X, rows), past), False
            if is_recursive and not self._classifies():
                values[rows, 0] = self._clipped(values[rows, 0], ticks[rows])
            if waiting.any():
                history = history.since(ticks[waiting].min() - past.reach * self._step, past.reach)
                new = rows[(ticks[rows] > self._end) & (codes[rows] >= 0)]
                if len(new):
                    is_recursive = True
                    history = history.updated(
                        History.of(codes[new], ticks[new], np.hstack([values[new], compared[new]]))
                    )
        return values

    def _clipped(self, values: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Clip recursive forecasts, which can otherwise grow without limit.

        They may leave the known targets' range by its width × (1 + time ahead / length of the history), which leaves
        room for any linear trend.
        """
        assert self.history_
        known, length = self.history_.values[:, 0], max(np.ptp(self.history_.ticks), self._step)
        room = np.ptp(known) * (1 + (ticks - self._end) / length)
        return values.clip(known.min() - room, known.max() + room)

    def _past(self, history: History, codes: np.ndarray, ticks: np.ndarray) -> Past:
        return Past(history, codes, ticks, self._step, self.lead, self.season, np.append(self.default_, self.usual_))

    def _compared(self, X: Features) -> np.ndarray:
        numbers = self._numbers(X)
        return np.where(np.isfinite(numbers), numbers, self.usual_)

    def _numbers(self, X: Features) -> np.ndarray:
        columns = [to_numbers(column) for column in _columns(X, self.compare)]
        return np.reshape(columns, (len(columns), row_count(X))).T

    def _values(self, y: np.ndarray) -> np.ndarray:
        if self._classifies():
            return (y[:, None] == self.classes_).astype(float)
        try:
            return pd.to_numeric(y).astype(float)[:, None]
        except ValueError as error:
            raise InputError(
                f'The target holds words ({error}). Give a classifier, or a named model with task="classification".'
            ) from error

    def _place(self, X: Features, time: Any, series: Any, learn: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Each row's series, as a number that is -1 for an unknown one, and its time."""
        if self.given_series_ and series is None:
            raise InputError("This model was fitted with series=, so it needs the series of these rows too. Pass it.")
        parts = _columns(X, self.series) + ([] if series is None else [as_vector(series, "series")])
        codes, names = _series_of(parts, row_count(X))
        if learn:
            self.names_ = list(dict.fromkeys([*self.names_, *names]))
        if time is None and self.time is not None:
            [time] = _columns(X, [self.time])
        elif time is None and isinstance(index := getattr(X, "index", None), pd.DatetimeIndex):
            time = index
        if time is None:
            ticks = self._end + self._step * (1 + pd.Series(codes).groupby(codes).cumcount().to_numpy())
        else:
            ticks = self._ticks(pd.Series(time))
        places = {name: place for place, name in enumerate(self.names_)}
        return np.array([places.get(name, -1) for name in names], dtype=int)[codes], ticks

    def _ticks(self, time: pd.Series) -> np.ndarray:
        is_training = self.history_ is None
        if is_training and (calendar := calendar_numbers(time)):
            self._calendar_unit = calendar[1]
        if time.dtype.kind in "OM" and self._dated:
            # A few new rows may not show whether the day or the month comes first, so training settles it.
            self.date_order_ = self.date_order_ or learn_order(time)
            if self.date_order_ and is_training:
                zone = zone_of(time, self.date_order_)
                # Times from several zones are in order only as instants.
                self._zone = None if zone == OWN_CLOCK else zone
            time = to_times(time, self.date_order_, self._zone) if self.date_order_ else time
        if time.isna().any():
            raise InputError(f"{time.isna().sum():,} rows have no time, so they cannot be forecast. Leave them out.")
        if time.dtype.kind in "iuf" and not self._dated:
            return to_numbers(time)
        ticks, dated = ticks_of(time)
        if dated and is_training and not self._dated:
            # Read as seconds, the step would make every lag the last value.
            raise InputError(f'The times are dates, so step cannot be {self.step}. Give their usual gap, as step="1D".')
        return ticks

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _columns(X: Features, names: Sequence[Any]) -> list[pd.Series]:
    if not len(names):
        return []
    frame = as_frame(X)
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"The forecast needs the column {listing(missing)}, which these rows lack. Add it.")
    return [frame[name] for name in names]


def _series_of(parts: list[Any], rows: int) -> tuple[np.ndarray, list[str]]:
    """A number for each row's combination of values, and a name for each number."""
    codes, names = np.zeros(rows, dtype=int), [""]
    for part in parts:
        own, spellings = to_labels(pd.Series(part))
        codes, pairs = pd.factorize(codes * len(spellings) + own)
        names = [f"{names[pair // len(spellings)]}\t{spellings[pair % len(spellings)]}" for pair in pairs]
    return codes, names
