"""A later file is read as the training file was."""

import json

import pandas as pd
import pytest

from trynext import InputError
from trynext.io.layout import Layout

TRAINING = """zip;Plan Name;joined;income;rate
02134;Basic;25/01/2024;1.234,50;12%
10001;Basic;03/02/2024;980,25;7%
00501;Pro;14/03/2024;15.000,00;30%
"""
NEW_ROW = ["00501", "Pro", pd.Timestamp("2024-02-01"), 2500, 15]


@pytest.fixture
def trained(table_of):
    return table_of(TRAINING)


@pytest.mark.parametrize(
    "text",
    [
        "zip;Plan Name;joined;income;rate\n501;PRO;01/02/2024;2.500;15%\n",
        "RATE,income,joined,plan_name,zip\n0.15,2500.0,2024-02-01,pro,501\n",
        "00501;Pro;01/02/2024;2.500;15%\n",
        '{"zip": 501, "plan name": "pro", "joined": "01/02/2024", "income": 2500, "rate": 15}\n',
    ],
    ids=["doubtful alone", "another style", "no header", "json"],
)
def test_one_new_row(table_of, trained, text):
    assert table_of(text, like=trained).frame[trained.layout.names].iloc[0].tolist() == NEW_ROW


def test_dates_that_turn_round_are_read_right_with_a_warning(table_of, trained):
    table = table_of(TRAINING.splitlines()[0] + "\n501;Pro;02/25/2024;1;1%\n", like=trained)
    assert table.frame["joined"][0] == pd.Timestamp("2024-02-25")
    assert "other way round" in table.warnings()[0]


def test_words_where_training_had_numbers_are_refused(table_of, trained):
    with pytest.raises(InputError, match='"income" held numbers in training'):
        table_of(TRAINING.splitlines()[0] + "\n501;Pro;01/02/2024;high;1%" * 12, like=trained)


def test_a_layout_survives_json_and_names_its_version(table_of):
    layout = table_of(TRAINING, missing="9999").layout
    stored = json.loads(json.dumps(layout.to_dict()))
    assert Layout.from_dict(stored) == layout
    with pytest.raises(InputError, match="Upgrade trynext"):
        Layout.from_dict({**stored, "version": 3})


@pytest.mark.parametrize("cells", [["good, really", "bad, very", "fine, I guess"], ["Main 12", "High 7", "Low 3"]])
def test_one_column_from_training_is_not_cut_at_its_commas_or_spaces(table_of, cells):
    trained = table_of("the text,label\nsome words,1\nmore words,0\n")
    assert table_of("\n".join(["the text", *cells]), like=trained).frame.to_dict("list") == {"the text": cells}
    assert table_of("Label\nthe text,label\na,1\nb,0\nc,1\n", like=trained).frame.shape == (3, 2)
