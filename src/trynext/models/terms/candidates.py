"""Lists the terms worth testing on a table: curves, products, crosses, aggregates by category, and arithmetic."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import date_order_of, to_labels, zone_of
from trynext.data.schema import Kind, holds_durations, kind_of
from trynext.models.encoders import MAX_LEVELS
from trynext.models.terms.formulas import (
    DATE_PARTS,
    Aggregate,
    Arithmetic,
    Bands,
    Grouping,
    Levels,
    Number,
    PiecewiseLinear,
    Product,
    Quantity,
    Ramp,
    Reader,
    Term,
    rounded,
)

# The quantiles at which a curve may bend.
COARSE = (0.005, 0.25, 0.5, 0.75, 0.995)
FINE = (0.001, 0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96, 0.999)
# Only this many of the most promising columns are combined with each other.
PAIRED = 11
CROSSED_LEVELS = 12
# A number with no more values than this is a count or a code, which takes no part in arithmetic.
FEW_VALUES = 8
# Only columns of about the same spread are likely to share a unit, which a sum or a difference needs.
_SAME_UNIT = 3.0
# This many of the leading columns also get the candidates that have many cells.
_LEADING = 5


def quantiles(values: np.ndarray, shares: Iterable[float]) -> list[float]:
    """Distinct and rounded. A value that fills much of the column, such as zero, counts as at most a sixth of it."""
    ordered = np.sort(values[~np.isnan(values)])
    run = max(1, len(ordered) // 6)
    ordered = np.append(ordered[:run], ordered[run:][ordered[run:] > ordered[:-run]])
    if not len(ordered):
        return []
    found = np.unique(ordered[(np.fromiter(shares, float) * len(ordered)).astype(int)])
    return rounded(found, 4 * np.diff(found).min() if len(found) > 1 else abs(found[0]))


def bands(reader: Reader, quantity: Quantity, count: int) -> Bands:
    values = reader[quantity]
    return Bands(
        quantity, quantiles(values, np.arange(count) / count)[1:] or _upper(values), bool(np.isnan(values).any())
    )


def _upper(values: np.ndarray) -> list[float]:
    """An edge that sets apart the rare value of a column that nearly always has its lowest."""
    return np.unique(values[~np.isnan(values)])[1:2].tolist()


def levels(reader: Reader, column: Any, most: int | None = None) -> Levels:
    """The commonest first."""
    codes, labels = to_labels(reader.frame[column])
    return Levels(column, list(dict.fromkeys(labels[np.argsort(-np.bincount(codes), kind="stable")]))[:most])


class Candidates:
    """The terms that can be made from the numbers, dates and categories of a frame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.reader = Reader(frame)
        numbers: list[Number] = []
        self.categories: list[Levels] = []
        for name, cells in frame.items():
            kind = Kind.NUMBER if cells.dtype.kind in "biuf" else kind_of(cells)
            if kind == Kind.NUMBER and cells.dtype.kind != "c":
                numbers.append(Number(name, is_duration=holds_durations(cells)))
            elif kind == Kind.DATE:
                order = date_order_of(cells, "mdy")
                numbers += [Number(name, part, order, zone_of(cells, order)) for part in DATE_PARTS]
            elif kind == Kind.CATEGORY:
                self.categories.append(levels(self.reader, name, MAX_LEVELS))
        self._distinct = {each: pd.Series(self.reader[each]).nunique() for each in numbers}
        self.numbers = [each for each in numbers if self._distinct[each] > 1]

    def curves(self, quantities: Iterable[Quantity], shares: Sequence[float] = COARSE) -> list[Term]:
        return [
            PiecewiseLinear(each, knots)
            for each in quantities
            if len(knots := quantiles(self.reader[each], shares)) > 1
        ]

    def singles(self) -> list[Term]:
        """One term for each number and each category."""
        return [*self.curves(self.numbers), *(Product([], [each]) for each in self.categories)]

    def promising(self, strength: dict[Any, float], residuals: np.ndarray) -> list[Number | Levels]:
        """The columns to combine, best first, by their `strength` alone and by that of their best product.

        Both are chi-squared statistics. The second finds columns that matter only together.
        """
        together = dict.fromkeys(self.numbers, 0.0)
        if len(self.numbers) > 1:
            ranks = pd.DataFrame({at: self.reader[each] for at, each in enumerate(self.numbers)}).rank(pct=True)
            centered = (ranks - ranks.mean()).fillna(0).to_numpy()
            weighted = centered * residuals[:, [np.argmax(residuals.var(axis=0))]]
            scores = (weighted.T @ centered) ** 2 / np.maximum((weighted**2).T @ centered**2, 1e-300)
            together = dict(zip(self.numbers, scores.max(axis=1), strict=True))
        parts: list[Any] = [*self.numbers, *self.categories]
        return sorted(parts, key=lambda each: -strength.get(str(each), 0) - 4 * together.get(each, 0))[:PAIRED]

    def products(self, chosen: Sequence[Number | Levels]) -> Iterator[Term]:
        """Products of numbers, slopes for each group, and crosses of categories."""
        ramps = {each: found for each in chosen if isinstance(each, Number) and (found := self._ramps(each))}
        for first, second in combinations(ramps.values(), 2):
            yield Product([first[0], second[0]], [])
            yield from (Product(list(pair), []) for pair in product(first[1:] or first, second[1:] or second))
        for three in combinations(list(ramps.values())[:_LEADING], 3):
            yield Product([each[0] for each in three], [])
        groups = {each: self._grouping(each, 4) for each in chosen}
        for sloped, by in permutations(chosen, 2):
            if isinstance(sloped, Number) and sloped in ramps and self._distinct[sloped] > 2:
                yield Product(ramps[sloped][:1], [groups[by]])
        discrete = [groups[each] for each in chosen if isinstance(each, Levels) or self._distinct[each] == 2]
        yield from (Product([], list(pair)) for pair in combinations(discrete, 2))

    def tables(self, chosen: Sequence[Number | Levels]) -> Iterator[Term]:
        """Crosses of bands. They can follow any pattern of two columns, also one that is only a curve of each."""
        for count, most in ((3, PAIRED), (7, _LEADING)):
            groups = [self._grouping(each, count) for each in chosen[:most]]
            pairs = (pair for pair in combinations(groups, 2) if any(isinstance(each, Bands) for each in pair))
            yield from (Product([], list(pair)) for pair in pairs)

    def aggregates(self, chosen: Sequence[Number | Levels]) -> Iterator[Quantity]:
        """How common a level is, the mean of a number in it, and how far a row is from that mean."""
        large = [each for each in self.categories if len(each) == MAX_LEVELS]
        small = [each for each in chosen if isinstance(each, Levels) and each not in large]
        for category in [*large, *small][:3]:
            by = levels(self.reader, category.column)
            codes = self.reader[by]
            if category in large:
                yield Aggregate(by, None, rounded(np.bincount(codes) / len(codes), 1 / len(codes)))
            for number in self._continuous(chosen)[:_LEADING]:
                means = pd.Series(self.reader[number]).groupby(codes).mean()
                mean = Aggregate(by, number, rounded(means, np.nanstd(self.reader[number])))
                yield from [mean] if category in large else []
                yield from (Arithmetic(number, sign, mean) for sign in ("-/" if self._positive(number) else "-"))

    def arithmetic(self, chosen: Sequence[Number | Levels], starts: Iterable[Quantity] = ()) -> Iterator[Quantity]:
        """Sums, differences, products and ratios of two columns, or of each of the `starts` and one more column."""
        numbers = self._continuous(chosen)
        by_size = sorted(numbers, key=lambda each: -np.nanmean(np.abs(self.reader[each])))
        longer = [(start, each) for start in starts for each in numbers if each.column not in start.columns]
        for left, right in longer if starts else combinations(by_size, 2):
            spreads = np.nanstd(self.reader[left]), np.nanstd(self.reader[right])
            in_other_units = isinstance(left, Arithmetic) and left.operator in "*/"
            signs = "+-" if max(spreads) < _SAME_UNIT * min(spreads) and not in_other_units else ""
            signs += "*/" if self._positive(right) else ""
            yield from (Arithmetic(left, sign, right) for sign in signs)

    def _continuous(self, chosen: Sequence[Number | Levels]) -> list[Number]:
        return [
            each for each in chosen if isinstance(each, Number) and not each.part and self._distinct[each] > FEW_VALUES
        ]

    def _positive(self, number: Number) -> bool:
        values = self.reader[number]
        return bool(not (values < 0).any() and (values == 0).mean() < 0.02)

    def _grouping(self, part: Number | Levels, count: int) -> Grouping:
        if isinstance(part, Levels):
            return Levels(part.column, part.labels[:CROSSED_LEVELS])
        return bands(self.reader, part, count)

    def _ramps(self, number: Number) -> list[Ramp]:
        """The whole number, and then its parts above and below the median."""
        match quantiles(self.reader[number], (0.005, 0.5, 0.995)):
            case [low, middle, high]:
                return [Ramp(number, *ends, middle) for ends in ((low, high), (middle, high), (low, middle))]
            case [low, high]:
                return [Ramp(number, low, high, (low + high) / 2)]
        return []
