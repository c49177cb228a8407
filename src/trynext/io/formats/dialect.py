"""Works out the separator, header and width of delimited text from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from trynext.errors import InputError
from trynext.io import limits
from trynext.io.batch import ReadRequest
from trynext.io.formats.records import fields, records
from trynext.io.names import matches
from trynext.io.parsing.header import SAMPLE_ROWS, Start, find_start
from trynext.io.parsing.numbers import looks_like_number
from trynext.io.table import Note, SetAside
from trynext.keywords import keyword

# In order of preference: commas also turn up in numbers and sentences, and the others seldom do.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
# A character that text does not hold, for a file of one column.
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 2**18
# A few short rows are malformed. Above this share, the program that wrote them omits empty fields at the end.
RAGGED_SHARE = 0.2
# The most lines that a title above the header is expected to take.
TITLE_ROWS = 10


@dataclass(frozen=True)
class Dialect:
    """How a file is delimited. A valid row has at least `min_fields` fields, and `skip` lines precede the first."""

    separator: str
    names: list[str]
    min_fields: int
    skip: int
    header: list[str] | None
    set_aside: list[SetAside]
    notes: list[Note]


def sniff(name: str, text: bytes, request: ReadRequest, line: int) -> Dialect:
    """The dialect of `text`, which starts on this `line` of the file."""
    sample = _sample(text)
    separator = _chosen(request.options.separator) or _separator(sample, request)
    rows, lines = _rows(sample, separator)
    limits.check_columns(name, max(map(len, rows)))
    start = find_start(rows, request)
    body = [row for row in rows[start.first :] if any(map(str.strip, row))]
    start, width, min_fields, notes = _shape(name, start, body)
    names = start.names(width, request)
    header = None if start.header is None else list(start.header)
    aside = start.set_aside(rows, [line + each for each in lines])
    return Dialect(
        separator, names, min_fields, lines[start.first], header, aside, [*start.notes(names, request), *notes]
    )


def misread_advice() -> str:
    """The way out when rows do not have the number of fields that they should."""
    return (
        f"Put quotes around values that hold the separator, or pass {keyword('separator')} or {keyword('skip_rows')}."
    )


def _sample(text: bytes) -> bytes:
    end = 0
    for count in range(SAMPLE_ROWS * 10):
        enough = (end > SAMPLE_BYTES and count >= 10) or count >= SAMPLE_ROWS
        if end == len(text) or (enough and text.count(b'"', 0, end) % 2 == 0):
            break
        end = text.index(b"\n", end) + 1
    return text[:end]


def _rows(sample: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The fields of each record, and the line on which each starts, followed by the number of lines."""
    found = records(sample, separator, final=True)
    lines, starts = found.text.decode().split("\n"), [*found.starts.tolist(), found.lines]
    return [fields("\n".join(lines[start:end]), separator) for start, end in pairwise(starts)], starts


def _chosen(option: str | None) -> str | None:
    separator = {word: mark for mark, word in SEPARATORS.items()}.get(option or "", option)
    separator = "\t" if separator == r"\t" else separator
    if separator is not None and not re.fullmatch(r"[\x01-\t -!#-~]", separator):
        raise InputError(
            f'"{option}" cannot separate fields. Give {keyword("separator")} one character, or "tab" or "space".'
        )
    return separator


def _separator(sample: bytes, request: ReadRequest) -> str:
    """The separator that cuts the most rows into the same number of fields."""
    usual = [request.like.separator] if request.like and request.like.separator not in (None, *SEPARATORS) else []
    marks = [mark for mark in (*usual, *SEPARATORS) if mark and mark.encode() in sample]
    scores = {mark: _evenness(sample, mark) for mark in marks if mark != " "}
    if not any(scores.values()) and " " in marks:
        scores = {" ": _evenness(sample, " ")}
    best = max(scores, key=scores.__getitem__) if any(scores.values()) else NO_SEPARATOR
    return NO_SEPARATOR if request.like and _is_one_column(sample, best, request.like.names) else best


def _is_one_column(sample: bytes, separator: str, names: list[str]) -> bool:
    """Whether the first line is one of the names from training, and no title above a header that has them."""
    first, _, rest = sample.partition(b"\n")
    if not rest or not matches(names, [first.decode().strip('" ')]):
        return False
    return not any(matches(names, row) for row in _rows(rest, separator)[0][:TITLE_ROWS] if len(row) > 1)


def _evenness(sample: bytes, separator: str) -> int:
    """How many rows this separator cuts into the commonest number of fields, or 0 if it is implausible."""
    rows = [row for row in _rows(sample, separator)[0] if len(row) > 1 or row[0].strip()]
    rows = [row for row in rows if not row[0].startswith("# ")] or rows
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    if separator == " ":
        # Sentences have spaces too, so the rows must be even and hold a number.
        return count if count > 0.9 * len(rows) and len(rows[0]) > 1 and any(map(looks_like_number, rows[-1])) else 0
    if len(rows[0]) > 1:
        return count
    # The first line is then a title, or the name of the only column, whose values may hold commas.
    headed = any(len(row) == width and not all(map(looks_like_number, row)) for row in rows) or width > 2
    body = len(rows) - _title_rows(rows)
    return count if headed and widths.total() >= 0.9 * body and count > max(1, body / 2) else 0


def _title_rows(rows: list[list[str]]) -> int:
    """How many one-field lines are not data: those at the top, and a last one such as a source or a code fence."""
    return next(place for place, row in enumerate(rows) if len(row) > 1) + (len(rows[-1]) == 1)


def _shape(name: str, start: Start, body: list[list[str]]) -> tuple[Start, int, int, list[Note]]:
    """The start, the usual and the least number of fields in a row, and what was assumed to get them."""
    widths = Counter(map(len, body))
    usual = widths.most_common(1)[0][0] if widths else len(start.header or [""])
    if start.header is None:
        return start, usual, usual, []
    named = _filled(list(start.header))
    typical = [row for row in body if len(row) == usual]
    if usual > len(start.header) and 2 * sum(_filled(row) > len(start.header) for row in typical) > len(body) > 2:
        if usual == len(start.header) + 1 and len({row[0] for row in typical}) == len(typical):
            note = Note("", "The header is one name short, so the first column is taken for row names.", warning=True)
            return replace(start, header=["", *start.header]), usual, usual, [note]
        raise InputError(
            f"The header of {name} has {len(start.header)} fields, but its rows have {usual}. {misread_advice()}"
        )
    width = usual if all(_filled(row) <= named for row in typical) and usual >= named else len(start.header)
    short = sum(1 < len(row) < named for row in body)
    if short > max(2, RAGGED_SHARE * len(body)):
        return start, width, 2, [Note("", "Many rows end early. Their last columns are read as gaps.", warning=True)]
    return start, width, named, []


def _filled(row: list[str]) -> int:
    """The number of fields up to the last that is not blank."""
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell.strip()), 0)
