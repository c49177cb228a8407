"""How many rows of a very large table a diagnosis uses."""

from dataclasses import replace

from trynext.models.cost import fit_seconds
from trynext.models.structure import Estimator
from trynext.problem.problem import Problem

# Each worker holds the table and a few prepared folds of it. These keep a whole run within 2 GB.
MOST_ROWS = 150_000
MOST_CELLS = 5_000_000
# A diagnosis fits the model some twenty times, so one fit should take no more nominal seconds than this.
SLOWEST_FIT_SECONDS = 12.0
FEWEST_ROWS = 10_000


def affordable_rows(estimator: Estimator, problem: Problem) -> Problem:
    """The problem itself, or a fair sample of it with a note that says so."""
    rows = min(problem.rows, MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // problem.width))
    while rows > FEWEST_ROWS and fit_seconds(estimator, problem, rows) > SLOWEST_FIT_SECONDS:
        rows = max(FEWEST_ROWS, round(rows * 7 // 10, -3))
    if rows >= problem.rows:
        return problem
    which = "the latest" if problem.clock else "a sample of"
    note = (
        f"Everything was measured on {which} {rows:,} of the {problem.rows:,} rows. With all of them scores "
        "will be higher, above all for flexible models; the learning curve says by how much for yours."
    )
    return replace(sample := problem.sample(rows), notes=(*sample.notes, note))
