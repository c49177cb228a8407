"""`label_next` picks rows that teach more than random ones, or else says that random rows will do."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.svm import SVC

import trynext
from trynext.advice.label_next.replay import Replay
from trynext.advice.label_next.sampling import batch, committees, least_sure_first
from trynext.cli.app import run
from trynext.engine.setup import set_up

QUICK = {"n_jobs": 1, "cv": 3}


def halves(rows, columns=10, seed=0):
    """The class is the side of a plane."""
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return X, (X.sum(axis=1) > 0).astype(int)


def ranked(model, X, y, pool):
    estimator, problem = set_up(model, X, y, **QUICK)
    return least_sure_first(problem, committees(problem, estimator, problem.folds[:1])[0], pool)


class Votes(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_, self.classes_ = NearestCentroid().fit(X, y), np.unique(y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.fixture(scope="module")
def chosen():
    X, _ = halves(6_000)
    # One row in ten is of the second class, so random rows add few of them.
    y = (X.sum(axis=1) > 4).astype(int)
    return X, y, trynext.label_next(LogisticRegression(), X[:200], y[:200], X[200:3_000], scoring="accuracy", **QUICK)


def test_the_batch_beats_random_rows(chosen):
    X, y, result = chosen

    def score(added):
        rows = np.r_[:200, 200 + added]
        return LogisticRegression().fit(X[rows], y[rows]).score(X[3_000:], y[3_000:])

    assert result.strategy == "margin"
    assert len(set(result.rows)) == 100
    assert score(result.rows) > max(score(np.arange(first, first + 100)) for first in (0, 100, 200))
    assert result.gain.value > 0


def test_the_forecast_follows_a_known_learning_curve():
    # Least squares on p normal columns has an expected squared error of 1 + p / (rows - p - 1) times the noise.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    y = X.sum(axis=1) + rng.normal(size=400)
    gain = trynext.label_next(LinearRegression(), X[:200], y[:200], X[200:], n=200, scoring="mse", n_jobs=1).gain
    assert gain.low < 30 / 169 - 30 / 369 < gain.high < 1


def test_a_tie_goes_to_margin_which_finds_the_rare_class():
    X, _ = halves(1_100, columns=2)
    y = X[:, 0] > 1.3
    # So strong a penalty never predicts the rare class, whichever rows are added.
    result = trynext.label_next(LogisticRegression(C=1e-3), X[:100], y[:100], X[100:], n=20, scoring="f1", **QUICK)
    assert y[100 + result.rows].mean() > 0.8
    assert "say little" in repr(result)


def test_a_diagnosis_that_advises_more_rows_points_here():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 60))
    diagnosis = trynext.diagnose("linear", X, X.sum(axis=1) + 3 * rng.normal(size=150), **QUICK)
    assert "more_data" in {step.kind for step in diagnosis.steps}
    assert "label_next" in repr(diagnosis)


def test_the_random_share_is_marked_and_far_from_the_boundary(chosen):
    X, _, result = chosen
    distance = pd.Series(np.abs(X[200 + result.rows].sum(axis=1) - 4)).groupby(result.table["chosen_by"])
    assert distance.size().to_dict() == {"margin": 95, "random": 5}
    assert distance.mean()["random"] > 2 * distance.mean()["margin"]


def test_it_prints_and_exports(chosen, tmp_path):
    result = chosen[2]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == result.rows.tolist()
    assert "Label 100 rows of 2,800" in repr(result)
    assert "Replayed on your labelled rows" in result.save_html(tmp_path / "page.html").read_text(encoding="utf-8")


def test_random_rows_are_used_where_margin_loses():
    # Naive Bayes estimates each class's mean and spread, which rows from the boundary distort.
    X, y = make_blobs(900, centers=[[0, 0], [2, 0]], random_state=0)
    result = trynext.label_next(GaussianNB(), X[:600], y[:600], X[600:], n=50, scoring="log_loss", **QUICK)
    assert result.lead.value < 0
    assert result.strategy == "random"
    assert result.gain == result.random_gain


@pytest.mark.parametrize("model", [RidgeClassifier(), SVC(decision_function_shape="ovo"), Votes()])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_model_with_no_probabilities_picks_rows_between_classes(model, classes):
    centers = 4 * np.eye(classes)
    X, y = make_blobs(1_100, centers=centers, cluster_std=1.5, random_state=0)
    nearest = np.sort(np.linalg.norm(X[100:, None] - centers, axis=2), axis=1)
    gap = nearest[:, 1] - nearest[:, 0]
    assert gap[ranked(model, X[:100], y[:100], X[100:])[:3]].mean() < gap.mean() / 2


def test_copies_of_a_row_do_not_fill_the_batch():
    X, y = halves(300)
    order = ranked(LogisticRegression(), X[:100], y[:100], np.repeat(X[100:], 7, axis=0))
    assert len(set(order[:200] // 7)) == 200


def test_for_a_number_copies_disagree_most_outside_the_labelled_rows():
    X, _ = halves(300, columns=2)
    y = X[:, 0] + np.random.default_rng(1).normal(size=300)
    X[-5:] *= 50
    assert set(ranked(LinearRegression(), X[:100], y[:100], X[100:])[:5]) == set(range(195, 200))
    result = trynext.label_next(LinearRegression(), X[:100], y[:100], X[100:], n=10, **QUICK)
    assert result.strategy == ("disagreement" if result.replay.lead.value > result.replay.lead.error else "random")


@pytest.mark.parametrize("size", [1, 10, 59, 60])
def test_a_batch_has_no_row_twice(size):
    assert len(set(batch(np.arange(60), size, np.random.default_rng(0))[0])) == size


@pytest.mark.parametrize("role", ["groups", "time"])
def test_the_replay_never_trains_on_a_test_group_or_the_future(role):
    class Watchful(LogisticRegression):
        def fit(self, X, y):
            self.seen_ = X[:, -1]
            return super().fit(X, y)

    def unseen(model, X, y):
        return float(model.seen_.max() < X[:, -1].min() if role == "time" else not set(model.seen_) & set(X[:, -1]))

    X, y = halves(160, columns=2)
    marks = np.arange(160) // 4 / 40
    estimator, problem = set_up(Watchful(), np.column_stack([X, marks]), y, scoring=unseen, **{role: marks}, **QUICK)
    replay = Replay.of(problem, estimator)
    assert replay.chosen.value == replay.random.value == 1
    assert Replay.of(replace(problem, groups=None, time_index=None).refolded(2), estimator).chosen.value == 0


def test_texts_with_no_target_are_the_default_pool():
    rng = np.random.default_rng(0)
    words = {"good": ["fine", "great", "lovely", "the", "film"], "bad": ["poor", "awful", "dull", "the", "film"]}
    labels = ["good", "bad"] * 60
    texts = [" ".join(rng.choice(words[label], 6)) + f" word{row}" for row, label in enumerate(labels)]
    y = [None if row % 3 == 0 else label for row, label in enumerate(labels)]
    result = trynext.label_next("linear", texts, y, n=12, n_jobs=1, cv=2)
    assert [y[row] for row in set(result.rows)] == [None] * 12
    assert "set aside" not in repr(result)


def test_the_form_of_the_pool_does_not_change_the_batch():
    X, y = halves(300, columns=3)
    frame = pd.DataFrame(X, columns=list("abc"))
    pools = [frame[100:], frame[100:][list("cba")].assign(extra="x"), X[100:]]
    given = RidgeClassifier(), frame[:100], y[:100]
    found = [trynext.label_next(*given, pool, 5, scoring="accuracy", **QUICK) for pool in pools]
    assert found[0].strategy == "margin"
    assert found[0].rows.tolist() == found[1].rows.tolist() == found[2].rows.tolist()


def test_a_small_pool_is_taken_whole():
    X, y = halves(70)
    X = sparse.csr_matrix(X)
    result = trynext.label_next(LogisticRegression(), X[:60], y[:60], X[60:], **QUICK)
    assert sorted(result.rows) == list(range(10))
    assert "nothing to choose" in repr(result)


def test_a_model_that_needs_more_rows_than_the_replay_has_gets_random_rows():
    X, y = halves(100)
    result = trynext.label_next(KNeighborsClassifier(25), X[:60], y[:60], X[60:], n=5, **QUICK)
    assert (result.strategy, result.lead) == ("random", None)
    assert "nothing could be replayed" in result.notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Every row has a target"),
        ({"pool": 50}, "must be rows like those of X"),
        ({"pool": np.zeros((0, 2))}, "no rows"),
        ({"pool": np.zeros((5, 3))}, "has 3 columns, and X has 2"),
        ({"pool": pd.DataFrame({"a": [1.0]})}, 'lacks "b"'),
        ({"n": 0}, "whole number above 0"),
        ({"n": 0.5}, "whole number above 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    X, y = halves(40, columns=2)
    with pytest.raises(trynext.InputError, match=message):
        trynext.label_next("linear", pd.DataFrame(X, columns=["a", "b"]), y, **arguments)


@pytest.mark.parametrize("own_file", [False, True])
def test_the_command_writes_the_rows_as_the_file_has_them(own_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = halves(200, columns=2)
    frame = pd.DataFrame(X.round(3), columns=["a", "b"]).assign(kind=np.where(y, "yes", "no"))
    frame.loc[80:, "kind"] = None
    frame[: 80 if own_file else None].to_csv("rows.csv", index=False)
    frame[80:].drop(columns="kind").to_csv("pool.csv", index=False)
    line = "label-next rows.csv --target kind -n 15 --folds 2 --jobs 1 --json" + " --pool pool.csv" * own_file
    assert run(line.split()) == 0
    rows, written = json.loads(capsys.readouterr().out)["rows"], pd.read_csv("trynext-out/to_label.csv")
    assert written["row"].tolist() == rows
    assert written["kind"].isna().sum() == 15
    np.testing.assert_allclose(written["a"], frame["a"][80 * own_file :].iloc[rows])


def test_rows_with_a_blank_label_are_the_pool():
    X, y = halves(260)
    labels = np.where(np.arange(260) < 200, np.array(["no", "yes"])[y], "")
    assert min(trynext.label_next(LogisticRegression(), X, labels, n=10, **QUICK).rows) >= 200
