"""How the test rows of a diagnosis differ from the rows of its folds."""

from dataclasses import replace
from typing import Any

import numpy as np

from trynext.advice.steps import StepMaker
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.mismatch import Mismatch, Sample, find_mismatch
from trynext.analyses.mismatch.sample import MIN_ROWS
from trynext.data.frames import Features, column_names, row_count
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.problem.holdout import with_test
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.problem import Problem


def mismatch_on_test(
    maker: StepMaker, whole: Problem, test: Any, X: Features, held_out: Problem | None
) -> Mismatch | None:
    """`X` is that of the `test` keyword. None if a side is too small, or the test rows cannot all be predicted."""
    start = maker.search.start
    earlier, parts = OutOfFold.of(start), test if isinstance(test, tuple) else (test,)
    given, y, _, exposure = (*parts, None, None, None)[:4]
    if X is None or earlier is None or min(len(earlier.rows), row_count(X)) < MIN_ROWS:
        return None
    # The engine predicts only rows that it can score, so rows with no label borrow those of training rows.
    if held_out is None or len(held_out.folds[0].test) < row_count(X):
        if whole.exposure is not None and exposure is None and whole.roles.get("exposure") not in column_names(given):
            return None
        values = np.unique(whole.target.labels) if whole.task == "classification" else whole.target.labels
        held_out = with_test(whole, given, np.resize(values, row_count(X)), exposure=exposure)
    # With every label, the session already holds this fit.
    (outcome,) = run(held_out, [Trial(maker.without_leaks(maker.search.model))], "Predicting the test set").values()
    if not outcome.ok or outcome.prediction is None or len(outcome.rows) < row_count(X):
        return None
    if earlier.data.metric.needs == "estimator":
        # A scorer that needs an estimator cannot rate reweighted rows, so the usual score stands in.
        metric = metric_for(default_scoring(whole.target), whole.target)
        earlier = replace(earlier, data=replace(earlier.data, metric=metric))
    if maker.dropped:
        X = Blank(list(maker.dropped)).fit(whole.X).transform(X)
    exposure = None if held_out.exposure is None else held_out.exposure[outcome.rows]
    later = Sample.like(earlier, X, y, outcome.prediction, exposure)
    if (weights := held_out.weights_at(outcome.rows)) is not None and weights[later.positions].any():
        later = replace(later, weights=weights[later.positions] / weights[later.positions].mean())
    return find_mismatch(earlier, later, names=("cross-validated", "test"))
