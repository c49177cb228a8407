"""What a model misses: planted patterns are named, in order and at their true size, and become a step."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.advice.diagnose.missed import missed_by
from trynext.advice.remedies.terms import with_terms
from trynext.advice.search.baseline import trivial_baseline
from trynext.advice.search.remedy import Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.missed import what_is_missed
from trynext.engine.run import run
from trynext.engine.sampling import left_out
from trynext.engine.trial import Trial
from trynext.introspection.links import link_of
from trynext.models import Columns, Powers, Terms
from trynext.problem.problem import Problem

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (500, 5)), columns=["size", "age", "dose", "floor", "noise"])
NOISE = RNG.normal(size=500)
PARTS = {"curve": 4 * X["size"] ** 2, "interaction": 2.4 * X.age * X.dose, "unused": 0.9 * X.floor}
PRICE = (X["size"] + sum(PARTS.values()) + 0.3 * NOISE).rename("price")


def without_floor():
    return make_column_transformer((StandardScaler(), ["size", "age", "dose", "noise"]))


@pytest.fixture(scope="module")
def diagnosis():
    return trynext.diagnose(make_pipeline(without_floor(), Ridge()), X, PRICE, keep_model=True, cv=3, n_jobs=1)


def test_each_pattern_is_named_with_the_gain_of_its_true_feature(diagnosis):
    missed = diagnosis.missed
    assert list(missed["pattern"]) == list(PARTS)
    assert [set(each) for each in missed["columns"]] == [{"size"}, {"age", "dose"}, {"floor"}]
    given = X.drop(columns="floor").assign(**PARTS)
    scores = [cross_val_score(Ridge(), given.iloc[:, :width], PRICE).mean() for width in (4, 5, 6, 7)]
    np.testing.assert_allclose(missed["gain"], np.diff(scores), atol=0.04)
    assert missed["share"].sum() == pytest.approx(1, abs=0.1)


def test_the_report_has_a_sentence_and_a_chart_in_the_units_of_the_table(diagnosis):
    assert "With size, price falls and then rises" in " ".join(str(diagnosis).split())
    _, corrected, actual = diagnosis.patterns.pieces[0].chart.marks
    truth = actual.x + 4 * actual.x**2
    assert np.abs(corrected.y - truth).mean() < 0.2
    assert json.loads(json.dumps(diagnosis.to_dict()))["missed"][2]["columns"] == ["floor"]


def test_the_step_keeps_the_model_and_its_code_scores_as_reported(diagnosis):
    step = next(each for each in diagnosis.steps if each.topic == "readable terms")
    assert step.keeps_model
    assert "floor, which your model leaves out" in step.title
    scope = {}
    exec(step.code, scope)
    folds = [(fold.train, fold.test) for fold in diagnosis.problem.folds]
    assert cross_val_score(scope["model"], X, PRICE, cv=folds).mean() == pytest.approx(step.score.value)
    written = scope["terms"](X)
    assert written.shape[1] <= 10
    assert Ridge().fit(X.join(written), PRICE).score(X.join(written), PRICE) > 0.95


def compared(own, better, y, link, **options):
    problem = Problem.of(X, y, cv=3, n_jobs=1, **options)
    outcomes = run(problem, [Trial(own), Trial(better)], "").values()
    return what_is_missed(*map(OutOfFold.of, outcomes), "the rival", link=link).table()


def test_a_model_that_only_overfits_or_is_held_back_misses_no_pattern():
    y = X["size"] + X.age + 0.5 * NOISE
    assert compared(DecisionTreeRegressor(random_state=0), Ridge(), y, None).empty
    assert compared(Ridge(1e3), Ridge(), y, "identity").empty


@pytest.mark.parametrize("edges", [[0], [-0.4, 0.4]])
def test_an_interaction_is_named_for_classes(edges):
    y = np.digitize(3 * X.age * X.dose + 0.3 * NOISE, edges)
    missed = compared(LogisticRegression(), make_pipeline(Powers(), LogisticRegression()), y, "softmax")
    assert (set(missed["columns"][0]), missed["pattern"][0]) == ({"age", "dose"}, "interaction")


def test_a_curve_is_named_for_counts():
    y = np.random.default_rng(1).poisson(np.exp(1 + X.age + 1.5 * X["size"] ** 2))
    line = PoissonRegressor(alpha=1e-3)
    missed = compared(line, make_pipeline(Powers(), line), y, link_of(line), scoring="poisson")
    assert list(missed["columns"]) == [["size"]]


def test_columns_that_any_code_drops_are_unused():
    problem = Problem.of(X, PRICE)
    assert left_out(problem, [FunctionTransformer(lambda rows: rows[["size", "age"]])]) == ["dose", "floor", "noise"]
    assert left_out(problem, [StandardScaler()]) == []
    assert left_out(Problem.of(X.to_numpy(), PRICE), [make_column_transformer(("passthrough", [0, 1, 2, 4]))]) == [3]


@pytest.mark.parametrize(
    "read",
    [
        lambda rows: rows[["size", "age"]].shift(1),
        lambda rows: rows[["size", "age"]].astype(str).add(" units"),
        lambda rows: rows[["size", "age"]] - rows[["size", "age"]].mean(),
    ],
)
def test_unused_columns_are_found_where_rows_affect_each_other_or_are_no_numbers(read):
    assert left_out(Problem.of(X, PRICE), [FunctionTransformer(read)]) == ["dose", "floor", "noise"]


def test_the_columns_of_a_wide_table_are_not_blanked_one_by_one():
    wide, calls = pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 50))).add_prefix("x"), []
    read = FunctionTransformer(lambda rows: calls.append(len(rows)) or rows.drop(columns="x7"))
    assert left_out(Problem.of(wide, PRICE), [read]) == ["x7"]
    assert len(calls) < 10


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        GridSearchCV(make_pipeline(Columns(), Ridge()), {"ridge__alpha": [1]}, cv=2),
        TransformedTargetRegressor(make_pipeline(without_floor(), Ridge()), transformer=StandardScaler()),
    ],
)
def test_the_terms_reach_the_model_inside_any_wrapper(model):
    assert with_terms(model, Terms(unused=["floor"])).fit(X[:400], PRICE[:400]).score(X[400:], PRICE[400:]) > 0.9


def test_a_pattern_is_named_from_the_folds_that_the_better_model_ran_on():
    problem, folds = Problem.of(X, PRICE, n_jobs=1), (3, 4)
    own, better = run(problem, [Trial(Ridge()), Trial(make_pipeline(Powers(), Ridge()), folds=folds)]).values()
    search = Search(own, trivial_baseline(problem))
    remedy = Remedy("change_model", "Add powers", better.trial.estimator, "powers")
    search.confirmed[remedy] = attempt = Attempt(remedy, better, own.on(folds))
    missed = missed_by(search, [attempt]).table()
    assert [set(each) for each in missed["columns"]] == [{"size"}, {"age", "dose"}]
    assert missed["share"].sum() == pytest.approx(1, abs=0.15)
