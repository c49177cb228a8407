"""Bayesian matrix factorization by Gibbs sampling (Salakhutdinov and Mnih, 2008).

A standardized rating is user bias + item bias + user factors · item factors + noise. Each user and each item has one
vector, its bias and then its factors. The prior on those vectors is learned with them, which sets the regularization.
Its mean depends on traits that say who rated what, since the choice of what to rate already shows a taste.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from trynext.tasks.recommend.ratings import Ratings

# The ratings are handled in tiles of this many users and items, which bounds the memory for normal equations.
TILE = 16_384
# The noise variance is estimated on this many ratings, which gives it to about 1%.
NOISE_SAMPLE = 20_000
# A floor on the noise, as a share of the ratings' variance. Without noise the equations would be singular.
LEAST_NOISE = 0.005
# Ridge penalty on the weights from traits, which have unit variance, to the prior's mean.
TRAIT_PENALTY = 20.0
# Spread of a new factor, small enough to leave the fit so far undisturbed.
FRESH_SPREAD = 0.15


@dataclass
class Side:
    """The users or the items, with the latest draw of their vectors and of their prior."""

    tiles: list[list[tuple[sparse.csr_array, sparse.csr_array]]]
    traits: np.ndarray
    vectors: np.ndarray
    expected: np.ndarray
    weights: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array, traits: np.ndarray) -> "Side":
        rows, columns = (range(0, size, TILE) for size in matrix.shape)
        bands = (matrix[row : row + TILE] for row in rows)
        tiles = [[_with_pattern(band[:, column : column + TILE]) for column in columns] for band in bands]
        start = np.zeros((matrix.shape[0], 1), np.float32)
        return cls(tiles, traits, start, start, np.zeros((traits.shape[1], 1)), np.eye(1))

    @cached_property
    def _regression(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the traits' Gram matrix, and a root of that inverse. No draw changes them."""
        gram = self.traits.T @ self.traits + TRAIT_PENALTY * np.eye(self.traits.shape[1])
        root = np.linalg.inv(np.linalg.cholesky(gram)).T
        return root @ root.T, root

    def draw_prior(self, rng: np.random.Generator) -> None:
        """Draw the normal-Wishart posterior of the regression from traits to vectors."""
        count, width = self.vectors.shape
        inverse, spread = self._regression
        vectors = self.vectors.astype(float)
        moments = self.traits.T @ vectors
        weights = inverse @ moments
        scatter = vectors.T @ vectors - weights.T @ moments + np.eye(width)
        bartlett = rng.standard_normal((width, width))
        bartlett[_triangle(width)[::-1]] = 0
        np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(count + width - np.arange(width))))
        root = np.linalg.cholesky(np.linalg.inv(scatter)) @ bartlett
        jitter = spread @ rng.standard_normal(weights.shape)
        self.precision, self.weights = root @ root.T, weights + jitter @ np.linalg.inv(root)

    def draw_vectors(self, other: np.ndarray, noise: float, rng: np.random.Generator) -> None:
        """Draw every vector given the other side's: one small Bayesian ridge regression each."""
        penalty = (noise * self.precision).astype(np.float32)
        prior_term = (self.traits @ (self.weights @ penalty)).astype(np.float32)
        draws = []
        for row, band in zip(range(0, len(prior_term), TILE), self.tiles, strict=True):
            gram, moments = _normal_equations(band, other)
            jitter = noise**0.5 * rng.standard_normal(moments.shape, np.float32)
            gram += penalty[:, :, None]
            draws.append(_solve(gram, moments + prior_term[row : row + TILE].T, jitter))
        self.expected, self.vectors = (np.ascontiguousarray(each.T) for each in np.concatenate(draws, axis=2))


class Chain:
    """A Gibbs chain over standardized ratings. A given `regularization` replaces the learned spread of the factors."""

    def __init__(
        self, ratings: Ratings, traits: tuple[np.ndarray, np.ndarray], regularization: float | None, seed: int
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.regularization = regularization
        self.ratings = ratings
        self.sample = ratings.split(1.0, NOISE_SAMPLE, self.rng)[1]
        matrix = ratings.matrix(ratings.values)
        self.users, self.items = Side.of(matrix, traits[0]), Side.of(matrix.T.tocsr(), traits[1])
        self.noise = 1.0

    def grow(self, factors: int) -> None:
        """Add factors along the strongest patterns in what is still unexplained, which spares a long burn-in."""
        extra = factors + 1 - self.users.vectors.shape[1]
        if not extra:
            return
        rest = self.ratings.values - paired(self.users.vectors, self.items.vectors, self.ratings)
        seed = int(self.rng.integers(2**31))
        left, _, right = randomized_svd(self.ratings.matrix(rest), extra, n_iter=3, random_state=seed)
        for side, directions in ((self.users, left), (self.items, right.T)):
            fresh = FRESH_SPREAD * len(directions) ** 0.5 * directions
            side.vectors = np.hstack([side.vectors, fresh], dtype=np.float32)

    def sweep(self) -> None:
        for side, other in ((self.items, self.users), (self.users, self.items)):
            side.draw_prior(self.rng)
            if self.regularization is not None:
                bias = side.precision[0, 0]
                side.precision = np.diag([bias] + [self.regularization / self.noise] * (len(side.precision) - 1))
            side.draw_vectors(other.vectors, self.noise, self.rng)
        rest = self.sample.values - paired(self.users.vectors, self.items.vectors, self.sample)
        self.noise = max(LEAST_NOISE, float(rest @ rest + 1) / self.rng.chisquare(len(rest) + 1))


def paired(users: np.ndarray, items: np.ndarray, pairs: Ratings) -> np.ndarray:
    """The standardized rating that these vectors give each pair."""
    result = np.empty(len(pairs), np.float32)
    for start in range(0, len(pairs), TILE):
        part = slice(start, start + TILE)
        left, right = users.take(pairs.users[part], axis=0), items.take(pairs.items[part], axis=0)
        result[part] = left[:, 0] + right[:, 0] + np.einsum("ij,ij->i", left[:, 1:], right[:, 1:])
    return result


@cache
def _triangle(width: int) -> tuple[np.ndarray, np.ndarray]:
    return np.tril_indices(width)


def _with_pattern(tile: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    return tile, sparse.csr_array((np.ones_like(tile.data), tile.indices, tile.indptr), shape=tile.shape)


def _normal_equations(
    band: list[tuple[sparse.csr_array, sparse.csr_array]], other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The lower triangle of each row's Gram matrix, and its moments, with the rows on the last axis.

    One sparse product sums the outer products for all rows. The other side's bias is included as a last column,
    which gives the term that subtracts it from the ratings.
    """
    width = other.shape[1]
    lower, upper = _triangle(width + 1)
    sums = moments = np.zeros((), np.float32)
    for start, (values, pattern) in zip(range(0, len(other), TILE), band, strict=True):
        design = other[start : start + TILE].take(np.arange(width + 1) % width, axis=1)
        design[:, 0] = 1
        sums = sums + pattern @ (design.take(lower, axis=1) * design.take(upper, axis=1))
        moments = moments + values @ design[:, :width]
    gram = np.zeros((width + 1, width + 1, len(sums)), np.float32)
    gram[lower, upper] = sums.T
    return gram[:width, :width], moments.T - gram[width, :width]


def _solve(gram: np.ndarray, moments: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """Each system's solution, and a draw around it, by a Cholesky factorization that overwrites `gram`.

    The loops run over the few factors and NumPy over the many systems, which is several times faster than LAPACK
    called on each.
    """
    width = len(gram)
    for j in range(width):
        gram[j:, j] -= np.einsum("ikn,kn->in", gram[j:, :j], gram[j, :j])
        gram[j:, j] /= np.sqrt(gram[j, j])
        moments[j] = (moments[j] - np.einsum("kn,kn->n", gram[j, :j], moments[:j])) / gram[j, j]
    both = np.array([moments, moments + jitter])
    for j in reversed(range(width)):
        both[:, j] = (both[:, j] - np.einsum("kn,skn->sn", gram[j + 1 :, j], both[:, j + 1 :])) / gram[j, j]
    return both
