import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import trynext
from trynext.cli.app import run
from trynext.io.chunks import read_chunks
from trynext.io.read import read
from trynext.models.blank import Blank
from trynext.models.blend import BlendClassifier
from trynext.store.saved import open_saved, save_model
from trynext.tasks.predict.apply import Predictions

random = np.random.default_rng(0)
X = pd.DataFrame(
    {"size in m": random.random(80).round(3), "kind": ["u", "v", "w", "x"] * 20, "age": random.random(80).round(3)}
)
y = pd.Series(np.where(X["size in m"] + (X["kind"] == "v") > 0.7, "yes", "no"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    X.assign(sold=y).to_csv("train.csv", index=False)
    table = read("train.csv")
    model = trynext.model("linear").fit(table.frame[X.columns], y)
    save_model(model, "model.skops", table.layout, target="sold")
    return model


def predict(rows, *options):
    rows.to_csv("new.csv", index=False)
    assert run(["predict", "model.skops", "new.csv", *options]) == 0
    return None if options else pd.read_csv("trynext-out/predictions.csv")


def test_columns_match_by_name_and_the_rows_come_back_with_probabilities(model, capsys):
    rows = X.assign(kind=["never seen", *X["kind"][1:]])
    written = predict(rows[["age", "kind", "size in m"]].rename(columns={"age": "Age"}).assign(note="mine"))
    assert list(written) == ["age", "kind", "size in m", "note", "prediction", "probability_no", "probability_yes"]
    assert written["prediction"].tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(written["probability_yes"], model.predict_proba(rows)[:, 1])
    assert '"kind" (1 row)' in capsys.readouterr().out


def test_a_missing_column_is_named_and_nothing_is_written(model, capsys, tmp_path):
    X.rename(columns={"kind": "kinds"}).to_csv("new.csv", index=False)
    assert run(["predict", "model.skops", "new.csv"]) == 2
    assert 'lacks "kind", which the model needs. Did you mean "kinds"?' in capsys.readouterr().err
    assert not list(tmp_path.glob("trynext-out/*"))


def test_chunks_give_what_the_whole_gives(model):
    saved = open_saved("model.skops")
    result = Predictions(saved)
    chunks = list(result.rows_of(read_chunks("train.csv", like=saved.layout, rows=16), lambda rows: None))
    np.testing.assert_allclose(pd.concat(chunks)["probability_yes"], model.predict_proba(X)[:, 1])
    assert result.classes == pd.Series(model.predict(X)).value_counts().to_dict()


def test_json_standard_output_and_the_users_own_file(model, capsys, tmp_path):
    predict(X, "--to", "-")
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["prediction"].tolist() == model.predict(X).tolist()
    predict(X, "--to", "new.csv", "--json")
    assert json.loads(capsys.readouterr().out)["path"] == "new-2.csv"
    assert list(pd.read_csv("new.csv")) == list(X)


def test_new_rows_are_read_as_the_training_file_was(tmp_path):
    days = pd.date_range("2024-01-01", periods=60)
    pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": range(60)}).to_csv("train.csv", index=False)
    table = read("train.csv")
    model = trynext.model("tree").fit(table.frame[["day"]], table.frame["y"] + 0.5)
    save_model(model, "model.skops", table.layout)
    written = predict(pd.DataFrame({"day": ["01/02/2024"], "other": [1]}))
    assert (written["day"][0], written["prediction"][0]) == ("01/02/2024", 31.5)


def test_a_blanked_leak_need_not_be_in_the_file():
    numbers = X[["size in m", "age"]]
    model = make_pipeline(Blank(["age"]), LogisticRegression()).fit(numbers, y)
    save_model(model, "model.skops")
    written = predict(X[["size in m", "kind"]])
    np.testing.assert_allclose(written["probability_yes"], model.predict_proba(numbers)[:, 1])


def test_a_model_fitted_on_categorical_columns():
    typed = X.astype({"kind": "category"})
    model = LGBMRegressor(n_estimators=5, min_child_samples=2, verbose=-1).fit(typed, y == "yes")
    save_model(model, "model.skops", columns=typed)
    later = X["kind"] != "u"
    np.testing.assert_allclose(predict(X[later])["prediction"], model.predict(typed[later]))


def test_models_fitted_on_an_array_or_on_texts(capsys):
    numbers = X[["size in m", "age"]]
    save_model(LinearRegression().fit(numbers.to_numpy(), 2 * numbers["age"]), "model.skops")
    np.testing.assert_allclose(predict(numbers)["prediction"], 2 * numbers["age"], atol=1e-9)
    X.to_csv("new.csv", index=False)
    assert run(["predict", "model.skops", "new.csv"]) == 2
    assert "takes 2 columns without names" in capsys.readouterr().err

    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(["good film", "bad film"], ["up", "down"])
    save_model(model, "model.skops", columns=["review"])
    assert predict(pd.DataFrame({"id": [1, 2], "review": ["so bad", "so good"]}))["prediction"].tolist() == [
        "down",
        "up",
    ]


def test_a_model_that_raises_is_one_message(capsys):
    save_model(LinearRegression().fit(X[["age"]], X["age"]), "model.skops")
    X.assign(age=[None, *X["age"][1:]]).to_csv("new.csv", index=False)
    assert run(["predict", "model.skops", "new.csv"]) == 2
    assert "failed on rows 1 to 80 of new.csv with ValueError: Input X contains NaN" in capsys.readouterr().err


def test_a_step_with_ratios_predicts_from_a_file_and_never_reads_the_weights():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(1, 9, (300, 2)).round(3), columns=["rooms", "homes"])
    price = rows.rooms / rows.homes + rng.normal(0, 0.5, 300)
    rows.assign(price=price, weight=rows.rooms / (price + 5)).to_csv("train.csv", index=False)
    assert run(["diagnose", "train.csv", "--target", "price", "--weight", "weight", "--folds", "3", "--jobs", "1"]) == 0
    steps = (runpy.run_path(str(path)) for path in sorted(Path("trynext-out").glob("step_*.py")))
    step = next(each for each in steps if "Ratios" in each)
    X, y = step["load"]("train.csv")[:2]
    fitted = step["model"].fit(X, y)
    save_model(fitted, "model.skops", columns=X)
    np.testing.assert_allclose(predict(rows[["homes", "rooms"]]).prediction, fitted.predict(X))


def test_a_blend_whose_first_member_blanks_a_column_predicts_from_a_file():
    members = [(1, make_pipeline(Blank(["age"]), trynext.model("linear"))), (1, trynext.model("tree"))]
    fitted = BlendClassifier(members).fit(X, y)
    save_model(fitted, "model.skops", columns=X)
    np.testing.assert_allclose(predict(X.iloc[:, ::-1]).probability_yes, fitted.predict_proba(X)[:, 1])


def test_a_model_from_a_file_gets_a_frame_though_its_first_step_noted_no_names():
    X.to_csv("train.csv", index=False)
    fitted = make_pipeline(FunctionTransformer(), make_column_transformer(("passthrough", ["age"])), LinearRegression())
    del fitted.fit(X, X["size in m"])[0].feature_names_in_
    save_model(fitted, "model.skops", read("train.csv").layout, columns=X)
    np.testing.assert_allclose(predict(X).prediction, fitted.predict(X))


@pytest.mark.parametrize("columns", [None, ["size in m", "age"]])
def test_a_model_that_blanks_a_column_of_an_array_takes_the_file_in_order(columns):
    numbers = X[["size in m", "age"]]
    fitted = make_pipeline(Blank([1]), LinearRegression()).fit(numbers.to_numpy(), numbers.sum(axis=1))
    save_model(fitted, "model.skops", columns=columns)
    np.testing.assert_allclose(predict(numbers).prediction, fitted.predict(numbers.to_numpy()))


def test_an_empty_row_in_a_file_of_one_column_gets_its_prediction():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(["good film", "bad film"], ["up", "down"])
    save_model(model, "model.skops", columns=["review"])
    Path("new.csv").write_text('review\nso bad\n\nso good\n""\n\n')
    assert run(["predict", "model.skops", "new.csv"]) == 0
    expected = model.predict_proba(["so bad", "", "so good", ""])[:, 1]
    np.testing.assert_allclose(pd.read_csv("trynext-out/predictions.csv")["probability_up"], expected)


def test_lines_that_hold_no_data_are_counted(model, capsys):
    predict(X.reindex([0, -1, 1, -1, 2]), "--json")
    assert json.loads(capsys.readouterr().out)["warnings"] == [
        "Left out 2 lines of no data, with no prediction: empty (2)."
    ]


@pytest.mark.parametrize("wrap", [lambda step: step, make_union], ids=["in front", "in a union"])
def test_new_categories_count_only_in_columns_that_the_pipeline_reads(capsys, wrap):
    rows = X.assign(clerk=["ann", "bo"] * 40)
    rows.to_csv("train.csv", index=False)
    chosen = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"]), ("passthrough", ["age"]))
    save_model(make_pipeline(wrap(chosen), LogisticRegression()).fit(rows, y), "model.skops", read("train.csv").layout)
    predict(rows.assign(clerk="cy", kind=["new", *X["kind"][1:]]), "--json")
    assert json.loads(capsys.readouterr().out)["unseen"] == {"kind": 1}


@pytest.mark.parametrize("chosen", ["age", 2])
def test_a_column_that_the_pipeline_drops_need_not_be_in_the_file(chosen):
    fitted = make_pipeline(make_column_transformer(("passthrough", [chosen])), LinearRegression()).fit(X, 2 * X["age"])
    save_model(fitted, "model.skops")
    np.testing.assert_allclose(predict(X[["age"]].assign(note="mine")).prediction, 2 * X["age"], atol=1e-9)
