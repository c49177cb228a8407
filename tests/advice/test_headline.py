"""The verdict covers all that was measured, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor

import trynext
from trynext.advice.on_test import data_mismatch
from trynext.advice.remedies import candidates, hyperparameters, optimizer, portfolio
from trynext.advice.search import rounds
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.remedy import Remedy
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.problem.holdout import with_test

QUICK = {"cv": 3, "n_jobs": 1}


def line(rows, seed, noise=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, X.a - X.b + noise * rng.normal(size=rows)


X, y = line(300, 0)


@pytest.fixture
def only(monkeypatch):
    """Limits the search to some remedies."""

    def limit(*proposers):
        monkeypatch.setattr(rounds.explore, "__defaults__", ([list(proposers)],))

    return limit


class Broken(ExtraTreesRegressor):
    def fit(self, X, y):
        raise MemoryError("no room")


def broken_forest(search):
    yield Remedy("change_model", "A forest", Broken(), "a forest", rival=True)


def mismatch(X_test, y_test):
    estimator, problem = set_up(Ridge(), X, y, **QUICK)
    (folds,), (test,) = (
        run(each, [Trial(estimator)]).values() for each in (problem, with_test(problem, X_test, y_test))
    )
    return data_mismatch(folds, test, trivial_baseline(problem))


def test_test_rows_from_the_same_source_are_no_mismatch_however_few():
    assert not any(mismatch(*line(rows, seed)) for rows in (10, 40, 400) for seed in range(1, 8))


def test_another_rule_or_other_units_are_a_mismatch_and_easier_rows_are_not():
    X_test, y_test = line(200, 1)
    assert mismatch(X_test, y_test + 2 * X_test.b)
    assert mismatch(X_test.assign(a=10 * X_test.a), y_test)
    assert not mismatch(*line(200, 1, noise=0.1))


def test_a_mismatch_comes_before_the_models_own_fault(only):
    only(portfolio.first_rivals, hyperparameters.main_grid)
    X_test, y_test = line(200, 1)
    diagnosis = trynext.diagnose(KNeighborsRegressor(1), X, y, test=(X_test, -y_test), **QUICK)
    assert diagnosis.verdict == "data_mismatch"
    assert "high_variance" in {finding.kind for finding in diagnosis.findings}


def test_flipped_labels_are_the_verdict_for_a_model_that_has_no_other_fault(only):
    only(portfolio.first_rivals)
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=600)
    rows = 5 * np.eye(3)[classes] + rng.normal(size=(600, 3))
    given = np.where(rng.random(600) < 0.15, (classes + rng.integers(1, 3, 600)) % 3, classes)
    assert trynext.diagnose(LogisticRegression(), rows, given, **QUICK).verdict == "label_noise"


@pytest.mark.parametrize("target", [y, y.to_numpy()[::-1]], ids=["would be healthy", "would have no signal"])
def test_there_is_no_verdict_when_the_rivals_fail(only, target):
    only(hyperparameters.main_grid, broken_forest)
    diagnosis = trynext.diagnose(Ridge(), X, target, **QUICK)
    assert diagnosis.verdict == "inconclusive"
    assert "a forest" in diagnosis.summary
    assert "no_signal" not in {finding.kind for finding in diagnosis.findings}


def test_a_cause_that_nothing_tested_is_not_zero_and_a_candidate_settles_it(only):
    only(hyperparameters.main_grid, candidates.as_given)
    alone = trynext.diagnose(Ridge(), X, y, **QUICK)
    assert (alone.verdict, alone.error_budget.bias) == ("inconclusive", None)
    assert "not measured" in str(alone)
    assert trynext.diagnose(Ridge(), X, y, candidates={"knn": KNeighborsRegressor(9)}, **QUICK).verdict == "healthy"


class Picky(RegressorMixin, BaseEstimator):
    """Least squares that refuses values far from those it was fitted to."""

    def fit(self, X, y):
        self.line_ = Ridge().fit(np.asarray(X), y)
        return self

    def predict(self, X):
        if np.abs(np.asarray(X)).max() > 50:
            raise ValueError("out of range")
        return self.line_.predict(np.asarray(X))


def test_a_model_that_fails_on_the_test_rows_is_not_healthy(only):
    only(portfolio.first_rivals)
    diagnosis = trynext.diagnose(Picky(), X, y, test=(100 * X, y), **QUICK)
    assert diagnosis.verdict == "inconclusive"
    assert "out of range" in diagnosis.summary
    assert diagnosis.error_budget.optimization is None


def test_a_small_but_clear_fault_is_named_with_the_place_that_needs_new_information(only):
    only(portfolio.first_rivals, hyperparameters.main_grid)
    rows, _ = line(2_000, 0)
    target = 2 * rows.a + np.where(rows.c > 0.5, 4, 1) * np.random.default_rng(1).normal(size=2_000)
    diagnosis = trynext.diagnose(Ridge(alpha=450), rows, target, **QUICK)
    assert (diagnosis.verdict, diagnosis.small_fault) == ("high_bias", True)
    assert "new information" in diagnosis.summary
    assert "where c ≥ 0.5" in diagnosis.summary

    reachable = diagnosis.score.value + diagnosis.steps[0].gain.value / 2
    assert trynext.diagnose(Ridge(alpha=450), rows, target, goal=reachable, **QUICK).verdict == "high_bias"
    assert trynext.diagnose(Ridge(alpha=450), rows, target, goal=0.9, **QUICK).verdict == "plateau"


def test_a_slice_that_is_called_fixable_is_not_also_said_to_need_new_information(only):
    only(portfolio.first_rivals)
    rows, _ = line(2_000, 0)
    inside, noise = rows.c > 0.5, np.random.default_rng(1).normal(size=2_000)
    diagnosis = trynext.diagnose(
        Ridge(), rows, 2 * rows.a + noise + inside * (3 * noise + 4 * np.sign(rows.b)), **QUICK
    )
    first = diagnosis.errors.found[0]
    assert first.fixable
    assert first.gain < 0.5
    assert "new information" in diagnosis.summary
    assert f"most of all where {first.rule}" not in diagnosis.summary


def test_more_rows_are_forecast_for_the_model_that_is_advised(only):
    only(portfolio.first_rivals)
    diagnosis = trynext.diagnose(KNeighborsRegressor(1), X, y, **QUICK)
    advised, curve = diagnosis.steps[0].estimator, diagnosis.learning_curve
    (rows,) = (step for step in diagnosis.ruled_out if step.kind == "more_data")
    fresh = line(5_000, 9)
    gains = [
        advised.fit(*line(400, seed)).score(*fresh) - advised.fit(*line(200, seed + 50)).score(*fresh)
        for seed in range(5)
    ]
    assert rows.gain.value == pytest.approx(np.mean(gains), abs=0.015)
    assert curve.test[-1].mean() == pytest.approx(diagnosis.score.value)
    # One neighbor can never reach this score, and the line already has.
    assert curve.rows_needed(0.5).value <= 200


def test_a_step_that_loses_on_the_test_rows_is_marked_and_does_not_lead(only):
    only(portfolio.first_rivals, candidates.as_given)
    rng = np.random.default_rng(0)
    size = pd.DataFrame({"size": np.r_[rng.uniform(0, 10, 300), rng.uniform(12, 20, 100)]})
    price = 3 * size["size"] + 3 * np.sin(2 * size["size"]) + rng.normal(size=400)
    train, test = (size[:300], price[:300]), (size[300:], price[300:])

    diagnosis = trynext.diagnose(DummyRegressor(), *train, test=test, **QUICK)
    for step in diagnosis.steps:
        if step.estimator is not None:
            assert step.test_score.value == pytest.approx(step.estimator.fit(*train).score(*test))

    diagnosis = trynext.diagnose(Ridge(), *train, test=test, **QUICK)
    first, *others = diagnosis.steps
    assert first.kind == "no_change"
    assert others
    assert all(step.loses_on_test for step in others)
    assert str(diagnosis).count("LOSES") == len(others)


def test_a_candidate_that_has_learned_the_rows_is_refused(only):
    only(candidates.as_given)
    trained = FrozenEstimator(ExtraTreesRegressor(10, random_state=0).fit(X, y))
    with pytest.raises(trynext.InputError, match='"mine"'):
        trynext.diagnose(Ridge(), X, y, candidates={"mine": trained}, **QUICK)


def test_a_lead_over_the_baseline_that_chance_sometimes_gives_is_not_healthy(only):
    only(portfolio.first_rivals)
    # One of the luckiest of 4,000 seeds.
    rng = np.random.default_rng(3070)
    rows, labels = rng.normal(size=(400, 3)), rng.integers(2, size=400)
    diagnosis = trynext.diagnose(LogisticRegression(), rows, labels, **QUICK)
    assert diagnosis.score.low > 0.5
    assert diagnosis.verdict == "inconclusive"


def test_an_unfinished_fit_has_a_step_that_finishes_it_even_if_the_gain_is_unsure(only):
    only(optimizer.train_longer)
    rows, target = line(60, 1)
    diagnosis = trynext.diagnose(SGDRegressor(max_iter=6, random_state=0), rows, target, **QUICK)
    step = diagnosis.steps[0]
    assert (diagnosis.verdict, step.kind) == ("not_converged", "train_longer")
    assert step.gain.low <= 0 < step.gain.value
    assert "train_longer" not in {each.kind for each in diagnosis.ruled_out}


@pytest.mark.parametrize(("flipped", "verdict"), [(True, "high_bias"), (False, "healthy")])
def test_a_model_that_another_clearly_beats_in_one_slice_is_not_healthy(only, flipped, verdict):
    only(candidates.as_given)
    rows, target = line(1_500, 0, noise=0.5)
    target = target.mask((rows.c > 1) & flipped, -target)
    diagnosis = trynext.diagnose(Ridge(), rows, target, candidates={"mean": DummyRegressor()}, **QUICK)
    assert diagnosis.verdict == verdict
    assert ("part of the pattern: where c" in diagnosis.summary) == flipped


def test_a_model_that_fits_its_own_rows_is_not_said_to_overfit_a_slice_unless_regularizing_helps(only):
    class Memorizing(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.line_, self.seen_ = Ridge().fit(X, y), dict(zip(X.a, y, strict=True))
            return self

        def predict(self, X):
            return np.array([self.seen_.get(a, each) for a, each in zip(X.a, self.line_.predict(X), strict=True)])

    only(candidates.as_given)
    rows, target = line(1_500, 0, noise=0.5)
    target = target.mask(rows.c > 1, -target)
    diagnosis = trynext.diagnose(Memorizing(), rows, target, candidates={"mean": DummyRegressor()}, **QUICK)
    assert diagnosis.verdict == "high_bias"
    assert "misses a part of the pattern: where c" in diagnosis.summary


@pytest.mark.parametrize(("noise", "proven"), [(3, True), (1, False)])
def test_no_forecast_is_made_from_the_false_score_of_a_trained_model(only, noise, proven):
    only(portfolio.first_rivals)
    X, y = line(300, 0, noise)
    forest = ExtraTreesRegressor(10, random_state=0).fit(X.to_numpy(), y)

    class Trained(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return forest.predict(np.asarray(X))

    diagnosis = trynext.diagnose(Trained(), X, y, **QUICK)
    if proven:
        assert (diagnosis.verdict, diagnosis.honest_score) == ("leak", None)
    else:
        assert (diagnosis.verdict, len(diagnosis.audit.doubts)) == ("inconclusive", 1)
        assert "may already have been trained" in diagnosis.summary
    assert "twice the rows" not in str(diagnosis)
    assert diagnosis.to_dict()["learning_curve"]["doubled"] is None
    assert "Twice" not in diagnosis.learning_curve.chart().caption
