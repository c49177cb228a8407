"""`predict` compares new rows with the profile of the training columns."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import trynext
from trynext.cli.app import run
from trynext.io.chunks import read_chunks
from trynext.io.export import write_table
from trynext.store.saved import HEADER, open_saved
from trynext.tasks.predict.apply import Predictions
from trynext.tasks.predict.holding import held_back


def people(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": rng.normal(75, 12, rows).round(1),
            "income": rng.lognormal(10, 0.8, rows).round(),
            "plan": rng.choice(["basic", "plus", "gold"], rows),
            "bonus": np.where(rng.random(rows) < 0.7, np.nan, rng.normal(size=rows)),
            "noise": rng.normal(size=rows),
            "day": np.arange(rows),
        }
    )


X, NEW = people(600, 0), people(200, 1)
y = X.weight / 12 + X.income / 25_000 + 2 * (X.plan == "gold") + 3 * X.bonus.fillna(0) + X.day / 200


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.skops"
    return trynext.save_model(trynext.model("linear").fit(X, y), path, columns=X)


def predict(model, rows, *options):
    rows.to_csv("new.csv", index=False)
    return run(["predict", str(model), "new.csv", *options])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", np.nan),
        ("weight", "#REF!"),
        ("weight", NEW.weight.where(NEW.index < 8)),
        ("weight", NEW.weight * 2.2046),
        ("weight", -999),
        ("income", NEW.income / 1000),
        ("income", NEW.income * 100),
        ("plan", " "),
        ("plan", "#REF!"),
        ("plan", NEW.plan.str[0]),
    ],
)
def test_an_unusable_column_stops_unless_forced(model, capsys, name, values):
    rows = NEW.assign(**{name: values})
    assert predict(model, rows) == 2
    said = capsys.readouterr().err
    assert f'"{name}"' in said and "--force" in said and not list(Path().glob("trynext-out/*"))
    assert predict(model, rows, "--force", "--json") == 0
    summary = json.loads(capsys.readouterr().out)
    assert [each["column"] for each in summary["departures"]] == [name] and f'"{name}"' in summary["warnings"][0]


@pytest.mark.parametrize(
    ("rows", "warned"),
    [
        (NEW, []),
        (NEW[NEW.plan == "gold"], []),
        (NEW.assign(day=NEW.day * 20 + 5000), []),
        (NEW.assign(bonus=np.nan), ["bonus"]),
        (NEW.assign(plan="opened this year"), ["plan"]),
        (NEW.assign(weight=NEW.weight + 50), ["weight"]),
        (people(20_000, 2).nlargest(100, "income"), ["income"]),
        (NEW.assign(weight=NEW.weight.where(NEW.index % 3 > 0)), ["weight"]),
        (NEW.assign(weight=NEW.weight.where(NEW.index > 0)), ["weight"]),
        (NEW.head(5).assign(weight=np.nan), ["weight"]),
    ],
)
def test_rows_that_only_differ_are_predicted(model, capsys, rows, warned):
    assert predict(model, rows, "--json") == 0
    summary = json.loads(capsys.readouterr().out)
    assert [each["column"] for each in summary["departures"]] == warned
    assert bool(summary["warnings"]) == bool(warned)


def test_a_column_of_little_weight_does_not_stop_and_a_dropped_one_is_not_mentioned(model, capsys):
    assert predict(model, NEW.assign(noise=np.nan), "--json") == 0
    capsys.readouterr()
    columns = make_column_transformer(("drop", ["income", "plan", "bonus"]), remainder="passthrough")
    trynext.save_model(make_pipeline(columns, LinearRegression()).fit(X, y), "own.skops", columns=X)
    assert predict("own.skops", NEW.assign(income=np.nan, plan=NEW.plan.str[0]), "--json") == 0
    assert not json.loads(capsys.readouterr().out)["departures"]


@pytest.mark.parametrize(("blank", "lines"), [(slice(None), 0), (slice(0, 120), 201), (slice(10, None), 201)])
def test_a_pipe_gets_all_of_the_rows_or_none(model, blank, lines):
    rows = NEW.copy()
    rows.loc[blank, "weight"] = np.nan
    rows.to_csv("new.csv", index=False)
    result, pipe = Predictions(open_saved(model)), io.StringIO()
    try:
        with held_back(pipe, result.may_pass_on) as stream:
            write_table(result.rows_of(read_chunks("new.csv", rows=40), lambda _: None), stream)
    except trynext.InputError as error:
        assert '"weight"' in str(error)
    else:
        assert '"weight"' in result.warnings[0]
    assert len(pipe.getvalue().splitlines()) == lines


def test_the_profile_holds_no_rare_value():
    rows = X.assign(email=[f"p{n}@example.org" for n in X.index], note=[f"call back about case{n}x" for n in X.index])
    rows.loc[3, ["income", "plan", "note"]] = 98_765_432, "Zebedee", "call about Quilliam today"
    trynext.save_model(trynext.model("linear").fit(rows, y), "model.skops", columns=rows)
    header = zipfile.ZipFile("model.skops").read(HEADER).decode().lower()
    assert "gold" in header and not any(rare in header for rare in ("example.org", "zebedee", "quilliam", "98765"))
    income = open_saved("model.skops").profile.columns["income"]
    assert max(income.usual) < rows.income.nlargest(3).min() and all(value % 1000 == 0 for value in income.quantiles)


def test_a_model_without_a_profile_is_not_checked(capsys):
    trynext.save_model(trynext.model("linear").fit(X, y), "model.skops")
    assert predict("model.skops", NEW.assign(weight=np.nan), "--json") == 0
    assert not json.loads(capsys.readouterr().out)["warnings"]


@pytest.mark.parametrize(
    ("command", "in_grams"), [("reduce", 2), ("cluster --k 3", 2), ("anomalies", 0), ("stream --target y", 2)]
)
def test_commands_save_a_profile(capsys, command, in_grams):
    columns = ["weight", "noise"]
    X[columns].assign(**{"y": X.weight} if "stream" in command else {}).to_csv("train.csv", index=False)
    name, *options = command.split()
    assert run([name, "train.csv", *options]) == 0
    model = "trynext-out/model.skops"
    assert predict(model, NEW[columns]) == 0
    assert predict(model, NEW[columns].assign(weight=np.nan)) == 2
    # Odd values are what an anomaly model is for.
    assert predict(model, NEW[columns].assign(weight=NEW.weight * 1000)) == in_grams


def test_a_model_that_fails_on_gaps_has_the_column_named(capsys):
    columns = X[["weight", "noise"]]
    trynext.save_model(LinearRegression().fit(columns, y), "model.skops", columns=columns)
    assert predict("model.skops", NEW.assign(weight=np.nan)) == 2
    assert '"weight" is empty' in capsys.readouterr().err


def test_categories_that_are_numbers_are_checked_too():
    rows = X[["weight"]].assign(grade=pd.Categorical(X.day % 3 + 1))
    trynext.save_model(trynext.model("linear").fit(rows, X.day % 3), "model.skops", columns=rows)
    assert predict("model.skops", rows) == 0
    assert predict("model.skops", rows.assign(grade=np.nan)) == 2


def hours(frame):
    return frame["when"].dt.hour.to_frame()


@pytest.mark.parametrize("zones", [["America/Denver"], ["UTC"], ["Asia/Tokyo", "Europe/Lisbon", "Asia/Kolkata"]])
def test_a_pipeline_gets_times_on_the_clocks_it_was_fitted_on(zones):
    rows = pd.DataFrame({"when": pd.date_range("2024-03-08", periods=96, freq="h", tz="America/Denver")})
    model = make_pipeline(FunctionTransformer(hours), LinearRegression()).fit(rows, rows.when.dt.hour)
    trynext.save_model(model, "model.skops", columns=rows)
    written = [time.tz_convert(zones[n % len(zones)]).isoformat() for n, time in enumerate(rows.when)]
    assert predict("model.skops", pd.DataFrame({"when": written, "other": 1}), "--trust", __name__) == 0
    np.testing.assert_allclose(pd.read_csv("trynext-out/predictions.csv").prediction, rows.when.dt.hour, atol=1e-9)
