"""Sets aside the rows of a text file or a sheet that are not data."""

import re
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.data.arrow import in_one_piece
from trynext.io.batch import RowBatch
from trynext.io.parsing.numbers import amounts, looks_like_number
from trynext.io.table import SetAside

# Totals and notes are looked for among this many rows at the end.
FOOTER_ROWS = 5

_NOTE = "a note below the table"
_SUMMARY = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totale?|totaal|итого|合计|合計):?")
_AVERAGE = re.compile(r"(?i)(average|mean):?")


def without_blanks(batch: RowBatch) -> RowBatch:
    """The batch without empty rows and repeats of the header. With one column, an empty row is a missing value."""
    if len(batch.columns) == 1:
        return batch
    batch, aside = replace(batch, may_have_footer=True), _blanks(batch)
    if not aside:
        return batch
    kept = np.ones(len(batch), bool)
    kept[list(aside)] = False
    columns = dict(zip(batch.columns, pa.table(batch.columns).filter(kept).columns, strict=True))
    return replace(
        batch, columns=columns, lines=batch.lines[kept], set_aside=sorted([*batch.set_aside, *aside.values()])
    )


def without_footer(batch: RowBatch) -> RowBatch:
    """The batch without the totals and notes at its end."""
    foot: list[SetAside] = []
    for row in range(len(batch) - 1, max(1, len(batch) - 1 - FOOTER_ROWS), -1) if batch.may_have_footer else ():
        cells = _cells(batch, row)
        if _is_summary(batch, row, cells):
            foot.append(SetAside.of(batch.lines[row], "a total or an average", cells))
        elif _is_note(batch, cells):
            foot.append(SetAside.of(batch.lines[row], _NOTE, cells))
        else:
            break
    # Text alone in the first cell is a note only below an empty row or a total. Otherwise it is a row of data.
    while foot and foot[-1].reason == _NOTE and SetAside(foot[-1].line - 1, "empty", "") not in batch.set_aside:
        foot.pop()
    if not foot:
        return batch
    columns = {name: column[: -len(foot)] for name, column in batch.columns.items()}
    return replace(batch, columns=columns, lines=batch.lines[: -len(foot)], set_aside=sorted([*batch.set_aside, *foot]))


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


def _is_summary(batch: RowBatch, row: int, cells: list[str]) -> bool:
    columns = list(batch.columns.values())
    filled = [place for place, cell in enumerate(cells) if cell]
    if not filled:
        return False
    label, labels = cells[filled[0]], columns[filled[0]]
    if _AVERAGE.fullmatch(label):
        # "Average" is also a grade.
        return any(_averages(columns[place], row) for place in filled[1:]) and _is_unique(labels, row)
    if not _SUMMARY.fullmatch(label):
        sparse = 2 * len(filled) <= len(cells) and looks_like_number(label)
        return sparse and all(_adds_up(columns[place], row) for place in filled)
    # "Total" may also be a category, or the name of a firm.
    if not _is_unique(labels, row):
        return False
    numbered = bool(np.isfinite(amounts(in_one_piece(labels[:row]))).all())
    return numbered or len(filled) < len(cells) or any(_adds_up(columns[place], row) for place in filled[1:])


def _is_unique(column: pa.ChunkedArray, row: int) -> bool:
    return pc.sum(pc.equal(column, column[row])).as_py() == 1


def _adds_up(column: pa.ChunkedArray, row: int) -> bool:
    above, value = _above(column, row)
    return bool(np.count_nonzero(above) > 1 and value > above.max() and np.isclose(value, above.sum(), 1e-3))


def _averages(column: pa.ChunkedArray, row: int) -> bool:
    above, value = _above(column, row)
    return len(above) > 1 and above.std() > 0 and bool(np.isclose(value, above.mean(), 1e-2))


def _above(column: pa.ChunkedArray, row: int) -> tuple[np.ndarray, float]:
    """The numbers above a row, and its own."""
    values = amounts(in_one_piece(column[: row + 1]))
    return values[:-1][np.isfinite(values[:-1])], values[-1]
