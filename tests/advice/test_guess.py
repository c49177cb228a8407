"""A guess of the audit about time or groups does not leave the user with a model that is bad as they set it up."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import trynext
from trynext.advice import as_set_up
from trynext.advice.improve import loop
from trynext.advice.search import rounds
from trynext.advice.search.remedy import Remedy
from trynext.models.blank import Blank

AMPLE = 3_000


@pytest.fixture(autouse=True)
def one_rival(monkeypatch):
    def neighbors(search):
        model = make_pipeline(StandardScaler(), KNeighborsRegressor())
        yield Remedy("change_model", "Nearest neighbors", model, "neighbors", rival=True)

    monkeypatch.setattr(rounds.explore, "__defaults__", ([[neighbors]],))
    monkeypatch.setattr(loop, "ROUNDS", [[neighbors]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[neighbors]])


def seasons(rows, seed, trend=0.0, last=1.1):
    """The level moves in waves, which can be filled in but not foreseen. After a crest of 2, it stays at `last`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": rng.uniform(100, 800, rows), "a": rng.normal(size=rows)})
    return X, X.a + np.where(X.day < 680, 2 * np.sin(X.day / 25), last) + trend * X.day + rng.normal(0, 0.3, rows)


def patients(rows, seed):
    """Each patient has a level of their own, which says nothing of any other patient."""
    rng, levels = np.random.default_rng(seed), np.random.default_rng(0).normal(size=10)
    X = pd.DataFrame({"patient": rng.integers(10, size=rows), "a": rng.normal(size=rows)})
    return X, 0.3 * X.a + levels[X.patient] + rng.normal(0, 0.2, rows)


@pytest.mark.parametrize(("table", "role", "column"), [(seasons, "time", "day"), (patients, "groups", "patient")])
@pytest.mark.parametrize("call", ["diagnose", "improve"])
def test_a_model_that_is_far_better_as_set_up_breaks_the_tie_of_the_closed_folds(table, role, column, call):
    X, y = table(700, 1)
    if call == "diagnose":
        result = trynext.diagnose(Ridge(), X, y, n_jobs=1)
        advised = clone(result.steps[0].estimator).fit(X, y)
        assert result.verdict != "healthy"
    else:
        result = trynext.improve(Ridge(), X, y, budget=AMPLE, n_jobs=1)
        advised = result.estimator
    new_X, new_y = table(1_000, 2)
    assert r2_score(new_y, advised.predict(new_X)) > Ridge().fit(X, y).score(new_X, new_y) + 0.3
    assert f"use {role}='{column}' if the guess is right, and keep=['{column}'] if not" in result.summary


def offer_a_drop(monkeypatch, title, columns):
    """`improve` may drop the columns from a line. If it does, the neighbors that it tries next lack them too."""

    def remedies(search):
        blind = [Blank(columns)] if isinstance(search.model, Pipeline) else []
        model = make_pipeline(*blind, StandardScaler(), KNeighborsRegressor())
        yield Remedy("change_model", "Nearest neighbors", model, "neighbors", rival=True)
        if not blind:
            yield Remedy("fewer_features", title, make_pipeline(Blank(columns), Ridge()), "drop")

    monkeypatch.setattr(loop, "ROUNDS", [[remedies]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[remedies]])


def test_the_preferred_model_is_not_built_on_a_step_that_only_the_closed_folds_favor(monkeypatch):
    offer_a_drop(monkeypatch, "Drop day", ["day"])
    X, y = seasons(700, 1, last=1.8)
    # A steep start, which a line carries on into later days.
    y -= 6 * np.exp((100 - X.day) / 40)
    result = trynext.improve(Ridge(), X, y, budget=AMPLE, n_jobs=1)
    assert [step.title for step in result.path] == ["Nearest neighbors"]
    assert result.given_up[0] == "Drop day"
    assert result.estimator.score(X, y) > 0.8


def test_the_preferred_model_keeps_a_step_that_it_needs(monkeypatch):
    junk = [f"junk{each}" for each in range(6)]

    def table(seed):
        X, y = patients(700, seed)
        return X.join(pd.DataFrame(np.random.default_rng(seed + 9).normal(size=(700, 6)), columns=junk)), y

    offer_a_drop(monkeypatch, "Drop the junk", junk)
    result = trynext.improve(KNeighborsRegressor(1), *table(1), budget=AMPLE, n_jobs=1)
    assert result.path[0].title == "Drop the junk"
    assert result.estimator.score(*table(2)) > 0.8


def test_a_step_that_is_given_up_for_the_users_model_is_named(monkeypatch):
    def remedies(search):
        if len(search.model.steps) == 2:
            blind = make_pipeline(Blank(["day"]), StandardScaler(), KNeighborsRegressor(10))
            yield Remedy("fewer_features", "Drop day", blind, "drop")

    monkeypatch.setattr(loop, "ROUNDS", [[remedies]])
    monkeypatch.setattr(loop, "LATER_ROUNDS", [[remedies]])
    X, y = seasons(700, 17, last=1.8)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(10))
    result = trynext.improve(model, X, y + X.a, budget=AMPLE, keep_model=True, n_jobs=1)
    assert (result.path, result.given_up) == ([], ["Drop day"])
    assert "Kept your model: it is far better as you set it up" in str(result)
    assert '"Drop day" helped' in str(result)
    assert result.unanswered


def test_a_model_that_the_closed_folds_rule_out_is_named_but_not_advised():
    # Neighbors cannot follow the trend into later days.
    result = trynext.diagnose(Ridge(), *seasons(700, 1, trend=0.05), n_jobs=1)
    assert "so it is not advised" in result.summary
    assert "Nearest neighbors" not in [step.title for step in result.steps]


@pytest.mark.parametrize(("last", "vetoed"), [(1.1, False), (-2.0, True)])
def test_the_latest_rows_veto_only_a_loss_that_outweighs_the_gain_as_set_up(last, vetoed):
    result = trynext.improve(Ridge(), *seasons(700, 1, last=last), budget=AMPLE, n_jobs=1)
    assert result.test.step_loses
    assert bool(result.vetoed) == vetoed
    assert "a single period" in result.summary
    assert ("worse on the latest rows" in str(result)) != vetoed


def test_a_model_of_another_kind_is_not_preferred_against_the_users_limit():
    result = trynext.diagnose(Ridge(), *seasons(700, 1), keep_model=True, n_jobs=1)
    assert all(step.keeps_model for step in result.steps)


@pytest.mark.parametrize("options", [{"time": "day"}, {"keep": ["day"]}])
def test_nothing_is_fitted_for_a_guess_that_was_not_made(monkeypatch, options):
    monkeypatch.setattr(as_set_up, "run", lambda *_: pytest.fail("It was scored as set up."))
    assert "guess" not in trynext.diagnose(Ridge(), *seasons(300, 1), n_jobs=1, **options).summary


class Formula(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.sin(3 * X[:, 0] * X[:, 1])


def test_improve_passes_on_the_doubt_that_the_model_was_trained_on_these_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = Formula().predict(X) + rng.normal(0, 0.1, 400)
    result = trynext.improve(Formula(), X, y, budget=AMPLE, n_jobs=1)
    assert result.unanswered.kind == "inconclusive"
    assert "may already have been trained" in result.summary
    assert "The score may be too high" in str(result)
    assert not trynext.improve(Formula(), X, y, budget=AMPLE, keep=["leak"], n_jobs=1).doubt
