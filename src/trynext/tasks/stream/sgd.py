"""Linear and logistic regression by gradient descent, at several learning rates side by side."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from trynext.errors import InputError
from trynext.models.descent import BLOWN_UP
from trynext.solvers.logistic import chances
from trynext.tasks.stream.order import tally
from trynext.tasks.stream.rows import Rows
from trynext.tasks.stream.scaling import Scaling
from trynext.tasks.stream.vocabulary import Vocabulary

# A log loss bends less than a squared error, and far less where a class is rare, so it takes longer steps.
RATES_FOR_NUMBERS, RATES_FOR_CLASSES = 4.0 ** np.arange(-5, 2), 4.0 ** np.arange(-4, 4)
# Beside a rate that the user fixed, these multiples of it run too, to show whether another would do better.
TRIED_BESIDE = np.array([1 / 64, 1 / 16, 1 / 4, 1, 4])
# A batch is this share of the rows so far: a short file gets many steps, and a long one gets fast ones.
BATCH_SHARE, MIN_BATCH, MAX_BATCH = 1 / 128, 2, 1_024
# The race is judged on about this share of the rows so far, and on no more than this many.
MEMORY_SHARE, MAX_MEMORY = 0.25, 20_000
# In a run of the common class the boldest rate wins. So the race also spans this many rows of the other classes.
RARE_ROWS = 50
# Within a step, the leader gives way if it costs this many times the best, after this many rows.
OVERTAKEN, MIN_JUDGED = 2.0, 4
# A token in one row of n steps √n times as far, as in AdaGrad, up to this limit.
MAX_BOOST = 64.0
# New tokens get their own weights until each rate has this many. Late classes may then multiply them, up to a limit.
ROOM, MAX_WEIGHTS = 2**19, 2**22
# With up to this many tokens in a step, dense products are faster than sparse ones.
DENSE_TOKENS = 150
# A spread that grows faster than this in a step had not been seen yet, and its weight should not grow with it.
MAX_RESCALING = 1.5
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

    def guess(self, numbers: np.ndarray, tokens: sparse.csr_array, roughly: bool = False) -> np.ndarray:
        """A number for each row, or a probability for each row and class. `roughly` does not cut off wild values."""
        first, values = 1 + numbers.shape[1], None
        if roughly:
            slopes = self.weights[1:first] * self.scaling.factors[:, None]
            values = numbers @ slopes + (self.weights[0] - self.scaling.means @ slopes)
        if values is None or np.isnan(values.sum()):
            values = self.weights[0] + self.scaling.standardize(numbers) @ self.weights[1:first]
        if tokens.nnz:
            values += self.vocabulary.columns(tokens, self.vocabulary.size) @ self.weights[first:]
        return _by_class(chances(values.T)[0], self.classes) if self.classes else values[:, 0]


@dataclass
class Race:
    """Every rate learns from every batch. The one with the lowest recent cost on rows not yet learned predicts.

    `weights` is indexed by feature, rate and output. `presence` is each token's sum of squares, and `counts` has the
    rows of each class. `pace` is the number of rows that sets the size of a batch.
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
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    rows: int = 0
    pace: int = 0
    classes: int = 0
    probabilistic = True

    @classmethod
    def of(cls, classify: bool, width: int, rate: float | None, batch_size: int | None) -> "Race":
        rates = (RATES_FOR_CLASSES if classify else RATES_FOR_NUMBERS) if rate is None else rate * TRIED_BESIDE
        leader = (len(rates) - 1) // 2 if rate is None else int(np.flatnonzero(TRIED_BESIDE == 1)[0])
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
        before, self.scaling = self.scaling, self.scaling.after(rows.numbers)
        if not self.classify:
            self._carry_over(before)
        self._grow(rows, classes)
        X, features, boosts = self._design(rows)
        if not self.rows and not self.classify:
            self.weights[0] = rows.y.mean()
        with np.errstate(over="ignore", invalid="ignore"):
            guesses, costs = self._descend(X, features, boosts, rows.y)
            self.rows, self.pace = self.rows + len(rows), self.pace + len(rows)
            self.counts = tally(self.counts, rows.y) if self.classify else self.counts
            self._judge(costs, len(rows), age, repeated)
            return _by_class(chances(guesses)[0], classes) if self.classify else guesses[0]

    def _carry_over(self, before: Scaling) -> None:
        """Move the weights so that the new scaling changes no guess, as it would at every step for a row counter.

        This also extends a false trend. Squared errors pull that back at once; the bounded slope of a log loss cannot.
        """
        old, new = before.spreads, self.scaling.spreads
        steady = np.flatnonzero((old > 0) & (new < MAX_RESCALING * old))
        shifts = (self.scaling.means - before.means)[steady] / old[steady]
        with np.errstate(over="ignore", invalid="ignore"):
            self.weights[0] += np.tensordot(shifts, self.weights[1 + steady], 1)
            self.weights[1 + steady] *= (new[steady] / old[steady])[:, None, None]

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
        # Single precision is plenty for a probability, and its exponential is several times as fast.
        X = np.empty((len(rows), first + len(used) * dense), np.float32 if self.classify else float, order="F")
        X[:, 0] = 1
        self.scaling.standardize(rows.numbers, out=X[:, 1:first])
        if len(used):
            places = np.cumsum(presence > 0, dtype=np.int32) - 1
            parts = tokens.data.astype(X.dtype), places[tokens.indices], tokens.indptr
            tokens = sparse.csr_array(parts, (len(rows), len(used)))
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
        size = self.batch_size or min(max(int(BATCH_SHARE * self.pace), MIN_BATCH), MAX_BATCH)
        weights = self.weights[features].reshape(len(features), -1).astype(X.dtype)
        steps = np.outer(boosts / size, np.repeat(self.rates, outputs)).astype(X.dtype)
        truth = (y == np.arange(outputs)[:, None] + (outputs == 1)).astype(X.dtype) if self.classify else y[None]
        guesses, costs = np.empty(truth.shape), np.zeros(racers)
        for start in range(0, len(y), size):
            batch, wanted = X[start : start + size], truth[:, start : start + size]
            values = np.ascontiguousarray(weights.T @ batch.T).reshape(racers, outputs, -1)
            guesses[:, start : start + size] = values[self.leader]
            if self.classify:
                costs -= values.reshape(racers, -1) @ wanted.ravel()
                values, normalizers = chances(values)
                costs += normalizers.sum(axis=1)
            misses = (values - wanted).reshape(racers * outputs, -1)
            if not self.classify:
                costs += np.einsum("ij,ij->i", misses, misses)
                # A fast rate can run away within a step, so it does not keep the lead until the step's end.
                if not (self.fixed or costs[self.leader] <= OVERTAKEN * np.fmin.reduce(costs) or start < MIN_JUDGED):
                    self.leader = int(np.nan_to_num(costs, nan=np.inf).argmin())
            gradient = batch.T @ misses.T
            gradient *= steps
            weights -= gradient
        self.weights[features] = weights.reshape(-1, racers, outputs)
        return guesses, np.nan_to_num(costs / len(y), nan=np.inf, posinf=np.inf)

    def _judge(self, costs: np.ndarray, rows: int, age: int, repeated: bool) -> None:
        rare = self.rows - self.counts.max(initial=0)
        memory = max(min(MEMORY_SHARE * age, MAX_MEMORY), min(age, RARE_ROWS * self.rows / max(rare, 1)))
        self.costs = self.costs + rows / (rows + memory) * (costs - self.costs) if age else costs
        self.costs[np.isnan(self.costs)] = np.inf
        if self.fixed:
            return
        self.leader = int(self.costs.argmin())
        # A slower rate settles best from where a faster one has got to. On repeated rows, that is only memorizing.
        behind = np.arange(len(costs)) < self.leader * (rare >= RARE_ROWS and not repeated)
        blown = ~(self.costs <= BLOWN_UP * self.costs[self.leader])
        self.weights[:, behind | blown] = self.weights[:, [self.leader]]
        self.costs[behind] = self.costs[self.leader]
        self.costs[blown] = BLOWN_UP**0.5 * self.costs[self.leader] + np.finfo(float).tiny


def _by_class(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """From a row for each output to a column for each class."""
    if classes == 1:
        return np.ones((probabilities.shape[1], 1))
    return (np.concatenate([1 - probabilities, probabilities]) if classes == 2 else probabilities).T
