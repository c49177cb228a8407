"""Ratings as arrays of positions, and the ways they are split."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Ratings:
    """One rating for each pair of a user's and an item's position. `shape` counts the users and the items."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Ratings":
        return replace(self, users=self.users[rows], items=self.items[rows], values=self.values[rows])

    def split(self, share: float, most: int, rng: np.random.Generator) -> tuple["Ratings", "Ratings"]:
        """The ratings to learn from, and a random `share` of them, at `most` so many, to hold out."""
        held = np.zeros(len(self), bool)
        held[rng.choice(len(self), min(most, max(1, round(share * len(self)))), replace=False)] = True
        return self.take(~held), self.take(held)

    def matrix(self, values: np.ndarray | None = None) -> sparse.csr_array:
        """Users by items, holding `values` or else ones."""
        data = np.ones(len(self), np.float32) if values is None else values.astype(np.float32)
        return sparse.csr_array((data, (self.users, self.items)), shape=self.shape)
