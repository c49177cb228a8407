"""Scores for counts, amounts and quantiles, from their names or from scikit-learn's scorers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics

from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.metrics.cost_sensitive import parsed_number, parsed_share
from trynext.problem.metrics.objective import FLOOR, Deviance, Objective, Pinball
from trynext.problem.metrics.standard import MeanLoss, Metric, Rated, shares_of
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target

_POWERS = {"poisson": 1.0, "gamma": 2.0}
_EXAMPLES = {"tweedie": "tweedie:1.5", "quantile": "quantile:0.9"}
# scikit-learn's functions: the kind of loss, the keyword for its figure, and that figure's default.
_FUNCTIONS = {
    metrics.mean_poisson_deviance: ("tweedie", "power", 1.0),
    metrics.mean_gamma_deviance: ("tweedie", "power", 2.0),
    metrics.mean_tweedie_deviance: ("tweedie", "power", 0.0),
    metrics.d2_tweedie_score: ("tweedie", "power", 0.0),
    metrics.mean_pinball_loss: ("quantile", "alpha", 0.5),
    metrics.d2_pinball_score: ("quantile", "alpha", 0.5),
}


@dataclass(frozen=True)
class LossExplained(Metric):
    """D²: the share of the best constant's loss that the predictions remove."""

    def rate_and_influence(self, truth: np.ndarray, prediction: Prediction, weights: np.ndarray | None = None) -> Rated:
        assert self.objective
        constant = Prediction(np.full(len(truth), self.objective.best_constant(truth, weights)))
        shares = shares_of(weights, len(truth))
        left, whole = (self.objective(truth, each) * shares for each in (prediction, constant))
        if not whole.sum():
            return float(not left.sum()), np.zeros(len(truth))
        ratio = float(left.sum() / whole.sum())
        return 1 - ratio, (ratio * whole - left) / whole.sum()


def amount_name(scoring: Any) -> str | None:
    """The score as "poisson", "tweedie:1.5", "d2_quantile:0.9" and so on, if it is one of this module's."""
    if not isinstance(scoring, str):
        return _name_of_scorer(scoring)
    kind, colon, figure = scoring.lower().partition(":")
    kind = kind.strip().replace("-", "_").removeprefix("neg_").removeprefix("mean_").removesuffix("_deviance")
    return kind + colon + figure.strip() if kind.removeprefix("d2_") in (*_POWERS, *_EXAMPLES) else None


def _name_of_scorer(scorer: Any) -> str | None:
    # scikit-learn has no public way to ask what `make_scorer` was given. Should it rename these attributes, the scorer
    # is used as any other custom one is.
    function: Any = getattr(scorer, "_score_func", None)
    if not (any(function is each for each in _FUNCTIONS) and hasattr(scorer, "_kwargs") and hasattr(scorer, "_sign")):
        return None
    kind, argument, default = _FUNCTIONS[function]
    figure, explained = scorer._kwargs.get(argument, default), function.__name__.startswith("d2_")
    if (scorer._sign > 0) != explained:
        raise InputError(
            f"This scorer would reward the worst model. Make it with make_scorer({function.__name__}, "
            f"greater_is_better={explained})."
        )
    if scorer._kwargs.keys() - {argument} or (kind == "tweedie" and figure < 1):
        return None
    return f"{'d2_' * explained}{kind}:{figure}"


def amount_metric(name: str, target: Target) -> Metric:
    """`name` is what `amount_name` gave."""
    if target.task != "regression":
        raise InputError(
            f'The score "{name}" is for a quantity, and the target is taken as classes. '
            f"Use a regressor and {keyword('task', 'regression')}, or another score."
        )
    objective = _objective(name.removeprefix("d2_"), target)
    if name.startswith("d2_"):
        return LossExplained(
            f"d2_{objective.name.removeprefix('neg_')}", f"D² of {objective.label}", 1.0, objective=objective
        )
    return MeanLoss(objective.name, f"minus {objective.label}", 0.0, objective, objective=objective)


def _objective(name: str, target: Target) -> Objective:
    kind, _, figure = name.partition(":")
    if kind == "quantile":
        return Pinball(parsed_share(kind, figure, _EXAMPLES[kind]))
    if kind in _POWERS and figure:
        raise InputError(f'"{kind}" takes no figure. For another power, write "{_EXAMPLES["tweedie"]}".')
    power = _POWERS.get(kind) or parsed_number(figure)
    if not 1 <= power < np.inf:
        raise InputError(f'"tweedie" needs a power of 1 or more, as in "{_EXAMPLES[kind]}", not "{figure}".')
    # A stream has seen no targets when it makes its metric.
    deviance = Deviance(power, FLOOR * float(target.values.mean() if target.values.any() else 1))
    check_range(deviance, target.values)
    return deviance


def check_range(objective: Objective | None, values: np.ndarray, what: str = "target") -> None:
    """Refuse targets for which a deviance is undefined."""
    if not isinstance(objective, Deviance):
        return
    if negative := np.count_nonzero(values < 0):
        raise InputError(
            f"The {objective.label} is undefined below zero, where the {what} is in {negative:,} of "
            f'{len(values):,} rows. Leave those rows out, or use "rmse".'
        )
    if objective.power >= 2 and (zeros := np.count_nonzero(values == 0)):
        raise InputError(
            f"The {objective.label} is undefined at zero, where the {what} is in {zeros:,} of {len(values):,} rows. "
            'Leave those rows out, or use "tweedie:1.5", which allows them.'
        )
