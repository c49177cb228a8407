"""Remedies for the objective and for misleading rows."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.advice.remedies import cleaning, objective, portfolio
from trynext.advice.remedies.rivals import own_builder
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.halving import confirm, screen
from trynext.advice.search.state import Search
from trynext.advice.search.threshold import with_thresholds
from trynext.advice.steps import StepMaker
from trynext.codegen import module_for
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial


def table(rows, shift=0.0, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, (X[:, 0] + X[:, 1] + noise * rng.logistic(size=rows) > shift).astype(int)


def search_of(model, X, y, **options):
    estimator, problem = set_up(model, X, y, n_jobs=1, **options)
    return Search(run(problem, [trial := Trial(estimator)])[trial], trivial_baseline(problem))


def gains(search, propose):
    screen(search, propose(search))
    return {remedy.title: attempt.gain.value for remedy, attempt in search.screened.items()}


def test_unequal_costs_are_the_wrong_objective_and_the_code_gains_on_new_rows():
    (X, y), (new, truth) = table(600, shift=2.5), table(20_000, shift=2.5, seed=1)
    result = trynext.diagnose(LogisticRegression(), X, y, scoring="cost:fp=1,fn=10", cv=3, n_jobs=1)
    step = next(step for step in result.steps if step.keeps_model and step.code)
    exec(step.code, module := {})
    costs = [
        np.where(truth, 10, 1) @ (each.fit(X, y).predict(new) != truth) / 20_000
        for each in (LogisticRegression(), module["model"])
    ]
    assert (result.verdict, step.kind) == ("wrong_objective", "change_objective")
    assert step.gain.low < costs[0] - costs[1] < step.gain.high


def test_too_much_regularization_is_bias_although_a_threshold_also_helps():
    result = trynext.diagnose(LogisticRegression(C=1e-4), *table(300, 0.7, 0.2), scoring="accuracy", cv=3, n_jobs=1)
    assert result.verdict == "high_bias"
    assert result.tried.query("kind == 'change_objective'")["gain"].max() > 0.1


def test_an_unconverged_models_report_has_its_cost_against_iterations():
    X, y = table(300, noise=0.2)
    result = trynext.diagnose(LogisticRegression(max_iter=2), X * [1, 1, 300] + 50, y, cv=3, n_jobs=1)
    [chart] = [block for block in result.evidence if block.title == "Cost against iterations"]
    own, _, least = chart.marks
    assert result.verdict == "not_converged"
    assert own.y[0] > 2 * least.y[0]


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
@pytest.mark.parametrize("options", [{}, {"cv": [(np.arange(400), np.arange(400, 1000))]}, {"time": np.arange(1000)}])
def test_a_threshold_gains_under_any_folds(model, options):
    X, y = table(1000, shift=3)
    [attempt] = with_thresholds(search_of(model, X, np.where(y, "bad", "good"), scoring="f2", **options)).values()
    assert attempt.gain.value > 0.1
    assert (clone(attempt.remedy.estimator).fit(X, np.where(y, "bad", "good")).predict(X) == "bad").mean() > y.mean()


def test_a_scorer_gets_a_threshold_and_rates_its_decisions():
    X, y = table(600, shift=3)
    search = search_of(LogisticRegression(), X, y, scoring=make_scorer(fbeta_score, beta=2), cv=3)
    [attempt] = with_thresholds(search).values()
    tests = [fit.test for fit in attempt.outcome.fits.values()]
    assert attempt.outcome.scores == pytest.approx([fbeta_score(y[t.rows], t.prediction.values, beta=2) for t in tests])
    assert attempt.gain.value > 0.2


def test_a_rival_that_ranks_better_gets_a_threshold_too():
    X, _ = table(1000)
    y = (1.2 * np.abs(X[:, 0]) + 0.3 * X[:, 1] + np.random.default_rng(1).logistic(0, 0.5, 1000) > 2.4).astype(int)
    search = search_of(LogisticRegression(), X, y, scoring="f2", cv=3)
    screen(search, portfolio.first_rivals(search))
    confirm(search)
    best = max(with_thresholds(search).values(), key=lambda attempt: attempt.gain.value)
    assert best.remedy.rival
    assert best.gain.value > max(attempt.gain.value for attempt in search.confirmed.values()) + 0.05


def test_a_cap_on_false_positives_becomes_a_step_that_keeps_to_it():
    (X, y), (new, truth) = table(2000), table(5000, seed=1)
    [step] = StepMaker(
        search_of(LogisticRegression(), X, y, scoring="recall_at_fpr:5%"), (), module_for
    ).assumed_threshold()
    assert step.estimator.fit(X, y).predict(new)[truth == 0].mean() == pytest.approx(0.05, abs=0.015)


def test_nothing_is_proposed_where_it_cannot_matter():
    X, y = table(600)
    amounts = X[:, 0] + np.random.default_rng(1).normal(size=600)
    for search in (search_of(LogisticRegression(), X, y), search_of(LinearRegression(), X, amounts, scoring="mae")):
        proposers = objective.retargeted, cleaning.without_outliers, cleaning.without_suspects, with_thresholds
        assert [list(propose(search)) for propose in proposers] == [[]] * 4


def test_many_unequal_classes_are_balanced_even_without_a_setting_for_it():
    X, y = table(1200, shift=2.5)
    search = search_of(GaussianNB(), X, y * (1 + (X[:, 2] > 0)), scoring="balanced_accuracy")
    assert gains(search, objective.retargeted)["Weight the classes to balance them"] > 0.1


def test_overconfidence_is_calibrated_under_log_loss():
    X, y = table(600)
    search = search_of(GaussianNB(), np.tile(X, 6), y, scoring="log_loss")
    assert gains(search, objective.retargeted)["Calibrate its probabilities"] > 0.2


@pytest.mark.parametrize("model", [LinearRegression(), trynext.model("boosting", n_estimators=20, learning_rate=0.3)])
@pytest.mark.parametrize("propose", [objective.retargeted, cleaning.without_outliers])
def test_spikes_in_the_target_yield_to_absolute_error_and_to_trimming(model, propose):
    X, _ = table(400)
    search = search_of(
        model, X, X[:, 0] + 100 * (np.arange(400) % 25 == 0), scoring="mae", sample_weight=np.ones(400), cv=2
    )
    assert max(gains(search, propose).values()) > 2


def test_a_tree_gains_by_training_without_flipped_labels():
    X, y = table(600, noise=0)
    search = search_of(DecisionTreeClassifier(), X, y ^ (np.arange(600) % 7 == 0), scoring="accuracy", cv=3)
    screen(search, list(portfolio.first_rivals(search))[:3])
    confirm(search)
    assert gains(search, cleaning.without_suspects)["Train without the rows whose labels look wrong"] > 0.05


@pytest.mark.parametrize("linear_tree", [False, True])
def test_absolute_error_is_tried_on_boosting_unless_its_leaves_are_lines(linear_tree):
    X, _ = table(60)
    search = search_of(LGBMRegressor(n_estimators=2, linear_tree=linear_tree, verbose=-1), X, X[:, 0], scoring="mae")
    titles = [remedy.title for remedy in objective.retargeted(search)]
    assert ("Minimize the absolute error" in titles) != linear_tree


def test_absolute_error_is_tried_on_other_trees_when_those_with_linear_leaves_lead():
    X, _ = table(300)
    y = 5 * X[:, 0] + np.random.default_rng(1).laplace(scale=0.3, size=300)
    search = search_of("linear", X, y, scoring="mae", cv=3)
    builder = own_builder(search)
    lines = builder.linear_leaves(n_estimators=30, learning_rate=0.3, num_leaves=3)
    screen(search, [lines, builder.boosting("Stumps", "gradient boosting", n_estimators=3, num_leaves=2)])
    assert search.leaders()[0].remedy.title == lines.title
    assert "Stumps, minimize the absolute error" in [each.title for each in objective.retargeted_leaders(search)]
