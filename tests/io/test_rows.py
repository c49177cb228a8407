"""Headers, and the lines that are not rows."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trynext import InputError, read_table
from trynext.io.batch import ReadRequest
from trynext.io.chunks import read_chunks


@pytest.mark.parametrize(
    "text",
    [
        "6.1,17.5\n5.5,9.1\n8.5,13.6\n",
        "0,0,0,0,5\n0,0,12,0,3\n0,255,0,0,1\n",
        "5.1,setosa\n4.9,setosa\n6.3,virginica\n",
        "red,small\nred,large\nblue,small\nred,small\nred,large\n",
    ],
)
def test_a_missing_header_is_noticed(table_of, text):
    table = table_of(text)
    assert table.frame.to_numpy().tolist() == pd.read_csv(io.StringIO(text), header=None).to_numpy().tolist()
    assert "No header row was found" in table.warnings()[0]
    with pytest.raises(InputError, match="called column_1 to"):
        table.column("price")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("0,1,2", ["0", "1", "2"]),
        ("2019,2020,2021", ["2019", "2020", "2021"]),
        ("a,a,a.1", ["a", "a.2", "a.1"]),
        (', b ,"c\nd"', ["Unnamed: 0", "b", "c d"]),
    ],
)
def test_names(table_of, header, names):
    frame = table_of(f"{header}\n1.5,7,3.5\n2.5,4,9.5\n").frame
    assert frame.to_dict("list") == dict(zip(names, [[1.5, 2.5], [7, 4], [3.5, 9.5]], strict=True))


def test_options_overrule_what_would_be_guessed(table_of):
    assert list(table_of("5,3\n1,2\n", header=True).frame) == ["5", "3"]
    assert len(table_of("a,b\nc,d\n", header=False).frame) == 2
    assert table_of("x,y\n9,9\na:b\n1:2\n", skip_rows=2, separator=":").frame.to_dict("list") == {"a": [1], "b": [2]}


def test_every_line_is_a_row_or_is_listed_with_its_number(table_of):
    table = table_of('Sales\n\nid,note,n\n1,"two\nlines",5\n2,x\n\n3,y,6,7\n4,5" nail,8\n5,z,9\nTotal,,22\n')
    assert table.frame.to_dict("list") == {"id": [1, 4, 5], "note": ["two\nlines", '5" nail', "z"], "n": [5, 8, 9]}
    assert [(row.line, row.reason) for row in table.set_aside] == [
        (1, "above the table"),
        (6, "has 2 of 3 fields"),
        (7, "empty"),
        (8, "has 4 fields, not 3"),
        (11, "a total or an average"),
    ]


def test_an_unclosed_quote_swallows_no_rows(table_of):
    assert table_of('id,note\n1,"open\n2,b\n3,c\n').frame["note"].tolist() == ['"open', "b", "c"]


def test_a_last_row_that_is_only_called_total_is_kept(table_of):
    assert table_of("firm,staff\nShell,90\nEni,32\nBP,67\nTotal,101\n").frame["staff"].tolist() == [90, 32, 67, 101]


def test_a_grade_called_average_is_kept_and_a_real_average_is_not(table_of):
    text = "quality,price,note\nGood,3,x\nBad,4,y\nGood,8,z\nAverage,{},\n"
    assert [len(table_of(text.format(price)).frame) for price in (7, 5)] == [4, 3]


def test_a_first_row_of_words_for_gaps_is_not_taken_for_units(table_of):
    rows = "".join(f"{20 + n},{7 * n}\n" for n in range(30))
    assert len(table_of(f"age,income\nrefused,refused\n{rows}refused,5\n").frame) == 32


def test_a_few_malformed_rows_are_a_warning_and_many_a_refusal():
    good = "a,b\n" + "1,2\n" * 12
    with pytest.warns(UserWarning, match="1 malformed row was set aside. Line 14"):
        assert len(read_table(io.StringIO(good + "1,2,3\n"))) == 12
    with pytest.raises(InputError, match=r"6 rows .* are malformed\. Line 14 has 3 fields"):
        read_table(io.StringIO(good + "1,2,3\n" * 6))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text('ab,;" \n', max_size=6).map("x{}x".format), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_comes_back(notes, separator):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([("id", "note"), *enumerate(notes)])
    assert read_table(io.StringIO(buffer.getvalue()), as_text="note")["note"].tolist() == notes


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_of_many_blocks_reads_as_one(monkeypatch, tmp_path, style):
    monkeypatch.setattr(ReadRequest, "block_bytes", 1000)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=300).round(4),
            "late decimals": [*range(299), 0.5],
            "late gap": [*range(299), None],
            "note": random.choice(["é", "two\nlines", 'a "b"'], 300),
        }
    )
    frame.to_csv(path := tmp_path / "long.csv", index=False, float_format="%g", **style)
    pd.testing.assert_frame_equal(read_table(path), frame)
    pd.testing.assert_frame_equal(pd.concat(chunk.frame for chunk in read_chunks(path)), frame)


def test_a_late_change_of_kind_is_read_as_in_a_short_file(monkeypatch, table_of):
    text = "code,price,grade\n" + "".join(f"{n + 100},{n}.50,{n % 3}\n" for n in range(300)) + "007,$4.50,3+\n" * 9
    whole = table_of(text).frame
    monkeypatch.setattr(ReadRequest, "block_bytes", 1000)
    pd.testing.assert_frame_equal(table_of(text).frame, whole)
    assert whole.iloc[-1].tolist() == ["007", 4.5, "3+"]


def test_quotes_escaped_with_a_backslash(table_of):
    escaped = table_of('a,b\n"say \\"hi\\", then go",1\n"p",2\n').frame
    assert escaped["a"].tolist() == ['say "hi", then go', "p"]
    assert table_of('a,b\n"C:\\data\\",1\n"p",2\n').frame["a"].tolist() == ["C:\\data\\", "p"]


@pytest.mark.parametrize(
    "text", ['{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}', '{\n "n": 2,\n "data": [{"a": 1}, {"a": 2}]\n}']
)
def test_a_table_inside_one_json_object_is_not_taken_for_a_row(table_of, text):
    with pytest.raises(InputError, match='orient="records"'):
        table_of(text)


def test_whole_numbers_with_gaps_are_written_back_whole(table_of):
    rows = table_of("id,x\n7,a\n,b\n9,c\n").beside(pd.DataFrame({"flag": [1, 2, 3]}))
    assert rows.to_csv(index=False).split() == ["id,x,flag", "7,a,1", ",b,2", "9,c,3"]


def test_an_option_names_columns_singly_or_with_commas(table_of):
    assert table_of('a,b,"c,d"\n1,2,3\n4,5,6\n').columns(["A, b", "c,d"], "--drop") == ["a", "b", "c,d"]


@pytest.mark.parametrize(
    ("early", "late"),
    [("250.10", "V{}"), ("1.50", "v{}.0"), ("+7", "A{}"), ("1e3", "x{}"), ("12", "00{}"), ("12345678901234567", "")],
)
def test_codes_that_look_like_numbers_for_many_blocks_keep_their_spelling(table_of, monkeypatch, early, late):
    monkeypatch.setattr(ReadRequest, "block_bytes", 200)
    codes = [early] * 60 + [late.format(row) for row in range(60)]
    table = table_of("code,x\n" + "".join(f"{code},1\n" for code in codes))
    assert (table.frame["code"].fillna("").tolist(), table.warnings()) == (codes, [])


@pytest.mark.parametrize("block_bytes", [30, 1000])
def test_a_total_is_found_without_a_last_line_end_and_in_a_block_of_its_own(table_of, monkeypatch, block_bytes):
    monkeypatch.setattr(ReadRequest, "block_bytes", block_bytes)
    text = "shop,sales\n" + "".join(f"s{n},{n}\n" for n in range(10)) + "Total,45"
    assert table_of(text).frame["sales"].tolist() == list(range(10))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("block_bytes", [16, 1000])
def test_in_a_file_of_one_column_an_empty_row_is_a_gap(tmp_path, monkeypatch, line_end, block_bytes):
    monkeypatch.setattr(ReadRequest, "block_bytes", block_bytes)
    lines = ["note", "red", "", "blue", *[""] * 9, "note", '""', "", ""]
    (path := tmp_path / "notes.csv").write_bytes(line_end.join(lines).encode())
    for frame in read_table(path), pd.concat(chunk.frame for chunk in read_chunks(path)):
        assert frame["note"].fillna("").tolist() == ["red", "", "blue", *[""] * 9, "note", ""]


def test_threads_read_what_one_thread_reads(table_of, monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)
    monkeypatch.setattr("trynext.io.formats.delimited.PIECE_BYTES", 2**16)
    rows = np.arange(30_000)
    frame = pd.DataFrame({"n": rows, "x": rows / 8, "note": np.where(rows % 7, "plain words", 'two\n"lines"')})
    text = frame.to_csv(index=False, lineterminator="\n")
    pd.testing.assert_frame_equal(table_of(text).frame, frame)
    assert [row.line for row in table_of(text + "1,2\n").malformed] == [text.count("\n") + 1]


def test_the_frame_can_be_changed_in_place(table_of):
    frame = table_of("a,b\n1,2.5\n3,4.5\n").frame
    frame.loc[0, ["a", "b"]] = 7
    assert frame.to_dict("list") == {"a": [7, 3], "b": [7, 4.5]}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_no_row_is_lost_wherever_a_block_ends(table_of, monkeypatch, line_end):
    text = 'a,b\n1,x\n\n2,"é\n\nè"\n3,z\n'.replace("\n", line_end)
    for size in range(8, 30):
        monkeypatch.setattr(ReadRequest, "block_bytes", size)
        assert table_of(text).frame.to_dict("list") == {"a": [1, 2, 3], "b": ["x", "é\n\nè", "z"]}


def test_a_chunk_may_have_no_rows(monkeypatch):
    monkeypatch.setattr(ReadRequest, "block_bytes", 100)
    rows = "1,2.5,red,2024-01-31,true,007\n" * 5
    chunks = list(read_chunks(io.StringIO("a,b,c,d,e,f\n" + rows + ",,,,,\n" * 50 + "1,2\n" * 70 + rows)))
    assert (sum(len(chunk.frame) for chunk in chunks), sum(len(chunk.set_aside) for chunk in chunks)) == (10, 120)
