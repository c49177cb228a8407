"""Scores on a test set, once every choice has been made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trynext.analyses.finding import Finding
from trynext.data.frames import Features
from trynext.display.words import count, number
from trynext.engine.trial import Outcome
from trynext.problem.holdout import matching, with_test
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate

# A fall on the test rows is clear from this many standard errors on, which chance gives once in 200 runs.
MISMATCH_Z = 2.6
# It matters if it adds this share to the error, or loses this share of the lead over the baseline.
MISMATCH_OF_ERROR = 0.15
MISMATCH_OF_LEAD = 0.25
# Either way, it must be at least this share of the baseline's error.
MISMATCH_OF_BASELINE = 0.02


@dataclass(frozen=True)
class HeldOutScores:
    """The start model's score on the test set, and a step's. The test set chooses nothing, but it may veto a step."""

    rows: int
    score: Estimate
    step_score: Estimate | None = None
    step_gain: Estimate | None = None

    @classmethod
    def of(cls, start: Outcome, step: Outcome | None) -> "HeldOutScores | None":
        if not start.ok:
            return None
        stepped = (step.estimate, step.over(start).estimate()) if step and step.ok else ()
        return cls(len(start.rows), start.estimate, *stepped)

    @property
    def step_loses(self) -> bool:
        """Whether the step is clearly worse than the start model on these rows, which vetoes it."""
        return clearly_loses(self.step_gain)


def clearly_loses(gain: Estimate | None) -> bool:
    """Whether the whole interval of a gain lies below zero."""
    return gain is not None and gain.high < 0


def data_mismatch(folds: Outcome, test: Outcome, baseline: Outcome) -> Finding | None:
    """A finding if one model scores clearly and materially worse on the test rows than on the folds."""
    if not test.ok:
        return None
    drop, fold_error = folds.score - test.score, folds.measurement.error
    # The test rows' own standard error ignores groups, and rare errors that they happen to lack. So it is taken to
    # be at least that of the folds, scaled to their number.
    expected_error = fold_error * np.sqrt(len(np.unique(folds.rows)) / len(test.rows))
    clear = drop > MISMATCH_Z * np.hypot(fold_error, max(test.measurement.error, expected_error))
    lead = max(folds.score - baseline.score, 0.0) if baseline.ok else 0.0
    least = min(MISMATCH_OF_ERROR * folds.shortfall, MISMATCH_OF_LEAD * lead or np.inf)
    if not clear or drop < max(least, MISMATCH_OF_BASELINE * (folds.shortfall + lead)):
        return None
    change = f"{'rise' if folds.problem.metric.is_negated else 'fall'} of {number(drop, beside=folds.score)}"
    return Finding(
        "data_mismatch",
        f"The model scores {folds.text()} on new rows like those it was trained on, but {test.text()} on the "
        f"{count(len(test.rows), 'test row')}. A {change} is beyond chance, so the "
        "test rows differ from the training rows, in their columns or in their labels.",
    )


def unpacked(problem: Problem, test: Any) -> tuple[Features, Problem | None]:
    """The `test` keyword as rows for the drift check and, if they have labels, a problem that tests on them."""
    X, y, *weights = test if isinstance(test, tuple) else (test, None)
    return None if X is None else matching(problem, X), None if y is None else with_test(problem, X, y, *weights)
