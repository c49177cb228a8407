import json

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.cli.app import run

X, y = make_classification(103, 6, random_state=0)
NUMBERS = load_diabetes(return_X_y=True, as_frame=True)
WEIGHTS = np.random.default_rng(0).random(103)
TREE = DecisionTreeClassifier(random_state=0)

# The estimator, X, y, a setting, its values, and further keywords.
CASES = {
    "defaults": (TREE, X, y, "max_depth", [1, 3, None], {}),
    "pipeline": (make_pipeline(StandardScaler(), Ridge()), *NUMBERS, "ridge__alpha", [0.1, 100], {"cv": 3}),
    "loss": (Ridge(), *NUMBERS, "alpha", [0.1, 1], {"scoring": "neg_mean_absolute_error", "cv": TimeSeriesSplit(3)}),
    "ranking": (SVC(), X, y, "C", [0.1, 10], {"scoring": "roc_auc", "cv": ShuffleSplit(2, random_state=0)}),
    "scorer": (TREE, X, y, "max_depth", [1, 2], {"scoring": make_scorer(cohen_kappa_score), "cv": 2}),
    "groups": (TREE, X, y, "max_depth", [1, 2], {"groups": np.arange(103) // 9, "cv": GroupKFold(3)}),
    "params": (TREE, X, y, "max_depth", [1, 2], {"params": {"sample_weight": WEIGHTS}, "cv": 2}),
    "no target": (KMeans(2, random_state=0), X, None, "n_clusters", [1, 2], {"cv": 2}),
    "two targets": (Ridge(), X[:, 2:], X[:, :2], "alpha", [0.1, 10], {"cv": 2}),
    "precomputed": (SVC(kernel="precomputed"), X @ X.T, y, "C", [0.1, 10], {"cv": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_without_shuffling_both_curves_are_scikit_learns(case):
    estimator, X, y, name, values, more = CASES[case]
    given = {"estimator": estimator, "X": X, "y": y, "n_jobs": 1, **more}
    for function, own in (
        ("learning_curve", {"train_sizes": [0.3, 0.6, 1.0]}),
        ("validation_curve", {"param_name": name, "param_range": values}),
    ):
        curve = getattr(trynext, function)(**given, **own, shuffle=False)
        for ours, theirs in zip(curve, getattr(model_selection, function)(**given, **own), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-7)
        assert json.loads(json.dumps(curve.to_dict(), allow_nan=False))["test"] == curve.test.tolist()
        assert "on new rows" in repr(curve)


def test_a_score_method_that_is_only_accuracy_is_known_as_such_so_that_fits_are_shared():
    assert trynext.learning_curve(KNeighborsClassifier(), X, y, train_sizes=[1.0], n_jobs=1).scoring == "accuracy"


def test_incremental_learning_and_times():
    given = {"exploit_incremental_learning": True, "return_times": True, "cv": 2, "shuffle": False}
    model = SGDClassifier(random_state=0)
    ours, theirs = (library.learning_curve(model, X, y, **given) for library in (trynext, model_selection))
    np.testing.assert_array_equal(ours[2], theirs[2])
    *_, fit_times, score_times = timed = trynext.learning_curve(TREE, X, y, return_times=True, cv=2, n_jobs=1)
    assert len(timed) == 5
    assert fit_times.shape == score_times.shape == (5, 2)
    assert fit_times.min() > 0


def test_rows_sorted_by_class_give_subsets_with_every_class():
    def classes_seen(model, X, y):
        return len(model.classes_)

    curve = trynext.learning_curve(GaussianNB(), *load_iris(return_X_y=True), scoring=classes_seen, n_jobs=1)
    assert (curve.test == 3).all()


def test_in_time_a_subset_is_the_latest_rows_and_no_timestamp_is_split():
    days = np.random.default_rng(0).permutation(np.repeat(np.arange(40.0), 3))

    class Dates(Ridge):
        def fit(self, X, y):
            self.latest_ = X.max()
            return super().fit(X, y)

    def gap(model, X, y):
        return X.min() - model.latest_

    curve = trynext.learning_curve(Dates(), days[:, None], np.sin(days), time=days, scoring=gap, n_jobs=1)
    assert (curve.test == 1).all()


def test_splits_from_a_generator_serve_every_value():
    given = {"param_name": "max_depth", "param_range": [1, 2], "n_jobs": 1}
    once = trynext.validation_curve(TREE, X, y, cv=KFold(3).split(X), **given)
    np.testing.assert_array_equal(once.test, model_selection.validation_curve(TREE, X, y, cv=KFold(3), **given)[1])


def test_a_repeated_index_changes_nothing():
    index = np.arange(103)[::-1] // 2
    plain = trynext.learning_curve(TREE, pd.DataFrame(X), pd.Series(y), cv=2, n_jobs=1)
    repeated = trynext.learning_curve(TREE, pd.DataFrame(X, index), pd.Series(y, index), cv=2, n_jobs=1)
    np.testing.assert_array_equal(plain.test, repeated.test)


def test_a_rare_class_leaves_log_loss_finite():
    rare = np.where(np.arange(103) < 2, "a", np.where(y, "b", "c"))
    curve = trynext.learning_curve(LogisticRegression(), X, rare, scoring="neg_log_loss", n_jobs=1)
    assert np.isfinite(curve.test).all()


def test_words_and_none_get_a_category_axis():
    curve = trynext.validation_curve("tree", X, y, param_name="max_features", param_range=["sqrt", None, 1], n_jobs=1)
    assert curve.best == curve.param_range[curve.test.mean(axis=1).argmax()]
    assert curve.chart().marks[0].x == ["sqrt", "None", "1"]


def test_a_scorer_that_raises_is_a_failure_with_its_reason():
    def fussy(model, X, y):
        if model.max_depth == 2:
            raise KeyError("not two")
        return model.score(X, y)

    given = {"param_name": "max_depth", "param_range": [1, 2], "scoring": fussy, "cv": 2, "n_jobs": 1}
    with pytest.warns(FitFailedWarning, match="2 fits failed out of a total of 4.*not two"):
        curve = trynext.validation_curve(TREE, X, y, **given)
    assert np.isnan(curve.test[1]).all()
    assert curve.best == 1
    assert "not two" in curve.failures["2"]
    with pytest.warns(FitFailedWarning):
        assert (trynext.validation_curve(TREE, X, y, error_score=-5, **given).test[1] == -5).all()
    with pytest.raises(KeyError, match="not two"):
        trynext.validation_curve(TREE, X, y, error_score="raise", **given)


def test_a_point_that_did_not_converge_is_noted():
    curve = trynext.validation_curve(LogisticRegression(), X, y, param_name="max_iter", param_range=[1, 100], n_jobs=1)
    assert "Warned at 1: ConvergenceWarning" in repr(curve)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"train_sizes": [10, 500]}, "from 1 to 82"),
        ({"goal": 95}, "as a share"),
        ({"error_score": "ignore"}, "error_score"),
        ({"y": None, "model": "tree"}, "needs a target"),
        ({"y": None, "sample_weight": WEIGHTS}, "sample_weight needs one target"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with pytest.raises(trynext.InputError, match=message):
        trynext.learning_curve(**{"model": TREE, "X": X, "y": y, "n_jobs": 1, **keywords})


def test_the_commands(tmp_path, capsys):
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    common = [str(tmp_path / "data.csv"), "--target", "y", "--jobs", "1", "--json", "--out", str(tmp_path)]
    assert run(["learning-curve", *common, "--sizes", "20", "40", "80"]) == 0
    assert json.loads(capsys.readouterr().out)["sizes"] == [20, 40, 80]
    assert run(["validation-curve", *common, "--model", "tree", "--param", "max_depth", "--values", "1,None"]) == 0
    assert json.loads(capsys.readouterr().out)["param_range"] == [1, None]
    assert run(["validation-curve", *common, "--model", "tree", "--param", "max_dept", "--values", "1"]) == 2
    assert 'Did you mean "max_depth"' in capsys.readouterr().err


def test_the_gain_of_one_value_over_another_is_paired():
    X, y = load_diabetes(return_X_y=True)
    curve = trynext.validation_curve(Ridge(), X, y, param_name="alpha", param_range=[1, 1.1], n_jobs=1)
    gain = curve.gain(1, over=1.1)
    assert gain.value == pytest.approx(curve.test[0].mean() - curve.test[1].mean())
    assert 0 < gain.low < gain.high < curve.test[0].std()
    with pytest.raises(trynext.InputError, match="values tried"):
        curve.gain(2, over=1)


class _Off(RegressorMixin, BaseEstimator):
    """Predicts the first column, off by `by`; if that is None, wildly off on rows that include row 0."""

    def __init__(self, by=0):
        self.by = by

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] + (1e3 * (X[0, 0] == 0) if self.by is None else self.by)


def test_one_erratic_value_does_not_hide_that_another_is_clearly_worse():
    X = np.arange(50.0)[:, None]
    options = {"scoring": "neg_mean_absolute_error", "cv": KFold(5), "n_jobs": 1}
    curve = trynext.validation_curve(_Off(), X, X[:, 0], param_name="by", param_range=[0, 1, None], **options)
    assert curve.chart().caption.startswith("by=0 is best, at 0.000; by=1 underfits")


def test_a_value_that_fits_its_training_rows_perfectly_never_underfits():
    curve = trynext.validation_curve(SVC(C=1e4), X, y, param_name="gamma", param_range=[0.1, 100], n_jobs=1)
    assert (curve.train == 1).all()
    assert "gamma=100 overfits" in " ".join(str(curve).split())
