"""What a diagnosis promises of its steps."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.advice.search import rounds
from trynext.display.html import document
from trynext.engine.run import session

CV = KFold(3, shuffle=True, random_state=0)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 9, (rows, 3)), columns=["a", "b", "c"])
    return X, X.a + 2 * np.sin(X.b * X.c) + rng.normal(0, 0.5, rows)


X, y = table(240, 0)
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, 240)


def wave(frame):
    return frame.assign(wave=np.sin(frame.b * frame.c))


def broken(frame):
    return frame["no such column"]


def scores(diagnosis):
    return [(step.title, step.gain) for step in (*diagnosis.steps, *diagnosis.ruled_out)]


@pytest.fixture(scope="module")
def diagnosis():
    return trynext.diagnose(DecisionTreeRegressor(random_state=0), X, y, cv=CV, test=table(300, 1), n_jobs=1)


def test_each_steps_code_defines_a_model_that_gets_the_steps_score(diagnosis):
    steps = [step for step in diagnosis.steps if step.estimator is not None]
    assert len(steps) >= 2
    for step in steps:
        exec(step.code, module := {})
        # A blend is scored with weights that were set on other rows than its final ones.
        slack = 0.02 if step.title.startswith("Blend") else 1e-5
        assert cross_val_score(module["model"], X, y, cv=CV).mean() == pytest.approx(step.score.value, abs=slack)


def test_the_test_set_scores_the_model_and_the_first_step(diagnosis):
    fitted = DecisionTreeRegressor(random_state=0).fit(X, y)
    assert diagnosis.test.score.value == pytest.approx(fitted.score(*table(300, 1)))
    assert diagnosis.test.step_gain.low > 0


def test_neither_the_test_set_nor_the_index_changes_the_advice(diagnosis):
    repeated = np.arange(240) % 7
    X_test, y_test = table(50, 2)
    model = DecisionTreeRegressor(random_state=0)
    again = trynext.diagnose(model, X.set_axis(repeated), y.set_axis(repeated), cv=CV, test=(X_test, -y_test), n_jobs=1)
    assert scores(again) == scores(diagnosis)


def test_the_result_is_plain_json_and_prints(diagnosis):
    plain = json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))
    assert (plain["rows"], plain["task"], plain["verdict"]) == (240, "regression", diagnosis.verdict)
    assert plain["steps"][0]["gain"]["value"] == diagnosis.steps[0].gain.value
    assert "Try next" in repr(diagnosis)


def test_a_good_idea_wins_among_many_and_a_broken_one_is_reported():
    useless = {f"k={k}": KNeighborsRegressor(k) for k in range(1, 41)}
    candidates = {**useless, "the wave": wave, "broken": broken}
    diagnosis = trynext.diagnose("linear", X, y, cv=CV, candidates=candidates, sample_weight=WEIGHTS, n_jobs=1)
    assert diagnosis.steps[0].title == "the wave"
    assert diagnosis.steps[0].keeps_model
    assert [(each.title, "KeyError" in each.reason) for each in diagnosis.failed] == [("broken", True)]


def test_a_far_simpler_model_that_is_as_good_ranks_first():
    line = X.a - X.b + np.random.default_rng(7).normal(0, 2, 240)
    diagnosis = trynext.diagnose("tree", X, line, cv=CV, n_jobs=1)
    assert diagnosis.steps[0].title == "Ridge regression"


def test_leaders_that_time_left_unconfirmed_still_give_the_verdict(monkeypatch):
    in_time = rounds.confirm

    def too_late(search):
        with session(search.problem, 0):
            in_time(search)

    monkeypatch.setattr(rounds, "confirm", too_late)
    rows = np.random.default_rng(0).normal(size=(1_000, 2))
    diagnosis = trynext.diagnose("linear", rows, rows[:, 0] ** 2 + rows[:, 1], budget=3_000, n_jobs=1)
    assert (diagnosis.verdict, diagnosis.out_of_time) == ("high_bias", True)
    assert diagnosis.steps[0].measured_on.startswith("2 of 5 folds")
    assert "time budget" in repr(diagnosis)


def test_a_bare_candidate_that_cannot_read_text_is_given_prepared_columns():
    table = X.assign(kind=["u", "v"] * 120)
    ideas = {"mine": KNeighborsRegressor(7)}
    diagnosis = trynext.diagnose("linear", table, y, cv=CV, candidates=ideas, n_jobs=1)
    assert not diagnosis.failed
    assert "mine" in list(diagnosis.tried["title"])


def test_a_score_with_no_mistakes_keeps_an_interval():
    sides = pd.DataFrame({"a": np.r_[1:31, 101:131], "b": X.b[:60]})
    score = trynext.error_analysis("tree", sides, sides.a > 50, scoring="accuracy", cv=3, n_jobs=1).score
    assert (score.value, score.low) == (1, pytest.approx(binomtest(60, 60).proportion_ci(0.9).low))


def test_a_vectorizer_that_is_given_a_table_is_told_to_name_its_column():
    model = make_pipeline(TfidfVectorizer(), KNeighborsRegressor())
    with pytest.raises(trynext.InputError, match=r"TfidfVectorizer\(\), 'note'"):
        trynext.diagnose(model, pd.DataFrame({"note": [f"row {n} of the table" for n in range(240)]}), y)


def test_code_is_written_only_for_a_page_that_shows_it(tmp_path):
    written, X = [], np.random.default_rng(0).normal(size=(60, 1))

    def write(estimator, title):
        written.append(title)
        return "model = <mine>"

    diagnosis = trynext.diagnose("linear", X, X[:, 0] ** 2, cv=3, n_jobs=1, write=write)
    assert diagnosis.steps[0].idea in str(diagnosis)
    assert not written
    assert "model = &lt;mine&gt;" in diagnosis.save_html(tmp_path / "report.html").read_text()
    assert "model = &lt;mine&gt;" in document(pickle.loads(pickle.dumps(diagnosis.page())))
