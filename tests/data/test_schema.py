"""Every command reads a column as the schema says."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import trynext
from trynext.data.convert import to_labels, to_numbers, to_texts, to_times
from trynext.data.schema import ColumnSchema, kind_of, obvious_numbers
from trynext.errors import InputError
from trynext.tasks.fields import Fields

ROWS = 600
KINDS = {
    "price": "number",
    "shop_id": "number",
    "worded_shop_id": "category",
    "sold": "date",
    "written": "date",
    "remark": "text",
    "receipt": "id",
    "country": "constant",
}


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    shops, days = rng.integers(8, size=ROWS), rng.integers(400, size=(2, ROWS))
    sold, written = (pd.Timestamp("2023-01-01") + pd.to_timedelta(each, unit="D") for each in days)
    columns = {
        "price": rng.normal(size=ROWS),
        "shop_id": shops + 100,
        "worded_shop_id": [f"shop-{letter}" for letter in np.array(list("abcdefgh"))[shops]],
        "sold": sold,
        "written": written.strftime("%d/%m/%Y"),
        "remark": [f"asked about order {row} today" for row in range(ROWS)],
        "receipt": [f"R{row}x" for row in range(ROWS)],
        "country": "NZ",
    }
    return pd.DataFrame(columns).assign(y=columns["price"] + days[1] / 100 + rng.normal(0, 0.1, ROWS))


@pytest.fixture(scope="module")
def X(sales):
    return sales.drop(columns="y")


def test_the_schema_and_columns_agree(X):
    assert {name: kind_of(column) for name, column in X.items()} == KINDS
    assert trynext.Columns().fit(X).kinds_ == KINDS


def test_a_stream_reads_the_same_kinds_and_keeps_what_may_yet_vary(sales):
    model = list(trynext.stream([sales], "y"))[-1].model
    assert model.encoder_.kinds == KINDS | {"receipt": "category", "country": "category"}


def test_tasks_without_a_target_read_the_same_kinds_and_say_what_they_leave_out(X):
    fields = Fields.of(X)
    assert fields.left_out == {"shop_id": "an id", "remark": "free text", "receipt": "an id", "country": "constant"}
    assert {each.name: each.kind for each in fields.used} == {
        name: kind for name, kind in KINDS.items() if name not in fields.left_out
    }
    assert "Left out as an id: shop_id and receipt." in trynext.cluster(X, 2).notes


@pytest.mark.parametrize("partitions", [1, 2])
def test_map_reduce_reads_the_same_kinds_and_says_what_it_leaves_out(sales, X, partitions, tmp_path):
    result = trynext.map_reduce(dd.from_pandas(sales, npartitions=partitions), "y", time=False, n_jobs=1)
    shops = [f"worded_shop_id is shop-{letter}" for letter in "abcdefgh"]
    assert result.features == ["price", "shop_id", *shops, "sold", "written", "country is NZ"]
    assert result.warnings == ['Left out "remark", which is free text.', 'Left out "receipt", which is an id.']
    assert result.coef[result.features.index("written")] == pytest.approx(1 / 100, rel=0.05)
    # These dates alone could be month first, so the saved model must remember the order.
    early = X[X["written"].str[:2].astype(int) <= 12].drop(columns=["remark", "receipt"])
    trynext.save_model(result.model, tmp_path / "model.skops")
    predicted = trynext.load_model(tmp_path / "model.skops").predict(early)
    np.testing.assert_allclose(predicted, sales["y"][early.index], atol=0.5)


def test_kinds_survive_saving(sales, X, tmp_path):
    models = [
        make_pipeline(trynext.Columns(), Ridge()).fit(X, sales["y"]),
        list(trynext.stream([sales], "y"))[-1].model,
        trynext.cluster(X, 2).model,
    ]
    for model in models:
        trynext.save_model(model, tmp_path / "model.skops")
        np.testing.assert_array_equal(trynext.load_model(tmp_path / "model.skops").predict(X), model.predict(X))


def test_an_id_of_many_individuals_helps_prediction_but_not_distances():
    schema = ColumnSchema(pd.Series([f"c{row % 50}" for row in range(200)], name="customer_id"))
    assert (schema.kind, schema.left_out_of_prediction, schema.left_out_of_distances) == ("category", None, "an id")


def test_the_shortcut_for_numbers_never_contradicts_the_schema():
    rng = np.random.default_rng(0)
    values = [rng.normal(size=300), rng.integers(3, size=300), np.arange(300), np.ones(300), [1.5, np.nan] * 150]
    frame = pd.DataFrame({f"{n}{end}": each for n, each in enumerate(values) for end in ("", "_id", "_no")})
    schemas = [ColumnSchema(frame[name]) for name in obvious_numbers(frame)]
    assert {(each.kind, each.left_out_of_distances) for each in schemas} == {("number", None)}


@pytest.mark.parametrize(
    "cells",
    [
        [2, None],
        pd.array([2, None]),
        pd.Categorical([2, None]),
        [Decimal(2), pd.NA],
        ["2.0", None],
        pd.to_timedelta(["48h", None]),
        pd.to_datetime(["1970-01-03", None]),
    ],
)
def test_numbers_are_read_from_any_dtype(cells):
    np.testing.assert_array_equal(to_numbers(pd.Series(cells)), [2, np.nan])


def test_a_cell_of_another_kind_is_named_unless_it_is_coerced():
    column = pd.Series(["1", None, "soon"], name="wait")
    np.testing.assert_array_equal(to_numbers(column, coerce=True), [1, np.nan, np.nan])
    with pytest.raises(InputError, match='"wait" is read as numbers, but row 2 has "soon"'):
        to_numbers(column)
    with pytest.raises(InputError, match='"wait" is read as dates, but row 0 has "1"'):
        to_times(column, "ymd", coerce=False)


def test_labels_and_texts_do_not_depend_on_the_dtype():
    for cells in ([1.0, None, 2.0], [" 1", None, "2"], pd.array([1, None, 2])):
        codes, labels = to_labels(pd.Series(cells))
        assert labels[codes].tolist() == ["1", "", "2"]
    for dtype in (object, "string", "category"):
        assert to_texts(pd.Series(["a", None], dtype=dtype)).tolist() == ["a", ""]
