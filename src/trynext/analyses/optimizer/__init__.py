"""Tells a fit that did not reach the minimum of its cost from a cost that is the wrong thing to minimize."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from trynext.analyses.audit import refuse_if_seen
from trynext.analyses.optimizer.fold_cost import FoldCost
from trynext.analyses.optimizer.result import APART, OptimizerReport, cost_chart
from trynext.analyses.optimizer.rivals import exact_solver, other_costs, same_solver
from trynext.analyses.optimizer.tracing import CostTracer, seeds, sweep
from trynext.analyses.optimizer.verdict import ComparedFit, Role, is_better, is_lower, rule
from trynext.analyses.retargeting import Change
from trynext.data.frames import Features
from trynext.display.charts import Chart
from trynext.docstrings import with_shared_parameters
from trynext.engine.record import record
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, resolve, set_up, task_of
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.introspection.objectives import has_objective
from trynext.models.losses import LeastPinball, LogLink
from trynext.pipelines.parts import Estimator, core, is_search, layers, split, with_final, with_settings
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.selection_bias import selection_bias

__all__ = ["OptimizerReport", "cost_charts", "optimizer_or_objective"]

# A larger table is sampled, since every fitted model is kept and some fits are long.
MOST_ROWS = 50_000
# The chart in a diagnosis only shows the curve's shape, for which this many rows are enough.
ROWS_FOR_A_CHART = 3_000
_SUPPORTED = "This test needs a cost that it can work out: that of a linear model, a linear SVM or a network."


@with_shared_parameters
def optimizer_or_objective(
    model: Model, X: Features, y: ArrayLike, rival: Model = None, **options: Unpack[Options]
) -> OptimizerReport:
    """Say whether a model falls short because its optimizer did not finish, or because it minimizes the wrong cost.

    The model's own cost J is evaluated at the weights of fits that score better on held-out rows. If J is lower
    there, the optimizer is at fault; if not, the cost is. The model must be linear, a linear SVM or a network.

    Parameters
    ----------
    rival : estimator or str, optional
        A model that you believe does better. One that is not a pipeline gets the model's own transformers. Unless it
        does score better, other costs are tried too.

    Returns
    -------
    OptimizerReport
        The `verdict`, each fit's cost and score, and the `estimator` to use.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> trynext.optimizer_or_objective("linear", X, y, n_jobs=1).verdict
    'healthy'
    """
    estimator, whole = set_up(model, X, y, **options)
    if reason := _why_unsupported(estimator, whole):
        raise InputError(f"{reason}. {_SUPPORTED} For any other model, use diagnose.")
    problem = whole.sample(MOST_ROWS)
    notes = [*problem.notes, *[f"Measured on {problem.rows:,} of the {whole.rows:,} rows."] * (problem is not whole)]
    with session(problem):
        estimator = _without_search(estimator, problem, notes)
        given = [] if rival is None else [_given(rival, estimator, problem)]
        [(_, own)] = _fitted(problem, [("your model", estimator)])
        refuse_if_seen(own)
        longer = _fitted(problem, same_solver(estimator))
        # A fit that diverges is the optimizer's fault, provided that some other step size works.
        home = next((outcome for outcome in (own, *dict(longer).values()) if outcome.ok), None) or required(own)
        folds = [FoldCost(home, fold) for fold in range(len(problem.folds))]
        tracer = CostTracer(folds[-1], home.trial)
        starts = seeds(tracer, estimator)
        exact = _exactly(tracer, estimator)
        # Skip the exact solver on the other folds if the model's own solver reaches the same minimum on this one.
        at_minimum = longer and own.ok and not own.stopped_early and not _any_lower(folds[-1], exact, longer[0][1])
        finishing = [(title, each.trial.estimator) for title, each in exact if not at_minimum]
        finishing += _better_start(estimator, starts)
        yours = _with_costs(folds, "your model", "yours", own)
        finished = [_with_costs(folds, title, "finished", each) for title, each in longer + _fitted(problem, finishing)]
        lowest = min((each for each in (yours, *finished) if np.isfinite(each.cost)), key=lambda each: each.cost)
        base = lowest.outcome if lowest.cost < (1 - APART) * yours.cost and not folds[-1].is_network else home
        rivals = [_with_costs(folds, title, "your rival", _of_rival(each)) for title, each in _fitted(problem, given)]
        if not any(np.isfinite(each.cost) and is_better(yours, each) for each in _with_gains(own, rivals)):
            made = _fitted(problem, other_costs(base, folds[-1]))
            rivals += [_with_costs(folds, title, "other cost", each) for title, each in made]
        others = _with_gains(own, [*finished, *rivals])
        ruling = rule(yours, others, convex=not folds[-1].is_network)
        theirs = next((each for each in others if each.role == "your rival"), None)
        unplaced = theirs is not None and not np.isfinite(theirs.cost)
        last = own.on([folds[-1].fold])
        record("optimizer-or-objective", own, ruling.verdict)
        return OptimizerReport(
            ruling.verdict,
            ruling.summary + (_beyond_reach(yours, theirs) if theirs and unplaced else ""),
            str(folds[-1].objective),
            yours,
            ruling.by if theirs is None or unplaced else theirs,
            ruling.by,
            others,
            tracer.iterations(last),
            tracer.onward(last),
            _reference(folds[-1], [*((each.title, each.outcome) for each in finished), *exact]),
            sweep(tracer, estimator),
            starts,
            [*notes, *(f'"{each.title}" failed: {each.outcome.error}' for each in others if each.outcome.error)],
        )


def cost_charts(start: Outcome) -> list[Chart]:
    """The model's cost against iterations beside the least that it can be, or nothing if its cost is not known."""
    problem, estimator, fold = start.problem, start.trial.estimator, max(start.fits)
    if _why_unsupported(estimator, problem) or any(is_search(layer) for _, layer in layers(estimator)):
        return []
    trial = replace(start.trial, rows=ROWS_FOR_A_CHART, folds=(fold,), train=False, keep=True)
    own = run(problem, [trial], "Tracing the cost")[trial]
    if not own.ok:
        return []
    tracer = CostTracer(FoldCost(own, fold), trial)
    history, reference = tracer.onward(own), _reference(tracer.fold_cost, _exactly(tracer, estimator))
    return [cost_chart(history, tracer.iterations(own), reference)] if np.isfinite(history["cost"]).sum() > 1 else []


def _why_unsupported(estimator: Estimator, problem: Problem) -> str | None:
    *around, model = (layer for _, layer in layers(estimator))
    if not has_objective(model, len(problem.target.classes)):
        return f"{type(model).__name__}, as it is set, has no known cost over one set of weights"
    for layer in around:
        if isinstance(layer, LogLink | LeastPinball):
            instead = "QuantileRegressor" if isinstance(layer, LeastPinball) else "PoissonRegressor or GammaRegressor"
            return (
                f"For this loss, {type(model).__name__} is fitted in several rounds, each with a cost of its own; "
                f"give a model with one cost, such as scikit-learn's {instead}"
            )
        if not (type(layer) in (Pipeline, TransformedTargetRegressor) or is_search(layer)):
            home = type(layer).__module__.partition(".")[0]
            return f"{home}'s {type(layer).__name__} changes how the model inside it is fitted; pass that model alone"
    if isinstance(final := split(estimator)[1], TransformedTargetRegressor) and final.regressor is not model:
        return "The transformers are inside TransformedTargetRegressor; put them in front of it"
    return None


def _without_search(estimator: Estimator, problem: Problem, notes: list[str]) -> Estimator:
    """Replace a hyperparameter search by its choice on the last fold, so that all folds have the same cost."""
    if not is_search(split(estimator)[1]):
        return estimator
    trial = Trial(estimator, folds=(last := len(problem.folds) - 1,), keep=True)
    search = split(required(run(problem, [trial], "Running the search")[trial]).fits[last].fitted)[1]
    notes.append(f"The search was run once, and its choice is used in every fold: {search.best_params_}.")
    return with_final(estimator, clone(search.estimator).set_params(**search.best_params_))


def _given(rival: Model, estimator: Estimator, problem: Problem) -> Change:
    if rival == "svm" and problem.task == "classification":
        rival = LinearSVC()
    if task_of(rival) not in (None, problem.task):
        raise InputError(f"The rival is for {task_of(rival)}, and the model for {problem.task}. Give another rival.")
    resolved = resolve(rival, problem)
    if not any(isinstance(layer, Pipeline) for _, layer in layers(resolved)):
        resolved = with_final(estimator, resolved)
    return f"your rival, {type(core(resolved)).__name__}", resolved


def _of_rival(outcome: Outcome) -> Outcome:
    if not outcome.ok:
        raise InputError(f"The rival failed: {str(outcome.error).rstrip('.')}. Check that it fits and predicts alone.")
    refuse_if_seen(outcome)
    return outcome


def _fitted(problem: Problem, changes: Iterable[Change]) -> list[tuple[str, Outcome]]:
    trials = {Trial(estimator, keep=True): title for title, estimator in changes}
    return [(trials[trial], outcome) for trial, outcome in run(problem, list(trials), "Fitting rivals").items()]


def _exactly(tracer: CostTracer, estimator: Estimator) -> list[tuple[str, Outcome]]:
    """The fit of an exact solver on the tracer's fold, where there is one."""
    exact = dict(exact_solver(estimator, tracer.fold_cost))
    return list(zip(exact, tracer.fit(list(exact.values()), "Finishing"), strict=True))


def _any_lower(fold: FoldCost, fits: Iterable[tuple[str, Outcome]], than: Outcome) -> bool:
    return not than.ok or any(is_lower(fold.cost(outcome), fold.cost(than)) for _, outcome in fits)


def _better_start(estimator: Estimator, starts: Any) -> list[Change]:
    """The model with another seed, if one clearly lowers the cost. Held-out scores play no part in the choice."""
    if len(starts) < 2 or starts["cost"].min() > (1 - APART) * starts["cost"].iloc[0]:
        return []
    seed = int(starts["seed"][starts["cost"].idxmin()])
    return [(f"start from random_state={seed}", with_settings(estimator, random_state=seed))]


def _with_costs(folds: Sequence[FoldCost], title: str, role: Role, outcome: Outcome) -> ComparedFit:
    """The fit with its mean cost: infinite if it failed, and NaN if the model cannot take its weights."""
    costs = []
    for fold in folds if outcome.ok else ():
        if (point := fold.point(outcome)) is None:
            return ComparedFit(title, role, outcome, np.nan, np.nan)
        costs.append((fold.objective.at(point), fold.rescaled_cost(point)))
    cost, rescaled = np.mean(costs, axis=0).tolist() if costs else (np.inf, np.inf)
    return ComparedFit(title, role, outcome, cost, rescaled)


def _with_gains(own: Outcome, others: Sequence[ComparedFit]) -> list[ComparedFit]:
    """Add each fit's gain over the model. Other costs are corrected for selection bias, as the best one is picked."""
    gains = {each: each.outcome.over(own) for each in others if own.ok and each.outcome.ok}
    made = [each for each in gains if each.role == "other cost"]
    biases = dict(zip(made, selection_bias([gains[each] for each in made]), strict=True)) if len(made) > 1 else {}
    found = []
    for each in others:
        raw, less = gains[each].estimate() if each in gains else None, float(biases.get(each, 0))
        found.append(replace(each, gain=raw and Estimate(raw.value - less, raw.low - less, raw.high - less)))
    return found


def _reference(fold: FoldCost, finished: Iterable[tuple[str, Outcome]]) -> tuple[str, float] | None:
    """The title and cost of the lowest fit on this fold. Ties go to the last, which is the exact solver if any."""
    costs = [(title, cost) for title, outcome in finished if np.isfinite(cost := fold.cost(outcome))]
    least = min((cost for _, cost in costs), default=0.0)
    return next((each for each in reversed(costs) if each[1] <= least * (1 + 1e-4)), None)


def _beyond_reach(own: ComparedFit, rival: ComparedFit) -> str:
    words = " Your rival is not a set of weights that this model could take, so the verdict does not rest on it."
    if rival.gain and is_better(own, rival):
        words += f" It does score better, by {rival.gain.signed()}: its features or its kind of model are the lead."
    return words
