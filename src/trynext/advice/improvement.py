"""The result of `improve`, and its page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from trynext.advice.ledger import Untried
from trynext.advice.on_test import OnTest
from trynext.advice.report import VERDICTS, untried_notes
from trynext.advice.steps import Step, Writer
from trynext.analyses.audit import Audit
from trynext.analyses.finding import Finding
from trynext.display.blocks import Block, Code, Items, Lead, Page, Section, Text
from trynext.display.charts import Bars, Chart
from trynext.display.result import Result
from trynext.display.words import count, number
from trynext.models.structure import Estimator, core
from trynext.problem.estimate import Estimate


@dataclass(frozen=True, eq=False, kw_only=True)
class Taken(Step):
    """A step that was applied. `verdict` and `why` are the diagnosis of the model before it."""

    verdict: str
    why: str

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "why": self.why, **super().to_dict()}


@dataclass(frozen=True, repr=False, eq=False)
class Improvement(Result):
    """`estimator` is fitted on all rows. `test_score` is that of the same model fitted without the locked rows, and
    `test` sets it beside the start model's. `finished` is False if the budget ended the search.
    """

    estimator: Estimator
    path: Sequence[Taken]
    test_score: Estimate
    test: OnTest | None
    rows: int
    finished: bool
    failed: Sequence[Untried]
    tried: int
    notes: Sequence[str]
    audit: Audit
    unfitted: Estimator
    write: Writer

    exported = (
        *("summary", "rows", "task", "scoring", "test_score", "test", "path", "findings"),
        *("finished", "out_of_time", "tried", "failed", "notes", "code"),
    )

    @property
    def task(self) -> str:
        return self.audit.task

    @property
    def scoring(self) -> str:
        return self.audit.problem.metric.name

    @property
    def findings(self) -> list[Finding]:
        return self.audit.findings

    @property
    def out_of_time(self) -> bool:
        return not self.finished

    @cached_property
    def code(self) -> str:
        """A Python module that defines `model`, the improved model before it is fitted."""
        return self.write(self.unfitted, title=f"The model after {count(len(self.path), 'step')} of improve")

    @property
    def summary(self) -> str:
        rows = f"On {count(self.test.rows, 'row') if self.test else 'rows'} that took no part in any choice"
        if not (self.path and self.test and self.test.step_gain):
            return f"{rows}, the model scores {self.test_score}."
        scores = f"from {number(self.test.score.value)} to {self.test_score}"
        return f"{rows}, the score went {scores}, a gain of {self.test.step_gain.signed()}."

    def page(self) -> Page:
        steps = [
            Section(f"Step {place}: {step.title}", [Text(_why(step)), Text(_gained(step, before), "note")])
            for place, (before, step) in enumerate(pairwise([None, *self.path]), 1)
            if step
        ]
        found = [Section("Found first", [Items([each.summary for each in self.findings])])] if self.findings else []
        blocks: list[Block] = [
            self._lead(),
            *found,
            *steps,
            *self._chart(),
            Section("Code", [Code(self.code)], report_only=True),
            Section("Notes", [Items([self._ending(), *self.notes, *untried_notes("Failed", self.failed)])]),
        ]
        start = self.audit.start.trial.estimator
        return Page(f"Improving {type(core(start)).__name__}", self.audit.problem.describe(), blocks)

    def _lead(self) -> Lead:
        gain = self.test and self.test.step_gain
        if not self.path:
            return Lead("No step helped" if self.finished else "No step was found in time", self.summary)
        if gain and gain.low > 0:
            return Lead(f"Improved in {count(len(self.path), 'step')}", self.summary, "good")
        taken = f"{count(len(self.path), 'step')} taken, but the test rows show"
        if gain and gain.high < 0:
            return Lead(f"{taken} a loss", f"{self.summary} Keep the model that you started from.", "warn")
        return Lead(f"{taken} no clear gain", self.summary)

    def _ending(self) -> str:
        if self.finished:
            return f"It stopped after {count(self.tried, 'trial')}, when no further change helped."
        return (
            f"The time budget ended the search after {count(self.tried, 'trial')}. A larger one may find more, and "
            "another run may give another result."
        )

    def _chart(self) -> list[Block]:
        if not self.path:
            return []
        scores = np.array([self.audit.honest.score, *(step.score.value for step in self.path if step.score)])
        gains = np.diff(scores)
        bars = Bars([f"Step {place}" for place in range(1, len(scores))], gains, starts=scores[:-1])
        caption = (
            f"On the rows that chose the steps, the score rose from {number(scores[0])} to {number(scores[-1])}. "
            f"Step {gains.argmax() + 1} gained most."
        )
        return [Chart("What each step gained", caption, [bars], self.audit.problem.metric.label)]


def _why(step: Taken) -> str:
    return step.why if step.verdict == "healthy" else f"{VERDICTS[step.verdict]}. {step.why}"


def _gained(step: Taken, before: Taken | None) -> str:
    text = f"It gained {step.gain.signed()} and scores {step.score}, on {step.measured_on}."
    if before and before.score and step.score and step.score.value < before.score.value:
        return f"{text} The gain allows for the luck in the higher score of the step before."
    return text
