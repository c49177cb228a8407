"""Turns each chunk of the source into encoded rows, and counts what cannot be used."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trynext.errors import InputError
from trynext.io.layout import Layout
from trynext.io.table import LoadedTable
from trynext.keywords import keyword
from trynext.tasks.stream.account import Account
from trynext.tasks.stream.encoding import Encoder
from trynext.tasks.stream.labels import Labels
from trynext.tasks.stream.order import Order
from trynext.tasks.stream.rows import Rows
from trynext.tasks.stream.settings import Settings


@dataclass
class Intake:
    encoder: Encoder
    labels: Labels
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
        return cls(Encoder.of(columns), Labels(target, task), dropped, Order(task == "classification"))

    def rewound(self) -> "Intake":
        """For reading the same source again from its start."""
        return Intake(self.encoder, self.labels, self.dropped, Order(self.order.classify))

    def take(self, chunk: LoadedTable) -> Rows:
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
        rows = Rows(numbers, tokens, y)
        rows = rows[np.flatnonzero(~gaps)] if gaps.any() else rows
        self.order.add(rows.y)
        return rows


def _column(table: LoadedTable, name: Any, option: str) -> Any:
    if name in table.frame.columns:
        return name
    return LoadedTable(table.name, table.frame.rename(columns=str), table.layout).column(str(name), option)
