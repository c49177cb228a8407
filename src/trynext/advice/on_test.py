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
    """Scores on the test set, which took no part in any choice."""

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


def unpacked(problem: Problem, test: Any) -> tuple[Features, Problem | None]:
    """The `test` keyword as rows for the drift check and, if they have labels, a problem that tests on them."""
    X, y, *weights = test if isinstance(test, tuple) else (test, None)
    X = None if X is None else matching(problem, X)
    return X, None if y is None else with_test(problem, X, y, *weights)
