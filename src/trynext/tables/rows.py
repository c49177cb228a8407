"""Sets aside the rows of a text file or a sheet that are not data."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.tables.arrays import is_text
from trynext.tables.batch import Batch
from trynext.tables.numbers import amounts
from trynext.tables.table import SetAside

# Totals and notes are looked for among this many rows at the end.
FOOT = 5

_SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totale?|totaal|итого|合计|合計):?")
_AVERAGE = re.compile(r"(?i)(average|mean):?")


def data_rows(batch: Batch) -> Batch:
    """The batch without empty rows, repeats of the header, and totals or notes at the foot."""
    reasons = dict.fromkeys(_where(batch, lambda place: "").tolist(), "empty")
    if batch.header:
        header = [*batch.header, *[""] * len(batch.columns)]
        reasons |= dict.fromkeys(_where(batch, lambda place: header[place].strip()).tolist(), "repeats the header")
    reasons |= _foot(batch, reasons)
    if not reasons:
        return batch
    aside = [
        SetAside.of(batch.lines[row], reason, [] if reason == "empty" else _cells(batch, row))
        for row, reason in reasons.items()
    ]
    kept = batch.take(np.delete(np.arange(len(batch)), list(reasons)))
    return replace(kept, set_aside=sorted([*batch.set_aside, *aside]))


def _where(batch: Batch, wanted: Callable[[int], str]) -> np.ndarray:
    """The rows in which each column holds the text that is wanted at its place."""
    rows = np.arange(len(batch))
    for place, column in enumerate(batch.columns.values()):
        cells = column.take(rows) if place else column
        if is_text(cells):
            rows = rows[np.asarray(pc.equal(pc.utf8_trim(cells, " \t\xa0\ufeff"), wanted(place)))]
        else:
            rows = rows[:0] if wanted(place) else rows[np.asarray(cells.is_null())]
        if not len(rows):
            break
    return rows


def _cells(batch: Batch, row: int) -> list[str]:
    values = (column[row].as_py() for column in batch.columns.values())
    return ["" if value is None else str(value).strip() for value in values]


def _foot(batch: Batch, left_out: dict[int, str]) -> dict[int, str]:
    last = [row for row in range(max(0, len(batch) - len(left_out) - FOOT), len(batch)) if row not in left_out]
    found: dict[int, str] = {}
    for row in reversed(last[-FOOT:]):
        if row < 2:
            break
        cells = _cells(batch, row)
        if _is_summary(batch, row, cells):
            found[row] = "a total or an average"
        elif len(cells) > 2 and " " in cells[0] and not any(cells[1:]):
            found[row] = "a note below the table"
        else:
            break
    # Without an empty row or a total above it, a lone first cell is a row with gaps.
    while found and found[top := min(found)] == "a note below the table" and top - 1 not in left_out:
        del found[top]
    return found


def _is_summary(batch: Batch, row: int, cells: list[str]) -> bool:
    columns = list(batch.columns.values())
    filled = [place for place, cell in enumerate(cells) if cell]
    label, labels = cells[filled[0]], columns[filled[0]]
    if _AVERAGE.fullmatch(label):
        # "Average" is also a grade.
        return (
            any(_averages(columns[place], row) for place in filled[1:])
            and pc.equal(labels, labels[row]).true_count == 1
        )
    if not _SUMMARY.fullmatch(label):
        return 2 * len(filled) <= len(cells) and all(_adds_up(columns[place], row) for place in filled)
    # "Total" may also be a category, or the name of a firm.
    if pc.equal(labels, labels[row]).true_count > 1:
        return False
    numbered = bool(np.isfinite(amounts(labels[:row])).all())
    return numbered or len(filled) < len(cells) or any(_adds_up(columns[place], row) for place in filled[1:])


def _adds_up(column: pa.Array, row: int) -> bool:
    values = amounts(column[: row + 1])
    above = values[:-1][np.isfinite(values[:-1])]
    return bool(np.count_nonzero(above) > 1 and values[-1] > above.max() and np.isclose(values[-1], above.sum(), 1e-3))


def _averages(column: pa.Array, row: int) -> bool:
    values = amounts(column[: row + 1])
    above = values[:-1][np.isfinite(values[:-1])]
    return len(above) > 1 and above.std() > 0 and bool(np.isclose(values[-1], above.mean(), 1e-2))
