"""Every named model takes a table as it is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import trynext
from trynext.engine.setup import set_up
from trynext.models.named import NAMES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(rows, seed):
    rng = np.random.default_rng(seed)
    size, kind = rng.normal(500, 100, rows), rng.choice(["flat", "house", "barn"], rows)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.05, np.nan, size),
            "kind": kind,
            "sold": (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")).astype(str),
            "remark": [" ".join(rng.choice(["near", "old", "park", "quiet", "road"], 4)) for _ in range(rows)],
        }
    )
    return X, size / 100 + 3 * (kind == "house")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("classify", [False, True])
def test_a_named_model_learns_from_numbers_words_dates_and_gaps(name, classify):
    (X, y), (new, truth) = table(240, 0), table(100, 1)
    y, truth = (np.where(each > 7, "dear", "cheap") if classify else each for each in (y, truth))
    assert trynext.model(name).fit(X, y).score(new, truth) > (0.8 if classify else 0.3)


def test_new_rows_match_by_name_and_may_hold_new_categories():
    X, y = table(100, 0)
    model = trynext.model("linear").fit(X, y)
    np.testing.assert_allclose(model.predict(X[X.columns[::-1]]), model.predict(X))
    np.testing.assert_allclose(model.predict(pl.from_pandas(X)), model.predict(X))
    assert np.isfinite(model.predict(X.assign(kind="castle"))).all()
    with pytest.raises(trynext.InputError, match="needs the column size"):
        model.predict(X.drop(columns="size"))


def test_theta_is_in_the_columns_own_units():
    X = np.random.default_rng(0).normal([2_000, 3], [500, 1], (50, 2))
    y = X @ [140, -9_000] + 90_000 + np.sin(X[:, 0])
    exact = LinearRegression().fit(X, y)
    np.testing.assert_allclose(trynext.model("linear", alpha=0).fit(X, y).theta_, [exact.intercept_, *exact.coef_])


def test_sparse_input_stays_sparse():
    assert sparse.issparse(trynext.Columns().fit_transform(sparse.random(50, 100_000, density=1e-4, random_state=0)))


def test_a_category_of_many_levels_does_not_see_its_own_rows_target():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"shop": [f"s{each}" for each in rng.integers(300, size=600)]}), rng.normal(size=600)
    assert abs(np.corrcoef(trynext.Columns().fit_transform(X, y)[:, -1], y)[0, 1]) < 0.2


def test_a_wrong_name_or_setting_suggests_the_right_one():
    with pytest.raises(trynext.InputError, match='Did you mean "forest"'):
        trynext.model("forrest")
    with pytest.raises(trynext.InputError, match='Did you mean "max_depth"'):
        trynext.model("tree", max_dept=2).fit(*table(20, 0))


@pytest.mark.parametrize("setting", ["alpha", "named__alpha"])
def test_a_named_model_at_the_end_of_a_pipeline_shows_its_settings(setting):
    rng = np.random.default_rng(0)
    X, y, options = rng.normal(size=(40, 2)), rng.normal(size=40), {"param_range": [0.1, 30], "cv": KFold(3)}
    mine = make_pipeline(PolynomialFeatures(3, include_bias=False), trynext.model("linear", task="regression"))
    plain = make_pipeline(PolynomialFeatures(3, include_bias=False), StandardScaler(), Ridge())
    _, expected = validation_curve(plain, X, y, param_name="ridge__alpha", **options)
    assert trynext.validation_curve(mine, X, y, param_name=setting, scoring="r2", **options).test == pytest.approx(
        expected
    )


@pytest.mark.filterwarnings("error")
def test_either_spelling_of_the_logistic_penalty_works_with_no_warning():
    X, y = table(80, 0)
    by_c, by_alpha, free = (trynext.model("linear", **each).fit(X, y > 7) for each in ({"C": 0.1}, {"alpha": 10}, {}))
    np.testing.assert_allclose(by_c.coef_, by_alpha.coef_)
    assert np.abs(by_c.coef_).sum() < 0.7 * np.abs(free.coef_).sum()


def test_numbers_among_objects_may_have_pandas_gaps():
    values = pd.DataFrame({"a": [1.5, None, 2.0] * 9})
    objects = values.astype(object).mask(values.isna(), pd.NA)
    np.testing.assert_array_equal(trynext.Columns().fit_transform(objects), trynext.Columns().fit_transform(values))


@pytest.mark.parametrize(
    "around", [lambda named: named, trynext.Augmented, lambda named: make_pipeline(FunctionTransformer(), named)]
)
def test_a_named_model_keeps_to_the_task_and_sees_neither_ignored_columns_nor_the_weights(around):
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    X = pd.DataFrame({"fair": y + rng.normal(size=90), "leak": y, "weight": y + 1})
    named = trynext.model("linear", ignore=["leak"], alpha=1e-9)
    estimator, _ = set_up(around(named), X, y, task="regression", sample_weight="weight")
    assert estimator.fit(X, y).predict(X) == pytest.approx(LinearRegression().fit(X[["fair"]], y).predict(X[["fair"]]))
    assert named.get_params() == {"name": "linear", "task": None, "ignore": ["leak"], "alpha": 1e-9}
