"""Finds shuffled folds on data that changes over time, which let a model train on the period that it is tested on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from trynext.analyses.audit.case import Case, CheckResult, Guess, floats_of
from trynext.analyses.audit.reference_models import Response, design_matrix, out_of_fold
from trynext.analyses.audit.suspects import linear_fit
from trynext.analyses.finding import Finding
from trynext.data.column_names import name_words, names_birth, names_time, names_time_or_duration
from trynext.data.schema import Kind
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.folds import FOLDS, Split
from trynext.problem.time_index import TimeIndex, ticks_of

# Shuffling leaks if it removes this share of the error made when training only on earlier rows.
MIN_HIDDEN = 0.12
# An unsorted number with fewer values is a cycle, such as the day of the month, unless it is a year.
MIN_UNSORTED_MOMENTS = 54
# The largest value of each cycle. This tells a cycle with fractions, such as hour 13.25, from a running time.
_CYCLES = {"minute": 60, "hour": 24, "time": 24, "day": 31, "week": 53, "month": 13}
MIN_MOMENTS = 4
MIN_ROWS = 100
_EARLIEST_YEAR, _LATEST_YEAR = 1800, 2200
# Seconds since 1970, and dates written as 20240131, are larger than this.
_EARLIEST_TIMESTAMP = 1e7
_STANDARD_ERRORS = 3.0
_WINDOWS = 4
# Rows are sampled in this many consecutive runs, which keeps both slow drift and the similarity of neighboring rows.
_STRETCHES = 24
_ROWS_A_STRETCH = 125


def check(case: Case) -> CheckResult:
    problem = case.problem
    name, time_index = (
        (problem.roles.get("time"), problem.time_index) if problem.time_index else _likeliest_time_index(case)
    )
    if name in case.keep and time_index is None:
        return CheckResult(remark=f'Not checked, as you keep "{name}".')
    if time_index is None and (gapped := [name for name, ticks in _times(case) if not np.isfinite(ticks).all()]):
        way_out = f"If it is the time of each row, use {keyword('time')}."
        return CheckResult(remark=f'Not checked: "{gapped[0]}" has gaps. {way_out}')
    if time_index is None:
        return CheckResult(remark="No column looks like the time of each row.")
    if all(time_index.ticks[fold.train].max() <= time_index.ticks[fold.test].min() for fold in problem.folds):
        return CheckResult(remark="Every fold is tested on rows that come after its training rows.")
    subject = "time" if name is None else f'"{name}"'
    hidden = _hidden_error(case, time_index.ticks) if problem.rows >= MIN_ROWS else 0.0
    if hidden < MIN_HIDDEN:
        return CheckResult(remark=f"Earlier rows by {subject} predict later ones about as well as shuffled rows do.")
    summary = (
        f"The data changes with {subject}, and the folds mix earlier rows with later ones. On the same test rows, "
        f"a quick model makes clearly less error from shuffled rows than from as many earlier ones."
    )
    roles = problem.roles if name is None else {**problem.roles, "time": name}
    timed = replace(problem, time_index=time_index, roles=roles, own_folds=False)
    in_time = timed.refolded(len(problem.folds) if 1 < len(problem.folds) < FOLDS else FOLDS)
    if problem.time_index is None and _may_be_a_duration(case, name):
        doubt = (
            f'The target rises or falls with "{name}", which may be how long something took, or when it happened. '
            f"If it is when, the folds mix earlier rows with later ones: declare it with {keyword('time', name)}."
        )
        return CheckResult(doubt=doubt, alternative=("With folds in that order", in_time))
    declare = (
        f"Declare it with {keyword('time', name)}. "
        f"If you fill in the past rather than predict ahead, use {keyword('keep', [name])}."
    )
    return CheckResult(
        Finding("time_leak", summary, [] if name is None else [name]),
        in_time,
        way_out="Use a cv that tests on later rows, or leave cv out." if problem.time_index else declare,
        guess=None if problem.time_index else Guess("time", name, problem),
    )


def _likeliest_time_index(case: Case) -> tuple[Any, TimeIndex | None]:
    """The name and index of the time column that the rows are sorted by, or else of the one with most values."""
    found = [(name, ticks) for name, ticks in _times(case) if np.isfinite(ticks).all()]
    sorted_by = [(name, ticks) for name, ticks in found if _is_sorted(ticks)]
    if sorted_by:
        # If the rows are sorted by a coarse time, such as the year, a rising id orders them more finely.
        counters = [name for name in case.kinds if case.kinds[name] == Kind.ID and name in case.numeric]
        rising = [(name, ticks) for name in counters if (np.diff(ticks := floats_of(case.frame[name])) > 0).all()]
        coarse = all(len(np.unique(ticks)) < MIN_UNSORTED_MOMENTS for _, ticks in sorted_by)
        found = sorted_by + (rising if coarse and sorted_by[0][1][0] < sorted_by[0][1][-1] else [])
    name, ticks = max(found, key=lambda each: len(np.unique(each[1])), default=(None, np.empty(0)))
    if name in case.keep or len(np.unique(ticks)) < MIN_MOMENTS:
        return name, None
    return name, TimeIndex.of(case.frame[name].to_numpy() if case.kinds[name] == Kind.DATE else ticks)


def _times(case: Case) -> Iterator[tuple[Any, np.ndarray]]:
    for name, kind in case.kinds.items():
        column = case.frame[name]
        if kind == Kind.DATE and not names_birth(name):
            try:
                yield name, ticks_of(column)[0]
            except InputError:
                # Dates that can be read in two ways have no one order.
                continue
        elif names_time(name) and name in case.numeric:
            ticks = floats_of(column)
            if _are_years(ticks) or _is_sorted(ticks) or _counts_on(name_words(name), ticks):
                yield name, ticks


def _counts_on(words: list[str], ticks: np.ndarray) -> bool:
    """Whether unsorted numbers are points in time, rather than positions in a cycle or durations."""
    # A "time" that starts near zero is a length of time, such as a patient's follow-up.
    lasted = words == ["time"] and ticks.min() < np.ptp(ticks)
    cyclic = ticks.max() <= _CYCLES.get(words[-1], -np.inf)
    return len(np.unique(ticks)) >= MIN_UNSORTED_MOMENTS and not (lasted or cyclic)


def _may_be_a_duration(case: Case, name: Any) -> bool:
    """Whether the column could be a duration that affects the target. Sorted by any cause, data seems to drift."""
    if case.kinds[name] == Kind.DATE or not names_time_or_duration(name):
        return False
    ticks = floats_of(case.frame[name])
    moments, uses = np.unique(ticks, return_counts=True)
    steps = np.diff(moments)
    # Points in time tend to be evenly spaced, with about as many rows at each.
    regular = np.isclose(steps, np.median(steps), rtol=0.01).mean() > 0.9 and uses.std() < uses.mean() / 4
    if regular or _are_years(ticks) or ticks.min() > _EARLIEST_TIMESTAMP:
        return False
    response = Response.of(case.problem.target, np.arange(len(ticks)), ranked=True)
    return response.unexplained(linear_fit(rankdata(ticks), response.values)) < 1 - MIN_HIDDEN / 2


def _are_years(ticks: np.ndarray) -> bool:
    return bool(ticks.min() > _EARLIEST_YEAR and ticks.max() < _LATEST_YEAR)


def _is_sorted(ticks: np.ndarray) -> bool:
    steps = np.diff(ticks)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _hidden_error(case: Case, ticks: np.ndarray) -> float:
    """The share of the error on later rows that vanishes when equally many training rows are drawn from all times."""
    in_order = np.argsort(ticks, kind="stable")
    stretches = np.array_split(in_order[case.has_target[in_order]], _STRETCHES)
    rows = np.concatenate([stretch[:_ROWS_A_STRETCH] for stretch in stretches])
    pairs = list(_paired_splits(case, rows, ticks[rows]))
    if not pairs:
        return 0.0
    matrix, targets = design_matrix(case.features(rows)), Response.of(case.problem.target, rows, ranked=True).values
    tested = np.concatenate([test for (_, test), _ in pairs])
    ahead, among = (
        min(
            (np.square(targets - predicted)[tested].sum(axis=1) for predicted in out_of_fold(matrix, targets, splits)),
            key=np.mean,
        )
        for splits in zip(*pairs, strict=True)
    )
    gain = ahead - among
    return float(gain.mean() / ahead.mean()) if gain.mean() > _STANDARD_ERRORS * gain.std() / len(gain) ** 0.5 else 0.0


def _paired_splits(case: Case, rows: np.ndarray, ticks: np.ndarray) -> Iterator[tuple[Split, Split]]:
    """For each window of time, two splits with the same test rows: one trains on the past, and one on all times."""
    rng, groups = case.rng(), case.problem.groups
    units = np.arange(len(rows)) if groups is None else groups[rows]
    sides = rng.permutation(units.max() + 1)[units] % 2
    windows = np.searchsorted(ticks, ticks) * _WINDOWS // len(rows)
    for window in np.unique(windows)[1:]:
        test = np.flatnonzero((windows == window) & (sides == window % 2))
        allowed = np.flatnonzero(~np.isin(units, units[test]))
        past = allowed[windows[allowed] < window]
        if min(len(past), len(test)) > 1:
            yield (past, test), (rng.choice(allowed, len(past), replace=False), test)
