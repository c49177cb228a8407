"""The one set of folds that every trial shares."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.target import Target
from trynext.problem.time_index import TimeIndex

FOLDS = 5
# Beyond this many groups, dealing them out at random balances the classes, and the greedy search is slow.
MAX_STRATIFIED_GROUPS = 500

Split: TypeAlias = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Fold:
    train: np.ndarray
    test: np.ndarray


def make_folds(
    cv: Any, X: Any, target: Target, groups: np.ndarray | None, time_index: TimeIndex | None, seed: int
) -> list[Fold]:
    """The user's own splits, read once, or else `cv` folds that respect time, groups and classes."""
    if cv is not None and not isinstance(cv, Integral):
        return _given(cv, X, target, groups)
    wanted = FOLDS if cv is None else int(cv)
    if wanted < 2:
        raise InputError(
            f"cv must be at least 2, not {wanted}. For one fixed split, pass cv=[(train_rows, test_rows)]."
        )
    if time_index is not None:
        return [Fold(*split) for split in _in_time(wanted, time_index, groups, seed)]
    return [Fold(*split) for split in _shuffled(wanted, target, groups, seed)]


def _given(cv: Any, X: Any, target: Target, groups: np.ndarray | None) -> list[Fold]:
    rows = np.arange(len(target.values))
    try:
        with warnings.catch_warnings(action="ignore"):
            splits = cv.split(X, target.labels, groups) if hasattr(cv, "split") else cv
            folds = [Fold(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"cv cannot split these rows: {error}. Pass a number, a splitter, or (train, test) pairs."
        ) from error
    if not folds:
        raise InputError("cv holds no splits. If it is a generator, it has been used up: pass a list or a splitter.")
    return folds


def _shuffled(wanted: int, target: Target, groups: np.ndarray | None, seed: int) -> list[Split]:
    values = target.values
    stratified = target.task == "classification"
    units = len(values) if groups is None else len(np.unique(groups))
    if units < 2:
        raise InputError(
            f"Every row is in the same group, so none can be held out. Choose another column with {keyword('groups')}."
        )
    count = min(wanted, units)
    if stratified:
        # Every test fold needs rows of at least two classes.
        second_largest = int(np.sort(np.bincount(values))[-2])
        if second_largest < 2:
            rare = target.classes[np.bincount(values) == 1][0]
            raise InputError(
                f'The class "{rare}" has only one row, too few to both learn and test it. Add rows of that class.'
            )
        count = min(count, second_largest)
    if groups is None:
        splitter = StratifiedKFold if stratified else KFold
    else:
        splitter = StratifiedGroupKFold if stratified and units <= MAX_STRATIFIED_GROUPS else GroupKFold
    # A class with fewer rows than folds is reported as a finding, not as a warning.
    with warnings.catch_warnings(action="ignore"):
        splits = splitter(count, shuffle=True, random_state=seed).split(values, values, groups)
        return [(train, test) for train, test in splits if len(test)]


def _in_time(wanted: int, time_index: TimeIndex, groups: np.ndarray | None, seed: int) -> Iterator[Split]:
    """Windows are cut between timestamps, since rows that share one would otherwise leak across the cut."""
    stamps = np.unique(time_index.ticks)
    usable = stamps[stamps >= stamps[0] + time_index.horizon]
    if not len(usable):
        raise InputError(
            "The horizon is longer than the data, so no row can be tested. "
            f"Choose a shorter one with {keyword('horizon')}."
        )
    count = min(wanted, len(usable))
    size = max(1, (len(usable) + 1) // (count + 1))
    sides = None if groups is None else np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % count
    for index, window in enumerate(usable[-count * size :].reshape(count, size)):
        train = time_index.ticks <= window[0] - time_index.horizon
        test = (time_index.ticks >= window[0]) & (time_index.ticks <= window[-1])
        if groups is not None and sides is not None:
            # A group with rows on both sides goes to one side at random. Testing all would leave none to train.
            straddling = np.isin(groups, groups[train]) & np.isin(groups, groups[test])
            train &= ~straddling | (sides != index)
            test &= ~straddling | (sides == index)
        if train.any() and test.any():
            yield np.flatnonzero(train), np.flatnonzero(test)


def spread_order(
    rows: np.ndarray, target: Target, groups: np.ndarray | None, time_index: TimeIndex | None, seed: int
) -> np.ndarray:
    """`rows` in an order whose first n are a good sample for any n: recent, of whole groups, or stratified."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    if time_index is not None:
        return rows[np.argsort(-time_index.ticks[rows], kind="stable")]
    if groups is not None:
        rows = rows[np.argsort(rng.permutation(groups.max() + 1)[groups[rows]], kind="stable")]
    if target.task == "regression":
        return rows
    codes = target.values[rows]
    rank = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    place = rank > 0 if groups is not None else rank / np.bincount(codes)[codes]
    return rows[np.argsort(place, kind="stable")]
