import csv

import pandas as pd
import pytest

from trynext import InputError, read_table
from trynext.tables.export import write_table


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet"])
def test_chunks_come_back_as_written(tmp_path, ending):
    frame = pd.DataFrame({"x": [-1.25, 2.0, None], "note": ['a "b", c', "é", "two\nlines"]})
    write_table([frame[:2], frame[2:]], path := tmp_path / f"out.{ending}")
    pd.testing.assert_frame_equal(read_table(path), frame)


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
