import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

import trynext

random = np.random.default_rng(0)
ALL = random.normal(size=(1500, 5))
AMOUNTS = ALL[:, 0] + ALL[:, 1] + 1.5 * random.normal(size=1500)
X, AMOUNT, CLASS = ALL[:300], AMOUNTS[:300], AMOUNTS[:300] > 0


class Stored(RegressorMixin, TransformerMixin, BaseEstimator):
    """Takes a trained model as a setting, as a wrapper of a network takes its weights."""

    def __init__(self, weights=b""):
        self.weights = weights

    def fit(self, X, y=None):
        self.model_ = pickle.loads(self.weights)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def transform(self, X):
        return self.predict(X)[:, None]


def stored(X, y):
    return Stored(pickle.dumps(RandomForestRegressor(10, random_state=1).fit(X, y)))


def audit(model, X, y, **options):
    return trynext.audit(model, X, y, n_jobs=1, **options)


def test_a_frozen_model_is_a_leak_and_its_honest_score_is_that_of_a_new_copy():
    forest, folds = RandomForestClassifier(10, random_state=1), KFold(3)
    expected = cross_val_score(forest, X, CLASS, cv=folds, scoring="roc_auc").mean()
    result = audit(FrozenEstimator(forest.fit(X, CLASS)), X, CLASS, cv=folds)
    assert (result.verdict, result.headline) == ("leak", "The model has already seen these rows")
    assert result.honest_score.value == pytest.approx(expected)


@pytest.mark.parametrize("wrap", [lambda part: part, lambda part: make_pipeline(part, Ridge())], ids=["whole", "part"])
def test_training_that_is_kept_in_a_setting_is_a_leak_only_on_its_own_rows(wrap):
    seen = audit(wrap(stored(X, AMOUNT)), X, AMOUNT)
    assert (seen.verdict, seen.honest_score) == ("leak", None)
    assert not audit(wrap(stored(ALL[300:], AMOUNTS[300:])), X, AMOUNT).findings


def test_a_frozen_encoder_leaks_the_targets_that_it_was_fitted_to():
    codes = random.integers(200, size=(300, 1))
    encoder = FrozenEstimator(TargetEncoder(smooth=0.1).fit(codes, CLASS))
    result = audit(make_pipeline(encoder, LogisticRegression()), codes, CLASS)
    assert result.verdict == "leak"
    assert result.honest_score.value < 0.6 < 0.85 < result.score.value


def test_a_frozen_scaler_and_a_clever_feature_are_no_leak():
    assert not audit(make_pipeline(FrozenEstimator(StandardScaler().fit(X)), Ridge()), X, AMOUNT).findings
    product = FunctionTransformer(lambda X: np.sign(X).prod(axis=1, keepdims=True))
    result = audit(make_pipeline(product, LogisticRegression()), X, X.prod(axis=1) > 0)
    assert (result.score.value, result.findings, result.doubts) == (1, [], [])


@pytest.mark.parametrize("call", [trynext.learning_curve, trynext.ablate])
def test_calls_without_an_audit_refuse_a_model_that_has_seen_the_rows(call):
    with pytest.raises(trynext.InputError, match="already trained"):
        call(FrozenEstimator(DecisionTreeRegressor().fit(X, AMOUNT)), X, AMOUNT, n_jobs=1)


def test_a_fitted_model_is_said_to_be_fitted_afresh():
    assert "fitted afresh" in str(audit(make_pipeline(StandardScaler(), Ridge()).fit(X, AMOUNT), X, AMOUNT))
    assert "afresh" not in str(audit(Ridge(), X, AMOUNT))


def test_a_formula_written_by_hand_is_a_doubt_and_no_leak():
    class Formula(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return X[:, 0] + np.abs(X[:, 1])

    result = audit(Formula(), X, Formula().predict(X) + X[:, 4] / 100)
    assert not result.findings
    assert "a formula could give that" in result.doubts[0]


def test_a_trained_model_is_still_the_headline_when_a_column_of_groups_is_dropped():
    patient = np.repeat(np.arange(50), 6)
    frame = pd.DataFrame(X).add_prefix("x").assign(patient=patient)
    y = AMOUNT + 3 * np.random.default_rng(1).normal(size=50)[patient]
    result = audit(FrozenEstimator(RandomForestRegressor(10, random_state=1).fit(frame, y)), frame, y)
    assert (result.dropped, result.headline) == (["patient"], "The model has already seen these rows")


def test_a_trained_model_and_a_leaking_column_each_keep_their_way_out():
    frame = pd.DataFrame(X).add_prefix("x").assign(copy=2 * AMOUNT)
    result = audit(FrozenEstimator(RandomForestRegressor(10, random_state=1).fit(frame, AMOUNT)), frame, AMOUNT)
    assert "Pass it unfitted" in result.ways_out["leak"]
    assert "Drop copy" in result.ways_out["leak"]


def test_no_ratios_are_added_in_front_of_a_frozen_scaler():
    rows = pd.DataFrame(np.random.default_rng(0).uniform([50, 1], [500, 9], (900, 2)), columns=["price", "rooms"])
    model = make_pipeline(FrozenEstimator(StandardScaler().fit(rows)), Ridge())
    diagnosis = trynext.diagnose(model, rows, np.sin(rows["price"] / rows["rooms"] / 30), cv=2, n_jobs=1)
    assert len(diagnosis.tried) > 0
    assert diagnosis.failed == []


@pytest.mark.parametrize("in_an_ensemble", [False, True])
def test_no_remedy_changes_the_columns_of_a_frozen_model(in_an_ensemble):
    frozen = FrozenEstimator(Ridge().fit(ALL[300:], AMOUNTS[300:]))
    model = VotingRegressor([("frozen", frozen), ("line", Ridge())]) if in_an_ensemble else frozen
    diagnosis = trynext.diagnose(model, X, AMOUNT, cv=2, n_jobs=1)
    assert len(diagnosis.tried) > 0
    assert diagnosis.failed == []
