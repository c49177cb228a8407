"""Sets aside the rows of a text file or a sheet that are not data."""

import re
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import in_one_piece
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.parsing.numbers import amounts, looks_like_number
from trynext.io.table import TOTAL, Note, SetAside

# Notes, and totals without a label, are looked for among this many rows at the end.
FOOTER_ROWS = 5
# The label of a total is in one of this many columns at the left.
LABEL_COLUMNS = 3
# A total of rounded numbers may be off by this share.
ROUNDING = 1e-3

_TOTALS = r"(sub|sous)?-?totals?|sum|(zwischen)?summe|gesamt\w*|ergebnis|totale|totaal|итого|[合小总總][计計]"
_AVERAGE = re.compile(r"(?i)(average|mean):?")


def without_blanks(batch: RowBatch) -> RowBatch:
    """The batch without empty rows and repeats of the header. With one column, an empty row is a missing value."""
    return batch if len(batch.columns) == 1 else _without(replace(batch, may_have_footer=True), _blanks(batch))


class TotalsFilter:
    """Sets aside totals, and the notes below a table. A label is not enough: "Total" is also a firm and a category."""

    def __init__(self, request: ReadRequest) -> None:
        self.keep = request.given().get("keep_totals")
        # For each column, the sum of the earlier batches, and the running sum at each earlier total.
        self.sums: dict[str, float] = {}
        self.marks: dict[str, np.ndarray] = {}

    def add(self, frame: pd.DataFrame) -> None:
        """Count in the rows of a batch, since a total in a later one may include them."""
        for name, column in frame.items():
            if column.dtype.kind in "if":
                with np.errstate(invalid="ignore", over="ignore"):
                    self.sums[str(name)] = self.sums.get(str(name), 0.0) + float(np.nansum(column.to_numpy()))

    def without(self, batch: RowBatch) -> RowBatch:
        if not batch.may_have_footer or not len(batch):
            return batch
        foot = {row: _cells(batch, row) for row in range(len(batch) - 1, max(1, len(batch) - 1 - FOOTER_ROWS), -1)}
        labelled = np.arange(0) if self.keep else _labelled(batch)
        averages = [row for row, cells in foot.items() if _AVERAGE.fullmatch(next(filter(None, cells), ""))]
        is_data = np.ones(len(batch), bool)
        is_data[[*labelled, *averages]] = False
        reasons, notes = dict.fromkeys(self._totals(batch, labelled, is_data), TOTAL), []
        for row, cells in foot.items():
            if row not in reasons and _is_note(batch, cells):
                notes.append(row)
            elif row in reasons or (not self.keep and self._sums_up_all(batch, row, is_data, row in averages)):
                reasons[row] = TOTAL
            else:
                if row in labelled and len(labelled) <= len(reasons) + 1:
                    text = f"Line {batch.lines[row]:,} is named like a total, but is kept: it adds up no rows above it."
                    batch = replace(batch, notes=[*batch.notes, Note("", text, warning=True)])
                break
        # Text alone in the first cell is a note only below an empty row or a total. Otherwise it is a row of data.
        for row in reversed(notes):
            if row - 1 in reasons or SetAside(batch.lines[row] - 1, "empty", "") in batch.set_aside:
                reasons[row] = "a note below the table"
        return _without(
            batch, {row: SetAside.of(batch.lines[row], why, _cells(batch, row)) for row, why in reasons.items()}
        )

    def _totals(self, batch: RowBatch, rows: np.ndarray, is_data: np.ndarray) -> list[int]:
        """Those of the labelled `rows` that sum others, in a column where at least half of them do."""
        found = np.zeros(len(rows), bool)
        for name, column in batch.columns.items():
            if not found.all() and any(looks_like_number((column[row].as_py() or "").strip()) for row in rows[-9:]):
                values = amounts(in_one_piece(column))
                found |= self._adding_up(name, np.where(is_data & np.isfinite(values), values, 0), rows, values[rows])
        return rows[found].tolist()

    def _adding_up(self, name: str, terms: np.ndarray, rows: np.ndarray, own: np.ndarray) -> np.ndarray:
        running, earlier = self.sums.get(name, 0.0) + np.cumsum(terms), self.marks.get(name, np.zeros(1))
        at = running[rows]
        # A total covers the group above it, the group below it, or all rows so far.
        covered = [np.diff(at, prepend=earlier[-1]), np.diff(at, append=running[-1]), at]
        found = np.isclose(own, covered, rtol=ROUNDING, atol=0).any(axis=0)
        # Zero, or the same number as in the next row, may be chance.
        clear = found & (own != 0) & (own != terms[rows - 1]) & (own != terms.take(rows + 1, mode="clip"))
        if 2 * np.count_nonzero(found) < len(rows) or 4 * np.count_nonzero(clear) < len(rows):
            return np.zeros(len(rows), bool)
        # A total of subtotals covers the rows since any earlier total.
        self.marks[name] = marks = np.concatenate([[0], earlier[-1000:], at])
        for place in np.flatnonzero(~found):
            found[place] = np.isclose(own[place], at[place] - marks, rtol=ROUNDING).any()
        return found

    def _sums_up_all(self, batch: RowBatch, row: int, is_data: np.ndarray, is_average: bool) -> bool:
        """Whether the row holds a column's average, or else is mostly empty and holds nothing but columns' sums."""
        filled = {name: cell for name, cell in zip(batch.columns, _cells(batch, row), strict=True) if cell}
        numbers = [name for name, cell in filled.items() if looks_like_number(cell)]

        def fits(name: str) -> bool:
            values = amounts(in_one_piece(batch.columns[name][: row + 1]))
            terms = values[:-1][is_data[:row] & np.isfinite(values[:-1])]
            if np.count_nonzero(terms) < 2:
                return False
            if is_average:
                return bool(terms.std() and np.isclose(values[-1], terms.mean(), 10 * ROUNDING))
            return bool(np.isclose(values[-1], self.sums.get(name, 0) + terms.sum(), ROUNDING))

        if is_average:
            # "Average" is also a grade, but then other rows have it too.
            name, label = next(iter(filled.items()))
            return pc.sum(pc.equal(batch.columns[name], label)).as_py() == 1 and any(map(fits, numbers))
        return 0 < len(numbers) == len(filled) <= len(batch.columns) / 2 and all(map(fits, numbers))


def _without(batch: RowBatch, aside: dict[int, SetAside]) -> RowBatch:
    if not aside:
        return batch
    kept = np.ones(len(batch), bool)
    kept[list(aside)] = False
    columns = dict(zip(batch.columns, pa.table(batch.columns).filter(kept).columns, strict=True))
    return replace(
        batch, columns=columns, lines=batch.lines[kept], set_aside=sorted([*batch.set_aside, *aside.values()])
    )


def _labelled(batch: RowBatch) -> np.ndarray:
    """The rows with a label that starts or ends with a word for a total, such as "North Total"."""
    found = np.zeros(len(batch), bool)
    label = rf"(?i)^\s*[(\[*]*(({_TOTALS})([ :_(].{{0,40}})?|.{{0,40}}[ _(\[]({_TOTALS}))[:)\]*]*\s*$"
    for column in [each for each in batch.columns.values() if each.null_count < len(each)][:LABEL_COLUMNS]:
        if any(map(_mentions_total, column.chunks)):
            found |= np.asarray(pc.match_substring_regex(column, label).fill_null(False))
    return np.flatnonzero(found)


def _mentions_total(text: pa.Array) -> bool:
    """Fast path: searches the cells as one text, and not at all if they have no letters."""
    _, offsets, characters = text.buffers()
    if not len(text) or np.frombuffer(characters or b"", np.uint8).max(initial=0) < ord("A"):
        return False
    ends = np.frombuffer(offsets, np.int32, text.offset + len(text) + 1)[[text.offset, -1]]
    joined = pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(ends), characters])
    return pc.match_substring_regex(joined, f"(?i){_TOTALS}")[0].as_py()


def _blanks(batch: RowBatch) -> dict[int, SetAside]:
    rows, names = np.arange(len(batch)), [cell.strip() for cell in batch.header or ()]
    empty = named = np.ones(len(batch), bool)
    for column, name in zip(batch.columns.values(), chain(names, repeat("")), strict=False):
        if not len(rows):
            break
        text = in_one_piece(column)
        text = pc.utf8_trim(text if len(rows) == len(text) else text.take(rows), " \t\xa0")
        empty = empty & np.asarray(pc.equal(text, "").fill_null(True))
        named = named & np.asarray(pc.equal(text, name).fill_null(not name))
        left = empty | named
        rows, empty, named = rows[left], empty[left], named[left]
    found = {row: SetAside.of(batch.lines[row], "empty", []) for row in rows[empty].tolist()}
    return found | {row: SetAside.of(batch.lines[row], "repeats the header", names) for row in rows[~empty].tolist()}


def _cells(batch: RowBatch, row: int) -> list[str]:
    values = (column[row].as_py() for column in batch.columns.values())
    return ["" if value is None else str(value).strip() for value in values]


def _is_note(batch: RowBatch, cells: list[str]) -> bool:
    """Several words, alone in the first column that is used."""
    used = [cell for cell, each in zip(cells, batch.columns.values(), strict=True) if each.null_count < len(each)]
    return len(used) > 2 and " " in used[0] and not any(used[1:])
