"""The result of `diagnose`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from trynext.advice.diagnose.error_decomposition import ErrorDecomposition
from trynext.advice.diagnose.page import diagnosis_page
from trynext.advice.diagnose.verdict import Headline
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.baseline import score_table
from trynext.advice.search.remedy import Untried
from trynext.advice.steps import Step
from trynext.analyses.audit import Audit
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.curves.validation import ValidationCurve
from trynext.analyses.errors import ErrorAnalysis
from trynext.analyses.errors.totals import Totals
from trynext.analyses.explain.result import Explanation
from trynext.analyses.finding import Finding
from trynext.analyses.mismatch import Mismatch
from trynext.analyses.missed import Missed
from trynext.analyses.timeline import Timeline
from trynext.display.blocks import Block, Page
from trynext.display.result import Result
from trynext.engine.rendering import rendered
from trynext.engine.trial import Outcome
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """Why a model is wrong, and what to try next. Print it, or call `to_dict` or `save_html`.

    Attributes
    ----------
    verdict, summary : str
        The main cause of the error, such as "high_bias", and its evidence in words.
    small_fault : bool
        Whether that cause is clear, but removing it changes little.
    rows : int
        The labelled rows that were given.
    findings : list of Finding
        Everything that was found, with the verdict's cause.
    steps, ruled_out : list of Step
        The changes that help, best first, and those that showed no clear gain.
    error_budget : ErrorDecomposition or None
        The error, split into `optimization`, `objective`, `variance`, `bias` and `remaining`.
    missed : DataFrame
        What better models use and this one does not, largest first: `columns`, `pattern` ("curve", "interaction" or
        "unused"), `gain` from `low` to `high`, its `share` of the gap, and a `summary`. `patterns` has their charts.
    tried : DataFrame
        Every remedy that has a score, with its uncorrected gain.
    failed, skipped : list
        The `title` and `reason` of each remedy that has none.
    notes : list of str
        Caveats, and the model's warnings.
    out_of_time : bool
        Whether the budget cut the search short.
    goal : float or None
        The score that was asked for.
    test : HeldOutScores or None
        The scores of the model and of step 1 on the labelled test rows.
    audit, errors, learning_curve, validation_curve, timeline
        The analyses behind the verdict. The last two may be None.
    explanation : Explanation or None
        What the model relies on, as `explain` gives it but from fewer rows.
    start, first, trivial : Outcome
        The fits of the model with its leaks closed, of step 1 (or None), and of the baseline.
    mismatch : Mismatch or None
        How the test rows differ from the rows of the folds, and what that costs.
    evidence : list
        The charts of the report that belong to none of those analyses.
    segments : DataFrame
        For each `column` of `by` and each `value`: `rows`, `score`, `low`, `high`, and whether it is clearly `behind`.
    caution : str or None
        A warning that the table seems to hold another model's predictions, which `evaluate` is for.
    """

    headline: Headline
    rows: int
    findings: Sequence[Finding]
    steps: Sequence[Step]
    ruled_out: Sequence[Step]
    error_budget: ErrorDecomposition | None
    tried: pd.DataFrame
    failed: Sequence[Untried]
    skipped: Sequence[Untried]
    notes: Sequence[str]
    out_of_time: bool
    goal: float | None
    test: HeldOutScores | None
    audit: Audit
    errors: ErrorAnalysis
    learning_curve: LearningCurve
    validation_curve: ValidationCurve | None
    start: Outcome
    first: Outcome | None
    trivial: Outcome
    timeline: Timeline | None
    patterns: Missed
    evidence: Sequence[Block] = ()
    mismatch: Mismatch | None = None
    segments: pd.DataFrame = field(default_factory=pd.DataFrame)
    caution: str | None = None
    explanation: Explanation | None = None
    left_out: Sequence[str] = ()

    exported = (
        *("verdict", "summary", "rows", "task", "scoring", "positive", "score", "honest_score", "train_score"),
        *("baseline", "goal", "error_budget", "findings", "steps", "ruled_out", "scores", "test", "learning_curve"),
        *("validation_curve", "timeline", "slices", "tried", "failed", "skipped", "out_of_time", "notes"),
        *("small_fault", "mismatch", "segments", "caution", "totals"),
        "explanation",
        "missed",
    )

    @property
    def verdict(self) -> str:
        return self.headline.verdict

    @property
    def small_fault(self) -> bool:
        return self.headline.small

    @property
    def fault(self) -> str:
        """The evidence for the verdict."""
        warning = self.timeline.warning(leak_closed=self.start is not self.audit.start) if self.timeline else ""
        mismatch = self.mismatch if self.verdict == "data_mismatch" else None
        why = mismatch.explanation if mismatch and mismatch.causes else ""
        return " ".join(filter(None, [warning, self.headline.fault, why]))

    @property
    def assumptions(self) -> str:
        """What the scores of a forecast assume."""
        return self.timeline.assumed if self.timeline else ""

    @property
    def summary(self) -> str:
        return " ".join(filter(None, [self.fault, self.headline.outlook, self.assumptions, *self.left_out]))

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

    @property
    def totals(self) -> Totals | None:
        """The model's predicted total against the actual one, for a count or an amount."""
        return self.errors.totals

    @property
    def missed(self) -> pd.DataFrame:
        return self.patterns.table()

    @property
    def recovery(self) -> Step | None:
        """Without signal, the change that brings a model that is worse than ignoring the columns up to that."""
        return next((step for step in self.ruled_out if step.title == self.headline.recovery), None)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The usual scores of the trivial baseline, the model and the first step."""
        outcomes: Mapping[str, Outcome | None] = {
            "baseline": self.trivial,
            "naive forecast": self.timeline.best_baseline if self.timeline else None,
            "your model": self.start,
            "step 1": self.first,
        }
        return score_table({name: outcome for name, outcome in outcomes.items() if outcome}, self.start)

    def page(self) -> Page:
        return diagnosis_page(self)

    def _document(self) -> str:
        return rendered(self.page())
