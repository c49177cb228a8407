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


@dataclass
class Order:
    """Compares each target with the one before it: von Neumann's ratio, or for classes the number of runs."""

    classify: bool
    last: float | None = None
    apart: float = 0.0
    rises: int = 0
    falls: int = 0
    rows: int = 0
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    spread: Scaling = field(default_factory=lambda: Scaling.of(1))

    def add(self, y: np.ndarray) -> None:
        if not len(y):
            return
        changes = np.diff(y, prepend=y[0] if self.last is None else self.last)
        self.last, self.rows = float(y[-1]), self.rows + len(y)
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

    @property
    def sorted(self) -> bool:
        one_way = max(self.rises, self.falls) >= ONE_WAY * (self.rises + self.falls)
        return (self.likeness < SORTED and self.classify) or (self.likeness < RUNS and one_way)


def tally(counts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The rows of each class, with these added."""
    added = np.bincount(codes.astype(int), minlength=len(counts)).astype(float)
    added[: len(counts)] += counts
    return added
