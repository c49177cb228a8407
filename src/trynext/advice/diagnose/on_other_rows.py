"""How the test rows of a diagnosis differ from the rows of its folds."""

from dataclasses import replace
from typing import Any

import numpy as np

from trynext.advice.steps import StepMaker
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.mismatch import Mismatch, Sample, find_mismatch
from trynext.analyses.mismatch.sample import MIN_ROWS
from trynext.data.frames import Features, row_count
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.problem.holdout import with_test
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.problem import Problem


def mismatch_on_test(
    maker: StepMaker, whole: Problem, test: Any, X: Features, held_out: Problem | None
) -> Mismatch | None:
    """`X` is that of the `test` keyword. None if a side is too small, or the model cannot predict it."""
    start = maker.search.start
    earlier, y = OutOfFold.of(start), test[1] if isinstance(test, tuple) else None
    if X is None or earlier is None or min(len(earlier.rows), row_count(X)) < MIN_ROWS:
        return None
    if whole.exposure is not None and "exposure" not in whole.roles:
        return None
    # The engine predicts only rows that it can score, so rows with no label borrow those of training rows.
    if held_out is None or len(held_out.folds[0].test) < row_count(X):
        values = np.unique(whole.target.labels) if whole.task == "classification" else whole.target.labels
        held_out = with_test(whole, X, np.resize(values, row_count(X)))
    # With every label, the session already holds this fit.
    outcome = next(
        iter(run(held_out, [Trial(maker.without_leaks(maker.search.model))], "Predicting the test set").values())
    )
    if not outcome.ok or outcome.prediction is None or len(outcome.rows) < row_count(X):
        return None
    if earlier.data.metric.needs == "estimator":
        # A scorer that needs an estimator cannot rate reweighted rows, so the usual score stands in.
        metric = metric_for(default_scoring(whole.target), whole.target)
        earlier = replace(earlier, data=replace(earlier.data, metric=metric))
    if maker.dropped:
        X = Blank(list(maker.dropped)).fit(whole.X).transform(X)
    later = Sample.like(earlier, X, y, outcome.prediction)
    if (weights := held_out.weights_at(outcome.rows)) is not None and weights[later.positions].any():
        later = replace(later, weights=weights[later.positions] / weights[later.positions].mean())
    return find_mismatch(earlier, later, names=("cross-validated", "test"))
