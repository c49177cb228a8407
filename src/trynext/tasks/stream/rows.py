"""Rows as numbers, in a form that does not depend on what came before them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

# Categories and words are hashed to this many values, so that collisions are rare.
HASHES = 2**20


@dataclass(frozen=True)
class EncodedRows:
    """`numbers` has NaN for missing values, and `tokens` a column for each hash. `y` holds numbers or class codes."""

    numbers: np.ndarray
    tokens: sparse.csr_array
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> "EncodedRows":
        y = self.y[rows]
        return EncodedRows(self.numbers[rows], self.tokens[rows] if self.tokens.nnz else no_tokens(len(y)), y)

    @classmethod
    def joined(cls, parts: Sequence["EncodedRows"]) -> "EncodedRows":
        return cls(
            np.concatenate([part.numbers for part in parts]),
            sparse.vstack([part.tokens for part in parts], format="csr"),
            np.concatenate([part.y for part in parts]),
        )

    def digests(self) -> np.ndarray:
        """A number for each row that changes with any of its values."""
        bits = np.nan_to_num(np.column_stack([self.numbers, self.y]), nan=np.pi).view(np.uint64)
        # As floats, whole numbers differ only in their high bits, which the multiplication below would overflow away.
        bits ^= bits >> np.uint64(32)
        hashes = np.append(0, self.tokens.indices).cumsum()[self.tokens.indptr]
        return bits @ np.arange(1, 2 * bits.shape[1], 2, dtype=np.uint64) + np.diff(hashes).astype(np.uint64)


@lru_cache(maxsize=4)
def no_tokens(rows: int) -> sparse.csr_array:
    """An empty token matrix. It is cached because building one is slow, and most steps have the same length."""
    return sparse.csr_array((rows, HASHES))
