"""Runs the checks in order. Each sees the problem with the earlier checks' leaks closed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

from numpy.typing import ArrayLike

from trynext.analyses.audit import columns, drift, duplicates, groups, leaks, pretrained, time_order
from trynext.analyses.audit.case import Case, CheckResult
from trynext.analyses.audit.result import LEAKING_COLUMNS, TRAINED_MODEL, Audit
from trynext.analyses.finding import FindingKind
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.engine.fitting import isolated
from trynext.engine.record import record
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.options import Options
from trynext.problem.problem import Problem

# Each check's kind of finding (by which `keep` can skip it), its title in the report, and its function.
CHECKS: list[tuple[FindingKind | None, str, Callable[[Case], CheckResult]]] = [
    ("leak", LEAKING_COLUMNS, leaks.check),
    ("duplicates", "Copies of rows", duplicates.check),
    ("duplicates", "Copies in the test set", duplicates.check_test_images),
    ("group_leak", "Undeclared groups", groups.check),
    ("time_leak", "Order in time", time_order.check),
    (None, "Stand-ins for missing values", columns.check_placeholders),
    ("id_column", "Id columns", columns.check_ids),
    ("drift", "Test rows", drift.check),
]

# A leak inflates the score if closing it lowers the score by this share of the remaining error.
MATERIAL_SHARE = 0.05


@with_shared_parameters
def audit(
    model: Model, X: Features, y: ArrayLike, *, test: Any = None, keep: Sequence[Any] = (), **options: Unpack[Options]
) -> Audit:
    """Check whether a model's cross-validated score can be trusted, and score it again with every leak closed.

    Parameters
    ----------
    test : X or (X, y), optional
        A test set to compare with the training rows, for drift. Its targets are not needed.
    keep : list, optional
        The columns, and the kinds of finding (such as "duplicates"), that are as they should be.

    Returns
    -------
    Audit
        The `verdict`, the `findings`, and the score before and after the leaks are closed.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> result = trynext.audit("linear", X.assign(bill=3 * y), y, n_jobs=1)
    >>> result.verdict, result.dropped
    ('leak', ['bill'])
    """
    estimator, problem = set_up(model, X, y, **options)
    with session(problem):
        trial = Trial(estimator)
        start = required(run(problem, [trial], "Scoring the model")[trial])
        result = examine(start, keep=keep, test_X=test[0] if isinstance(test, tuple) and len(test) in (2, 3) else test)
    record("audit", result.honest, result.verdict)
    return result


def examine(start: Outcome, *, keep: Sequence[Any] = (), test_X: Features = None) -> Audit:
    """Audit a model that has been scored. It is fitted again only for a leak or a doubt."""
    first = case = Case.of(start, _checked(keep, start.problem), test_X)
    verdict, honest = None, start
    found: dict[str, CheckResult] = {}
    for kind, title, check in [("leak", TRAINED_MODEL, None), *CHECKS]:
        # A name that is both a kind of finding and a column means the column.
        if kind in case.keep and kind not in start.problem.columns:
            evidence = CheckResult(remark="Not checked, as you asked.")
        elif check is None:
            evidence = pretrained.check(start)
        else:
            with isolated():
                evidence = check(case)
        if evidence.finding and (after := _without_the_leak(evidence, honest, found.get(TRAINED_MODEL))):
            inflated = _inflated(honest, after)
            verdict = verdict or (kind if inflated else None)
            summary = f"{evidence.finding.summary} {_effect(honest, after, inflated)}"
            evidence, honest = replace(evidence, finding=replace(evidence.finding, summary=summary)), after
        found[title], case = _with_alternative_score(evidence, honest), case.after(evidence)
    return Audit(verdict, start, honest, found, first, case)


def _without_the_leak(evidence: CheckResult, before: Outcome, training: CheckResult | None) -> Outcome | None:
    if evidence.closed is None:
        return evidence.rescored
    # A model whose earlier training cannot be undone has no honest score on any folds.
    if training and training.rescored and not training.rescored.ok:
        return replace(before, problem=evidence.closed)
    return run(evidence.closed, [before.trial], "Scoring without the leak")[before.trial]


def _with_alternative_score(evidence: CheckResult, honest: Outcome) -> CheckResult:
    if evidence.alternative is None or not honest.ok:
        return evidence
    words, problem = evidence.alternative
    other = run(problem, [honest.trial], "Scoring the alternative")[honest.trial]
    if not other.ok:
        return evidence
    scores = f"{words} the score is {other.text(other.score)}, against {honest.text(honest.score)}."
    return replace(evidence, doubt=f"{evidence.doubt} {scores}")


def _checked(keep: Sequence[Any], problem: Problem) -> list[Any]:
    names = [keep] if isinstance(keep, str) else list(keep)
    for name in names:
        if name not in problem.columns and name not in get_args(FindingKind):
            choices = [*problem.columns, *(kind for kind, _, _ in CHECKS if kind)]
            way_out = did_you_mean(name, choices)
            raise InputError(f'"{name}" in {keyword("keep")} is no column or kind of finding. {way_out}')
    return names


def _fell(before: Outcome, after: Outcome) -> bool:
    return before.score - after.score > MATERIAL_SHARE * after.shortfall


def _inflated(before: Outcome, after: Outcome) -> bool:
    if not (before.ok and after.ok):
        # A model that fails once the leak is closed depends on it. One that ran out of time shows nothing.
        return not (before.skipped or after.skipped)
    # New folds move a score by chance, so if the folds changed it must also fall below its earlier interval.
    clear = after.problem.folds is before.problem.folds or after.score < before.measurement.estimate().low
    return clear and _fell(before, after)


def _effect(before: Outcome, after: Outcome, inflated: bool) -> str:
    if after.skipped:
        return "The time budget ran out before the model was scored with this closed."
    if not after.ok:
        return f"The model could not be scored with this closed ({after.error})."
    if not before.ok:
        return f"With this closed the score is {after.text(after.score)}."
    old, new = before.text(before.score), after.text(after.score)
    if inflated:
        # Near a perfect score, a fall that doubles the error can lie beyond the third decimal.
        fall = f"worsens the score of {old} by {before.score - after.score:.2g}"
        return f"Closing this {fall}." if old == new else f"Closing this takes the score from {old} to {new}."
    change = f"leaves the score at {old}" if old == new else f"takes the score from {old} to {new}"
    if _fell(before, after):
        return f"Closing this {change}, a fall that other folds alone could cause."
    return f"Closing this {change}: this model gains little from it, but a more flexible one can."
