"""Test rows that differ from the training rows. It needs no test labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import chi2, chi2_contingency

from trynext.analyses.audit.case import Case, CheckResult, floats_of
from trynext.analyses.audit.groups import intraclass_correlation, undeclared
from trynext.analyses.audit.reference_models import SAMPLE_ROWS, Response, design_matrix, out_of_fold
from trynext.analyses.finding import Finding
from trynext.data.column_names import names_individuals, names_time
from trynext.data.frames import Features, as_frame, row_count, take
from trynext.data.schema import Kind, holds_numbers
from trynext.display.blocks import Table
from trynext.display.words import count, listing, number, percent
from trynext.errors import InputError
from trynext.keywords import keyword

# A column has shifted if the total variation distance between its two histograms is at least this.
MIN_SHIFT = 0.1
# The significance level of the chi-squared tests, divided among the columns (Bonferroni).
FALSE_ALARMS = 0.001
# The least AUC with which a model must tell test rows from training rows to count as drift.
MIN_AUC = 0.62
MIN_ROWS = 20
_STANDARD_ERRORS = 4.0
_BINS = 10
_ROWS_A_COLUMN = 20_000


def check(case: Case) -> CheckResult:
    if case.test_X is None:
        return CheckResult()
    if row_count(case.test_X) < MIN_ROWS:
        return CheckResult(remark=f"Not checked: there are fewer than {MIN_ROWS} test rows.")
    column, groups = _groups(case)
    train, test, groups = _comparable(case, column, groups)
    names = [] if sparse.issparse(train) else [name for name in train if case.kinds[name] != Kind.TEXT]
    shifts = [(name, *found) for name in names if (found := _shift(train[name], test[name], groups, len(names)))]
    shifts.sort(key=lambda each: -each[1])
    auc = _adversarial_auc(train, test, groups)
    if not shifts and auc is None:
        return CheckResult(remark="They look like the training rows, column by column and together.")
    parts = [f'"{name}" has {before} in training and {after} in the test rows' for name, _, before, after in shifts[:2]]
    parts += [count(len(shifts) - 2, "more column differs", "more columns differ")] if len(shifts) > 2 else []
    parts += [f"a model tells the two sets apart with AUC {auc:.2f}"] if auc else []
    table = pd.DataFrame(shifts, columns=["column", "rows that moved", "training", "test"])
    only_later = shifts and all(case.kinds[name] == Kind.DATE or names_time(name) for name, *_ in shifts)
    advice = (
        f"To score on later rows, use {keyword('time', shifts[0][0])}."
        if only_later
        else "Check units and sources, or train on rows like them."
    )
    return CheckResult(
        Finding("drift", f"The test rows differ: {listing(parts)}.", [name for name, *_ in shifts]),
        way_out=f"The cross-validated score may not hold on them. {advice}",
        blocks=[Table(table, formats={"rows that moved": ".0%"}, limit=8)] if len(shifts) > 2 else [],
    )


def _groups(case: Case) -> tuple[Any, np.ndarray]:
    """The undeclared column of individuals, if there is one, and each training row's group (by default, its own)."""
    problem = case.problem
    if problem.groups is not None:
        return None, problem.groups
    named = [name for name in case.kinds if names_individuals(name)]
    return next(iter(undeclared(case, named)), (None, np.arange(problem.rows)))


def _comparable(case: Case, column: Any, groups: np.ndarray) -> tuple[Features, Features, np.ndarray]:
    """Samples of the training and test rows, and the former's groups.

    Ids, groups and the time are left out, since they are bound to differ.
    """
    rng, problem = case.rng(), case.problem
    rows, test = (rng.permutation(size)[:_ROWS_A_COLUMN] for size in (problem.rows, row_count(case.test_X)))
    test = take(case.test_X, test)
    if problem.frame is None:
        if test.shape[1] != problem.X.shape[1]:
            raise InputError(
                f"The test set has {test.shape[1]:,} columns, not {problem.X.shape[1]:,}. Give it those of X."
            )
        return take(case.given.X, rows), sparse.csr_matrix(test), groups[rows]
    frame = as_frame(test.toarray() if sparse.issparse(test) else test)
    if not hasattr(test, "columns") and frame.shape[1] == len(problem.columns):
        frame = frame.set_axis(problem.columns, axis=1)
    skipped = (column, problem.roles.get("time"))
    names = [name for name in case.open_columns if case.kinds[name] != Kind.ID and name not in skipped]
    if missing := [name for name in names if name not in frame.columns]:
        raise InputError(f"The test set lacks the column {listing(missing)}. Give it the columns of X.")
    return case.frame.take(rows)[names], frame[names], groups[rows]


def _stacked(train: pd.Series, test: pd.Series) -> pd.Series:
    """Both columns as one. Their dtypes can differ, as when only one file has missing values."""
    if train.dtype == test.dtype:
        return pd.concat([train, test], ignore_index=True)
    cells = [each.astype(object).to_numpy(na_value=np.nan) for each in (train, test)]
    return pd.Series(np.concatenate(cells), dtype=object).infer_objects()


def _shift(train: pd.Series, test: pd.Series, groups: np.ndarray, columns: int) -> tuple[float, str, str] | None:
    """The share of rows that moved, and what each side looks like, if the column has clearly shifted."""
    both = _stacked(train, test).rename(train.name)
    ordered = (holds_numbers(both) or both.dtype.kind == "M") and both.nunique() > _BINS
    if ordered:
        values = pd.Series(floats_of(both)) if holds_numbers(both) else both
        levels = (values.rank(pct=True).astype(float) * _BINS).clip(upper=_BINS - 1).fillna(-1).astype(int)
    else:
        levels = both.astype(object).map(str).where(both.notna(), "missing")
        levels = levels.where(levels.isin(levels.value_counts().index[: 3 * _BINS]), "other")
    counts = pd.crosstab(levels, np.arange(len(both)) >= len(train))
    shares = counts / counts.sum()
    change = (shares[True] - shares[False]).abs()
    if change.sum() / 2 < MIN_SHIFT:
        return None
    # Rao and Scott's correction: rows of one group that are alike count as fewer rows.
    found = chi2_contingency(counts)
    effect = _design_effect(groups, pd.get_dummies(levels[: len(train)]).to_numpy(dtype=float))
    if chi2.sf(found.statistic / effect, found.dof) > FALSE_ALARMS / columns:
        return None
    level = change.idxmax()
    if ordered and change.get(-1, 0) < MIN_SHIFT:
        return change.sum() / 2, _middle(both[: len(train)]), _middle(both[len(train) :])
    level, word = (-1, "missing") if ordered else (level, level)
    return change.sum() / 2, f"{percent(shares[False][level])} {word}", f"{percent(shares[True][level])} {word}"


def _design_effect(groups: np.ndarray, values: np.ndarray) -> float:
    """Kish's design effect, 1 + (group size - 1) × ICC. Test rows are assumed to come in similar groups."""
    return 1 + (np.bincount(groups)[groups].mean() - 1) * intraclass_correlation(groups, values)


def _middle(column: pd.Series) -> str:
    if column.dtype.kind == "M":
        return f"median {column.median():%Y-%m-%d}"
    low, middle, high = np.nanquantile(floats_of(column), [0.1, 0.5, 0.9], method="nearest")
    if names_time(column.name) and low % 1 == middle % 1 == high % 1 == 0:
        return f"median {middle:.0f} (mostly {low:.0f} to {high:.0f})"
    return f"median {number(middle)} (mostly {number(low)} to {number(high)})"


def _adversarial_auc(train: Any, test: Any, groups: np.ndarray) -> float | None:
    """Adversarial validation: the AUC of a model that tells the two sets apart, or None if that could be chance."""
    train, test, groups = (each[: SAMPLE_ROWS // 2] for each in (train, test, groups))
    if sparse.issparse(train):
        both = sparse.vstack([train, test], format="csr")
    else:
        both = pd.DataFrame({name: _stacked(train[name], test[name]) for name in train}, range(len(train) + len(test)))
    sizes, matrix = np.array([train.shape[0], test.shape[0]]), design_matrix(both)
    aucs = _aucs(matrix, np.repeat([0.0, 1.0], sizes))
    variance, by_chance = (1 / sizes).sum() / 12, np.full(len(aucs), 0.5)
    units = pd.factorize(groups)[0]
    if aucs.max() > MIN_AUC and 0 < units.max() < len(units) - 1:
        # A model that recognizes individuals tells any two sets of them apart, even two halves of the training rows.
        by_chance = np.maximum(by_chance, _aucs(matrix[: sizes[0]], units % 2.0))
        variance *= np.bincount(units)[units].mean()
    clear = aucs > np.maximum(MIN_AUC, by_chance + _STANDARD_ERRORS * variance**0.5)
    return float(aucs[clear].max()) if clear.any() else None


def _aucs(matrix: Any, sides: np.ndarray) -> np.ndarray:
    response = Response(sides[:, None], "binary")
    return np.array([1 - response.error(predicted) / 2 for predicted in out_of_fold(matrix, response.values)])
