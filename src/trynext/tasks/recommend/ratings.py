"""Ratings as arrays of positions, and the ids that those positions stand for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.errors import InputError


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


UNKNOWN = -1


@dataclass(frozen=True)
class Ids:
    """The ids of users or of items. An id is the same whether a file gave it as 1, 1.0 or "1".

    `keys` holds the ids as sorted text, and `labels` holds them as they are shown.
    """

    keys: np.ndarray
    labels: np.ndarray

    @classmethod
    def learn(cls, column: pd.Series) -> tuple["Ids", np.ndarray]:
        """The distinct ids of a column without missing values, and the position of each row's id among them."""
        codes, distinct = pd.factorize(column)
        keys, first, positions = np.unique(_keys(distinct), return_index=True, return_inverse=True)
        given = np.asarray(distinct)[first]
        if given.dtype.kind == "f" and (given % 1 == 0).all():
            given = given.astype(np.int64)
        return cls(keys, given if given.dtype.kind in "iuf" else keys), positions.astype(np.int32)[codes]

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, ids: Any) -> np.ndarray:
        """The position of each id, or UNKNOWN."""
        codes, distinct = pd.factorize(as_column(ids))
        keys = _keys(distinct)
        nearest = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        # A missing id has the code -1, which picks the UNKNOWN that is appended.
        return np.append(np.where(self.keys[nearest] == keys, nearest, UNKNOWN), UNKNOWN)[codes]

    def find_one(self, single: Any) -> int:
        if pd.api.types.is_list_like(single):
            raise InputError(f"A {type(single).__name__} is not an id. Ask about one user or one item at a time.")
        return int(self.find(single)[0])


def as_column(ids: Any) -> pd.Series:
    """One id or many as a series."""
    if isinstance(ids, pd.Series):
        return ids
    if hasattr(ids, "to_numpy"):
        return pd.Series(ids.to_numpy())
    if isinstance(ids, np.ndarray):
        return pd.Series(ids.ravel())
    # As objects, so that a missing id does not turn long whole numbers into floats.
    return pd.Series(list(ids) if pd.api.types.is_list_like(ids) else [ids], dtype=object)


def _keys(distinct: pd.Index) -> np.ndarray:
    return np.array([_key(value) for value in distinct], dtype=str)


def _key(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()
