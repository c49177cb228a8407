import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import trynext
from trynext.cli import app
from trynext.store import log
from trynext.store.cache import Cache, Entry

VALUES, y = make_classification(300, 5, n_redundant=0, random_state=1)
X = pd.DataFrame(VALUES, columns=list("abcde"))
VERSION_1 = Path(__file__).with_name("history_1.sqlite")


def log_run(model=None, X=X, y=y, **options):
    options = {"store": True, "n_jobs": 1, "scoring": "roc_auc", **options}
    trynext.learning_curve(model or GaussianNB(), X, y, train_sizes=[1.0], **options)


def test_the_difference_is_scikit_learns_and_pairing_narrows_its_interval():
    cv, models = StratifiedKFold(5), [DecisionTreeClassifier(max_depth=1), GaussianNB(), GaussianNB(var_smoothing=0.01)]
    for model in models:
        log_run(model, cv=cv)
    stump, bayes, _ = (cross_val_score(model, X, y, cv=cv, scoring="roc_auc").mean() for model in models)
    compared = trynext.compare(1, 2)
    assert compared.difference.value == pytest.approx(bayes - stump)
    assert compared.better == trynext.compare(2, 1).better == 2
    close = trynext.compare(-2, -1)
    assert close.difference.high - close.difference.low < (close.runs["high"] - close.runs["low"]).min() / 5


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"X": X[:200], "y": y[:200]}, "300 rows and 200"),
        ({"X": X[::-1], "y": y[::-1]}, "order of the rows"),
        ({"X": X + 1}, "no column in common"),
        ({"random_state": 1}, "folds differ"),
        ({"scoring": "accuracy"}, "ROC AUC and accuracy"),
        ({"sample_weight": 1 + y}, "different weights"),
    ],
)
def test_runs_that_are_not_comparable_get_the_reason_and_no_figure(change, reason):
    log_run()
    log_run(**change)
    compared = trynext.compare(1, 2)
    assert (compared.comparable, compared.difference, compared.better) == (False, None, None)
    assert reason in compared.reasons[0]
    assert "Not comparable" in str(compared)


def test_other_columns_for_the_same_rows_are_comparable_and_named():
    log_run()
    log_run(X=X.drop(columns="a").assign(b=X["b"] ** 3, f=X["c"] * X["d"]))
    assert trynext.compare(1, 2).changes == [
        "Columns added: f.",
        "Columns removed: a.",
        "Columns with other values: b.",
    ]


def test_cells_that_are_lists_can_be_logged():
    table = X.assign(tokens=[["a", "b"]] * len(X))
    for _ in range(2):
        log_run(make_pipeline(make_column_transformer(("passthrough", ["a"])), GaussianNB()), table)
    assert (trynext.compare(1, 2).comparable, trynext.compare(1, 2).changes) == (True, [])


def test_the_commands_keep_a_log_in_the_current_folder(tmp_path, monkeypatch, capsys):
    def command(line, code=0):
        assert app.run(line.split()) == code
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRYNEXT_STORE")
    assert "No runs are logged" in command("history").out
    assert "No runs are logged" in command("compare", 2).err
    assert not list(tmp_path.iterdir())
    X.assign(y=y, leak=y).to_csv("a.csv", index=False)
    note = "[red]');DROP/**/TABLE/**/runs;--"
    assert "Logged as run 1." in command(f"audit a.csv --target y --model tree --jobs 1 --note {note}").err
    command("audit a.csv --target y --model bayes --jobs 1 --out elsewhere")
    first, second = json.loads(command("history --json").out)["runs"]
    assert (first["data"], first["model"], first["verdict"], first["note"]) == ("a.csv", "tree", "leak", note)
    assert first["score"] < 0.99
    assert first["fingerprint"] == second["fingerprint"]
    assert "[red]" in command("history").out
    assert [run["run"] for run in json.loads(command("history --last 1 --json").out)["runs"]] == [2]
    gain = json.loads(command("compare 1 -1 --json").out)["difference"]["value"]
    assert gain == pytest.approx(second["score"] - first["score"])
    assert "There is no run 7" in command("compare 1 7", 2).err


def test_runs_at_once_lose_nothing(tmp_path, caplog):
    """Each has its own connection, so SQLite locks them out of each other as it does processes."""
    log_run()
    (run,), folder, together = trynext.history().logged.values(), tmp_path / "new", threading.Barrier(4)

    def write(writer):
        together.wait()
        with closing(Cache(folder)) as cache:
            for number in range(5):
                cache.put({f"{writer}/{number}": Entry({}, {"numbers": np.full(1_000, writer)})})
                log.add(folder, run)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert list(trynext.history(folder).runs["run"]) == list(range(1, 21))
    with closing(Cache(folder)) as cache:
        found = cache.get([f"{writer}/{number}" for writer in range(4) for number in range(5)])
    assert [entry.arrays["numbers"][-1] for entry in found.values()] == sorted(list(range(4)) * 5)
    assert not caplog.text


def test_a_log_of_version_1_is_read_and_its_runs_compare_with_new_ones(store_folder):
    shutil.copy(VERSION_1, store_folder / "history.sqlite")
    assert list(trynext.history().runs["note"]) == ["stump", "bayes"]
    assert trynext.compare(1, 2).better == 2
    fixed_run(GaussianNB(), "again")
    assert trynext.compare(2, 3).difference.value == pytest.approx(0, abs=1e-9)


def fixed_run(model, note):
    """Its data and folds are the same under any version of any library."""
    rows = np.arange(120)
    table = pd.DataFrame({"a": rows * 7 % 11 + 3.0 * (rows % 2), "b": rows * 5 % 13 + 4.0 * (rows % 2)})
    log_run(model, table, rows % 2, cv=StratifiedKFold(3), note=note)


def test_a_log_from_a_later_version_is_left_as_it_is(store_folder, caplog):
    path = Path(shutil.copy(VERSION_1, store_folder / "history.sqlite"))
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    log_run()
    assert "could not be logged" in caplog.text
    with pytest.raises(trynext.InputError, match=r"version 2.*Upgrade trynext"):
        trynext.history()
    assert path.read_bytes() == before


def test_improve_against_another_command_is_not_blamed_on_the_seed():
    log_run()
    trynext.improve(GaussianNB(), X, y, budget=0.2, store=True, n_jobs=1, scoring="roc_auc")
    assert trynext.compare(1, 2).reasons[0].startswith("improve is scored on its test rows")
