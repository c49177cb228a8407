import io
import sys

import pandas as pd
import pytest
from rich.cells import cell_len

from trynext.display.blocks import Items, Lead, Page, Section, Shares, Table, Text
from trynext.display.progress import progress
from trynext.display.terminal import as_text, show
from trynext.display.words import duration


class Terminal(io.StringIO):
    def isatty(self):
        return True


def page_of(*blocks):
    return Page("Title", "", blocks)


def test_the_summary_has_the_answer_and_leaves_the_evidence_to_the_report(report):
    lines = as_text(report, 100).splitlines()
    assert lines[3].startswith("Verdict: high variance. The tree")
    assert "  variance      0.095  " + "█" * 20 in lines
    assert not {"Evidence", "Code for step 1"} & set(lines)


@pytest.mark.parametrize("width", [40, 80])
def test_a_wide_table_loses_nothing(width):
    columns = {f"measure_{n}": [1000 * n + 0.0, -n / 7] for n in range(1, 12)}
    frame = pd.DataFrame({"name": ["顧客の年齢", "many words that go on and on until they have to wrap"], **columns})
    text = as_text(page_of(Table(frame)), width)
    assert max(map(cell_len, text.splitlines())) <= width
    wanted = {*columns, *" ".join(frame["name"]).split(), *(f"{n},000" for n in range(1, 12)), "-1.571"}
    assert wanted <= set(text.split())


def test_rows_past_the_limit_are_counted_and_gaps_are_empty():
    frame = pd.DataFrame({"row": [1, 2, 3], "share": [0.5, None, 0.1]})
    text = as_text(page_of(Table(frame, formats={"share": ".0%"}, limit=2)))
    assert text.splitlines()[2:] == ["row  share", "  1    50%", "  2", "and 1 more row"]


def test_users_text_is_neither_markup_nor_an_escape_code(capsys):
    name = "[/bold] :smile: \x1b[2J"
    table = Table(pd.DataFrame({name: [name]}))
    show(Page(name, name, [Lead("A", name), Section(name, [Text(name), Items([name]), table, Shares([name], [1])])]))
    printed = capsys.readouterr().out
    assert printed.count("[/bold] :smile: \\x1b[2J") == 9
    assert "\x1b" not in printed


def test_a_console_that_is_not_utf8(report, monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    show(Page("年 λ", "", report.blocks))
    stream.flush()
    printed = stream.buffer.getvalue()
    assert printed.startswith(b"\\u5e74 lambda")
    assert b"#" * 20 in printed


def test_progress_is_drawn_only_on_a_terminal(capsys, monkeypatch):
    with progress("Quiet", 2) as advance:
        advance()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress("Trying [/b] {x}", 3) as advance:
        with progress("Inner") as inner:
            inner()
        advance(2)
        print("result")
    assert "Trying [/b] {x}" in terminal.getvalue()
    assert "2/3" in terminal.getvalue()
    assert capsys.readouterr().out == "result\n"


def test_a_duration_that_rounds_up_has_no_exponent():
    assert [duration(each) for each in (0.00123, 0.0996, 0.9996, 2)] == ["1.2 ms", "100 ms", "1000 ms", "2.0 s"]
