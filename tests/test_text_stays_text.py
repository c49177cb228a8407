"""Names and values that look like code reach the terminal, the report, the steps and the tables as text."""

import ast
import csv
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from trynext import read_table
from trynext.cli.app import run

HTML, MARKUP, ESCAPE = "<blink id='x'>a</blink>", "[/bold][red]b", "\x1b[2Jc"
PYTHON, FORMULA, MATH = '"""\'); planted() #\\', "=SUM(A1)", r"$\nosuch{$ {{7*7}} %s"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    random = np.random.default_rng(0)
    x = random.normal(size=(150, 3))
    frame = pd.DataFrame(x, columns=[HTML, ESCAPE, MATH])
    frame[FORMULA] = random.choice([HTML, MARKUP, ESCAPE, PYTHON, FORMULA], len(x))
    frame[PYTHON] = np.where(x[:, 0] * x[:, 1] > 0, HTML + MARKUP, FORMULA + ESCAPE + MATH)
    # A leak, so that a finding names the column.
    frame[MARKUP] = (x[:, 0] * x[:, 1] > 0) + random.normal(0, 0.01, len(x))
    (path := tmp_path / "rows.csv").write_text(f"{HTML}{ESCAPE}\n\n{frame.to_csv(index=False)}", encoding="utf-8")
    return path


def test_through_diagnose(file, capsys):
    assert run(["diagnose", "rows.csv", "--target", PYTHON, "--model=bayes", "--jobs=1", "--out=out"]) == 0
    printed = capsys.readouterr()
    assert MARKUP in printed.out
    assert "\x1b" not in printed.out + printed.err

    page = Page(file.parent / "out/report.html")
    assert "blink" not in page.tags
    assert all(text in page.text for text in (HTML, MARKUP, PYTHON, FORMULA, MATH))

    steps = list(file.parent.glob("out/step_*.py"))
    assert steps
    for step in steps:
        code, names = step.read_text(encoding="utf-8"), {}
        assert "\x1b" not in code
        assert not any(isinstance(node, ast.Name) and node.id == "planted" for node in ast.walk(ast.parse(code)))
        exec(code, names)
        with pytest.warns(UserWarning, match="above the table"):
            (X, y), table = names["load"](file), read_table(file)
        pd.testing.assert_frame_equal(X.assign(**{PYTHON: y}), table, check_like=True)


def test_through_exported_rows(file, capsys):
    assert run(["anomalies", "rows.csv", "--out=out"]) == 0
    assert "\x1b" not in capsys.readouterr().out
    assert "blink" not in Page(file.parent / "out/report.html").tags
    with next(file.parent.glob("out/*.csv")).open(encoding="utf-8", newline="") as exported:
        cells = {cell for row in csv.reader(exported) for cell in row}
    assert {f"'{FORMULA}", HTML, PYTHON} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_through_an_error_message(file, capsys):
    assert run(["diagnose", "rows.csv", "--target=nothing like them", "--jobs=1"]) == 2
    message = capsys.readouterr().err
    assert MARKUP in message
    assert r"\x1b[2Jc" in message
