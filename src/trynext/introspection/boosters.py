"""Makes the user's XGBoost, LightGBM and CatBoost models into ones that can be copied and fitted on any rows."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from trynext.introspection.aliases import settings_in_effect, spelling
from trynext.models.labels import EncodedLabels
from trynext.models.stopping import FOR_STOPPING_ROWS, EarlyStopping
from trynext.pipelines.parts import (
    Estimator,
    core,
    is_estimator,
    is_frozen,
    layers,
    library_of,
    parts,
    with_wrapper,
    wrapped_at,
)
from trynext.pipelines.routing import resamples

Params = Mapping[type, Mapping[str, Any]]

_STOPPING_SETTINGS = {
    "xgboost": ("early_stopping_rounds",),
    "lightgbm": ("early_stopping_round",),
    "catboost": ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model"),
}
# Arguments of `fit` that describe a fixed set of stopping rows. It may overlap the rows that a fold scores.
_FIXED_ROWS = {
    *("eval_set", "eval_X", "eval_y", "eval_names", "eval_class_weight"),
    *(name for names in FOR_STOPPING_ROWS.values() for name in names.values()),
}
# The same for scikit-learn's histogram boosting, which without them holds out rows of its own.
_VALIDATION_ROWS = {"X_val", "y_val", "sample_weight_val"}
# CatBoost takes these in `fit` or as settings. As settings they go wherever the model goes.
_CATBOOST_SETTINGS = ("cat_features", "text_features", "embedding_features", "early_stopping_rounds", "use_best_model")
# These have a number for each column, as a list, a dict or text such as "age:1,income:-1". A tuple is refused.
_CATBOOST_BY_COLUMN = (
    *("monotone_constraints", "feature_weights"),
    *("first_feature_use_penalties", "per_object_feature_penalties"),
)


def copyable(value: Any) -> Any:
    """An equivalent that `clone` accepts. `clone` refuses a CatBoost model with a list or a dict among its settings."""
    if not any(library_of(part) == "catboost" for part in parts(value, frozen=False)):
        return value
    if isinstance(value, list | tuple):
        return type(value)(map(copyable, value))
    if isinstance(value, dict):
        return {key: copyable(item) for key, item in value.items()}
    settings = value.get_params(deep=False)
    if library_of(value) == "catboost":
        if isinstance(weights := settings.get("class_weights"), dict):
            names = list(settings.get("class_names", weights))
            settings |= {"class_names": names, "class_weights": [weights[name] for name in names]}
        # These only add scores to its log, and its constructor makes a list of them whatever it is given.
        kept = {name: each for name, each in settings.items() if name not in ("custom_metric", "custom_loss")}
        return type(value)(**_immutable(kept))
    twin = copy(value)
    vars(twin).update(copyable(settings))
    return twin


def _immutable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """CatBoost's settings in forms that it reads alike, and that `deepcopy` returns as they are."""
    return {name: _immutable_value(name, value) for name, value in settings.items()}


def _immutable_value(name: str, value: Any) -> Any:
    value = value.tolist() if getattr(value, "ndim", 0) else value
    if name in _CATBOOST_BY_COLUMN and isinstance(value, list | dict):
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return ",".join(f"{column}:{number}" for column, number in pairs) or None
    if isinstance(value, list | tuple | range):
        return tuple(_immutable_value("", each.item() if isinstance(each, np.generic) else each) for each in value)
    return _SharedDict(value) if isinstance(value, dict) else value.item() if isinstance(value, np.generic) else value


class _SharedDict(dict[str, Any]):
    """A dict that `clone` does not copy, for CatBoost's text processing options, which must be a dict."""

    def __deepcopy__(self, memo: object) -> "_SharedDict":
        return self


def with_encoded_labels(estimator: Estimator, classes: np.ndarray) -> Estimator:
    """XGBoost needs labels that run from 0 with no gap, which a fold that lacks a rare class would break."""
    zero_and_one = classes.dtype.kind in "biuf" and np.array_equal(classes, [0, 1])
    encoded = any(isinstance(layer, EncodedLabels) for _, layer in layers(estimator))
    if not len(classes) or zero_and_one or encoded or library_of(core(estimator)) != "xgboost":
        return estimator
    return with_wrapper(estimator, EncodedLabels)


def with_stopping_rows(estimator: Estimator, params: Params, shuffle: bool, seed: int) -> tuple[Estimator, Params]:
    """Each model that stops early takes its stopping rows from those it is fitted on. Returns the params left over."""
    estimator = clone(estimator)
    found = {"": estimator} | {f"{name}__": value for name, value in estimator.get_params().items()}
    frozen = tuple(prefix for prefix, part in found.items() if is_frozen(part))
    wrapped = tuple(prefix for prefix, part in found.items() if isinstance(part, EarlyStopping))
    left = dict(params)
    for prefix, model in reversed(found.items()):
        if not is_estimator(model) or prefix.startswith(frozen):
            continue
        given = params.get(type(model), {})
        settings, rest = _settings_and_arguments(model, given)
        model.set_params(**{spelling(model, name): value for name, value in settings.items()})
        if _stops_early(model, given):
            wrapper = EarlyStopping(None, shuffle=shuffle, eval_metric=rest.pop("eval_metric", None), random_state=seed)
            if not prefix.startswith(wrapped):
                estimator = wrapped_at(estimator, _before_samplers(found, prefix), wrapper)
        if given:
            left[type(model)] = rest
    return estimator, left


def _settings_and_arguments(model: Estimator, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `fit` that become settings, and those that stay arguments."""
    library, settings = library_of(model), {}
    dropped = _FIXED_ROWS | (_VALIDATION_ROWS if library == "sklearn" else set())
    dropped |= {"verbose"} if library in _STOPPING_SETTINGS else set()
    if library == "catboost":
        settings = _immutable({name: given[name] for name in _CATBOOST_SETTINGS if name in given})
    rest = {name: value for name, value in given.items() if name not in dropped and name not in settings}
    if library == "lightgbm":
        for callback in rest.pop("callbacks", None) or ():
            if hasattr(callback, "stopping_rounds"):
                more = {"first_metric_only": callback.first_metric_only, "early_stopping_min_delta": callback.min_delta}
                settings = {"early_stopping_round": callback.stopping_rounds} | {k: v for k, v in more.items() if v}
            # A callback with a period is `log_evaluation`, which only prints.
            elif not hasattr(callback, "period"):
                rest.setdefault("callbacks", []).append(callback)
    return settings, rest


def _stops_early(model: Estimator, given: Mapping[str, Any]) -> bool:
    library, settings = library_of(model), settings_in_effect(model)
    if library == "catboost" and settings.get("eval_fraction"):
        # It holds out stopping rows of its own, and refuses any others.
        return False
    if library == "lightgbm":
        return (settings.get("early_stopping_round") or 0) > 0
    if library != "xgboost" and "eval_set" in given:
        # CatBoost keeps its best round whenever it has stopping rows, and an unknown model may do anything with them.
        return True
    if library == "xgboost":
        import xgboost

        if any(isinstance(callback, xgboost.callback.EarlyStopping) for callback in settings.get("callbacks") or ()):
            return True
    return any(settings.get(name) for name in _STOPPING_SETTINGS.get(library, ()))


def _before_samplers(found: Mapping[str, Any], prefix: str) -> str:
    """Rows are held out before any resampling, or they could be copies of training rows, whose loss keeps falling."""
    outer = "".join(prefix.removesuffix("__").rpartition("__")[:2])
    around = found.get(outer)
    return outer if isinstance(around, Pipeline) and resamples(around) else prefix
