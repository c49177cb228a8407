"""Finds where the table starts among the first rows of a text file or a sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse, pairwise, zip_longest
from typing import TypeAlias

from trynext.data.dates import looks_like_date
from trynext.io.batch import ReadRequest
from trynext.io.names import header_names, matches, numbered
from trynext.io.parsing.missing import is_gap
from trynext.io.parsing.numbers import CURRENCY, MEASURE, looks_like_number
from trynext.io.table import Note, SetAside
from trynext.keywords import keyword

Row: TypeAlias = Sequence[str]

SAMPLE_ROWS = 200
# Enough columns to tell names from values, however wide the table.
SAMPLE_COLUMNS = 60
# A column holds values, not words, if this share of its cells are numbers or dates.
VALUE_SHARE = 0.8
# This many data-like rows in a row mean that the table has begun. A title block may have one or two.
DATA_RUN = 5

_UNIT = re.compile(rf"[-:]*|[(\[].*[)\]]|(?:{CURRENCY}|{MEASURE})(?:/\w+)?")
_YEAR = re.compile(r"(19|20)\d\d")


@dataclass(frozen=True)
class Start:
    """`first` is the place of the first row of data, and `above` gives a reason for each row left out before it."""

    header: Row | None
    first: int
    above: dict[int, str]

    def names(self, width: int, request: ReadRequest) -> list[str]:
        if self.header is not None:
            return header_names([*self.header, *[""] * width][:width])
        like = request.like
        return like.names if like and len(like.columns) == width else numbered(width)

    def set_aside(self, rows: Sequence[Row], lines: Sequence[int]) -> list[SetAside]:
        return [SetAside.of(lines[place], reason, rows[place]) for place, reason in self.above.items()]

    def notes(self, names: Sequence[str], request: ReadRequest) -> list[Note]:
        if self.header is not None or request.options.header is False:
            return []
        text = f"No header row was found, so the columns are called {names[0]} to {names[-1]}."
        expected = request.like is not None and not request.like.header
        text += f" If the first row does hold names, pass {keyword('header', True)}."
        return [Note("", text, warning=not expected)]


def find_start(rows: Sequence[Row], request: ReadRequest) -> Start:
    options = request.options
    sample = _FirstRows(rows[:SAMPLE_ROWS])
    top = sample.named_like(request) if options.header is not False else None
    has_header = top is not None or options.header
    if options.skip_rows is not None:
        top = sample.used[0]
    elif top is None:
        top = sample.top()
    if has_header is None:
        has_header = sample.is_header(top, usually=request.like is None or request.like.header)
    above = {place: "above the table" for place in sample.used if place < top}
    if not has_header:
        return Start(None, top, above)
    for upper in (top - 1, top):
        if (joined := sample.joined(upper, top)) and _is_expected(joined, rows[top], request):
            above.pop(upper, None)
            # pandas writes the name of the index alone on a third row.
            third = rows[upper + 2]
            names_index = not joined[0] and any(map(str.isalpha, "".join(third[:1]))) and not any(third[1:])
            first, names = (upper + 3, [third[0], *joined[1:]]) if names_index else (upper + 2, joined)
            return Start(names, first, above | dict.fromkeys(range(upper + 1, first), "joined to the names above it"))
    if sample.is_units(top + 1):
        return Start(rows[top], top + 2, above | {top + 1: "units below the header"})
    return Start(rows[top], top + 1, above)


def _is_expected(joined: Row, single: Row, request: ReadRequest) -> bool:
    """Whether the training file, if there is one, had its names from two rows as well."""
    names = request.like.names if request.like else None
    return not names or len(matches(names, header_names(joined))) > len(matches(names, header_names(single)))


class _FirstRows:
    """The first rows. `used` lists those that are not blank, and `valued` the columns of numbers, dates or booleans."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.whole = rows
        self.used = [place for place, row in enumerate(rows) if any(map(str.strip, row))] or [0]
        width = min(SAMPLE_COLUMNS, max(map(len, rows)))
        self.rows = [[*map(str.strip, row[:width]), *[""] * (width - len(row))] for row in rows]
        self.body = [self.rows[place] for place in self.used[len(self.used) // 2 :]]
        cells = [list(filterfalse(is_gap, column)) for column in zip(*self.body, strict=True)]
        self.width = sum(map(bool, cells))
        self.valued = [place for place, each in enumerate(cells) if each and _are_values(each)]

    def named_like(self, request: ReadRequest) -> int | None:
        """The row that holds the names of the columns that are expected."""
        if request.like is None or not request.like.header:
            return None
        names = request.like.names
        for place in self.used[: SAMPLE_ROWS // 4]:
            found = [name for name in matches(names, header_names(self.whole[place])) if not _is_value(name)]
            if 2 * len(found) > min(len(names), max(self.width, len(self.whole[place]))):
                return place
        return None

    def top(self) -> int:
        """The fullest row of words above the data, or else the first row that is mostly filled."""
        worded, run, paragraph = {}, 0, 0
        for place, row in enumerate(self.rows):
            paragraph += not any(row)
            values = sum(_is_value(row[column]) for column in self.valued)
            if self._full(place) and not values and 2 * self._words(row) > len(self.valued):
                worded[place] = (len(set(row) - {""}), paragraph, not row[0].startswith("# "))
            run = run + 1 if values and self._full(place) else 0
            if run == DATA_RUN or (values and worded and run > 1):
                break
        if worded:
            return max(worded, key=worded.__getitem__)
        return next((place for place in self.used if self._full(place)), self.used[0])

    def is_header(self, place: int, usually: bool) -> bool:
        row = self.rows[place]
        values = [row[column] for column in self.valued if _is_value(row[column])]
        below = [other for other in self.rows[place + 1 :] if other != row]
        if self._words(row) or self._counts_up(values):
            return True
        # A column's name is not also one of its categories.
        repeats = [sum(other[column] == cell for other in below) for column, cell in enumerate(row) if cell]
        return usually and not values and max(repeats, default=0) < 2

    def is_units(self, place: int) -> bool:
        """Whether the row has no values, and mostly units: in brackets, or known ones such as kg."""
        if place >= len(self.rows) - 1 or not self.valued or not any(row := self.rows[place]):
            return False
        others = [column for column, cell in enumerate(row) if not _UNIT.fullmatch(cell)]
        mostly = 2 * len(others) <= sum(map(bool, row)) and set(others) <= set(self.valued)
        return mostly and not any(map(_is_value, row))

    def joined(self, place: int, top: int) -> list[str] | None:
        """The names of a header on this row and the next, where a name spans columns and the next row parts them."""
        if not 0 <= place < len(self.rows) - 2:
            return None
        upper, lower, following = self.rows[place : place + 3]
        alone = [self.rows[top][column] for column, cell in enumerate(following) if cell]
        if (all(alone) and len(set(alone)) == len(alone)) or not any(upper[1:]) or upper[0].endswith(":"):
            return None
        pairs = [(a.strip(), b.strip()) for a, b in zip_longest(*self.whole[place : place + 2], fillvalue="")]
        groups: list[str] = []
        for name, _ in pairs:
            groups.append(name or "".join(groups[-1:]))
        names = [f"{group} {b}".strip() if b else a for group, (a, b) in zip(groups, pairs, strict=True)]
        spanned = [each for each in self.valued if lower[each] and groups[each] and groups.count(groups[each]) > 1]
        # A year is a name only above numbers that are not years.
        years = {each for each in self.valued if _YEAR.fullmatch(lower[each]) and not _YEAR.fullmatch(following[each])}
        is_data = any(
            _is_value(lower[each]) or (lower[each] and is_gap(lower[each])) for each in set(self.valued) - years
        )
        distinct = len(set(filter(None, names))) == sum(map(bool, names))
        return names if len(spanned) > 1 and distinct and not is_data else None

    def _full(self, place: int) -> bool:
        row = self.rows[place]
        # pandas and R leave the name of the index blank.
        filled = sum(map(bool, row)) + (not row[0] and len(row) == 2 and bool(row[1]))
        comment = row[0].startswith(("# ", "```")) and len(self.whole[place]) != len(self.whole[self.used[-1]])
        return 2 * filled > self.width and not comment

    def _words(self, row: Row) -> int:
        return sum(not is_gap(row[column]) and not _is_value(row[column]) for column in self.valued)

    def _counts_up(self, values: Sequence[str]) -> bool:
        """Whether these are names such as 0, 1, 2 or 2019, 2020."""
        if len(values) < 2 or not all(value.isdecimal() for value in values):
            return False
        numbers = [int(value) for value in values]
        steps = {after - before for before, after in pairwise(numbers)}
        if len(steps) > 1 or min(steps) < 1:
            return False
        fractions = all(any(not row[column].isdecimal() for row in self.body) for column in self.valued)
        from_zero = numbers[:2] == [0, 1] and (len(numbers) > 2 or fractions)
        return from_zero or len(numbers) > 4 or 1900 <= numbers[0] < numbers[-1] <= 2100


def _are_values(cells: Sequence[str]) -> bool:
    if re.fullmatch(r"(?:-?\d++(?:\.\d++)?\0)++", "\0".join([*cells, ""])):
        return True
    return sum(count for cell, count in Counter(cells).items() if _is_value(cell)) >= VALUE_SHARE * len(cells)


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or cell.lower() in ("true", "false")
