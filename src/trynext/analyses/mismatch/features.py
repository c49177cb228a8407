"""Both sides' columns, and a model's predictions, as plain matrices for the quick models."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.extmath import randomized_svd

from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.histograms import joined, labels_of
from trynext.analyses.mismatch.sample import Sample
from trynext.data.column_names import names_time
from trynext.data.convert import to_numbers, to_texts
from trynext.data.frames import stacked
from trynext.data.schema import Kind, kind_of
from trynext.problem.dataset import Dataset
from trynext.problem.prediction import Prediction

# Of a wider table, only this many columns are looked at: those that go most with the predictions.
MAX_COLUMNS = 100
LEAST_PROBABILITY = 1e-3
# Numbers are clipped this many standard deviations from the mean, so that a few wild ones decide nothing.
_CLIP = 6
# Rarer labels of a category are pooled.
_MIN_LEVEL_ROWS = 10
# Texts and sparse matrices are reduced to this many singular vectors.
_COMPONENTS = 12
_WORDS = HashingVectorizer(n_features=2**12, alternate_sign=False)


def floats(column: pd.Series) -> np.ndarray:
    """The numbers of a column. A cell that is not a finite number is NaN."""
    values = to_numbers(column, coerce=True)
    return np.where(np.isfinite(values), values, np.nan)


def beliefs_of(prediction: Prediction, classes: int) -> np.ndarray:
    """Class probabilities, or the nearest thing that the model gives."""
    if prediction.probabilities is not None:
        return prediction.probabilities.astype(float)
    if prediction.margins is not None:
        return expit(2 * np.outer(prediction.margins, [-1, 1]))
    return np.eye(classes)[prediction.values]


def output_of(prediction: Prediction, classes: int) -> np.ndarray:
    """One number for each row: the predicted value, or the log-odds of the second class or of the predicted one."""
    if not classes:
        return prediction.values.astype(float)
    probability = beliefs_of(prediction, classes)[np.arange(len(prediction.values)), focus_of(prediction, classes)]
    return logit(np.clip(probability, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def focus_of(prediction: Prediction, classes: int) -> np.ndarray:
    """For each row, the class that `output_of` speaks of."""
    return np.ones_like(prediction.values) if classes == 2 else prediction.values


class MatrixEncoder:
    """A column of the matrix for each number or category, and several for a text. `sources` names where each is from.

    Ids, groups, weights and dates are left out, since they are bound to differ. A category's labels are numbered from
    both sides together, so that rare ones do not give a row's side away.
    """

    def __init__(self, data: Dataset, earlier: Sample, later: Sample) -> None:
        self.kinds: dict[Any, Kind] = {}
        self._encode: dict[Any, Callable[[pd.Series], np.ndarray]] = {}
        self._project = _projection(stacked(earlier.X, later.X)) if sparse.issparse(earlier.X) else None
        classes = len(data.target.classes)
        outputs = [
            rankdata(side.prediction.values if classes > 2 else output_of(side.prediction, classes)) / len(side)
            for side in (earlier, later)
        ]
        for name, kind in kinds_of(data).items():
            kind = kind_of(later.frame[name]) if kind == Kind.CONSTANT else kind
            if kind == Kind.NUMBER and names_time(name) and _runs_on(earlier.frame[name], later.frame[name]):
                continue
            if name not in data.roles.values() and kind in (Kind.NUMBER, Kind.CATEGORY, Kind.TEXT):
                self.kinds[name] = kind
                self._encode[name] = _encoding(kind, earlier.frame[name], later.frame[name], np.concatenate(outputs))
        blocks = {name: encode(earlier.frame[name]).reshape(len(earlier), -1) for name, encode in self._encode.items()}
        if len(blocks) > MAX_COLUMNS:
            ties = {name: np.abs((outputs[0] - 0.5) @ np.nan_to_num(block)).max() for name, block in blocks.items()}
            self.kinds = {name: self.kinds[name] for name in sorted(ties, key=lambda name: -ties[name])[:MAX_COLUMNS]}
        self.sources = [name for name in self.kinds for _ in range(blocks[name].shape[1])]

    @property
    def is_whole(self) -> bool:
        """Whether the matrix holds about all that a model can see. It holds only a sketch of texts and sparse rows."""
        return bool(self.kinds) and Kind.TEXT not in self.kinds.values() and len(self.kinds) < MAX_COLUMNS

    def __call__(self, sample: Sample) -> np.ndarray:
        if self._project:
            return self._project(sample.X)
        blocks = [self._encode[name](sample.frame[name]) for name in self.kinds]
        return np.column_stack([np.empty((len(sample), 0)), *blocks])

    def without(self, matrix: np.ndarray, columns: Any) -> np.ndarray:
        return np.delete(matrix, [at for at, name in enumerate(self.sources) if name in columns], axis=1)


def _runs_on(before: pd.Series, after: pd.Series) -> bool:
    """Whether the later values begin about where the earlier ones end, as those of a count of days do."""
    first, last = np.fmin.reduce(floats(before)), np.fmax.reduce(floats(before))
    return bool(0 <= np.fmin.reduce(floats(after)) - last <= last - first + 1)


def standardizer(reference: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    known = reference[~np.isnan(reference)]
    center, spread = (known.mean(), known.std() or 1) if len(known) else (0, 1)
    return lambda values: np.clip((values - center) / spread, -_CLIP, _CLIP)


def _encoding(kind: Kind, before: pd.Series, after: pd.Series, outputs: np.ndarray) -> Callable[..., np.ndarray]:
    if kind == Kind.NUMBER:
        standardize = standardizer(floats(before))
        return lambda column: standardize(floats(column))
    if kind == Kind.TEXT:
        project = _projection(_WORDS.transform(to_texts(joined(before, after))))
        standardize = standardizer(_lengths(before))
        return lambda texts: np.column_stack([standardize(_lengths(texts)), project(_WORDS.transform(to_texts(texts)))])
    # Labels are put in the order of their mean prediction, which suits both a line and a tree.
    levels = pd.Series(outputs).groupby(labels_of(joined(before, after))).agg(["mean", "size"])
    order = levels["mean"][levels["size"] >= _MIN_LEVEL_ROWS].rank(method="first")
    places = 3 * (order - order.mean()) / max(1, len(order))
    return lambda column: places.reindex(labels_of(column)).to_numpy(dtype=float)


def _lengths(column: pd.Series) -> np.ndarray:
    return np.log1p(to_texts(column).str.len().to_numpy(dtype=float))


def _projection(matrix: Any) -> Callable[[Any], np.ndarray]:
    matrix = sparse.csr_matrix(matrix, dtype=float, copy=True)
    matrix.data = np.nan_to_num(matrix.data)
    directions = randomized_svd(matrix, min(_COMPONENTS, *matrix.shape), n_iter=2, random_state=0)[2].T
    scores = matrix @ directions
    center, spread = scores.mean(axis=0), scores.std(axis=0) + 1e-12
    return lambda rows: np.clip((rows @ directions - center) / spread, -_CLIP, _CLIP)
