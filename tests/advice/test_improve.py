"""`improve` follows its advice, and its final score is honest."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import trynext
from trynext.advice.locking import locked
from trynext.cli.app import run
from trynext.models.structure import core
from trynext.problem.problem import Problem

# Far more than these searches need, so that no result depends on the clock.
AMPLE = 3_000


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    return X, (X.a**2 + X.a * X.b + rng.normal(0, 0.5, rows)).rename("y")


def test_it_tells_its_story_and_its_score_holds_on_new_rows():
    model = Pipeline([("scale", StandardScaler()), ("line", Ridge(alpha=1e4))])
    result = trynext.improve(model, *table(200, 0), budget=AMPLE, keep_model=True, cv=3, n_jobs=1)
    assert result.finished
    assert result.path[0].verdict == "high_bias"
    assert all(step.gain.value > 0 and step.keeps_model for step in result.path)
    assert type(core(result.estimator)) is Ridge
    assert result.estimator["scale"].n_samples_seen_ == 200
    X, y = table(2_000, 1)
    assert r2_score(y, result.estimator.predict(X)) == pytest.approx(result.test_score.value, abs=0.08)
    assert result.test_score.value > 0.8


def test_noise_gets_no_step_and_no_flattering_score():
    X, y = table(150, 0)
    result = trynext.improve("tree", X, np.random.default_rng(0).permutation(y) > y.median(), budget=AMPLE, n_jobs=1)
    assert result.path == []
    assert result.test_score.low < 0.5 < result.test_score.high


@pytest.mark.parametrize("role", ["groups", "time", "cv", None])
def test_locked_rows_are_not_among_those_that_choose(role):
    X, y = table(200, 0)
    value = [(np.arange(120), np.arange(120, 200))] if role == "cv" else np.arange(200) // 5
    lock = locked(Problem.of(X, y, **({role: value} if role else {})))
    working, test = lock.working.positions, lock.held_out.folds[0].test
    assert len(test) >= 30
    assert not set(working) & set(test)
    assert role != "groups" or not set(working // 5) & set(test // 5)
    assert role != "time" or working.max() < test.min()


def test_the_command_closes_copies_and_saves_a_model_that_predict_applies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = table(100, 0)
    X["y"] = y + np.random.default_rng(5).normal(0, 2, 100)
    pd.concat([X] * 3).to_csv("rows.csv", index=False)
    options = ["--model", "tree", "--budget", str(AMPLE), "--folds", "3", "--jobs", "1", "--json"]
    assert run(["improve", "rows.csv", "--target", "y", *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["findings"][0]["kind"] == "duplicates"
    assert result["test_score"]["value"] < 0.7
    assert run(["predict", "trynext-out/model.skops", "rows.csv"]) == 0
    exec((tmp_path / "trynext-out/improved.py").read_text(), module := {})
    rebuilt = module["model"].fit(*module["load"]("rows.csv")).predict(X[["a", "b"]])
    np.testing.assert_allclose(pd.read_csv("trynext-out/predictions.csv").iloc[:100, -1], rebuilt, atol=0.02)


def test_one_huge_group_is_never_the_locked_rows():
    X, y = table(200, 0)
    groups = np.minimum(np.arange(200), 100)
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in (groups // 50 == fold for fold in range(3))]
    (fold,) = locked(Problem.of(X, y, cv=folds)).held_out.folds
    assert len(fold.test) == 50
