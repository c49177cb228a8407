"""How each kind of regressor is made to minimize a deviance or a pinball loss."""

from typing import Any

from sklearn import ensemble, linear_model, tree
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from trynext.introspection.aliases import settings_in_effect, spelling
from trynext.models.blend import BlendRegressor
from trynext.models.descent import DescentRegressor
from trynext.models.forecasting import Naive, forecasts
from trynext.models.losses import Floored, LeastPinball, LogLink, QuantileCalibrated
from trynext.models.reweighted import LeastAbsolute
from trynext.pipelines.parts import (
    Estimator,
    core,
    core_prefix,
    inner_of,
    is_search,
    layers,
    library_of,
    signature,
    with_settings,
    with_wrapper,
    wrapped_at,
)
from trynext.problem.metrics.objective import Deviance, Objective, Pinball

LEAST_SQUARES = (
    *(linear_model.LinearRegression, linear_model.Ridge, linear_model.RidgeCV),
    *(linear_model.BayesianRidge, linear_model.ElasticNet, DescentRegressor),
)
_TREES = (tree.DecisionTreeRegressor, ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
_LOSS_WRAPPERS = (LogLink, Floored, LeastPinball, QuantileCalibrated, LeastAbsolute)
# CatBoost has no gamma loss, and takes only powers below 2.
_NEARLY_GAMMA = 1.99


def fitted_for(estimator: Estimator, objective: Objective | None) -> Estimator:
    """A copy that minimizes this loss, or comes as near as its kind can. The estimator itself, if it does already."""
    if objective is None or isinstance(core(estimator), BlendRegressor | Naive):
        return estimator
    bare = _without(estimator, _LOSS_WRAPPERS)
    if any(isinstance(layer, _LOSS_WRAPPERS) for _, layer in layers(bare)):
        return estimator
    changed = _for_quantile(bare, objective) if isinstance(objective, Pinball) else _for_deviance(bare, objective)
    return estimator if signature(changed) == signature(estimator) else changed


def change_in_words(changed: Estimator, objective: Objective) -> str:
    """What `fitted_for` did to make this estimator."""
    wrappers = {type(layer) for _, layer in layers(changed)}
    if QuantileCalibrated in wrappers and isinstance(objective, Pinball):
        return f"move its predictions to the {100 * objective.quantile:g}% quantile"
    if Floored in wrappers and not isinstance(core(changed), _TREES):
        return "keep its predictions above zero"
    if isinstance(objective, Deviance) and isinstance(core(changed), _TREES):
        return "split by the Poisson deviance"
    if getattr(core(changed), "loss", None) == "poisson":
        return "minimize the Poisson deviance with a log link"
    return f"minimize the {objective.label}" + " with a log link" * isinstance(objective, Deviance)


def _for_quantile(estimator: Estimator, objective: Pinball) -> Estimator:
    model, quantile = core(estimator), objective.quantile
    if settings := _quantile_settings(model, quantile):
        return _with_loss(estimator, settings)
    wrapper = LeastPinball if isinstance(model, LEAST_SQUARES) else QuantileCalibrated
    return wrapped_at(estimator, core_prefix(estimator), wrapper(None, quantile))


def _for_deviance(estimator: Estimator, objective: Deviance) -> Estimator:
    # The link takes the place of a transformed target, whose predictions are not means.
    model, plain = core(estimator), _without(estimator, (TransformedTargetRegressor,))
    if settings := _deviance_settings(model, objective.power):
        changed = _with_loss(plain, settings)
        if library_of(model) != "catboost" and not isinstance(model, MLPRegressor):
            return changed
        # These start from a mean of 1, and their first steps overflow if the targets are far above that.
        scaler = StandardScaler(with_mean=False) if isinstance(model, MLPRegressor) else MaxAbsScaler()
        scaled = with_wrapper(changed, TransformedTargetRegressor, transformer=scaler, check_inverse=False)
        return estimator if changed is plain else scaled
    if isinstance(model, linear_model.PoissonRegressor | linear_model.GammaRegressor):
        return plain
    if isinstance(model, LEAST_SQUARES):
        return wrapped_at(plain, core_prefix(plain), LogLink(None, objective.power))
    return floored(with_settings(plain, criterion="poisson") if isinstance(model, _TREES) else estimator)


def floored(estimator: Estimator) -> Estimator:
    """A forecaster stays as it is: the engine has to reach it, and the model inside may predict a change."""
    return estimator if forecasts(estimator) else with_wrapper(estimator, Floored)


def _quantile_settings(model: Estimator, quantile: float) -> dict[str, Any]:
    if isinstance(model, ensemble.HistGradientBoostingRegressor):
        return {"loss": "quantile", "quantile": quantile}
    if isinstance(model, ensemble.GradientBoostingRegressor):
        return {"loss": "quantile", "alpha": quantile}
    if isinstance(model, linear_model.QuantileRegressor):
        return {"quantile": quantile}
    by_library: dict[str, dict[str, Any]] = {
        "lightgbm": {"objective": "quantile", "alpha": quantile},
        "xgboost": {"objective": "reg:quantileerror", "quantile_alpha": quantile},
        "catboost": {"loss_function": f"Quantile:alpha={quantile:g}"},
    }
    # LightGBM refuses this loss for trees with linear leaves.
    return {} if settings_in_effect(model).get("linear_tree") else by_library.get(library_of(model), {})


def _deviance_settings(model: Estimator, power: float) -> dict[str, Any]:
    family = "poisson" if power == 1 else "tweedie" if power < 2 else "gamma"
    if isinstance(model, ensemble.HistGradientBoostingRegressor):
        return {"loss": "poisson" if power < 2 else "gamma"}
    if isinstance(model, MLPRegressor):
        return {"loss": "poisson"}
    if isinstance(model, linear_model.TweedieRegressor):
        return {"power": power, "link": "log" if model.link == "identity" else model.link}
    variance = {"tweedie_variance_power": power} if family == "tweedie" else {}
    by_library: dict[str, dict[str, Any]] = {
        "lightgbm": {"objective": family, **variance},
        "xgboost": {"objective": "count:poisson" if power == 1 else f"reg:{family}", **variance},
        "catboost": {
            "loss_function": "Poisson" if power == 1 else f"Tweedie:variance_power={min(power, _NEARLY_GAMMA):g}"
        },
    }
    return by_library.get(library_of(model), {})


def _with_loss(estimator: Estimator, settings: dict[str, Any]) -> Estimator:
    model = core(estimator)
    # XGBoost's `alpha` is a penalty, so only the name of the loss is looked up among the library's aliases.
    (name, loss), *figures = settings.items()
    settings, own = {spelling(model, name): loss, **dict(figures)}, model.get_params()
    return estimator if all(own.get(key) == settings[key] for key in settings) else with_settings(estimator, **settings)


def _without(estimator: Estimator, wrappers: tuple[type, ...]) -> Estimator:
    """The estimator with these wrappers taken off. Those inside a search stay, since its grid names them."""
    inner = inner_of(estimator)
    if inner is None or is_search(estimator) or not any(isinstance(layer, wrappers) for _, layer in layers(estimator)):
        return estimator
    bare = _without(inner[1], wrappers)
    return bare if isinstance(estimator, wrappers) else clone(estimator).set_params(**{inner[0]: bare})
