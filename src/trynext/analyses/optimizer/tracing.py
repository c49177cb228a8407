"""How the cost falls: against iterations, at other learning rates, and from other random starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.extmath import row_norms

from trynext.analyses.optimizer.fold_cost import FoldCost, fitted_core
from trynext.analyses.optimizer.rivals import continued
from trynext.display.words import setting
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.pipelines.parts import Estimator, core, with_settings

# The curve continues to twice the model's own iterations, and at least this many.
SHOWN_ITERATIONS = 64
# The sweep tries these multiples of a rate that suits the columns.
MULTIPLES = (0.001, 0.01, 0.1, 1, 10, 100)
_USUAL_NETWORK_RATE = 0.01
# A rate is right if its final cost is within this share of the best rate's, or within NEAR_OF_THE_WAY of the fall from
# a constant prediction to that best.
NEAR = 0.1
NEAR_OF_THE_WAY = 0.01
SEEDS = 5


@dataclass(frozen=True)
class CostTracer:
    """Fits variants of `trial` on one fold, and follows their cost."""

    fold_cost: FoldCost
    trial: Trial

    def fit(self, estimators: Sequence[Estimator], title: str) -> list[Outcome]:
        trials = [replace(self.trial, estimator=each, folds=(self.fold_cost.fold,)) for each in estimators]
        return list(run(self.fold_cost.problem, trials, title).values())

    def model(self, outcome: Outcome) -> Estimator:
        return fitted_core(outcome.fits[self.fold_cost.fold].fitted)

    def iterations(self, outcome: Outcome) -> int:
        done = getattr(self.model(outcome), "n_iter_", None) if outcome.ok else None
        return 0 if done is None else int(np.max(done))

    def history(self, outcome: Outcome) -> pd.DataFrame:
        """The cost by iteration. A solver that does not record it is refitted with `max_iter` 1, 2, 4, and so on."""
        model: Estimator = self.model(outcome) if outcome.ok else None
        done = self.iterations(outcome)
        if hasattr(model, "cost_history_"):
            return pd.DataFrame({"iteration": np.arange(done + 1), "cost": model.cost_history_})
        if getattr(model, "loss_curve_", None):
            return pd.DataFrame({"iteration": np.arange(1, done + 1), "cost": model.loss_curve_})
        # QuantileRegressor counts the steps of its linear program, but cannot be stopped at one.
        powers = range(done.bit_length() if hasattr(model, "max_iter") else 0)
        stops = [2**power for power in powers if 2**power < done]
        cut = self.fit([with_settings(outcome.trial.estimator, max_iter=stop) for stop in stops], "Tracing the cost")
        costs = [self.fold_cost.cost(each) for each in (*cut, outcome)] if done else []
        return pd.DataFrame({"iteration": [*stops, done][: len(costs)], "cost": costs})

    def onward(self, own: Outcome) -> pd.DataFrame:
        """The cost by iteration, continued past the point where the model's own fit stopped."""
        longer = continued(own.trial.estimator, max(2 * self.iterations(own), SHOWN_ITERATIONS))
        further = self.fit([longer], "Tracing the cost")[0] if longer is not None and own.ok else own
        return self.history(further if further.ok else own)


@dataclass(frozen=True)
class RateSweep:
    """`table` has each `rate`, the `cost` that it ends at, its `judgement`, and whether it is `yours`."""

    name: str
    table: pd.DataFrame
    histories: dict[float, pd.DataFrame]


def sweep(tracer: CostTracer, estimator: Estimator) -> RateSweep | None:
    """The model at other learning rates, for as many iterations as it has."""
    own = core(estimator).get_params(deep=False)
    name = next((name for name in ("learning_rate_init", "eta0", "learning_rate") if name in own), None)
    if name is None or own.get("solver") == "lbfgs":
        return None
    # SGD's "optimal" schedule takes no rate.
    fixed: dict[str, Any] = {"learning_rate": "constant"} if own["learning_rate"] == "optimal" else {}
    yours = None if fixed or own[name] == "auto" else float(own[name])
    suited = 10 ** np.round(np.log10(_suited_rate(tracer.fold_cost)))
    rates = sorted({float(setting(float(suited * multiple))) for multiple in MULTIPLES} | ({yours} if yours else set()))
    outcomes = tracer.fit(
        [with_settings(estimator, **fixed, **{name: rate}) for rate in rates], "Trying learning rates"
    )
    costs = np.array([tracer.fold_cost.cost(outcome) for outcome in outcomes])
    costs[np.isnan(costs)] = np.inf
    if not np.isfinite(costs).any():
        return None
    table = pd.DataFrame({"rate": rates, "cost": costs, "judgement": _judged(tracer.fold_cost, costs)})
    histories = {rate: tracer.history(outcome) for rate, outcome in zip(rates, outcomes, strict=True) if outcome.ok}
    return RateSweep(name, table.assign(yours=table["rate"] == yours), histories)


def _suited_rate(fold_cost: FoldCost) -> float:
    if fold_cost.is_network:
        return _USUAL_NETWORK_RATE
    lengths = row_norms(fold_cost.training_matrix, squared=True)
    return getattr(fold_cost.model, "safe_rate_", None) or 0.1 / (1 + float(lengths.mean()))


def _judged(fold_cost: FoldCost, costs: np.ndarray) -> list[str]:
    """Whether each rate is too small, right, too large or diverging. The costs are in order of rising rate."""
    objective, best = fold_cost.objective, int(costs.argmin())
    start = objective.at_constant(0)
    plain = min(start, objective.at_constant(float(objective.targets.mean())))
    near = costs <= costs[best] + max(NEAR * costs[best], NEAR_OF_THE_WAY * (plain - costs[best]))
    too_large = np.where(costs > start, "diverging", "too large")
    return np.where(
        near & (costs <= start), "right", np.where(np.arange(len(costs)) < best, "too small", too_large)
    ).tolist()


def seeds(tracer: CostTracer, estimator: Estimator) -> pd.DataFrame:
    """A network's cost and score from several random starts, its own seed first. Empty for other models."""
    if not tracer.fold_cost.is_network:
        return pd.DataFrame(columns=["seed", "cost", "score"])
    own = core(estimator).random_state
    chosen = [own + step for step in range(SEEDS)] if isinstance(own, int) else list(range(SEEDS))
    outcomes = tracer.fit([with_settings(estimator, random_state=seed) for seed in chosen], "Trying other starts")
    rows = [
        (seed, tracer.fold_cost.cost(each), each.score) for seed, each in zip(chosen, outcomes, strict=True) if each.ok
    ]
    return pd.DataFrame(rows, columns=["seed", "cost", "score"])
