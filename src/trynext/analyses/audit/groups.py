"""Finds a column of individuals, such as patients or devices, whose rows lie on both sides of a split."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.audit.case import Case, CheckResult, Guess, codes_of, floats_of
from trynext.analyses.audit.reference_models import SAMPLE_ROWS, Response, design_matrix, grouped_splits, out_of_fold
from trynext.analyses.audit.resplit import kept_together, linked_sets
from trynext.analyses.finding import Finding
from trynext.data.column_names import names_duration, names_individuals, names_ordinary, names_time
from trynext.data.schema import Kind
from trynext.keywords import keyword
from trynext.problem.problem import Problem
from trynext.problem.stats.clustering import intraclass_correlation

# A column with a name like "patient" needs only enough levels to fill the folds.
MIN_NAMED = 8
# Any other column needs this many levels, none with more than MAX_LEVEL_SHARE of the rows.
MIN_UNNAMED = 30
MAX_LEVEL_SHARE = 0.05
# It must also have few rows for each level, or two other columns with an intraclass correlation of MIN_TRAIT.
FEW_ROWS_EACH = 20
MIN_TRAIT = 0.5
MIN_ROWS_EACH = 1.8
# Groups leak if this share of the error on a new individual is common to all of its rows.
MIN_MEMORIZED = 0.1
# In a quantity, neighboring values have similar mean targets: their autocorrelation is above this. In codes it is not.
MAX_SMOOTHNESS = 0.3
# A quantity has a long tail if at least this share of its values occur once.
MIN_TAIL = 0.1
# A column whose rank correlation with a measurement is above this is a quantity, not a code.
MIN_CORRELATION = 0.5
_MAX_TRAITS = 30
_MAX_CANDIDATES = 3


def check(case: Case) -> CheckResult:
    problem, declared = case.problem, case.given.groups
    if problem.time_index is not None:
        return CheckResult(remark="Not checked: a forecast is meant to learn from each individual's past.")
    if declared is not None:
        candidates = [(problem.roles.get("groups"), declared)]
    else:
        candidates = undeclared(case, case.open_columns)
    for name, codes in [each for each in candidates if _straddle(problem, each[1])][:_MAX_CANDIDATES]:
        if _memorized(case, name, codes) >= MIN_MEMORIZED:
            return _evidence(case, name, codes)
    return CheckResult(remark="No column of people or devices lets a model memorize them across the folds.")


def undeclared(case: Case, names: Iterable[Any]) -> list[tuple[Any, np.ndarray]]:
    """Those of these columns that look like individuals, the likeliest first, each with its codes."""
    found = [(name, codes) for name in names if (codes := _individuals(case, name)) is not None]
    return sorted(found, key=lambda each: (not names_individuals(each[0]), each[1].max()))


def _straddle(problem: Problem, codes: np.ndarray) -> bool:
    seen = [np.isin(codes[fold.test], codes[fold.train]).mean() for fold in problem.folds]
    return float(np.mean(seen)) > MIN_MEMORIZED


def _individuals(case: Case, name: Any) -> np.ndarray | None:
    """The column as codes, if it looks like one of individuals. Each missing value is an individual of its own."""
    column, named = case.frame[name], names_individuals(name)
    if case.kinds[name] not in (Kind.NUMBER, Kind.CATEGORY):
        return None
    if names_ordinary(name) or names_time(name) or names_duration(name):
        return None
    if name in case.numeric and (np.nan_to_num(floats_of(column)) % 1).any():
        return None
    missing = case.is_missing(name) | ~case.has_target
    codes = pd.factorize(pd.Series(codes_of(column)).mask(missing, -1 - np.arange(len(column))))[0]
    sizes = np.bincount(codes)
    too_few = len(sizes) < (MIN_NAMED if named else MIN_UNNAMED)
    if too_few or sizes.mean() < MIN_ROWS_EACH or sizes.max() > len(codes) / 2:
        return None
    if named:
        return codes
    if sizes.max() > MAX_LEVEL_SHARE * len(codes):
        return None
    response = Response.of(case.problem.target, np.flatnonzero(~missing), ranked=True)
    if intraclass_correlation(codes[~missing], response.values) < MIN_MEMORIZED and not _is_panel(case, codes):
        return None
    if name in case.numeric and _is_quantity(case, name, floats_of(column)[~missing], response):
        return None
    # Plain words are categories, however many there are. Individuals have numbers, or codes such as "P017".
    coded = name in case.numeric or column.dropna().head(200).astype(str).str.contains(r"\d").mean() > 0.9
    return codes if (coded and sizes.mean() <= FEW_ROWS_EACH) or _has_traits(case, name, codes) else None


def _is_panel(case: Case, codes: np.ndarray) -> bool:
    """Whether this is panel data: each level is measured once at most of the same times.

    There, a trend over time can hide what an individual's rows have in common.
    """
    times = (codes_of(case.frame[name]) for name, kind in case.kinds.items() if kind == Kind.DATE or names_time(name))
    cells = ((codes * (each.max() + 1) + each, (codes.max() + 1) * (each.max() + 1)) for each in times)
    return any(len(np.unique(filled)) == len(codes) >= size / 2 for filled, size in cells)


def _is_quantity(case: Case, name: Any, numbers: np.ndarray, response: Response) -> bool:
    """Whether an integer column measures something.

    It does if neighboring values have similar targets, or if it has a long tail and either its counts change smoothly
    or it correlates with another measurement.
    """
    levels = pd.DataFrame(response.centered).groupby(numbers)
    sizes = levels.size().to_numpy()
    rises_with_another = (_correlations(case, name).abs() > MIN_CORRELATION).any()
    thins_out = (sizes == 1).mean() >= MIN_TAIL and (
        rises_with_another or _autocorrelation(np.log(sizes)) > MAX_SMOOTHNESS
    )
    return bool(thins_out or _autocorrelation(levels.mean().to_numpy()) > MAX_SMOOTHNESS)


def _correlations(case: Case, name: Any) -> pd.Series:
    """Its rank correlation with each other measurement. Times and ids are left out: codes are often issued in order."""
    others = [other for other, kind in case.kinds.items() if kind == Kind.NUMBER and other != name]
    others = [other for other in others if not (names_time(other) or names_individuals(other))][:_MAX_TRAITS]
    rows = case.frame.iloc[:: max(1, case.problem.rows // SAMPLE_ROWS)]
    numbers = pd.DataFrame({at: floats_of(rows[each]) for at, each in enumerate([name, *others])})
    return numbers.corr("spearman").iloc[0, 1:]


def _autocorrelation(series: np.ndarray) -> float:
    series = series - series.mean(axis=0)
    return float((series[1:] * series[:-1]).sum() / max(np.square(series).sum(), 1e-300))


def _has_traits(case: Case, name: Any, codes: np.ndarray) -> bool:
    """Whether two other columns stay about the same within a level, as a person's sex and height do."""
    others = (case.frame[other] for other in list(case.kinds)[:_MAX_TRAITS] if other != name)
    numbers = (np.nan_to_num(floats_of(each)) if each.name in case.numeric else codes_of(each) for each in others)
    return sum(intraclass_correlation(codes, values[:, None]) >= MIN_TRAIT for values in numbers) >= 2


def _memorized(case: Case, name: Any, codes: np.ndarray) -> float:
    """The intraclass correlation of a reference model's residuals on individuals that it has not seen."""
    problem, rng = case.problem, case.rng()
    rows = rng.permutation(problem.rows)
    if problem.groups is not None and problem.groups is not case.given.groups:
        # The duplicates check has grouped copies of rows. Keep one of each, or they would look like an individual.
        rows = rows[~pd.Series(problem.groups[rows]).duplicated().to_numpy()]
    units = rng.permutation(codes.max() + 1)[codes]
    # Sample by individual, and cap the rows of each so that the sample holds at least MIN_UNNAMED of them.
    rows = rows[pd.Series(units[rows]).groupby(units[rows]).cumcount().to_numpy() < SAMPLE_ROWS // MIN_UNNAMED]
    rows = rows[np.argsort(units[rows], kind="stable")[:SAMPLE_ROWS]]
    units, response = pd.factorize(units[rows])[0], Response.of(problem.target, rows, ranked=True)
    if intraclass_correlation(units, response.values) < MIN_MEMORIZED / 2 and not _is_panel(case, codes):
        return 0.0
    leaving = [] if name is None else [name]
    best = min(
        out_of_fold(design_matrix(case.features(rows, leaving)), response.values, grouped_splits(units)),
        key=response.unexplained,
    )
    return intraclass_correlation(units, response.values - best)


def _evidence(case: Case, name: Any, codes: np.ndarray) -> CheckResult:
    columns, count = [] if name is None else [name], codes.max() + 1
    dropped = columns if case.given.groups is None and len(case.kinds) > 1 else []
    problem = case.without(dropped) if dropped else case.problem
    sets = codes
    if problem.groups is not None:
        firsts = [np.unique(each, return_index=True)[1][each] for each in (codes, problem.groups)]
        merged = linked_sets(np.tile(np.arange(problem.rows), 2), np.concatenate(firsts), problem.rows)
        sets = merged if np.bincount(merged).max() <= problem.rows / 2 else codes
    problem = replace(problem, groups=sets)
    subject = "The groups are" if name is None else f'"{name}" names'
    summary = (
        f"{subject} {count:,} individuals with about {problem.rows / count:.0f} rows each, on both sides of each "
        f"split. Knowing an individual's other rows clearly lowers the error made on a new one."
    )
    declare = (
        f"Declare it with {keyword('groups', name)}. "
        f"If you predict for individuals already seen, use {keyword('keep', [name])}."
    )
    return CheckResult(
        Finding("group_leak", summary, columns),
        kept_together(problem, sets) if problem.own_folds else problem.refolded(max(2, len(problem.folds))),
        dropped,
        way_out=declare if case.given.groups is None else "Use a cv that keeps groups together, or leave cv out.",
        guess=Guess("groups", name, case.problem) if case.given.groups is None else None,
    )
