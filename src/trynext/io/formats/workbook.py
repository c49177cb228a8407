"""Reads one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from trynext.errors import InputError, did_you_mean
from trynext.io import limits
from trynext.io.batch import ReadRequest, RowBatch
from trynext.io.parsing.header import SAMPLE_ROWS, find_start
from trynext.io.parsing.numbers import STRAY_SHARE
from trynext.io.sources import Opened
from trynext.io.table import Note
from trynext.keywords import keyword

# A cell with a formula, its column's letters, and its value if that is none or 0. Type "str" is a stored empty text.
_FORMULA = re.compile(rb'<c r="([A-Z]+)\d+"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>')


def workbook_batches(file: Opened, request: ReadRequest) -> Iterator[RowBatch]:
    try:
        sheet, notes = _sheet(file, CalamineWorkbook.from_filelike(file.stream), request)
    except CalamineError as error:
        raise InputError(
            f"Cannot open {file.name} as a workbook ({error}). Save it again, without a password."
        ) from error
    limits.check_size(file.name, sheet.height, sheet.width, 0, 1.0)
    above = sheet.start[0] if sheet.start else 0
    skipped = max(0, (request.options.skip_rows or 0) - above)
    rows = sheet.to_python()[skipped:]
    if not rows:
        raise InputError(
            f'The sheet "{sheet.name}" of {file.name} has no rows. Choose another with {keyword("sheet")}.'
        )
    lines = np.arange(len(rows)) + above + skipped + 1
    sample = [[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]
    start = find_start(sample, request)
    names = start.names(sheet.width, request)
    body = rows[start.first :]
    if file.format == "excel" and sheet.start:
        _fill_merged(body, sheet, (above + skipped + start.first, sheet.start[1]))
    cells = ([_text(row[place]) or None for row in body] for place in range(len(names)))
    columns = {name: pa.chunked_array([each], pa.string()) for name, each in zip(names, cells, strict=True)}
    notes += start.notes(names, request)
    may_lack_values = any(each.null_count or each[:1].to_pylist() == ["0"] for each in columns.values())
    for place, count in _uncalculated(file, sheet).items() if may_lack_values else ():
        name = names[place] if 0 <= place < len(names) else ""
        text = f"{count:,} of its formulas have no stored value. Open the file in Excel or LibreOffice and save it."
        if count > max(2, STRAY_SHARE * len(body)) and not (request.like or request.options.skip_unreadable):
            way_out = f"Or pass {keyword('skip_unreadable', True)} to go on without them."
            raise InputError(f'Cannot read the column "{name or place + 1}" of {file.name}: {text} {way_out}')
        notes.append(Note(name, text, warning=True))
    yield RowBatch(columns, lines[start.first :], start.set_aside(sample, lines.tolist()), notes, start.header)


def _sheet(file: Opened, book: CalamineWorkbook, request: ReadRequest) -> tuple[CalamineSheet, list[Note]]:
    """The sheet asked for, else the one that training read, else the largest: the others are mostly notes."""
    name, wanted = file.name, request.options.sheet
    load = partial(book.get_sheet_by_name, load_merged_cells=file.format == "excel")
    if wanted is None and request.like and request.like.options.get("sheet") in book.sheet_names:
        wanted = request.like.options["sheet"]
    if wanted is not None:
        choices = {str(number): each for number, each in enumerate(book.sheet_names, 1)}
        choices |= {each.casefold(): each for each in book.sheet_names}
        if str(wanted).casefold() not in choices:
            hint = did_you_mean(wanted, book.sheet_names)
            raise InputError(f'{name} has no sheet "{wanted}". {hint} Choose one with {keyword("sheet")}.')
        sheet = load(choices[str(wanted).casefold()])
        return sheet, [Note("", f'The sheet "{sheet.name}" was read.')]
    shown = [each for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [load(each.name) for each in shown if each.typ == SheetTypeEnum.WorkSheet]
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise InputError(f"{name} has no sheet with anything in it. Check that it is the right file.")
    sheet = max(filled, key=lambda each: each.height * each.width)
    if len(filled) == 1:
        return sheet, []
    others = ", ".join(f'"{each.name}"' for each in filled if each is not sheet)
    text = f'The largest sheet, "{sheet.name}", was read. Pass {keyword("sheet")} for {others}.'
    return sheet, [Note("", text, warning=True)]


def _uncalculated(file: Opened, sheet: CalamineSheet) -> dict[int, int]:
    """The number of formulas in each column that a program wrote and no spreadsheet has calculated."""
    if not zipfile.is_zipfile(file.stream) or not sheet.start:
        return {}
    with zipfile.ZipFile(file.stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        ids = next(each.attrib for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet.name)
        link = next(value for key, value in ids.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if b"</f>" not in cells:
        return {}
    # XlsxWriter stores 0 for every formula, and asks for the workbook to be calculated when it is opened.
    zero_is_none = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and not re.search(rb"</f><v>(?!0?<)", cells)
    counts = Counter(letters for letters, zero in _FORMULA.findall(cells) if zero_is_none or not zero)
    numbers = {reduce(lambda number, code: 26 * number + code - 64, letters, 0): n for letters, n in counts.items()}
    return {number - 1 - sheet.start[1]: count for number, count in numbers.items()}


def _fill_merged(body: list[list[Any]], sheet: CalamineSheet, corner: tuple[int, int]) -> None:
    """A cell merged down several rows, such as a group's name, is stored in the first but belongs to each."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        row, column = top - corner[0], left - corner[1]
        if row >= 0 and 0 <= column < sheet.width:
            for cells in body[row + 1 : bottom - corner[0] + 1]:
                cells[column] = body[row][column]


def _text(cell: Any) -> str:
    """A cell as text, since one column may mix typed cells with ones typed in by hand."""
    if isinstance(cell, float):
        # Excel holds every number as a float. A trailing zero keeps 1.234 from looking like thousands.
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return str(cell)
