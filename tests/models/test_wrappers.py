"""The estimators that change what another is fitted to, or where it decides."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.errors import InputError
from trynext.models.blank import Blank
from trynext.models.reweighted import ClassWeighted, LeastAbsolute
from trynext.models.stems import Stems
from trynext.models.suspects import WithoutSuspects
from trynext.models.thresholded import Thresholded
from trynext.models.trimming import WithoutOutliers, fences

X, y = make_classification(400, 4, weights=[0.8], n_clusters_per_class=1, class_sep=2, flip_y=0, random_state=0)
WORDS = np.where(y, "fraud", "honest")
COLUMNS, AMOUNTS = make_regression(200, 3, noise=5, bias=500, random_state=0)
SPIKED = AMOUNTS + 2_000 * (np.arange(200) % 20 == 0)


@pytest.mark.parametrize(("model", "threshold"), [(LogisticRegression(), 0.03), (LinearSVC(), -0.9)])
def test_threshold_agrees_with_scikit_learn_for_a_class_that_sorts_first(model, threshold):
    ours = Thresholded(model, threshold, "fraud").fit(X, WORDS).predict(X)
    theirs = FixedThresholdClassifier(model, threshold=threshold, pos_label="fraud").fit(X, WORDS).predict(X)
    assert ours.tolist() == theirs.tolist()
    assert (ours == "fraud").sum() > y.sum()


def test_an_unknown_positive_class_is_named():
    with pytest.raises(trynext.InputError, match="theft"):
        Thresholded(LogisticRegression(), positive="theft").fit(X, WORDS)


@pytest.mark.parametrize("weights", ["balanced", {"fraud": 7, "honest": 1}])
def test_class_weights_equal_a_models_own(weights):
    ours = ClassWeighted(LogisticRegression(), weights).fit(X, WORDS)
    assert ours.predict_proba(X) == pytest.approx(
        LogisticRegression(class_weight=weights).fit(X, WORDS).predict_proba(X)
    )


@pytest.mark.parametrize("relative", [False, True])
def test_reweighting_reaches_the_least_absolute_error(relative):
    stakes = 1 / SPIKED if relative else np.ones(200)
    exact = QuantileRegressor(alpha=0).fit(COLUMNS, SPIKED, stakes)
    ours = LeastAbsolute(LinearRegression(), relative).fit(COLUMNS, SPIKED)
    errors = [stakes @ np.abs(SPIKED - each.predict(COLUMNS)) for each in (ours, exact)]
    assert errors[0] == pytest.approx(errors[1], rel=0.003)


def test_fences_are_tukeys_and_ignore_gaps():
    values = np.where(np.random.default_rng(0).random(COLUMNS.shape) < 0.1, np.nan, COLUMNS)
    low, high = np.nanquantile(values, [0.25, 0.75], axis=0)
    assert np.array(fences(values, 1.5)) == pytest.approx(np.array([2.5 * low - 1.5 * high, 2.5 * high - 1.5 * low]))


def test_training_without_outliers_is_training_on_the_other_rows():
    weights, ordinary = np.arange(200) % 3 + 1, SPIKED == AMOUNTS
    ours = WithoutOutliers(Ridge(), 3, columns=False, target=True).fit(COLUMNS, SPIKED, sample_weight=weights)
    assert ours.estimator_.coef_ == pytest.approx(
        Ridge().fit(COLUMNS[ordinary], SPIKED[ordinary], weights[ordinary]).coef_
    )


def test_flipped_labels_are_left_out_of_training():
    flipped = np.arange(400) % 12 == 0
    model = WithoutSuspects(DecisionTreeClassifier(random_state=0), LogisticRegression()).fit(X, y ^ flipped)
    assert flipped[model.suspects_].mean() > 0.9
    assert (model.predict(X) == y)[flipped].mean() > 0.85


def test_a_judge_of_labels_may_name_a_class():
    judge = LogisticRegression(class_weight={"yes": 1, "no": 1e-6})
    labels = np.where(np.arange(400) % 20 == 0, "no", "yes")
    # Every "no" is then suspect, which is the judge's blindness, so none is left out.
    assert not len(WithoutSuspects(LogisticRegression(), judge).fit(X, labels).suspects_)


def test_stems_keep_what_is_between_words_and_take_gaps():
    texts = ["Running,  jumped\nover 2dogs!", None, np.nan]
    assert Stems().transform(texts) == ["run,  jump\nover 2dog!", "", ""]
    with pytest.raises(InputError, match="one column of texts"):
        Stems().transform(np.array([texts]).T)
    with pytest.raises(InputError, match='Did you mean "german"'):
        Stems("germn").transform(texts)


def test_a_threshold_that_no_probability_reaches_is_refused():
    with pytest.raises(InputError, match="no probability"):
        Thresholded(LogisticRegression(), 30).fit(X, y)


@pytest.mark.parametrize(
    ("augment", "message"), [(lambda rows: rows[::-1], "order of the rows"), (lambda rows: rows[[0]], "which columns")]
)
def test_distorted_rows_that_no_longer_match_their_labels_or_columns_are_refused(augment, message):
    with pytest.raises(InputError, match=message):
        trynext.Augmented(LogisticRegression(), augment).fit(pd.DataFrame(X), y)


@pytest.mark.parametrize("wrapper", [Thresholded, trynext.Augmented])
def test_a_wrapped_named_model_of_classes_is_scored_by_accuracy(wrapper):
    fitted = wrapper(trynext.model("linear")).fit(X, 1 - y)
    assert fitted.score(X[:, ::-1], 1 - y) == np.mean(fitted.predict(X[:, ::-1]) == 1 - y)


def test_a_negative_threshold_on_a_probability_is_refused():
    with pytest.raises(InputError, match="no probability"):
        Thresholded(LogisticRegression(), -0.2).fit(X, y)


def test_new_rows_in_another_order_do_not_take_the_weights_of_other_rows():
    weights = 1 + 9 * y
    ours = trynext.Augmented(LogisticRegression(), lambda X, y: (X[::-1], y[::-1])).fit(X, y, weights)
    assert ours.estimator_.coef_ == pytest.approx(LogisticRegression().fit(X, y, weights + weights.mean()).coef_)


def test_blanked_columns_keep_their_types_and_a_category_need_not_come_with_new_rows():
    kinds = {"a": "category", "b": "string", "c": object, "d": "float32", "e": "Int64"}
    frame = pd.DataFrame(dict.fromkeys("abc", ("u", "v")) | dict.fromkeys("def", (1, 2)), index=[7, 7]).astype(kinds)
    blank = Blank(list(kinds)).fit(frame)
    pd.testing.assert_frame_equal(blank.transform(frame), frame.iloc[[0, 0]].assign(f=[1, 2]))
    assert blank.transform(frame[["f"]])["a"].dtype == "category"
