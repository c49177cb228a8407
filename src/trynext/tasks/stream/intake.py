"""Turns each chunk of the source into encoded rows, and counts what cannot be used."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import to_labels
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.io.layout import Layout
from trynext.io.table import LoadedTable, SetAside
from trynext.keywords import keyword
from trynext.problem.options import Task
from trynext.problem.target import MAX_CLASSES
from trynext.tasks.stream.encoding import Encoder, floats
from trynext.tasks.stream.order import Order
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.settings import Settings


@dataclass
class TargetCodes:
    """Encodes the target. Classes are numbered as they first appear, and `seen` maps each one's text to its label."""

    name: Any
    task: Task
    seen: dict[str, Any] = field(default_factory=dict)

    def encode(self, column: pd.Series) -> np.ndarray:
        """Numbers or codes, with NaN where the target is missing."""
        if self.task == "regression":
            return floats(column)
        codes, spellings = to_labels(column)
        for place, spelling in enumerate(spellings):
            if spelling and spelling not in self.seen:
                self._add(spelling, column.iloc[int((codes == place).argmax())])
        known = {spelling: code for code, spelling in enumerate(self.seen)}
        return np.array([known.get(spelling, np.nan) for spelling in spellings], dtype=float)[codes]

    def _add(self, spelling: str, label: Any) -> None:
        if len(self.seen) == MAX_CLASSES:
            raise InputError(
                f'The target "{self.name}" has over {MAX_CLASSES:,} different values, too many to be classes. '
                f"If it is a quantity, pass {keyword('task', 'regression')}; otherwise merge its rare classes."
            )
        label = label.item() if isinstance(label, np.generic) else label
        # A missing value turns a chunk's integers into floats.
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        self.seen[spelling] = label if isinstance(label, int) else spelling

    def classes(self, count: int) -> np.ndarray:
        """The first `count` labels, in the order of their codes. Labels of several types become text."""
        labels = list(self.seen.values())[:count]
        if {type(label) for label in labels} in ({int}, {bool}):
            return np.array(labels)
        return np.array(list(self.seen)[:count], dtype=object)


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
        noted = [(note.column, note.text) for note in chunk.notes if note.warning and note.column]
        on_file = [note.text for note in chunk.notes if note.warning and not note.column] + chunk.left_out()
        noted += [("", " ".join(on_file))] * bool(on_file)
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


@dataclass
class Intake:
    encoder: Encoder
    labels: TargetCodes
    dropped: list[Any]
    order: Order
    account: Account = field(default_factory=Account)
    layout: Layout | None = None

    @classmethod
    def of(cls, first: LoadedTable, settings: Settings) -> "Intake":
        target = _column(first, settings.target, keyword("target"))
        dropped = [_column(first, name, keyword("drop")) for name in settings.drop]
        if target in dropped:
            raise InputError(f'"{target}" is the target, so it cannot also be dropped. Name another column.')
        columns, y = first.frame.drop(columns=[target, *dropped]), first.frame[target]
        if not columns.shape[1]:
            raise InputError(f'{first.name} has no column to learn "{target}" from. Add one, or drop fewer.')
        if y.isna().all() and not settings.task:
            raise InputError(
                f'"{target}" is empty in the first {len(y):,} rows of {first.name}. Choose another column with '
                f"{keyword('target')}, or say with {keyword('task')} what it will hold."
            )
        task = settings.task_for(y)
        return cls(Encoder.of(columns), TargetCodes(target, task), dropped, Order(task == "classification"))

    def rewound(self) -> "Intake":
        """For reading the same source again from its start."""
        return Intake(self.encoder, self.labels, self.dropped, Order(self.order.classify))

    def take(self, chunk: LoadedTable) -> EncodedRows:
        frame, target = chunk.frame, self.labels.name
        self.encoder = self.encoder.settled(frame)
        numbers, tokens, unreadable = self.encoder.encode(frame)
        y = self.labels.encode(frame[target]) if target in frame and len(frame) else np.full(len(frame), np.nan)
        gaps, known = np.isnan(y), {target, *self.dropped, *self.encoder.kinds}
        remarks = [
            (str(name), "The first rows did not have it, so it is not used.") for name in frame if name not in known
        ]
        remarks += [
            (str(name), "Some frames lack it, which counts as gaps.")
            for name in self.encoder.kinds
            if name not in frame
        ]
        self.account = self.account.after(chunk, chunk.lines[gaps], unreadable, remarks)
        self.layout = chunk.layout if chunk.layout.columns else None
        rows = EncodedRows(numbers, tokens, y)
        rows = rows[np.flatnonzero(~gaps)] if gaps.any() else rows
        self.order.add(rows.y)
        return rows


def _column(table: LoadedTable, name: Any, option: str) -> Any:
    if name in table.frame.columns:
        return name
    return LoadedTable(table.name, table.frame.rename(columns=str), table.layout).column(str(name), option)
