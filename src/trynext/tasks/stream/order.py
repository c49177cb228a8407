"""Notices rows that come in the order of their target."""

from dataclasses import dataclass, field

import numpy as np

from trynext.tasks.stream.scaling import Scaling

# Classes are sorted if neighboring rows differ less than this share as often as they would in random order.
SORTED = 0.05
# Under this share the rows come in runs, as in a time series or a file sorted by place.
RUNS = 0.3
# A numeric target is sorted only if this share of its changes go one way. A slow wave goes both ways.
ONE_WAY = 0.9
# The order is judged only once random order would have given this many changes.
MIN_EXPECTED = 40
# The rows also count as sorted, or as in runs, if one unbroken streak of a value covers this share of them.
SORTED_STREAK = 0.5
RUNS_STREAK = 0.1


@dataclass
class Order:
    """Compares each target with the one before it: von Neumann's ratio, or for classes the number of runs."""

    classify: bool
    last: float | None = None
    apart: float = 0.0
    rises: int = 0
    falls: int = 0
    rows: int = 0
    streak: int = 0
    longest: int = 0
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    spread: Scaling = field(default_factory=lambda: Scaling.empty(1))

    def add(self, y: np.ndarray) -> None:
        if not len(y):
            return
        changes = np.diff(y, prepend=y[0] if self.last is None else self.last)
        self.last, self.rows = float(y[-1]), self.rows + len(y)
        streaks = np.diff(np.flatnonzero(changes), prepend=-self.streak, append=len(y))
        self.streak, self.longest = int(streaks[-1]), max(self.longest, int(streaks.max()))
        self.rises += int(np.count_nonzero(changes > 0))
        self.falls += int(np.count_nonzero(changes < 0))
        if self.classify:
            self.counts = tally(self.counts, y)
        else:
            self.apart += float(changes @ changes)
            self.spread = self.spread.after(y[:, None])

    @property
    def constant(self) -> bool:
        return not self.rises + self.falls

    @property
    def neighbor_ratio(self) -> float:
        """How much neighbors differ, as a share of what they would in a random order. 1 until that can be told."""
        if self.constant or self.rows < MIN_EXPECTED:
            return 1.0
        if not self.classify:
            return self.apart / (2 * float(self.spread.squares[0]))
        expected = self.rows - float(self.counts @ self.counts) / self.rows
        return (self.rises + self.falls) / expected if expected >= MIN_EXPECTED else 1.0

    def _has_streak(self, share: float) -> bool:
        """Whether one unbroken streak covers this share of the rows, and is far too long to be chance."""
        return (
            self.longest >= share * self.rows > 0
            and (self.rises + self.falls) * self.longest > MIN_EXPECTED * self.rows
        )

    @property
    def in_runs(self) -> bool:
        return self.neighbor_ratio < RUNS or self._has_streak(RUNS_STREAK)

    @property
    def sorted(self) -> bool:
        one_way = max(self.rises, self.falls) >= ONE_WAY * (self.rises + self.falls)
        alike = (self.neighbor_ratio < SORTED and self.classify) or (self.neighbor_ratio < RUNS and one_way)
        return alike or self._has_streak(SORTED_STREAK)


def tally(counts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The rows of each class, with these added."""
    added = np.bincount(codes.astype(int), minlength=len(counts)).astype(float)
    added[: len(counts)] += counts
    return added
