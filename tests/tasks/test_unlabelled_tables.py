"""What `cluster`, `reduce` and `anomalies` do alike with a user's table."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import trynext
from trynext.cli.app import run
from trynext.errors import InputError
from trynext.tasks.quantiles import SortedColumns, distinct_rows

# Each call, what it gives for the fitted rows, and the method that gives the same for new ones.
CALLS = {
    "cluster": (partial(trynext.cluster, max_k=5), "labels", "predict"),
    "reduce": (trynext.reduce, "transformed", "transform"),
    "anomalies": (trynext.anomalies, "scores", "score_samples"),
}
each_call = pytest.mark.parametrize(("call", "fitted", "apply"), CALLS.values(), ids=CALLS)
GROUP = np.arange(120) % 3


def customers():
    """Three groups, in every kind of column, with gaps."""
    rng = np.random.default_rng(0)
    columns = {
        "customer_id": np.arange(120),
        "spend": rng.normal(np.array([100, 500, 900])[GROUP], 20).round(2),
        "age": rng.normal(np.array([25, 65, 45])[GROUP], 2).round(1),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * GROUP + rng.integers(60, size=120), unit="D"),
        "plan": np.array(["basic", "plus", "pro"])[GROUP],
        "member": rng.random(120) < 0.5,
        "remark": [f"called us about order {row}" for row in range(120)],
        "country": "NZ",
        "empty": np.nan,
    }
    frame = pd.DataFrame(columns)
    for start, name in enumerate(["spend", "age", "joined", "plan"]):
        frame[name] = frame[name].mask(frame.index % 13 == start)
    return frame


def test_clusters_of_a_mixed_table_are_described_in_its_own_units():
    frame = customers()
    result = trynext.cluster(frame)
    assert adjusted_rand_score(GROUP, result.labels) == 1
    profiles = result.profiles.set_index("plan")
    assert profiles["spend"].to_dict() == pytest.approx(
        frame.groupby(GROUP)["spend"].mean().set_axis(["basic", "plus", "pro"]).to_dict()
    )
    assert profiles["joined"]["pro"].year == 2022
    assert "plan is pro (100% against" in result.descriptions[profiles["cluster"]["pro"]]
    assert {"Left out as an id: customer_id.", "Left out as free text: remark."} <= set(result.notes)


def test_all_components_rebuild_a_mixed_table():
    frame = customers()
    result = trynext.reduce(frame, 1)
    whole, used = frame.drop(columns="empty").dropna().index, ["spend", "age", "joined", "plan", "country"]
    rebuilt = result.inverse_transform(result.transformed)
    pd.testing.assert_frame_equal(rebuilt.loc[whole, used], frame.loc[whole, used], check_dtype=False)


def test_durations_periods_and_lists_are_read():
    days = np.arange(12) ** 2
    frame = pd.DataFrame({"wait": pd.to_timedelta(days, unit="D"), "tags": [["a"], ["a", "b"]] * 6})
    frame["month"] = pd.period_range("2024-01", periods=12, freq="M")
    result = trynext.reduce(frame, 1)
    rebuilt = result.inverse_transform(result.transformed)
    assert rebuilt["wait"].to_numpy() == pytest.approx(days, abs=1e-6)
    assert rebuilt["month"].dt.month.tolist() == list(range(1, 13))
    assert rebuilt["tags"][1] == "['a', 'b']"
    assert frame["wait"].dtype.kind == "m"


@each_call
def test_the_index_the_library_and_the_order_of_columns_change_nothing(call, fitted, apply):
    frame = customers()
    result = call(frame)
    expected = pytest.approx(getattr(result, fitted))
    assert getattr(call(frame.set_axis(GROUP)), fitted) == expected
    assert getattr(call(pl.from_pandas(frame)), fitted) == expected
    assert getattr(result, apply)(frame.iloc[:, ::-1]) == expected
    assert len(getattr(result, apply)(frame[:0])) == 0
    with pytest.raises(InputError, match='no column "age"'):
        getattr(result, apply)(frame.drop(columns="age"))
    with pytest.raises(InputError, match='row 0 has "old"'):
        getattr(result, apply)(frame.assign(age="old"))


@each_call
def test_an_array_with_gaps_and_infinities_is_left_as_it_was(call, fitted, apply):
    points = customers()[["spend", "age"]].to_numpy(copy=True)
    points[5, 0], points[6] = np.inf, np.nan
    before = points.copy()
    result = call(points)
    assert np.isfinite(getattr(result, fitted)).all()
    np.testing.assert_array_equal(points, before)
    with pytest.raises(InputError, match="have 1 column"):
        getattr(result, apply)(points[:, :1])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "X",
    [
        np.arange(10) ** 2 / 7,
        pd.DataFrame({"plan": list("aabbbccccc"), "member": [True, False] * 5}),
        np.random.default_rng(0).normal(size=(10, 40)),
        pd.DataFrame({"once": [1.5] + [0] * 11, "seldom": [2.5, 3.5] + [None] * 10}),
    ],
    ids=["one column", "categories", "wide", "nearly constant"],
)
def test_the_smallest_tables_give_a_whole_result(name, X):
    result = CALLS[name][0](X)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"] == len(X)
    assert f"{len(X)} rows" in repr(result)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (customers()[:2], "2 rows, which is too few"),
        (customers()[:0], "0 rows, which is too few"),
        (customers()[["customer_id", "remark", "country", "empty"]], 'No column can be used: "customer_id" is an id'),
        (customers()[[]], "No column can be used"),
        (customers()[["age", "age"]], 'Two columns are named "age"'),
        (np.arange(20) * 1j, "complex numbers"),
        (np.zeros((20, 4, 4)), "3 dimensions"),
    ],
)
def test_an_unusable_table_gets_one_clear_message(name, X, message):
    with pytest.raises(InputError, match=message):
        CALLS[name][0](X)


@pytest.mark.parametrize("name", ["cluster", "anomalies"])
def test_a_sparse_matrix_is_used_if_narrow_and_refused_if_wide(name):
    call, fitted, _ = CALLS[name]
    narrow = sparse.random_array((40, 3), density=0.6, random_state=0)
    assert getattr(call(narrow), fitted) == pytest.approx(getattr(call(narrow.toarray()), fitted))
    with pytest.raises(InputError, match=r"Shrink it first with trynext\.reduce"):
        call(sparse.eye_array(100_000))


@pytest.mark.parametrize(
    ("arguments", "written", "added"),
    [
        ("cluster --max-k 5", "clusters.csv", ["cluster"]),
        ("reduce --components 2 --reconstruct", "components.csv", ["PC1", "PC2"]),
        ("anomalies --top 4", "anomalies.csv", ["anomaly_score", "flagged", "reason"]),
    ],
)
def test_results_go_beside_the_rows_and_predict_repeats_them(arguments, written, added, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    customers().to_csv("rows.csv", index=False)
    assert run([*arguments.split(), "rows.csv", "--drop", "member", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 120
    assert "<svg" in (tmp_path / "trynext-out/report.html").read_text(encoding="utf-8")
    beside = pd.read_csv(f"trynext-out/{written}")
    pd.testing.assert_frame_equal(beside.drop(columns=added), pd.read_csv("rows.csv"))

    customers()[::-1].drop(columns=["member", "remark"]).to_csv("new.csv", index=False)
    assert run(["predict", "trynext-out/model.skops", "new.csv"]) == 0
    predicted = pd.read_csv("trynext-out/predictions.csv")[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(predicted[added], beside[added])


def test_dates_as_text_are_all_read_in_the_same_order():
    days = pd.date_range("2024-01-01", periods=60).repeat(2)
    dated = pd.DataFrame({"day": days, "x": np.cos(np.arange(120))})
    written = dated.assign(day=days.strftime("%d/%m/%Y"))
    result, expected = trynext.reduce(written), trynext.reduce(dated).transformed
    assert result.transformed == pytest.approx(expected)
    assert result.transform(written[2:4]) == pytest.approx(expected[2:4])
    with pytest.raises(InputError, match="day first or month first"):
        trynext.reduce(written[:20])


def test_quantiles_and_counts_of_all_columns_are_numpys():
    values = np.random.default_rng(0).normal(size=(50, 3)).round(1)
    values[::3, 1] = np.nan
    ordered = SortedColumns.of(values)
    assert ordered.quantile(0.37) == pytest.approx(np.nanquantile(values, 0.37, axis=0))
    assert ordered.distinct.tolist() == pd.DataFrame(values).nunique().tolist()
    assert distinct_rows(values[:, 1:2]).tolist() == pd.Series(values[:, 1]).drop_duplicates().index.tolist()


def test_a_few_values_of_a_mostly_empty_column_do_not_describe_a_cluster():
    cabins = ["rare"] * 3 + [None] * 97 + ["usual"] * 100
    text = str(trynext.cluster(pd.DataFrame({"size": np.r_[0:1:100j, 9:10:100j], "cabin": cabins}), k=2))
    assert "low size" in text
    assert "cabin is rare" not in text
