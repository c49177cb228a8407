"""The result of `improve`, and its page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trynext.advice.diagnose.verdict import VERDICTS
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.remedy import Untried
from trynext.advice.search.state import untried_notes
from trynext.advice.steps import Step, Writer
from trynext.analyses.audit import Audit
from trynext.analyses.finding import Finding
from trynext.analyses.timeline import Assumptions
from trynext.display.blocks import Block, Code, Items, Lead, Page, Section, Text
from trynext.display.charts import Bars, Chart
from trynext.display.result import Result
from trynext.display.words import count, number
from trynext.pipelines.parts import Estimator, core
from trynext.problem.metrics.standard import Metric
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, eq=False, kw_only=True)
class AppliedStep(Step):
    """A step that was applied. `verdict` and `why` are the diagnosis of the model before it.

    `verdict` is None for a final blend if the budget left no time to diagnose that model.
    """

    verdict: str | None
    why: str

    def to_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "why": self.why, **super().to_dict()}


@dataclass(frozen=True, repr=False, eq=False)
class Improvement(Result):
    """An improved model, and the steps that made it. Print it, or call `to_dict` or `save_html`.

    Attributes
    ----------
    estimator, unfitted : estimator
        The improved model fitted to all rows, and the same model before fitting.
    path : list of AppliedStep
        The steps that were applied, in order, each with the `verdict` that it answers.
    vetoed : list of AppliedStep
        The steps, if their result clearly lost on the test rows. `path` is then empty, and `estimator`, `test_score`
        and `code` are the start model's.
    test_score : Estimate
        The score on the test rows, of the same model fitted without them.
    test : HeldOutScores or None
        That score beside the start model's.
    forecast : Assumptions or None
        What the score of a forecast assumes.
    rows, tried : int
        The labelled rows that were given, and the remedies that were scored.
    finished, out_of_time : bool
        Whether the search ended because nothing more helped, and whether the budget left anything out.
    unanswered : Finding or None
        A cause of error that no step removed.
    mismatch : Finding or None
        Set if a given test set scores clearly worse than the folds.
    failed : list
        The `title` and `reason` of each remedy that failed.
    notes : list of str
        Caveats.
    audit : Audit
        The checks for leaks, made before any step.
    """

    estimator: Estimator
    path: Sequence[AppliedStep]
    vetoed: Sequence[AppliedStep]
    test_score: Estimate
    test: HeldOutScores | None
    forecast: Assumptions | None
    rows: int
    finished: bool
    out_of_time: bool
    unanswered: Finding | None
    mismatch: Finding | None
    failed: Sequence[Untried]
    tried: int
    notes: Sequence[str]
    audit: Audit
    unfitted: Estimator
    write: Writer

    exported = (
        *("summary", "rows", "task", "scoring", "test_score", "test", "forecast", "path", "vetoed", "findings"),
        *("unanswered", "mismatch", "finished", "out_of_time", "tried", "failed", "notes", "code"),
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

    @cached_property
    def code(self) -> str:
        """A Python module that defines `model`, the improved model before it is fitted."""
        title = f"The model after {count(len(self.path), 'step')} of improve"
        if self.vetoed:
            title = "The start model: the steps that improve found lost to it on the test rows"
        return self.write(self.unfitted, title=title)

    @property
    def summary(self) -> str:
        return f"{self._scores()} {self.forecast or ''}".strip()

    def _scores(self) -> str:
        rows = count(self.test.rows, "row") if self.test else "rows"
        gain, metric = self.test and self.test.step_gain, self.audit.problem.metric
        score = metric.text(self.test_score)
        if self.vetoed:
            result = "the result could not be scored"
            if self.test and self.test.step_score and gain:
                change = metric.shown(gain).signed(self.test_score.value)
                result = f"the result scores {metric.text(self.test.step_score)}, a change of {change}"
            return (
                f"{count(len(self.vetoed), 'step')} helped on the folds, but on {rows} that did not choose "
                f"{'it' if len(self.vetoed) == 1 else 'them'}, {result}. So you get the model that you started from, "
                f"which scores {score} there."
            )
        opening = f"On {rows} that took no part in any choice"
        if not (self.path and self.test and gain):
            return f"{opening}, the model scores {score}."
        scores = f"from {metric.text(self.test.score.value)} to {score}"
        noun, gain = ("gain", gain) if gain.value >= 0 else ("change", metric.shown(gain))
        return f"{opening}, the score went {scores}, a {noun} of {gain.signed(self.test_score.value)}."

    def page(self) -> Page:
        steps = [
            Section(
                f"Step {place}: {step.title}",
                [Text(_why(step.verdict, step.why)), Text(_gained(step, self.audit.problem.metric), "note")],
            )
            for place, step in enumerate(self.path, 1)
        ]
        undone = [f"{step.title}. {_gained(step, self.audit.problem.metric)}" for step in self.vetoed]
        left = [Text(_why(each.kind, each.summary)) for each in (self.mismatch, self.unanswered) if each]
        found = [Section("Found first", [Items([each.summary for each in self.findings])])] if self.findings else []
        blocks: list[Block] = [
            self._lead(),
            *found,
            *steps,
            *([Section("Steps taken back", [Items(undone)])] if undone else []),
            *([Section("What is left", left)] if left else []),
            *self._chart(),
            Section("Code", [Code(self.code)], report_only=True),
            Section("Notes", [Items([*self._ending(), *self.notes, *untried_notes("Failed", self.failed)])]),
        ]
        start = self.audit.start.trial.estimator
        return Page(f"Improving {type(core(start)).__name__}", self.audit.problem.describe(), blocks)

    def _lead(self) -> Lead:
        gain = self.test and self.test.step_gain
        if self.vetoed:
            return Lead("Kept your model: the steps lose on the test rows", self.summary, "warn")
        steps, improved = count(len(self.path), "step"), bool(self.path and gain and gain.low > 0)
        if self.path:
            title = f"Improved in {steps}" if improved else f"{steps} taken, but the test rows show no clear gain"
        elif not self.finished:
            title = "No step was found in time"
        elif self.unanswered and self.unanswered.kind == "inconclusive":
            title = "No step was found, but some could not be tried"
        else:
            title = "No step helped"
        if self.mismatch:
            return Lead(f"{title}. The test rows differ from the training rows", self.summary, "warn")
        return Lead(title, self.summary, "good") if improved else Lead(title, self.summary)

    def _ending(self) -> list[str]:
        trials = count(self.tried, "trial")
        if not self.finished:
            ending = f"The time budget ended the search after {trials}. A larger one may find more, and"
        elif self.out_of_time:
            ending = f"It stopped after {trials}, when no further change helped. The time budget left some out, so"
        else:
            ending = f"It stopped after {trials}, when no further change helped."
        ending += " another run may give another result." * self.out_of_time
        rows = f"Models were compared on {self.audit.rows:,} rows, and the result was fitted to all {self.rows:,}."
        gains = (
            "Each step's gain allows for the luck of choosing among many, so it can differ from the change in score."
        )
        return [ending, rows, gains] if self.path else [ending, rows]

    def _chart(self) -> list[Block]:
        if not self.path:
            return []
        start, gains = self.audit.honest.score, np.array([step.gain.value for step in self.path])
        labels = [f"Step {place}" for place in range(1, len(gains) + 1)]
        metric = self.audit.problem.metric
        bars = Bars(labels, metric.shown(gains), starts=metric.shown(start + gains.cumsum() - gains))
        moved = "took {} off a loss" if metric.is_negated else "added {} to a score"
        caption = f"On the rows that chose them, the steps {moved.format(number(gains.sum()))} of {metric.text(start)}."
        caption += f" {labels[gains.argmax()]} gained most." * (len(gains) > 1)
        return [Chart("What each step gained", caption, [bars], metric.heading)]


def _why(verdict: str | None, why: str) -> str:
    return why if verdict is None or verdict == "healthy" else f"{VERDICTS[verdict]}. {why}"


def _gained(step: AppliedStep, metric: Metric) -> str:
    gain = step.gain.signed(step.score.value if step.score else 0)
    return f"It gained {gain} and scores {step.score and metric.text(step.score)}, on {step.measured_on}."
