"""Decides which remedies a diagnosis advises, in what order, and which it rules out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trynext.advice.diagnose.causes import CauseAnalysis
from trynext.advice.diagnose.untested import Untested, more_time
from trynext.advice.on_test import HeldOutScores
from trynext.advice.search.ideas import distinct, unrelated
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import Attempt, best_of_each_topic
from trynext.advice.search.state import Search
from trynext.advice.steps import WORTHWHILE, Step, StepMaker, helped, ranked
from trynext.display.words import number
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

_SCORING = "Scoring the test set"


@dataclass(frozen=True)
class LabelledTestRows:
    """Scores steps on the labelled test rows. `start` is the start model's outcome there."""

    start: Outcome

    @classmethod
    def of(cls, problem: Problem, estimator: Estimator) -> "LabelledTestRows":
        return cls(*run(problem, [Trial(estimator)], _SCORING).values())

    def scored(self, steps: Sequence[Step]) -> tuple[list[Step], list[str]]:
        """The steps with their scores on the test rows, and a note for each that has none."""
        if not self.start.ok:
            return list(steps), []
        outcomes = run(self.start.problem, [Trial(step.estimator) for step in steps], _SCORING).values()
        done, notes = [], []
        for step, outcome in zip(steps, outcomes, strict=True):
            scores = HeldOutScores.of(self.start, outcome)
            assert scores
            done.append(replace(step, test_score=scores.step_score, test_gain=scores.step_gain))
            notes += [f'"{step.title}" has no score on the test rows: {outcome.error}.'] if outcome.error else []
        return done, notes

    def scores(self, steps: Sequence[Step]) -> HeldOutScores | None:
        """Those of the start model and of step 1."""
        own = HeldOutScores.of(self.start, None)
        return replace(own, step_score=steps[0].test_score, step_gain=steps[0].test_gain) if own and steps else own

    def untested(self) -> list[Untested]:
        if self.start.error is None:
            return []
        way_out = more_time() if self.start.skipped else "Check that the model can predict those rows."
        return [Untested(f"The test set could not be scored: {self.start.error.rstrip('.')}", way_out)]


@dataclass(frozen=True)
class Advice:
    """The steps to take and those ruled out. `leader` is the attempt behind step 1, if that step is a change."""

    steps: Sequence[Step]
    ruled_out: Sequence[Step]
    leader: Attempt | None
    notes: Sequence[str]

    @classmethod
    def of(cls, maker: StepMaker, cause: CauseAnalysis, limits: Limits, test: LabelledTestRows | None) -> "Advice":
        search = maker.search
        leaders = best_of_each_topic(cause.confirmed)
        helpful = [attempt for attempt in leaders if cause.signal and helped(search, attempt)]
        refused = limits.refusals(search, helpful)
        chosen = ranked(search, distinct(search, [attempt for attempt in helpful if attempt not in refused]))
        # The verdict tells the user to finish the fit, so that is a step even where its gain could be chance.
        finish = cause.converged
        if finish and cause.signal and not any(search.keeps_model(each.remedy) for each in chosen):
            refused |= limits.refusals(search, [finish])
            if finish not in refused:
                chosen, helpful = [*chosen, finish], [*helpful, finish]
        steps = [maker.step(attempt) for attempt in chosen] or ([maker.unchanged()] if maker.dropped else [])
        steps += maker.assumed_threshold() if cause.signal else []
        notes = [
            f"{attempt.remedy.title} would gain {number(attempt.gain.value, '+', attempt.reference.score)}, but {why}."
            for attempt, why in list(refused.items())[:2]
        ]
        if test:
            steps, unscored = test.scored(steps)
            notes += [*test.start.problem.notes, *unscored]
        leader = next((each for each, step in zip(chosen, steps, strict=False) if not step.loses_on_test), None)
        steps.sort(key=lambda step: step.loses_on_test)
        if test and steps and steps[0].loses_on_test:
            steps = [*test.scored([maker.unchanged()])[0], *steps]
        return cls(steps, [maker.step(each) for each in _unhelpful(search, leaders, helpful)], leader, notes)

    def with_rows(self, more_data: tuple[Step, bool] | None, signal: bool) -> "Advice":
        """More rows rank by their gain, but never ahead of the best thing that can be done today."""
        if more_data is None:
            return self
        step, helps = more_data
        if helps and signal:
            return replace(self, steps=_inserted(step, self.steps))
        return replace(self, ruled_out=_inserted(step, self.ruled_out))


def _inserted(step: Step, steps: Sequence[Step]) -> list[Step]:
    place = max(1, sum(each.gain.value > step.gain.value and not each.loses_on_test for each in steps))
    return [*steps[:place], step, *steps[place:]]


def _unhelpful(search: Search, leaders: Sequence[Attempt], helpful: Sequence[Attempt]) -> list[Attempt]:
    """The remedies to rule out. One that gained much in screening but was never confirmed is not among them."""
    topics = {attempt.remedy.topic for attempt in leaders}
    latest = [search.rescreened.get(each.remedy, each) for each in search.leaders()]
    small = [each for each in latest if each.remedy.yours or each.gain.value < WORTHWHILE * search.error]
    dropped = [each for each in small if each.remedy.topic not in topics and not helped(search, each)]
    unhelpful = sorted(
        [*(each for each in leaders if each not in helpful), *dropped],
        key=lambda each: (
            not each.remedy.yours,
            each.remedy.kind == "change_model",
            each.selection_bias - each.gain.value,
        ),
    )
    return unrelated(search, unhelpful, to=helpful)
