"""Ranks items by how likely a person is to choose them and to like them.

Choice is predicted by ridge regression from the other items that a person rated, never from the item itself (EASE;
Steck, 2019). The item-by-item weights are kept as the top singular vectors of the who-rated-what matrix, so memory
grows with the items and not with their square, and one decomposition serves every rank and penalty that is tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from trynext.tasks.recommend.factorization import Factorization
from trynext.tasks.recommend.ratings import Ratings

RANKS = (1, 8, 16, 32, 64, 128, 256)
# Ridge penalties, as multiples of the smallest squared singular value that is kept.
PENALTIES = (0.25, 1.0, 4.0)
USUAL_PENALTY = 1.0
# Scores are P(choose)^blend * P(like)^(1 - blend). A blend of 0 would favor items that almost nobody has tried.
BLENDS = (0.8, 0.6, 0.4, 0.15)
USUAL_BLEND = 0.6
# Popularity breaks ties among the items that a person's history says nothing about.
TIE_BREAK = 0.01
# Scores are held for about this many user-item pairs at a time.
BLOCK_CELLS = 2_000_000
# Settings are compared on lists longer than ten, because more hits make the comparison steadier.
TUNING_DEPTH = 30
TUNING_USERS = 1000
POWER_STEPS = 3


@dataclass(frozen=True)
class Ranker:
    directions: np.ndarray
    shrinkage: np.ndarray
    popularity: np.ndarray
    penalty: float
    blend: float

    def choice(self, histories: sparse.csr_array) -> np.ndarray:
        """How likely each of these people is to choose each item. With no history, that is its popularity."""
        leverage = self.directions**2 @ self.shrinkage
        fitted = (histories @ self.directions * self.shrinkage) @ (self.directions.T / (1 - leverage))
        np.maximum(fitted, 0, out=fitted)
        fitted += TIE_BREAK * self.popularity
        fitted[np.diff(histories.indptr) == 0] = self.popularity
        return fitted

    def scores(self, histories: sparse.csr_array, liking: np.ndarray) -> np.ndarray:
        """`liking` is the log of the chance of liking each item. Logs are several times quicker than powers."""
        with np.errstate(divide="ignore"):
            return np.exp(self.blend * np.log(self.choice(histories)) + (1 - self.blend) * liking)

    def similarity(self, item: int, factorization: Factorization) -> np.ndarray:
        """The cosine to every item, in who chose them and in who liked them."""
        chosen = normalize(self.directions * np.sqrt(self.shrinkage))
        if not factorization.factors:
            return chosen @ chosen[item]
        liked = normalize(factorization.items[:-1, 1:] @ np.linalg.cholesky(factorization.user_covariance[1:, 1:]))
        return self.blend * chosen @ chosen[item] + (1 - self.blend) * liked @ liked[item]


class Spectrum:
    """The top right singular vectors of who rated what, found without any array as long as the users."""

    def __init__(self, rated: sparse.csr_array, rank: int, seed: int) -> None:
        self.popularity = (rated.sum(axis=0) / rated.shape[0]).astype(np.float32)
        # Very active users get less weight, since each of their choices says less.
        activity = np.maximum(rated.sum(axis=1), 1)
        weighted = (sparse.diags_array((activity / activity.mean()) ** -0.25) @ rated).tocsr()
        width = min(rank + 16, rated.shape[1])
        image = np.random.default_rng(seed).standard_normal((rated.shape[1], width), np.float32)
        for _ in range(POWER_STEPS + 1):
            basis = np.ascontiguousarray(linalg.qr(image, mode="economic", check_finite=False)[0])
            parts = (weighted[block] for block in blocks(np.arange(rated.shape[0]), width))
            image = sum((part.T @ (part @ basis) for part in parts), np.zeros_like(basis))
        eigenvalues, rotation = np.linalg.eigh(basis.T @ image)
        self.eigenvalues, self.directions = np.maximum(eigenvalues[::-1], 0), basis @ rotation[:, ::-1]

    def ranker(self, rank: int, penalty: float, blend: float) -> Ranker:
        eigenvalues = self.eigenvalues[:rank]
        shrinkage = eigenvalues / (eigenvalues + np.float32(penalty))
        return Ranker(np.ascontiguousarray(self.directions[:, :rank]), shrinkage, self.popularity, penalty, blend)


def tuned_ranker(
    ratings: Ratings, train: Ratings, liked: Ratings, factorization: Factorization, cut: float, seed: int
) -> Ranker:
    """Choose the settings that best find the `liked` ratings, which the fit on `train` has not seen, and refit."""
    rated, wanted = train.matrix(), liked.matrix()
    spectrum = Spectrum(rated, RANKS[-1], seed)
    users = some_users(liked, TUNING_USERS, seed)

    def best(rankers: list[Ranker]) -> Ranker:
        gains = np.zeros(len(rankers))
        for block in blocks(users, rated.shape[1]):
            history, truth = rated[block], wanted[block].toarray()
            liking = factorization.liking(factorization.users[block], cut)
            # Raising scores to the power 1 / blend keeps their order, and lets rankers of one blend share weights.
            weights = {blend: np.exp(liking * (1 / blend - 1)) for blend in {ranker.blend for ranker in rankers}}
            for position, ranker in enumerate(rankers):
                found = hits(ranker.choice(history) * weights[ranker.blend], history, truth, TUNING_DEPTH)
                gains[position] += found.sum(axis=0) @ discounts(found.shape[1])
        return rankers[int(gains.argmax())]

    def ranker(rank: int, multiple: float) -> Ranker:
        # With a penalty under 1, rounding error would let an item predict itself.
        return spectrum.ranker(rank, max(1.0, multiple * float(spectrum.eigenvalues[rank - 1])), USUAL_BLEND)

    # Tuning one setting at a time takes half the trials of a grid, and ranks as well.
    rank = len(best([ranker(rank, USUAL_PENALTY) for rank in RANKS if rank <= min(rated.shape)]).shrinkage)
    winner = best([ranker(rank, multiple) for multiple in PENALTIES])
    winner = best([replace(winner, blend=blend) for blend in BLENDS])
    return Spectrum(ratings.matrix(), rank, seed).ranker(rank, winner.penalty, winner.blend)


def best_items(scores: np.ndarray, histories: sparse.csr_array, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `n` best items and their scores, best first. Items already rated come last, with -inf."""
    scores[histories.nonzero()] = -np.inf
    n = min(n, scores.shape[1])
    # Finding each row's nth score is several times quicker than finding where its best scores are.
    nth = np.partition(scores, -n, axis=1)[:, -n, None]
    rows, items = np.divmod(np.flatnonzero(scores >= nth), scores.shape[1])
    counts = np.bincount(rows, minlength=len(scores))
    starts = counts.cumsum() - counts
    candidates = np.full((len(scores), counts.max()), -np.inf, scores.dtype)
    candidates[rows, np.arange(len(rows)) - starts[rows]] = scores[rows, items]
    items = items[starts[:, None] + np.argsort(-candidates, axis=1, kind="stable")[:, :n]]
    return items, np.take_along_axis(scores, items, 1)


def hits(scores: np.ndarray, histories: sparse.csr_array, truth: np.ndarray, n: int) -> np.ndarray:
    """Whether each place of each user's list holds an item that is marked in `truth`."""
    return np.take_along_axis(truth, best_items(scores, histories, n)[0], 1)


def discounts(n: int) -> np.ndarray:
    return 1 / np.log2(np.arange(2, n + 2))


def some_users(ratings: Ratings, most: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(np.unique(ratings.users))[:most]


def blocks(users: np.ndarray, width: int) -> Iterator[np.ndarray]:
    size = max(1, BLOCK_CELLS // width)
    return (users[start : start + size] for start in range(0, len(users), size))
