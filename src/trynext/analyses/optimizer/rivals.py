"""Fits to set beside the model's: the same cost minimized to the end, and other costs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.optimizer.fold_cost import FoldCost
from trynext.analyses.retargeting import Change, with_class_weights, with_matching_loss
from trynext.display.words import setting
from trynext.engine.trial import Outcome
from trynext.introspection.families import family_of
from trynext.pipelines.parts import Estimator, core, core_prefix, with_settings
from trynext.pipelines.penalty import penalty_setting

# The least `max_iter` of a fit that is trained to the end, and its tolerance.
LONGER = 3_000
LONGER_FOR_NETWORKS = 600
TIGHT = 1e-6
# Newton's method and the normal equation invert a matrix with a row for each weight.
MOST_WEIGHTS_TO_INVERT = 1_000


def continued(estimator: Estimator, iterations: int | None = None) -> Estimator | None:
    """The same model with more iterations and a tighter tolerance. None if its solver does not iterate."""
    model = core(estimator)
    own, network = model.get_params(deep=False), "hidden_layer_sizes" in model.get_params(deep=False)
    if "max_iter" not in own or (own.get("solver") in ("auto", "cholesky", "svd") and own["max_iter"] is None):
        return None
    limit = own["max_iter"] or -1
    more = max(3 * limit, LONGER_FOR_NETWORKS) if network else max(5 * limit, LONGER)
    # libsvm counts single pairs of rows as iterations.
    settings: dict[str, Any] = {"max_iter": iterations or (more if "kernel" not in own else max(more, 1_000_000))}
    if own.get("tol"):
        settings["tol"] = min(own["tol"], 1e-4 if network or "kernel" in own or "eta0" in own else TIGHT)
    return with_settings(estimator, **settings, **({"early_stopping": False} if own.get("early_stopping") else {}))


def same_solver(estimator: Estimator) -> Iterator[Change]:
    """The model trained longer; and if it has a learning rate, also with rates that usually work."""
    longer, family = continued(estimator), family_of(estimator)
    if longer is None:
        return
    yield "train longer", longer
    own = core(estimator).get_params(deep=False)
    for settings in family.optimizers if family else ():
        stepped = any("learning_rate" in name for name in settings)
        usual = own.get("solver") == "adam" and 1e-3 <= own["learning_rate_init"] <= 1e-2
        if stepped and not usual and any(own.get(name) != value for name, value in settings.items()):
            words = ", ".join(f"{name}={setting(value)}" for name, value in settings.items() if own.get(name) != value)
            yield f"train longer with {words}", with_settings(longer, **settings)


def exact_solver(estimator: Estimator, fold_cost: FoldCost) -> Iterator[Change]:
    """A solver that reaches the minimum of the same cost, whatever the scales of the columns."""
    objective, own, X = fold_cost.objective, fold_cost.model.get_params(deep=False), fold_cost.prepared.train
    classify, strength = fold_cost.problem.task == "classification", objective.l2 * objective.total
    small = np.shape(X)[1] * objective.targets.shape[1] <= MOST_WEIGHTS_TO_INVERT
    shared = {name: own[name] for name in ("fit_intercept", "class_weight") if name in own}
    one_against_rest = objective.targets.shape[1] > 1 and ("eta0" in own or np.isfinite(objective.constant))
    if fold_cost.is_network or own.get("positive"):
        return
    if objective.loss_name == "squared_error" and not classify:
        if objective.l1:
            alpha = objective.l1 + objective.l2
            title, exact = "coordinate descent", ElasticNet(alpha, l1_ratio=objective.l1 / alpha, max_iter=LONGER)
        else:
            title = "an exact solver" if sparse.issparse(X) else "the normal equation"
            exact = Ridge(float(setting(strength)), tol=TIGHT**2) if strength else LinearRegression(tol=TIGHT**2)
    elif objective.loss_name == "log_loss" and not (objective.l1 or one_against_rest):
        title, solver = ("Newton's method", "newton-cholesky") if small else ("Newton-CG", "newton-cg")
        exact = LogisticRegression(**penalty_setting(1 / _inverse(strength)), solver=solver, tol=TIGHT, max_iter=200)
    elif "hinge" in objective.loss_name and strength and not objective.l1 and "kernel" not in own:
        dual = objective.loss_name == "hinge"
        if own.get("dual") == dual or ("dual" in own and dual):
            return
        title = "liblinear" if dual else "Newton's method"
        exact = LinearSVC(C=_inverse(strength), loss=objective.loss_name, dual=dual, tol=1e-5, max_iter=LONGER)
    else:
        return
    yield title, _with_core(estimator, exact.set_params(**shared))


def other_costs(own: Outcome, fold_cost: FoldCost) -> Iterator[Change]:
    """Variants of the model that minimize another cost. `own` is its best fit, so only the cost differs."""
    problem, base, objective = own.problem, own.trial.estimator, fold_cost.objective
    if problem.task == "regression":
        yield from with_matching_loss(base, problem)
        if objective.loss_name != "squared_error" and not fold_cost.is_network:
            yield "minimize the squared error", _with_core(base, Ridge())
        return
    if tested := OutOfFold.of(own):
        yield from with_class_weights(base, tested)
    strength = _inverse(objective.l2 * objective.total) if objective.l2 else 1.0
    weights = getattr(fold_cost.model, "class_weight", None)
    if objective.loss_name != "log_loss":
        logistic = LogisticRegression(**penalty_setting(1 / strength), class_weight=weights, max_iter=LONGER)
        yield "minimize the log loss", _with_core(base, logistic)
    elif not fold_cost.is_network and problem.metric.needs != "probabilities":
        # The hinge loss is steeper than the log loss, so equal regularization takes a smaller C.
        svm = LinearSVC(C=float(setting(strength / 4)), class_weight=weights, loss="hinge", random_state=problem.seed)
        yield "minimize the hinge loss, as a linear SVM", _with_core(base, svm)


def _inverse(strength: float) -> float:
    return float(setting(1 / strength)) if strength else np.inf


def _with_core(estimator: Estimator, model: Estimator) -> Estimator:
    address = core_prefix(estimator).removesuffix("__")
    return clone(estimator).set_params(**{address: model}) if address else model
