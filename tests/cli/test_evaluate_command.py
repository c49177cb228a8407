"""`trynext evaluate` on files of predictions, saved models and functions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import trynext
from trynext.cli.app import run


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRYNEXT_STORE", str(tmp_path / "store"))
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": range(120), "a": rng.normal(size=120), "side": ["left", "right"] * 60})
    table["p_yes"] = expit(2 * table["a"])
    table["p_no"] = 1 - table["p_yes"]
    table["truth"] = np.where(rng.random(120) < table["p_yes"], "yes", "no")
    table.to_csv("new.csv", index=False)
    return table


def test_a_file_is_scored_logged_and_gated(table, capsys):
    table.assign(p_yes=table["p_no"].sample(frac=1, random_state=0).to_numpy()).eval("p_no = 1 - p_yes")[::-1].to_csv(
        "poor.csv", index=False
    )
    flags = ["--target", "truth", "--probability", "p_*", "--id", "key", "--json"]
    assert run(["evaluate", "new.csv", *flags, "--by", "side", "--at-least", "0.99"]) == 1
    result = json.loads(capsys.readouterr().out)
    assert result["score"]["value"] == pytest.approx(roc_auc_score(table["truth"], table["p_yes"]))
    assert {each["value"] for each in result["segments"]} == {"left", "right"}
    assert run(["evaluate", "poor.csv", *flags, "--against", "new.csv", "--max-drop", "0.05"]) == 1
    fall = json.loads(capsys.readouterr().out)["versions"]["difference"]["value"]
    runs = trynext.history().runs
    assert runs["command"].tolist() == ["evaluate"] * 2
    assert fall == pytest.approx(runs["score"].diff()[1])


def test_the_usual_columns_are_found_so_that_training_rows_are_not_scored(table, capsys):
    labels = np.where(table.index < 90, table["truth"], "yes")
    table[["truth"]].assign(y_pred=labels, split=["train"] * 60 + ["valid"] * 60).to_csv("usual.csv", index=False)
    assert run(["evaluate", "usual.csv", "--target", "truth", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"]["value"] == pytest.approx(
        (labels == table["truth"])[60:].mean()
    )


def test_a_saved_model_is_scored_on_new_and_later_rows(table, capsys):
    model = LogisticRegression().fit(table[["a"]], table["truth"])
    trynext.save_model(model, "model.skops", target="truth")
    table.assign(a=100 * table["a"] + 500).drop(columns="truth").to_csv("later.csv", index=False)
    assert run(["evaluate", "new.csv", "--model", "model.skops", "--later", "later.csv", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["score"]["value"] == pytest.approx(roc_auc_score(table["truth"], table["a"]))
    assert result["mismatch"]["columns"][0] == "a"
    assert "drift" in [each["kind"] for each in result["findings"]]


def test_a_function_goes_on_from_where_it_failed(table, capsys):
    Path("prompted.py").write_text(
        "from pathlib import Path\n"
        "def ask(batch):\n"
        "    if batch.index[0] and not Path('online').exists():\n"
        "        raise OSError('offline')\n"
        "    with open('asked', 'a') as log:\n"
        "        log.write('.' * len(batch))\n"
        "    return ['Yes' if a > 0 else 'no' if a > -1 else 'unsure' for a in batch['a']]\n"
    )
    command = ["evaluate", "new.csv", "--target", "truth", "--model", "prompted.py:ask", "--json"]
    assert run(command) == 2
    assert "32 answers so far are kept" in capsys.readouterr().err
    Path("online").touch()
    assert run(command) == 0
    assert len(Path("asked").read_text()) == 120
    score = json.loads(capsys.readouterr().out)["score"]["value"]
    assert score == pytest.approx(
        (table["truth"] == np.select([table["a"] > 0, table["a"] > -1], ["yes", "no"], "")).mean()
    )
    assert run(["evaluate", "trynext-out/predictions.csv", "--target", "truth", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["score"]["value"] == score
