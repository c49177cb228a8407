"""Finds ratios and differences of columns that say more than the columns do one by one."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from trynext.data.convert import to_numbers
from trynext.data.frames import Features
from trynext.models.base import FrameTransformer, NeedsTarget
from trynext.models.relevance import target_columns

SEARCHED_COLUMNS = 12
SEARCHED_ROWS = 2_000
_BINS = 8
# Among a hundred pairs, chance alone brings one to an F statistic of about 3.5.
MIN_F = 5.0
# Only columns of about the same spread are likely to share a unit, which a difference needs.
_SAME_UNIT = 3.0


class Ratios(FrameTransformer, NeedsTarget):
    """Add ratios and differences, such as "rooms / households", that explain what single columns do not.

    Parameters
    ----------
    most : int, default 4
        The most columns to add.
    ignore : list of column names, optional
        Columns that take no part.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from trynext.models import Ratios
    >>> X = pd.DataFrame(np.random.default_rng(0).uniform([50, 1], [500, 9], (900, 2)), columns=["price", "rooms"])
    >>> Ratios(most=1).fit(X, np.sin(X.price / X.rooms / 30)).names()
    ['price / rooms']
    """

    def __init__(self, most: int = 4, ignore: Sequence[Any] = ()) -> None:
        self.most = most
        self.ignore = ignore

    def fit(self, X: Features, y: Any) -> Self:
        frame = self._training_frame(X)
        rows = np.random.default_rng(0).permutation(len(frame))[:SEARCHED_ROWS]
        sample = frame.iloc[rows].drop(columns=list(self.ignore), errors="ignore").select_dtypes("number")
        sample = pd.DataFrame({name: to_numbers(column) for name, column in sample.items()}, sample.index)
        sample = sample.loc[:, sample.nunique() > _BINS]
        residuals = target_columns(y)[rows]
        single = {name: _binned(column.to_numpy()) for name, column in sample.items()}
        single = dict(sorted(single.items(), key=lambda item: -_f_statistic(item[1], residuals))[:SEARCHED_COLUMNS])
        # Two rounds of backfitting remove what the single columns explain.
        for bins in [*single.values()] * 2:
            residuals = residuals - _means(bins, residuals)[bins]
        pairs = {pair: _binned(_combined(sample, *pair)) for pair in _pairs(sample[list(single)])}
        self.pairs_: list[tuple[Any, str, Any]] = []
        while pairs and len(self.pairs_) < self.most:
            best = max(pairs, key=lambda pair: _f_statistic(pairs[pair], residuals))
            if _f_statistic(bins := pairs.pop(best), residuals) < MIN_F:
                break
            self.pairs_.append(best)
            residuals = residuals - _means(bins, residuals)[bins]
        # A ratio explodes where its denominator is small, so it is held to the range seen in training.
        self.ranges_ = [np.nanquantile(_combined(sample, *pair), [0.01, 0.99]) for pair in self.pairs_]
        return self

    def transform(self, X: Features) -> Any:
        frame = self._new_frame(X)
        added = {
            name: np.nan_to_num(np.clip(_combined(frame, *pair), *limits), nan=limits.mean())
            for name, pair, limits in zip(self.names(), self.pairs_, self.ranges_, strict=True)
        }
        joined = pd.concat([frame, pd.DataFrame(added, index=frame.index)], axis=1)
        return joined if all(isinstance(name, str) for name in frame.columns) else joined.to_numpy()

    def names(self) -> list[str]:
        return [" ".join(part if isinstance(part, str) else f"x{part}" for part in pair) for pair in self.pairs_]


def _pairs(sample: pd.DataFrame) -> list[tuple[Any, str, Any]]:
    spread, size, positive = sample.std(), sample.abs().median(), (sample.min() >= 0) & (sample.median() > 0)
    pairs = []
    for pair in combinations(sample.columns, 2):
        small, large = sorted(pair, key=size.__getitem__)
        if positive[small] and positive[large]:
            pairs.append((large, "/", small))
        if spread[small] / _SAME_UNIT < spread[large] < spread[small] * _SAME_UNIT:
            pairs.append((large, "-", small))
    return pairs


def _combined(frame: pd.DataFrame, first: Any, operator: str, second: Any) -> np.ndarray:
    top, bottom = (to_numbers(frame[name]) for name in (first, second))
    with np.errstate(all="ignore"):
        values = top / bottom if operator == "/" else top - bottom
    return np.where(np.isfinite(values), values, np.nan)


def _binned(values: np.ndarray) -> np.ndarray:
    """Each value's quantile bin. Missing values fall in the last."""
    ordered = np.sort(values)
    return np.searchsorted(ordered[len(values) * np.arange(1, _BINS) // _BINS], values)


def _means(bins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(bins, target, _BINS) for target in targets.T])
    return sums / np.maximum(np.bincount(bins, minlength=_BINS), 1)[:, None]


def _f_statistic(bins: np.ndarray, targets: np.ndarray) -> float:
    """About the F statistic of a one-way ANOVA of the centered targets by bin."""
    explained = np.bincount(bins, minlength=_BINS) @ (_means(bins, targets) ** 2).sum(axis=1)
    return float(explained / (_BINS - 1) / max((targets**2).sum() / len(targets), 1e-12))
