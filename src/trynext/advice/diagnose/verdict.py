"""Chooses the verdict from all that was measured, and words its summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isinf

from trynext.advice.diagnose.causes import NOTICEABLE, CauseAnalysis
from trynext.advice.diagnose.untested import Untested
from trynext.advice.search.remedy import ENCODER
from trynext.advice.steps import WORTHWHILE, Step
from trynext.analyses.audit import Audit
from trynext.analyses.curves.learning import LearningCurve
from trynext.analyses.errors import ErrorAnalysis
from trynext.analyses.finding import Finding
from trynext.display.words import listing, percent
from trynext.keywords import keyword
from trynext.problem.stats.intervals import ROUNDING

# The heading of each verdict in a report.
VERDICTS = {
    "leak": "A column gives the answer away",
    "duplicates": "Copies of rows inflate the score",
    "group_leak": "The model memorizes groups",
    "time_leak": "Shuffled folds hide a drift in time",
    "data_mismatch": "Data mismatch",
    "dev_overfit": "Overfitted to the dev set",
    "label_noise": "Label noise",
    "inconclusive": "Inconclusive",
    "no_signal": "No signal",
    "not_converged": "Not converged",
    "healthy": "Healthy",
    "plateau": "Plateau",
    "high_variance": "High variance",
    "high_bias": "High bias",
    "wrong_objective": "Wrong objective",
}
# A slice is named as the place that needs new information if it holds this share of the error.
_MUCH_OF_THE_ERROR = 0.15


@dataclass(frozen=True)
class Headline:
    """`fault` is the evidence for the verdict, and `outlook` what follows from it.

    `small` marks a cause that is clear, but whose removal changes little. Without signal, `recovery` is the title of
    the remedy that brings a worse model up to the baseline.
    """

    verdict: str
    fault: str
    outlook: str = ""
    small: bool = False
    recovery: str | None = None

    @property
    def summary(self) -> str:
        return _joined(self.fault, self.outlook)


@dataclass(frozen=True)
class VerdictInputs:
    """Everything that bears on the verdict. With `encoder_untried`, the same rows may hold more than was found."""

    audit: Audit
    mismatch: Finding | None
    cause: CauseAnalysis
    errors: ErrorAnalysis
    untested: Sequence[Untested]
    steps: Sequence[Step]
    curve: LearningCurve
    encoder_untried: bool = False

    @cached_property
    def causes(self) -> list[Finding]:
        """The causes of error, largest first. "No signal" is left out if the models that could find one did not run."""
        if self.untested:
            return self.cause.findings() if self.cause.signal else []
        return self.cause.findings() or self._cause_in_a_slice()

    @cached_property
    def _fixable(self) -> tuple[float, str] | None:
        """The share of all error that the best fix of one slice removes, and words for that fix."""
        fixes = [
            (each.share * each.gain, f"where {each.rule}, {each.outlook}") for each in self.errors.found if each.fix
        ]
        return max(fixes, default=None)

    def _cause_in_a_slice(self) -> list[Finding]:
        """A model that holds its own overall is still not healthy if another removes much of its error in a slice."""
        if self.cause.unsettled or self._fixable is None or self._fixable[0] < WORTHWHILE:
            return []
        return [self.cause.in_a_slice(self._fixable[1])]

    def _healthy(self) -> str:
        if self._fixable is None:
            return self.cause.no_fault
        return f"{self.cause.no_fault} It has a weak spot, with little effect on the whole."

    def headline(self) -> Headline:
        main = self._main()
        return replace(main, outlook=_joined(main.outlook, self._encoder(), self._vetoed()))

    def _encoder(self) -> str:
        """Goes with every verdict that could send the user for more rows, or make them stop."""
        search = self.cause.search
        goal, about_the_model = self.curve.goal, not (self.audit.verdict or self.mismatch)
        met = goal is not None and (_reaches(search.start.score, goal) or self._first_to_reach(goal))
        room = self.cause.decomposition.remaining > NOTICEABLE * search.baseline_error or goal is not None
        if not (self.encoder_untried and about_the_model and room) or met:
            return ""
        return f"A pretrained encoder was not tried, and may do better on these rows: add {keyword('embed', True)}."

    def _main(self) -> Headline:
        if self.audit.verdict:
            # The honest score has every leak closed, so all are named.
            leaks = [each for each in self.audit.findings if each.kind in VERDICTS]
            leaks.sort(key=lambda each: each.kind != self.audit.verdict)
            fault = _joined(*(each.summary for each in leaks))
            closed = "The steps below are measured with every leak closed."
            still_open = "No remedy was tried, since none can be judged against a false score."
            return Headline(self.audit.verdict, fault, closed if self.audit.honest.ok else still_open)
        if self.mismatch:
            return Headline("data_mismatch", self.mismatch.summary, self._about_the_mismatch())
        return label_noise(self.cause, self.errors) or self._from_the_remedies()

    def _about_the_mismatch(self) -> str:
        drifted = [name for each in self.audit.findings if each.kind == "drift" for name in each.columns]
        first = f", starting with {listing(drifted, 3)}" if drifted else " and labelled"
        return f"Compare how the two sets were made{first}, and train on rows like those that you will predict."

    def _from_the_remedies(self) -> Headline:
        cause, main = self.cause, main_cause(self.cause, self.untested)
        untested = " ".join(map(str, self.untested))
        if main and main.kind == "inconclusive":
            return Headline(main.kind, cause.no_verdict, untested)
        if main and main.kind == "no_signal":
            return Headline(
                main.kind, *cause.no_signal, recovery=cause.recovery.remedy.title if cause.recovery else None
            )
        if main and untested:
            return Headline(main.kind, main.summary, f"A larger fault may have gone unseen. {untested}")
        if main is None and (unsure := cause.unsettled):
            return Headline("inconclusive", f"{cause.no_verdict} {unsure.what}.", unsure.way_out)
        main = next(iter(self.causes), None)
        verdict, fault = (main.kind, main.summary) if main else ("healthy", self._healthy())
        small, goal = cause.small and main is not None, self.curve.goal
        if goal is None:
            return Headline(verdict, fault, self._needs_information(), small)
        named = f"goal of {cause.search.start.text(goal)}"
        if _reaches(cause.search.start.score, goal):
            return Headline(verdict, fault, f"It meets the {named}.", small)
        if place := self._first_to_reach(goal):
            return Headline(verdict, fault, f"Step {place} reaches the {named}.", small)
        rows = self.curve.reaching() or self.curve.outlook()
        if cause.small:
            return Headline("plateau", fault, _joined(f"The {named} needs {self._new_information()}.", rows))
        short = f"No step reaches the {named}."
        return Headline(verdict, fault, _joined(short, self._needs_information(), rows))

    def _first_to_reach(self, goal: float) -> int | None:
        start = self.cause.search.start.score
        reaching = (
            place
            for place, step in enumerate(self.steps, 1)
            if step.score and _reaches(start + step.gain.value, goal) and not step.loses_on_test
        )
        return next(reaching, None)

    def _needs_information(self) -> str:
        """A sentence if every model leaves most of the error, unless that is next to nothing."""
        search, left = self.cause.search, self.cause.decomposition.remaining
        most = left > search.error / 2 and left > NOTICEABLE * search.baseline_error
        # A fit that is not finished says little of what the same model could do.
        if not most or search.problem.metric.best is None or self.cause.converged:
            return ""
        needs = f"probably needs {self._new_information()}."
        if left > (1 - WORTHWHILE) * search.error:
            return f"No model that was tried removes much of its error, so doing better {needs}"
        return f"Going further than the steps below {needs}"

    def _new_information(self) -> str:
        for_goal = self.curve.rows_for_goal
        rows = any(step.kind == "more_data" for step in self.steps) and not (for_goal and isinf(for_goal.value))
        others = [*[ENCODER] * self.encoder_untried, *["more rows"] * rows]
        words = f"new information, from {', '.join(others)}{' or ' * bool(others)}more columns"
        hard = next(iter(self.errors.hard_slices), None)
        return words if hard is None or hard.share < _MUCH_OF_THE_ERROR else f"{words}, most of all where {hard.rule}"

    def _vetoed(self) -> str:
        changes = [step for step in self.steps if step.estimator is not None and step.gain.value > 0]
        if not changes or not all(step.loses_on_test for step in changes):
            return ""
        return "Every change that helps on the folds clearly loses on the test rows, so keep your model."


def main_cause(cause: CauseAnalysis, untested: Sequence[Untested]) -> Finding | None:
    """The largest cause of error. To find none, or no signal, is `inconclusive` if important trials have no score."""
    found = next(iter(cause.findings()), None)
    if untested and (found is None or not cause.signal):
        return Finding("inconclusive", _joined(cause.no_verdict, *map(str, untested)))
    return found


def label_noise(cause: CauseAnalysis, errors: ErrorAnalysis) -> Headline | None:
    """The verdict, if wrong labels cause more of the error than anything else that was found."""
    finding = next((each for each in errors.findings if each.kind == "label_noise"), None)
    if finding is None or not errors.label_error_share:
        return None
    # No model can remove the error that wrong labels cause, so it is at most what the best one leaves.
    error, parts = cause.search.error, cause.decomposition
    size = min(errors.label_error_share * error, parts.remaining)
    others = (WORTHWHILE * error, parts.optimization, parts.objective, parts.variance, parts.bias)
    if any(size <= (other or 0) for other in others):
        return None
    words = f"Wrong labels cause about {percent(size / error)} of its error, more than any other cause that was found."
    return Headline("label_noise", f"{cause.scores}. {words}", finding.summary)


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _reaches(score: float, goal: float) -> bool:
    return score >= goal - ROUNDING * abs(goal)
