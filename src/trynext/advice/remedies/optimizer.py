"""Remedies for a fit that did not finish."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from trynext.advice.search.remedy import Remedy
from trynext.advice.search.view import MatrixSummary, SearchView
from trynext.display.words import setting
from trynext.introspection.networks import epoch_settings, is_network, length_settings, rate_settings
from trynext.pipelines.parts import Steps, core, library_of, settings_of, with_last, with_settings

# Columns whose spreads differ by more than this ratio are on different scales.
UNSCALED_RATIO = 30.0
# Standardized columns, and 0/1 columns beside them, have spreads below this.
_LARGEST_SCALED_SPREAD = 3.0
# Solvers that run for a set number of passes never warn. Below this many, more are worth a trial.
FEW_ITERATIONS = 100
_LOOSE_TOLERANCE = 0.01
# The fewest iterations that count as training longer, by family.
_LONGER = {"network": 1_000, "svm": 1_000_000}
_TIMES_LONGER = 5
_FEWEST_EPOCHS, _MOST_EPOCHS = 50, 1_000
_RATE_FACTORS = (10.0, 0.1)
# A model overfits if its training score is ahead of its test score by this share of its error.
_OVERFIT_GAP = 0.5
_SOLVER_NAMES = {"newton-cholesky": "Newton's method", "lbfgs": "L-BFGS", "adam": "Adam", "auto": "a direct solver"}


def unfinished(search: SearchView) -> bool:
    """Whether the optimizer may have stopped before it was done."""
    model = core(search.model)
    settings, limits = settings_of(model), _limits(search)
    # scikit-learn warns when a limit ends a fit. Another library's model may give no sign of it.
    silent = bool(limits) and search.family is None and library_of(model) != "sklearn"
    few = any(0 < limit < FEW_ITERATIONS for limit in limits.values())
    loose = bool(limits) and _has_loose_tolerance(settings)
    return search.start.stopped_early or silent or few or loose


def _has_loose_tolerance(settings: Mapping[str, Any]) -> bool:
    return isinstance(tolerance := settings.get("tol"), float | int) and tolerance > _LOOSE_TOLERANCE


def _limits(search: SearchView) -> dict[str, float]:
    """The start model's settings that limit how long it trains, with 0 for None."""
    if search.family is None:
        return length_settings(search.model)
    settings, name = settings_of(core(search.model)), search.family.iterations
    return {name: settings[name] or 0} if name and name in settings else {}


def _longer(search: SearchView) -> dict[str, float]:
    if not unfinished(search):
        return {}
    least = _LONGER.get(search.family_name, 2_000)
    least = _FEWEST_EPOCHS if is_network(search.model) else least
    longer: dict[str, float] = {name: max(_TIMES_LONGER * int(limit), least) for name, limit in _limits(search).items()}
    return longer | ({"tol": 1e-4} if longer and _has_loose_tolerance(settings_of(core(search.model))) else {})


def _words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _trained_longer(search: SearchView, settings: Mapping[str, Any]) -> Remedy:
    estimator = with_settings(search.model, **settings)
    return Remedy("train_longer", f"Train longer, {_words(settings)}", estimator, "training longer")


def train_longer(search: SearchView) -> Iterator[Remedy]:
    if longer := _longer(search):
        yield _trained_longer(search, longer)


def _times(factor: float, rates: Mapping[str, float]) -> dict[str, float]:
    return {name: float(setting(factor * rate)) for name, rate in rates.items()}


def other_rates(search: SearchView) -> Iterator[Remedy]:
    """For a model of no known family: its learning rate may be too small to converge, or too large to settle."""
    longer, rates = _longer(search), rate_settings(search.model)
    # A model that overfits can gain from a rate that makes it fit less, which is no sign that it was unfinished.
    overfits = search.train_gap > _OVERFIT_GAP * search.error
    for factor in _RATE_FACTORS if longer and rates and not overfits else ():
        yield _trained_longer(search, longer | _times(factor, rates))


def longer_still(search: SearchView) -> Iterator[Remedy]:
    """If such a model gained from more epochs or another rate, go further. Epochs are slow, so they grow in stages."""
    base = search.base_remedy("train_longer")
    if search.family or not base.title:
        return
    own, rates = rate_settings(search.model), rate_settings(base.estimator)
    moved = {name: rate for name, rate in rates.items() if rate != own[name]}
    best = _longer(search) | moved
    epochs = {name: _TIMES_LONGER * value for name, value in epoch_settings(base.estimator).items()}
    if epochs and max(epochs.values()) <= _MOST_EPOCHS:
        yield _trained_longer(search, best | epochs)
    if name := next(iter(moved), None):
        yield _trained_longer(search, best | _times(moved[name] / own[name], moved))


def spread_ratio(search: SearchView) -> float:
    """How many times wider the widest column is than the narrowest, or 1 if they are on a common scale."""
    spreads = search.matrix.spreads if search.matrix else None
    if spreads is None or not spreads.any():
        return 1.0
    varying = spreads[spreads > 0]
    standard = varying.max() < _LARGEST_SCALED_SPREAD and np.isclose(varying, 1, atol=0.02).any()
    return 1.0 if standard else float(varying.max() / varying.min())


def scaler_for(search: SearchView, base: Remedy | None = None) -> Steps:
    """A step that puts the columns on one scale, if they are not on one by then."""
    scaled = base is not None and base.kind == "scale_features"
    return [("scale", StandardScaler())] if spread_ratio(search) > 1 and not scaled else []


def _is_one_unscaled_column(matrix: MatrixSummary) -> bool:
    return matrix.width == 1 and matrix.spreads is not None and not np.isclose(matrix.spreads[0], 1, atol=0.02)


def scale(search: SearchView) -> Iterator[Remedy]:
    if search.matrix is None or (search.family and not search.family.needs_scaling):
        return
    if search.matrix.sparse and unfinished(search):
        scaler = MaxAbsScaler()
    elif search.matrix.dense_numeric and (spread_ratio(search) > 1 or _is_one_unscaled_column(search.matrix)):
        scaler = StandardScaler()
    else:
        return
    scaled = Remedy("scale_features", "Scale the columns", with_last(search.model, ("scale", scaler)), "scaling")
    yield scaled
    for longer in train_longer(search):
        yield scaled.then("train longer", with_last(longer.estimator, ("scale", scaler)))


def other_optimizers(search: SearchView) -> Iterator[Remedy]:
    if not (search.family and unfinished(search)):
        return
    own = core(search.model).get_params(deep=False)
    lasso = own.get("penalty") in ("l1", "elasticnet") or own.get("l1_ratio")
    own = own | {"solver": "lbfgs"} if own.get("solver") == "auto" else own
    longer = next(train_longer(search), None)
    for settings in search.family.optimizers:
        if all(own.get(name) == value for name, value in settings.items()) or ("solver" in settings and lasso):
            continue
        # A subclass may lack its parent's settings.
        if not settings.keys() <= own.keys():
            continue
        # Newton's method inverts a matrix of this many rows and columns.
        if (
            settings.get("solver") == "newton-cholesky"
            and search.problem.width * max(1, len(search.problem.target.classes) - 1) > 1_000
        ):
            continue
        name = _SOLVER_NAMES.get(settings.get("solver", "")) or _words(settings)
        estimator = with_settings(longer.estimator if longer else search.model, **settings)
        yield Remedy("change_optimizer", f"Optimize with {name}", estimator, "another optimizer")
