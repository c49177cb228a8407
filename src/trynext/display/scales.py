"""A chart's axes: where numbers, dates and words go, and how their ticks read."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axis import Axis
from numpy.typing import ArrayLike
from rich.cells import cell_len

from trynext.display.escape import printable

# Ticks are most of the cost of drawing a chart, and more than this crowd a phone.
TICKS = 5
_SUFFIXES = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


class Scale:
    """Places the values of all the marks along one axis. Words, or a mix of words and numbers, are spaced evenly."""

    def __init__(self, series: Sequence[ArrayLike]) -> None:
        kinds = {pd.api.types.infer_dtype(_index(values), skipna=False) for values in series} - {"empty"}
        self.dated = bool(kinds) and kinds <= {"datetime64", "datetime", "date"}
        self.whole = kinds == {"integer"}
        self.words: dict[str, int] = {}
        if not self.dated and not kinds <= {"integer", "floating", "mixed-integer-float", "integer-na", "decimal"}:
            seen = dict.fromkeys(str(value) for values in series for value in _index(values))
            self.words = {word: position for position, word in enumerate(seen)}

    def place(self, values: ArrayLike) -> np.ndarray:
        if self.words:
            return np.array([self.words.get(str(value), np.nan) for value in _index(values)], dtype=float)
        if self.dated:
            return dates.date2num(pd.DatetimeIndex(_index(values)).tz_localize(None).to_numpy())
        return finite(values)

    def label(self, axis: Axis, room: int) -> list[str]:
        """Set the ticks of `axis`, along which `room` characters fit, and return their text."""
        if self.words:
            return name_ticks(axis, list(self.words), room)
        low, high = sorted(axis.get_view_interval())
        if self.dated:
            return _date_ticks(axis, low, high)
        logarithmic = axis.get_scale() == "log" and high > 5 * low
        locator = self._locator(logarithmic, high / (low or 1))
        ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
        labels = [_tick_texts([tick])[0] for tick in ticks] if logarithmic else _tick_texts(ticks)
        _fix(axis, ticks, labels)
        return labels

    def _locator(self, logarithmic: bool, ratio: float) -> ticker.Locator:
        if not logarithmic:
            return ticker.MaxNLocator(TICKS, steps=[1, 2, 5, 10], integer=self.whole, min_n_ticks=3)
        if ratio < 1000:
            return ticker.LogLocator(subs=(1, 2, 5) if ratio < 100 else (1, 3), numticks=99)
        return ticker.LogLocator(numticks=TICKS + 2)


def finite(values: ArrayLike) -> np.ndarray:
    """As floats, with NaN for whatever cannot be drawn."""
    floats = np.asarray(values, dtype=float)
    return np.where(np.isfinite(floats), floats, np.nan)


def name_ticks(axis: Axis, names: Sequence[object], room: int, most: int = 12, lines: int = 2) -> list[str]:
    """Put `names` at 0, 1, 2 and so on. Along x they share `room` characters; along y each has them all."""
    positions = range(0, len(names), -(-len(names) // most) or 1)
    width = max(3, room // max(1, len(positions)) - 1) if axis is axis.axes.xaxis else room
    labels = [wrapped(names[position], width, lines) for position in positions]
    _fix(axis, positions, labels)
    return labels


def wrapped(value: object, width: int, lines: int) -> str:
    """A label that fits its box. What is too long loses its middle, since names often differ only at the end."""
    text = printable(" ".join(str(value).split()))
    width = max(2, width * len(text) // max(1, cell_len(text)))
    parts = textwrap.wrap(text, width)
    if len(parts) > lines:
        last = "…" + text[-(width - 1) :] if lines > 1 else text[: width // 2] + "…" + text[-((width - 1) // 2 or 1) :]
        parts = [*parts[: lines - 1], last]
    return "\n".join(parts)


def widest(labels: Sequence[str]) -> int:
    return max((cell_len(line) for label in labels for line in label.splitlines()), default=0)


def _index(values: Any) -> pd.Index:
    return pd.Index(values, dtype=None if hasattr(values, "dtype") else object, tupleize_cols=False)


def _fix(axis: Axis, ticks: Sequence[float], labels: list[str]) -> None:
    axis.set_major_locator(ticker.FixedLocator(ticks))
    axis.set_major_formatter(ticker.FixedFormatter(labels))
    axis.set_minor_locator(ticker.NullLocator())
    for tick in axis.get_major_ticks(len(labels)):
        tick.label1.set_parse_math(False)


def _date_ticks(axis: Axis, low: float, high: float) -> list[str]:
    """What all the ticks share, such as the year, goes under the first."""
    locator = dates.AutoDateLocator(minticks=2, maxticks=TICKS + 1)
    ticks = [tick for tick in locator.tick_values(*dates.num2date([low, high])) if low <= tick <= high]
    formatter = dates.ConciseDateFormatter(locator)
    labels = formatter.format_ticks(ticks) if ticks else []
    if shared := formatter.get_offset():
        labels[0] += f"\n{shared}"
    _fix(axis, ticks, labels)
    return labels


def _tick_texts(ticks: Sequence[float]) -> list[str]:
    """The fewest decimals that show every tick exactly. Four-digit numbers stay whole, since they may be years."""
    size = max(map(abs, ticks), default=0)
    if size >= 1e12 or 0 < size < 1e-4:
        return [f"{tick:.6g}".replace("e-0", "e-").replace("e+", "e") for tick in ticks]
    unit, suffix = next(((unit, suffix) for unit, suffix in _SUFFIXES if size >= max(unit, 1e4)), (1, ""))
    scaled = np.asarray(ticks) / unit
    decimals = next(
        (d for d in range(10) if np.allclose(scaled.round(d), scaled, rtol=0, atol=size / unit * 1e-12)), 10
    )
    return [f"{tick:z.{decimals}f}{suffix if tick else ''}" for tick in scaled]
