"""`trynext predict --reasons`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import trynext
from trynext.cli.app import run


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    words = ["late", "broken", "the", "box", "came", "today", "with", "paper"]
    return pd.DataFrame(
        {
            "size": rng.normal(50, 10, 400),
            "plan": rng.choice(["basic", "pro"], 400),
            "member": rng.random(400) < 0.5,
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 300, 400), "D"),
            "remark": [" ".join(rng.choice(words, 4)) for _ in range(400)],
        }
    )


def predicted(folder, model, rows, columns):
    trynext.save_model(model, folder / "model.skops", columns=columns)
    rows.to_csv(folder / "new.csv", index=False)
    code = run(
        ["predict", *(str(folder / name) for name in ("model.skops", "new.csv")), "--reasons", "--to", "out.csv"]
    )
    return pd.read_csv("out.csv") if code == 0 else None


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_row_is_compared_with_the_training_rows(tmp_path, X):
    y = 2 * X["size"] + 30 * X["remark"].str.contains("broken") + 10 * (X["plan"] == "pro")
    row = X.head(1).assign(size=80.0, plan="pro", remark="the box came broken")
    first = predicted(tmp_path, trynext.model("linear").fit(X, y), row, X).iloc[0]
    assert [first[f"reason_{place}"].split(",")[0] for place in (1, 2, 3)] == [
        "size = 80",
        "remark has broken",
        "plan = pro",
    ]
    assert first["reason_1_effect"] == pytest.approx(2 * (80 - X["size"].mean()), rel=0.05)


def test_a_rows_reasons_do_not_depend_on_the_rest_of_the_file(tmp_path, X):
    X = X[["size", "plan", "member"]]
    prepare = make_column_transformer((OneHotEncoder(), ["plan", "member"]), remainder="passthrough")
    model = make_pipeline(prepare, RandomForestClassifier(5, random_state=0)).fit(X, X["plan"] == "pro")
    many = predicted(tmp_path, model, X.head(30), X)
    assert (many["reason_1"] == "plan = " + many["plan"]).all()
    assert (many["reason_1_effect"] > 0.3).all()
    alone = predicted(tmp_path, model, X.iloc[[7]], X)
    assert alone["reason_1_effect"][0] == pytest.approx(many["reason_1_effect"][7])


def test_without_a_profile_the_files_rows_are_the_typical_ones(tmp_path, X, capsys):
    model = LinearRegression().fit(X[["size"]], X["size"])
    assert predicted(tmp_path, model, X.head(3), None) is None
    assert "columns=X" in capsys.readouterr().err
    found = predicted(tmp_path, model, X.head(100), None)
    assert found["reason_1_effect"].to_numpy() == pytest.approx(found["size"] - found["size"].mean())
    assert "taken from this file" in " ".join(capsys.readouterr().out.split())


def test_a_model_without_a_target_is_refused(tmp_path, X, capsys):
    assert predicted(tmp_path, KMeans(2, random_state=0).fit(X[["size"]]), X, X[["size"]]) is None
    assert "--reasons" in capsys.readouterr().err
