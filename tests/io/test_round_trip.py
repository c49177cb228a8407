"""Generated tables of every dtype come back from every format with the same values and the same predictions."""

import datetime as dt
import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import trynext
from trynext.io.read import read

ROWS = 90
FORMATS = ["csv", "tsv", "semicolons", "json lines", "json array", "parquet", "excel"]


def generated(seed):
    random = np.random.default_rng(seed)

    def whole(high):
        return random.integers(high, size=ROWS)

    def with_gaps(values, dtype):
        return pd.Series(values, dtype=dtype).mask(random.random(ROWS) < 0.1)

    days = (np.datetime64("2021-01-01") + whole(900)).astype("datetime64[us]")
    zone = ["Europe/Berlin", "America/New_York", "Asia/Kolkata"][seed % 3]
    return pd.DataFrame(
        {
            "row": range(ROWS),
            "float": random.normal(size=ROWS).round(6),
            "float32": (whole(999) / 16).astype("float32"),
            "int8": whole(100).astype("int8"),
            "nullable": with_gaps(whole(500), "Int64"),
            "id": np.uint64(2**63) + whole(10**9).astype("uint64"),
            "id with gaps": with_gaps(2**60 + whole(10**9), "Int64"),
            "bool": whole(2) == 1,
            "nullable bool": with_gaps(whole(2) == 1, "boolean"),
            "category": pd.Categorical(random.choice(["mW", "MW", "北京", "a, b"], ROWS)),
            "code": [f"{each:05}" for each in whole(7)],
            "text": with_gaps([" ".join(random.choice(["good", "très", "bad", "late"], 7)) for _ in days], "string"),
            "date": days,
            "until": np.where(whole(4) == 0, np.datetime64("9999-12-31", "us"), days),
            "zoned": pd.DatetimeIndex(days + whole(24).astype("timedelta64[h]"), tz="UTC").tz_convert(zone),
            "duration": pd.to_timedelta(whole(10**6), unit="s"),
            "time": [dt.time(each // 60, each % 60) for each in whole(1440)],
            "decimal": [Decimal(int(each)) / 100 for each in whole(10**6)],
            "bytes": [[b"left", b"right"][each] for each in whole(2)],
            "list": [["red", "new", "big"][: each + 1] for each in whole(3)],
        }
    )


def as_cell(value, exact_digits=99):
    """A value as a program would write it where the format has no type for it."""
    if isinstance(value, list | bytes):
        return value.decode() if isinstance(value, bytes) else value
    if pd.isna(value):
        return None
    if isinstance(value, Decimal):
        return float(value)
    is_plain = isinstance(value, float | bool) or (isinstance(value, int) and value < 10**exact_digits)
    return value if is_plain else str(value)


def written(frame, form):
    if form == "parquet":
        return frame.to_parquet(index=False)
    rows = [
        {name: as_cell(value, 15 if form == "excel" else 99) for name, value in row.items()}
        for row in frame.astype(object).to_dict("records")
    ]
    if form.startswith("json"):
        return (json.dumps(rows) if form == "json array" else "\n".join(map(json.dumps, rows))).encode()
    if form == "semicolons":
        rows = [{k: str(v).replace(".", ",") if isinstance(v, float) else v for k, v in row.items()} for row in rows]
    cells = pd.DataFrame(rows, dtype=object).assign(list=frame["list"].map(json.dumps).to_numpy())
    if form == "excel":
        cells.assign(date=frame["date"].to_numpy()).to_excel(buffer := io.BytesIO(), index=False, engine="xlsxwriter")
        return buffer.getvalue()
    return cells.to_csv(index=False, sep={"csv": ",", "tsv": "\t", "semicolons": ";"}[form]).encode()


def comparable(frame):
    """Each column as a list of plain values. A zoned time gives its instant and its local hour."""
    plain = {
        "id": int,
        "id with gaps": int,
        "zoned": lambda time: (time.timestamp(), time.hour),
        "duration": pd.Timedelta,
        "time": lambda time: dt.time.fromisoformat(str(time)),
        "decimal": float,
        "bytes": as_cell,
        "list": lambda cell: json.loads(cell) if isinstance(cell, str) else cell,
    }
    return {
        name: [
            None if as_cell(cell) is None else plain.get(name, lambda same: same)(cell)
            for cell in column.astype(object)
        ]
        for name, column in frame.items()
    }


@pytest.fixture(scope="module", params=range(3))
def case(request):
    frame = generated(request.param)
    y = np.random.default_rng(request.param).normal(size=ROWS) + frame["zoned"].dt.hour
    # Every coefficient of a linear model is used, so a change in any column shows in the predictions.
    return frame, trynext.model("linear").fit(frame, y), request.param


@pytest.mark.parametrize("form", FORMATS)
def test_values_and_predictions_survive_a_file_in_any_order(case, form):
    frame, model, seed = case
    for rows in frame, frame.sample(frac=1, random_state=seed):
        table = read(io.BytesIO(written(rows, form)))
        assert comparable(table.frame) == comparable(rows)
        assert table.warnings() == []
        np.testing.assert_allclose(model.predict(table.frame), model.predict(rows), rtol=1e-5)


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "parquet"])
def test_a_spoiled_cell_changes_no_other(case, form):
    """Parquet is left out, since its columns have one type."""
    frame, model, seed = case
    random, spoiled = np.random.default_rng(seed), frame.astype(object)
    row = int(random.integers(ROWS))
    lost = ["float", "float32", "int8", "nullable", "bool", "nullable bool", "until", "zoned", "decimal"]
    spoiled.loc[row, [*lost, "id", "id with gaps", "code", "category"]] = random.choice(["oops", "1..2", "4,5,6"])
    table = read(io.BytesIO(written(spoiled, form)))
    others, expected = table.frame.drop(index=row), frame.drop(index=row)
    assert comparable(others) == comparable(expected)
    assert {note.column for note in table.notes if note.warning} >= set(lost)
    np.testing.assert_allclose(model.predict(others), model.predict(expected), rtol=1e-5)
