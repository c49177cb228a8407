"""Successive halving: screens every remedy on a few folds and rows, and confirms only the leaders on all rows.

Plans rest on estimated costs, never on the clock, so without a budget the result is the same on any machine.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from math import ceil, inf

from trynext.advice.search.baseline import has_signal
from trynext.advice.search.blending import members_of
from trynext.advice.search.ideas import without_effect
from trynext.advice.search.remedy import AGAINST_VARIANCE, FOR_THE_OBJECTIVE, FOR_THE_OPTIMIZER, TERMS, Attempt, Remedy
from trynext.advice.search.sizing import last_folds
from trynext.advice.search.state import Search
from trynext.advice.search.threshold import tries_thresholds
from trynext.advice.steps import WORTHWHILE, complexity
from trynext.analyses.audit import refuse_if_seen
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.introspection.cost import fit_seconds, reading_seconds
from trynext.pipelines.parts import seeded, signature, split

# Screening takes two folds, or one if it has `PLENTY_OF_TEST_ROWS`, or more to reach `FEWEST_TEST_ROWS`.
FEWEST_TEST_ROWS = 400
PLENTY_OF_TEST_ROWS = 1_000
# It trains on a quarter of the rows, within these limits. The last is for each second of a budget.
FEWEST_SCREENING_ROWS = 2_000
MOST_SCREENING_ROWS = 10_000
SCREENING_ROWS_A_SECOND = 150
# A training score is taken on at most this many rows. A model that `improve` may diagnose next needs only a rough one.
SCORED_TRAINING_ROWS = 2_000
ROUGHLY_SCORED_ROWS = 400
# A remedy is skipped if one screening fit would take longer than this, and five times as long as the start model's.
SLOWEST_SCREENING_SECONDS = 5.0
# The allowance for all confirmations, in estimated seconds: a fixed part, and a part for each row.
CONFIRMING_SECONDS = 9.0
CONFIRMING_SECONDS_A_ROW = 3e-4
# The allowance is this many times larger for remedies that the verdict needs, and for rescreening.
STRETCH = 2
# Text gains most from richer features, so it adds this many times the start model's vectorizing time, up to a limit.
TEXT_ALLOWANCE_FACTOR = 10
MOST_TEXT_SECONDS = 30.0
# The search may stop once this many rows are scored, if the best gain's interval starts above this share of it.
SETTLING_TEST_ROWS = 2_400
PRECISE = 2 / 3
# The start model's error on those rows must be within this share of its error on all, and the signal this sure.
TYPICAL = 0.1
SETTLING_LEVEL = 0.998
# A model with this much more error than the leader in screening can still catch up on all rows.
WITHIN_REACH = 0.2
MOST_RIVALS = 10
MOST_OF_YOURS = 10


def screening_plan(search: Search) -> tuple[tuple[int, ...], int | None]:
    """The folds to screen on (the last, which in a time series matter most) and the training rows, or None for all."""
    problem = search.problem
    most = int(min(MOST_SCREENING_ROWS, SCREENING_ROWS_A_SECOND * (search.budget or inf)))
    train, test = len(problem.folds[-1].train), len(problem.folds[-1].test)
    count = max(min(2, len(last_folds(problem, PLENTY_OF_TEST_ROWS))), ceil(FEWEST_TEST_ROWS / test))
    rows = max(FEWEST_SCREENING_ROWS, min(train // 4, most))
    return tuple(range(len(problem.folds)))[-count:], rows if train > 1.25 * rows else None


def screen(search: Search, remedies: Iterable[Remedy]) -> None:
    """Try each new remedy on the screening folds. A candidate that is proposed again replaces its first form."""
    remedies = list(remedies)
    repeated = {remedy.topic for remedy in remedies if remedy.yours}
    for earlier in [remedy for remedy in search.screened if remedy.topic in repeated]:
        del search.screened[earlier]
    problem, (folds, rows) = search.problem, screening_plan(search)
    size = rows or len(problem.folds[-1].train)
    slowest = max(SLOWEST_SCREENING_SECONDS, 5 * fit_seconds(search.model, problem, size))
    known = {signature(search.model), *(signature(remedy.estimator) for remedy in search.screened)}
    trials: dict[Remedy, Trial] = {}
    for proposed in remedies:
        remedy = replace(proposed, estimator=seeded(proposed.estimator, problem.seed))
        if signature(remedy.estimator) in known and not (remedy.hyperparameter or remedy.yours):
            continue
        known.add(signature(remedy.estimator))
        if not remedy.yours and fit_seconds(remedy.estimator, problem, size) > slowest:
            search.too_slow.append(remedy)
        else:
            train = SCORED_TRAINING_ROWS if remedy.hyperparameter else search.iterative and ROUGHLY_SCORED_ROWS
            trials[remedy] = Trial(remedy.estimator, rows, folds, train=train)
    start = replace(search.start.trial, rows=rows, folds=folds)
    outcomes = run(problem, [start, *trials.values()], "Trying remedies")
    for remedy, trial in trials.items():
        outcome = outcomes[trial] if outcomes[start].ok else outcomes[start]
        search.screened[remedy] = Attempt(remedy, outcome, outcomes[start])
    search.no_effect.clear()
    search.no_effect.update(without_effect(search, search.screened.values()))


def confirm(search: Search) -> None:
    """Run the leaders on all training rows, a few folds at a time, until the answer is settled or no fold is left."""
    (first, sampled), every = screening_plan(search), tuple(range(len(search.problem.folds)))
    needed, others = _shortlist(search)
    if first == every and not sampled:
        chosen = [each.remedy for each in search.leaders()]
    elif first != every and sampled:
        # The order of models changes as the rows grow, so more of them get one more chance.
        begun = _on_all_rows(search, _affordable(search, needed, others, STRETCH), first)
        chosen = _affordable(search, *_survivors(search, begun, needed))
    else:
        chosen = _affordable(search, needed, others)
    if (enough := _enough_folds(search)) != every:
        begun = _on_all_rows(search, chosen, enough)
        if _settled(search, list(begun.values())):
            search.confirmed.update(begun)
            return
        chosen = _survivors(search, begun, needed)[1]
    attempts = _on_all_rows(search, chosen)
    for remedy, attempt in attempts.items():
        if remedy.yours and remedy not in search.confirmed:
            _refuse_trained(attempt)
    search.confirmed.update(attempts)


def _enough_folds(search: Search) -> tuple[int, ...]:
    """The folds after which a search may stop.

    All are needed for a threshold, which each fold takes from the others; for the user's candidates, whose scores
    they may know; where the leaders of several confirmations must be compared; and where the folds are not random
    samples of the rows, since periods, groups and the user's own folds may each favor another model.
    """
    problem, every = search.problem, tuple(range(len(search.problem.folds)))
    unlike = problem.time_index or problem.groups is not None or problem.own_folds
    if search.candidates or search.iterative or search.budget or unlike or tries_thresholds(search):
        return every
    fewest = max(2, len(last_folds(problem, SETTLING_TEST_ROWS)))
    for count in range(fewest, len(every)):
        if abs(search.start.on(every[-count:]).shortfall - search.error) <= TYPICAL * search.error:
            return every[-count:]
    return every


def _settled(search: Search, attempts: Sequence[Attempt]) -> bool:
    """Whether the signal and the best gain are clear, and the best change to the same model is clear or far less."""
    scored = sorted((each for each in attempts if each.outcome.ok), key=lambda each: -each.gain.value)
    # A model that overfits is clearly beaten even where there is no signal.
    if not (scored and has_signal(search.baseline, [each.outcome for each in scored], SETTLING_LEVEL)):
        return False
    best = scored[0].corrected
    own = [each.corrected for each in scored if search.keeps_model(each.remedy)][:1]
    clear = all(gain.low > 0 or gain.high < (1 - PRECISE) * best.value for gain in own)
    return clear and best.low >= max(WORTHWHILE * search.error, PRECISE * best.value)


def _refuse_trained(candidate: Attempt) -> None:
    """A candidate that has already learned these rows would show a false gain, and pass it on to the blend."""
    try:
        refuse_if_seen(candidate.outcome)
    except InputError as error:
        raise InputError(f'The candidate "{candidate.remedy.title}" cannot be scored. {error}') from None


def _survivors(
    search: Search, begun: Mapping[Remedy, Attempt], needed: Sequence[Remedy]
) -> tuple[list[Remedy], list[Remedy]]:
    """The remedies that go on after a stage on all training rows, as `_shortlist` gives them."""
    search.rescreened.update({remedy: each for remedy, each in begun.items() if each.outcome.ok})
    scored = sorted((each for each in begun.values() if each.outcome.ok), key=lambda each: -each.gain.value)
    # Readable terms may prove too slow to confirm, so they must not knock out the models that would then lead.
    beaten = _beaten(search, [each for each in scored if each.remedy.topic != TERMS])
    beaten += [each for each in _beaten(search, scored) if each.remedy.topic == TERMS]
    # One that failed or ran out of time goes on as well, so that the report lists it as failed or skipped.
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
        if not (each.remedy.yours or each.outcome in members or each.remedy in search.confirmed)
        and not (each.gain.value > each.gain.error / 2 and (each in rivals or search.keeps_model(each.remedy)))
    ]


def _on_all_rows(
    search: Search, remedies: Sequence[Remedy], folds: tuple[int, ...] | None = None
) -> dict[Remedy, Attempt]:
    trials = {remedy: replace(search.screened[remedy].outcome.trial, rows=None, folds=folds) for remedy in remedies}
    outcomes = run(search.problem, list(trials.values()), "Confirming the leaders")
    start = search.start.on(folds) if folds else search.start
    return {remedy: Attempt(remedy, outcomes[trial], start) for remedy, trial in trials.items()}


def _shortlist(search: Search) -> tuple[list[Remedy], list[Remedy]]:
    """The remedies to confirm: those that the verdict and the steps need, and others worth having, best first."""
    leaders = search.leaders()
    promising = [attempt for attempt in leaders if attempt.promising]
    own = [attempt for attempt in promising if search.keeps_model(attempt.remedy) and not attempt.remedy.yours]
    yours = [attempt for attempt in leaders if attempt.remedy.yours]
    if len(yours) > MOST_OF_YOURS:
        yours = [attempt for attempt in yours if attempt.gain.value > 0][:MOST_OF_YOURS]
    causes = [
        [attempt for attempt in promising if attempt.remedy.kind in kinds and attempt.gain.value > 0][:1]
        for kinds in (FOR_THE_OPTIMIZER, AGAINST_VARIANCE, FOR_THE_OBJECTIVE)
    ]
    # A change of settings is the least work, so it is confirmed even where new features gain more.
    settings = [each for each in promising if each.remedy.kind == "train_longer" or each.remedy.topic == "tuning"]
    readable = [each for each in own if each.remedy.topic == TERMS]
    rivals = _rivals(search, leaders)
    needed = [attempt.remedy for attempt in chain(leaders[:1], own[:1], settings, yours, readable)]
    others = [attempt.remedy for attempt in chain(rivals[:3], *causes, own[1:2], rivals[3:])]
    return needed, [*others, *_looser(search, own[:1])]


def _rivals(search: Search, leaders: Sequence[Attempt]) -> list[Attempt]:
    """The best rival, those that would add to a blend, and the simplest one that may prove as good as the best."""
    by_outcome = {each.outcome: each for each in leaders if each.remedy.rival}
    close = [each for each in by_outcome.values() if _within_reach(each, leaders[0])]
    others = [leaders[0].reference, *(each.outcome for each in leaders[:1] if not each.remedy.rival)] if leaders else []
    members = [by_outcome[each] for each in members_of([*by_outcome, *others], search) if each in by_outcome]
    simplest = sorted(close, key=lambda each: complexity(each.remedy.estimator))[:1]
    # If screening used only some rows, one more rival goes on, since it may earn a place in the blend on all of them.
    most = MOST_RIVALS if search.earlier else 3 if leaders and leaders[0].outcome.trial.rows else 2
    return [*close[:1], *members, *simplest, *close[1:most]]


def _within_reach(attempt: Attempt, leader: Attempt) -> bool:
    behind = leader.gain - attempt.gain
    return behind.value - behind.error <= WITHIN_REACH * leader.outcome.shortfall


def _looser(search: Search, attempts: Sequence[Attempt]) -> list[Remedy]:
    """For a setting chosen on few rows, the next more flexible value in its grid, which may suit all rows better."""
    found = []
    for attempt in attempts:
        if attempt.remedy.hyperparameter and attempt.outcome.trial.rows:
            grid = [
                each
                for each, result in search.screened.items()
                if each.topic == attempt.remedy.topic and each.hyperparameter and result.outcome.ok
            ]
            found += grid[grid.index(attempt.remedy) + 1 :][:1]
    return found


def _affordable(search: Search, needed: list[Remedy], others: list[Remedy], stretch: float = 1) -> list[Remedy]:
    """Those that fit in the allowance of estimated seconds, taken in order. The user's candidates always do."""
    problem = search.problem

    def seconds(estimator: object) -> float:
        return sum(fit_seconds(estimator, problem, len(fold.train)) for fold in problem.folds)

    allowance = CONFIRMING_SECONDS + CONFIRMING_SECONDS_A_ROW * problem.rows + 2 * seconds(search.model)
    reading = sum(reading_seconds(search.model, problem, len(fold.train)) for fold in problem.folds)
    allowance += min(TEXT_ALLOWANCE_FACTOR * reading, MOST_TEXT_SECONDS)
    # The later searches of `improve` are limited by its clock instead.
    allowance, chosen, spent = inf if search.earlier else allowance, [], 0.0
    read: set[Hashable] = set()
    for remedy in dict.fromkeys([*needed, *others]):
        cost = 0.0 if remedy in search.confirmed else seconds(remedy.estimator)
        # Text is vectorized once for all the models that start with the same step.
        reader = signature(split(remedy.estimator)[0][:1])
        if cost and reader in read:
            cost -= sum(reading_seconds(remedy.estimator, problem, len(fold.train)) for fold in problem.folds)
        if remedy.yours or spent + cost <= allowance * (STRETCH if remedy in needed else stretch):
            chosen.append(remedy)
            read.update([reader] if cost else [])
            spent += 0.0 if remedy.yours else cost
    return chosen
