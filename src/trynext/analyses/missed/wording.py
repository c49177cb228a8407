"""A missed pattern as a sentence and a chart, in the units of the user's columns and target."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.missed.result import Pattern
from trynext.display.charts import Bars, Chart, Heatmap, Line, Mark, Points
from trynext.display.words import listing, number
from trynext.models.terms.candidates import CROSSED_LEVELS, bands
from trynext.models.terms.formulas import Bands, Grouping, Levels, PiecewiseLinear, Reader, Term

_CURVE_BANDS, _CROSSED_BANDS = 12, 4
# A cell with fewer rows than this is neither drawn nor named.
_FEWEST_ROWS = 5
# One slope is called steeper than another if it is this many times as steep.
_STEEPER = 1.5
# A correction is a single bend if a parabola explains this share of it.
_ONE_BEND = 0.75


@dataclass(frozen=True, eq=False)
class TermEffect:
    """The user's predictions `before` and `after` they are corrected for `term`."""

    own: OutOfFold
    reader: Reader
    term: Term
    before: np.ndarray
    after: np.ndarray

    @cached_property
    def shown(self) -> int:
        """The column of the outputs to speak of: the positive class, or else the class that moves most."""
        positive = self.own.data.target.positive
        return int(np.argmax((self.after - self.before).var(axis=0))) if positive is None else positive

    @property
    def what(self) -> str:
        data = self.own.data
        if data.task == "classification":
            return f'the probability of "{data.target.classes[self.shown]}"'
        return data.target.name + (" per unit of exposure" if data.exposure is not None else "")

    @cached_property
    def axes(self) -> list[Grouping]:
        term = self.term
        if isinstance(term, PiecewiseLinear):
            return [bands(self.reader, term.of, _CURVE_BANDS)]
        sloped = [bands(self.reader, ramp.of, _CROSSED_BANDS if len(term.ramps) < 3 else 2) for ramp in term.ramps]
        return [*sloped, *term.groups]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Weighted means for each cell of the axes, under its codes."""
        own, shown, first = self.own, self.shown, self.axes[0]
        classify = own.data.task == "classification"
        rows = pd.DataFrame(
            {
                "actual": own.truth == shown if classify else own.truth,
                "yours": own.prediction.values if own.beliefs is None else own.beliefs[:, shown],
                "change": (self.after - self.before)[:, shown],
                "x": self.reader[first.of] if isinstance(first, Bands) else 0.0,
                "weight": 1.0,
            }
        )
        codes = np.array([self.reader[axis] for axis in self.axes])
        known = (codes >= 0).all(axis=0)
        groups = rows.mul(own.weights, axis=0)[known].groupby(list(codes[:, known]))
        sums = groups.sum(min_count=1)[groups.size() >= min(_FEWEST_ROWS, groups.size().max())]
        return sums.div(sums["weight"], axis=0).assign(weight=sums["weight"])

    def label(self, axis: Grouping, code: int) -> str:
        if isinstance(axis, Levels):
            return axis.labels[code] or "missing"
        if code > len(axis.edges):
            return "missing"
        values = self.reader[axis.of][self.reader[axis] == code]
        if len(values) and values.min() == values.max():
            return f"{values[0]:.12g}"
        edges = [f"{edge:.12g}" for edge in axis.edges]
        if code in (0, len(edges)):
            return f"{edges[-1]} or more" if code else f"below {edges[0]}"
        return f"{edges[code - 1]} to {edges[code]}"

    def where(self, cell: Any) -> str:
        codes = zip(self.axes, np.atleast_1d(cell), strict=True)
        return " and ".join(f"{axis} is {self.label(axis, code)}" for axis, code in codes)


def described(change: TermEffect, pattern: Pattern, unused: Collection[Any]) -> tuple[str, str, Chart]:
    """The claim, examples of it, and its chart."""
    axes, what = change.axes, change.what
    if pattern == "unused":
        claim = f"Your model does not use {axes[0]}"
    elif len(axes) > 1:
        claim = f"The effect of {axes[0]} on {what} depends on {listing(axes[1:])}"
    elif pattern == "curve" and isinstance(axes[0], Bands):
        claim = f"With {axes[0]}, {what} {_shape(change.cells.dropna())}"
    else:
        claim = f"Your model misses how {what} goes with {axes[0]}"
    if pattern == "interaction" and (left_out := [name for name in change.term.columns if name in unused]):
        claim += f" (it does not use {listing(left_out)})"
    moves = change.cells["change"]
    # The cells where it matters most: a large change in many rows.
    ends = moves * change.cells["weight"] ** 0.5
    places = dict.fromkeys(sorted([ends.idxmax(), ends.idxmin()], key=lambda cell: -abs(moves[cell])))
    examples = ", and ".join(
        f"by {number(moves[cell], '+', moves.abs().max())} where {change.where(cell)}" for cell in places
    )
    effect = f"Allowing for it moves the prediction {examples}"
    return claim, effect, _chart(change, f"{effect}.")


def _shape(cells: pd.DataFrame) -> str:
    """How the target runs over the lower and the upper half of the bands, if the correction bends the same way."""
    plain = "follows a curve that your model misses"
    if len(cells) < 5 or not cells["x"].is_unique:
        return plain
    x = (cells["x"] - cells["x"].mean()) / cells["x"].std()
    halves = slice(len(cells) // 2 + 1), slice(len(cells) // 2, None)
    low, high = (np.polyfit(x.iloc[half], cells["actual"].iloc[half], 1)[0] for half in halves)
    parabola = np.polyfit(x, cells["change"], 2)
    one_bend = np.polyval(parabola, x).var() >= _ONE_BEND * cells["change"].var(ddof=0)
    gentle, steep = sorted([abs(low), abs(high)])
    if (high - low) * parabola[0] <= 0 or not one_bend:
        return plain
    if low * high < 0 and steep < 4 * gentle:
        return f"{'rises and then falls' if low > 0 else 'falls and then rises'}, more than your model allows"
    if steep < _STEEPER * gentle:
        return plain
    if abs(high) > abs(low):
        return f"{'rises' if high > 0 else 'falls'} faster at the high end than your model allows"
    return f"{'rises' if low > 0 else 'falls'} and then levels off, more than your model allows"


def _chart(change: TermEffect, effect: str) -> Chart:
    axes, cells, what = change.axes, change.cells, change.what
    title, first = f"Missed: {listing(axes)}", axes[0]
    if len(axes) == 1 and isinstance(first, Bands):
        marks: list[Mark] = [
            Line(cells["x"], cells["yours"], "your model"),
            Line(cells["x"], cells["yours"] + cells["change"], "corrected"),
            Points(cells["x"], cells["actual"], "actual"),
        ]
        return Chart(title, f"{effect} Each point is the mean of held-out rows in one band.", marks, str(first), what)
    caption = f"{effect} The chart has that move for each group of held-out rows."
    if len(axes) == 1:
        moves = cells["change"].head(CROSSED_LEVELS).sort_values(ascending=False)
        return Chart(
            title, caption, [Bars([change.label(first, code) for code in moves.index], moves)], f"change in {what}"
        )
    grid = cells["change"].unstack(0).sort_index(axis=1)
    rows = [", ".join(map(change.label, axes[1:], np.atleast_1d(cell))) for cell in grid.index]
    heatmap = Heatmap(grid.to_numpy(), rows, [change.label(first, code) for code in grid.columns])
    return Chart(title, caption, [heatmap], str(first), ", ".join(map(str, axes[1:])))
