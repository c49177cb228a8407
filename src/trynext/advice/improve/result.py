"""The result of `improve`, and its page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from trynext.advice.diagnose.answers import ACTIONS, WORDS_USED, meaning_of, what_is_wrong, what_to_do
from trynext.advice.diagnose.verdict import VERDICTS
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.remedy import Untried
from trynext.advice.search.state import untried_notes
from trynext.advice.steps import Step, Writer
from trynext.analyses.audit import Audit
from trynext.analyses.finding import Finding
from trynext.analyses.timeline import Assumptions
from trynext.display.blocks import Block, Code, Items, Lead, Page, Section, StepCard, StepCards
from trynext.display.result import Result
from trynext.display.words import count, listing
from trynext.keywords import keyword
from trynext.pipelines.parts import Estimator, core
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, eq=False, kw_only=True)
class AppliedStep(Step):
    """A step that was applied. `verdict` and `why` are the diagnosis of the model before it.

    `verdict` is None for a final blend if the budget left no time to diagnose that model, and for a model that was
    preferred for its score as the user set the problem up.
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
    given_up : list of str
        The titles of steps that helped only under the audit's guess, and gave way to a model that is far better as
        you set it up.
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
    interrupted : bool
        Whether Ctrl-C ended the search.
    unanswered : Finding or None
        A cause of error that no step removed.
    guess : str
        If the advice depends on the audit's guess about time or groups: both scores, and the option that settles it.
    doubt : str
        Set if the start model may have been trained on these rows, so that every score may be too high.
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
    given_up: Sequence[str]
    test_score: Estimate
    test: HeldOutScores | None
    forecast: Assumptions | None
    rows: int
    finished: bool
    out_of_time: bool
    interrupted: bool
    unanswered: Finding | None
    guess: str
    doubt: str
    mismatch: Finding | None
    failed: Sequence[Untried]
    tried: int
    notes: Sequence[str]
    audit: Audit
    unfitted: Estimator
    write: Writer

    exported = (
        *("summary", "rows", "task", "scoring", "test_score", "test", "forecast", "path", "vetoed", "findings"),
        *("given_up", "unanswered", "guess", "doubt", "mismatch"),
        *("finished", "out_of_time", "interrupted", "tried", "failed", "notes", "code"),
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
        return " ".join(map(str, filter(None, [self._scores(), self.doubt, self.guess, self.forecast])))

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
        metric, fault = self.audit.problem.metric, self._fault()
        caption = (
            f"Each step builds on the one before. Gains are {'reductions ' * metric.is_negated}in {metric.plain_label} "
            "on the rows that chose them, with 90% intervals, less the luck of being picked from many."
        )
        blocks: list[Block] = [
            self._how_good(),
            fault,
            what_to_do(*self._action()),
            Section("Found first", [Items([each.summary for each in self.findings if each.summary not in fault.text])]),
            Section("Steps taken", [StepCards([_card(step) for step in self.path], caption)]),
            Section("Steps taken back", [StepCards([_card(step) for step in self.vetoed], caption)]),
            Section("Code", [Code(self.code)], report_only=True, folded=True),
            Section("Notes", [Items([*self._ending(), *self.notes, *untried_notes("Failed", self.failed)])]),
            WORDS_USED,
        ]
        start = self.audit.start.trial.estimator
        return Page(f"Improving {type(core(start)).__name__}", self.audit.problem.describe(), blocks)

    def _how_good(self) -> Lead:
        lead, problem = self._lead(), self.audit.problem
        meaning = meaning_of(problem, self.test_score.value) or "and lower is better" * problem.metric.is_negated
        explained = f" The score is {problem.metric.plain_label}, {meaning}." * bool(meaning)
        return replace(lead, text=lead.text + explained, question="How good is it?")

    def _fault(self) -> Lead:
        """What is still wrong, or else what was wrong before the steps."""
        if left := [each for each in (self.mismatch, self.unanswered) if each]:
            return what_is_wrong(left[0].kind, " ".join(each.summary for each in left))
        if verdict := self.audit.verdict:
            leaks = " ".join(each.summary for each in self.findings if each.kind in VERDICTS)
            return what_is_wrong(verdict, leaks, heading=self.audit.headline)
        if self.path and (first := self.path[0]).verdict not in (None, "healthy"):
            return replace(what_is_wrong(str(first.verdict), first.why), tone="plain", question="What was wrong?")
        if self.interrupted:
            return Lead("Not known, since Ctrl-C stopped the search", "", question="What is wrong?")
        return Lead("No clear fault was found", "", question="What is wrong?")

    def _action(self) -> tuple[str, str]:
        fitted = f"It comes fitted to all {self.rows:,} rows."
        if self.interrupted:
            fitted += " Ctrl-C stopped the search, and a run to the end may find a better one."
        elif not self.finished:
            fitted += f" More time ({keyword('budget')}) may find a better one."
        if self.audit.dropped and not self.path:
            return f"Use your model without {listing(self.audit.dropped)}", fitted
        if self.unanswered and not self.path and self.unanswered.kind != "inconclusive":
            return ACTIONS.get(self.unanswered.kind, "Keep your model"), f"Your model is unchanged. {fitted}"
        return "Use the improved model" if self.path else "Keep your model", fitted

    def _lead(self) -> Lead:
        gain = self.test and self.test.step_gain
        if self.doubt:
            return Lead("The score may be too high", self.summary, "warn")
        if self.vetoed:
            return Lead("Kept your model: the steps lose on the test rows", self.summary, "warn")
        steps, improved = count(len(self.path), "step"), bool(self.path and gain and gain.low > 0)
        if self.path and self.test and self.test.step_loses:
            return Lead(f"{steps} taken: better as you set it up, but worse on the latest rows", self.summary, "warn")
        if self.path:
            title = f"Improved in {steps}" if improved else f"{steps} taken, but the test rows show no clear gain"
        elif self.given_up:
            title = "Kept your model: it is far better as you set it up"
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
        if self.interrupted:
            ending = f"Ctrl-C ended the search after {trials}, so"
        elif not self.finished:
            ending = f"The time budget ended the search after {trials}, so"
        elif self.out_of_time:
            ending = f"It stopped after {trials}, when no further change helped. The time budget left some out, so"
        else:
            ending = f"It stopped after {trials}, when no further change helped."
        ending += " another run may give another result." * self.out_of_time
        of_all = f" of the {self.rows:,}" * (self.audit.rows < self.rows)
        why = "helped on the folds that close the leak, but gave way to a model that is far better as you set it up"
        given_up = [f'"{title}" {why}.' for title in self.given_up]
        return [*given_up, ending, f"Models were compared on {self.audit.rows:,}{of_all} rows."]


def _card(step: AppliedStep) -> StepCard:
    """Only the last step's code is of use, and the page gives that by itself."""
    card = step.card(step.score.value if step.score else 0, [f"measured on {step.measured_on}"])
    return replace(card, code="")
