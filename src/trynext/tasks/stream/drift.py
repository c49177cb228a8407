"""Notices an abrupt change: the model's errors rise, or a column or the target moves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

# Rows are summed in blocks. The latest blocks are compared with those before them.
BLOCK_ROWS = 256
MAX_RECENT = 32
MIN_BEFORE = 8
KEPT = 128
# Errors on rare classes hardly show in the mean of all rows, so they are also watched alone, in blocks of this many.
RARE_BLOCK_ROWS = 8
# A million rows make some thousands of comparisons, so an alarm takes this many standard errors.
ALARM = 6.0
# With enough rows any change is significant, so the errors must also rise by this share and by this amount.
MIN_RISE_SHARE = 0.05
MIN_RISE = 0.01
# A column has moved when MOVED_BLOCKS consecutive blocks are off by at least MIN_MOVE standard deviations.
MOVED_BLOCKS = 4
MIN_MOVE = 0.3
_TINY = np.finfo(float).tiny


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
class Blocks:
    """The stream in blocks of `size` rows.

    Each row of `means` holds one block's mean position, error, squared error and value of each column. `open_sums`
    holds the same sums for the unfinished block.
    """

    size: int
    means: np.ndarray
    open_sums: np.ndarray
    open_rows: int = 0

    @classmethod
    def of(cls, size: int, columns: int) -> "Blocks":
        return cls(size, np.zeros((0, 3 + columns)), np.zeros(3 + columns))

    def add(self, positions: np.ndarray, errors: np.ndarray, *columns: np.ndarray) -> int:
        """Take more rows, and return the number of blocks that they close."""
        if not len(errors):
            return 0
        cuts = np.append(0, np.arange(self.size - self.open_rows, len(errors), self.size))
        sums = np.column_stack([np.add.reduceat(part, cuts) for part in (positions, errors, errors**2, *columns)])
        sums[0] += self.open_sums
        self.open_rows = (self.open_rows + len(errors)) % self.size
        self.open_sums = sums[-1] * bool(self.open_rows)
        closed = sums[: len(sums) - bool(self.open_rows)]
        self.means = np.concatenate([self.means, closed / self.size])[-KEPT:]
        return len(closed)

    def rose(self) -> int | None:
        """The row near which the errors rose, or None. Each recent split point is tried, by a two-sample z-test."""
        errors, total = self.means[:, 1], len(self.means)
        if total <= MIN_BEFORE:
            return None
        recent = np.arange(1, min(MAX_RECENT, total - MIN_BEFORE) + 1)
        before = total - recent
        latest = np.cumsum(errors[::-1])[: len(recent)]
        earlier = (errors.sum() - latest) / before
        rises = latest / recent - earlier
        # Autocorrelated rows, or a model that wanders, make block means vary more than independent rows would.
        by_blocks = np.maximum(_variances(errors, 1, before), _variances(errors, MIN_BEFORE // 2, before))
        by_rows = self.means[:, 2] - errors**2
        lately = np.cumsum(by_rows[::-1])[: len(recent)] / recent
        # A few huge errors raise the recent variance along with the mean, so using it keeps them from raising an alarm.
        variances = np.maximum(by_blocks, np.maximum(by_rows.mean(), lately) / self.size) * (1 / recent + 1 / before)
        sizes = rises / np.sqrt(np.maximum(variances, _TINY))
        sizes *= rises > np.maximum(MIN_RISE_SHARE * earlier, MIN_RISE)
        return int(self.means[before[sizes.argmax()], 0]) if sizes.max() > ALARM else None

    def moved(self, spreads: np.ndarray, new: int) -> tuple[int, int] | None:
        """The row near which a column moved, and which column, if one did within the `new` blocks."""
        split = max(MIN_BEFORE, len(self.means) - new - MOVED_BLOCKS)
        if len(self.means) - split < MOVED_BLOCKS:
            return None
        columns, times = self.means[:, 3:], np.arange(len(self.means)) - (split - 1) / 2
        columns = columns - columns[:split].mean(axis=0)
        limits = np.maximum(ALARM * columns[:split].std(axis=0), MIN_MOVE * spreads)
        limits = np.where(spreads > 0, np.maximum(limits, _TINY), np.inf)
        # A column must leave both its mean and its linear trend, or a row number or a clock would count as drift.
        trend = np.outer(times[split:], times[:split] @ columns[:split] / (times[:split] @ times[:split]))
        moves = np.array([columns[split:], columns[split:] - trend]) / limits
        lasting = moves[:, -MOVED_BLOCKS:]
        sizes = np.maximum(lasting.min(axis=(0, 1)), -lasting.max(axis=(0, 1)))
        column = int(sizes.argmax())
        start = split + int((np.abs(moves[0, :, column]) > 1).argmax())
        return (int(self.means[start, 0]), column) if sizes[column] > 1 else None


def _variances(values: np.ndarray, run: int, lengths: np.ndarray) -> np.ndarray:
    """The variance of one value, estimated from each of the first `lengths` values.

    It uses the differences between sums of `run` consecutive values (the Allan variance), which ignore a slow trend.
    """
    sums = np.convolve(values, np.repeat([1, -1], run), "valid")
    pairs = lengths - 2 * run + 1
    return np.cumsum(sums**2)[pairs - 1] / (2 * run * pairs)


@dataclass
class DriftDetector:
    names: list[Any]
    every: Blocks
    rare: Blocks
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, names: list[Any], changes: tuple[Change, ...] = ()) -> "DriftDetector":
        return cls(names, Blocks.of(BLOCK_ROWS, len(names)), Blocks.of(RARE_BLOCK_ROWS, 0), changes)

    def after(
        self, row: int, errors: np.ndarray, rare: np.ndarray, columns: list[np.ndarray], spreads: np.ndarray
    ) -> "DriftDetector":
        """Take the rows up to `row`. After a change a fresh detector is returned, since the old history does not apply.

        `errors` must have a light tail, `rare` indexes the rows of rare classes, and `columns` have no missing values.
        """
        positions = np.arange(row - len(errors), row, dtype=float)
        new, new_rare = self.every.add(positions, errors, *columns), self.rare.add(positions[rare], errors[rare])
        if new and (moved := self.every.moved(spreads, new)):
            return DriftDetector.of(self.names, (*self.changes, Change(row, moved[0], self.names[moved[1]])))
        if since := (new and self.every.rose()) or (new_rare and self.rare.rose()):
            return DriftDetector.of(self.names, (*self.changes, Change(row, since)))
        return self
