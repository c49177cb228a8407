"""People's own pipelines: boosters that stop early, text labels, fit arguments, searches and other libraries."""

import json
import runpy
import sys
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import trynext
from trynext.cli.app import run as command
from trynext.codegen import module_for
from trynext.codegen.loading import load_object
from trynext.engine.run import required, run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.introspection.aliases import spelling
from trynext.introspection.families import family_of
from trynext.models.blend import BlendClassifier
from trynext.models.forecasting import Forecaster
from trynext.models.reweighted import ClassWeighted
from trynext.models.stopping import EarlyStopping
from trynext.models.suspects import WithoutSuspects
from trynext.pipelines.parts import signature, with_settings

ROWS = 240
QUICK = {"cv": 2, "n_jobs": 1}


def customers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"tenure": rng.normal(size=ROWS), "spend": rng.normal(size=ROWS)})
    X["plan"] = rng.choice(["monthly", "yearly"], ROWS)
    risk = X["spend"] - 2 * X["tenure"] + (X["plan"] == "monthly") + rng.normal(size=ROWS)
    return X, pd.Series(np.where(risk > 1.2, "Yes", "No"), name="churned")


X, y = customers()
NUMBERS = X[["tenure", "spend"]].to_numpy()
GROUPS = np.arange(ROWS) // 8


def encoded(model, pipeline=Pipeline, *between):
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["tenure", "spend"]))
    return pipeline([("columns", columns), *between, ("model", model)])


def fitted(model, X=X, y=y, **options):
    """The estimator that trynext makes of the model, its problem, and its last step as fitted on the first fold."""
    estimator, problem = set_up(model, X, y, **{**QUICK, **options})
    (outcome,) = run(problem, [Trial(estimator, folds=(0,), keep=True)]).values()
    last = required(outcome).fits[0].fitted
    last = last[-1] if type(last) is Pipeline else last
    while hasattr(last, "estimator_"):
        last = last.estimator_
    return estimator, problem, last


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what `fit` was given."""

    def fit(self, X, y, sample_weight=None, eval_set=None, offsets=None, mode=None):
        self.classes_ = np.unique(y)
        self.seen_ = {"X": X, "weights": sample_weight, "eval_set": eval_set, "offsets": offsets, "mode": mode}
        return self

    def predict(self, X):
        return np.repeat(self.classes_[0], len(X))


NUMBERED = np.arange(ROWS)[:, None]


def test_params_reach_fit_and_those_with_a_value_for_each_row_are_cut():
    params = {"spy__offsets": 10 * np.arange(ROWS), "spy__mode": "fast"}
    _, problem, spy = fitted(Pipeline([("same", "passthrough"), ("spy", Spy())]), NUMBERED, params=params)
    assert spy.seen_["mode"] == "fast"
    np.testing.assert_array_equal(spy.seen_["offsets"], 10 * problem.folds[0].train)
    with pytest.raises(trynext.InputError, match='no step named "spi"'):
        set_up(make_pipeline(Spy()), X, y, params={"spi__mode": 1})


@pytest.mark.parametrize("role", [{}, {"groups": GROUPS}, {"time": np.arange(ROWS)}])
def test_stopping_rows_come_from_the_training_fold_whatever_eval_set_holds(role):
    given = {"params": {"eval_set": [(NUMBERED, y)]}, "sample_weight": np.arange(ROWS) + 1.0}
    _, problem, spy = fitted(Spy(), NUMBERED, **given, **role)
    ((stop, labels),), train = spy.seen_["eval_set"], spy.seen_["X"][:, 0]
    assert sorted([*train, *stop[:, 0]]) == problem.folds[0].train.tolist()
    assert labels.tolist() == y[stop[:, 0]].tolist()
    assert spy.seen_["weights"].tolist() == (train + 1).tolist()
    assert 0.1 < len(stop) / len(problem.folds[0].train) < 0.25
    assert "groups" not in role or set(GROUPS[train]).isdisjoint(GROUPS[stop[:, 0]])
    assert "time" not in role or train.max() < stop.min()


def xgboost_model(**settings):
    return XGBClassifier(**{"n_estimators": 300, "early_stopping_rounds": 3, "n_jobs": 1, **settings})


def lightgbm_model(**settings):
    return lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.3, n_jobs=1, verbose=-1, **settings)


def catboost_model(**settings):
    quiet = {"thread_count": 1, "allow_writing_files": False, "verbose": 0}
    return CatBoostClassifier(n_estimators=300, max_depth=2, learning_rate=0.5, **quiet, **settings)


STOPPERS = {
    "XGBoost, pandas": (encoded(xgboost_model()), X, {}),
    "XGBoost, polars, eval_set": (encoded(xgboost_model()), pl.from_pandas(X), {"model__eval_set": [(X, y)]}),
    "XGBoost, sparse": (xgboost_model(), sparse.csr_matrix(NUMBERS), {}),
    "LightGBM, polars": (encoded(lightgbm_model(early_stopping_rounds=3)), pl.from_pandas(X), {}),
    "LightGBM, sparse": (lightgbm_model(early_stopping_round=3), sparse.csr_matrix(NUMBERS), {}),
    "LightGBM, callback": (
        lightgbm_model(),
        X.astype({"plan": "category"}),
        {"eval_set": [(X, y)], "eval_metric": "auc", "callbacks": [lightgbm.early_stopping(3)]},
    ),
    "CatBoost, lists and dicts": (
        catboost_model(cat_features=["plan"], class_weights={"No": 1, "Yes": 2}, early_stopping_rounds=3),
        X,
        {},
    ),
    "CatBoost, polars, params": (
        catboost_model(),
        pl.from_pandas(X),
        {"eval_set": (X, y), "cat_features": ["plan"], "early_stopping_rounds": 3},
    ),
    "CatBoost, sparse": (catboost_model(early_stopping_rounds=3), sparse.csr_matrix(NUMBERS), {}),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("case", STOPPERS)
def test_boosters_stop_early_and_their_steps_and_code_refit_from_x_and_y(case):
    model, X, params = STOPPERS[case]
    estimator, problem, booster = fitted(model, X, params=params, sample_weight=1 + (y == "Yes"))
    assert (booster.best_iteration if isinstance(booster, XGBClassifier) else booster.best_iteration_) < 100
    assert not any(problem.params.values())
    predicted = clone(estimator).fit(X, y).predict(X)
    assert np.mean(predicted == y) > 0.75
    exec(module_for(estimator, title="A step"), module := {})
    np.testing.assert_array_equal(module["model"].fit(X, y).predict(X), predicted)


def test_a_step_that_is_given_an_eval_set_uses_it():
    estimator, _ = set_up(xgboost_model(), NUMBERS, y)
    ours = estimator.fit(NUMBERS[:200], y[:200], eval_set=[(NUMBERS[200:], y[200:])], verbose=False)
    codes = (y == "Yes").astype(int)
    theirs = xgboost_model().fit(NUMBERS[:200], codes[:200], eval_set=[(NUMBERS[200:], codes[200:])], verbose=False)
    np.testing.assert_array_equal(ours.predict_proba(NUMBERS), theirs.predict_proba(NUMBERS))


def test_a_class_that_only_the_stopping_rows_would_hold_is_trained_on():
    labels = np.append(np.arange(ROWS - 1) % 2, 2)
    assert EarlyStopping(Spy(), shuffle=False).fit(NUMBERED, labels).classes_.tolist() == [0, 1, 2]


def test_settings_keep_their_names_in_searches_and_curves():
    search = GridSearchCV(encoded(xgboost_model()), {"model__max_depth": [1, 2]}, cv=2)
    assert fitted(search)[2].best_estimator_[-1].estimator_.max_depth in (1, 2)
    curves = [
        trynext.validation_curve(encoded(xgboost_model()), X, y, param_name=name, param_range=[1, 6], **QUICK)
        for name in ("model__max_depth", "max_depth")
    ]
    np.testing.assert_array_equal(curves[0].test, curves[1].test)
    assert curves[0].train[0].mean() < curves[0].train[1].mean()


def test_a_knob_is_turned_under_the_alias_that_the_user_gave():
    model = catboost_model()
    names = [
        spelling(model, hyperparameter.name)
        for hyperparameter in family_of(model).hyperparameters
        if hyperparameter.tunable
    ]
    turned = with_settings(model, **dict.fromkeys(names, 3)).fit(NUMBERS, y)
    assert turned.tree_count_ == turned.get_all_params()["depth"] == 3


@pytest.mark.parametrize("given", [{"groups": GROUPS}, {"params": {"groups": GROUPS}}])
def test_a_search_inside_the_model_gets_the_groups(given):
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 8]}, cv=GroupKFold(3))
    estimator, problem = set_up(search, NUMBERS, y, **QUICK, **given)
    splits = [(fold.train, fold.test) for fold in problem.folds]
    expected = cross_val_score(search, NUMBERS, y, scoring="roc_auc", cv=splits, params={"groups": GROUPS})
    trials = [Trial(estimator), *([Trial(BlendClassifier([(1, estimator)]))] if "groups" in given else [])]
    for outcome in run(problem, trials).values():
        np.testing.assert_allclose(outcome.scores, expected)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_imbalanced_learn_resamples_only_the_rows_that_are_trained_on(form):
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    sampler = ("sampler", imblearn.over_sampling.RandomOverSampler())
    model = encoded(Spy(), imblearn.pipeline.Pipeline, sampler)
    _, problem, pipeline = fitted(model, form(X), params={"model__eval_set": []}, sample_weight=np.ones(ROWS))
    ((stop, _),), train = pipeline[-1].seen_["eval_set"], pipeline[-1].seen_["X"]
    assert len(train) + len(stop) > len(problem.folds[0].train)
    assert set(stop[:, -1]).isdisjoint(train[:, -1])
    assert "resamples its rows takes no weights" in problem.notes[-1]


class Nearest(ClassifierMixin, BaseEstimator):
    """A model of no known family, with no probabilities."""

    def fit(self, X, y):
        self.classes_, self.rows_, self.labels_ = np.unique(y), np.asarray(X), np.asarray(y)
        return self

    def predict(self, X):
        return self.labels_[((np.asarray(X)[:, None] - self.rows_) ** 2).sum(axis=2).argmin(axis=1)]


def with_skrub():
    import skrub

    return make_pipeline(skrub.TableVectorizer(), DecisionTreeClassifier()), pl.from_pandas(X)


def with_imbalanced_learn():
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    model = imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(), DecisionTreeClassifier())
    return model, sparse.csr_matrix(NUMBERS + 5)


@pytest.mark.parametrize("make", [with_skrub, with_imbalanced_learn, lambda: (Nearest(), NUMBERS)])
def test_other_libraries_and_unknown_models_get_steps_that_refit(make):
    model, X = make()
    diagnosis = trynext.diagnose(model, X, y, **QUICK)
    assert diagnosis.failed == []
    assert diagnosis.steps[0].gain.value > 0.05
    assert np.mean(diagnosis.steps[0].estimator.fit(X, y).predict(X) == y) > 0.75


def test_models_that_cannot_be_worked_with_are_refused():
    with pytest.raises(trynext.InputError, match="precomputed"):
        trynext.diagnose(SVC(kernel="precomputed"), NUMBERS @ NUMBERS.T, y)
    with pytest.raises(trynext.InputError, match="BaseEstimator"):
        trynext.diagnose(type("Bare", (), {"fit": print})(), X, y)


def test_a_function_that_returns_the_model():
    assert isinstance(set_up(lambda: LogisticRegression(), NUMBERS, y)[0], LogisticRegression)


CHURN = """
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, FunctionTransformer
from xgboost import XGBClassifier


def features(frame):
    return frame.assign(plan=frame["plan"] == "monthly")


def build():
    stump = XGBClassifier(n_estimators=1, max_depth=1, early_stopping_rounds=3, n_jobs=1)
    return Pipeline([("features", FunctionTransformer(features)), ("model", stump)])
"""


def test_a_churn_model_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "churn_model.py").write_text(CHURN)
    X.assign(churned=y).to_csv("train.csv", index=False)
    X.assign(spend=X["spend"] + 3).to_csv("unlabelled.csv", index=False)
    options = "--model churn_model.py:build --test unlabelled.csv --keep-model --folds 2 --jobs 1 --json"
    assert command(["diagnose", "train.csv", "--target", "churned", *options.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [each["columns"] for each in printed["findings"] if each["kind"] == "drift"] == [["spend"]]
    assert all(step["keeps_model"] for step in printed["steps"])
    code = printed["steps"][0]["code"]
    assert "from churn_model import build" in code
    assert "FunctionTransformer" not in code
    step = runpy.run_path("trynext-out/step_1.py")
    assert np.mean(step["model"].fit(*step["load"]("train.csv")).predict(X) == y) > 0.75
    # A step can be the next run's model, and is not wrapped again.
    again = set_up(load_object("trynext-out/step_1.py").value, X, y)[0]
    assert repr(again).count("EarlyStopping") == repr(again).count("EncodedLabels") == 1


def test_a_step_that_is_too_slow_to_deploy_is_not_listed():
    diagnosis = trynext.diagnose(Nearest(), NUMBERS, y, max_latency=1e-9, **QUICK)
    assert [step for step in diagnosis.steps if step.estimator is not None] == []
    assert "one row takes longer than" in " ".join(diagnosis.notes)


def test_a_blend_and_a_judge_match_the_classes_of_a_model_that_does_not_sort_them():
    cat = CatBoostClassifier(iterations=10, verbose=0, class_weights={"Yes": 2, "No": 1}, allow_writing_files=False)
    blend = BlendClassifier([(1, set_up(cat, NUMBERS, y)[0]), (1, LogisticRegression())]).fit(NUMBERS, y)
    first, second = (member.predict_proba(NUMBERS) for member in blend.members_)
    assert (blend.members_[0].classes_.tolist(), blend.classes_.tolist()) == (["Yes", "No"], ["No", "Yes"])
    np.testing.assert_allclose(blend.predict_proba(NUMBERS)[:, 1], (first[:, 0] + second[:, 1]) / 2)
    assert 0 < len(WithoutSuspects(Spy(), blend.members[0][1]).fit(NUMBERS, y).suspects_) < ROWS / 4


def test_xgboost_behind_a_sampler_learns_words_and_each_step_runs_once():
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    model = encoded(XGBClassifier(n_estimators=3), imblearn.pipeline.Pipeline, ("more", imblearn.over_sampling.SMOTE()))
    assert type(fitted(model)[2][-1].estimator_) is XGBClassifier


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (RandomForestClassifier(3, n_jobs=2), {}),
        (CatBoostClassifier(iterations=3, verbose=0, allow_writing_files=False), {}),
        (XGBClassifier(n_estimators=3, early_stopping_rounds=1, n_jobs=1), {"eval_set": [(NUMBERS, y == "Yes")]}),
    ],
)
def test_a_frozen_model_is_used_as_it_is_and_left_unchanged(model, arguments):
    settings = repr(model.fit(NUMBERS, y == "Yes", **arguments).get_params())
    estimator, *_ = fitted(CalibratedClassifierCV(FrozenEstimator(model), cv=2), NUMBERS, y == "Yes")
    assert estimator.estimator.estimator is model
    assert repr(model.get_params()) == settings


def test_a_model_inside_a_transformer_gets_one_thread_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted(make_pipeline(SelectFromModel(CatBoostClassifier(iterations=3, verbose=0)), Spy()), NUMBERS)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "around",
    [ClassWeighted, lambda model: trynext.Augmented(model, np.copy), lambda model: Forecaster(model, lags=False)],
)
def test_groups_and_params_reach_a_model_inside_a_wrapper_that_weighs_rows(around):
    search = GridSearchCV(Pipeline([("spy", Spy())]), {}, cv=GroupKFold(2))
    params = {"spy__offsets": np.arange(ROWS), "spy__sample_weight": np.arange(ROWS) + 1.0}
    *_, last = fitted(around(search), NUMBERED, y, groups=GROUPS, params=params, scoring="accuracy")
    seen = getattr(last, "final_", last).best_estimator_[-1].seen_
    np.testing.assert_array_equal(seen["offsets"], seen["X"][:, 0])
    assert len(np.unique(np.round(seen["weights"] / (seen["offsets"] + 1), 9))) <= 2


@pytest.mark.parametrize("ensemble", [VotingClassifier, StackingClassifier])
def test_an_ensemble_is_fitted_with_the_weights_that_its_members_take(ensemble):
    _, problem, last = fitted(ensemble([("spy", Spy())]), NUMBERED, sample_weight=np.arange(ROWS), scoring="accuracy")
    np.testing.assert_array_equal(last.estimators_[0].seen_["weights"], problem.folds[0].train)


def test_weights_reach_both_a_calibrator_and_the_pipeline_inside_it():
    weights = np.where(y == "Yes", 9.0, 1.0)
    line = LogisticRegression()
    inside = CalibratedClassifierCV(make_pipeline(FunctionTransformer(), line), cv=2)
    estimator, problem = set_up(inside, NUMBERS, y, sample_weight=weights, **QUICK)
    (outcome,) = run(problem, [Trial(estimator, folds=(0,), keep=True)]).values()
    train = problem.folds[0].train
    expected = CalibratedClassifierCV(line, cv=2).fit(NUMBERS[train], y[train], sample_weight=weights[train])
    np.testing.assert_allclose(outcome.fits[0].fitted.predict_proba(NUMBERS), expected.predict_proba(NUMBERS))
    assert not outcome.fits[0].warnings


def test_a_wrapper_does_not_hide_that_its_model_takes_no_weights():
    assert "takes no weights" in set_up(trynext.Augmented(Nearest()), X, y, sample_weight=np.ones(ROWS))[1].notes[-1]


class Committee(Spy):
    def __init__(self, members):
        self.members = members


class Narrow(MLPClassifier):
    def __init__(self, width=2):
        super().__init__((width,), max_iter=1)
        self.width = width


@pytest.mark.parametrize("model", [Committee([SVC()]), Narrow()])
def test_a_class_of_the_users_may_have_any_settings(model):
    assert type(fitted(model, NUMBERS)[2]) is type(model)


@pytest.mark.parametrize(
    ("model", "reason"), [(GridSearchCV(SVC(), {"C": 1}), "needs to be a list"), (Ridge(), "label that is not in")]
)
def test_a_model_that_cannot_classify_fails_with_its_reason(model, reason):
    with pytest.raises(trynext.InputError, match=reason):
        fitted(model, NUMBERS, (y == "Yes").astype(int), task="classification", scoring="accuracy")


def test_a_step_that_selects_columns_by_type_is_fitted_once_a_fold(monkeypatch):
    fits, fit = [], StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named))
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=60), "word": rng.choice(["a", "b"], 60)})
    rounded = FunctionTransformer(partial(np.round, decimals=2))
    numbers = make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number")))
    model, depths = make_pipeline(numbers, rounded, DecisionTreeRegressor()), [1, 2, 3]
    name = "decisiontreeregressor__max_depth"
    trynext.validation_curve(model, frame, frame["size"], param_name=name, param_range=depths, cv=2, n_jobs=1)
    assert len(fits) == 2
    assert (
        signature(clone(rounded)) == signature(rounded) != signature(FunctionTransformer(partial(np.round, decimals=3)))
    )
