"""One table, saved in every format and in the ways that people save it, reads as the same values."""

import bz2
import gzip
import io
import json
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from trynext import InputError, read_table
from trynext.io.batch import ReadRequest
from trynext.io.chunks import read_chunks

CLEAN = pd.DataFrame(
    {
        "zip": ["02134", "10001", "00501", "94110", "02134", "10001"],
        "city": ["Zürich", "São Paulo", "Paris, TX", "Zürich", "Zürich", "São Paulo"],
        "joined": pd.to_datetime(["2024-01-31", "2024-02-01", "2023-12-05", "2022-06-15", "2024-03-03", "2021-10-09"]),
        "income": [1234.5, 56789.25, np.nan, -12.75, 0.5, 1000000.0],
        "visits": [3, 1200, 0, 45, 7, 19],
        "member": [True, False, False, True, True, False],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def workbook(sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, **{"index": False, **options})
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame.astype({"joined": CLEAN["joined"].dtype}), CLEAN)


JSON_LINES = CLEAN.to_json(orient="records", lines=True, date_format="iso")
FORMS = {
    "csv": CSV,
    "tsv": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "zip": zipped(table=CSV),
    "excel": workbook({"data": CLEAN}),
    "excel away from the corner": workbook({"data": CLEAN}, startrow=3, startcol=2),
    "excel after a sheet of notes": workbook({"notes": pd.DataFrame({"About": ["Customers"]}), "data": CLEAN}),
    "parquet": CLEAN.to_parquet(),
    "parquet with an index and categories": CLEAN.astype({"city": "category"})
    .set_axis([5, 3, 8, 1, 9, 4])
    .to_parquet(),
    "gzipped parquet": gzip.compress(CLEAN.to_parquet()),
    "json lines": JSON_LINES,
    "json lines with a comment and a blank line": f"// customers\n{JSON_LINES}\n",
    "json array": CLEAN.to_json(orient="records", date_format="iso", indent=2),
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "windows-1252": CSV.replace("\n", "\r\n").encode("cp1252"),
    "utf-8 with a mark": CSV.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "everything quoted": CLEAN.to_csv(index=False, quoting=1),
    "a title": lines("Customers, by city", "", HEADER, *ROWS),
    "a padded title": lines("Customers,,,,,", ",,,,,", HEADER, *ROWS),
    "export details": lines("Exported:,2024-05-01", "Rows:,6", "", HEADER, *ROWS),
    "comments": lines("# Customers", "# by city, zip", HEADER, *ROWS[:2], "# checked", *ROWS[2:]),
    "a separator line": lines("sep=,", HEADER, *ROWS),
    "units": lines(HEADER, ",,,(EUR),(count),", *ROWS),
    "empty rows": lines(HEADER, *ROWS[:2], "", ",,,,,", "  ", *ROWS[2:], ",,,,,", ""),
    "empty columns": lines(*(f",{line},," for line in (HEADER, *ROWS))),
    "the header again": lines(HEADER, *ROWS[:3], HEADER, *ROWS[3:]),
    "a total": lines(HEADER, *ROWS, "Total,,,1058011.5,1274,"),
    "a note below": lines(HEADER, *ROWS, "", "Source: our own records,,,,,"),
    "a note beside an empty column": lines(*(f",{line}" for line in (HEADER, *ROWS, ",,,,,", "Our own records,,,,,"))),
    "two quoted files joined": b"".join(
        part.to_csv(index=False, quoting=1).encode("utf-8-sig") for part in (CLEAN[:3], CLEAN[3:])
    ),
    "line ends doubled by the csv module": CSV.replace("\n", "\r\r\n"),
    "spaces around values": CLEAN.to_csv(index=False, sep=";").replace(";", " ; "),
    "spaces before quotes": CSV.replace(",", ", ").replace(",  TX", ", TX"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_table(form, table_of):
    table = table_of(FORMS[form])
    assert_clean(table.frame)
    assert not table.malformed


@pytest.mark.parametrize("form", ["csv", "gzip", "excel", "parquet", "json lines", "a title", "empty rows"])
def test_chunks_join_up_to_the_whole(form, tmp_path):
    content = FORMS[form]
    (path := tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    chunks = [chunk.frame for chunk in read_chunks(path, rows=4)]
    assert [len(chunk) for chunk in chunks] == [4, 2]
    assert_clean(pd.concat(chunks))


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(FORMS["gzip"]))))
    assert_clean(read_table("-"))


@pytest.mark.parametrize(
    ("encoding", "cells", "expected"),
    [
        ("cp1252", ["£5", "£7.50"], [5, 7.5]),
        ("cp1252", ["5 €", "7 €"], [5, 7]),
        ("cp1252", ["20°C", "25°C"], [20, 25]),
        ("utf-8", ["µ±§", "¼"], None),
        ("utf-8", ["Ã©", "→ 😀"], None),
    ],
)
def test_encodings(table_of, encoding, cells, expected):
    text = lines("row,value", *(f"{row},{cell}" for row, cell in enumerate(cells * 3)))
    assert table_of(text.encode(encoding)).frame["value"].tolist() == (expected or cells) * 3


def test_a_named_encoding_is_used_and_remembered(table_of):
    content = lines("city,n", "Łódź,1", "Kraków,2").encode("cp1250")
    trained = table_of(content, encoding="cp1250")
    assert (
        trained.frame["city"].tolist() == table_of(content, like=trained).frame["city"].tolist() == ["Łódź", "Kraków"]
    )


def test_the_sheet_is_chosen_by_name_or_number(table_of):
    content = workbook({"Small": pd.DataFrame({"a": [1, 2]}), "Large": CLEAN})
    assert 'Pass sheet= for "Small"' in table_of(content).warnings()[0]
    for sheet in ("small", "1"):
        assert table_of(content, sheet=sheet).frame.to_dict("list") == {"a": [1, 2]}
    with pytest.raises(InputError, match='Did you mean "Large"'):
        table_of(content, sheet="Larg")


def test_a_merged_cell_belongs_to_each_of_its_rows(table_of):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:C2", "Sales by region")
        sheet.write_row("B4", ["region", "sales"])
        sheet.merge_range("B5:B7", "north")
        sheet.write("B9", "south")
        sheet.write_column("C5", [1.234, 2.5, 3, 4, 5])
    frame = table_of(buffer.getvalue()).frame
    assert frame["region"].fillna("gap").tolist() == ["north", "north", "north", "gap", "south"]
    assert frame["sales"].tolist() == [1.234, 2.5, 3, 4, 5]


def test_the_preamble_of_an_arff_file_is_skipped(table_of):
    text = "% Iris\n@RELATION iris\n@attribute a real [1, 7]\n@attribute b {x, y, z}\n@data\n5.1,x\n4.9,y\n6,z\n"
    table = table_of(text)
    assert (table.frame.to_numpy().tolist(), table.lines.tolist()) == ([[5.1, "x"], [4.9, "y"], [6, "z"]], [6, 7, 8])


def test_long_identifiers_with_a_gap_stay_distinct_in_json(table_of):
    rows = [{"id": number, "n": 1} for number in (2**60, None, 2**60 + 1)]
    assert table_of(lines(*map(json.dumps, rows))).frame["id"].dropna().tolist() == [str(2**60), str(2**60 + 1)]


def test_a_null_for_a_nested_object_is_no_column(table_of):
    assert list(table_of('{"home": {"rooms": 1}}\n\n{"home": null}\n').frame) == ["home.rooms"]


def test_json_whose_types_and_keys_change_from_block_to_block(table_of, monkeypatch):
    rows = [{"n": 1, "mark": 5}] * 20 + [{"n": 2.5, "mark": "A", "late": True}] * 20 + [{"n": None, "mark": "B"}] * 20
    whole = table_of(text := lines(*map(json.dumps, rows))).frame
    monkeypatch.setattr(ReadRequest, "block_bytes", 100)
    pd.testing.assert_frame_equal(table_of(text).frame, whole)


def test_nested_and_absent_json_keys(table_of):
    rows = [{"id": 1, "home": {"rooms": 3}}, {"id": "2", "home": {"rooms": 2.5}, "pets": ["cat"]}]
    frame = table_of(lines(*map(json.dumps, rows))).frame
    assert frame.fillna("gap").to_dict("list") == {"id": [1, 2], "home.rooms": [3, 2.5], "pets": ["gap", '["cat"]']}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "has no rows of data"),
        ("<!DOCTYPE html><p>Not found</p>", "is a web page"),
        (bytes(range(256)) * 4, "is not a CSV"),
        (FORMS["gzip"][:-20], "Check that the file is whole"),
        (FORMS["parquet"][:-20], "Check that the file is whole"),
        (FORMS["excel"][:-100], "Check that the file is whole"),
        (gzip.compress(tarfile.TarInfo("rows.csv").tobuf()), "is a tar archive"),
        (zipped(one=CSV, two=CSV), "archive of several files"),
        ('{\n"rows": [\n{"a": 1}\n]\n}', "one object for each row"),
        ('[{"a": 1},', "is not valid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_what_is_no_table_is_refused(table_of, content, message):
    with pytest.raises(InputError, match=message):
        table_of(content)


def test_a_wrong_path_or_option_gets_a_suggestion(tmp_path):
    (tmp_path / "churn.csv").write_text(CSV, encoding="utf-8")
    with pytest.raises(InputError, match=r'Did you mean "churn\.csv"'):
        read_table(tmp_path / "chrun.csv")
    with pytest.raises(InputError, match='Did you mean "separator"'):
        read_table(tmp_path / "churn.csv", seperator=";")


def test_a_json_key_that_first_appears_in_a_later_chunk_is_reported_once(tmp_path):
    path = tmp_path / "late.jsonl"
    early = json.dumps({"id": 1, "text": "x" * 1_000}) + "\n"
    path.write_text(early * 9_000 + early.replace("{", '{"late": 2, ') * 9_000)
    warnings = [text for chunk in read_chunks(path) for text in chunk.warnings()]
    assert len(warnings) == 1
    assert '"late": It first appears after row' in warnings[0]
