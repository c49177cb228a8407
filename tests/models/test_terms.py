"""`Terms` finds planted features, adds none to noise, and is written out as code that gives the same columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import trynext
from trynext.codegen.terms import function_for
from trynext.errors import InputError
from trynext.introspection.inputs import unused_columns
from trynext.models import Columns, Terms

ROWS = 900
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (ROWS, 4)), columns=["a", "b", "c", "d"]).assign(
    plan=RNG.choice(["free", 'the "pro"', "team"], ROWS),
    region=RNG.choice(["north", "south", None], ROWS),
    shop=RNG.choice([f"s{n}" for n in range(150)], ROWS),
    when=pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 9_000, ROWS), "h"),
)
X.loc[::40, "d"] = np.nan
NOISE = RNG.normal(size=ROWS)
PLANTED = {
    "curve": ((X.a - 3).abs(), {"a"}),
    "product": ((X.a - 3) * (X.b - 3), {"a", "b"}),
    "slopes": (X.d.fillna(3) * (X.plan == "team"), {"d", "plan"}),
    "cross": ((X.plan == "free") ^ (X.region == "north"), {"plan", "region"}),
    "arithmetic": ((np.log(X.a * X.b / X.c) - 1).abs(), {"a", "b", "c"}),
    "aggregate": ((X.c - X.groupby("shop").c.transform("mean")).abs(), {"c", "shop"}),
    "hour": ((X.when.dt.hour - 12).abs(), {"when"}),
}


def target(name):
    values = PLANTED[name][0].astype(float)
    return values / values.std() + 0.3 * NOISE


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_term_is_found_and_its_code_and_its_saved_model_give_the_same_column(name, tmp_path):
    model = make_pipeline(Terms(most=2, passthrough=False), LinearRegression()).fit(X, target(name))
    terms = model[0]
    assert PLANTED[name][1] in [set(term.columns) for term in terms.terms_]
    new = X.tail(200).assign(plan=lambda rows: rows.plan.mask(rows.a > 4.5, "unseen"), b=lambda rows: 2 * rows.b)
    scope = {}
    exec(function_for(terms), scope)
    pd.testing.assert_frame_equal(scope["terms"](new).reset_index(drop=True), terms.transform(new))
    trynext.save_model(model, tmp_path / "model.skops")
    np.testing.assert_allclose(trynext.load_model(tmp_path / "model.skops").predict(new), model.predict(new))


@pytest.mark.parametrize(
    "y", [X.a - X.b + NOISE, X.a + NOISE > 3, X.a + X.a * NOISE**3], ids=["line", "classes", "wild"]
)
def test_it_adds_nothing_where_a_line_is_right(y):
    assert Terms().fit(X, y).names() == []


def test_a_log_link_needs_no_terms_for_effects_that_multiply():
    counts = np.random.default_rng(1).poisson(np.exp(0.5 * X.a + 0.4 * X.b))
    assert Terms(link="log").fit(X, counts).names() == []
    assert Terms(link="identity").fit(X, counts).names()


def test_two_columns_serve_three_classes():
    rings = np.digitize((X.a - 3).abs() + 0.1 * NOISE, [0.7, 1.4])
    model = make_pipeline(Terms(most=2), LogisticRegression())
    assert cross_val_score(model, X[["a", "b"]].to_numpy(), rings, cv=2).mean() > 0.85


def test_ignored_columns_take_no_part_and_an_unused_one_is_needed_again():
    y = X.a + 0.1 * NOISE
    assert Terms(ignore=["a"], unused=["a"]).fit(X, y).names() == []
    model = make_pipeline(Terms(unused=["a", "b"]), Columns(ignore=["a", "b"]), LinearRegression()).fit(X, y)
    assert model.score(X, y) > 0.95
    assert unused_columns(model) == {"b"}
    with pytest.raises(InputError, match='needs the column "a"'):
        model.predict(X.drop(columns="a"))


def test_a_polars_frame_gives_the_same_terms():
    numbers = X[["a", "b", "c"]]
    given = Terms().fit_transform(pl.DataFrame(numbers.to_dict("list")), target("product"))
    pd.testing.assert_frame_equal(given, Terms().fit_transform(numbers, target("product")))
