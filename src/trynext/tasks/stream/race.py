"""Linear and logistic regression by gradient descent, at several learning rates side by side."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from trynext.engine.sums.logistic import chances
from trynext.errors import InputError
from trynext.models.descent import BLOWN_UP
from trynext.tasks.stream.rows import Rows
from trynext.tasks.stream.scaling import Scaling
from trynext.tasks.stream.vocabulary import Vocabulary

RATES = 4.0 ** np.arange(-5, 2)
# Beside a rate that the user fixed, these multiples of it run too, to show whether another would do better.
TRIED_BESIDE = np.array([1 / 64, 1 / 16, 1 / 4, 1, 4])
# A batch is this share of the rows so far: a short file gets many steps, and a long one gets fast ones.
BATCH_SHARE, MIN_BATCH, MAX_BATCH = 1 / 256, 2, 1_024
# The race is judged on about this share of the rows so far, and on no more than this many.
MEMORY_SHARE, MAX_MEMORY = 0.25, 20_000
# Within a step, the leader gives way if it costs this many times the best, after this many rows.
OVERTAKEN, MIN_JUDGED = 2.0, 4
# A token in one row of n steps √n times as far, as in AdaGrad, up to this limit.
MAX_BOOST = 64.0
# New tokens get their own weights until each rate has this many. Late classes may then multiply them, up to a limit.
ROOM, MAX_WEIGHTS = 2**19, 2**22
# With up to this many tokens in a step, dense products are faster than sparse ones.
DENSE_TOKENS = 150
# A spread that grows faster than this in a step had not been seen yet, and its weight should not grow with it.
MAX_RESCALING = 1.25
# A class starts this many times less likely than the average one.
_NEW_CLASS_ODDS = 100


@dataclass(frozen=True)
class Linear:
    """`weights` has a row for the intercept, each number and each token, and a column for each output."""

    scaling: Scaling
    vocabulary: Vocabulary
    weights: np.ndarray
    classes: int
    probabilistic = True

    def guess(self, numbers: np.ndarray, tokens: sparse.csr_array) -> np.ndarray:
        """A number for each row, or a probability for each row and class."""
        first = 1 + numbers.shape[1]
        values = self.weights[0] + self.scaling.standardize(numbers) @ self.weights[1:first]
        if tokens.nnz:
            values += self.vocabulary.columns(tokens, self.vocabulary.size) @ self.weights[first:]
        return _by_class(chances(values.T)[0], self.classes) if self.classes else values[:, 0]


@dataclass
class Race:
    """Every rate learns from every batch. The one with the lowest recent cost on rows not yet learned predicts.

    `weights` is indexed by feature, rate and output. `presence` is each token's sum of squares.
    """

    classify: bool
    batch_size: int | None
    fixed: bool
    rates: np.ndarray
    leader: int
    costs: np.ndarray
    weights: np.ndarray
    scaling: Scaling
    vocabulary: Vocabulary = field(default_factory=Vocabulary.empty)
    presence: np.ndarray = field(default_factory=lambda: np.zeros(0))
    rows: int = 0
    classes: int = 0
    probabilistic = True

    @classmethod
    def of(cls, classify: bool, width: int, rate: float | None, batch_size: int | None) -> "Race":
        rates = RATES.copy() if rate is None else rate * TRIED_BESIDE
        leader = len(rates) // 2 if rate is None else int(np.flatnonzero(TRIED_BESIDE == 1)[0])
        weights = np.zeros((1 + width, len(rates), 1))
        return cls(
            classify, batch_size, rate is not None, rates, leader, np.zeros(len(rates)), weights, Scaling.of(width)
        )

    def fitted(self) -> Linear:
        return Linear(self.scaling, self.vocabulary, self.weights[:, self.leader].copy(), self.classes)

    def learn(self, rows: Rows, classes: int, age: int, repeated: bool) -> np.ndarray:
        """Learn from the rows, and return what was guessed for each before its batch was learned.

        `age` counts the rows that the race may be judged on, and `repeated` rows have been learned before.
        """
        self._rescale(self.scaling.after(rows.numbers))
        self._grow(rows, classes)
        X, features, boosts = self._design(rows)
        if not self.rows and not self.classify:
            self.weights[0] = rows.y.mean()
        with np.errstate(over="ignore", invalid="ignore"):
            guesses, costs = self._descend(X, features, boosts, rows.y)
            self.rows += len(rows)
            self._judge(costs, len(rows) / (len(rows) + min(MEMORY_SHARE * age, MAX_MEMORY)), repeated)
            return _by_class(chances(guesses)[0], classes) if self.classify else guesses[0]

    def _rescale(self, scaling: Scaling) -> None:
        """Move the weights so that the new scaling changes no guess, as it would at every step for a row counter."""
        old, new = self.scaling.spreads, scaling.spreads
        steady = np.flatnonzero((old > 0) & (new < MAX_RESCALING * old))
        shifts = (scaling.means - self.scaling.means)[steady] / old[steady]
        with np.errstate(over="ignore", invalid="ignore"):
            self.weights[0] += np.tensordot(shifts, self.weights[1 + steady], 1)
            self.weights[1 + steady] *= (new[steady] / old[steady])[:, None, None]
        self.scaling = scaling

    def _grow(self, rows: Rows, classes: int) -> None:
        features, racers, outputs = self.weights.shape
        wanted = classes if classes > 2 else 1
        self.vocabulary, self.classes = self.vocabulary.after(rows.tokens, ROOM // wanted), classes
        added = self.vocabulary.size - len(self.presence)
        if (features + added) * wanted > MAX_WEIGHTS:
            raise InputError(
                f"{classes:,} classes and {features + added:,} columns, categories and words need over "
                f"{MAX_WEIGHTS:,} weights. Merge rare classes, leave out columns with --drop, or pass --shuffle."
            )
        if wanted > outputs:
            known = self.weights if outputs > 1 else self.weights * np.array([-0.5, 0.5])
            new = np.repeat(known.mean(axis=2, keepdims=True), wanted - known.shape[2], axis=2)
            new[0] -= np.log(_NEW_CLASS_ODDS) * bool(self.rows)
            self.weights = np.concatenate([known, new], axis=2)
        if added:
            self.weights = np.concatenate([self.weights, np.zeros((added, racers, wanted))])
            self.presence = np.append(self.presence, np.zeros(added))

    def _design(self, rows: Rows) -> tuple[Any, np.ndarray, np.ndarray]:
        """A matrix of just the features that these rows have, which those are, and how far each one steps."""
        first = 1 + rows.numbers.shape[1]
        tokens = self.vocabulary.columns(rows.tokens, self.vocabulary.size) if rows.tokens.nnz else rows.tokens
        presence = np.bincount(tokens.indices, tokens.data**2, self.vocabulary.size)
        self.presence += presence
        used = np.flatnonzero(presence)
        dense = len(used) <= DENSE_TOKENS
        X = np.empty((len(rows), first + len(used) * dense), order="F")
        X[:, 0], X[:, 1:first] = 1, self.scaling.standardize(rows.numbers)
        if len(used):
            places = np.cumsum(presence > 0, dtype=np.int32) - 1
            tokens = sparse.csr_array((tokens.data, places[tokens.indices], tokens.indptr), (len(rows), len(used)))
            if dense:
                tokens.tocsc().toarray(out=X[:, first:])
            else:
                X = sparse.hstack([sparse.csr_array(X), tokens], format="csr")
        boosts = np.minimum(np.sqrt((self.rows + len(rows)) / self.presence[used]), MAX_BOOST)
        return X, np.append(np.arange(first), first + used), np.append(np.ones(first), boosts)

    def _descend(
        self, X: Any, features: np.ndarray, boosts: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The leader's margins, with a row for each output, and each rate's mean cost."""
        _, racers, outputs = self.weights.shape
        size = self.batch_size or min(max(int(BATCH_SHARE * self.rows), MIN_BATCH), MAX_BATCH)
        weights = self.weights[features].reshape(len(features), -1)
        steps = np.outer(boosts / size, np.repeat(self.rates, outputs))
        truth = (y == np.arange(outputs)[:, None] + (outputs == 1)).astype(float) if self.classify else y[None]
        guesses, costs = np.empty(truth.shape), np.zeros(racers)
        for start in range(0, len(y), size):
            batch, wanted = X[start : start + size], truth[:, start : start + size]
            values = np.ascontiguousarray((batch @ weights).T).reshape(racers, outputs, -1)
            guesses[:, start : start + size] = values[self.leader]
            if self.classify:
                costs -= values.reshape(racers, -1) @ wanted.ravel()
                # Single precision is plenty for a noisy step, and its exponential is several times as fast.
                values, normalizers = chances(values.astype(np.float32))
                costs += normalizers.sum(axis=1)
            misses = (values - wanted).reshape(racers * outputs, -1)
            if not self.classify:
                costs += np.einsum("ij,ij->i", misses, misses)
            # A fast rate can run away within a step, so it does not keep the lead until the step's end.
            if not self.fixed and not costs[self.leader] <= OVERTAKEN * np.fmin.reduce(costs) and start >= MIN_JUDGED:
                self.leader = int(np.nan_to_num(costs, nan=np.inf).argmin())
            gradient = batch.T @ misses.T
            gradient *= steps
            weights -= gradient
        self.weights[features] = weights.reshape(-1, racers, outputs)
        return guesses, np.nan_to_num(costs / len(y), nan=np.inf, posinf=np.inf)

    def _judge(self, costs: np.ndarray, share: float, repeated: bool) -> None:
        self.costs = costs if share == 1 else self.costs + share * (costs - self.costs)
        self.costs[np.isnan(self.costs)] = np.inf
        if self.fixed:
            return
        self.leader = int(self.costs.argmin())
        # A slower rate settles best from where a faster one has got to. On repeated rows, that is only memorizing.
        behind = np.arange(len(costs)) < self.leader * (not repeated)
        blown = ~(self.costs <= BLOWN_UP * self.costs[self.leader])
        self.weights[:, behind | blown] = self.weights[:, [self.leader]]
        self.costs[behind] = self.costs[self.leader]
        self.costs[blown] = BLOWN_UP**0.5 * self.costs[self.leader] + np.finfo(float).tiny


def _by_class(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """From a row for each output to a column for each class."""
    if classes == 1:
        return np.ones((probabilities.shape[1], 1))
    return (np.concatenate([1 - probabilities, probabilities]) if classes == 2 else probabilities).T
