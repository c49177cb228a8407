"""How many rows and folds of a large table a diagnosis uses."""

from dataclasses import replace
from math import ceil

import numpy as np

from trynext.introspection.cost import fit_seconds
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# Each worker holds the table and a few prepared folds of it. These keep a whole run within 2 GB.
MOST_ROWS = 120_000
MOST_CELLS = 5_000_000
# A diagnosis fits the model some twenty times, so one fit should take no more estimated seconds than this.
SLOWEST_FIT_SECONDS = 12.0
FEWEST_ROWS = 10_000
# A budget must leave time for remedies. Advice from a sample is better than a score from all rows and no advice.
FIT_SHARE_OF_BUDGET = 0.07
ROWS_A_SECOND = 4_000
FEWEST_ROWS_ON_A_BUDGET = 1_000
# A score's precision depends on the rows outside the commonest class, so each of them counts for this many rows.
_WORTH_OF_A_RARE_ROW = 10


def last_folds(problem: Problem, test_rows: int) -> tuple[int, ...]:
    """The fewest last folds that hold this many test rows. In a time series all folds count, since periods differ."""
    if problem.time_index:
        return tuple(range(len(problem.folds)))
    test = problem.folds[-1].test
    rare = len(test) - np.bincount(problem.target.values[test]).max() if len(problem.target.classes) else len(test)
    return tuple(range(len(problem.folds)))[-ceil(test_rows / min(len(test), max(1, _WORTH_OF_A_RARE_ROW * rare))) :]


def affordable_rows(estimator: Estimator, problem: Problem, budget: float | None = None) -> Problem:
    """The problem itself, or a fair sample of it with a note that says so."""
    most = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // problem.width))
    fewest, slowest = FEWEST_ROWS, SLOWEST_FIT_SECONDS
    if budget is not None:
        fewest, slowest = FEWEST_ROWS_ON_A_BUDGET, min(slowest, FIT_SHARE_OF_BUDGET * budget)
        most = int(min(most, max(fewest, ROWS_A_SECOND * budget)))
    rows = min(problem.rows, most)
    while rows > fewest and fit_seconds(estimator, problem, rows) > slowest:
        rows = max(fewest, round(rows * 7 // 10, -2))
    if rows >= problem.rows:
        return problem
    which = "the latest" if problem.time_index else "a sample of"
    note = (
        f"Everything was measured on {which} {rows:,} of the {problem.rows:,} rows. With all of them scores "
        "will be higher, above all for flexible models; the learning curve says by how much for yours."
    )
    return replace(sample := problem.sample(rows), notes=(*sample.notes, note))
