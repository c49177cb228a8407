"""Scores worked out from predictions equal scikit-learn's."""

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import confusion_matrix, fbeta_score, get_scorer, make_scorer, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from trynext import InputError
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.problem import Problem
from trynext.problem.target import Target

TWO = make_classification(200, 5, flip_y=0.2, weights=[0.7], random_state=0)
MANY = make_classification(200, 6, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
NUMBERS = make_regression(200, 5, noise=30, bias=300, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, 200)


def false_alarms(truth, predicted, sample_weight=None):
    (right, wrong), _ = confusion_matrix(truth, predicted, sample_weight=sample_weight)
    return -wrong / (right + wrong)


def both(model, data, scoring, scorer, weights=None):
    X, y = data
    problem, trial = Problem.of(X, y, scoring=scoring, sample_weight=weights, n_jobs=1), Trial(model)
    expected = []
    for fold in problem.folds:
        fit, rate = ({} if weights is None else {"sample_weight": weights[side]} for side in (fold.train, fold.test))
        fitted = model.fit(X[fold.train], y[fold.train], **fit)
        expected.append(scorer(fitted, X[fold.test], y[fold.test], **rate))
    return run(problem, [trial])[trial].scores, expected


CASES = [
    *((TWO, name) for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "matthews_corrcoef")),
    *((TWO, name) for name in ("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score", "jaccard")),
    *((MANY, name) for name in ("accuracy", "f1_macro", "f1_weighted", "recall_micro", "roc_auc_ovr", "neg_log_loss")),
    *((NUMBERS, f"neg_{name}_error") for name in ("mean_absolute", "root_mean_squared", "mean_absolute_percentage")),
    (NUMBERS, "r2"),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("data", "name"), CASES)
def test_a_named_score_equals_scikit_learns(data, name, weights):
    ours, theirs = both(Ridge() if data is NUMBERS else LogisticRegression(), data, name, get_scorer(name), weights)
    np.testing.assert_allclose(ours, theirs, rtol=1e-7)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), SVC(), GradientBoostingClassifier(n_estimators=3, random_state=0), GaussianNB()]
)
def test_average_precision_of_many_classes_ranks_by_what_scikit_learn_does(model, weights):
    name = "average_precision"
    np.testing.assert_allclose(*both(model, MANY, name, get_scorer(name), weights), rtol=1e-6)


def test_trials_that_could_share_work_give_the_same_average_precision():
    problem = Problem.of(*MANY, scoring="average_precision", n_jobs=1)
    folds = [(fold.train, fold.test) for fold in problem.folds]
    for trial, outcome in run(problem, [Trial(SVC(C=0.1)), Trial(SVC(C=3.0))]).items():
        expected = cross_val_score(trial.estimator, *MANY, scoring="average_precision", cv=folds)
        np.testing.assert_allclose(outcome.scores, expected)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_tied_probabilities_rank_as_in_scikit_learn(name):
    np.testing.assert_allclose(*both(DecisionTreeClassifier(max_depth=2, random_state=0), TWO, name, get_scorer(name)))


@pytest.mark.parametrize(
    ("name", "scorer"), [("f2", make_scorer(fbeta_score, beta=2)), ("fpr", make_scorer(false_alarms))]
)
def test_scores_that_scikit_learn_has_no_name_for(name, scorer):
    np.testing.assert_allclose(*both(LogisticRegression(), TWO, name, scorer))


def test_recall_is_for_the_rarer_text_label_even_when_it_sorts_first():
    data = TWO[0], np.where(TWO[1], "churned", "stayed")
    scorer = make_scorer(recall_score, pos_label="churned")
    np.testing.assert_allclose(*both(LogisticRegression(), data, "recall", scorer))
    assert 'positive class "churned"' in Problem.of(*data).describe()
    assert 'positive class "stayed"' in Problem.of(*data, positive="stayed").describe()


def test_a_scorer_that_raises_fails_its_trial_with_the_reason():
    def broken(estimator, X, y):
        raise ZeroDivisionError("no luck")

    trial = Trial(Ridge())
    outcome = run(Problem.of(*NUMBERS, scoring=broken, n_jobs=1), [trial])[trial]
    assert outcome.error == "ZeroDivisionError: no luck"


def test_a_class_that_a_training_fold_lacks_leaves_log_loss_finite_and_columns_in_place():
    X, y = MANY[0], MANY[1] + 1
    y[0] = 0
    trial = Trial(LogisticRegression())
    outcome = run(Problem.of(X, y, scoring="log_loss", n_jobs=1), [trial])[trial]
    assert np.isfinite(outcome.scores).all()
    assert (outcome.prediction.probabilities.argmax(axis=1) == y[outcome.rows]).mean() > 0.5


@pytest.mark.parametrize(
    ("name", "words"), [("acuracy", 'Did you mean "accuracy"'), ("r2", "does not fit this target")]
)
def test_a_wrong_score_is_named(name, words):
    with pytest.raises(InputError, match=words):
        Problem.of(*TWO, scoring=name)


def test_mape_is_the_name_of_scikit_learns_percentage_error():
    assert (
        Problem.of(np.eye(9), np.linspace(1, 2, 9), scoring="MAPE").metric.name == "neg_mean_absolute_percentage_error"
    )


def test_a_score_settles_whether_whole_numbers_are_classes():
    X, even, peaked = np.zeros((60, 1)), np.arange(60) % 4, np.repeat(range(5), [2, 12, 30, 12, 4])
    assert [Problem.of(X, even, scoring=name).task for name in (None, "mae")] == ["classification", "regression"]
    assert [Problem.of(X, peaked, scoring=name).task for name in (None, "f1_macro")] == ["regression", "classification"]


def test_a_users_scorer_is_not_judged_by_its_name():
    def absolute_percentage_profit(estimator, X, y):
        return 0.0

    target = Target.of(np.arange(20.0), "regression")
    own, mape = metric_for(absolute_percentage_profit, target), metric_for("mape", target)
    assert (own.is_users_own, own.counts_absolute_error, own.counts_relative_error) == (True, False, False)
    assert (mape.is_users_own, mape.counts_absolute_error, mape.counts_relative_error) == (False, True, True)
    assert (mape.is_negated, mape.plain_label) == (True, "MAPE")
