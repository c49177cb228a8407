"""The build-and-fix loop: diagnose, apply the best step, and diagnose again."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trynext.advice.diagnose.causes import Cause
from trynext.advice.remedies import LATER_ROUNDS, ROUNDS
from trynext.advice.search.blending import members_of
from trynext.advice.search.halving import ROUGHLY_SCORED_ROWS
from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import BLEND, THRESHOLD, Attempt
from trynext.advice.search.rounds import explore
from trynext.advice.search.state import Search
from trynext.advice.steps import SMALLEST_GAIN, best_of_each_topic, helped, ranked
from trynext.engine.memory import run_side_by_side
from trynext.engine.run import run, session
from trynext.engine.trial import Outcome
from trynext.introspection.cost import fit_seconds

# The closing fits are given between these shares of the budget. A step whose own would take longer is passed over.
CLOSING_SHARES = (0.1, 0.5)
CLOSING_SECONDS_A_ROW = 8e-5
# They may end this share of the budget late.
OVERRUN = 0.05
# A model that needed no step is replaced by a blend only if that removes this share of its error.
WORTH_REPLACING = 0.01
# Whatever the luck of the step before it, a blend may score worse than that step by only this share of its error.
MOST_BEHIND = 0.05
# Another diagnosis starts only with this share of the budget left for it.
WORTH_A_DIAGNOSIS = 0.08


@dataclass(frozen=True)
class Rung:
    """A step that was taken, and the diagnosis that it answers. The closing one may come with no time for one."""

    search: Search
    attempt: Attempt
    cause: Cause | None


@dataclass
class Climb:
    """`rows` is how many rows the chosen model will be fitted to, and `deadline` is on the clock of `time.monotonic`.
    `finished` stays False if the budget ends the climb, and it is `hurried` if the budget left anything out.
    `unanswered` is the diagnosis of the last model, if it had one, and `last` the latest diagnosis of any model.
    """

    first: Search
    limits: Limits
    budget: float
    deadline: float
    rows: int
    rungs: list[Rung] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    finished: bool = False
    hurried: bool = False
    unanswered: Cause | None = None
    last: Cause | None = None

    def run(self) -> None:
        """Single changes come first, since each can be built on. A blend can only be the last step."""
        search, blend = self.first, list[Rung]()
        while not self.searches or self._seconds_left(blend) > WORTH_A_DIAGNOSIS * self.budget:
            start, flattery = _refitted(search.start)
            search = replace(search, start=start)
            with session(search.problem, self._seconds_left(blend)) as current:
                current.out_of_time = False
                cause = Cause.of(search, explore(search, LATER_ROUNDS if self.searches else ROUNDS))
                single = [each for each in cause.finals if cause.signal and each.remedy.topic != BLEND]
                single = [_charged(search, each, flattery) for each in single]
                taken = self._best(search, [each for each in single if self._worth_taking(search, each)])
            self.searches.append(search)
            self.rungs += [Rung(search, taken, cause)] if taken else []
            search = search.continued_from(taken.outcome if taken else search.start)
            # The first diagnosis of a model had the most time, and stands unless it missed the signal.
            standing = self.unanswered if self.unanswered and self.unanswered.signal else cause
            self.unanswered, self.last = None if taken else standing, standing
            blend = self._blend(search) if standing.signal else []
            self.hurried |= current.out_of_time
            if not taken and (len(self.searches) > 1 or not (cause.signal or current.out_of_time)):
                self.finished = not current.out_of_time
                break
        self.rungs += blend
        self.unanswered = None if blend else self.unanswered

    def _worth_taking(self, search: Search, attempt: Attempt) -> bool:
        """An unclear gain is better left to the blend. Where no blend may follow, a likely one is enough."""
        return helped(search, attempt) or (_likely(search, attempt) and self.limits.keep_model)

    def _blend(self, search: Search) -> list[Rung]:
        search = replace(search, finals={}, earlier=self._quick_enough(search))
        with session(search.problem, self._seconds_left([])):
            found = explore(search, [])
            blends = [each for each in found if each.remedy.topic == BLEND]
            blends = [each for each in blends if each.gain.value > -MOST_BEHIND * search.error]
            # The last step's own score is flattered by its luck, so the blend has that much more to give.
            blends = (
                [replace(each, selection_bias=-self.rungs[-1].attempt.selection_bias) for each in blends]
                if self.rungs
                else blends
            )
            # Where the folds cannot tell a blend from one model, the blend is the better bet.
            least = (SMALLEST_GAIN if self.rungs else WORTH_REPLACING) * search.error
            best = self._best(search, [each for each in blends if each.corrected.value > least])
            # An unclear gain from a threshold was left to the blend, and must not be lost with it.
            moved = [each for each in found if each.remedy.topic == THRESHOLD and _likely(search, each)]
            best = best or self._best(search, moved)
        return [Rung(search, best, self.unanswered)] if best else []

    def _quick_enough(self, search: Search) -> Mapping[Outcome, str]:
        """The earlier models, or if their blend would be too slow to fit, its heaviest members that are not."""
        left, members = self._slowest_closing(), members_of([search.start, *search.earlier], search)
        if sum(map(self._closing_seconds, members)) <= left:
            return search.earlier
        self.hurried = True
        left, kept = left - self._closing_seconds(search.start), {}
        for member in members:
            if member.trial.estimator is not search.model and self._closing_seconds(member) <= left:
                kept[member] = search.earlier[member]
                left -= self._closing_seconds(member)
        return kept

    def _slowest_closing(self) -> float:
        left = self.deadline - time.monotonic() + OVERRUN * self.budget
        return max(min(left, CLOSING_SHARES[1] * self.budget), self._closing_seconds(self.first.start))

    def _best(self, search: Search, attempts: Sequence[Attempt]) -> Attempt | None:
        slowest = self._slowest_closing()
        # A blend has been cut down to the time that is left. A second guess that was a little longer would lose it all.
        quick = [
            each for each in attempts if each.remedy.topic == BLEND or self._closing_seconds(each.outcome) <= slowest
        ]
        self.hurried |= len(quick) < len(attempts)
        refused = self.limits.refusals(search, quick)
        return next(iter(ranked(search, best_of_each_topic([each for each in quick if each not in refused]))), None)

    def _seconds_left(self, blend: Sequence[Rung]) -> float:
        best = [self.first.start, *(rung.attempt.outcome for rung in (*self.rungs, *blend))][-1]
        # Until a step is known, its closing fits are guessed from the rows.
        guess = 0 if self.rungs else min(CLOSING_SHARES[1] * self.budget, CLOSING_SECONDS_A_ROW * self.rows)
        least = max(CLOSING_SHARES[0] * self.budget, guess)
        return self.deadline - time.monotonic() - max(least, self._closing_seconds(best))

    def _closing_seconds(self, outcome: Outcome) -> float:
        """For one fit to score the locked rows and one to all rows, from the measured time of smaller fits."""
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
    """A moved threshold was scored without a fit. This adds its scores on training rows, and says how much the
    fitted model is flattered by a threshold that has seen every fold.
    """
    if outcome.trial.train:
        return outcome, 0.0
    trial = replace(outcome.trial, train=ROUGHLY_SCORED_ROWS)
    again = run(outcome.problem, [trial], "Scoring the step")[trial]
    fits = {fold: replace(fit, train=again.fits[fold].train) for fold, fit in outcome.fits.items()}
    return replace(outcome, fits=fits), max(again.score - outcome.score, 0.0)


def _charged(search: Search, attempt: Attempt, flattery: float) -> Attempt:
    """A variant fitted with the start model's threshold is flattered as much, even one that changes nothing."""
    inherits = attempt.outcome.trial.train and search.keeps_model(attempt.remedy) and not attempt.remedy.rival
    return replace(attempt, selection_bias=attempt.selection_bias + flattery) if inherits else attempt
