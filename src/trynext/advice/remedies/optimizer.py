"""Remedies for a fit that did not finish."""

from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from trynext.advice.remedy import Remedy
from trynext.advice.search import Search
from trynext.models.structure import Steps, core, with_last, with_settings

# Columns whose spreads differ by more than this ratio are on different scales.
UNSCALED_RATIO = 30.0
# Standardized columns, and 0/1 columns beside them, have spreads below this.
_LARGEST_SCALED_SPREAD = 3.0
# Solvers that run for a set number of passes never warn. Below this many, more are worth a trial.
FEW_ITERATIONS = 100
_LOOSE_TOLERANCE = 0.01
_LONGER = {"network": 1_000, "svm": 1_000_000}
_NAMES = {"newton-cholesky": "Newton's method", "lbfgs": "L-BFGS", "adam": "Adam", "auto": "a direct solver"}


def unfinished(search: Search) -> bool:
    """Whether the optimizer may have stopped before it was done."""
    if not (search.family and search.family.iterations):
        return search.start.stopped_early
    settings = core(search.model).get_params(deep=False)
    limit = settings[search.family.iterations]
    few = limit is not None and 0 < limit < FEW_ITERATIONS
    return search.start.stopped_early or few or (settings.get("tol") or 0) > _LOOSE_TOLERANCE


def train_longer(search: Search) -> Iterator[Remedy]:
    settings = core(search.model).get_params(deep=False)
    name = search.family.iterations if search.family else "max_iter"
    if (
        name is None
        or name not in settings
        or not (unfinished(search) or (not search.family and 0 < (settings[name] or 0) < FEW_ITERATIONS))
    ):
        return
    longer: dict[str, float] = {
        name: max(5 * (settings[name] or 0), _LONGER.get(search.family.name if search.family else "", 2_000))
    }
    if (settings.get("tol") or 0) > _LOOSE_TOLERANCE:
        longer["tol"] = 1e-4
    title = "Train longer, " + ", ".join(f"{key}={value}" for key, value in longer.items())
    yield Remedy("train_longer", title, with_settings(search.model, **longer), "training longer")


def spread_ratio(search: Search) -> float:
    """How many times wider the widest column is than the narrowest, or 1 if they are on a common scale."""
    spreads = search.matrix.spreads if search.matrix else None
    if spreads is None or not spreads.any():
        return 1.0
    varying = spreads[spreads > 0]
    standard = varying.max() < _LARGEST_SCALED_SPREAD and np.isclose(varying, 1, atol=0.02).any()
    return 1.0 if standard else float(varying.max() / varying.min())


def scaler_for(search: Search, footing: Remedy) -> Steps:
    """A step that puts the columns on one scale, if they are not on one by then."""
    return [("scale", StandardScaler())] if spread_ratio(search) > 1 and footing.kind != "scale_features" else []


def scale(search: Search) -> Iterator[Remedy]:
    if search.matrix is None or (search.family and not search.family.needs_scaling):
        return
    if search.matrix.sparse and unfinished(search):
        scaler = MaxAbsScaler()
    elif search.matrix.plain and (spread_ratio(search) > 1 or search.matrix.width == 1):
        scaler = StandardScaler()
    else:
        return
    scaled = Remedy("scale_features", "Scale the columns", with_last(search.model, ("scale", scaler)), "scaling")
    yield scaled
    for longer in train_longer(search):
        yield scaled.then("train longer", with_last(longer.estimator, ("scale", scaler)))


def other_optimizers(search: Search) -> Iterator[Remedy]:
    if not (search.family and unfinished(search)):
        return
    own = core(search.model).get_params(deep=False)
    lasso = own.get("penalty") in ("l1", "elasticnet") or own.get("l1_ratio")
    own = own | {"solver": "lbfgs"} if own.get("solver") == "auto" else own
    longer = next(train_longer(search), None)
    for settings in search.family.optimizers:
        if all(own.get(name) == value for name, value in settings.items()) or ("solver" in settings and lasso):
            continue
        # Newton's method inverts a matrix of this many rows and columns.
        if (
            settings.get("solver") == "newton-cholesky"
            and search.problem.width * max(1, len(search.problem.target.classes) - 1) > 1_000
        ):
            continue
        name = _NAMES.get(settings.get("solver", "")) or ", ".join(f"{key}={value}" for key, value in settings.items())
        estimator = with_settings(longer.estimator if longer else search.model, **settings)
        yield Remedy("change_optimizer", f"Optimize with {name}", estimator, "another optimizer")
