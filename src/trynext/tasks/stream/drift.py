"""Notices an abrupt change: the model's errors rise, or a column or the target moves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Rows are summed in blocks. The latest blocks are compared with those before them.
BLOCK_ROWS = 256
MAX_RECENT, MIN_BEFORE, KEPT = 32, 8, 128
# A million rows make some thousands of comparisons, so an alarm takes this many standard errors.
ALARM = 6.0
# With enough rows any change is significant. One that matters raises the errors by this share, and by this much.
MIN_RISE_SHARE, MIN_RISE = 0.05, 0.01
# A column has moved when this many blocks in a row are off by this share of its spread, or more.
MOVED_BLOCKS, MIN_MOVE = 4, 0.3


@dataclass(frozen=True)
class Change:
    """Noticed after `row` rows, and begun near `since`. `column` is the one that moved, or None if the errors rose."""

    row: int
    since: int
    column: Any = None

    @property
    def summary(self) -> str:
        what = "the errors rose" if self.column is None else f'"{self.column}" moved'
        return f"Drift at row {self.row:,}: {what}, from about row {self.since:,}."


@dataclass
class Detector:
    """Each row of `blocks` has the means of the error, of its square, and of the columns in `names`."""

    names: list[Any]
    blocks: np.ndarray
    open_sums: np.ndarray
    open_rows: int = 0
    changes: tuple[Change, ...] = field(default=())

    @classmethod
    def of(cls, names: list[Any]) -> "Detector":
        return cls(names, np.zeros((0, 2 + len(names))), np.zeros(2 + len(names)))

    def add(self, errors: np.ndarray, columns: list[np.ndarray], spreads: np.ndarray, row: int) -> Change | None:
        """Take the rows up to `row`. `errors` must have a light tail; `columns` are matrices without gaps."""
        cuts = np.append(0, np.arange(BLOCK_ROWS - self.open_rows, len(errors), BLOCK_ROWS))
        sums = np.column_stack([np.add.reduceat(part, cuts) for part in (errors, errors**2, *columns)])
        sums[0] += self.open_sums
        self.open_rows = (self.open_rows + len(errors)) % BLOCK_ROWS
        self.open_sums = sums[-1] * bool(self.open_rows)
        closed = sums[: len(sums) - bool(self.open_rows)]
        self.blocks = np.concatenate([self.blocks, closed / BLOCK_ROWS])[-KEPT:]
        if not len(closed) or len(self.blocks) <= MIN_BEFORE:
            return None
        found = self._moved(spreads, len(closed)) or self._rose()
        if found is None:
            return None
        change = Change(row, row - self.open_rows - found[0] * BLOCK_ROWS, found[1])
        self.changes = (*self.changes, change)
        self.blocks, self.open_sums, self.open_rows = self.blocks[:0], self.open_sums * 0, 0
        return change

    def _rose(self) -> tuple[int, None] | None:
        """How many blocks ago the errors rose, if they did."""
        means, total = self.blocks[:, 0], len(self.blocks)
        recent = np.arange(1, min(MAX_RECENT, total - MIN_BEFORE) + 1)
        before = total - recent
        latest = np.cumsum(means[::-1])[: len(recent)]
        earlier = (means.sum() - latest) / before
        rises = latest / recent - earlier
        # Rows that resemble their neighbors make blocks vary more than the rows alone would.
        by_blocks = np.cumsum(np.diff(means) ** 2)[before - 2] / (2 * (before - 1))
        by_rows = self.blocks[:, 1] - means**2
        lately = np.cumsum(by_rows[::-1])[: len(recent)] / recent
        # Errors on a rare class come in lumps. A lump raises the recent variance too, and so raises no alarm.
        variances = np.maximum(by_blocks, np.maximum(by_rows.mean(), lately) / BLOCK_ROWS) * (1 / recent + 1 / before)
        sizes = rises / np.sqrt(np.maximum(variances, np.finfo(float).tiny))
        sizes *= rises > np.maximum(MIN_RISE_SHARE * earlier, MIN_RISE)
        return (int(recent[sizes.argmax()]), None) if sizes.max() > ALARM else None

    def _moved(self, spreads: np.ndarray, new: int) -> tuple[int, Any] | None:
        """How many blocks ago a column moved, and which. A steady trend widens its own yardstick, and passes."""
        split = max(MIN_BEFORE, len(self.blocks) - new - MOVED_BLOCKS)
        if len(self.blocks) - split < MOVED_BLOCKS:
            return None
        before, after = self.blocks[:split, 2:], self.blocks[split:, 2:]
        limits = np.maximum(ALARM * before.std(axis=0), MIN_MOVE * spreads)
        moves = (after - before.mean(axis=0)) / np.where(spreads > 0, np.maximum(limits, np.finfo(float).tiny), np.inf)
        sizes = np.maximum(moves[-MOVED_BLOCKS:].min(axis=0), -moves[-MOVED_BLOCKS:].max(axis=0))
        column = int(sizes.argmax())
        return (int((np.abs(moves[:, column]) > 1).sum()), self.names[column]) if sizes[column] > 1 else None
