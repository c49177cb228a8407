"""Reads the target: is it classes or a number, and which class is the one of interest?"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import to_numbers, to_texts
from trynext.data.schema import holds_durations
from trynext.errors import InputError, did_you_mean
from trynext.problem.options import Task

MAX_CLASSES = 1_000
# The first rows of a long target are checked before all of it is converted.
FIRST_ROWS = 100_000
# Whole numbers with more values than this are taken for a quantity.
MAX_CLASS_CODES = 30
# Whole numbers whose counts rise to one peak and fall to this share of it are grades or counts, not class codes.
THIN_TAIL = 0.1


def as_vector(values: Any, name: str) -> np.ndarray:
    """One value for each row, with None or NaN where it is missing, whatever container held them."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if (
        isinstance(values, pd.Series | pd.Index)
        and isinstance(values.dtype, pd.ArrowDtype)
        and values.dtype.type in (list, dict)
    ):
        values = values.to_numpy(dtype=object)
    if isinstance(values, pd.Series | pd.Index) and not isinstance(values.dtype, np.dtype):
        # Rows share one Python object for each distinct value. Arrow's own conversion makes one for each row, and
        # aborts the process if memory runs out.
        codes, levels = pd.factorize(values)
        values = np.append(levels.to_numpy(dtype=object), [None])[codes]
    vector = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise InputError(f"{name} must have one value for each row, but its shape is {vector.shape}. Pass one column.")
    return _narrowed(vector)


def as_target(y: Any, name: str = "the target") -> np.ndarray:
    """As `as_vector`, in types that models take: decimals as floats, durations as days, bytes and intervals as text."""
    values = as_vector(y, "y")
    if values.dtype.kind in "biuf":
        return values
    column = pd.Series(values, name=name, dtype=object if values.dtype.kind in "OSU" else None)
    cells = pd.api.types.infer_dtype(column)
    if cells in ("decimal", "complex") or holds_durations(column):
        return to_numbers(column)
    if cells.startswith(("mixed", "unknown")) and len(several := column[column.map(pd.api.types.is_list_like)]):
        raise InputError(
            f"{_title(name)} has several labels in one cell, such as {several.iloc[0]}. Give one label for each row, "
            "or make a yes-or-no target for each label and run them one at a time."
        )
    if cells in ("bytes", "interval", "period"):
        return to_texts(column).mask(column.isna()).to_numpy(dtype=object)
    return values


def target_with_gaps(y: Any, name: str = "the target") -> np.ndarray:
    """As `as_target`, for rows that may lack a label. A blank text is a missing one, as it is in a file."""
    values = as_target(y, name)
    if values.dtype.kind not in "OU":
        return values
    if not any(blank := [isinstance(each, str) and not each.strip() for each in values.tolist()]):
        return values
    values = values.astype(object)
    values[blank] = None
    return _narrowed(values)


def check_aligned(X: Any, values: Any, name: str) -> None:
    """Rows are paired by position, so refuse pandas indexes which show that only one side was sorted or shuffled."""
    if not (isinstance(X, pd.DataFrame | pd.Series) and isinstance(values, pd.DataFrame | pd.Series)):
        return
    ours, theirs = X.index, values.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    codes = ours.append(theirs).factorize(use_na_sentinel=False)[0].reshape(2, -1)
    moved = int((codes[0] != codes[1]).sum())
    if moved and np.array_equal(*np.sort(codes)):
        raise InputError(
            f"The index of {name} holds the same labels as that of its rows, but {moved:,} of {len(ours):,} are in "
            "another place, so rows would get the values of other rows. Reorder it with .loc[X.index], or pass "
            ".to_numpy() if the order is right as it is."
        )


def _narrowed(vector: np.ndarray) -> np.ndarray:
    """An array of objects in a numeric type, if they are all numbers."""
    if vector.dtype != object or pd.api.types.infer_dtype(vector) == "string":
        return vector
    return np.asarray(pd.Series(vector).infer_objects())


def check_start(y: Any, task: Task | None, name: str) -> None:
    """Refuse a long target of words that its first rows rule out, before all of it is converted."""
    if not isinstance(y, pd.Series) or len(y) <= FIRST_ROWS or y.dtype.kind not in "OU":
        return
    start = target_with_gaps(y.iloc[:FIRST_ROWS], name)
    start = start[~pd.isna(start)]
    if task == "regression":
        _numbers(start, name)
    elif start.dtype == object and (classes := len(pd.unique(start))) > MAX_CLASSES:
        raise _too_many(name, classes, f"its first {FIRST_ROWS:,}")


def _too_many(name: str, classes: int, rows: str) -> InputError:
    return InputError(
        f"{_title(name)} has {classes:,} different values in {rows} rows, too many to be classes (the limit is "
        f"{MAX_CLASSES:,}, with two rows each on average). Choose another target, merge rare classes, "
        "or make it a number."
    )


def detect_task(y: Any) -> Task:
    """Words, two values, and a few evenly used whole numbers are classes. Everything else is a quantity."""
    values = target_with_gaps(y, str(getattr(y, "name", None) or "the target"))
    values = _narrowed(values[~pd.isna(values)])
    if values.dtype.kind not in "iuf" or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return "classification"
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= 2:
        return "classification"
    if len(levels) > MAX_CLASS_CODES or np.median(counts) < 3 or (levels != np.round(levels)).any():
        return "regression"
    numbered = levels[0] in (-1, 0, 1) and levels[-1] - levels[0] == len(levels) - 1
    # A count that is mostly zero has gaps among its larger values. Class codes skip one number at most.
    tally = len(levels) >= 5 and levels[0] == 0 and 2 * counts[0] > len(values) and levels[-1] > len(levels)
    return "regression" if tally or _is_peaked(counts) or (len(levels) > 10 and not numbered) else "classification"


def _is_peaked(counts: np.ndarray) -> bool:
    peak = int(counts.argmax())
    # On the square-root scale a count's noise is about a half, so a reversal of less than 1 is only chance.
    slopes = np.diff(np.sqrt(counts))
    one_peak = (slopes[:peak] > -1).all() and (slopes[peak:] < 1).all()
    return bool(len(counts) >= 5 and one_peak and counts.min() <= THIN_TAIL * counts.max())


@dataclass(frozen=True)
class Target:
    """`labels` are as the user gave them. `values` are the numbers to predict, or positions in `classes`."""

    task: Task
    labels: np.ndarray
    values: np.ndarray
    classes: np.ndarray
    positive: int | None = None
    name: str = "the target"

    @classmethod
    def of(cls, labels: np.ndarray, task: Task, positive: Any = None, name: str = "the target") -> "Target":
        labels = _narrowed(labels)
        if len(pd.unique(labels)) == 1:
            raise InputError(
                f'{_title(name)} has only one value, "{labels[0]}", so there is nothing to learn. '
                "Choose a target that varies."
            )
        if task == "regression":
            values = _numbers(labels, name)
            # A PyTorch model needs its target in single precision, if that is how it was given.
            return cls(task, labels if labels.dtype == np.float32 else values, values, np.empty(0), None, name)
        if labels.dtype == object and len(set(map(type, labels))) > 1:
            labels = labels.astype(str).astype(object)
        elif labels.dtype.kind == "f" and (labels != np.round(labels)).any():
            if len(np.unique(labels)) > MAX_CLASS_CODES:
                raise InputError(f"{_title(name)} holds measurements, not classes. Use a regression model.")
            labels = labels.astype(str).astype(object)
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) > MAX_CLASSES or (len(labels) >= 20 and len(classes) > len(labels) / 2):
            raise _too_many(name, len(classes), f"{len(labels):,}")
        return cls(task, labels, codes, classes, positive_class(classes, np.bincount(codes), positive), name)

    def at(self, rows: np.ndarray) -> "Target":
        return Target(self.task, self.labels[rows], self.values[rows], self.classes, self.positive, self.name)

    def encode(self, labels: Any) -> np.ndarray:
        """Labels as positions in `classes`, with -1 for a label that is not among them."""
        labels = np.asarray(labels).ravel()
        return self._index.get_indexer(pd.Index(labels.astype(self.classes.dtype), dtype=self._index.dtype))

    @cached_property
    def _index(self) -> pd.Index:
        # Without a type, pandas would convert words to its own strings on every call.
        return pd.Index(self.classes, dtype=object if self.classes.dtype.kind in "OU" else None)


def places_in(classes: np.ndarray, labels: Iterable[Any]) -> np.ndarray:
    """The class that each label names, as a value or else as text, so that 1, "1" and "1.0" agree. -1 for none."""
    spellings: list[Callable[[Any], Any]] = [
        lambda label: label if np.isscalar(label) else str(label),
        str,
        lambda label: str(label).casefold().removesuffix(".0"),
    ]
    known = [(spell, {spell(label): place for place, label in [*enumerate(classes)][::-1]}) for spell in spellings]
    return np.array([next((by[spell(each)] for spell, by in known if spell(each) in by), -1) for each in labels], int)


def positive_class(classes: np.ndarray, counts: np.ndarray, named: Any = None) -> int | None:
    """The position of the class of interest: the one named, else 1 or True, else the rarer of two."""
    if named is not None:
        if (place := int(places_in(classes, [named])[0])) < 0:
            raise InputError(f'The positive class "{named}" is not among the labels. {did_you_mean(named, classes)}')
        return place
    if len(classes) != 2:
        return None
    if classes.dtype.kind in "biuf" and classes[0] in (0, -1) and classes[1] == 1:
        return 1
    return 0 if counts[0] < counts[1] else 1


def _numbers(labels: np.ndarray, name: str) -> np.ndarray:
    values = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(dtype=float)
    bad = ~np.isfinite(values)
    if bad.any():
        raise InputError(
            f'{_title(name)} must hold finite numbers for regression, but it holds "{labels[bad][0]}". '
            "Correct that value, or use a classifier if these are classes."
        )
    return values


def _title(name: str) -> str:
    return "The target" if name == "the target" else f'The target "{name}"'
