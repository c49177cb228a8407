"""Copies of a model that minimize something closer to the score: other class weights, or another loss."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import SGDRegressor

from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.errors.thresholds import ranked_of
from trynext.introspection.aliases import settings_in_effect, spelling, takes_setting
from trynext.introspection.losses import LEAST_SQUARES, change_in_words, fitted_for
from trynext.models.reweighted import ClassWeighted, LeastAbsolute
from trynext.models.thresholded import Thresholded
from trynext.pipelines.parts import Estimator, core, layers, library_of, with_settings, with_wrapper
from trynext.pipelines.routing import takes_weights
from trynext.problem.metrics.row_costs import RowCost
from trynext.problem.metrics.standard import FromConfusion, MeanLoss, Scorer
from trynext.problem.metrics.thresholds import best_threshold, rates_decisions
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem

Change: TypeAlias = tuple[str, Estimator]

# The class weights to choose from. The grid is coarse, so that the choice cannot overfit the predictions.
WEIGHTS = (1 / 100, 1 / 30, 1 / 10, 1 / 3, 1, 3, 10, 30, 100)
# Classes that are closer in size than this are balanced already.
UNBALANCED = 2.0

# For each library's booster: the setting that holds the loss, then its value for squared and for absolute error.
_BOOSTER_LOSSES = {
    "lightgbm": ("objective", "regression", "l1"),
    "xgboost": ("objective", "reg:squarederror", "reg:absoluteerror"),
    "catboost": ("loss_function", "RMSE", "MAE"),
}
_SKLEARN_LOSSES = ("loss", "squared_error", "absolute_error")
# Every spelling of the squared error in those libraries. None is their default.
_SQUARED = (
    *(None, "squared_error", "RMSE", "reg:squarederror", "reg:linear"),
    *("regression", "regression_l2", "l2", "mse", "mean_squared_error", "l2_root", "rmse", "root_mean_squared_error"),
)


def with_class_weights(estimator: Estimator, tested: OutOfFold) -> Iterator[Change]:
    """`tested` are the estimator's own predictions. A score that only ranks the rows gains nothing from weights."""
    problem, settings = tested.problem, core(estimator).get_params(deep=False)
    weighted = any(isinstance(layer, ClassWeighted | Thresholded) for _, layer in layers(estimator))
    if problem.task != "classification" or weighted:
        return
    if settings.get("class_weight") is not None:
        if problem.metric.needs != "ranking":
            yield "weight all classes alike", with_settings(estimator, class_weight=None)
        return
    for words, weights in _class_weights(tested):
        if "class_weight" in settings and library_of(core(estimator)) != "lightgbm":
            yield words, with_settings(estimator, class_weight=weights)
        elif takes_weights(estimator):
            yield words, with_wrapper(estimator, ClassWeighted, class_weight=weights)


def _class_weights(tested: OutOfFold) -> Iterator[tuple[str, Any]]:
    problem, metric = tested.problem, tested.problem.metric
    classes, positive = problem.target.classes.tolist(), problem.target.positive
    if metric.needs not in ("values", "estimator"):
        return
    if len(classes) == 2 and positive is not None and tested.beliefs is not None and np.ptp(tested.truth):
        ranked = ranked_of(tested, tested.beliefs[:, positive])
        if not rates_decisions(metric, ranked):
            return
        # Weighting a class by w is equivalent to moving the decision threshold to a probability of 1 / (1 + w).
        cut = np.clip(best_threshold(metric, ranked), 1e-3, 1 - 1e-3)
        weight = min(WEIGHTS, key=lambda each: abs(np.log(each * cut / (1 - cut))))
        heavy, times = (positive, round(weight)) if weight >= 1 else (1 - positive, round(1 / weight))
        if times > 1:
            weights = {label: times if code == heavy else 1 for code, label in enumerate(classes)}
            yield f'weight the class "{classes[heavy]}" {times} times', weights
    elif isinstance(metric, MeanLoss):
        costs = _mean_costs(metric, len(classes))
        if np.ptp(costs):
            yield "weight each class by the cost of missing it", dict(zip(classes, costs.tolist(), strict=True))
    elif isinstance(metric, FromConfusion | Scorer) and not metric.is_accuracy:
        counts = np.bincount(tested.truth)
        if counts.max() >= UNBALANCED * counts[counts > 0].min():
            yield "weight the classes to balance them", "balanced"


def _mean_costs(metric: MeanLoss, classes: int) -> np.ndarray:
    if isinstance(metric, RowCost):
        costs = metric.loss.matrices.mean(axis=0).sum(axis=1)
        return (costs / (costs.mean() or 1)).round(3)
    truth, predicted = np.indices((classes, classes)).reshape(2, -1)
    return (metric.loss(truth, Prediction(predicted)).reshape(classes, -1).sum(axis=1) / (classes - 1)).round(3)


def with_matching_loss(estimator: Estimator, problem: Problem) -> Iterator[Change]:
    """The loss that the score counts: a deviance, a pinball loss, absolute error or squared error."""
    if objective := problem.metric.objective:
        if (changed := fitted_for(estimator, objective)) is not estimator:
            yield change_in_words(changed, objective), changed
        return
    model, absolute = core(estimator), problem.task == "regression" and problem.metric.counts_absolute_error
    is_sklearn_booster = isinstance(model, GradientBoostingRegressor | HistGradientBoostingRegressor)
    losses = _SKLEARN_LOSSES if is_sklearn_booster else _BOOSTER_LOSSES.get(library_of(model))
    wrapped = any(isinstance(layer, LeastAbsolute) for _, layer in layers(estimator))
    relative = problem.metric.counts_relative_error
    words = f"minimize the absolute {'percentage ' * relative}error"
    if losses and problem.task == "regression" and takes_setting(model, losses[0]):
        name, squared, robust = losses
        settings = settings_in_effect(model)
        is_squared = settings.get(name) in _SQUARED
        # LightGBM refuses this loss for trees with linear leaves.
        if absolute and is_squared and not settings.get("linear_tree"):
            yield "minimize the absolute error", with_settings(estimator, **{spelling(model, name): robust})
        elif not is_squared and problem.metric.counts_squared_error:
            yield "minimize the squared error", with_settings(estimator, **{spelling(model, name): squared})
    elif absolute and isinstance(model, SGDRegressor) and takes_setting(model, "loss"):
        yield "minimize the absolute error", with_settings(estimator, loss="epsilon_insensitive", epsilon=0.0)
    elif absolute and isinstance(model, LEAST_SQUARES) and not wrapped:
        yield words, with_wrapper(estimator, LeastAbsolute, relative=relative)
