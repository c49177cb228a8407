"""The result of `diagnose`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from trynext.advice.diagnose.error_decomposition import ErrorBudget
from trynext.advice.on_test import OnTest
from trynext.advice.search.baseline import score_table
from trynext.advice.search.trial_table import Untried
from trynext.advice.steps import Step
from trynext.analyses.audit import Audit
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.analyses.errors import ErrorAnalysis
from trynext.analyses.finding import Finding
from trynext.analyses.timeline import Timeline
from trynext.display.blocks import Block, Page
from trynext.display.result import Result
from trynext.engine.trial import Outcome
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """`start` is the model's outcome with leaks closed, and `first` that of the first step. `evidence` holds the
    charts of the report that belong to no other part. `small_fault` says that the verdict's cause is clear, but that
    removing it changes little.
    """

    verdict: str
    summary: str
    small_fault: bool
    rows: int
    findings: Sequence[Finding]
    steps: Sequence[Step]
    ruled_out: Sequence[Step]
    error_budget: ErrorBudget | None
    tried: pd.DataFrame
    failed: Sequence[Untried]
    skipped: Sequence[Untried]
    notes: Sequence[str]
    out_of_time: bool
    goal: float | None
    test: OnTest | None
    audit: Audit
    errors: ErrorAnalysis
    learning_curve: LearningCurve
    validation_curve: ValidationCurve | None
    start: Outcome
    first: Outcome | None
    trivial: Outcome
    timeline: Timeline | None
    evidence: Sequence[Block] = ()

    exported = (
        *("verdict", "summary", "rows", "task", "scoring", "positive", "score", "honest_score", "train_score"),
        *("baseline", "goal", "error_budget", "findings", "steps", "ruled_out", "scores", "test", "learning_curve"),
        *("validation_curve", "timeline", "slices", "tried", "failed", "skipped", "out_of_time", "notes"),
        "small_fault",
    )

    @property
    def problem(self) -> Problem:
        return self.start.problem

    @property
    def task(self) -> str:
        return self.problem.task

    @property
    def scoring(self) -> str:
        return self.problem.metric.name

    @property
    def positive(self) -> Any:
        target = self.problem.target
        return None if target.positive is None else target.classes[target.positive]

    @property
    def score(self) -> Estimate:
        """As the user set it up."""
        return self.audit.score

    @property
    def honest_score(self) -> Estimate | None:
        """With every leak closed. None only if the model could not be scored that way."""
        return self.audit.honest_score

    @property
    def train_score(self) -> float:
        return float(self.start.train_scores.mean())

    @property
    def baseline(self) -> Estimate | None:
        return self.trivial.estimate if self.trivial.ok else None

    @property
    def slices(self) -> pd.DataFrame:
        return self.errors.slices

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The usual scores of the trivial baseline, the model and the first step."""
        outcomes: Mapping[str, Outcome | None] = {
            "baseline": self.trivial,
            "naive forecast": self.timeline.best_baseline if self.timeline else None,
            "your model": self.start,
            "step 1": self.first,
        }
        return score_table({name: outcome for name, outcome in outcomes.items() if outcome})

    def page(self) -> Page:
        from trynext.advice.diagnose.report import page

        return page(self)
