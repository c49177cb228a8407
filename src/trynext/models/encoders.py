"""How each kind of column becomes numbers. `Columns` picks the encoders and joins what they give."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from trynext.data.convert import (
    NO_END_YEAR,
    NO_START_YEAR,
    date_order_of,
    positions_in,
    to_labels,
    to_numbers,
    to_texts,
    to_times,
    to_vectors,
    zone_of,
)
from trynext.data.schema import holds_lists
from trynext.data.words import needs_splitting
from trynext.models.tokenizer import Tokenizer

MAX_LEVELS = 32
# Smoothing for target encoding: a level's mean is pulled toward the overall mean as if by this many more rows.
PRIOR_ROWS = 10
_INNER_FOLDS = 5
_CYCLES = {"month": range(1, 13), "weekday": range(7), "hour": range(24)}


class Numbers:
    """Median imputation with a missing-value indicator, and standard scaling. Constant columns are left out."""

    def __init__(self, scale: bool) -> None:
        self.scale = scale

    def fit(self, values: np.ndarray) -> "Numbers":
        missing = ~np.isfinite(values)
        self.flagged = np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0))
        # Sorting all columns at once is several times faster than a median of each.
        ordered, present = np.sort(np.where(missing, np.inf, values), axis=0), (~missing).sum(axis=0)
        middle = np.take_along_axis(ordered, np.array([(present - 1) // 2, present // 2]), axis=0)
        self.fill = np.where(present, middle.mean(axis=0), 0.0)
        filled = np.where(missing, self.fill, values) if missing.any() else values
        self.kept = np.flatnonzero(np.ptp(filled, axis=0) > 0)
        self.center = filled.mean(axis=0)[self.kept] if self.scale else np.zeros(len(self.kept))
        self.spread = filled.std(axis=0)[self.kept] if self.scale else np.ones(len(self.kept))
        return self

    def transform(self, values: np.ndarray) -> np.ndarray:
        missing = ~np.isfinite(values)
        scaled = (np.where(missing, self.fill, values) if missing.any() else values)[:, self.kept]
        scaled -= self.center
        scaled /= self.spread
        return np.hstack([scaled, missing[:, self.flagged]]) if len(self.flagged) else scaled

    def origins(self) -> list[int]:
        """For each output column, the position of the input column that it came from."""
        return [*self.kept.tolist(), *self.flagged.tolist()]

    def names(self, given: list[str]) -> list[str]:
        return [given[index] for index in self.kept] + [f"{given[index]} is missing" for index in self.flagged]


class Categories:
    """One-hot encoding of the commonest levels, and also target encoding if there are more than `MAX_LEVELS`."""

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        codes, labels = to_labels(column)
        self.levels, merged = np.unique(labels, return_inverse=True)
        self.levels, codes = self.levels.tolist(), merged[codes]
        counts = np.bincount(codes, minlength=len(self.levels))
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        # Two levels need only one column. A level of one row gets none where target encoding stands in.
        self.flags = common[1:] if len(counts) == 2 else common[counts[common] > (len(counts) > MAX_LEVELS)]
        self.means = np.zeros((len(counts) + 1, 0))
        held_out = np.zeros((len(codes), 0))
        if targets is not None and len(counts) > MAX_LEVELS:
            self.means = self._means(codes, targets)
            # Cross fitting: each fold is encoded from the others, so that no row's features hold its own target.
            folds = np.random.default_rng(0).permutation(len(codes)) % _INNER_FOLDS
            held_out = np.empty_like(targets)
            for fold in range(_INNER_FOLDS):
                inside = folds == fold
                held_out[inside] = self._means(codes[~inside], targets[~inside])[codes[inside]]
        return np.hstack([codes[:, None] == self.flags, held_out])

    def _means(self, codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each level's smoothed mean of the centered `targets`, and a last row of zeros for unseen levels.

        This is the formula of scikit-learn's `TargetEncoder(smooth=PRIOR_ROWS)`. No way to seed that class's own cross
        fitting works from version 1.7 to 1.10, and fitting it once for each fold doubled the time of a linear model's
        learning curve (0.41 s to 0.84 s, for 2,000 rows with three columns of 200 levels).
        """
        size = len(self.levels) + 1
        sums = np.column_stack([np.bincount(codes, target, size) for target in targets.T])
        return sums / (np.bincount(codes, minlength=size)[:, None] + PRIOR_ROWS)

    def transform(self, column: pd.Series) -> np.ndarray:
        codes, labels = to_labels(column)
        codes = positions_in(self.levels, labels)[codes]
        return np.hstack([codes[:, None] == self.flags, self.means[codes]])

    def names(self, name: str) -> list[str]:
        flags = [f"{name} is {self.levels[index] or 'missing'}" for index in self.flags]
        return flags + [f"{name}: mean target {index + 1}" for index in range(self.means.shape[1])]


class Dates:
    """The date as a number and as its parts; with `cycles`, also a 0/1 column for each month, weekday and hour.

    The parts are those of the training rows' time zone. An open end such as 9999-12-31 is marked, and has no parts.
    """

    def __init__(self, scale: bool, cycles: bool) -> None:
        self.scale = scale
        self.cycles = cycles
        # A model file of format 1 has neither: it reads a column in that column's own zone, and every date as a date.
        self.zone: str | None = None
        self.marks_open_ends = True

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        self.order = date_order_of(column)
        self.zone = zone_of(column, self.order)
        parts = self._parts(column)
        self.parts = list(parts)
        self.numbers = Numbers(self.scale).fit(values := np.column_stack(list(parts.values())))
        return self.numbers.transform(values)

    def transform(self, column: pd.Series) -> np.ndarray:
        return self.numbers.transform(np.column_stack(list(self._parts(column).values())))

    def _parts(self, column: pd.Series) -> dict[str, np.ndarray]:
        dates, marks = to_times(column, self.order, self.zone), {}
        if self.marks_open_ends:
            marks["is open-ended"] = dates.dt.year.isin([NO_START_YEAR, NO_END_YEAR])
            dates = dates.mask(marks["is open-ended"])
        parts = {part: getattr(dates.dt, part) for part in ("month", "day", "day_of_year", "hour")}
        parts["weekday"] = dates.dt.day_of_week
        for part, levels in _CYCLES.items() if self.cycles else ():
            parts |= {f"{part} is {level}": parts[part] == level for level in levels}
        return {name: to_numbers(values) for name, values in ({"days": dates} | parts | marks).items()}

    def names(self, name: str) -> list[str]:
        return self.numbers.names([f"{name} {part}" for part in self.parts])


class Vectors:
    """Lists of numbers that all have one length, such as embeddings, as a column for each position."""

    def __init__(self, scale: bool, width: int) -> None:
        self.numbers = Numbers(scale)
        self.width = width

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        values = to_vectors(column, self.width)
        return self.numbers.fit(values).transform(values)

    def transform(self, column: pd.Series) -> np.ndarray:
        return self.numbers.transform(to_vectors(column, self.width))

    def names(self, name: str) -> list[str]:
        return self.numbers.names([f"{name}[{place}]" for place in range(self.width)])


class Words:
    """Free text as a sparse matrix: TF-IDF of the words that are in at least `min_rows` rows, or a given vectorizer."""

    def __init__(self, vectorizer: Any, min_rows: int, column: pd.Series) -> None:
        default = TfidfVectorizer(sublinear_tf=True, min_df=min_rows)
        # scikit-learn's own pattern is quicker, but it loses words of other scripts, and list items of one character.
        if holds_lists(column) or needs_splitting(to_texts(column).tolist()):
            default.set_params(tokenizer=Tokenizer(), token_pattern=None)
        self.vectorizer = default if vectorizer is None else clone(vectorizer)

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> Any:
        try:
            return self.vectorizer.fit_transform(to_texts(column).tolist())
        except ValueError as error:
            # No word is common enough to keep. scikit-learn has no error class for that, only these messages.
            if not any(sign in str(error) for sign in ("terms remain", "empty vocabulary", "min_df")):
                raise
            self.vectorizer = None
            return self.transform(column)

    def transform(self, column: pd.Series) -> Any:
        if self.vectorizer is None:
            return sparse.csr_matrix((len(column), 0))
        return self.vectorizer.transform(to_texts(column).tolist())

    def names(self, name: str) -> list[str]:
        words = [] if self.vectorizer is None else self.vectorizer.get_feature_names_out()
        return [f'{name} has "{word}"' for word in words]
