"""A page as terminal text. Nothing is cut off: long lines wrap, and a wide table continues below."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text as Styled

from trynext.display.blocks import (
    Block,
    Code,
    Items,
    Lead,
    Page,
    Section,
    Shares,
    StepCards,
    Table,
    Text,
    without_empty,
)
from trynext.display.cells import FormattedColumn, columns_of, gain_places, rows_left_out, share_rows
from trynext.display.escape import writable

# The range of page widths, in characters: prose is hard to read when wider, and tables do not fit when narrower.
WIDEST, NARROWEST = 110, 40
# A column of words is not squeezed below this before the table is continued below.
NARROWEST_COLUMN = 16
BAR = 20
# In a narrower terminal, the gains of steps are given only as figures.
WIDE_ENOUGH_TO_DRAW = 80
REASONS_GIVEN = 3
INDENT = GAP = 2

_TONES = {"plain": "", "note": "dim", "good": "green", "warn": "yellow"}


def as_text(page: Page, width: int | None = None) -> str:
    """The page without color, in characters that standard output can write."""
    return "\n".join(line.plain for line in _TerminalRenderer(width).page(page))


def show(page: Page) -> None:
    """Print the page to standard output, in color on a terminal."""
    Console(force_jupyter=False).print(Styled("\n").join(_TerminalRenderer(None).page(page)), soft_wrap=True)


class _TerminalRenderer:
    """Turns blocks into lines. Text only ever enters as `Styled`, which rich does not read as markup."""

    def __init__(self, width: int | None) -> None:
        self.width = width or min(WIDEST, max(NARROWEST, shutil.get_terminal_size((WIDEST, 0)).columns))
        self.console = Console(width=self.width, force_jupyter=False)
        self.encoding = getattr(sys.stdout, "encoding", None)

    def page(self, page: Page) -> list[Styled]:
        lines = [*self._wrap(self._styled(page.title, "bold")), *self._wrap(self._styled(page.subtitle, "dim"))]
        lines = [line for line in lines if line] + list(self._blocks(without_empty(page.blocks), 0))
        for line in lines:
            line.rstrip()
        return lines

    def _blocks(self, blocks: Sequence[Block], indent: int) -> Iterator[Styled]:
        """Blocks are set apart by an empty line, except for the first under a heading and for runs of text in one."""
        previous = None
        for block in blocks:
            if lines := list(self._block(block, indent)):
                if not indent or (previous is not None and not isinstance(block, Text | Items)):
                    yield Styled()
                yield from lines
                previous = block

    def _block(self, block: Block, indent: int) -> Iterator[Styled]:
        match block:
            case Lead(question=question) if question:
                yield from self._wrap(self._styled(question, "bold"), indent)
                yield from self._block(replace(block, question=""), indent + INDENT)
            case Lead(label, text, tone):
                label += "" if not label or label.endswith((".", ":", "?", "!")) else "."
                parts = [self._styled(label, f"bold {_TONES[tone]}"), self._styled(text)]
                yield from self._wrap(Styled(" ").join(part for part in parts if part), indent)
            case Text(text, tone):
                yield from self._wrap(self._styled(text, _TONES[tone]), indent)
            case Items(items):
                for item in items:
                    for position, line in enumerate(self._wrap(self._styled(item), indent + 2)):
                        yield line if position else self._styled(" " * indent + "• ") + line[indent + 2 :]
            case Code(text):
                yield from (self._styled(" " * (indent + INDENT) + line) for line in text.splitlines())
            case Shares():
                yield from self._shares(block, indent)
            case StepCards():
                yield from self._steps(block, indent)
            case Table():
                yield from self._table(replace(block, limit=block.summary_limit or block.limit), indent)
            case Section(report_only=False):
                if lines := list(self._blocks(block.blocks, indent + INDENT)):
                    yield from self._wrap(self._styled(block.title, "bold"), indent)
                    yield from lines

    def _shares(self, shares: Shares, indent: int) -> Iterator[Styled]:
        rows = share_rows(shares)
        columns = [
            FormattedColumn("", [label for label, *_ in rows], False),
            FormattedColumn("", [value for _, value, *_ in rows], True),
            FormattedColumn("", ["█" * round(BAR * length) for *_, length, _ in rows], False),
            FormattedColumn("", [note for *_, note in rows], False),
        ]
        yield from self._grid([self._fitted(column) for column in columns if any(column.cells)], indent)

    def _steps(self, steps: StepCards, indent: int) -> Iterator[Styled]:
        numbers = [str(place) for place in range(1, len(steps.cards) + 1)]
        columns = [
            FormattedColumn("", numbers, True),
            FormattedColumn("", [card.title for card in steps.cards], False),
            FormattedColumn("", [card.figures for card in steps.cards], True),
        ]
        if self.width >= WIDE_ENOUGH_TO_DRAW:
            columns.append(FormattedColumn("", [_drawn(places) for places in gain_places(steps)], True))
        columns = [self._fitted(column) for column in columns]
        widths, inner = _widths(columns, self.width - indent), indent + len(numbers[-1]) + GAP
        for row, card in enumerate(steps.cards):
            yield from self._row([column.cells[row] for column in columns], "bold", columns, widths, indent)
            details = " · ".join(filter(None, [card.settings, *card.facts]))
            # The summary is short: it gives the reasons of the first steps, each once, and the report gives all.
            reason = card.reason * (row < REASONS_GIVEN and card.reason not in [c.reason for c in steps.cards[:row]])
            for text, tone in ((card.warning, "warn"), (reason, "plain"), (details, "note")):
                yield from self._wrap(self._styled(text, _TONES[tone]), inner) if text else ()
        if steps.caption:
            yield from self._wrap(self._styled(steps.caption, "dim"), indent)

    def _table(self, table: Table, indent: int) -> Iterator[Styled]:
        if table.caption:
            yield from self._wrap(self._styled(table.caption), indent)
        for position, part in enumerate(_parts([self._fitted(c) for c in columns_of(table)], self.width - indent)):
            if position:
                yield Styled()
            yield from self._grid(part, indent)
        if more := rows_left_out(table):
            yield from self._wrap(self._styled(more, "dim"), indent)

    def _grid(self, columns: list[FormattedColumn], indent: int) -> Iterator[Styled]:
        widths = _widths(columns, self.width - indent)
        rows = [(cells, "") for cells in zip(*(column.cells for column in columns), strict=True)]
        if any(column.name for column in columns):
            rows.insert(0, (tuple(column.name for column in columns), "dim"))
        for cells, style in rows:
            yield from self._row(cells, style, columns, widths, indent)

    def _row(
        self, cells: Sequence[str], style: str, columns: list[FormattedColumn], widths: list[int], indent: int
    ) -> Iterator[Styled]:
        wrapped = [Styled(cell, style).wrap(self.console, w) for cell, w in zip(cells, widths, strict=True)]
        for depth in range(max(map(len, wrapped))):
            pieces = [lines[depth] if depth < len(lines) else Styled() for lines in wrapped]
            for piece, column, width in zip(pieces, columns, widths, strict=True):
                piece.rstrip()
                piece.align("right" if column.numeric else "left", width)
            yield Styled(" " * indent) + Styled(" " * GAP).join(pieces)

    def _fitted(self, column: FormattedColumn) -> FormattedColumn:
        cells = [writable(cell, self.encoding) for cell in column.cells]
        return FormattedColumn(writable(column.name, self.encoding), cells, column.numeric)

    def _styled(self, text: str, style: str = "") -> Styled:
        return Styled(writable(text, self.encoding), style.strip())

    def _wrap(self, text: Styled, indent: int = 0) -> list[Styled]:
        # A word longer than the line is most often a path, which has to stay whole to be copied.
        lines = text.wrap(self.console, self.width - indent, overflow="fold")
        if any(cell_len(word) > self.width - indent and "/" in word for word in text.plain.split()):
            lines = text.split()
        return [Styled(" " * indent) + line for line in lines]


def _drawn(places: Sequence[float]) -> str:
    """A gain in its interval, to the right of a mark for zero: "|····───●───···"."""
    if len(places) < 4:
        return ""
    zero, value, low, high = (round(place * (BAR - 1)) for place in places)
    line = ["─" if low <= at <= high else "·" for at in range(BAR)]
    line[zero], line[value] = "|", "●"
    return "".join(line)


def _natural(column: FormattedColumn) -> int:
    return max(1, *map(cell_len, [column.name, *column.cells]))


def _least(column: FormattedColumn) -> int:
    """The narrowest that a column can be, with numbers and short words unbroken. Headings may wrap."""
    words = [word for text in [column.name, *column.cells] for word in text.split()]
    longest_word = min(2 * NARROWEST_COLUMN, max(map(cell_len, words), default=1))
    longest_cell = max(map(cell_len, column.cells), default=1)
    return max(longest_word, longest_cell if column.numeric else min(longest_cell, NARROWEST_COLUMN))


def _parts(columns: list[FormattedColumn], room: int) -> Iterator[list[FormattedColumn]]:
    """Split a wide table into groups of columns that fit. Each group repeats the first column, to label its rows."""
    part = columns[:1]
    for column in columns[1:]:
        if len(part) > 1 and sum(_least(other) + GAP for other in part) + _least(column) > room:
            yield part
            part = columns[:1]
        part.append(column)
    yield part


def _widths(columns: list[FormattedColumn], room: int) -> list[int]:
    """Each column's width. While the total is too wide, the column furthest above its minimum loses a character."""
    widths, least = [_natural(column) for column in columns], [_least(column) for column in columns]
    for _ in range(sum(widths) + GAP * (len(columns) - 1) - room):
        spare = [(width > low, width - low if width > low else width) for width, low in zip(widths, least, strict=True)]
        widest = spare.index(max(spare))
        widths[widest] = max(2, widths[widest] - 1)
    return widths
