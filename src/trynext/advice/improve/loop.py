"""The build-and-fix loop: diagnose, apply the best step, and diagnose again."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from trynext.advice.as_set_up import SecondOpinion, second_opinion
from trynext.advice.diagnose.causes import CauseAnalysis
from trynext.advice.remedies import LATER_ROUNDS, ROUNDS
from trynext.advice.search.blending import members_of
from trynext.advice.search.halving import ROUGHLY_SCORED_ROWS
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import BLEND, THRESHOLD, Attempt, best_of_each_topic
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.advice.steps import SMALLEST_GAIN, helped, ranked
from trynext.analyses.audit import Audit
from trynext.engine.interrupt import interrupted
from trynext.engine.memory import run_side_by_side
from trynext.engine.run import run, session
from trynext.engine.trial import Outcome
from trynext.introspection.cost import fit_seconds

# The final fits get between these shares of the budget. A step whose final fits would take longer is passed over.
LEAST_FINAL_SHARE = 0.1
MOST_FINAL_SHARE = 0.5
# Until a step is known, they are expected to take this long.
FINAL_SECONDS_A_ROW = 8e-5
# They may end this share of the budget late.
OVERRUN = 0.05
# A model that needed no step is replaced by a blend only if that removes this share of its error.
WORTH_REPLACING = 0.01
# A blend may score below the step before it by at most this share of the error, whatever that step's selection bias.
MOST_BEHIND = 0.05
# Another diagnosis starts only with this share of the budget left for it.
WORTH_A_DIAGNOSIS = 0.08
# If the audit guessed at time or groups, this share is kept for comparing models as the user set the problem up.
AS_SET_UP_SHARE = 0.25


@dataclass(frozen=True)
class Iteration:
    """A step that was applied, and the diagnosis that it answers. A final blend has none if the time ran out."""

    search: Search
    attempt: Attempt
    cause: CauseAnalysis | None


@dataclass
class ImproveLoop:
    """Applies the best step of each search, until none helps or the `deadline` (in `time.monotonic`) is near.

    `rows` is how many rows the chosen model will be fitted to. `finished` stays False if the budget ends the loop,
    and `out_of_time` is set if it left anything out. `unanswered` is the diagnosis of the final model, if it had
    one. `initial` and `last` are the first and the latest diagnosis of any model. `opinion` is set if the audit
    guessed at time or groups, and `given_up` holds the steps that gave way to a model that is far better as set up.
    """

    audit: Audit
    first: Search
    limits: Limits
    budget: float
    deadline: float
    rows: int
    iterations: list[Iteration] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    finished: bool = False
    out_of_time: bool = False
    unanswered: CauseAnalysis | None = None
    initial: CauseAnalysis | None = None
    last: CauseAnalysis | None = None
    opinion: SecondOpinion | None = None
    given_up: list[Iteration] = field(default_factory=list)

    def run(self) -> None:
        """Single changes come first, since each can be built on. A blend can only be the last step."""
        search, blend = self.first, list[Iteration]()
        kept = AS_SET_UP_SHARE * self.budget if self.audit.guesses else 0.0
        while not self.searches or self._seconds_left(blend) - kept > WORTH_A_DIAGNOSIS * self.budget:
            start, optimism = _refitted(search.start)
            search = replace(search, start=start)
            with session(search.problem, self._seconds_left(blend) - kept) as current:
                current.out_of_time = False
                cause = CauseAnalysis.of(search, explore(search, LATER_ROUNDS if self.searches else ROUNDS))
                single = [each for each in cause.confirmed if cause.signal and each.remedy.topic != BLEND]
                single = [_less_optimism(search, each, optimism) for each in single]
                taken = self._best(search, [each for each in single if self._worth_taking(search, each)])
            self.searches.append(search)
            if interrupted():
                # A search that was cut short has a step, but cannot say which cause is the largest.
                # No new blend can follow, so that step must beat the earlier blend, which has the same start.
                endings = [*blend, *([Iteration(search, taken, None)] if taken else [])]
                self.iterations += sorted(endings, key=lambda each: each.attempt.corrected.value)[-1:]
                return
            self.iterations += [Iteration(search, taken, cause)] if taken else []
            search = search.continued_from(taken.outcome if taken else search.start)
            # The first diagnosis of a model had the most time, and stands unless it missed the signal.
            standing = self.unanswered if self.unanswered and self.unanswered.signal else cause
            self.unanswered, self.last = None if taken else standing, standing
            self.initial = self.initial or cause
            blend = self._blend(search) if standing.signal else []
            self.out_of_time |= current.out_of_time
            if not taken and (len(self.searches) > 1 or not (cause.signal or current.out_of_time)):
                self.finished = not current.out_of_time
                break
        ending = self._ending(search, blend)
        self.iterations += ending
        self.unanswered = None if ending else self.unanswered

    def _ending(self, search: Search, blend: list[Iteration]) -> list[Iteration]:
        """The blend, unless the closed folds cannot tell it from a model that is far better as set up."""
        choice = blend[0].attempt.outcome if blend else search.start
        with session(search.problem, self._seconds_left(blend)) as current:
            self.opinion = second_opinion(self.audit, [*self.searches, search], choice, self.limits)
            self.out_of_time |= current.out_of_time
        if not (self.opinion and (preferred := self.opinion.preferred) and (origin := self.opinion.origin)):
            return blend
        # The preferred model owes nothing to the steps taken since the search that proposed it.
        earlier = list(takewhile(lambda each: each is not origin, self.searches))
        kept = sum(any(each.search is one for one in earlier) for each in self.iterations)
        self.iterations, self.given_up = self.iterations[:kept], [*self.iterations[kept:], *blend]
        if origin is self.searches[0]:
            self.unanswered = self.last = self.initial
        return [] if preferred.remedy.kind == "no_change" else [Iteration(origin, preferred, None)]

    def _worth_taking(self, search: Search, attempt: Attempt) -> bool:
        """An unclear gain is better left to the blend. Where no blend may follow, a likely one is enough."""
        return helped(search, attempt) or (_likely(search, attempt) and self.limits.keep_model)

    def _blend(self, search: Search) -> list[Iteration]:
        search = replace(search, confirmed={}, earlier=self._quick_enough(search))
        with session(search.problem, self._seconds_left([])):
            found = explore(search, [])
            blends = [each for each in found if each.remedy.topic == BLEND]
            blends = [each for each in blends if each.gain.value > -MOST_BEHIND * search.error]
            # The last step's score is too high by its selection bias, so the blend is credited with that much.
            if self.iterations:
                blends = [replace(each, selection_bias=-self.iterations[-1].attempt.selection_bias) for each in blends]
            # Where the folds cannot tell a blend from one model, the blend is the better bet.
            least = (SMALLEST_GAIN if self.iterations else WORTH_REPLACING) * search.error
            best = self._best(search, [each for each in blends if each.corrected.value > least])
            # An unclear gain from a threshold was left to the blend, and must not be lost with it.
            moved = [each for each in found if each.remedy.topic == THRESHOLD and _likely(search, each)]
            best = best or self._best(search, moved)
        return [Iteration(search, best, self.unanswered)] if best else []

    def _quick_enough(self, search: Search) -> Mapping[Outcome, str]:
        """The earlier models, or if their blend would be too slow to fit, its heaviest members that are not."""
        left, members = self._most_final_fit_seconds(), members_of([search.start, *search.earlier], search)
        if sum(map(self._final_fit_seconds, members)) <= left:
            return search.earlier
        self.out_of_time = True
        left, kept = left - self._final_fit_seconds(search.start), {}
        for member in members:
            if member.trial.estimator is not search.model and self._final_fit_seconds(member) <= left:
                kept[member] = search.earlier[member]
                left -= self._final_fit_seconds(member)
        return kept

    def _most_final_fit_seconds(self) -> float:
        left = self.deadline - time.monotonic() + OVERRUN * self.budget
        return max(min(left, MOST_FINAL_SHARE * self.budget), self._final_fit_seconds(self.first.start))

    def _best(self, search: Search, attempts: Sequence[Attempt]) -> Attempt | None:
        slowest = self._most_final_fit_seconds()
        # A blend is exempt, since `_quick_enough` has already trimmed it to the time that is left.
        quick = [
            each for each in attempts if each.remedy.topic == BLEND or self._final_fit_seconds(each.outcome) <= slowest
        ]
        self.out_of_time |= len(quick) < len(attempts)
        refused = self.limits.refusals(search, quick)
        return next(iter(ranked(search, best_of_each_topic([each for each in quick if each not in refused]))), None)

    def _seconds_left(self, blend: Sequence[Iteration]) -> float:
        best = [self.first.start, *(iteration.attempt.outcome for iteration in (*self.iterations, *blend))][-1]
        guess = 0 if self.iterations else min(MOST_FINAL_SHARE * self.budget, FINAL_SECONDS_A_ROW * self.rows)
        least = max(LEAST_FINAL_SHARE * self.budget, guess)
        return self.deadline - time.monotonic() - max(least, self._final_fit_seconds(best))

    def _final_fit_seconds(self, outcome: Outcome) -> float:
        """For one fit to score the held-out rows and one to all rows, from the measured time of smaller fits."""
        problem, estimator = outcome.problem, outcome.trial.estimator
        sizes = (self.rows, sum(len(fold.train) for fold in problem.folds) // len(problem.folds))
        whole, measured = (max(fit_seconds(estimator, problem, rows), 1e-9) for rows in sizes)
        scoring = outcome.predict_seconds * self.rows / 5
        turns = 1.2 if run_side_by_side(problem, estimator, self.rows) else 2
        if self.first.timeline and self.first.timeline.frequency:
            # A forecast's fits run in turn, and a third scores it with the columns not known in advance.
            turns = 3
        return scoring + turns * outcome.fit_seconds * whole / measured


def _likely(search: Search, attempt: Attempt) -> bool:
    return attempt.corrected.value > max(attempt.gain.error / 2, SMALLEST_GAIN * search.error)


def _refitted(outcome: Outcome) -> tuple[Outcome, float]:
    """The outcome with training scores, which a threshold step lacks because it was scored without a fit.

    Also returns its optimism: how much higher the fitted model scores because its threshold has seen every fold.
    """
    if outcome.trial.train:
        return outcome, 0.0
    trial = replace(outcome.trial, train=ROUGHLY_SCORED_ROWS)
    again = run(outcome.problem, [trial], "Scoring the step")[trial]
    fits = {fold: replace(fit, train=again.fits[fold].train) for fold, fit in outcome.fits.items()}
    return replace(outcome, fits=fits), max(again.score - outcome.score, 0.0)


def _less_optimism(search: Search, attempt: Attempt, optimism: float) -> Attempt:
    """A remedy that keeps the start model's threshold shares its optimism, which is added to its selection bias."""
    inherits = attempt.outcome.trial.train and search.keeps_model(attempt.remedy) and not attempt.remedy.rival
    return replace(attempt, selection_bias=attempt.selection_bias + optimism) if inherits else attempt
