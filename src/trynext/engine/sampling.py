"""Shows what some transformers make of a sample of the rows, for planning trials."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from trynext.data.convert import to_labels
from trynext.data.frames import Features, as_frame, copied, take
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

    def transformed(rows: Features) -> Features:
        for step in steps:
            rows = step.transform(rows)
        # Equal frames hash differently if their columns are stored in other blocks.
        return np.ascontiguousarray(rows) if isinstance(rows, pd.DataFrame) else rows

    with isolated(), warnings.catch_warnings(action="ignore"):
        names = _not_clearly_used(X, names, transformed) if isinstance(X, pd.DataFrame) and names else names
        # Every table goes through Blank, so that all are laid out alike in memory.
        whole, *blanked = (
            joblib.hash(transformed(Blank(some).fit_transform(copied(X)))) for some in [[], *([name] for name in names)]
        )
    return [name for name, each in zip(names, blanked, strict=True) if each == whole]


def _not_clearly_used(X: pd.DataFrame, names: list[Any], transformed: Callable[[Features], Features]) -> list[Any]:
    """Tests all columns at once: each has a row in which its cell alone is replaced, by that of the first row.

    An unchanged row follows each. If one of those changes, the rows affect each other, and the test shows nothing.
    """
    rows = np.repeat([np.argmax(codes != codes[0]) for codes, _ in (to_labels(X[name]) for name in names)], 2)
    given = as_frame(X.take(rows))
    changed = given.copy()
    for place, name in enumerate(names):
        changed[name] = X[name].take(np.where(np.arange(len(rows)) == 2 * place, 0, rows)).set_axis(given.index)
    try:
        before, after = (_as_numbers(transformed(each)) for each in (given, changed))
        own, following = np.asarray((abs(after - before) > 0).sum(axis=1)).reshape(len(names), 2).T
    except Exception:
        # The output may not be numbers, or the user's code may refuse such rows. Each column is then blanked in turn.
        return names
    return names if following.any() else [name for name, count in zip(names, own, strict=True) if not count]


def _as_numbers(X: Features) -> Any:
    return X.astype(float) if sparse.issparse(X) else np.asarray(X, dtype=float)
