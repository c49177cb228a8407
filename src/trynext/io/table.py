"""A table that was read from a file, with an account of how."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trynext.errors import InputError, did_you_mean
from trynext.io.layout import Layout
from trynext.io.names import matches
from trynext.keywords import keyword

# How many characters of a line to quote.
EXCERPT = 100
TOTAL = "a total or an average"


class SetAside(NamedTuple):
    """A line of the file that is not a row of the table. A `malformed` one may have been meant as data."""

    line: int
    reason: str
    text: str
    malformed: bool = False

    @classmethod
    def of(cls, line: int, reason: str, cells: Sequence[str], malformed: bool = False) -> "SetAside":
        text = ", ".join(cell.strip() for cell in cells if cell.strip())
        return cls(int(line), reason, text if len(text) <= EXCERPT else text[: EXCERPT - 1] + "…", malformed)


class Note(NamedTuple):
    """A remark on how a column was read, or the whole file if `column` is empty. A `warning` is also printed."""

    column: str
    text: str
    warning: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class LoadedTable:
    name: str
    frame: pd.DataFrame
    layout: Layout
    set_aside: Sequence[SetAside] = ()
    notes: Sequence[Note] = ()
    # The text of the columns that reading changed, as the file has it.
    written: Mapping[str, pa.Array] = field(default_factory=dict)
    # The line of the file on which each row starts.
    lines: np.ndarray = field(default_factory=lambda: np.arange(0))

    @property
    def malformed(self) -> list[SetAside]:
        return [row for row in self.set_aside if row.malformed]

    def warnings(self) -> list[str]:
        """What the user should hear about even if they never open the report."""
        found = [f'"{note.column}": {note.text}' if note.column else note.text for note in self.notes if note.warning]
        found += self.left_out()
        if rows := self.malformed:
            count = "1 malformed row was" if len(rows) == 1 else f"{len(rows):,} malformed rows were"
            found.append(f"{count} set aside. Line {rows[0].line:,} {rows[0].reason}.")
        return [f"{self.name}: {text}" for text in found]

    def left_out(self) -> list[str]:
        """A sentence for each kind of line that held something, was not malformed, and is no row of the table."""
        found = []
        for reason in dict.fromkeys(row.reason for row in self.set_aside if row.text and not row.malformed):
            first, *rest = (row for row in self.set_aside if row.reason == reason)
            lines = f"{len(rest) + 1:,} lines, from line {first.line:,}, were" if rest else f"Line {first.line:,} was"
            way_out = f" Pass {keyword('keep_totals', True)} to keep such rows." * (reason == TOTAL)
            found.append(f"{lines} set aside ({reason}): {first.text!r}.{way_out}")
        return found

    def column(self, name: str, option: str | None = None) -> str:
        """The column that the user means by `name`, whatever its case and spacing. A message calls it `option`."""
        names = list(self.frame.columns)
        if found := matches([name], names):
            return found[name]
        hint = did_you_mean(name, names)
        if not self.layout.header:
            hint = f"No header row was found, so its columns are called {names[0]} to {names[-1]}."
            hint += f" If the first row does hold names, pass {keyword('header', True)}."
        raise InputError(f'{self.name} has no column "{name}". {hint} Choose one with {option or keyword("target")}.')

    def columns(self, names: Iterable[str], option: str, also: Collection[str] = ()) -> list[str]:
        """The columns that a repeated option names, singly or with commas between. Words in `also` stay as they are."""
        split = (part for name in names for part in ([name] if name in self.frame.columns else name.split(",")))
        return [name if name in also else self.column(name, option) for name in split if name.strip()]

    def needing(self, columns: Iterable[str]) -> "LoadedTable":
        """The same table, with each row that lacks a value in one of `columns` also listed in `set_aside`."""
        lacking = {line: name for name in columns for line in self.lines[self.frame[name].isna()].tolist()}
        listed = set(self.set_aside)
        rows = [SetAside(line, f'has no "{name}"', "") for line, name in lacking.items()]
        return replace(self, set_aside=sorted([*self.set_aside, *(row for row in rows if row not in listed)]))

    def beside(self, results: pd.DataFrame, at: list[int] | None = None) -> pd.DataFrame:
        """The user's rows as they wrote them, with the columns of `results` added. `at` picks rows by position."""
        with_gaps = {pa.int64(): pd.Int64Dtype()}.get
        written = {
            name: text.to_pandas(types_mapper=with_gaps).set_axis(self.frame.index)
            for name, text in self.written.items()
        }
        rows = pd.DataFrame({name: written.get(name, column) for name, column in self.frame.items()}, copy=False)
        rows = rows if at is None else rows.take(at).reset_index(drop=True)
        results = results.set_axis(rows.index)
        while clashes := rows.columns.intersection(results.columns).tolist():
            results = results.rename(columns={name: f"trynext_{name}" for name in clashes})
        return pd.concat([rows, results], axis=1)
