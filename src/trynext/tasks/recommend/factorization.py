"""The model that predicts ratings, and how its number of factors is chosen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from trynext.tasks.recommend.gibbs import Chain, paired
from trynext.tasks.recommend.ratings import Ratings
from trynext.tasks.space import moments

# The numbers of factors to try. The cost of a Gibbs sweep grows with their square.
FACTORS = (0, 2, 4, 8, 16, 32)
# Two factors may fail to help by luck, so the search never stops before this many.
ALWAYS_TRIED = 4
# More factors must lower the held-out RMSE by this share to be worth their time, and by more than its standard error.
WORTHWHILE = 0.004
BURN_IN = 4
# The final fit averages this many times the draws of a trial.
FINAL_EFFORT = 4
# The prior's mean depends on this many singular vectors of the who-rated-what matrix.
TRAITS = 24
# The constant trait is large so that the ridge penalty leaves the intercept almost free.
INTERCEPT = 10.0
# Page's approximation of the normal CDF: the logistic function of 1.5976 z + 0.070566 z³. It is within 0.0002, and five
# times as quick. z is clipped so that the exponential cannot overflow.
CDF_LINEAR = 1.5976
CDF_CUBIC = 0.070566
MAX_Z = 9.0


@dataclass(frozen=True)
class Factorization:
    """The posterior mean vector of each user and item: a bias, then the factors, in standardized units of rating.

    The last row of `users` and of `items` stands for one that was never seen.
    """

    users: np.ndarray
    items: np.ndarray
    user_covariance: np.ndarray
    noise: float
    regularization: float
    mean: float
    spread: float
    lowest: float
    highest: float

    @property
    def factors(self) -> int:
        return self.users.shape[1] - 1

    def predict(self, pairs: Ratings) -> np.ndarray:
        return self.on_scale(paired(self.users, self.items, pairs))

    def knowing_only(self, ratings: Ratings) -> "Factorization":
        """The same, with each user and item that has none of these `ratings` predicted as a newcomer."""
        sides = []
        for vectors, positions in ((self.users, ratings.users), (self.items, ratings.items)):
            known, places = np.unique(positions, return_inverse=True)
            rows = np.full(len(vectors), len(known))
            rows[known] = np.arange(len(known))
            sides.append(_with_newcomer(vectors[known], places)[rows])
        return replace(self, users=sides[0], items=sides[1])

    def rmse(self, ratings: Ratings) -> float:
        return float(np.sqrt(np.mean((self.predict(ratings) - ratings.values) ** 2)))

    def on_scale(self, standardized: np.ndarray) -> np.ndarray:
        return np.clip(self.mean + self.spread * standardized.astype(float), self.lowest, self.highest)

    def for_all_items(self, vectors: np.ndarray) -> np.ndarray:
        """The standardized rating of every item by each of these users."""
        return vectors[:, :1] + self.items[:-1, 0] + vectors[:, 1:] @ self.items[:-1, 1:].T

    def liking(self, vectors: np.ndarray, cut: float) -> np.ndarray:
        """The log of the chance that each of these users rates each item above `cut`."""
        z = ((cut - self.mean) / self.spread - self.for_all_items(vectors)) / self.noise**0.5
        z = z.clip(-MAX_Z, MAX_Z)
        return -np.log(1 + np.exp(z * (CDF_LINEAR + CDF_CUBIC * z * z)))

    def fold_in(self, items: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A new person's vector, as one row: the posterior mean given their ratings, with known users as the prior."""
        design = np.column_stack([np.ones(len(items)), self.items[items, 1:]])
        rest = (values - self.mean) / self.spread - self.items[items, 0] - design @ self.users[-1]
        penalty = self.noise * np.linalg.inv(self.user_covariance)
        shift = np.linalg.solve(design.T @ design + penalty, design.T @ rest)
        return (self.users[-1] + shift).astype(np.float32)[None]


class Fitter:
    """Fits one set of ratings with any number of factors."""

    def __init__(self, ratings: Ratings, regularization: float | None, seed: int) -> None:
        self.ratings = ratings
        self.mean, self.spread = float(ratings.values.mean()), float(ratings.values.std()) or 1.0
        standardized = replace(ratings, values=((ratings.values - self.mean) / self.spread).astype(np.float32))
        self.chain = Chain(standardized, _traits(ratings.matrix(), seed), regularization, seed)
        # With millions of ratings the draws hardly differ, and each is slow.
        self.draws = int(np.clip(2e7 / len(ratings), 3, 10))

    def grown_to(self, factors: int) -> Factorization:
        self.chain.grow(factors)
        return self._average(self.draws)

    def continued_from(self, start: Factorization, effort: int) -> Factorization:
        self.chain.users.vectors, self.chain.items.vectors = start.users[:-1], start.items[:-1]
        self.chain.noise = start.noise
        return self._average(effort * self.draws)

    def _average(self, draws: int) -> Factorization:
        """Average the vectors over `draws` sweeps.

        In theory it is the predictions that should be averaged, since factors can rotate between draws. They rotate so
        slowly that averaging the vectors predicts as well.
        """
        chain = self.chain
        for _ in range(BURN_IN):
            chain.sweep()
        users, items, noise = np.zeros_like(chain.users.vectors), np.zeros_like(chain.items.vectors), 0.0
        for _ in range(draws):
            chain.sweep()
            users += chain.users.expected / draws
            items += chain.items.expected / draws
            noise += chain.noise / draws
        variances = [np.diag(np.linalg.inv(side.precision))[1:] for side in (chain.users, chain.items)]
        return Factorization(
            users=_with_newcomer(users, self.ratings.users),
            items=_with_newcomer(items, self.ratings.items),
            user_covariance=np.cov(users.T) + np.linalg.inv(chain.users.precision) / 2,
            noise=noise,
            regularization=noise / float(np.sqrt(variances[0] * variances[1]).mean()) if len(variances[0]) else 0.0,
            mean=self.mean,
            spread=self.spread,
            lowest=float(self.ratings.values.min()),
            highest=float(self.ratings.values.max()),
        )


def search_factors(fitter: Fitter, held: Ratings, factors: int | None) -> tuple[Factorization, list[tuple]]:
    """Double the factors while that helps on held-out ratings, or until there are as many as were asked for.

    Returns the chosen fit, and the factors, training RMSE and held-out RMSE of each one tried.
    """
    most = min(FACTORS[-1], min(held.shape) - 1) if factors is None else factors
    steps = [step for step in FACTORS if step < most] + [most]
    tried, chosen, least = [], None, np.empty(0)
    for step in steps:
        factorization = fitter.grown_to(step)
        squares = (factorization.predict(held) - held.values) ** 2
        tried.append((step, factorization.rmse(fitter.ratings), float(squares.mean() ** 0.5)))
        if factors is not None or chosen is None or _is_better(squares, least):
            chosen, least = factorization, squares
        elif step >= ALWAYS_TRIED:
            break
    assert chosen is not None
    return chosen, tried


def _is_better(squares: np.ndarray, before: np.ndarray) -> bool:
    """Whether the gain is worthwhile and above its standard error, as on few ratings it could be chance."""
    gains = before - squares
    worthwhile = squares.mean() < before.mean() * (1 - WORTHWHILE) ** 2
    return bool(worthwhile and gains.mean() > gains.std() / len(gains) ** 0.5)


def _with_newcomer(vectors: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Append a vector for an unseen user or item: a mean that favors those with few ratings, who are most like it."""
    weights = 1 / (1 + np.bincount(positions, minlength=len(vectors)))
    return np.vstack([vectors, weights @ vectors / weights.sum()], dtype=np.float32)


def _traits(rated: sparse.csr_array, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """For users and for items: how many ratings each has, and its direction in the who-rated-what matrix."""
    counts = rated.sum(axis=1), rated.sum(axis=0)
    damped = normalize(rated) @ sparse.diags_array(np.maximum(counts[1], 1) ** -0.25)
    left, sizes, right = randomized_svd(damped, TRAITS, n_iter=3, random_state=seed)
    users, items = (
        # Rounded, so that where everyone rated the same items, floating-point noise is not taken for a direction.
        np.column_stack([np.log1p(number), normalize(side * sizes * (number > 0)[:, None]).round(3)]).astype(float)
        for number, side in zip(counts, (left, right.T), strict=True)
    )
    return _with_intercept(users), _with_intercept(items)


def _with_intercept(traits: np.ndarray) -> np.ndarray:
    mean, deviation = moments(traits)
    return np.column_stack([np.full(len(traits), INTERCEPT), (traits - mean) / np.where(deviation > 0, deviation, 1)])
