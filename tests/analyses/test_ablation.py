import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.cli.app import run

FOLDS = KFold(3, shuffle=True, random_state=0)
OPTIONS = {"cv": FOLDS, "n_jobs": 1}


def table(rows=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["strong", "weak", "noise", "static"])
    return X, 3 * X["strong"] + X["weak"] + rng.normal(size=rows)


def score(model, X, y):
    return cross_val_score(model, X, y, cv=FOLDS).mean()


def losses(result):
    return result.table.set_index("part")["loss"]


@pytest.mark.parametrize("model", [Ridge(), DecisionTreeRegressor(max_depth=2, random_state=0)])
def test_a_loss_is_what_refitting_without_the_column_loses(model):
    X, y = table()
    result = trynext.ablate(model, X, y, **OPTIONS)
    expected = {name: score(model, X, y) - score(model, X.drop(columns=name), y) for name in X}
    assert losses(result).to_dict() == pytest.approx(expected, abs=1e-9)
    assert result.table["loss"].is_monotonic_decreasing
    assert result.table["low"][0] > 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pl.from_pandas])
def test_every_kind_of_table_gives_the_same_losses(form):
    X, y = table()
    found, expected = (trynext.ablate(Ridge(), each, y, **OPTIONS).table["loss"] for each in (form(X), X))
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_noise_is_spare_and_covers_for_nothing():
    result = trynext.ablate(Ridge(), *table(), **OPTIONS)
    assert result.spare == ["noise", "static"]
    assert result.covers.empty


def test_copies_cover_for_each_other_and_one_of_each_set_is_kept():
    X, y = table()
    X = X.assign(twin=2 * X["strong"], triplet=-X["strong"], echo=X["weak"] + 1)
    result = trynext.ablate(Ridge(), X, y, **OPTIONS)
    assert losses(result).abs().max() < 0.01
    assert result.covers["parts"].tolist() == [["strong", "twin", "triplet"], ["weak", "echo"]]
    without_both = score(Ridge(), X.drop(columns=["weak", "echo"]), y)
    assert result.covers["loss"][1] == pytest.approx(score(Ridge(), X, y) - without_both)
    assert len(result.spare) == 5
    assert score(Ridge(), X.drop(columns=result.spare), y) == pytest.approx(result.score.value, abs=0.01)
    assert "weak and echo cover for each other" in repr(result)


def test_the_luckiest_of_many_useless_columns_is_called_chance():
    rng = np.random.default_rng(3)
    X, noise = rng.normal(size=(200, 30)), rng.normal(size=200)
    useless, real = (" ".join(str(trynext.ablate(Ridge(), X, y, n_jobs=1)).split()) for y in (noise, noise + X[:, 7]))
    assert re.search(r"scores better without [^.]*, which among 30 parts may be chance", useless)
    assert re.search(r"Leaving out 7 costs most\. [^)]*\)\. Without that one it loses [^)]*\)\.", real)


def test_copies_are_found_among_many_columns():
    X, y = table()
    X = X.join(pd.DataFrame(np.random.default_rng(5).normal(size=(len(X), 12)), X.index).add_prefix("junk"))
    result = trynext.ablate(Ridge(), X.assign(twin=2 * X["strong"], echo=X["weak"] + 1), y, **OPTIONS)
    assert result.covers["parts"].tolist() == [["strong", "twin"], ["weak", "echo"]]


def test_cumulative_losses_follow_the_given_order_and_add_up():
    X, y = table()
    parts = {"junk": ["noise", "static"], "weak": ["weak"], "strong": ["strong"]}
    result = trynext.ablate(Ridge(), X, y, parts=parts, cumulative=True, **OPTIONS)
    assert result.table["part"].tolist() == list(parts)
    assert result.table["score"][1] == pytest.approx(score(Ridge(), X[["strong"]], y))
    assert result.table["loss"].sum() == pytest.approx(score(Ridge(), X, y) - score(DummyRegressor(), X, y))


def curved():
    X, y = table()
    X["kind"] = np.where(X.pop("static") > 0, "a", "b")
    y = y + 2 * X["weak"] ** 2 + 3 * (X["kind"] == "a")
    X.loc[::20, "noise"] = np.nan
    numbers = Pipeline([("fill", SimpleImputer()), ("powers", PolynomialFeatures())])
    columns = ColumnTransformer(
        [("numbers", numbers, ["strong", "weak", "noise"]), ("kind", OneHotEncoder(), ["kind"])]
    )
    return Pipeline([("columns", columns), ("model", Ridge())]), X, y


def test_steps_and_branches_are_taken_out_and_a_needed_one_is_reported():
    model, X, y = curved()
    result = trynext.ablate(model, X, y, parts="steps", **OPTIONS)
    changes = {
        "numbers": {"columns__numbers": "drop"},
        "powers": {"columns__numbers__powers": "passthrough"},
        "kind": {"columns__kind": "drop"},
    }
    expected = {name: score(clone(model).set_params(**change), X, y) for name, change in changes.items()}
    assert result.table.set_index("part")["score"].to_dict() == pytest.approx(expected)
    assert "NaN" in result.failures["fill"]
    in_turn = trynext.ablate(model, X, y, parts=["fill", "powers", "kind"], cumulative=True, **OPTIONS)
    assert in_turn.table["part"].tolist() == ["powers", "kind"]
    assert list(in_turn.failures) == ["fill"]


def test_a_step_is_named_in_any_way_and_leaves_its_search():
    model, X, y = curved()
    search = GridSearchCV(model, {"columns__numbers__powers__degree": [1, 2]}, cv=2)
    parts = {"short": "powers", "full": "columns__numbers__powers", "itself": model[0].transformers[0][1]["powers"]}
    result = trynext.ablate(search, X, y, parts=parts, **OPTIONS)
    expected = score(clone(model).set_params(columns__numbers__powers="passthrough"), X, y)
    assert result.table["score"].tolist() == pytest.approx([expected] * 3)


def test_the_parts_of_a_text_model_are_its_branches():
    y = np.random.default_rng(0).random(200) < 0.5
    texts = [f"{'win cash' if spam else 'see you'} today" for spam in y]
    union = FeatureUnion([("words", CountVectorizer()), ("letters", CountVectorizer(analyzer="char"))])
    result = trynext.ablate(Pipeline([("features", union), ("model", MultinomialNB())]), texts, y, **OPTIONS)
    assert losses(result).to_dict() == {"words": 0, "letters": 0}
    assert result.covers[["parts", "loss"]].to_numpy().tolist() == [[["words", "letters"], 0.5]]


def test_a_harmful_member_of_an_ensemble_is_named():
    model = VotingRegressor([("line", Ridge()), ("mean", DummyRegressor())])
    result = trynext.ablate(model, *table(), parts="steps", **OPTIONS)
    assert losses(result)["mean"] < 0 < losses(result)["line"]
    assert "better without mean" in repr(result)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"a": ["strnog"]}, 'mean "strong"'),
        ({"a": []}, "empty"),
        ("steps", "no steps"),
        ("weak", "one part"),
        ([], "0 parts"),
    ],
)
def test_unusable_parts_are_refused(parts, message):
    with pytest.raises(trynext.InputError, match=message):
        trynext.ablate(Ridge(), *table(), parts=parts, **OPTIONS)


def test_too_many_columns_are_refused_at_once():
    with pytest.raises(trynext.InputError, match="groups of columns"):
        trynext.ablate(Ridge(), sparse.eye(50, 100_000, format="csr"), np.arange(50.0))


def test_the_command_takes_named_groups(tmp_path, capsys):
    X, y = table()
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["--part", "junk=noise,static", "--part", "strong", "--json", "--jobs", "1", "--out", str(tmp_path)]
    assert run(["ablate", str(tmp_path / "data.csv"), "--target", "y", *arguments]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [row["part"] for row in printed["table"]] == ["strong", "junk"]
    assert pd.read_csv(tmp_path / "ablation.csv")["loss"][0] == pytest.approx(printed["table"][0]["loss"])
