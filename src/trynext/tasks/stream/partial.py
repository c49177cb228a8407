"""Learning with any estimator that has `partial_fit`."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

from trynext.data.schema import Kind
from trynext.errors import InputError, described
from trynext.tasks.stream.encoding import Encoder
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.scaling import Scaling
from trynext.tasks.stream.vocabulary import Vocabulary

# An estimator's width is fixed by its first batch, so columns are kept for the words and categories still to come.
WORD_COLUMNS = 2**16
CATEGORY_COLUMNS = 2**12
DENSE_COLUMNS = 2**8
# A call of `partial_fit` costs about a millisecond however few rows it gets, so batches grow with the rows seen.
BATCH_SHARE = 1 / 16
MIN_BATCH = 32
MAX_BATCH = 1_024


@dataclass
class PartialFitLearner:
    """Copies of the user's estimator, on standardized numbers followed by `room` columns for tokens.

    `partial_fit` must be told every class at the start. So the first of `estimators` chooses among the `opening`
    classes, and each later class gets a copy that tells it from all earlier ones: nothing learned is thrown away.
    A quantity is standardized by `center` and `spread`.
    """

    template: Any
    classify: bool
    batch_size: int | None
    room: int
    takes_sparse: bool
    takes_negatives: bool
    scaling: Scaling
    vocabulary: Vocabulary = field(default_factory=Vocabulary.empty)
    estimators: list[Any] = field(default_factory=list)
    opening: int = 0
    classes: int = 0
    center: float = 0.0
    spread: float = 1.0
    rows: int = 0

    @classmethod
    def of(
        cls, estimator: Any, classify: bool, encoder: Encoder, first: EncodedRows, batch_size: int | None
    ) -> "PartialFitLearner":
        tags = get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else None
        takes_sparse, kinds = bool(tags and tags.sparse), set(encoder.kinds.values())
        if kinds == {Kind.NUMBER}:
            room = len(encoder.numeric) * bool(first.tokens.nnz)
        else:
            room = DENSE_COLUMNS if not takes_sparse else WORD_COLUMNS if Kind.TEXT in kinds else CATEGORY_COLUMNS
        scaling, signed = Scaling.empty(len(encoder.numeric)), not (tags and tags.positive_only)
        return cls(estimator, classify, batch_size, room, takes_sparse and kinds != {Kind.NUMBER}, signed, scaling)

    @property
    def probabilistic(self) -> bool:
        return hasattr(self.template, "predict_proba")

    def fitted(self) -> "PartialFitLearner":
        return replace(self, estimators=deepcopy(self.estimators))

    def guess(self, numbers: np.ndarray, tokens: sparse.csr_array) -> np.ndarray:
        """A prediction for each row; for classes, a probability or normalized score for each row and class."""
        return self._guess(self._design(numbers, tokens), self.classes)

    def learn(self, rows: EncodedRows, classes: int, age: int, repeated: bool) -> np.ndarray:
        """Learn from the rows, and return what was guessed for each before its batch was learned."""
        self.scaling = self.scaling.after(rows.numbers)
        self.vocabulary = self.vocabulary.after(rows.tokens, self.room)
        if not self.rows:
            self.opening = classes
            self.center, self.spread = float(rows.y.mean()), float(rows.y.std() or abs(rows.y[0]) or 1)
        X, predictions = self._design(rows.numbers, rows.tokens), []
        size = self.batch_size or min(max(int(BATCH_SHARE * self.rows), MIN_BATCH), MAX_BATCH)
        for start in range(0, len(rows), size):
            batch, y = X[start : start + size], rows.y[start : start + size]
            try:
                predictions.append(self._guess(batch, classes))
                self._fit(batch, y)
            except Exception as error:
                raise InputError(
                    f"{type(self.template).__name__} failed after {self.rows:,} rows with {described(error)} "
                    "Check its settings, or use another model."
                ) from error
            self.rows += len(y)
        self.classes = classes
        return np.concatenate(predictions)

    def _design(self, numbers: np.ndarray, tokens: sparse.csr_array) -> Any:
        scaled = self.scaling.standardize(numbers, self.takes_negatives)
        columns = self.vocabulary.columns(tokens, self.room)
        if not self.takes_sparse:
            return np.hstack([scaled, columns.toarray()])
        X = sparse.hstack([sparse.csr_matrix(scaled), sparse.csr_matrix(columns)], format="csr")
        X.sum_duplicates()
        return X

    def _fit(self, X: Any, y: np.ndarray) -> None:
        if not self.classify:
            self._estimator(0).partial_fit(X, (y - self.center) / self.spread)
            return
        codes = y.astype(int)
        if self.opening > 1 and (among := codes < self.opening).any():
            self._estimator(0).partial_fit(X[among], codes[among], classes=np.arange(self.opening))
        for code in range(self.opening, max(codes.max() + 1, self.opening + len(self.estimators) - 1)):
            if (among := codes <= code).any():
                is_new = (codes[among] == code).astype(int)
                self._estimator(1 + code - self.opening).partial_fit(X[among], is_new, classes=np.arange(2))

    def _estimator(self, place: int) -> Any:
        self.estimators += [None] * (place + 1 - len(self.estimators))
        if self.estimators[place] is None:
            self.estimators[place] = clone(self.template, safe=False)
        return self.estimators[place]

    def _guess(self, X: Any, classes: int) -> np.ndarray:
        if not self.classify:
            standard = np.ravel(self.estimators[0].predict(X)) if self.estimators else np.zeros(X.shape[0])
            return self.center + self.spread * standard
        shares = np.zeros((X.shape[0], classes))
        shares[:, : self.opening] = 1 / self.opening
        for place, estimator in enumerate(self.estimators):
            if estimator is not None and not place:
                shares[:, : self.opening] = _shares(estimator, X, self.opening)
            elif estimator is not None:
                odds = _shares(estimator, X, 2)
                shares *= odds[:, :1]
                shares[:, self.opening + place - 1] = odds[:, 1]
        return shares


def _shares(estimator: Any, X: Any, classes: int) -> np.ndarray:
    # Naive Bayes takes the log of zero for a class that it has been told of and has not met.
    with np.errstate(divide="ignore", invalid="ignore"):
        if hasattr(estimator, "predict_proba"):
            return np.nan_to_num(estimator.predict_proba(X), nan=1 / classes)
    if not hasattr(estimator, "decision_function"):
        return np.eye(classes)[np.asarray(estimator.predict(X), dtype=int)]
    values = estimator.decision_function(X)
    values = np.column_stack([-values, values]) if values.ndim == 1 else values
    # Unlike the logistic function, this keeps large margins apart.
    shares = np.pi / 2 + np.arctan(values) + np.finfo(float).tiny
    return shares / shares.sum(axis=1, keepdims=True)
