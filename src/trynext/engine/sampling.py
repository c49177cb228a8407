"""Shows what some transformers make of a sample of the rows, for planning trials."""

import warnings
from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np

from trynext.data.convert import to_labels
from trynext.data.frames import as_frame, copied, take
from trynext.engine.fitting import isolated
from trynext.engine.preparing import Prepared
from trynext.engine.run import preparer_for
from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.models.columns import Columns
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

ROWS = 2_000
_ROWS_TO_BLANK = 500


def transform_sample(problem: Problem, steps: Sequence[Estimator]) -> Prepared:
    """Some training rows of the last fold after these steps, shared with trials. It raises what the steps raise."""
    with isolated(), warnings.catch_warnings(action="ignore"):
        return preparer_for(problem).prepare(Trial(None, rows=ROWS), len(problem.folds) - 1, steps)


def left_out(problem: Problem, transformers: Sequence[Estimator]) -> list[Any]:
    """The columns that vary, yet can be blanked with no effect on the output. It raises what the transformers raise."""
    if not transformers or problem.frame is None:
        return []
    X = take(problem.X, np.linspace(0, problem.rows - 1, min(_ROWS_TO_BLANK, problem.rows)).astype(int))
    names = [name for name, cells in as_frame(X).items() if name not in problem.hidden and to_labels(cells)[0].any()]
    if isinstance(transformers[0], Columns):
        return [name for name in names if name in transformers[0].ignore]
    steps = transform_sample(problem, transformers).steps

    def fingerprint(rows: Any) -> str:
        for step in steps:
            rows = step.transform(rows)
        return joblib.hash(rows)

    with isolated(), warnings.catch_warnings(action="ignore"):
        # Every table goes through Blank, so that all are laid out alike in memory.
        whole, *blanked = (
            fingerprint(Blank(some).fit_transform(copied(X))) for some in [[], *([name] for name in names)]
        )
    return [name for name, each in zip(names, blanked, strict=True) if each == whole]
