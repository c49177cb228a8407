"""A better decision threshold for the start model and the leaders, scored from their out-of-fold predictions.

Each fold uses a threshold that was chosen on its training rows, so its own labels cannot inflate the gain. The
step's estimator has the threshold that the same rule gives for all rows.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trynext.advice.search.baseline import rescored
from trynext.advice.search.remedy import THRESHOLD, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.analyses.errors.out_of_fold import OutOfFold, choice_of, held_out_thresholds
from trynext.analyses.errors.thresholds import can_cut, decided, ranked_of
from trynext.display.words import listing
from trynext.engine.predicting import scored
from trynext.engine.run import run
from trynext.engine.trial import Fit, Outcome, Scored, Trial
from trynext.models.forecasting import forecasts
from trynext.models.least_cost import LeastCost
from trynext.problem.metrics.cost_sensitive import AtCut
from trynext.problem.metrics.row_costs import RowCost, least_cost
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Scorer
from trynext.problem.metrics.thresholds import Ranked, call_on_decisions, rates_decisions
from trynext.problem.problem import UNITS

MOST_LEADERS = 3


def with_thresholds(search: Search) -> dict[Remedy, Attempt]:
    """New confirmed attempts. A leader with a threshold must beat both itself and the start model with a threshold."""
    own = _moved(search.start) if tries_thresholds(search) else None
    if own is None:
        return {}
    words, outcome = own
    alone = Remedy("change_objective", "", search.model, THRESHOLD).then(words, outcome.trial.estimator)
    found = [Attempt(alone, outcome, search.start)]
    if found[0].gain.value > found[0].gain.error:
        found += _overlooked(search)
    for attempt in _best_rankers(search, [*search.confirmed.values(), *found[1:]], MOST_LEADERS):
        if moved := _moved(attempt.outcome):
            words, outcome = moved
            added, ahead = outcome.over(attempt.outcome), outcome.over(own[1])
            if added.value > added.error and ahead.value > ahead.error / 2:
                kind = "change_objective" if added.value > attempt.gain.value else attempt.remedy.kind
                remedy = attempt.remedy.then(words, outcome.trial.estimator, kind=kind, also_objective=True)
                found.append(Attempt(remedy, outcome, search.start))
    return {attempt.remedy: attempt for attempt in found}


def tries_thresholds(search: Search) -> bool:
    """Whether the score depends on how probabilities are turned into decisions."""
    metric, out_of_fold = search.problem.metric, search.out_of_fold
    if isinstance(metric, RowCost):
        return True
    if out_of_fold is None or not can_cut(out_of_fold) or isinstance(metric, AtCut):
        return False
    # A scorer's noise on a single split comes from calling it on a fitted model.
    needs_a_fit = isinstance(metric, Scorer) and len(search.problem.folds) == 1
    return not needs_a_fit and rates_decisions(metric, ranked_of(out_of_fold))


def _overlooked(search: Search) -> list[Attempt]:
    """Confirms the best ranker, if screening dropped it for scoring badly at its default threshold."""
    missed = [
        each for each in _best_rankers(search, search.screened.values(), 1) if each.remedy not in search.confirmed
    ]
    trials = {each.remedy: replace(each.outcome.trial, rows=None, folds=None) for each in missed}
    outcomes = run(search.problem, list(trials.values()), "Confirming the leaders")
    return [Attempt(remedy, outcomes[trial], search.start) for remedy, trial in trials.items()]


def _best_rankers(search: Search, attempts: Iterable[Attempt], most: int) -> list[Attempt]:
    """The best by ROC AUC, and the best that keeps the model, of those that rank better than the start model."""
    auc, leads = metric_for("roc_auc", search.problem.target), {}
    references: dict[Outcome, float] = {}
    for attempt in attempts:
        if attempt.outcome.ok and attempt.remedy.kind != "change_objective" and not attempt.remedy.also_objective:
            if attempt.reference not in references:
                references[attempt.reference] = getattr(rescored(attempt.reference, auc), "value", np.inf)
            leads[attempt] = getattr(rescored(attempt.outcome, auc), "value", 0) - references[attempt.reference]
    order = sorted((each for each in leads if leads[each] > 0), key=lambda each: -leads[each])
    own = [each for each in order if search.keeps_model(each.remedy)]
    return list(dict.fromkeys([*order[:most], *own[:1]]))


def _moved(outcome: Outcome) -> tuple[str, Outcome] | None:
    """The better way to decide: by each row's own costs, which takes good probabilities, or at one threshold."""
    ways = filter(None, [_at_least_cost(outcome), _at_best_threshold(outcome)])
    return max(ways, key=lambda way: way[1].score, default=None)


def _at_least_cost(outcome: Outcome) -> tuple[str, Outcome] | None:
    problem, metric, estimator = outcome.problem, outcome.problem.metric, outcome.trial.estimator
    if not (isinstance(metric, RowCost) and outcome.ok) or forecasts(estimator) or isinstance(estimator, LeastCost):
        return None
    fits: dict[int, Fit] = {}
    for fold, fit in outcome.fits.items():
        if not (fit.test and fit.test.prediction) or fit.test.prediction.probabilities is None:
            return None
        rows, prediction = fit.test.rows, fit.test.prediction
        values = least_cost(fit.test.prediction.probabilities, metric.loss.matrices[rows])
        test = scored(problem, rows, replace(prediction, values=values), problem.units(fold))
        fits[fold] = replace(fit, test=test, train=None)
    labels = problem.target.classes.tolist()
    costs = [(labels[true], labels[predicted], amount, column) for true, predicted, amount, column in metric.prices]
    words = f"decide each row by its expected cost, given its {listing(metric.columns)}"
    return words, Outcome(problem, Trial(LeastCost(estimator, costs)), fits)


def _at_best_threshold(outcome: Outcome) -> tuple[str, Outcome] | None:
    """Words for the best threshold, and the outcome of the same fits at that threshold."""
    problem, out_of_fold = outcome.problem, OutOfFold.of(outcome)
    if out_of_fold is None or not can_cut(out_of_fold) or forecasts(outcome.trial.estimator):
        return None
    fits: dict[int, Fit] = {}
    for fold, thresholds in enumerate(held_out_thresholds(out_of_fold, problem.metric)):
        test = outcome.fits[fold].test
        assert test and test.prediction
        prediction = decided(test.prediction, thresholds, int(problem.target.positive or 0))
        if isinstance(problem.metric, Scorer):
            rows = Ranked(problem.target, np.zeros(problem.rows), problem.weights, problem.X).at(test.rows)
            score = call_on_decisions(problem.metric, rows, prediction.values)
            test = Scored(test.rows, score, prediction, np.zeros(UNITS))
        else:
            test = scored(problem, test.rows, prediction, problem.units(fold))
        fits[fold] = replace(outcome.fits[fold], test=test, train=None)
    words, estimator = choice_of(outcome.trial.estimator, out_of_fold)
    return words, Outcome(problem, Trial(estimator), fits)
