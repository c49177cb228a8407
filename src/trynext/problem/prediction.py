"""What a model said about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Prediction:
    """`values` are numbers, or positions in the problem's classes. `probabilities` has a column for every class.

    `margins` is the decision function of a two-class model: higher for the second class. `class_margins` is that of
    a model of more classes, with a column for each. It is kept only where the score ranks rows by it.
    """

    values: np.ndarray
    probabilities: np.ndarray | None = None
    margins: np.ndarray | None = None
    class_margins: np.ndarray | None = None

    def ranking(self, positive: int) -> np.ndarray:
        """A number for each row that is higher where the model favors this class."""
        if self.margins is not None:
            return self.margins if positive == 1 else -self.margins
        if self.class_margins is not None:
            return self.class_margins[:, positive]
        if self.probabilities is not None:
            return self.probabilities[:, positive]
        return (self.values == positive).astype(float)

    def at(self, rows: np.ndarray) -> "Prediction":
        parts: list[Any] = [None if part is None else part[rows] for part in self._parts()]
        return Prediction(*parts)

    def _parts(self) -> tuple[Any, ...]:
        return self.values, self.probabilities, self.margins, self.class_margins

    @classmethod
    def joined(cls, pieces: Sequence["Prediction"]) -> "Prediction":
        columns = zip(*(piece._parts() for piece in pieces), strict=True)
        joined: list[Any] = [
            None if any(part is None for part in parts) else np.concatenate(parts) for parts in columns
        ]
        return cls(*joined)
