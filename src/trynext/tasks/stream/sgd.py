"""Linear and logistic regression by gradient descent, at several learning rates side by side."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.descent import DIVERGED
from trynext.solvers.logistic import loss_and_residuals, one_hot, probabilities_of
from trynext.tasks.stream.order import tally
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.scaling import Scaling
from trynext.tasks.stream.vocabulary import Vocabulary

# The learning rates that run side by side. Log loss has less curvature than squared error, so its rates are higher.
RATES_FOR_NUMBERS, RATES_FOR_CLASSES = 4.0 ** np.arange(-5, 2), 4.0 ** np.arange(-4, 4)
# Beside a rate that the user fixed, these multiples of it run too, to show whether another would do better.
TRIED_BESIDE = np.array([1 / 64, 1 / 16, 1 / 4, 1, 4])
# A batch is this share of the rows so far: a short file gets many steps, and a long one gets fast ones.
BATCH_SHARE, MIN_BATCH, MAX_BATCH = 1 / 128, 2, 1_024
# Rates are compared by a moving average of their loss, over this share of the rows so far and at most this many.
MEMORY_SHARE, MAX_MEMORY = 0.25, 20_000
# While only the common class arrives, the highest rate wins. So the average also spans this many rows of other classes.
RARE_ROWS = 50
# The leading rate is replaced at once if its loss is this many times the best, after at least this many rows.
OVERTAKEN, MIN_JUDGED = 2.0, 4
# A token that occurs in one row of n steps √n times as far, as in AdaGrad, up to this limit.
MAX_BOOST = 64.0
# New tokens get their own weights until each rate has this many.
ROOM = 2**19
# Classes that arrive later multiply the weights, up to this limit.
MAX_WEIGHTS = 2**22
# With up to this many tokens in a step, dense products are faster than sparse ones.
DENSE_TOKENS = 150
# If a column's spread grows by more than this factor at once, the old one was wrong, and its weight is not rescaled.
MAX_RESCALING = 1.5
# A new class starts this many times less likely than the average one.
_NEW_CLASS_ODDS = 100


@dataclass(frozen=True)
class LinearModel:
    """`weights` has a row for the intercept, each number and each token, and a column for each output."""

    scaling: Scaling
    vocabulary: Vocabulary
    weights: np.ndarray
    classes: int
    probabilistic = True

    def guess(self, numbers: np.ndarray, tokens: sparse.csr_array, roughly: bool = False) -> np.ndarray:
        """A number for each row, or a probability for each row and class. `roughly` skips clipping outliers."""
        first, values = 1 + numbers.shape[1], None
        if roughly:
            slopes = self.weights[1:first] * self.scaling.factors[:, None]
            values = numbers @ slopes + (self.weights[0] - self.scaling.means @ slopes)
        if values is None or np.isnan(values.sum()):
            values = self.weights[0] + self.scaling.standardize(numbers) @ self.weights[1:first]
        if tokens.nnz:
            values += self.vocabulary.columns(tokens, self.vocabulary.size) @ self.weights[first:]
        return _by_class(probabilities_of(values.T)[0], self.classes) if self.classes else values[:, 0]


@dataclass
class MultiRateSGD:
    """Mini-batch SGD with one model for each learning rate. The `leader`, whose recent loss is lowest, predicts.

    Losses are progressive: each batch is scored before it is learned. `weights` is indexed by feature, rate and output.
    `presence` is each token's sum of squares, as in AdaGrad, and `counts` has the rows of each class. `pace` is the
    number of rows that sets the size of a batch.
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
    def of(cls, classify: bool, width: int, rate: float | None, batch_size: int | None) -> "MultiRateSGD":
        rates = (RATES_FOR_CLASSES if classify else RATES_FOR_NUMBERS) if rate is None else rate * TRIED_BESIDE
        leader = (len(rates) - 1) // 2 if rate is None else int(np.flatnonzero(TRIED_BESIDE == 1)[0])
        weights = np.zeros((1 + width, len(rates), 1))
        return cls(
            classify, batch_size, rate is not None, rates, leader, np.zeros(len(rates)), weights, Scaling.empty(width)
        )

    def fitted(self) -> LinearModel:
        return LinearModel(self.scaling, self.vocabulary, self.weights[:, self.leader].copy(), self.classes)

    def learn(self, rows: EncodedRows, classes: int, age: int, repeated: bool) -> np.ndarray:
        """Learn from the rows, and return what was guessed for each before its batch was learned.

        `age` is how many earlier rows the rates may be compared on. `repeated` rows have been learned before.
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
            return _by_class(probabilities_of(guesses)[0], classes) if self.classify else guesses[0]

    def _carry_over(self, before: Scaling) -> None:
        """Adjust the weights to the new scaling, so that predictions stay the same when a column's mean drifts.

        Only for regression. It can extend a false trend, which squared error corrects at once and log loss, whose
        gradient is bounded, does not.
        """
        old, new = before.spreads, self.scaling.spreads
        steady = np.flatnonzero((old > 0) & (new < MAX_RESCALING * old))
        shifts = (self.scaling.means - before.means)[steady] / old[steady]
        with np.errstate(over="ignore", invalid="ignore"):
            self.weights[0] += np.tensordot(shifts, self.weights[1 + steady], 1)
            self.weights[1 + steady] *= (new[steady] / old[steady])[:, None, None]

    def _grow(self, rows: EncodedRows, classes: int) -> None:
        features, models, outputs = self.weights.shape
        wanted = classes if classes > 2 else 1
        self.vocabulary, self.classes = self.vocabulary.after(rows.tokens, ROOM // wanted), classes
        added = self.vocabulary.size - len(self.presence)
        if (features + added) * wanted > MAX_WEIGHTS:
            raise InputError(
                f"{classes:,} classes and {features + added:,} columns, categories and words need over "
                f"{MAX_WEIGHTS:,} weights. Merge rare classes, leave out columns with {keyword('drop')}, "
                f"or pass {keyword('shuffle', True)}."
            )
        if wanted > outputs:
            known = self.weights if outputs > 1 else self.weights * np.array([-0.5, 0.5])
            new = np.repeat(known.mean(axis=2, keepdims=True), wanted - known.shape[2], axis=2)
            new[0] -= np.log(_NEW_CLASS_ODDS) * bool(self.rows)
            self.weights = np.concatenate([known, new], axis=2)
        if added:
            self.weights = np.concatenate([self.weights, np.zeros((added, models, wanted))])
            self.presence = np.append(self.presence, np.zeros(added))

    def _design(self, rows: EncodedRows) -> tuple[Any, np.ndarray, np.ndarray]:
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
        _, models, outputs = self.weights.shape
        size = self.batch_size or min(max(int(BATCH_SHARE * self.pace), MIN_BATCH), MAX_BATCH)
        weights = self.weights[features].reshape(len(features), -1).astype(X.dtype)
        steps = np.outer(boosts / size, np.repeat(self.rates, outputs)).astype(X.dtype)
        truth = one_hot(y, outputs).astype(X.dtype) if self.classify else y[None]
        guesses, costs = np.empty(truth.shape), np.zeros(models)
        for start in range(0, len(y), size):
            batch, wanted = X[start : start + size], truth[:, start : start + size]
            values = np.ascontiguousarray(weights.T @ batch.T).reshape(models, outputs, -1)
            guesses[:, start : start + size] = values[self.leader]
            if self.classify:
                losses, residuals = loss_and_residuals(values, wanted)
                costs += losses
            else:
                residuals = values[:, 0] - wanted
                costs += np.einsum("ij,ij->i", residuals, residuals)
                # A high rate can diverge within one call, so the leader is checked after every batch.
                if not (self.fixed or costs[self.leader] <= OVERTAKEN * np.fmin.reduce(costs) or start < MIN_JUDGED):
                    self.leader = int(np.nan_to_num(costs, nan=np.inf).argmin())
            gradient = batch.T @ residuals.reshape(models * outputs, -1).T
            gradient *= steps
            weights -= gradient
        self.weights[features] = weights.reshape(-1, models, outputs)
        return guesses, np.nan_to_num(costs / len(y), nan=np.inf, posinf=np.inf)

    def _judge(self, costs: np.ndarray, rows: int, age: int, repeated: bool) -> None:
        rare = self.rows - self.counts.max(initial=0)
        memory = max(min(MEMORY_SHARE * age, MAX_MEMORY), min(age, RARE_ROWS * self.rows / max(rare, 1)))
        self.costs = self.costs + rows / (rows + memory) * (costs - self.costs) if age else costs
        self.costs[np.isnan(self.costs)] = np.inf
        if self.fixed:
            return
        self.leader = int(self.costs.argmin())
        # Lower rates restart from the leader's weights, as in a decaying schedule. On repeated rows that would overfit.
        behind = np.arange(len(costs)) < self.leader * (rare >= RARE_ROWS and not repeated)
        blown = ~(self.costs <= DIVERGED * self.costs[self.leader])
        self.weights[:, behind | blown] = self.weights[:, [self.leader]]
        self.costs[behind] = self.costs[self.leader]
        self.costs[blown] = DIVERGED**0.5 * self.costs[self.leader] + np.finfo(float).tiny


def _by_class(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """From a row for each output to a column for each class."""
    if classes == 1:
        return np.ones((probabilities.shape[1], 1))
    return (np.concatenate([1 - probabilities, probabilities]) if classes == 2 else probabilities).T
