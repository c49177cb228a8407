"""Shows what some transformers make of a sample of the rows, for planning trials."""

import warnings
from collections.abc import Sequence

from trynext.engine.fitting import isolated
from trynext.engine.preparing import Prepared, Preparer
from trynext.engine.trial import Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

ROWS = 2_000


def transform_sample(problem: Problem, steps: Sequence[Estimator]) -> Prepared:
    """Some training rows of the last fold after these steps. It raises whatever the steps raise."""
    with isolated(), warnings.catch_warnings(action="ignore"):
        return Preparer(problem).prepare(Trial(None, rows=ROWS), len(problem.folds) - 1, steps)
