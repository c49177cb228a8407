"""The task, the rows that count, and the folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from trynext import InputError
from trynext.advice.on_test import unpacked
from trynext.cli.arguments import Reading
from trynext.cli.supervised import Setup, load
from trynext.problem import target
from trynext.problem.holdout import with_test
from trynext.problem.problem import Problem
from trynext.problem.target import detect_task

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["yes", "no"] * 30, "classification"),
        ([1, 2] * 30, "classification"),
        (list(range(10)) * 20, "classification"),
        (RNG.normal(size=60), "regression"),
        (RNG.binomial(9, 0.5, 2_000), "regression"),
        (RNG.integers(100, 900, 60), "regression"),
        (np.repeat([0, 1, 2, 3, 7, 12], [451, 34, 17, 19, 42, 38]), "regression"),
        (np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]), "classification"),
    ],
)
def test_the_task_is_read_from_the_target(y, task):
    assert detect_task(y) == task


def test_rows_with_no_target_are_set_aside_and_counted():
    y = pd.Series(["a", "b", None, np.nan] * 30)
    problem = Problem.of(X, y)
    assert problem.target.classes.tolist() == ["a", "b"]
    assert problem.positions[:4].tolist() == [0, 1, 4, 5]
    assert problem.notes == ("60 rows set aside for having no target.",)


def test_every_subset_of_rows_sorted_by_class_holds_every_class():
    y = np.repeat([0, 1, 2], [90, 20, 10])
    problem = Problem.of(X, y)
    assert all(set(y[problem.training_rows(fold, size)]) == {0, 1, 2} for fold in range(5) for size in (3, 10, 50))


def test_a_group_is_never_on_both_sides():
    groups = RNG.integers(20, size=120)
    folds = Problem.of(X, [0, 1] * 60, groups=groups).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))
    assert not any(set(groups[fold.train]) & set(groups[fold.test]) for fold in folds)


def test_time_is_cut_between_timestamps_and_subsets_are_the_latest_rows():
    days = RNG.permutation(np.repeat(np.arange(24), 5))
    problem = Problem.of(X, X.a, time=days, horizon=3)
    for number, fold in enumerate(problem.folds):
        assert days[fold.train].max() + 3 <= days[fold.test].min()
        assert set(days[problem.training_rows(number, 5)]) == {days[fold.train].max()}


def test_splits_from_a_generator_are_kept():
    folds = Problem.of(X, X.a, cv=KFold(3).split(X)).folds
    assert [fold.test.tolist() for fold in folds] == [test.tolist() for _, test in KFold(3).split(X)]


@pytest.mark.parametrize(
    ("rows", "y", "options", "words"),
    [
        (120, ["same"] * 120, {}, "one value"),
        (4, [1.5, 2.5, 3.5, 4.5], {}, "Too few rows"),
        (120, [0, 1] * 10, {}, "X has 120 rows, but y has 20"),
        (120, [0, 1] * 60, {"groups": "c"}, 'no column "c"'),
        (120, [0, 1] * 60, {"sample_weight": [-1, 1] * 60}, "not negative"),
        (120, [0, 1] * 60, {"horizon": 2}, "need the time"),
    ],
)
def test_bad_input_names_its_cause(rows, y, options, words):
    with pytest.raises(InputError, match=words):
        Problem.of(X[:rows], y, **options)


@pytest.mark.parametrize(
    ("labels", "tested", "kept"),
    [
        ([0, 1], [0.5, 1, 0], [1, 0]),
        ([0, 1], ["0", "1", "x"], [0, 1]),
        (["0", "1"], [0, 1, 1], ["0", "1", "1"]),
        ([False, True], ["no", "false", "true"], [False, True]),
        (["cat", "dog"], ["cattle", "dog", "cat"], ["dog", "cat"]),
    ],
)
def test_a_test_label_is_never_bent_into_a_class(labels, tested, kept):
    joined = with_test(Problem.of(X, np.array(labels * 60)), X[:3], tested)
    assert joined.target.labels[120:].tolist() == kept


def test_a_long_target_of_words_is_judged_by_its_start_and_shares_its_labels(monkeypatch):
    monkeypatch.setattr(target, "FIRST_ROWS", 50)
    monkeypatch.setattr(target, "MAX_CLASSES", 10)
    with pytest.raises(InputError, match="50 different values in its first 50 rows"):
        Problem.of(X, pd.Series([f"id{row}" for row in range(120)]))
    labels = Problem.of(X, pd.Series(["stays", "leaves", None] * 40, dtype="string[pyarrow]")).target.labels
    assert (len(labels), len(set(map(id, labels)))) == (80, 2)


def test_the_time_that_is_no_date_is_the_one_named():
    days = [*pd.date_range("2024-01-01", periods=119).astype(str), "soon"]
    with pytest.raises(InputError, match='holds "soon"'):
        Problem.of(X, X["a"], time=days)


def test_the_rows_of_a_test_file_keep_their_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = X.assign(y=X.a + X.b, exposure=np.arange(120) + 1.0)
    rows[:80].to_csv("train.csv", index=False)
    rows[80:].to_csv("test.csv", index=False)
    inputs = load("train.csv", Setup(target="y", weight="exposure"), Reading(), "test.csv")
    _, joined = unpacked(Problem.of(inputs.X, inputs.y, **inputs.options), inputs.test)
    assert joined.weights.tolist() == rows.exposure.tolist()


@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda labels: pd.Series(labels, dtype="category")])
def test_a_blank_label_is_missing_as_in_a_file(container):
    problem = Problem.of(np.arange(40.0)[:, None], container(["yes", "no", "", " "] * 10))
    assert problem.target.classes.tolist() == ["no", "yes"]
    assert problem.notes == ("20 rows set aside for having no target.",)


def test_a_blank_among_numbers_leaves_them_a_quantity():
    problem = Problem.of(np.arange(40.0)[:, None], ["", *np.linspace(0, 1, 39).tolist()])
    assert (problem.task, problem.rows) == ("regression", 39)
