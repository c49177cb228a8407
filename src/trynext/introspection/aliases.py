"""Reads a model's settings as its library does. The boosting libraries take one setting under several names."""

import inspect
from collections.abc import Mapping
from typing import Any

from trynext.pipelines.parts import Estimator, library_of, settings_of

# Each line has the names of one setting. Where several are given, LightGBM and XGBoost obey the first of them, and
# CatBoost refuses to fit.
_NAMES = {
    "lightgbm": (
        "num_iterations n_iter nrounds max_iter num_tree num_round num_trees num_rounds num_iteration num_boost_round "
        "n_estimators",
        "num_leaves max_leaf num_leaf max_leaves max_leaf_nodes",
        "min_data_in_leaf min_data min_samples_leaf min_child_samples min_data_per_leaf",
        "min_sum_hessian_in_leaf min_hessian min_sum_hessian min_child_weight min_sum_hessian_per_leaf",
        "lambda_l1 reg_alpha l1_regularization",
        "lambda_l2 lambda reg_lambda l2_regularization",
        "min_gain_to_split min_split_gain",
        "learning_rate eta shrinkage_rate",
        "feature_fraction sub_feature colsample_bytree",
        "extra_trees extra_tree",
        "linear_tree linear_trees",
        "boosting boost boosting_type",
        "app loss application objective_type objective",
        "early_stopping_round early_stopping n_iter_no_change early_stopping_rounds",
    ),
    "xgboost": (
        "learning_rate eta",
        "min_split_loss gamma",
        "reg_lambda lambda",
        "reg_alpha alpha",
    ),
    "catboost": (
        "iterations n_estimators num_boost_round num_trees",
        "depth max_depth",
        "l2_leaf_reg reg_lambda",
        "learning_rate eta",
        "objective loss_function",
        "od_wait early_stopping_rounds",
    ),
}
_ALIASES = {
    library: {name: tuple(line.split()) for line in lines for name in line.split()} for library, lines in _NAMES.items()
}


def _spelling(library: str, settings: Mapping[str, Any], name: str) -> str:
    names = _ALIASES.get(library, {}).get(name, ())
    return next((alias for alias in names if settings.get(alias) is not None), name)


def spelling(model: Estimator, name: str) -> str:
    """The name under which to change this setting of the model, so that no alias overrules it or clashes with it."""
    return _spelling(library_of(model), settings_of(model), name)


def settings_in_effect(model: Estimator) -> dict[str, Any]:
    """The model's settings, with the value that its library obeys under each of a setting's names."""
    library, settings = library_of(model), settings_of(model)
    sources = {name: _spelling(library, settings, name) for name in (*settings, *_ALIASES.get(library, ()))}
    return {name: settings[source] for name, source in sources.items() if source in settings}


def is_booster(model: Estimator) -> bool:
    return library_of(model) in _NAMES


def takes_setting(model: Estimator, name: str) -> bool:
    """Whether a copy can be made with this setting. Boosters take more than they list, and a subclass may take less."""
    if not is_booster(model):
        return name in settings_of(model)
    parameters = inspect.signature(type(model)).parameters
    return spelling(model, name) in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
