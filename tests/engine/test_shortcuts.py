"""Every shortcut is held to scikit-learn's own pipeline, fitted on the same rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier, XGBRegressor

from trynext import Columns
from trynext.data.frames import take
from trynext.engine.jobs import plan
from trynext.engine.preparing import Preparer
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.shortcuts import SHORTCUTS
from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.pipelines.parts import with_first, with_settings
from trynext.pipelines.routing import fit_arguments

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
seeds = st.integers(0, 10_000)


def table(seed=0, rows=200, classes=0, offset=0.0):
    """Columns on several scales, with a constant one and a copy, and weights of which some are zero."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(rows, 5))
    if classes:
        y = np.array(list("qwertyu"))[
            (signal @ rng.normal(size=(5, classes)) / 2 + rng.gumbel(size=(rows, classes))).argmax(1)
        ]
    else:
        y = signal @ rng.normal(size=5) + rng.normal(size=rows) + 20
    X = np.column_stack([signal * [1, 0.2, 5, 1, 1], np.full(rows, 0.1), signal[:, 0]]) + offset
    return X, y, rng.integers(0, 4, rows) / 2


def mixed(rows=900, classes=0):
    X, y, _ = table(3, rows, classes)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(X[:, :4], columns=list("abcd"))
    frame.loc[::7, "b"] = np.nan
    frame["color"] = np.where(X[:, 4] > 0, "red", rng.choice(["blue", "green", "gray"], rows))
    frame["shop"] = rng.integers(40, size=rows).astype(str).astype(object) + "x"
    return frame, y


def varied(name, values, **more):
    return lambda model: [Trial(with_settings(model, **{name: value}), train=True, **more) for value in values]


def ablated(*parts):
    return lambda model: [Trial(model), *(Trial(model, without=part) for part in parts)]


def answered(model, X, y, make_trials, tolerance=1e-8, **options):
    """Check each fit that a shortcut gives for the last fold, and say which trials got one."""
    estimator, problem = set_up(model, X, y, **{"cv": 3, **options})
    trials, preparer, fits = make_trials(estimator), Preparer(problem), {}
    fold = len(problem.folds) - 1
    for job in plan(problem, [(trial, [fold]) for trial in trials]):
        if job.shortcut is not None:
            fits |= SHORTCUTS[job.shortcut].fit(preparer, job.trials, fold)
    for trial, fit in fits.items():
        assert_plain(problem, trial, fold, fit, tolerance)
    return [trial in fits for trial in trials]


def assert_plain(problem, trial, fold, fit, tolerance):
    rows = trial.training_rows(problem, fold)
    model = with_first(trial.estimator, "blank", Blank(trial.without)) if trial.without else clone(trial.estimator)
    np.random.seed(problem.seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(take(problem.X, rows), problem.target.labels[rows], **fit_arguments(model, problem.weights_at(rows)))
    assert ("ConvergenceWarning" in str(fit.warnings)) == (
        "ConvergenceWarning" in str([each.category for each in caught])
    )
    assert fit.fit_seconds > 0
    assert fit.predict_seconds > 0
    assert (fit.train is not None) == bool(trial.train)
    for side in filter(None, (fit.test, fit.train)):
        X, given = take(problem.X, side.rows), side.prediction
        if given is None:
            truth, weights = problem.target.values[side.rows], problem.weights_at(side.rows)
            expected = get_scorer(problem.metric.name)(model, X, truth, sample_weight=weights)
            assert side.score == pytest.approx(expected, abs=tolerance)
            continue
        if problem.task == "regression":
            np.testing.assert_allclose(given.values, model.predict(X), rtol=0, atol=tolerance)
            continue
        if hasattr(model, "predict_proba"):
            known = problem.target.encode(model.classes_)
            np.testing.assert_allclose(given.probabilities[:, known], model.predict_proba(X), rtol=0, atol=tolerance)
        elif len(model.classes_) == 2:
            np.testing.assert_allclose(given.margins, model.decision_function(X), rtol=0, atol=tolerance)
        assert np.mean(problem.target.classes[given.values] != model.predict(X)) <= 2 * tolerance


@quick
@given(
    seeds,
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 1e6]),
    st.sampled_from(["r2", "mse", "rmse", "mae"]),
    st.sampled_from([3, ShuffleSplit(2, random_state=0), TimeSeriesSplit(3)]),
)
def test_ridge_over_penalties_rows_and_columns(seed, scaled, weighted, offset, scoring, cv):
    X, y, weights = table(seed, offset=offset)
    model = make_pipeline(StandardScaler(), Ridge()) if scaled else Ridge()

    def trials(model):
        sizes = [Trial(model, rows=rows, train=50) for rows in (30, 0.5, 100)]
        return [*varied("alpha", [1e-3, 1, 1e4])(model), *sizes, *ablated((0,), (0, 6), (5,), (1, 2, 3))(model)]

    assert all(answered(model, X, y, trials, 1e-6, sample_weight=weights if weighted else None, scoring=scoring, cv=cv))


def test_least_squares_is_shared_only_where_it_has_one_solution():
    X, y, _ = table()
    assert all(answered(LinearRegression(), X[:, :6], y, ablated((0,), (1, 2))))
    assert not any(answered(LinearRegression(), X, y, ablated((0,), (1, 2))))
    assert not any(answered(LinearRegression(), X[:, :5] * [1e7, 1, 1, 1, 1], y, ablated((0,), (1, 2))))


def branches():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    words = OneHotEncoder(drop="first", max_categories=6, sparse_output=False)
    return make_column_transformer((words, ["shop", "color"]), (numbers, [1, 2]), remainder="passthrough")


@pytest.mark.parametrize("prepare", [Columns, branches])
@pytest.mark.parametrize(
    ("final", "classes", "tolerance"), [(Ridge(), 0, 1e-8), (LogisticRegression(tol=1e-6, max_iter=500), 2, 1e-3)]
)
def test_columns_are_traced_through_encoders(prepare, final, classes, tolerance):
    X, y = mixed(classes=classes)
    parts = ablated(*[(name,) for name in X], ("a", "color"))
    assert all(answered(make_pipeline(prepare(), final), X, y, parts, tolerance))


@pytest.mark.parametrize("step", [PCA(3), Normalizer()])
def test_steps_that_mix_columns_share_penalties_but_not_ablation(step):
    X, y, _ = table()
    assert all(answered(make_pipeline(step, Ridge()), X, y, varied("alpha", [0.1, 10])))
    assert answered(make_pipeline(step, Ridge()), X, y, ablated((0,), (1,))) == [True, False, False]


@pytest.mark.parametrize("prepare", [branches(), make_column_transformer((TargetEncoder(), ["shop"]))])
def test_a_sample_of_shuffled_training_rows_is_scored_behind_branches(prepare):
    def trials(model):
        return [Trial(with_settings(model, alpha=alpha), train=50) for alpha in (1, 10)]

    assert all(answered(make_pipeline(prepare, Ridge()), *mixed(300), trials, cv=ShuffleSplit(1, random_state=0)))


def test_training_rows_are_scored_as_new_rows_behind_a_target_encoder():
    X, y = mixed()
    assert all(answered(make_pipeline(TargetEncoder(), Ridge()), X[["shop", "color"]], y, varied("alpha", [0.1, 10])))
    assert all(answered(make_pipeline(Columns(), Ridge()), X, y, varied("alpha", [0.1, 10])))


@pytest.mark.parametrize(
    ("regressor", "name"),
    [
        (Ridge(), "alpha"),
        (KNeighborsRegressor(), "n_neighbors"),
        (LGBMRegressor(n_jobs=1, verbose=-1), "n_estimators"),
        (SVR(tol=1e-7), "C"),
    ],
)
def test_a_transformed_target(regressor, name):
    X, y, _ = table()
    model = make_pipeline(MinMaxScaler(), TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp))
    assert all(answered(model, X, y, varied(name, [1, 4, 9]), 1e-3))


@settings(quick, max_examples=8)
@given(seeds, st.sampled_from([2, 4]), st.booleans(), st.sampled_from([None, "balanced"]))
def test_logistic_over_penalties_and_columns(seed, classes, weighted, class_weight):
    X, y, weights = table(seed, 900, classes, offset=1e6)
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight))

    def trials(model):
        return [*varied("C", [1e-4, 1e-2, 100])(model), *ablated((0,), (0, 6), (5,), (1, 2, 3))(model)]

    assert all(answered(model, X, y, trials, 5e-3, sample_weight=weights if weighted else None)[2:])


def test_logistic_with_a_tight_tolerance_is_as_tight():
    X, y, _ = table(1, 900, 3)
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-10))
    assert all(answered(model, X, y, varied("C", [1e-3, 0.1, 1, 10]), 1e-7))


@pytest.mark.parametrize(("scales", "max_iter"), [(1, 4), (np.logspace(-3, 4, 7), 100), (np.logspace(-1, 2, 7), 40)])
def test_logistic_never_converges_where_the_solver_would_not(scales, max_iter):
    X, y, _ = table(0, 900, 3, offset=3)
    model, path = LogisticRegression(max_iter=max_iter), varied("C", [1e-4, 1e-2, 1, 100])
    answered(model, X * scales, y, path, 5e-3)
    estimator, problem = set_up(model, X * scales, y, cv=2, n_jobs=1)
    assert list(run(problem, path(estimator)).values())[-2].stopped_early


def test_logistic_on_separable_classes_stops_where_the_solver_does():
    X, _, _ = table(0, 900)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    assert any(answered(model, X, X[:, 0] > X[:, 3], varied("C", np.logspace(-3, 8, 8)), 5e-3))


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (RandomForestClassifier(class_weight="balanced", max_samples=0.8), 3),
        (ExtraTreesRegressor(), 0),
        (GradientBoostingClassifier(subsample=0.7), 3),
        (GradientBoostingRegressor(n_iter_no_change=1, learning_rate=1.0), 0),
        (HistGradientBoostingClassifier(max_features=0.5), 2),
        (HistGradientBoostingRegressor(early_stopping=True, n_iter_no_change=1, learning_rate=1.0), 0),
        (
            LGBMClassifier(
                n_jobs=1, verbose=-1, colsample_bytree=0.6, subsample=0.7, subsample_freq=2, min_child_samples=5
            ),
            2,
        ),
        (LGBMClassifier(n_jobs=1, verbose=-1, extra_trees=True, min_child_samples=5), 3),
        (LGBMRegressor(n_jobs=1, verbose=-1, objective="huber"), 0),
        (XGBClassifier(subsample=0.7), 2),
        (XGBClassifier(), 3),
        (XGBRegressor(colsample_bynode=0.5), 0),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_tree_counts(model, classes):
    X, y, weights = table(5, classes=classes)
    name = "max_iter" if hasattr(model, "max_iter") else "n_estimators"
    assert all(
        answered(make_pipeline(StandardScaler(), model), X, y, varied(name, [9, 1, 4]), 1e-5, sample_weight=weights)
    )


def refuse_plain_growth(patch):
    patch.setattr("trynext.engine.shortcuts.trees._fitted_stages", None)


@settings(quick, max_examples=16)
@given(
    seeds,
    st.sampled_from([0, 2, 4]),
    st.booleans(),
    st.sampled_from([{}, {"max_features": 0.4, "min_samples_leaf": 3}, {"bootstrap": True, "max_samples": 0.6}]),
    st.sampled_from([[7], [1, 6, 3]]),
)
def test_a_forest_grows_the_trees_of_scikit_learn(seed, classes, extra, changes, counts):
    X, y, _ = table(seed, classes=classes)
    kinds = [(RandomForestRegressor, RandomForestClassifier), (ExtraTreesRegressor, ExtraTreesClassifier)]
    model = kinds[extra][bool(classes)](random_state=seed, **changes)
    with pytest.MonkeyPatch.context() as patch:
        refuse_plain_growth(patch)
        assert all(answered(model, X, y, varied("n_estimators", counts), 1e-12))


boosters = st.fixed_dictionaries(
    {"n_estimators": st.sampled_from([1, 5, 12]), "min_child_samples": st.sampled_from([3, 3, 30, 60])},
    optional={
        "num_leaves": st.sampled_from([3, 9]),
        "max_bin": st.just(15),
        "min_data_in_bin": st.just(9),
        "colsample_bytree": st.just(0.5),
        "subsample_freq": st.just(1),
        "extra_trees": st.booleans(),
        "random_state": st.integers(0, 1),
    },
)


@settings(quick, max_examples=25)
@given(seeds, st.sampled_from([0, 2, 4]), st.booleans(), st.lists(boosters, min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosters_that_share_bins_give_the_answers_of_lightgbm(seed, classes, weighted, changes):
    X, y, weights = table(seed, classes=classes)
    # Gaps, and a rare flag that LightGBM leaves out if leaves must be large.
    X[::9, 1], X[:, 5] = np.nan, X[:, 2] > 7
    model = (LGBMClassifier if classes else LGBMRegressor)(n_jobs=1, verbose=-1, subsample=0.8)

    def trials(model):
        longer = [each | {"n_estimators": 20} for each in changes[:1]]
        logged = [] if classes else [TransformedTargetRegressor(model, func=np.sqrt, inverse_func=np.square)]
        return [Trial(each, train=True) for each in (*(with_settings(model, **c) for c in changes + longer), *logged)]

    with pytest.MonkeyPatch.context() as patch:
        refuse_plain_growth(patch)
        assert all(answered(model, X, y, trials, 1e-10, sample_weight=weights if weighted else None))


@settings(quick, max_examples=16)
@given(
    seeds,
    st.sampled_from([0, 2, 4]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([{}, {"early_stopping": True}, {"max_features": 0.5}, {"categorical_features": [9]}]),
    st.sampled_from([[6], [2, 6]]),
)
def test_histogram_boosting_without_its_rare_flags_is_the_same(seed, classes, weighted, framed, changes, counts):
    X, y, weights = table(seed, classes=classes)
    # Flags of the target's extremes, some of which can just fill a leaf, and one with gaps for its only other value.
    flags = np.argsort(np.argsort(y, kind="stable"))[:, None] < np.arange(2, 14)
    X = np.column_stack([flags, np.where(flags[:, -1], np.nan, 0), X])
    model = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        min_samples_leaf=5, **changes
    )
    X, weights = pd.DataFrame(X).add_prefix("x") if framed else X, weights if weighted else None
    assert all(answered(model, X, y, varied("max_iter", counts), 1e-13, sample_weight=weights))


def test_a_fold_is_binned_once_for_boosters_that_bin_alike():
    X, y, _ = table()
    _, problem = set_up(Ridge(), X, y, cv=2)
    trials = [Trial(LGBMRegressor(n_estimators=2, num_leaves=leaves, verbose=-1)) for leaves in (2, 3, 4)]
    preparer = Preparer(problem)
    assert all(job.run(preparer)[0].test for job in plan(problem, [(trial, [0]) for trial in trials]))
    assert len(preparer.prepare(trials[0], 0, []).derived) == 1


@pytest.mark.parametrize("model", [RandomForestClassifier(), KNeighborsClassifier()])
def test_sparse_rows_and_a_class_that_the_fold_lacks(model):
    X, y, _ = table(classes=3)
    y[-1], rows = "a", np.arange(len(y))
    name = "n_estimators" if hasattr(model, "n_estimators") else "n_neighbors"
    assert all(answered(model, sparse.csr_matrix(X), y, varied(name, [2, 5]), cv=[(rows[:150], rows[150:])]))


@quick
@given(seeds, st.sampled_from([0, 2, 4]), st.sampled_from(["auto", "brute"]), st.sampled_from([1, 2]), st.booleans())
def test_neighbors_break_ties_as_a_lone_search_does(seed, classes, algorithm, p, coarse):
    X, y, _ = table(seed, classes=classes)
    # scikit-learn 1.7's brute search cannot give probabilities for labels that are words.
    y = np.unique(y, return_inverse=True)[1] if classes else y
    model = (KNeighborsClassifier if classes else KNeighborsRegressor)(algorithm=algorithm, p=p)

    def trials(model):
        counts = varied("n_neighbors", [1, 4, 15])
        return [*counts(model), *counts(with_settings(model, weights="distance"))]

    assert all(answered(model, np.round(X / 2) if coarse else X, y, trials))


@quick
@given(seeds, st.sampled_from([0, 2, 4]), st.sampled_from(["scale", "auto", 0.5]), st.booleans())
def test_svm_over_c(seed, classes, gamma, weighted):
    X, y, weights = table(seed, classes=classes, offset=10)
    model = SVC(gamma=gamma, tol=1e-7, class_weight="balanced") if classes else SVR(gamma=gamma, tol=1e-7)
    assert all(
        answered(model, X, y, varied("C", [0.1, 1, 30]), 1e-3, sample_weight=weights + 0.1 if weighted else None)
    )


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Doubled(), "alpha"),
        (Ridge(positive=True), "alpha"),
        (Ridge(fit_intercept=False), "alpha"),
        (Ridge(solver="lsqr", max_iter=1), "alpha"),
        (LogisticRegression(solver="liblinear"), "C"),
        (LGBMRegressor(boosting_type="dart"), "n_estimators"),
        (LGBMRegressor(num_iterations=3), "n_estimators"),
        (LGBMRegressor(objective="poisson"), "n_estimators"),
        (LGBMRegressor(objective="binary"), "n_estimators"),
        (XGBRegressor(num_parallel_tree=2), "n_estimators"),
        (KNeighborsRegressor(weights=np.sqrt), "n_neighbors"),
        (SVR(kernel="poly"), "C"),
        (SVR(max_iter=5), "C"),
    ],
)
def test_subclasses_and_unfamiliar_options_are_declined(model, name):
    X, y, _ = table(rows=900, classes=2 * isinstance(model, LogisticRegression))
    assert not any(answered(model, X, y, varied(name, [1, 2, 3, 4])))


def test_ridge_declines_sparse_and_wide_tables_and_columns_with_few_digits():
    X, y, _ = table()
    for hard in (sparse.csr_matrix(X), np.tile(X, 30), X + 1e12):
        assert not any(
            answered(make_pipeline(StandardScaler(with_mean=False), Ridge()), hard, y, varied("alpha", [1, 2]))
        )


@pytest.mark.parametrize(("model", "name"), [(Ridge(), "alpha"), (SVR(), "C"), (KNeighborsRegressor(), "n_neighbors")])
def test_failures_stay_with_the_trials_that_they_belong_to(model, name):
    X, y, _ = table()
    estimator, problem = set_up(model, X, y, cv=2, n_jobs=1)
    assert [each.ok for each in run(problem, varied(name, [1, -1, 2, 3])(estimator)).values()] == [
        True,
        False,
        True,
        True,
    ]
    X[0, 0] = np.nan
    estimator, problem = set_up(model, X, y, cv=2, n_jobs=1)
    assert all("NaN" in each.error for each in run(problem, varied(name, [1, 2, 3])(estimator)).values())
