"""Turns attempts into the steps that helped and the ones that did not."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from trynext.advice.on_test import clearly_loses
from trynext.advice.search.baseline import on_all_folds
from trynext.advice.search.remedy import TERMS, Attempt, StepKind
from trynext.advice.search.state import Search
from trynext.advice.step_words import idea_of
from trynext.analyses.curves.learning import SMALLEST_GAIN_FROM_ROWS, LearningCurve
from trynext.analyses.errors.out_of_fold import at_the_cut
from trynext.codegen import module_for
from trynext.codegen.terms import with_terms_written_out
from trynext.display.blocks import LazyText, StepCard
from trynext.display.plain import plain
from trynext.display.words import listing
from trynext.engine.exposure import for_totals
from trynext.engine.fitting import isolated
from trynext.engine.trial import Outcome
from trynext.introspection.families import family_of
from trynext.introspection.losses import floored
from trynext.models.blank import Blank
from trynext.models.distance import LearnedDistance
from trynext.models.embedding import encoding_seconds
from trynext.models.expansions import Splines
from trynext.models.landmarks import KernelScore, Landmarks
from trynext.models.powers import Powers
from trynext.models.terms import Terms
from trynext.pipelines.parts import Estimator, parts, with_first
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate

# This many of the best steps are always listed.
TOP_STEPS = 3
# A step is worthwhile if it removes this share of the error.
WORTHWHILE = 0.10
# A gain below this share of the error is not worth a line of code, however sure it is.
SMALLEST_GAIN = 0.005
# No gain below this share of the baseline's error matters: ROC AUC from 0.996 to 0.998 halves a negligible error.
NEGLIGIBLE = 0.006
# A simpler model is as good as the best if it leaves this much more error for each grade of complexity between them.
AS_GOOD = 0.004
# The same, if the difference is also within one standard error.
AS_GOOD_IF_UNCLEAR = 0.012
# Many tables really are linear, so a linear model may be further behind: by this share, within these standard errors.
LINEAR_AS_GOOD = 0.08
LINEAR_STANDARD_ERRORS = 1.3
# On a small table, a blend beats its own linear member by chance, by about this many rows' worth of error.
_CHANCE_ROWS = 10
_ADDS_COMPLEXITY = {KernelScore: 2, Landmarks: 2, LearnedDistance: 1, Powers: 1, Splines: 1, Terms: 1}

Writer = Callable[..., str]
AnyStep = TypeVar("AnyStep", bound="Step")


@dataclass(frozen=True, eq=False)
class Step:
    """One thing to try next, with the gain that it showed when it was tried.

    Attributes
    ----------
    kind : str
        The sort of change, such as "regularize_more", "change_model" or "more_data".
    title : str
        The whole change in one line, with its settings.
    idea, reason : str
        The change in plain words, such as "Use smaller trees", and why it helps this model.
    gain : Estimate
        The gain in score over your model, less the selection bias of having been chosen from many.
    estimator : estimator or None
        The unfitted model after the change, or None for a step that needs new data.
    keeps_model : bool
        Whether the final estimator is of the same class as yours.
    score : Estimate or None
        Its score on the folds, with the selection bias. If it ran on only some, it is taken to remove the same share of
        your model's error on the others.
    fit_time, predict_time : float or None
        Estimated seconds for one fit, and for each predicted row. Trials share work, so they are not timed alone.
    measured_on : str
        The folds and rows behind the gain.
    test_score, test_gain : Estimate or None
        Its score and gain on the labelled test rows, if there are any.
    """

    kind: StepKind
    title: str
    gain: Estimate
    estimator: Estimator = field(default=None, repr=False)
    keeps_model: bool = True
    score: Estimate | None = None
    fit_time: float | None = None
    predict_time: float | None = None
    measured_on: str = ""
    topic: str = field(default="", repr=False)
    write: Writer = field(default=module_for, repr=False)
    test_score: Estimate | None = None
    test_gain: Estimate | None = None
    idea: str = field(kw_only=True)
    reason: str = field(default="", kw_only=True, repr=False)

    @property
    def loses_on_test(self) -> bool:
        return clearly_loses(self.test_gain)

    @cached_property
    def code(self) -> str | None:
        """A Python module that defines `model`, or None for a step that needs new data or labels."""
        return None if self.estimator is None else self.write(self.estimator, title=self.title)

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "title", "gain", "score", "keeps_model", "fit_time", "predict_time", "measured_on", "code")
        more = ("idea", "reason", "test_score", "test_gain", "loses_on_test")
        return {name: plain(getattr(self, name)) for name in (*names, *more)}

    def card(self, score: float, facts: Sequence[str] = (), warning: str = "") -> StepCard:
        """The step as a page shows it. `score` is the one that it gains on."""
        settings = "" if self.title == self.idea else self.title
        gain = astuple(self.gain) if any(astuple(self.gain)) else None
        figures = self.gain.signed(score) if gain else ""
        # Writing out `Terms` takes a fit, and the terminal shows no code.
        code = "" if self.estimator is None else LazyText(lambda: self.code or "")
        return StepCard(self.idea, self.reason, settings, gain, figures, facts, warning, code)


@dataclass(frozen=True)
class StepMaker:
    """Makes steps whose estimators take the user's `X` as it is, with the columns that leak taken away."""

    search: Search
    dropped: Sequence[Any]
    write: Writer

    def without_leaks(self, estimator: Estimator) -> Estimator:
        return with_first(estimator, "without_leaks", Blank(list(self.dropped))) if self.dropped else estimator

    def step(self, attempt: Attempt) -> Step:
        remedy, outcome, gain = attempt.remedy, attempt.outcome, attempt.corrected
        cut, encoding = at_the_cut(outcome), encoding_seconds(remedy.estimator)
        # Predictions of zero or less were scored as a small positive value, so the step must predict that.
        estimator = (
            floored(remedy.estimator) if outcome.problem.metric.out_of_range(outcome.prediction) else remedy.estimator
        )
        idea = idea_of(self.search, remedy)
        return Step(
            remedy.kind,
            remedy.title,
            gain,
            self.without_leaks(cut[1] if cut else estimator),
            self.search.keeps_model(remedy),
            score_beside(self.search.start, outcome),
            outcome.fit_seconds + encoding * len(outcome.problem.folds[-1].train),
            outcome.predict_seconds + encoding,
            attempt.measured_on,
            remedy.topic,
            partial(_with_terms, self.write, outcome.problem) if remedy.topic == TERMS else self.write,
            idea=idea.words,
            reason=idea.reason,
        )

    def assumed_threshold(self) -> list[Step]:
        """The threshold that the score assumes, if it caps false positives or counts only the top of a ranking."""
        start = self.search.start
        if (cut := at_the_cut(start)) is None:
            return []
        return [
            self._without_gain("change_objective", f"{cut[0][:1].upper()}{cut[0][1:]}, as the score assumes", cut[1])
        ]

    def unchanged(self) -> Step:
        """The start model, with its leaks closed, for when nothing better can lead."""
        if self.dropped:
            return self._without_gain("drop_columns", f"Drop {listing(self.dropped)}", self.search.model)
        return self._without_gain("no_change", "Keep your model as it is", self.search.model)

    def _without_gain(self, kind: StepKind, title: str, estimator: Estimator) -> Step:
        score = self.search.start.estimate
        estimator = self.without_leaks(estimator)
        return Step(kind, title, Estimate(0, 0, 0), estimator, True, score, write=self.write, idea=title)


def _with_terms(write: Writer, problem: Problem, estimator: Estimator, *, title: str) -> str:
    """The terms are fitted on one thread, as in a trial, so that their numbers are the same on every machine."""
    with isolated():
        return with_terms_written_out(write, problem, estimator, title=title)


def score_beside(start: Outcome, outcome: Outcome) -> Estimate:
    """A score that compares with the start model's, allowing for how easy the folds were that it ran on."""
    part, best = start.on(outcome.fits).score, start.problem.metric.best
    return Estimate(*(on_all_folds(each, part, start.score, best) for each in astuple(outcome.estimate)))


def with_totals(steps: Sequence[AnyStep], problem: Problem) -> list[AnyStep]:
    """The steps as the user gets them: with an exposure, their estimators predict totals and not rates."""
    return [replace(step, estimator=for_totals(step.estimator, problem)) for step in steps]


def helped(search: Search, attempt: Attempt) -> bool:
    """Whether the corrected gain is clear of zero, and large enough to mention."""
    gain = attempt.corrected
    return gain.low > 0 and gain.value >= SMALLEST_GAIN * search.error


def ranked(search: Search, helpful: Sequence[Attempt]) -> list[Attempt]:
    """Best first, except that a simpler model leads if it is as good.

    After the first few, only the user's candidates and changes to the user's own model are kept.
    """
    if not helpful:
        return []
    best = helpful[0]
    equals = [each for each in helpful if _as_good(search, each, best)]
    first = min(equals, key=lambda each: complexity(each.remedy.estimator)) if equals else best
    order = [first, *(each for each in helpful if each is not first)]
    kept = [each for each in order if search.keeps_model(each.remedy)][:1]
    kept += [each for each in order if each.remedy.topic == TERMS]
    kept += [each for each in order if each.remedy.yours or each.remedy.kind not in ("change_model", "more_features")]
    return [each for place, each in enumerate(order) if place < TOP_STEPS or each in kept]


def complexity(estimator: Estimator) -> int:
    """A grade that is lowest for a linear model, and 3 or more for one that can follow any pattern."""
    family = family_of(estimator)
    added = max(_ADDS_COMPLEXITY.get(type(part), 0) for part in parts(estimator))
    return 3 if family is None else family.complexity if family.complexity >= 3 else min(3, family.complexity + added)


def _as_good(search: Search, simple: Attempt, best: Attempt) -> bool:
    behind, left = best.gain - simple.gain, max(search.error - best.gain.value, 0)
    grades = complexity(best.remedy.estimator) - complexity(simple.remedy.estimator)
    # A tuned model was picked from many settings, so its score has selection bias. A rival has next to none.
    lag = behind.value + (0 if simple.remedy.rival else simple.selection_bias - best.selection_bias)
    linear = getattr(family_of(simple.remedy.estimator), "name", "") == "linear"
    unclear = min(grades * AS_GOOD_IF_UNCLEAR * left, behind.error)
    if linear and simple.remedy.rival and complexity(simple.remedy.estimator) == 1:
        most = max(LINEAR_AS_GOOD * left, negligible(search))
        unclear = min(most, max(LINEAR_STANDARD_ERRORS * behind.error, _CHANCE_ROWS * left / search.problem.rows))
    return grades > 0 and lag <= max(grades * AS_GOOD * left, unclear)


def negligible(search: Search) -> float:
    return NEGLIGIBLE * search.baseline_error


def gain_from_rows(curve: LearningCurve, times: int) -> Estimate:
    rows = int(curve.sizes[-1])
    return curve.gain(times * rows, rows)


def more_data(search: Search, curve: LearningCurve) -> tuple[Step, bool] | None:
    """Twice the rows for the model that is advised, and whether that would help it."""
    if curve.caveat:
        return None
    gain, advised = gain_from_rows(curve, 2), curve.advised or curve
    title = f"Collect twice the rows ({2 * search.problem.rows:,}){' for step 1' if curve.advised else ''}"
    source = f"forecast from the learning curve of {'step 1' if curve.advised else 'your model'}"
    least = max(SMALLEST_GAIN_FROM_ROWS * advised.outcomes[-1].shortfall, SMALLEST_GAIN * search.error)
    reason = "The score still improves with more rows."
    step = Step(
        "more_data", title, gain, measured_on=source, topic="twice the rows", idea="Collect more rows", reason=reason
    )
    return step, gain.low > 0 and gain.value >= least
