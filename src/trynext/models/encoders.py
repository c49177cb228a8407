"""How each kind of column becomes numbers. `Columns` picks the encoders and joins what they give."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

from trynext.data.dates import DateOrder, learn_dates, parse_dates

MAX_LEVELS = 32
# A level's mean target is pulled toward the overall mean as if by this many more rows.
PRIOR_ROWS = 10
_INNER_FOLDS = 5
_CYCLES = {"month": range(1, 13), "weekday": range(7), "hour": range(24)}


class Numbers:
    """Gaps become the median and get a flag of their own. Columns that never vary are left out."""

    def __init__(self, scale: bool) -> None:
        self.scale = scale

    def fit(self, values: np.ndarray) -> "Numbers":
        gaps = ~np.isfinite(values)
        self.flagged = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
        # Sorting all columns at once is several times faster than a median of each.
        ordered, present = np.sort(np.where(gaps, np.inf, values), axis=0), (~gaps).sum(axis=0)
        middle = np.take_along_axis(ordered, np.array([(present - 1) // 2, present // 2]), axis=0)
        self.fill = np.where(present, middle.mean(axis=0), 0.0)
        filled = np.where(gaps, self.fill, values) if gaps.any() else values
        self.kept = np.flatnonzero(np.ptp(filled, axis=0) > 0)
        self.center = filled.mean(axis=0)[self.kept] if self.scale else np.zeros(len(self.kept))
        self.spread = filled.std(axis=0)[self.kept] if self.scale else np.ones(len(self.kept))
        return self

    def transform(self, values: np.ndarray) -> np.ndarray:
        gaps = ~np.isfinite(values)
        scaled = (np.where(gaps, self.fill, values) if gaps.any() else values)[:, self.kept]
        scaled -= self.center
        scaled /= self.spread
        return np.hstack([scaled, gaps[:, self.flagged]]) if len(self.flagged) else scaled

    def origins(self) -> list[int]:
        return [*self.kept.tolist(), *self.flagged.tolist()]

    def names(self, given: list[str]) -> list[str]:
        return [given[index] for index in self.kept] + [f"{given[index]} is missing" for index in self.flagged]


class Categories:
    """A 0/1 column for each common level. With more levels than that, also the mean target of each level."""

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        codes, spellings = spelled(column)
        self.levels, merged = np.unique(spellings.astype(object), return_inverse=True)
        self.levels, codes = self.levels.tolist(), merged[codes]
        counts = np.bincount(codes, minlength=len(self.levels))
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        self.flags = common[1:] if len(counts) == 2 else common[counts[common] > (len(counts) > MAX_LEVELS)]
        self.means = np.zeros((len(counts) + 1, 0))
        held_out = np.zeros((len(codes), 0))
        if targets is not None and len(counts) > MAX_LEVELS:
            self.means = self._means(codes, targets)
            # A row's own target must not reach its own features, so each part is encoded from the other parts.
            parts = np.random.default_rng(0).permutation(len(codes)) % _INNER_FOLDS
            held_out = np.empty_like(targets)
            for part in range(_INNER_FOLDS):
                inside = parts == part
                held_out[inside] = self._means(codes[~inside], targets[~inside])[codes[inside]]
        return np.hstack([codes[:, None] == self.flags, held_out])

    def _means(self, codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A row for each level, and a last row of zeros for levels never seen. `targets` are centered."""
        size = len(self.levels) + 1
        sums = np.column_stack([np.bincount(codes, target, size) for target in targets.T])
        return sums / (np.bincount(codes, minlength=size)[:, None] + PRIOR_ROWS)

    def transform(self, column: pd.Series) -> np.ndarray:
        codes, spellings = spelled(column)
        known = {level: index for index, level in enumerate(self.levels)}
        codes = np.array([known.get(spelling, -1) for spelling in spellings], dtype=int)[codes]
        return np.hstack([codes[:, None] == self.flags, self.means[codes]])

    def names(self, name: str) -> list[str]:
        flags = [f"{name} is {self.levels[index] or 'missing'}" for index in self.flags]
        return flags + [f"{name}: mean target {index + 1}" for index in range(self.means.shape[1])]


def spelled(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes and one spelling for each, under which 1, 1.0 and "1" agree and a gap is the empty text."""
    codes, values = column.array.factorize()
    spellings = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in np.asarray(values, dtype=object).tolist()
    ]
    if (codes < 0).any():
        spellings.append("")
    return codes % max(1, len(spellings)), np.array(spellings, dtype=object)


class Dates:
    """The date as a number and as its parts; with `cycles`, also a 0/1 column for each month, weekday and hour."""

    def __init__(self, scale: bool, cycles: bool) -> None:
        self.scale = scale
        self.cycles = cycles

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        self.order: DateOrder = "ymd" if column.dtype.kind == "M" else learn_dates(column) or "ymd"
        parts = self._parts(column)
        self.parts = list(parts)
        self.numbers = Numbers(self.scale).fit(values := np.column_stack(list(parts.values())))
        return self.numbers.transform(values)

    def transform(self, column: pd.Series) -> np.ndarray:
        return self.numbers.transform(np.column_stack(list(self._parts(column).values())))

    def _parts(self, column: pd.Series) -> dict[str, np.ndarray]:
        dates = (column if column.dtype.kind == "M" else parse_dates(column, self.order)).dt.tz_localize(None)
        parts = {"days": (dates - pd.Timestamp(0)).dt.total_seconds() / 86_400}
        parts |= {part: getattr(dates.dt, part) for part in ("month", "day", "day_of_year", "hour")}
        parts["weekday"] = dates.dt.day_of_week
        for part, levels in _CYCLES.items() if self.cycles else ():
            parts |= {f"{part} is {level}": parts[part] == level for level in levels}
        return {name: values.to_numpy(dtype=float, na_value=np.nan) for name, values in parts.items()}

    def names(self, name: str) -> list[str]:
        return self.numbers.names([f"{name} {part}" for part in self.parts])


class Words:
    """Free text as a sparse matrix: TF-IDF of the words that are in at least `min_rows` rows, or a given vectorizer."""

    def __init__(self, vectorizer: Any, min_rows: int) -> None:
        default = TfidfVectorizer(sublinear_tf=True, min_df=min_rows)
        self.vectorizer = default if vectorizer is None else clone(vectorizer)

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> Any:
        try:
            return self.vectorizer.fit_transform(_texts(column))
        except ValueError as error:
            if "terms remain" not in str(error) and "empty vocabulary" not in str(error) and "min_df" not in str(error):
                raise
            self.vectorizer = None
            return self.transform(column)

    def transform(self, column: pd.Series) -> Any:
        return (
            sparse.csr_matrix((len(column), 0))
            if self.vectorizer is None
            else self.vectorizer.transform(_texts(column))
        )

    def names(self, name: str) -> list[str]:
        return (
            []
            if self.vectorizer is None
            else [f'{name} has "{word}"' for word in self.vectorizer.get_feature_names_out()]
        )


def _texts(column: pd.Series) -> list[str]:
    return [str(text) for text in column.to_numpy(dtype=object, na_value="")]
