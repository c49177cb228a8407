"""Scores and audits the start model. Every search for remedies begins here."""

from collections.abc import Mapping, Sequence
from typing import Any

from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.halving import SCORED_TRAINING_ROWS
from trynext.advice.search.state import Search
from trynext.analyses.audit import Audit, examine
from trynext.analyses.timeline import timeline
from trynext.data.frames import Features
from trynext.engine.run import required, run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem


def check_budget(budget: float | None) -> None:
    if budget is not None and not budget > 0:
        raise InputError(f"The budget must be a number of seconds above zero, not {budget}.")


def audited(estimator: Estimator, problem: Problem, keep: Sequence[Any], test_X: Features = None) -> Audit:
    trial = Trial(estimator, train=SCORED_TRAINING_ROWS)
    return examine(required(run(problem, [trial], "Scoring the model")[trial]), keep=keep, test_X=test_X)


def search_from(audit: Audit, candidates: Mapping[str, Any], budget: float | None) -> Search:
    start = audit.honest if audit.honest.ok else audit.start
    ids = tuple(column for finding in audit.findings if finding.kind == "id_column" for column in finding.columns)
    # A time that only the audit found comes with no horizon, so nothing says when a target becomes known.
    return Search(
        start,
        trivial_baseline(start.problem),
        candidates,
        ids,
        timeline(start) if audit.start.problem.clock else None,
        budget,
    )
