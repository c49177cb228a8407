"""Numbers, dates, gaps, categories and codes as people write them."""

import pandas as pd
import pytest

from trynext import InputError


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000.000"], [1234.5, 12, 1e6]),
        (["1 234,5", "12\xa0000", "1\u202f000"], [1234.5, 12_000, 1000]),
        (["1'234.5", "12"], [1234.5, 12]),
        (["1,23,456", "12,34,567"], [123_456, 1_234_567]),
        (["$1,200", "-$3.50", "($40.00)"], [1200, -3.5, -40]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        ([" $  1,200.00 ", " $-   ", " $(3.00)"], [1200, 0, -3]),
        (["1.200,50 €", "-   €"], [1200.5, 0]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["70 kg", "82.5 kg"], [70, 82.5]),
        (["−5", "7-", "+3", "１２"], [-5, -7, 3, 12]),
        (["1e3", "2.5E-2", ".5"], [1000, 0.025, 0.5]),
        ([" 1 ", "2  "], [1, 2]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1", "?", "N/A", "", "NA", "-", "null", "#DIV/0!", "2"], [1, *[None] * 7, 2]),
    ],
)
def test_numbers(column_of, cells, expected):
    assert column_of(cells, separator=";") == expected


def test_a_decimal_mark_in_doubt_is_refused_until_something_settles_it(column_of, table_of):
    cells = ["1.234", "12.500", "7"]
    with pytest.raises(InputError, match=r'line 2 .* "1\.234" in "value" could be 1\.234 or 1234\. Pass decimal='):
        column_of(cells, separator=";")
    assert column_of(cells, separator=";", decimal="comma") == [1234, 12_500, 7]
    assert column_of(cells, separator=";", decimal="point") == column_of(cells) == [1.234, 12.5, 7]
    assert table_of("a;b\n1.234;0,5\n12.500;2,25\n").frame["a"].tolist() == [1234, 12_500]


def test_with_tabs_a_point_is_in_doubt_only_beside_whole_hundreds(column_of):
    assert column_of(["2.399", "4.938", "0"], separator="\t") == [2.399, 4.938, 0]
    with pytest.raises(InputError, match="Pass decimal="):
        column_of(["2.399", "788", "4.938", "412"], separator="\t")


def test_a_stray_word_among_numbers_is_a_gap_with_its_line(table_of):
    table = table_of("a,b\n" + "".join(f"{n},{'about 9' if n == 9 else n / 4}\n" for n in range(30)))
    assert table.frame["b"].isna().tolist() == [n == 9 for n in range(30)]
    assert '"about 9" on line 11' in table.warnings()[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "100"],
        ["12345678901234567890", "12345678901234567891"],
        ["0", "1", "2", "3+"] * 5,
        ["$5", "€5"],
        ["1.2.3", "1.10.2"],
        ["0x1F", "0x20"],
        ["EU", "NA", "APAC"],
        ["None", "Some", "None"],
        ["AA", "Aa", "aa"],
    ],
    ids=str,
)
def test_what_only_looks_like_a_number_a_gap_or_a_respelling_stays_as_written(column_of, cells):
    assert column_of(cells) == cells


def test_one_category_in_several_spellings(column_of):
    assert column_of(["yes", "Yes", " yes", "YES", "no", "no", "No.", "?", "N/A"]) == [
        *["yes"] * 4,
        *["no"] * 3,
        None,
        None,
    ]
    assert column_of(["TRUE", "false", "True"]) == [True, False, True]


def test_the_user_names_text_columns_and_gaps(column_of):
    assert column_of(["1.50", "NA", " x"], as_text="value") == ["1.50", "NA", " x"]
    assert column_of(["5", "9999", "9999.0"], missing="9999") == [5, None, None]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d.%m.%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"),
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"),
    ],
)
def test_dates(column_of, spelling):
    times = pd.to_datetime(["2024-01-31 00:30", "2023-02-01 12:05", "2021-11-12 23:59"])
    expected = times if ":" in spelling else times.normalize()
    expected = expected.tz_localize("UTC" if spelling.endswith("Z") else None)
    assert column_of([*times.strftime(spelling), "N/A"]) == [*expected, None]


def test_times_from_several_zones_stay_as_written(column_of):
    cells = ["2024-03-01T10:00:00+02:00", "2024-03-01 03:00 -0500"]
    assert column_of(cells) == cells


def test_a_date_order_in_doubt_is_refused_until_something_settles_it(column_of, table_of):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r'"value", such as 01/02/2024, could be day first .* date_order=.dmy.'):
        column_of(cells)
    assert [date.month for date in column_of(cells, date_order="dmy")] == [2, 4]
    assert [date.month for date in column_of(cells, date_order="mdy")] == [1, 3]
    beside = table_of("a,b\n01/02/2024,25/02/2024\n03/04/2024,26/04/2024\n")
    assert beside.frame["a"].dt.month.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([f"{'$€'[n % 2]}{n}" for n in range(20)], "look like numbers"),
        ([f"{n}/01/2024" if n % 2 else f"01/{n}/2024" for n in range(13, 30)], "look like dates"),
        (["5%", "0.07", "12%"], "no percent sign"),
    ],
)
def test_a_column_in_two_styles_gets_a_warning(table_of, cells, warning):
    assert warning in table_of("n,value\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))).warnings()[0]
