"""What every check is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.analyses.audit.reference_models import sample
from trynext.analyses.finding import Finding
from trynext.data.convert import to_hashable, to_numbers
from trynext.data.frames import Features, take
from trynext.data.placeholders import without_placeholder
from trynext.data.schema import Kind, holds_numbers, kind_of
from trynext.display.blocks import Block
from trynext.engine.trial import Outcome
from trynext.models.blank import Blank
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# Of a sparse matrix, only this many columns are checked one by one: those most correlated with the target.
SPARSE_COLUMNS = 60
_CLASSES_FOR_RANKING = 20
_LARGEST = 1e150


@dataclass(frozen=True)
class Guess:
    """A `role` that the user did not declare, and the audit gave to a column. `before` is the problem without it."""

    role: Literal["time", "groups"]
    column: Any
    before: Problem


@dataclass(frozen=True)
class CheckResult:
    """The answer of one check.

    With a `finding`: `closed` is the problem without the leak, `dropped` names the columns that this removed, and
    `way_out` tells the user what to do. If the model itself leaks, `rescored` is the outcome of an untrained copy.
    With a `guess`, it is a leak only if the model will predict later rows, or new individuals.

    Without one: `remark` says why the check passed, or `doubt` asks what only the user can settle. `alternative` holds
    the words that introduce a second score, and the problem as it would be if the doubt were true.
    """

    finding: Finding | None = None
    closed: Problem | None = None
    dropped: Sequence[Any] = ()
    remark: str = ""
    way_out: str = ""
    doubt: str = ""
    alternative: tuple[str, Problem] | None = None
    rescored: Outcome | None = None
    guess: Guess | None = None
    blocks: Sequence[Block] = ()


@dataclass(frozen=True, eq=False)
class Case:
    """The model and data under audit.

    `given` is the problem as the user set it up, and `problem` has the leaks found so far closed. `frame` holds the
    columns as given. `kinds` gives the kind of each column that is not constant and has not been dropped.
    """

    estimator: Estimator
    given: Problem
    problem: Problem
    frame: pd.DataFrame
    kinds: dict[Any, Kind]
    keep: frozenset[Any]
    test_X: Features

    @classmethod
    def of(cls, scored: Outcome, keep: Sequence[Any] = (), test_X: Features = None) -> "Case":
        problem = scored.problem
        frame = _most_correlated_columns(problem) if problem.frame is None else problem.frame
        frame = frame.loc[:, ~frame.columns.duplicated()]
        kinds: dict[Any, Kind] = {
            name: kind for name, column in frame.items() if (kind := kind_of(column)) != Kind.CONSTANT
        }
        return cls(scored.trial.estimator, problem, problem, frame, kinds, frozenset(keep), test_X)

    def after(self, evidence: CheckResult) -> "Case":
        kinds = {name: kind for name, kind in self.kinds.items() if name not in evidence.dropped}
        return replace(self, problem=evidence.closed, kinds=kinds) if evidence.closed else self

    @cached_property
    def open_columns(self) -> list[Any]:
        """The columns to check: those that the user has not listed in `keep` or given a role, such as the time."""
        return [name for name in self.kinds if name not in self.keep and name not in self.given.roles.values()]

    @cached_property
    def numeric(self) -> frozenset[Any]:
        """The columns that hold numbers. Their kinds nearly always say so, which saves reading their cells again."""
        ids = (name for name, kind in self.kinds.items() if kind == Kind.ID and holds_numbers(self.frame[name]))
        return frozenset([*(name for name, kind in self.kinds.items() if kind == Kind.NUMBER), *ids])

    def is_missing(self, name: Any) -> np.ndarray:
        """Where a column's value is missing, or is a placeholder such as -999."""
        column = self.frame[name]
        return np.isnan(without_placeholder(floats_of(column))) if name in self.numeric else column.isna().to_numpy()

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.problem.seed)

    @cached_property
    def has_target(self) -> np.ndarray:
        """False where the target is a placeholder such as -200.

        Checks skip those rows: an outage that blanks the target and a column together would look like a leak.
        """
        target = self.problem.target
        real = target.task == "classification" or np.isfinite(without_placeholder(target.values))
        return np.broadcast_to(real, self.problem.rows)

    def sample(self) -> np.ndarray:
        """Some of the rows that have a target, in random order."""
        rows = np.flatnonzero(self.has_target)
        return rows[sample(self.problem.target.at(rows), self.rng())]

    def without(self, columns: Sequence[Any]) -> Problem:
        return replace(self.problem, X=Blank(list(columns)).fit_transform(self.problem.X))

    def features(self, rows: np.ndarray, leaving: Sequence[Any] = ()) -> Features:
        """These rows of the columns that have not been dropped, without those in `leaving`."""
        if self.problem.frame is None:
            return Blank(list(leaving)).fit_transform(take(self.problem.X, rows))
        return self.frame.take(rows)[[name for name in self.kinds if name not in leaving]]


def codes_of(column: pd.Series) -> np.ndarray:
    """An integer code from 0 for each value, and one for missing values. Cells such as lists count as their text."""
    return pd.factorize(column.map(str) if column.dtype == object else to_hashable(column), use_na_sentinel=False)[0]


def floats_of(column: pd.Series) -> np.ndarray:
    """The numbers of a column, with NaN also for infinite values and for those whose squares would overflow."""
    values = to_numbers(column)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _most_correlated_columns(problem: Problem) -> pd.DataFrame:
    """The columns of a sparse X with the highest squared correlation with the target, or with a common class."""
    X, values = sparse.csc_matrix(problem.X, dtype=float), problem.target.values
    if problem.task == "regression":
        targets = values[:, None]
    else:
        targets = values[:, None] == np.argsort(-np.bincount(values))[:_CLASSES_FOR_RANKING]
    targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-12)
    spread = np.asarray(X.power(2).mean(axis=0) - np.square(X.mean(axis=0))).ravel()
    correlations = np.nan_to_num(np.square(X.T @ targets).max(axis=1) / np.maximum(spread, 1e-12))
    chosen = np.sort(np.argsort(-correlations, kind="stable")[:SPARSE_COLUMNS])
    return pd.DataFrame(X[:, chosen].toarray(), columns=chosen.tolist())
