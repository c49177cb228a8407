"""Plants one fault in a clean table. Each function returns the changed columns and target."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from trynext.problem.target import detect_task

Planted: TypeAlias = tuple[pd.DataFrame, pd.Series]
Plant: TypeAlias = Callable[[pd.DataFrame, pd.Series, np.random.Generator], Planted]


def _is_number(y: pd.Series) -> bool:
    return detect_task(y) == "regression"


def _numbers(y: pd.Series) -> np.ndarray:
    return y.to_numpy(dtype=float) if _is_number(y) else pd.factorize(y, sort=True)[0].astype(float)


def _unit(y: pd.Series) -> float:
    return float(y.std()) if _is_number(y) else 1.0


def noisy_copy(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    return X.assign(extra=_numbers(y) + rng.normal(0, rng.uniform(0.02, 0.2) * _unit(y), len(y))), y


def monotone_copy(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    return X.assign(extra=np.exp(-(_numbers(y) / _unit(y) + rng.normal(0, 0.05, len(y))))), y


def recoding(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    """A status for each class, wrong in 3% of the rows; or the band that a quantity falls in."""
    if _is_number(y):
        return X.assign(extra=pd.qcut(y, 5, duplicates="drop").astype(str)), y
    codes = np.where(rng.random(len(y)) < 0.03, rng.permutation(_numbers(y)), _numbers(y))
    return X.assign(extra=[f"status {code:.0f}" for code in codes]), y


def missingness(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    """An amount that is filled in for most rows of the rarest class, or for the top third of a quantity."""
    filled = y > y.quantile(2 / 3) if _is_number(y) else (y == y.value_counts().idxmin()) & (rng.random(len(y)) < 0.8)
    return X.assign(extra=np.where(filled, rng.gamma(2, 30, len(y)), np.nan)), y


def difference(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    other = rng.normal(0, 4 * _numbers(y).std(), len(y))
    return X.assign(extra=_numbers(y) + other, other=other), y


def ratio(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    other = rng.lognormal(0, 1.5, len(y))
    return X.assign(extra=(_numbers(y) + (not _is_number(y))) * other, other=other), y


def copies(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    again = rng.choice(len(y), int(rng.uniform(0.1, 0.5) * len(y)))
    return _at(X, y, rng.permutation(np.concatenate([np.arange(len(y)), again])))


def groups(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    """Individuals with about eight rows each. Half of them are pushed one way, and half the other."""
    people = rng.integers(len(y) // 8, size=len(y))
    name = rng.choice(["patient_id", "device", "extra"])
    codes = people if rng.random() < 0.5 else [f"A{code:04}" for code in people]
    return X.assign(**{name: codes}), _pushed(y, rng.normal(size=len(y))[people], rng)


def time(X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> Planted:
    """Rows spread over two years, with a push on the target that wanders from day to day."""
    days = np.sort(rng.integers(730, size=len(y)))
    walk = rng.normal(size=730).cumsum()
    X, y = _at(X, y, rng.permutation(len(y)))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    return X.assign(extra=dates), _pushed(y, ((walk - walk.mean()) / walk.std())[days], rng)


def _pushed(y: pd.Series, push: np.ndarray, rng: np.random.Generator) -> pd.Series:
    if _is_number(y):
        return y + push * y.std()
    counts = y.value_counts()
    pushed = np.where(push > 0, counts.index[0], counts.index[-1])
    return pd.Series(np.where(rng.random(len(y)) < np.abs(push), pushed, y), name=y.name)


def _at(X: pd.DataFrame, y: pd.Series, rows: np.ndarray) -> Planted:
    return X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True)


FAULTS: list[tuple[str, Plant]] = [
    *(("leak", plant) for plant in (noisy_copy, monotone_copy, recoding, missingness, difference, ratio)),
    ("duplicates", copies),
    ("group_leak", groups),
    ("time_leak", time),
]
