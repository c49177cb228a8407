"""Keeps a guess of the audit from wrecking the model.

The audit closes a leak across time or groups on the guess that the model will predict later rows, or new individuals.
The closed folds are often too noisy to tell models apart, and the guess may be wrong. So the leading models are also
scored as the user set the problem up, and that breaks the ties of the closed folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trynext.advice.search.limits import Limits
from trynext.advice.search.remedy import Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.advice.steps import WORTHWHILE, Step, StepMaker
from trynext.analyses.audit import Audit
from trynext.analyses.audit.case import Guess
from trynext.display.words import count, listing
from trynext.engine.run import run, session
from trynext.engine.trial import Outcome, Trial
from trynext.introspection.cost import fit_seconds
from trynext.keywords import keyword
from trynext.models.blank import Blank
from trynext.pipelines.parts import Estimator, with_first

# Only a large difference counts here, and this many rows show one.
TEST_ROWS = 500
TRAINING_ROWS = 4_000
# Besides the other families of models, this many of the best changes to the user's own are tried.
OWN_REMEDIES = 2
# At most this many of the best models as set up are scored on the closed folds.
MOST_CHALLENGERS = 3
_PREDICTS = {"time": "later rows", "groups": "for new individuals"}
_CLOSED = "Scoring on the closed folds"
PREFERRED = "It is far better as you set it up, and the folds that close the leak do not rule it out."


@dataclass(frozen=True)
class BothScores:
    """One model's outcomes with the leak closed, and on the folds as the user set them up."""

    closed: Outcome
    as_set_up: Outcome


@dataclass(frozen=True)
class Challenge:
    """A `challenger` that is far better as set up than the `choice` of the closed folds, and whether it `leads`."""

    guesses: Sequence[Guess]
    name: str
    challenger: BothScores
    choice: BothScores
    leads: bool
    closed_rows: str = "If the guess is right"

    def sentences(self, choice: str) -> str:
        """Both scores of both models, and the options that settle it. `choice` names the other model."""
        text, guesses, ours, theirs = self.choice.closed.text, self.guesses, self.challenger, self.choice
        declared = listing(keyword(each.role, each.column) for each in guesses)
        return (
            f"The advice depends on the guess that you predict {listing(_PREDICTS[each.role] for each in guesses)}. "
            f"On {count(len(ours.as_set_up.rows), 'row')} split as you set it up, {self.name} scores "
            f"{text(ours.as_set_up.score)}, against {text(theirs.as_set_up.score)} for {choice}. "
            f"{self.closed_rows}, it scores {text(ours.closed.score)} against {text(theirs.closed.score)}, "
            f"{'which does not rule it out, so it is preferred' if self.leads else 'so it is not advised'}. "
            f"To settle it, use {declared} if the guess is right, "
            f"and {keyword('keep', [each.column for each in guesses])} if not."
        )


@dataclass(frozen=True)
class SecondOpinion:
    """The outcomes as set up of the user's model (`first`) and of the one to advise (`advised`).

    With a `challenge`, the guess changes the advice. If the challenger leads, `preferred` is its closed result,
    and `origin` is the search that proposed it.
    """

    guesses: Sequence[Guess]
    first: Outcome
    advised: Outcome
    challenge: Challenge | None = None
    preferred: Attempt | None = None
    origin: Search | None = None

    def step(self, maker: StepMaker) -> Step:
        """The preferred model, which reads a guessed column of groups as the user's did."""
        assert self.preferred
        dropped = [name for name in maker.dropped if name not in _group_columns(self.guesses)]
        step = replace(maker, dropped=dropped).step(self.preferred)
        return replace(step, reason=PREFERRED, idea=step.title if dropped != maker.dropped else step.idea)

    def against_a_veto(self, before: Outcome, after: Outcome) -> Challenge | None:
        """For test rows that the guess chose, on which the advised model (`after`) loses to the user's.

        The latest rows are a single period, and their interval leaves out how much periods differ.
        """
        if not (after.ok and _far_better(self.advised, self.first)):
            return None
        advised, first = BothScores(after, self.advised), BothScores(before, self.first)
        timed = any(each.role == "time" for each in self.guesses)
        where = "On the test rows, a single period" if timed else "On the test rows, of new individuals"
        leads = timed and _outweighs(advised, first)
        return Challenge(self.guesses, "the result of the steps", advised, first, leads, where)


def second_opinion(audit: Audit, searches: Sequence[Search], choice: Outcome, limits: Limits) -> SecondOpinion | None:
    """None if the audit made no guess, or if the models cannot be scored as set up.

    `choice` is the model that the closed folds advise. A gain is over the start of the search that proposed the model.
    """
    if not (guesses := audit.guesses):
        return None
    search, groups, before = searches[-1], _group_columns(guesses), guesses[0].before
    # `improve` holds rows out after the audit, so the closed problem may have fewer.
    before = before.at(np.searchsorted(before.positions, search.problem.positions))
    tested = np.cumsum([len(fold.test) for fold in before.folds[::-1]])
    folds = tuple(range(len(before.folds)))[-1 - np.searchsorted(tested, TEST_ROWS) :]
    origins = _contenders(searches, groups)
    # The quickest go first, here and below, so that a slow model cannot spend a budget before they have run.
    remedies = sorted(origins, key=lambda each: fit_seconds(each.estimator, before, before.rows))
    models = [_without(groups, each) for each in (searches[0].model, choice.trial.estimator)]
    trials = [Trial(each, TRAINING_ROWS, folds) for each in (*models, *(remedy.estimator for remedy in remedies))]
    with session(before) as current, session(before, current.seconds_left / 2):
        first, chosen, *outcomes = run(before, trials, "Scoring as you set it up").values()
    if not (folds and first.ok and chosen.ok):
        return None
    attempts = [Attempt(remedy, outcome, chosen) for remedy, outcome in zip(remedies, outcomes, strict=True)]
    better = [each for each in attempts if each.outcome.ok and _far_better(each.outcome, chosen)]
    refused = limits.refusals(search, better)
    better = sorted((each for each in better if each not in refused), key=lambda each: -each.outcome.score)
    # These models read the guessed column of groups, which the closed problem lacks.
    problem = replace(search.problem, X=before.X) if groups else search.problem
    challengers = {
        each: _on_all_rows(origins[each.remedy], each.remedy, tuple(choice.fits)) for each in better[:MOST_CHALLENGERS]
    }
    if search.budget:
        run(problem, [challengers[each] for each in attempts if each in challengers], _CLOSED)
    own, beaten = BothScores(choice, chosen), None
    for each, trial in challengers.items():
        if not (closed := run(problem, [trial], _CLOSED)[trial]).ok:
            continue
        both = BothScores(closed, each.outcome)
        leads = _outweighs(both, own) and not any(_clearly_behind(closed, rival) for rival in (choice, audit.honest))
        name = "the unchanged model" if each.remedy.kind == "no_change" else f'"{each.remedy.title}"'
        challenge = Challenge(guesses, name, both, own, leads)
        if leads:
            origin = origins[each.remedy]
            preferred = Attempt(each.remedy, closed, origin.start.on(choice.fits))
            return SecondOpinion(guesses, first, each.outcome, challenge, preferred, origin)
        beaten = beaten or challenge
    return SecondOpinion(guesses, first, chosen, beaten)


def _contenders(searches: Sequence[Search], groups: list[Any]) -> dict[Remedy, Search]:
    """The remedies to score as set up, each with the search that proposed it.

    Every family of models takes part, since their order on the closed folds may be chance. So may the steps that those
    folds chose, so each family, and the user's model, takes part both before and after them.
    """
    first, last = searches[0], searches[-1]
    found: dict[Remedy, Search] = {}
    for search in [last] if first.model is last.model else [first, last]:
        found[Remedy("more_features" if groups else "no_change", "", search.model, "the guessed column")] = search
    leaders = [(each.remedy, search) for search in searches for each in search.leaders()]
    rivals = [(remedy, search) for remedy, search in leaders if remedy.rival or remedy.yours]
    before = {remedy.topic: (remedy, search) for remedy, search in rivals[::-1]}
    after = {remedy.topic: (remedy, search) for remedy, search in rivals}
    found.update([*before.values(), *after.values()])
    latest = next((search for search in searches[::-1] if search.screened), last)
    own = latest.leaders(lambda remedy: not (remedy.rival or remedy.yours))
    found.update((each.remedy, latest) for each in own[:OWN_REMEDIES])
    if not groups:
        return found
    keeping = f"""keep {listing(f'"{name}"' for name in groups)} as a column"""
    return {remedy.then(keeping, remedy.estimator): search for remedy, search in found.items()}


def _on_all_rows(search: Search, remedy: Remedy, folds: tuple[int, ...]) -> Trial:
    """Made from the remedy's earlier trial, so that the engine finds the fits that it has already made."""
    earlier = search.screened[remedy].outcome if remedy in search.screened else search.start
    return replace(earlier.trial, estimator=remedy.estimator, rows=None, folds=folds)


def _group_columns(guesses: Sequence[Guess]) -> list[Any]:
    return [each.column for each in guesses if each.role == "groups"]


def _without(columns: list[Any], estimator: Estimator) -> Estimator:
    return with_first(estimator, "without_groups", Blank(columns)) if columns else estimator


def _far_better(outcome: Outcome, other: Outcome) -> bool:
    gain = outcome.over(other).estimate()
    return gain.low > 0 and gain.value >= WORTHWHILE * other.shortfall


def _clearly_behind(outcome: Outcome, other: Outcome) -> bool:
    return outcome.over(other).estimate().high < 0


def _outweighs(model: BothScores, other: BothScores) -> bool:
    """Whether it wins a larger share of the other's error as set up than it loses on the median closed fold.

    The mean would not do: the first fold in time trains on few rows, and its error can be many times the others'.
    """
    won = (model.as_set_up.score - other.as_set_up.score) * other.closed.shortfall
    return bool(won > np.median(other.closed.scores - model.closed.scores) * other.as_set_up.shortfall)
