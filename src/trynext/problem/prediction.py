"""What a model said about some rows."""

from collections.abc import Sequence
from dataclasses import dataclass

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
        return Prediction(**{name: part[rows] for name, part in vars(self).items() if part is not None})

    @classmethod
    def joined(cls, pieces: Sequence["Prediction"]) -> "Prediction":
        """A part is kept only if every piece has it."""
        shared = [name for name in vars(pieces[0]) if all(getattr(piece, name) is not None for piece in pieces)]
        return cls(**{name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in shared})
