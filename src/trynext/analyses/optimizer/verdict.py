"""Decides between an unfinished fit and the wrong cost, from each fit's cost and held-out score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trynext.display.words import percent
from trynext.engine.trial import Outcome
from trynext.problem.stats.estimate import Estimate

Verdict: TypeAlias = Literal["not_converged", "wrong_objective", "healthy"]
Role: TypeAlias = Literal["yours", "finished", "other cost", "your rival"]

# Solvers stop within a tolerance, so a cost is lower only if it is lower by this share.
LOWER = 0.002
# A convex fit that ran out of iterations this far above its minimum is unfinished, whatever that does to the score.
FAR_ABOVE = 0.05
# A fit that trynext proposes must remove this share of the error. The user's rival need only gain clearly.
WORTH_MENTIONING = 0.03


@dataclass(frozen=True, eq=False)
class ComparedFit:
    """One fit, with the model's own J at its weights (`cost`) and the least J at any multiple of them (`rescaled`).

    `gain` is over the model, corrected for selection bias. It is None if either has no score.
    """

    title: str
    role: Role
    outcome: Outcome
    cost: float
    rescaled: float
    gain: Estimate | None = None

    @property
    def lead(self) -> float:
        return -np.inf if self.gain is None else self.gain.value


@dataclass(frozen=True)
class Ruling:
    """`by` is the fit that the verdict rests on."""

    verdict: Verdict
    by: ComparedFit | None
    summary: str


def is_better(own: ComparedFit, other: ComparedFit) -> bool:
    if other.gain is None:
        return False
    least = 0 if other.role == "your rival" else WORTH_MENTIONING * own.outcome.shortfall
    return other.gain.low > 0 and other.gain.value >= least


def is_lower(cost: float, than: float) -> bool:
    return cost < than * (1 - LOWER)


def rule(own: ComparedFit, others: Sequence[ComparedFit], convex: bool) -> Ruling:
    placed = [each for each in others if each.outcome.ok and np.isfinite(each.cost)]
    finished = [each for each in placed if each.role == "finished" and is_lower(each.cost, own.cost)]
    if not own.outcome.ok:
        lowest = min(finished, key=lambda each: each.cost)
        words = f'{str(own.outcome.error).rstrip(".")}. With "{lowest.title}", it scores {lowest.outcome.text()}.'
        return Ruling("not_converged", lowest, f"The fit fails. {words}")
    best = max(finished, key=lambda each: each.lead, default=None)
    better = [each for each in placed if each.role != "finished" and is_better(own, each)]
    winner = max(better, key=lambda each: (each.role == "your rival", each.lead), default=None)
    if best and (is_better(own, best) or (convex and _cut_short(own, best))):
        beyond = winner and winner.outcome.over(best.outcome).estimate().low > 0
        more = f' Even then, "{winner.title}" scores better, so look at the cost next.' if winner and beyond else ""
        return Ruling("not_converged", best, _unfinished(own, best) + more)
    # Behind a log link, weights mean something else, so they have no value of J to compare.
    linked = [each for each in others if each.role == "other cost" and each.outcome.ok and np.isnan(each.cost)]
    if winner is None and (ahead := next((each for each in linked if is_better(own, each)), None)):
        words = f'With "{ahead.title}", {_scores(own, ahead)}. Training longer does not do that'
        return Ruling("wrong_objective", ahead, f"{words}, so J is the wrong thing to minimize.")
    if winner is None:
        closest = max(placed, key=lambda each: (each.role == "your rival", each.lead), default=None)
        return Ruling("healthy", closest, _healthy(own, finished, closest))
    if best and best.lead >= winner.lead / 2:
        return Ruling("not_converged", best, _unfinished(own, best))
    if is_lower(winner.rescaled, min(each.cost for each in (own, *finished))):
        return Ruling("not_converged", winner, _unfinished(own, winner))
    return Ruling("wrong_objective", winner, _wrong(own, winner, best))


def _cut_short(own: ComparedFit, finished: ComparedFit) -> bool:
    harmless = finished.gain is not None and finished.gain.high >= 0
    return own.outcome.stopped_early and finished.cost < own.cost * (1 - FAR_ABOVE) and harmless


def cost_words(cost: float) -> str:
    return f"{cost:,.0f}" if 1e4 <= cost < 1e15 else f"{cost:.4g}"


def _scores(own: ComparedFit, other: ComparedFit) -> str:
    gain = f", a change of {other.outcome.change_text(other.gain)}" if other.gain else ""
    label = own.outcome.problem.metric.plain_label
    return f"{label} goes from {own.outcome.text(own.outcome.score)} to {own.outcome.text(other.outcome.score)}{gain}"


def _unfinished(own: ComparedFit, by: ComparedFit) -> str:
    cost = by.cost if by.role == "finished" else by.rescaled
    advice = "Fix the optimizer before you change the cost."
    if not is_better(own, by):
        advice = "That is no clear gain, but finish the fit before you judge the cost."
    return (
        f'The optimizer stopped at J = {cost_words(own.cost)}, and "{by.title}" reaches {cost_words(cost)} on the '
        f"same cost. On new rows, {_scores(own, by)}. {advice}"
    )


def _wrong(own: ComparedFit, winner: ComparedFit, finished: ComparedFit | None) -> str:
    side = "though its weights have a higher cost" if winner.cost > own.cost else "and its cost is no higher"
    longer = "Training longer does not lower J" if finished is None else "Training longer gains far less"
    return (
        f'With "{winner.title}", {_scores(own, winner)}, {side}: J = {cost_words(winner.cost)} against '
        f"{cost_words(own.cost)}. {longer}, so J is the wrong thing to minimize."
    )


def _healthy(own: ComparedFit, finished: Sequence[ComparedFit], closest: ComparedFit | None) -> str:
    words = f"Training longer does not lower the cost, J = {cost_words(own.cost)}"
    if finished:
        fall = 1 - min(each.cost for each in finished) / own.cost
        words = f"The cost, J = {cost_words(own.cost)}, can fall by another {percent(fall)}, with no clear gain from it"
    words += f". No other weights that were tried score clearly better than {own.outcome.text()}."
    if closest and closest.gain and closest.role != "finished":
        words += f' With "{closest.title}", the score changes by {own.outcome.change_text(closest.gain)}.'
    return words
