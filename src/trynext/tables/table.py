"""A table that was read from a file, with an account of how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from trynext.errors import InputError, did_you_mean
from trynext.tables.layout import Layout
from trynext.tables.names import matches


class SetAside(NamedTuple):
    """A line of the file that is not a row of the table. A `malformed` one may have been meant as data."""

    line: int
    reason: str
    text: str
    malformed: bool = False


class Note(NamedTuple):
    """Something done in reading a column, or the whole file if `column` is empty. The user should see a `warning`."""

    column: str
    text: str
    warning: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    name: str
    frame: pd.DataFrame
    layout: Layout
    set_aside: Sequence[SetAside] = ()
    notes: Sequence[Note] = ()
    # The text of the columns that reading changed, as the file has it.
    written: Mapping[str, pd.Series] = field(default_factory=dict)

    def column(self, name: str, option: str = "--target") -> str:
        """The column that the user means by `name`, whatever its case and spacing."""
        names = list(self.frame.columns)
        if found := matches([name], names):
            return found[name]
        hint = did_you_mean(name, names)
        if not self.layout.header:
            hint = f"It has no header row, so its columns are called {names[0]} to {names[-1]}."
        raise InputError(f'{self.name} has no column "{name}". {hint} Choose one with {option}.')

    def beside(self, results: pd.DataFrame) -> pd.DataFrame:
        """The user's rows as they wrote them, then `results`, which has one row for each."""
        rows = pd.DataFrame({name: self.written.get(name, column) for name, column in self.frame.items()}, copy=False)
        results = results.set_axis(rows.index)
        while clashes := rows.columns.intersection(results.columns).tolist():
            results = results.rename(columns={name: f"trynext_{name}" for name in clashes})
        return pd.concat([rows, results], axis=1)
