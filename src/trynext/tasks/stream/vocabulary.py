"""Gives each token a column when it first appears, so that a model is only as wide as its data."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trynext.tasks.stream.rows import HASHES


@dataclass(frozen=True)
class Vocabulary:
    """`places[hash]` is the token's column counted from 1, or 0 if unseen. Once `full`, new tokens share old columns.

    To save copying it, `after` writes into the same `places` array. An earlier vocabulary stays valid, because it
    takes any place beyond its own `size` as unseen.
    """

    places: np.ndarray
    size: int = 0
    full: bool = False

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls(np.zeros(HASHES, dtype=np.int32))

    def after(self, tokens: sparse.csr_array, room: int) -> "Vocabulary":
        """The vocabulary with these tokens added, up to `room` in all."""
        if self.full or not tokens.nnz:
            return self
        new = np.unique(tokens.indices[self.places[tokens.indices] == 0])
        admitted = new[: max(0, room - self.size)]
        self.places[admitted] = self.size + 1 + np.arange(len(admitted))
        return Vocabulary(self.places, self.size + len(admitted), len(admitted) < len(new))

    def columns(self, tokens: sparse.csr_array, width: int) -> sparse.csr_array:
        """The tokens moved from their hashes to their columns, in a matrix of this `width`."""
        places = self.places[tokens.indices] - 1
        unknown = (places < 0) | (places >= self.size)
        values = tokens.data
        if unknown.any():
            if not self.size:
                return sparse.csr_array((tokens.shape[0], width))
            places = np.where(unknown, tokens.indices % self.size, places)
            values = values if self.full else values * ~unknown
        starts = tokens.indptr.astype(np.int32)
        return sparse.csr_array((values, places.astype(np.int32), starts), shape=(tokens.shape[0], width))
