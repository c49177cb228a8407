"""Settings are read as their libraries read them, and each hyperparameter moves the fit in the direction claimed."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from lightgbm.basic import _ConfigAliases
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import hinge_loss, log_loss, mean_squared_error
from sklearn.neural_network import MLPRegressor
from sklearn.utils import all_estimators
from xgboost import XGBRegressor

import trynext
from trynext.engine.setup import set_up
from trynext.introspection.aliases import _ALIASES, settings_in_effect, spelling, takes_setting
from trynext.introspection.families import TrainingInput, family_of, family_of_class
from trynext.models.descent import DescentRegressor
from trynext.pipelines.parts import single_threaded, with_settings

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(size=(400, 9)), columns=list("abcdefghi"))
y = 5 + 4 * X.a + 3 * (X.b > 0.5) * X.c + np.sin(9 * X.d) + rng.normal(0, 0.3, len(X))
DATA = TrainingInput(*X.shape, X.to_numpy().var())


def lightgbm(**settings):
    return LGBMRegressor(**{"n_estimators": 8, "verbose": -1, "n_jobs": 1, **settings})


def xgboost(**settings):
    return XGBRegressor(**{"n_estimators": 8, "n_jobs": 1, "max_bin": 16, **settings})


def catboost(**settings):
    return CatBoostRegressor(border_count=8, thread_count=1, verbose=0, allow_writing_files=False, **settings)


def one_model_of_each_family():
    small = {"random_state": 0, "n_estimators": 8, "max_iter": 8}
    models = [
        lightgbm(min_data_in_bin=10),
        xgboost(),
        catboost(iterations=8, learning_rate=0.05),
        DescentRegressor(),
        MLPRegressor(solver="lbfgs", max_iter=30, random_state=0),
    ]
    for name, cls in sorted(all_estimators(), key=lambda pair: "Regressor" not in pair[0]):
        if (family := family_of_class(cls)) and family.hyperparameters and family not in map(family_of, models):
            own = cls().get_params()
            # Only boosting's `max_iter` is a size. The others' optimizers must be left to finish.
            models.append(cls(**{key: small[key] for key in own.keys() & small if key != "max_iter" or "Hist" in name}))
    return models


def training_loss(model):
    if not is_classifier(model):
        return mean_squared_error(y, model.fit(X, y).predict(X))
    labels = y > y.median()
    if hasattr(model.fit(X > 0.5, labels), "predict_proba"):
        return log_loss(labels, model.predict_proba(X > 0.5))
    return hinge_loss(labels, model.decision_function(X > 0.5))


HYPERPARAMETERS = [
    pytest.param(model, hyperparameter, id=f"{type(model).__name__}-{hyperparameter.name}")
    for model in one_model_of_each_family()
    for hyperparameter in family_of(model).hyperparameters
    if takes_setting(model, hyperparameter.name) and hyperparameter.applies(settings_in_effect(model))
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("model", "hyperparameter"), HYPERPARAMETERS)
def test_a_more_flexible_value_fits_the_training_rows_more_closely(model, hyperparameter):
    tight = {inf: 100, 0: 0.001}.get(hyperparameter.grid[0], hyperparameter.grid[0])
    loose = hyperparameter.grid[1 if hyperparameter.name in ("n_estimators", "iterations", "max_iter") else -1]
    assert hyperparameter.flexibility(tight, DATA) < hyperparameter.flexibility(loose, DATA)
    # Fully grown trees fit their rows however many there are, and whatever columns they may choose from.
    model = with_settings(model, max_depth=3) if hyperparameter.averaging else model
    assert training_loss(with_settings(model, **{hyperparameter.name: tight})) > training_loss(
        with_settings(model, **{hyperparameter.name: loose})
    )


def knob_of(model, name):
    return next(hyperparameter for hyperparameter in family_of(model).hyperparameters if hyperparameter.name == name)


BY_NAME = dict(all_estimators("regressor"))
TREE, FOREST = BY_NAME["DecisionTreeRegressor"](random_state=0), BY_NAME["RandomForestRegressor"](3, random_state=0)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (xgboost(), "max_depth", [0, 2, 99]),
        (lightgbm(), "max_depth", [-1, 0, -5, 2]),
        (TREE, "min_samples_leaf", [0.2, 80, 1, 0.001, np.int64(80)]),
        (TREE, "min_samples_split", [1.0, 400, 0.1, 40, 2]),
        (FOREST, "max_features", ["sqrt", "log2", 3, 0.4, 0.5, 4, 1, 1.0, None, 9]),
        (BY_NAME["SVR"](), "gamma", ["auto", 1 / 9, "scale", 1 / (9 * DATA.variance)]),
        (BY_NAME["Ridge"](), "alpha", [np.array([2.0]), 2, 3.0]),
    ],
)
def test_values_are_read_alike_only_if_the_library_fits_them_alike(model, name, values):
    fits = {}
    for value in values:
        flexibility = round(knob_of(model, name).flexibility(value, DATA), 9)
        predicted = with_settings(model, **{name: value}).fit(X, y).predict(X)
        # No tree grows 99 deep on these rows, so that limit is as good as none.
        np.testing.assert_allclose(predicted, fits.setdefault(inf if flexibility == 99 else flexibility, predicted))
    assert len({predicted.round(9).tobytes() for predicted in fits.values()}) == len(fits) > 1


def test_every_alias_that_lightgbm_has_for_these_settings_is_known():
    for name, names in _ALIASES["lightgbm"].items():
        assert set(names) in [_ConfigAliases.get(each) for each in names], name


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (lightgbm, "n_estimators", (2, 5)),
        (lightgbm, "num_leaves", (2, 5)),
        (lightgbm, "min_child_samples", (100, 50)),
        (lightgbm, "min_child_weight", (100, 50)),
        (lightgbm, "reg_lambda", (100, 10)),
        (lightgbm, "reg_alpha", (100, 10)),
        (lightgbm, "min_split_gain", (100, 10)),
        (lightgbm, "learning_rate", (0.5, 0.2)),
        (lightgbm, "colsample_bytree", (0.2, 0.5)),
        (xgboost, "learning_rate", (0.5, 0.2)),
        (xgboost, "gamma", (100, 10)),
        (xgboost, "reg_lambda", (100, 10)),
        (xgboost, "reg_alpha", (100, 10)),
        (catboost, "iterations", (2, 5)),
    ],
)
def test_a_setting_is_read_and_changed_under_any_alias(make, name, values):
    def predicted(model):
        return model.fit(X, y).predict(X)

    given, other = values
    wanted = predicted(make(**{name: other}))
    for alias in _ALIASES[make.__name__][name]:
        model = make(**{alias: given})
        changed = with_settings(model, **{spelling(model, name): other})
        np.testing.assert_array_equal(predicted(changed), wanted, alias)
        # Some aliases are overruled by the default of another name, and then it is that default that must be read.
        read = make(**{name: settings_in_effect(model)[name]})
        np.testing.assert_array_equal(predicted(read), predicted(model), alias)


def test_a_curve_varies_a_setting_that_the_model_has_under_an_alias():
    curve = trynext.validation_curve(
        lightgbm(max_iter=3), X, y, param_name="n_estimators", param_range=[1, 20], cv=2, n_jobs=1
    )
    assert curve.train[0].mean() + 0.3 < curve.train[1].mean()


@pytest.mark.parametrize("alias", sorted(_ConfigAliases.get("num_threads")))
def test_lightgbm_gets_one_thread_under_any_alias(alias):
    fitted = single_threaded(lightgbm(**{alias: 2})).fit(X, y)
    assert "[num_threads: 1]" in fitted.booster_.model_to_string()


def test_xgboost_gets_one_thread_under_its_alias():
    assert '"nthread":"1"' in single_threaded(xgboost(nthread=2)).fit(X, y).get_booster().save_config()


@pytest.mark.parametrize(
    "settings",
    [
        {"monotone_constraints": [-1, *[0] * 8]},
        {"monotone_constraints": {"a": -1}},
        {"feature_weights": {0: 0.01, 1: 2}},
        {"feature_weights": [0.01, *[1] * 8]},
        {"per_object_feature_penalties": {"a": 9}},
        {"ignored_features": ["a"], "custom_metric": ["MAE"]},
        {"tokenizers": [{"tokenizer_id": "Space", "delimiter": " "}]},
        {"eval_fraction": 0.2, "early_stopping_rounds": 2, "use_best_model": True},
    ],
)
def test_a_copy_of_a_catboost_model_fits_as_the_model_does(settings):
    model = catboost(iterations=4, **settings)
    copy = clone(set_up(model, X, y)[0])
    np.testing.assert_array_equal(copy.fit(X, y).predict(X), model.fit(X, y).predict(X))


def test_a_class_of_the_users_is_not_in_a_family_for_its_name():
    assert family_of(type("Ridge", (BaseEstimator,), {})()) is None
    assert family_of(type("Naive", (BY_NAME["Ridge"],), {})()) is family_of_class(BY_NAME["Ridge"])
