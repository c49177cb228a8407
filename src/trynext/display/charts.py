"""Charts as data. Marks that share a label share a color and one legend entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Line:
    """A line, with a band from `low` to `high`. `x` may be numbers, dates or words; NaN breaks the line."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Points:
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    highlight: bool = False


@dataclass(frozen=True)
class Bars:
    """Horizontal bars, first on top, with whiskers from `low` to `high`. With `starts` they form a waterfall."""

    labels: Sequence[str]
    values: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    starts: ArrayLike | None = None


@dataclass(frozen=True)
class Histogram:
    edges: ArrayLike
    counts: ArrayLike
    label: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A matrix with named rows and columns. Small ones show their values."""

    values: ArrayLike
    rows: Sequence[str]
    columns: Sequence[str]


@dataclass(frozen=True)
class Regions:
    """A background over the grid `x` by `y`: `values[j, i]` indexes `labels`, or without labels is a quantity."""

    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Rule:
    """A reference line across the chart, at `x` or at `y`."""

    label: str = ""
    x: float | str | None = None
    y: float | None = None


@dataclass(frozen=True)
class Picture:
    """An image: height by width in gray, or height by width by 3 in RGB."""

    pixels: ArrayLike


Mark: TypeAlias = Line | Points | Bars | Histogram | Heatmap | Regions | Rule | Picture


@dataclass(frozen=True)
class Chart:
    """`caption` says in plain words what the chart shows for this data."""

    title: str
    caption: str
    marks: Sequence[Mark]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
