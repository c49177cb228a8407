"""Notices rows that come in the order of their target."""

from dataclasses import dataclass, field

import numpy as np

from trynext.tasks.stream.scaling import Scaling

# Neighboring rows that differ by under this share of what chance would give are sorted, or nearly so.
SORTED = 0.05
# Under this share they come in runs, as a time series or a file sorted by place does.
RUNS = 0.3
# A sorted quantity moves one way in this share of its changes. One that only moves slowly goes both ways.
ONE_WAY = 0.9
# With fewer changes expected by chance, a lack of them says nothing.
MIN_EXPECTED = 40
# One value in this share of the rows on end is a block of them, as when the cases come first and then all the zeros.
SORTED_STREAK, RUNS_STREAK = 0.5, 0.1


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
    spread: Scaling = field(default_factory=lambda: Scaling.of(1))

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
    def likeness(self) -> float:
        """How much neighbors differ, as a share of what they would in a random order. 1 until that can be told."""
        if self.constant or self.rows < MIN_EXPECTED:
            return 1.0
        if not self.classify:
            return self.apart / (2 * float(self.spread.squares[0]))
        expected = self.rows - float(self.counts @ self.counts) / self.rows
        return (self.rises + self.falls) / expected if expected >= MIN_EXPECTED else 1.0

    def _has_streak(self, share: float) -> bool:
        """Whether one value fills this share of the rows on end, where chance would have changed it many times."""
        return (
            self.longest >= share * self.rows > 0
            and (self.rises + self.falls) * self.longest > MIN_EXPECTED * self.rows
        )

    @property
    def in_runs(self) -> bool:
        return self.likeness < RUNS or self._has_streak(RUNS_STREAK)

    @property
    def sorted(self) -> bool:
        one_way = max(self.rises, self.falls) >= ONE_WAY * (self.rises + self.falls)
        alike = (self.likeness < SORTED and self.classify) or (self.likeness < RUNS and one_way)
        return alike or self._has_streak(SORTED_STREAK)


def tally(counts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The rows of each class, with these added."""
    added = np.bincount(codes.astype(int), minlength=len(counts)).astype(float)
    added[: len(counts)] += counts
    return added
