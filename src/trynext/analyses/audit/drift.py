"""Test rows that differ from the training rows. It needs no test labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.analyses.adversarial import FOLDS, tell_apart
from trynext.analyses.audit.case import Case, CheckResult
from trynext.analyses.audit.groups import undeclared
from trynext.analyses.audit.reference_models import SAMPLE_ROWS, design_matrix
from trynext.analyses.finding import Finding
from trynext.analyses.histograms import Histograms, joined
from trynext.data.column_names import names_individuals, names_time
from trynext.data.frames import Features, as_frame, row_count, take
from trynext.data.schema import Kind
from trynext.display.blocks import Table
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.keywords import keyword

# The least AUC with which a model must tell test rows from training rows to count as drift.
MIN_AUC = 0.62
MIN_ROWS = 20
_STANDARD_ERRORS = 4.0
_ROWS_A_COLUMN = 20_000


def check(case: Case) -> CheckResult:
    if case.test_X is None:
        return CheckResult()
    if row_count(case.test_X) < MIN_ROWS:
        return CheckResult(remark=f"Not checked: there are fewer than {MIN_ROWS} test rows.")
    column, groups = _groups(case)
    train, test, groups = _comparable(case, column, groups)
    columns = [] if sparse.issparse(train) else train.columns
    names = [name for name in columns if case.kinds[name] not in (Kind.TEXT, Kind.IMAGE)]
    histograms = {name: Histograms(train[name], test[name]) for name in names}
    shifts = [
        (name, each.distance(), *each.described())
        for name, each in histograms.items()
        if each.differs(groups, len(names))
    ]
    shifts.sort(key=lambda each: -each[1])
    auc = _adversarial_auc(train, test, groups, case.rng())
    if not shifts and auc is None:
        return CheckResult(remark="They look like the training rows, column by column and together.")
    parts = [f'"{name}" has {before} in training and {after} in the test rows' for name, _, before, after in shifts[:2]]
    parts += [count(len(shifts) - 2, "more column differs", "more columns differ")] if len(shifts) > 2 else []
    parts += [f"a model tells the two sets apart with AUC {auc:.2f}"] if auc else []
    table = pd.DataFrame(shifts, columns=["column", "rows that moved", "training", "test"])
    only_later = shifts and all(case.kinds[name] == Kind.DATE or names_time(name) for name, *_ in shifts)
    resized = listing(f'"{name}"' for name, *_ in shifts if histograms[name].changed_in_size())
    advice = (
        f"To score on later rows, use {keyword('time', shifts[0][0])}."
        if only_later
        else f"Check {f'the units of {resized}' if resized else 'where they come from'}, or train on rows like them."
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


def _adversarial_auc(train: Any, test: Any, groups: np.ndarray, rng: np.random.Generator) -> float | None:
    """Adversarial validation: the AUC of a model that tells the two sets apart, or None if that could be chance."""
    train, test, groups = (each[: SAMPLE_ROWS // 2] for each in (train, test, groups))
    if sparse.issparse(train):
        both = sparse.vstack([train, test], format="csr")
    else:
        both = pd.DataFrame({name: joined(train[name], test[name]) for name in train}, range(len(train) + len(test)))
    sizes, matrix = np.array([train.shape[0], test.shape[0]]), design_matrix(both)

    def auc_of(rows: Any, second: np.ndarray) -> float:
        return tell_apart(rows, second, np.ones(len(second)), np.arange(len(second)) % FOLDS, rng)[1]

    auc, units = auc_of(matrix, np.repeat([False, True], sizes)), pd.factorize(groups)[0]
    variance, by_chance = (1 / sizes).sum() / 12, 0.5
    if auc > MIN_AUC and 0 < units.max() < len(units) - 1:
        # A model that recognizes individuals tells any two sets of them apart, even two halves of the training rows.
        by_chance = max(by_chance, auc_of(matrix[: sizes[0]], units % 2 == 1))
        variance *= np.bincount(units)[units].mean()
    return auc if auc > max(MIN_AUC, by_chance + _STANDARD_ERRORS * variance**0.5) else None
