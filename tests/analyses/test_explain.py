"""`explain`, against scikit-learn's inspection tools, exact Shapley values and planted columns."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.analyses.explain import contributions
from trynext.analyses.explain.mixing import Mixer, Mixes, mixed
from trynext.cli.app import run
from trynext.data.frames import as_frame


def table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["strong", "weak", "noise"])
    X["plan"] = rng.choice(["a", "b", "c"], rows)
    return X, 3 * X["strong"] + X["weak"] + 4 * (X["plan"] == "b") + rng.normal(size=rows)


def encoded(*steps):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler()), *steps)


def losses(explanation):
    return explanation.importance.set_index("column")["loss"]


@pytest.mark.parametrize("middle", [[], [PCA(4)]], ids=["column by column", "mixing columns"])
@pytest.mark.parametrize("scoring", ["r2", "explained_variance"])
def test_importance_agrees_with_scikit_learn(middle, scoring):
    model, (X, y) = encoded(*middle, Ridge()).fit(*table()), table(seed=1)
    theirs = permutation_importance(model, X, y, scoring=scoring, random_state=0).importances_mean
    ours = losses(trynext.explain(model, X, y, scoring=scoring))[X.columns].to_numpy()
    # Both shuffle at random, and a minor column is shuffled only once.
    assert ours == pytest.approx(theirs, abs=0.05 * theirs.max())


def test_intervals_cover_the_true_loss():
    # Shuffling a column with weight w and variance 1 adds 2 w² to the squared error.
    X, _ = table()
    model, covered = LinearRegression().fit(X[["strong", "weak"]], 3 * X["strong"] + X["weak"]), []
    for seed in range(30):
        X, y = table(150, seed)
        found = trynext.explain(model, X[["strong", "weak"]], y, scoring="mse").importance
        covered += [line.low <= true <= line.high for line, true in zip(found.itertuples(), (18, 2), strict=True)]
    assert 0.7 <= np.mean(covered) < 1


def test_a_fitted_model_is_not_fitted_again_and_the_page_says_whose_rows_these_may_be(monkeypatch):
    X, y = table()
    model = encoded(Ridge()).fit(X, y)
    assert trynext.explain(model, X, y, refit=True, n_jobs=1).held_out
    monkeypatch.setattr(Ridge, "fit", lambda *_: pytest.fail("fitted again"))
    explanation = trynext.explain(model, X, y)
    assert "may be its training rows" in " ".join(repr(explanation).split())
    assert explanation.reasons(3)["prediction"][0] == pytest.approx(model.predict(X)[3])
    with pytest.raises(trynext.InputError, match="refit=True"):
        trynext.explain(model, X, y, cv=3)
    with pytest.raises(trynext.InputError, match="could not be explained"):
        trynext.explain(model, X.drop(columns="plan"), y)


def test_a_fitted_model_may_know_classes_that_the_rows_lack():
    X, _ = table()
    labels = pd.cut(X["strong"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"]).astype(str)
    model, some = encoded(LogisticRegression()).fit(X, labels), labels != "low"
    explanation = trynext.explain(model, X[some], labels[some])
    assert explanation.score.value == pytest.approx(model.score(X[some], labels[some]))
    with pytest.raises(trynext.InputError, match="knows only"):
        trynext.explain(model, X, labels.replace("low", "other"))


def test_columns_that_cover_for_each_other_are_shuffled_together():
    X, y = table()
    X = X.assign(twin=X["strong"] * 100, tier=X["plan"].str.upper())
    explanation = trynext.explain("linear", X, y, cv=3, n_jobs=1)
    assert explanation.groups["columns"].tolist() == [["strong", "twin"], ["plan", "tier"]]
    assert explanation.groups["loss"][0] > 3 * losses(explanation)["strong"]
    leader = next(name for name in explanation.importance["column"] if name in ("strong", "twin"))
    assert explanation.summary.startswith(f'The model relies most on "{leader}" (with 1 related column)')


def test_effects_are_partial_dependence_in_the_columns_own_units():
    X, y = table(250)
    X["strong"] = 1_000 + 50 * X["strong"]
    model = encoded(RandomForestRegressor(5, random_state=0)).fit(X, y)
    effects = trynext.explain(model, X, y).effects
    grid = {"strong": effects["strong"]["value"].to_numpy()}
    theirs = partial_dependence(model, X, ["strong"], custom_values=grid)["average"][0]
    assert effects["strong"]["prediction"].to_numpy() == pytest.approx(theirs)
    for plan, prediction in effects["plan"].itertuples(index=False):
        assert prediction == pytest.approx(model.predict(X.assign(plan=plan)).mean())


def test_dates_texts_gaps_and_many_classes():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 700, 300), "D")
    texts = pd.Series([" ".join(rng.choice(["urgent", *(f"word{at}" for at in range(9))], 4)) for _ in days])
    X = pd.DataFrame({"day": days.where(rng.random(300) > 0.05), "note": texts})
    y = np.where(texts.str.contains("urgent"), "fast", np.where(days.year == 2020, "old", "new"))
    explanation = trynext.explain("linear", X, y, cv=3, n_jobs=1)
    day, note = (explanation.effects[name].groupby("class") for name in ("day", "note"))
    old = day.get_group("old").dropna()
    assert old["value"].is_monotonic_increasing
    assert old["prediction"].iloc[0] > old["prediction"].iloc[-1] + 0.3
    assert note.get_group("fast")["value"].iloc[0] == "urgent"
    first = explanation.reasons(int(np.argmax(y == "fast"))).iloc[0]
    assert (first["column"], first["class"], first["words"].split(",")[0]) == ("note", "fast", "urgent")
    assert json.dumps(explanation.to_dict(), allow_nan=False)
    assert "Effect of day" in explanation._repr_html_()


def test_a_list_of_texts():
    texts = [f"{word} film number {at % 40}" for at, word in enumerate(["great", "dull"] * 50)]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    explanation = trynext.explain(model, texts, [1, 0] * 50, cv=2, n_jobs=1)
    assert set(explanation.effects[0]["value"][:2]) == {"great", "dull"}
    assert explanation.reasons(["a great film"])["words"][0].startswith("great")


@pytest.mark.parametrize("column", ["note", 1])
def test_a_vectorizer_beside_numbers_runs_once_and_mixes_as_the_raw_rows_do(column):
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(["late", "fine", "lost", "kind", "slow"], 3)) for _ in range(60)]
    X = pd.DataFrame({"size": rng.normal(size=60), "note": notes})
    prepared = make_column_transformer((TfidfVectorizer(), column), (StandardScaler(), ["size"]), sparse_threshold=1)
    model = make_pipeline(prepared, Ridge()).fit(X, X["size"] + X["note"].str.count("late"))
    mixer, rows = Mixer(model, X), np.arange(60)
    mixes = Mixes.swapping(rows, rows[::-1], np.eye(2, dtype=bool), rows % 2)
    assert mixer.rest is model[-1]
    [answers] = mixer.ask(mixes, lambda rest, table, _: rest.predict(table))
    np.testing.assert_allclose(answers, model.predict(mixer.as_given(mixes)))


def test_of_a_wide_sparse_table_the_columns_that_matter_are_measured():
    X = sparse.random(300, 900, density=0.1, random_state=0, format="csr")
    model = Ridge().fit(X, y := X[:, [5, 777]] @ np.array([2.0, 1.0]))
    explanation = trynext.explain(model, X, y)
    assert explanation.importance["column"][:2].tolist() == [5, 777]
    assert "only the 200" in explanation.notes[0]


def test_a_forecaster_is_explained_by_its_other_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(150), "offer": rng.normal(size=150), "noise": rng.normal(size=150)})
    model = trynext.Forecaster(Ridge(), time="day")
    explanation = trynext.explain(model, X, 3 * X["offer"] + np.sin(X["day"]), time="day", cv=2, n_jobs=1)
    assert explanation.importance["column"].tolist() == ["offer", "noise"]
    assert "target's past" in explanation.notes[0]


def test_an_overfitted_model_names_the_columns_that_do_not_hold_up():
    X, y = table(600)
    y += np.random.default_rng(5).normal(0, 2, 600)
    deep, line = (trynext.explain(encoded(each), X, y, n_jobs=1) for each in (DecisionTreeRegressor(), Ridge()))
    assert "noise" in deep.not_holding_up["column"].tolist()
    assert not {"strong", "plan"} & set(deep.not_holding_up["column"])
    assert line.not_holding_up.empty


def test_sampled_reasons_are_near_the_exact_shapley_values():
    X = table(100)[0].drop(columns="plan")
    model = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, y := X["strong"] * (2 + X["weak"]))
    row, exact = X.iloc[0] + 1.5, pd.Series(0.0, X.columns)
    for order in permutations(X.columns):
        means = [model.predict(X.assign(**row[list(order[:known])])).mean() for known in range(4)]
        exact[list(order)] += np.diff(means) / 6
    found = trynext.explain(model, X, y).reasons(row).set_index("column")
    assert found["contribution"][X.columns].to_numpy() == pytest.approx(exact.to_numpy(), abs=0.2)
    assert found["baseline"].iloc[0] == pytest.approx(model.predict(X).mean())


def booster(library, name, **settings):
    return getattr(pytest.importorskip(library), name)(n_estimators=8, **settings)


OWN = {
    "line": (Ridge, 0),
    "log link": (PoissonRegressor, 0),
    "margin": (LinearSVC, 2),
    "logistic": (LogisticRegression, 2),
    "softmax": (LogisticRegression, 3),
    "lightgbm": (lambda: booster("lightgbm", "LGBMClassifier", verbose=-1, n_jobs=1), 3),
    "xgboost": (lambda: booster("xgboost", "XGBClassifier", n_jobs=1), 2),
    "catboost": (lambda: booster("catboost", "CatBoostRegressor", verbose=0, allow_writing_files=False), 0),
}


@pytest.mark.parametrize("name", OWN)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_lines_and_boosters_give_their_own_contributions(name, monkeypatch):
    (make, classes), (X, y) = OWN[name], table(200)
    y = pd.qcut(y, classes, labels=False) if classes else y - y.min()
    model = encoded(make()).fit(X, y)
    monkeypatch.setattr(contributions, "_sampled", lambda *_: pytest.fail("sampled"))
    found = trynext.explain(model, X, y).reasons(X["strong"].add(X["weak"] / 3).nlargest(3).index.to_list())
    assert found["column"][0] == "strong"
    assert found["contribution"][0] > 0
    # The baseline is worked out as what the contributions leave, so it is the same for all rows only if they add up.
    assert np.ptp(found["baseline"]) < 1e-4


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_trees_with_linear_leaves_have_reasons_too():
    X, y = table(200)
    model = encoded(booster("lightgbm", "LGBMRegressor", linear_tree=True, verbose=-1, n_jobs=1)).fit(X, y)
    assert trynext.explain(model, X, y).reasons([X["strong"].idxmax()])["column"][0] == "strong"


def test_rows_are_positions_in_the_users_table_or_new_rows():
    X, y = table(60)
    explanation = trynext.explain("linear", X, y.mask(y.index == 0), cv=2, n_jobs=1)
    by_position, as_rows = explanation.reasons([5, 9]), explanation.reasons(X.iloc[[5, 9], ::-1])
    pd.testing.assert_frame_equal(by_position, as_rows)
    assert explanation.reasons(slice(5, 7), n=1)["row"].tolist() == [5, 6]
    for wrong in (0, 60, [], X[["weak"]]):
        with pytest.raises(trynext.InputError):
            explanation.reasons(wrong)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_mixed_rows_keep_the_form_of_the_table(form):
    X = form(np.arange(6).reshape(3, 2))
    found = mixed(X, np.arange(2), Mixes.swapping(np.array([0, 1]), np.array([2, 2]), np.eye(2), np.array([0, 1])))
    assert type(found) is type(X)
    assert as_frame(found.toarray() if sparse.issparse(X) else found).to_numpy().tolist() == [[4, 1], [2, 5]]


def test_a_diagnosis_sets_the_models_columns_beside_the_audits():
    X, y = table(120)
    diagnosis = trynext.diagnose("linear", X[["strong", "weak"]], X["strong"] + X["weak"] ** 2 + y / 20, cv=2, n_jobs=1)
    assert diagnosis.to_dict()["explanation"]["importance"][0]["column"] == "strong"
    assert "weak" in diagnosis.audit.strongest_columns
    assert 'also signal in "weak"' in " ".join(repr(diagnosis).split())


def test_the_command_explains_a_named_model_and_a_saved_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = table(100)
    X.assign(y=y).to_csv("rows.csv", index=False)
    trynext.save_model(encoded(Ridge()).fit(X, y), "model.skops", columns=X)
    for model, held_out in (("linear", True), ("model.skops", False)):
        assert (
            run(["explain", "rows.csv", "--target", "y", "--model", model, "--row", "3", "--jobs", "1", "--json"]) == 0
        )
        found = json.loads(capsys.readouterr().out)
        assert (found["importance"][0]["column"], found["held_out"]) == ("strong", held_out)
        assert {line["row"] for line in found["row_reasons"]} == {3}
