"""Tries every remedy on a few folds and rows, and only the leaders on all of them.

Plans rest on guessed costs, never on the clock, so without a budget the result is the same on any machine.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, inf

import numpy as np
from scipy.optimize import isotonic_regression

from trynext.advice.search.blending import members_of
from trynext.advice.search.ideas import without_effect
from trynext.advice.search.remedy import AGAINST_VARIANCE, BLEND, FOR_THE_OBJECTIVE, FOR_THE_OPTIMIZER, Attempt, Remedy
from trynext.advice.search.sizing import last_folds
from trynext.advice.search.state import Search
from trynext.advice.steps import complexity
from trynext.analyses.audit import refuse_if_seen
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.introspection.cost import fit_seconds, reading_seconds
from trynext.pipelines.parts import seeded, signature, split
from trynext.problem.stats.selection_bias import selection_bias

# A heat scores at least this many rows, on two folds, or on one if that has plenty.
HEAT_TEST_ROWS = 400
PLENTY_OF_TEST_ROWS = 1_000
# A heat trains on a quarter of the rows, within these limits.
HEAT_ROWS = (2_000, 10_000)
# On a budget, it trains on no more than this many rows for each second of it.
HEAT_ROWS_A_SECOND = 150
SCORED_TRAINING_ROWS = 2_000
# A model that may be diagnosed next needs a training score too, but a rough one will do.
ROUGHLY_SCORED_ROWS = 400
# A remedy is left out if one fit of a heat would take longer than this, and far longer than the start model's.
SLOWEST_HEAT_SECONDS = 5.0
# Nominal seconds for all finals: a fixed part, and a part for each row.
FINAL_SECONDS = (9.0, 3e-4)
# Finals that are needed may take this many times as long, and so may the models that a semifinal admits.
STRETCH = 2
# Text gains most from richer columns. They may take this many times the start model's reading, up to these seconds.
RICHER_TEXT = (10, 30.0)
# A model with this much more error than the leader in a heat can still catch up.
WITHIN_REACH = 0.2
# With this many times the leader's error, it could not have won by luck.
OUT_OF_THE_RUNNING = 3
MOST_RIVALS = 10
# A blend is expected to lead, and its weights never see the rows that score it, so it owes this share of the luck.
BLEND_LUCK = 0.3
MOST_OF_YOURS = 10


def heat_of(search: Search) -> tuple[tuple[int, ...], int | None]:
    """The folds of a heat and its training rows. It takes the last folds, which in time are the most relevant."""
    problem = search.problem
    most = HEAT_ROWS[1] if search.budget is None else min(HEAT_ROWS[1], int(HEAT_ROWS_A_SECOND * search.budget))
    train, test = len(problem.folds[-1].train), len(problem.folds[-1].test)
    count = max(min(2, len(last_folds(problem, PLENTY_OF_TEST_ROWS))), ceil(HEAT_TEST_ROWS / test))
    rows = max(HEAT_ROWS[0], min(train // 4, most))
    return tuple(range(len(problem.folds)))[-count:], rows if train > 1.25 * rows else None


def run_heats(search: Search, remedies: Iterable[Remedy]) -> None:
    problem, (folds, rows) = search.problem, heat_of(search)
    size = rows or len(problem.folds[-1].train)
    slowest = max(SLOWEST_HEAT_SECONDS, 5 * fit_seconds(search.model, problem, size))
    known = {signature(search.model), *(signature(remedy.estimator) for remedy in search.heats)}
    trials: dict[Remedy, Trial] = {}
    for proposed in remedies:
        remedy = replace(proposed, estimator=seeded(proposed.estimator, problem.seed))
        if signature(remedy.estimator) in known and not (remedy.hyperparameter or remedy.yours):
            continue
        known.add(signature(remedy.estimator))
        if not remedy.yours and fit_seconds(remedy.estimator, problem, size) > slowest:
            search.too_slow.append(remedy)
        else:
            train = SCORED_TRAINING_ROWS if remedy.hyperparameter else search.climbing and ROUGHLY_SCORED_ROWS
            trials[remedy] = Trial(remedy.estimator, rows, folds, train=train)
    start = replace(search.start.trial, rows=rows, folds=folds)
    outcomes = run(problem, [start, *trials.values()], "Trying remedies")
    for remedy, trial in trials.items():
        outcome = outcomes[trial] if outcomes[start].ok else outcomes[start]
        search.heats[remedy] = Attempt(remedy, outcome, outcomes[start])
    search.no_effect = without_effect(search, search.heats.values())


def run_finals(search: Search) -> None:
    """Confirm the leaders that have not been confirmed yet."""
    folds, rows = heat_of(search)
    if len(folds) == len(search.problem.folds):
        chosen = _affordable(search, *_finalists(search)) if rows else [each.remedy for each in search.leaders()]
    else:
        chosen = _affordable(search, *(_after_semifinals(search, folds) if rows else _finalists(search)))
    confirmed = _on_all_rows(search, chosen)
    for remedy, attempt in confirmed.items():
        if remedy.yours and remedy not in search.finals:
            _refuse_trained(attempt)
    search.finals |= confirmed


def _refuse_trained(candidate: Attempt) -> None:
    """A candidate that has already learned these rows would show a false gain, and pass it on to the blend."""
    try:
        refuse_if_seen(candidate.outcome)
    except InputError as error:
        raise InputError(f'The candidate "{candidate.remedy.title}" cannot be scored. {error}') from None


def _after_semifinals(search: Search, folds: tuple[int, ...]) -> tuple[list[Remedy], list[Remedy]]:
    """Models change places as the rows grow, so more than can be finished run on the heat's folds with all rows."""
    needed, others = _finalists(search)
    begun = _on_all_rows(search, _affordable(search, needed, others, STRETCH), folds)
    search.semifinals |= {remedy: each for remedy, each in begun.items() if each.outcome.ok}
    scored = sorted((each for each in begun.values() if each.outcome.ok), key=lambda each: -each.gain.value)
    beaten = _beaten(search, scored)
    # One that failed or ran out of time goes on as well, so that its final says so.
    left = [each.remedy for each in (*scored, *begun.values()) if each not in beaten]
    own = [remedy for remedy in left if search.keeps_model(remedy)]
    return [*left[:1], *own[:1], *(remedy for remedy in needed if remedy in left)], left


def _beaten(search: Search, scored: Sequence[Attempt]) -> list[Attempt]:
    """Those that are unlikely to become a step or a member of the blend. `scored` has the best first."""
    members = members_of([each.outcome for each in scored] + [each.reference for each in scored[:1]], search)
    rivals = _rivals(search, scored)
    return [
        each
        for each in scored[1:]
        if not (each.remedy.yours or each.outcome in members or each.remedy in search.finals)
        and not (each.gain.value > each.gain.error / 2 and (each in rivals or search.keeps_model(each.remedy)))
    ]


def _on_all_rows(
    search: Search, remedies: Sequence[Remedy], folds: tuple[int, ...] | None = None
) -> dict[Remedy, Attempt]:
    trials = {remedy: replace(search.heats[remedy].outcome.trial, rows=None, folds=folds) for remedy in remedies}
    outcomes = run(search.problem, list(trials.values()), "Confirming the leaders")
    start = search.start.on(folds) if folds else search.start
    return {remedy: Attempt(remedy, outcomes[trial], start) for remedy, trial in trials.items()}


def _finalists(search: Search) -> tuple[list[Remedy], list[Remedy]]:
    """Those that the verdict and the promised steps need, and then others worth having, best first."""
    leaders = search.leaders()
    promising = [attempt for attempt in leaders if attempt.promising]
    own = [attempt for attempt in promising if search.keeps_model(attempt.remedy) and not attempt.remedy.yours]
    yours = [attempt for attempt in leaders if attempt.remedy.yours]
    yours = (
        yours
        if len(yours) <= MOST_OF_YOURS
        else [attempt for attempt in yours if attempt.gain.value > 0][:MOST_OF_YOURS]
    )
    causes = [
        [attempt for attempt in promising if attempt.remedy.kind in kinds and attempt.gain.value > 0][:1]
        for kinds in (FOR_THE_OPTIMIZER, AGAINST_VARIANCE, FOR_THE_OBJECTIVE)
    ]
    # A change of settings is the least work, so it is confirmed even where new features gain more.
    settings = [each for each in promising if each.remedy.kind == "train_longer" or each.remedy.topic == "tuning"]
    rivals = _rivals(search, leaders)
    needed = [attempt.remedy for attempt in chain(leaders[:1], own[:1], settings, yours)]
    others = [attempt.remedy for attempt in chain(rivals[:3], *causes, own[1:2], rivals[3:])]
    return needed, [*others, *_looser(search, own[:1])]


def _rivals(search: Search, leaders: Sequence[Attempt]) -> list[Attempt]:
    """The best rival, those that would add to a blend, and the simplest one that may prove as good as the best."""
    by_outcome = {each.outcome: each for each in leaders if each.remedy.rival}
    close = [each for each in by_outcome.values() if _within_reach(each, leaders[0])]
    others = [leaders[0].reference, *(each.outcome for each in leaders[:1] if not each.remedy.rival)] if leaders else []
    members = [by_outcome[each] for each in members_of([*by_outcome, *others], search) if each in by_outcome]
    simplest = sorted(close, key=lambda each: complexity(each.remedy.estimator))[:1]
    # A model that the heat's few rows left out of the blend gets its chance on all of them.
    most = MOST_RIVALS if search.earlier else 3 if leaders and leaders[0].outcome.trial.rows else 2
    return [*close[:1], *members, *simplest, *close[1:most]]


def _within_reach(attempt: Attempt, leader: Attempt) -> bool:
    behind = leader.gain - attempt.gain
    return behind.value - behind.error <= WITHIN_REACH * leader.outcome.shortfall


def _looser(search: Search, attempts: Sequence[Attempt]) -> list[Remedy]:
    """More rows bear more flexibility, so a setting chosen on few rows goes on with the next one up."""
    found = []
    for attempt in attempts:
        if attempt.remedy.hyperparameter and attempt.outcome.trial.rows:
            grid = [
                each
                for each, heat in search.heats.items()
                if each.topic == attempt.remedy.topic and each.hyperparameter and heat.outcome.ok
            ]
            found += grid[grid.index(attempt.remedy) + 1 :][:1]
    return found


def _affordable(search: Search, needed: list[Remedy], others: list[Remedy], stretch: float = 1) -> list[Remedy]:
    problem = search.problem

    def seconds(estimator: object) -> float:
        return sum(fit_seconds(estimator, problem, len(fold.train)) for fold in problem.folds)

    allowance = FINAL_SECONDS[0] + FINAL_SECONDS[1] * problem.rows + 2 * seconds(search.model)
    reading = sum(reading_seconds(search.model, problem, len(fold.train)) for fold in problem.folds)
    allowance += min(RICHER_TEXT[0] * reading, RICHER_TEXT[1])
    # The later searches of `improve` are limited by its clock instead.
    allowance, chosen, spent = inf if search.earlier else allowance, [], 0.0
    read: set[Hashable] = set()
    for remedy in dict.fromkeys([*needed, *others]):
        cost = 0.0 if remedy in search.finals else seconds(remedy.estimator)
        # Text is read once for all the models that start with the same step.
        reader = signature(split(remedy.estimator)[0][:1])
        if cost and reader in read:
            cost -= sum(reading_seconds(remedy.estimator, problem, len(fold.train)) for fold in problem.folds)
        if remedy.yours or spent + cost <= allowance * (STRETCH if remedy in needed else stretch):
            chosen.append(remedy)
            read.update([reader] if cost else [])
            spent += 0.0 if remedy.yours else cost
    return chosen


def with_luck(search: Search) -> list[Attempt]:
    """The finals that have a score, each charged for having been chosen from many."""
    finals = [attempt for attempt in search.finals.values() if attempt.outcome.ok]
    heats = [attempt for attempt in search.heats.values() if attempt.outcome.ok]
    if not finals:
        return []
    # Luck in a heat carries into the final through the folds that both use.
    carried = len(heat_of(search)[0]) / len(search.problem.folds)
    in_heats, in_finals = _luck_of(heats), _luck_of(finals)
    finals.sort(key=lambda attempt: -attempt.gain.value)
    owed = np.array([max(in_finals.get(each.remedy, 0.0), carried * in_heats.get(each.remedy, 0.0)) for each in finals])
    single = np.array([each.remedy.topic != BLEND for each in finals])
    owed[~single] *= BLEND_LUCK
    # The leader owes the most, but that is no reason to prefer the runner-up, so their order stands.
    values = np.array([attempt.gain.value for attempt in finals])[single]
    owed[single] = values - isotonic_regression(values - owed[single], increasing=False).x
    return [replace(attempt, selection_bias=float(max(each, 0))) for attempt, each in zip(finals, owed, strict=True)]


def unconfirmed(search: Search, finals: Sequence[Attempt]) -> list[Attempt]:
    """The leaders of the heats, if time ran out before the finals that would have led. Otherwise none.

    A verdict from the few finals that did finish could call a model healthy that a heat has clearly beaten.
    """
    cut_short = {remedy for remedy, attempt in search.finals.items() if attempt.outcome.skipped}
    owed = _luck_of([attempt for attempt in search.heats.values() if attempt.outcome.ok])
    leaders = [replace(each, selection_bias=float(owed.get(each.remedy, 0))) for each in search.leaders()]
    reached = max([0.0, *(attempt.corrected.value for attempt in finals)])
    ahead = any(each.remedy in cut_short and each.corrected.low > reached for each in leaders)
    return leaders if cut_short and (ahead or not finals) else []


def _luck_of(attempts: Sequence[Attempt]) -> dict[Remedy, float]:
    """Among those that could have won. One that is far behind through a single wild fold only seems able to."""
    if attempts and (best := attempts[0].outcome.problem.metric.best) is not None:
        least = best - max(each.outcome.score for each in attempts)
        attempts = [each for each in attempts if best - each.outcome.score <= OUT_OF_THE_RUNNING * least]
    return dict(zip((each.remedy for each in attempts), selection_bias([each.gain for each in attempts]), strict=True))
