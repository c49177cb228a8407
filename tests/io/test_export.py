import csv

import numpy as np
import pandas as pd
import pytest

from trynext import InputError, read_table
from trynext.io.export import write_table


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet"])
def test_chunks_come_back_as_written(tmp_path, ending):
    frame = pd.DataFrame({"x": [-1.25, 2.0, None], "note": ['a "b", c', "é", "two\nlines"]})
    write_table([frame[:2], frame[2:]], path := tmp_path / f"out.{ending}")
    pd.testing.assert_frame_equal(read_table(path), frame)


@pytest.mark.parametrize("rows", [0, 2_500])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_text_is_that_of_pandas(tmp_path, rows, separator):
    rng = np.random.default_rng(0)
    odd = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-4, 1e9, 999_999_999.0, 12_345_678_901.0, 1e16, 5e-324]
    days = pd.Series(pd.date_range("2020-01-01", periods=rows))
    columns = {
        'any "size", really': rng.normal(size=rows) * 10.0 ** rng.integers(-8, 20, rows),
        "odd": rng.choice(odd, rows),
        "single": rng.normal(size=rows).astype("float32"),
        "whole": rng.integers(-(2**62), 2**62, rows),
        "gappy": pd.array(rng.choice([1, -2, None], rows), dtype="Int64"),
        "flag": rng.random(rows) < 0.5,
        "words": rng.choice(["a,b", 'c"d', "e\nf", "g\th", " é ", "", None], rows),
        "category": pd.Categorical(rng.choice(["x", "y,z", None], rows)),
        "mixture": rng.choice(np.array([1, 2.5, "three", None, True], dtype=object), rows),
        "day": days.mask(days.index == 3),
        "moment": (days + pd.Timedelta("90min")).dt.tz_localize("UTC"),
    }
    path = tmp_path / ("out.csv" if separator == "," else "out.tsv")
    for frame in (whole := pd.DataFrame(columns), whole[["words"]], whole[["odd"]]):
        write_table(frame, path)
        expected = frame.to_csv(sep=separator, index=False, lineterminator="\n")
        assert path.read_bytes().decode().split("\n") == expected.split("\n")


def test_formulas_are_written_as_text_and_signed_numbers_are_not(tmp_path):
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1+1", "\t1"]
    write_table(pd.DataFrame({"=name": [*formulas, "-5", "+1.5%", "a\r=1"]}), path := tmp_path / "out.csv")
    with path.open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=name", *(f"'{formula}" for formula in formulas), "-5", "+1.5%", "a\n=1"]


def test_results_go_beside_the_rows_as_they_were_written(table_of):
    table = table_of("price,prediction\n$1.50,Yes\n$20.00,yes\n")
    assert table.beside(pd.DataFrame({"prediction": [0, 1]})).to_dict("list") == {
        "price": ["$1.50", "$20.00"],
        "prediction": ["Yes", "yes"],
        "trynext_prediction": [0, 1],
    }


def test_an_ending_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"End the name with \.csv"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.xlsx")
