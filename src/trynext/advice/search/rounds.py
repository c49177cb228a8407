"""Starts a search from the audited model, and runs its rounds of remedies."""

from collections.abc import Mapping, Sequence
from typing import Any

from trynext.advice.early import announce_audit, announce_leader, announce_score
from trynext.advice.remedies import ROUNDS
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.blending import blend
from trynext.advice.search.halving import SCORED_TRAINING_ROWS, confirm, screen
from trynext.advice.search.remedy import Attempt
from trynext.advice.search.state import Proposer, Search
from trynext.advice.search.threshold import with_thresholds
from trynext.advice.search.winners import with_selection_bias
from trynext.analyses.audit import Audit, examine
from trynext.analyses.timeline import timeline
from trynext.data.frames import Features
from trynext.engine.interrupt import uninterrupted
from trynext.engine.run import required, run, session
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem


def check_budget(budget: float | None) -> None:
    if budget is not None and not budget > 0:
        raise InputError(f"The budget must be a number of seconds above zero, not {budget}.")


def score_and_audit(estimator: Estimator, problem: Problem, keep: Sequence[Any], test_X: Features = None) -> Audit:
    trial = Trial(estimator, train=SCORED_TRAINING_ROWS)
    scored = announce_score(required(run(problem, [trial], "Scoring the model")[trial]))
    # Half an audit would miss a leak, or blame one that it had not measured.
    with uninterrupted():
        return announce_audit(examine(scored, keep=keep, test_X=test_X))


def start_search(audit: Audit, candidates: Mapping[str, Any], budget: float | None, iterative: bool = False) -> Search:
    """Starts from the model with its leaks closed, if that has a score."""
    start = audit.honest if audit.honest.ok else audit.start
    ids = tuple(column for finding in audit.findings if finding.kind == "id_column" for column in finding.columns)
    # Only a time that the user declared makes a forecast. One that the audit found comes with no horizon.
    # With an exposure, a forecaster's past would be rates, while the rows that it is given later hold totals.
    in_time = timeline(start) if audit.start.problem.time_index and start.problem.exposure is None else None
    return Search(start, trivial_baseline(start.problem), candidates, ids, in_time, budget=budget, iterative=iterative)


# On a budget, a round of screening may use this share of the time left. The rest is for confirming its leaders.
SCREENING_SHARE = 0.4


def explore(search: Search, rounds: Sequence[Sequence[Proposer]] = ROUNDS) -> list[Attempt]:
    """The remedies that were confirmed, with the best blend of them."""
    for number, proposers in enumerate(rounds):
        with session(search.problem) as current:
            with session(search.problem, SCREENING_SHARE * current.seconds_left if current.deadline else None):
                if current.seconds_left > 0 or not number:
                    view = search.view()
                    screen(search, [remedy for propose in proposers for remedy in propose(view)])
                else:
                    search.not_asked.extend(proposers)
            # On a budget the first round is confirmed at once, so that even a short one ends with advice.
            if number == len(rounds) - 1 or (current.deadline and not number):
                confirm(search)
        announce_leader(search)
    if blended := blend(search):
        search.confirmed[blended.remedy] = blended
    search.confirmed.update(with_thresholds(search))
    return with_selection_bias(search)
