"""A value is changed or a row dropped only on evidence, and the user hears of it."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from trynext import InputError, read_table
from trynext.cli.emit import Output, emit
from trynext.display.blocks import Page
from trynext.io.batch import ReadRequest
from trynext.io.chunks import read_chunks
from trynext.io.layout import Layout


def csv(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def said(table):
    return " ".join(table.warnings())


@pytest.mark.parametrize("place", [0, 150])
@pytest.mark.parametrize("rows", [15, 300])
def test_one_typo_does_not_settle_the_decimal_mark(column_of, rows, place):
    true = [20_001 + 517 * row for row in range(rows)]
    cells = [f"{value:,}" for value in true]
    cells[place % rows], true[place % rows] = "12,5", None
    assert column_of(cells) == true
    for spelled in cells, [cell.replace(",", ".") for cell in cells]:
        with pytest.raises(InputError, match="Pass decimal="):
            column_of(spelled, separator=";")


def test_a_few_cells_against_the_usual_mark_are_doubt(column_of):
    cells = [f"{row + 1},125" for row in range(200)] + ["0,125"] * 6
    with pytest.raises(InputError, match="Pass decimal="):
        column_of(cells)
    assert column_of(cells, decimal="comma")[0] == 1.125


def report(label, above=False):
    """Three regions of two towns of shops, with a total for each town, each region and the whole."""
    amounts, rows = np.random.default_rng(0).integers(1, 500, (3, 2, 6)), []
    for region, towns in enumerate(amounts):
        for town, sales in enumerate(towns):
            shops = [(f"r{region}", f"t{town}", each) for each in sales]
            total = [(f"r{region}", label.format(f"t{town}"), sales.sum())]
            rows += total + shops if above else shops + total
        rows += [] if above else [(label.format(f"r{region}"), "", towns.sum())]
    return csv(("region", "town", "sales"), *rows, ("Grand total", "", amounts.sum())), amounts.ravel().tolist()


@pytest.mark.parametrize(("label", "above"), [("{} Total", False), ("Subtotal", False), ("Total {}", True)])
def test_subtotals_that_add_up_are_set_aside(table_of, label, above):
    text, sales = report(label, above)
    table = table_of(text)
    assert table.frame["sales"].tolist() == sales
    assert "keep_totals=True" in said(table)
    assert len(table_of(text, keep_totals=True).frame) == text.count("\n") - 1


def test_a_total_is_checked_against_earlier_chunks(monkeypatch):
    monkeypatch.setattr(ReadRequest, "block_bytes", 200)
    text = csv(("shop", "sales"), *((f"s{n}", n) for n in range(100)), ("Total", 4950))
    assert pd.concat(each.frame for each in read_chunks(io.StringIO(text)))["sales"].tolist() == list(range(100))


def test_a_total_that_sums_nothing_is_kept(table_of):
    table = table_of("firm,staff,note\nShell,90,a\nEni,32,b\nBP,67,c\nTotal,101,\n")
    assert len(table.frame) == 4
    assert "named like a total, but is kept" in said(table)


@pytest.mark.parametrize("seed", range(5))
def test_a_category_called_total_is_kept_although_some_rows_add_up_by_chance(table_of, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, [2, 3, 4, 6], (200, 4)), columns=list("abcd"))
    frame.insert(0, "firm", random.choice(["Total", "Shell", "Eni"], 200))
    assert len(table_of(frame.to_csv(index=False)).frame) == 200


@pytest.mark.parametrize(("first", "rows"), [(",kg,EUR", 30), (",[a],(b)", 30), (",soon,never", 31), ("x,(a),(b)", 31)])
def test_only_units_are_taken_for_units(table_of, first, rows):
    table = table_of(f"name,weight,price\n{first}\n" + csv(*((f"p{n}", n, 2 * n) for n in range(30))))
    assert len(table.frame) == rows
    assert "line 2" in said(table).lower()


@pytest.mark.parametrize(("every", "is_number"), [(2, False), (5, False), (20, True), (50, True)])
def test_all_cells_decide_a_kind_and_many_words_are_not_lost(table_of, every, is_number):
    frame = pd.DataFrame({"k": range(1000), "wait": ["open" if n % every == 0 else n for n in range(1000)]})
    for rows in frame, frame[::-1], frame.sample(frac=1, random_state=1):
        table = table_of(rows.to_csv(index=False))
        assert (table.frame["wait"].dtype == float) == is_number
        assert '"open"' in said(table)


@pytest.mark.parametrize("cells", [["mW", "MW"], ["mPa", "MPa"], ["Mb", "MB"], ["5 mW", "5 MW"]])
def test_case_tells_symbols_apart(column_of, cells):
    assert column_of(cells * 9) == cells * 9


def test_merged_spellings_are_named_and_do_not_depend_on_order(table_of):
    for cells in ["Red", "red"], ["red", "Red"]:
        table = table_of(csv(("k", "paint"), *enumerate(cells)))
        assert set(table.frame["paint"]) == {"Red"}
        assert '"red" as "Red"' in said(table)


@pytest.mark.parametrize("years", [[1955], range(1950, 2006), [1958, 2024], range(2020, 2036)])
def test_the_century_of_two_digit_years(table_of, years):
    trained = table_of(csv(("k", "day"), *((1, f"1/31/{year % 100:02}") for year in years)))
    assert trained.frame["day"].tolist() == [pd.Timestamp(year, 1, 31) for year in years]
    assert table_of(f"k,day\n1,1/31/{years[0] % 100}\n", like=trained).frame["day"][0].year == years[0]


def test_years_that_leave_no_gap_need_the_option(column_of):
    cells = [f"1/31/{year:02}" for year in range(100)]
    with pytest.raises(InputError, match="last_year="):
        column_of(cells)
    assert [day.year for day in column_of(cells, last_year=2099)] == list(range(2000, 2100))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,Sales,,Cost\n,2023,2024,\n", ["id", "Sales 2023", "Sales 2024", "Cost"]),
        (",Sales,,Cost\nid,net,gross,net\n", ["id", "Sales net", "Sales gross", "Cost net"]),
        ("id,Sales,Sales,Cost\n,min,max,min\n", ["id", "Sales min", "Sales max", "Cost min"]),
        ("Report,Spring,,\nid,a,b,c\n", ["id", "a", "b", "c"]),
    ],
)
def test_a_header_of_two_rows(table_of, header, names):
    text = header + csv(*((f"p{n}", n + 0.5, 3 * n, 7 * n) for n in range(20)))
    table = table_of(text)
    assert (list(table.frame), len(table.frame)) == (names, 20)
    pd.testing.assert_frame_equal(table_of(text, like=table).frame, table.frame)


def with_formulas(value, stored=None):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet()
        sheet.write_row("B1", ["price", "doubled"])
        for row in range(1, 9):
            sheet.write(row, 1, row)
            sheet.write_formula(row, 2, f"=B{row + 1}*2", None, value(row))
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(changed := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, part if stored is None else re.sub(rb"(?<=</f>)<v>\d+</v>", stored, part))
    return changed.getvalue()


@pytest.mark.parametrize("stored", [None, b"", b"<v/>", b"<v></v>"])
def test_formulas_without_a_value_are_refused(table_of, stored):
    content = with_formulas(lambda row: 0, stored)
    with pytest.raises(InputError, match=r'"doubled" .* 8 of its formulas have no stored value'):
        table_of(content)
    assert "no stored value" in said(table_of(content, skip_unreadable=True))


def test_formulas_with_a_value_are_read(table_of):
    table = table_of(with_formulas(lambda row: 2 * row - 2))
    assert (table.frame["doubled"].tolist(), table.warnings()) == (list(range(0, 16, 2)), [])


def test_a_tenth_of_the_rows_is_not_lost_unasked(table_of):
    text = "a,b\n" + ("1,2\n" * 9 + "1,2,3\n") * 10
    with pytest.raises(InputError, match="skip_unreadable=True"):
        table_of(text)
    assert len(table_of(text, skip_unreadable=True).frame) == 90


def test_a_guessed_encoding_is_named(table_of):
    content = "town,k\nPlzeň,1\nBrno,2\n".encode("cp1250")
    assert "read as cp1252. If letters look wrong, pass encoding=" in said(table_of(content))
    assert not table_of(content, encoding="cp1250").warnings()


@pytest.mark.parametrize(("encoding", "cell"), [("cp1251", "очень хороший товар"), ("cp932", "配送が遅かったです")])
def test_another_script_needs_its_encoding(table_of, encoding, cell):
    content = csv(("k", "note"), *enumerate([cell] * 20)).encode(encoding)
    with pytest.raises(InputError, match="encoding="):
        table_of(content)
    assert table_of(content, encoding=encoding).frame["note"][0] == cell


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_block_may_end_inside_a_character(table_of, monkeypatch, encoding):
    for size in range(40, 46):
        monkeypatch.setattr(ReadRequest, "block_bytes", size)
        assert set(table_of(("k,town\n" + "1,北京北京\n" * 20).encode(encoding)).frame["town"]) == {"北京北京"}


@pytest.mark.parametrize("first", [2**53, 2**63, 10**25, -(2**62)])
@pytest.mark.parametrize("gap", [[], [None]])
def test_long_ids_are_exact_in_json_lines(table_of, first, gap):
    ids = [first + n for n in range(5)]
    table = table_of("".join(json.dumps({"id": each, "x": 1.5}) + "\n" for each in ids + gap))
    assert [int(each) for each in table.frame["id"].dropna()] == ids


def test_a_layout_of_version_1_reads_as_it_did():
    columns = [
        {"name": "at", "kind": "date", "date_order": "ymd"},
        {"name": "born", "kind": "date", "date_order": "mdy"},
        {"name": "unit", "kind": "text", "categories": ["MW"]},
        {"name": "wait", "kind": "number"},
    ]
    layout = Layout.from_dict({"version": 1, "columns": columns, "header": True, "separator": ",", "options": {}})
    row = {"at": pd.Timestamp("2024-03-01 10:00+02:00"), "born": "1/31/55", "unit": "mW", "wait": pd.Timedelta("2min")}
    for content in pd.DataFrame([row]).to_parquet(), pd.DataFrame([row | {"wait": 120}]).to_csv(index=False).encode():
        with pytest.warns(UserWarning, match="merged"):
            read = read_table(io.BytesIO(content), like=layout).iloc[0].tolist()
        assert read == [pd.Timestamp("2024-03-01 08:00"), pd.Timestamp("2055-01-31"), "MW", 120]


def test_rows_set_aside_are_told_on_every_interface(table_of, tmp_path, capsys):
    class Result:
        def page(self):
            return Page("A result", "", [])

        def to_dict(self):
            return {}

    text, _ = report("{} Total")
    with pytest.warns(UserWarning, match="10 lines, from line 8, were set aside"):
        read_table(io.StringIO(text))
    paths = emit(Result(), Output(json=True, out=tmp_path), table_of(text))
    printed = capsys.readouterr()
    for place in printed.err, json.loads(printed.out)["file_warnings"][0], paths["report.html"].read_text("utf-8"):
        assert "10 lines, from line 8, were set aside" in place
