"""Scores on a test set, once every choice has been made."""

from dataclasses import dataclass
from typing import Any

from trynext.engine.trial import Outcome
from trynext.problem.estimate import Estimate
from trynext.problem.holdout import matching, with_test
from trynext.problem.problem import Problem
from trynext.tables.frames import Features


@dataclass(frozen=True)
class OnTest:
    """The start model's score on the test set, and a step's. The test set chooses nothing, but it may veto a step."""

    rows: int
    score: Estimate
    step_score: Estimate | None = None
    step_gain: Estimate | None = None

    @classmethod
    def of(cls, start: Outcome, step: Outcome | None) -> "OnTest | None":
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


def unpacked(problem: Problem, test: Any) -> tuple[Features, Problem | None]:
    """The `test` keyword as rows for the drift check and, if they have labels, a problem that tests on them."""
    X, y, *weights = test if isinstance(test, tuple) else (test, None)
    X = None if X is None else matching(problem, X)
    return X, None if y is None else with_test(problem, X, y, *weights)
