"""The fitted recommender, in the user's own ids. It holds only arrays and plain values, so it can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.display.words import listing
from trynext.errors import InputError, did_you_mean
from trynext.tasks.recommend.factorization import Factorization
from trynext.tasks.recommend.ranking import Ranker, best_items, blocks
from trynext.tasks.recommend.ratings import UNKNOWN, Ids, Ratings, as_column

# Similarity is shrunk by n / (n + this), where n is the item's number of ratings.
SIMILARITY_SUPPORT = 5
# The weight, in a new person's history, of an item that they rated low. They are not asking for more like it.
DISLIKED_WEIGHT = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class RatingModel:
    """Predicts ratings. An unknown user or item is treated as a typical newcomer."""

    factorization: Factorization
    users: Ids
    items: Ids
    titles: np.ndarray | None
    feature_names_in_: np.ndarray

    def predict(self, users: Any, items: Any) -> np.ndarray:
        """The rating of each pair. One id goes with all on the other side; `users` may be a new person's ratings."""
        if isinstance(users, Mapping):
            vector = self.factorization.fold_in(*self._own_ratings(users))[0]
            chosen = self.factorization.items[self.items.find(items)]
            return self.factorization.on_scale(vector[0] + chosen[:, 0] + chosen[:, 1:] @ vector[1:])
        left, right = self.users.find(users), self.items.find(items)
        if len(left) != len(right) and 1 not in (len(left), len(right)):
            raise InputError(f"There are {len(left):,} users but {len(right):,} items. Give one item for each user.")
        left, right = np.broadcast_arrays(left, right)
        return self.factorization.predict(Ratings(left, right, np.empty(len(left)), (len(self.users), len(self.items))))

    def annotate(self, frame: pd.DataFrame) -> pd.DataFrame:
        users, items = (frame[name] for name in self.feature_names_in_)
        positions = self.items.find(items)
        columns = {
            "prediction": self.predict(users, items),
            "new_user": self.users.find(users) == UNKNOWN,
            "new_item": positions == UNKNOWN,
        }
        if self.titles is not None:
            columns["title"] = np.append(self.titles, "")[positions]
        return pd.DataFrame(columns, index=frame.index)

    def _position(self, item: Any) -> int:
        """An item's position, from its id, its title, or a part of its title that no other has."""
        position = self.items.find_one(item)
        if position != UNKNOWN:
            return position
        if self.titles is None or not isinstance(item, str):
            raise InputError(f'No rating is of the item "{item}". Give one that was rated, as "{self.items.keys[0]}".')
        titles, wanted = np.strings.lower(self.titles), item.strip().lower()
        if (titles == wanted).any():
            return int(np.argmax(titles == wanted))
        matches = np.flatnonzero(np.strings.find(titles, wanted) >= 0)
        if len(matches) > 1:
            raise InputError(f'"{item}" could be {listing(self.titles[matches])}. Give the whole title or the id.')
        if not len(matches):
            raise InputError(f'No item has the id or title "{item}". {did_you_mean(item, self.titles)}')
        return int(matches[0])

    def _own_ratings(self, ratings: Mapping[Any, Any]) -> tuple[np.ndarray, np.ndarray]:
        values = pd.to_numeric(as_column(ratings.values()), errors="coerce").to_numpy(dtype=float)
        for (item, given), value in zip(ratings.items(), values, strict=True):
            if not self.factorization.lowest <= value <= self.factorization.highest:
                scale = f"{self.factorization.lowest:g} to {self.factorization.highest:g}"
                raise InputError(f'The rating of "{item}" is "{given}". Give a number from {scale}.')
        by_position = dict(zip(map(self._position, ratings), values, strict=True))
        return np.array(list(by_position), dtype=int), np.array(list(by_position.values()))


@dataclass(frozen=True, repr=False, eq=False)
class Recommender(RatingModel):
    """Predicts ratings and ranks items.

    `rated` says who rated what; its last row, for an unseen user, is empty. A rating above `cut` counts as liked.
    """

    ranker: Ranker
    rated: sparse.csr_array
    cut: float

    def top(self, user: Any, n: int = 10) -> pd.DataFrame:
        """The best items that `user` has not rated. `user` is an id, or a new person's ratings as {item: rating}."""
        if isinstance(user, Mapping):
            items, values = self._own_ratings(user)
            weights = np.where(values > self.cut, 1, DISLIKED_WEIGHT).astype(np.float32)
            history = sparse.csr_array((weights, items, [0, len(items)]), shape=(1, len(self.items)))
            return self._lists(self.factorization.fold_in(items, values), history, n).drop(columns=["user", "rank"])
        position = [self.users.find_one(user)]
        return self._lists(self.factorization.users[position], self.rated[position], n).drop(columns=["user", "rank"])

    def top_for_all(self, n: int = 10) -> pd.DataFrame:
        """Every known user's list, as rows of `user`, `rank`, `item` and `score`."""
        parts = []
        for block in blocks(np.argsort(self.users.labels), len(self.items)):
            part = self._lists(self.factorization.users[block], self.rated[block], n)
            parts.append(part.assign(user=self.users.labels[block[part["user"]]]))
        return pd.concat(parts, ignore_index=True)

    def similar(self, item: Any, n: int = 10) -> pd.DataFrame:
        """The items most like `item`, which is an id or a title."""
        position, counts = self._position(item), self.ranker.popularity * len(self.users)
        likeness = self.ranker.similarity(position, self.factorization) * counts / (counts + SIMILARITY_SUPPORT)
        itself = sparse.csr_array(([1], [position], [0, 1]), shape=(1, len(self.items)))
        items, scores = best_items(likeness[None], itself, _length(n))
        return self._frame(items[np.isfinite(scores)], scores[np.isfinite(scores)])

    def _lists(self, vectors: np.ndarray, histories: sparse.csr_array, n: int) -> pd.DataFrame:
        scores = self.ranker.scores(histories, self.factorization.liking(vectors, self.cut))
        items, scores = best_items(scores, histories, _length(n))
        rows, places = np.nonzero(np.isfinite(scores))
        frame = self._frame(items[rows, places], scores[rows, places])
        frame.insert(0, "user", rows)
        frame.insert(1, "rank", places + 1)
        if self.factorization.lowest < self.factorization.highest:
            frame["rating"] = self.factorization.on_scale(
                self.factorization.for_all_items(vectors)[rows, items[rows, places]]
            )
        return frame

    def _frame(self, items: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
        titles = {} if self.titles is None else {"title": self.titles[items]}
        return pd.DataFrame({"item": self.items.labels[items], **titles, "score": scores.astype(float)})


def _length(n: int) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"A list cannot have {n} items. Ask for a whole number, 1 or more.")
    return int(n)
