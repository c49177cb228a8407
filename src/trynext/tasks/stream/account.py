"""What was read, and what could not be used."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trynext.display.words import count, listing
from trynext.io.table import LoadedTable, SetAside

# Every bad row is counted, but only this many are listed, so that an endless stream cannot fill memory.
MOST_NAMED = 1_000


@dataclass(frozen=True)
class Account:
    """The rows and values that could not be used.

    `unlabelled_rows` are line numbers in a file, and otherwise positions. `remarks` has the first one on each column.
    """

    name: str = ""
    is_file: bool = False
    malformed: int = 0
    malformed_lines: tuple[SetAside, ...] = ()
    unlabelled: int = 0
    unlabelled_rows: tuple[int, ...] = ()
    unreadable: Mapping[str, int] = field(default_factory=dict)
    remarks: Mapping[str, str] = field(default_factory=dict)

    def after(
        self,
        chunk: LoadedTable,
        unlabelled: np.ndarray,
        unreadable: Mapping[Any, int],
        remarks: Iterable[tuple[str, str]],
    ) -> "Account":
        malformed = chunk.malformed
        noted = [(note.column, note.text) for note in chunk.notes if note.warning]
        return replace(
            self,
            name=chunk.name,
            is_file=bool(chunk.layout.columns),
            malformed=self.malformed + len(malformed),
            malformed_lines=(*self.malformed_lines, *malformed)[:MOST_NAMED],
            unlabelled=self.unlabelled + len(unlabelled),
            unlabelled_rows=(*self.unlabelled_rows, *unlabelled[:MOST_NAMED].tolist())[:MOST_NAMED],
            unreadable=dict(Counter(self.unreadable) + Counter({str(name): n for name, n in unreadable.items()})),
            remarks=dict([*noted, *remarks][:MOST_NAMED]) | dict(self.remarks),
        )

    def warnings(self) -> list[str]:
        found = [f'"{column}": {text}' if column else text for column, text in self.remarks.items()]
        found += [
            f'"{name}": {count(n, "value")} could not be read, and became gaps.' for name, n in self.unreadable.items()
        ]
        if self.malformed:
            lines = "; ".join(f"line {row.line:,} {row.reason}" for row in self.malformed_lines[:3])
            found.append(f"Left out {count(self.malformed, 'malformed row')}: {lines}{'; …' * (self.malformed > 3)}.")
        if self.unlabelled:
            unit = "line" if self.is_file else "position"
            rows = listing(self.unlabelled_rows[:3]) + " among others" * (self.unlabelled > 3)
            found.append(f"Left out {count(self.unlabelled, 'row')} without a usable target, at {unit} {rows}.")
        return found
