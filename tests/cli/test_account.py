import re
from pathlib import Path

import numpy as np
import pandas as pd

from trynext.cli import file_summary
from trynext.cli.app import run


def test_the_report_says_how_the_training_and_test_files_were_read(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(file_summary, "MOST_LINES_LISTED", 1)
    x = np.random.default_rng(0).normal(size=(60, 2))
    frame = pd.DataFrame({"zip": ["007", "012"] * 30, "x": x[:, 0].round(2), "y": x.sum(axis=1).round(2)})
    gapped = frame.assign(y=frame["y"].mask(frame.index == 4))
    gapped.to_excel("train.xlsx", index=False, sheet_name="rows", startrow=2, engine="xlsxwriter")
    Path("test.csv").write_text(frame.to_csv(index=False, sep=";", decimal=",") + "1;2;3;4\n1;2\n")

    assert run(["audit", "train.xlsx", "--sheet=rows", "--test=test.csv", "--target=y", "--jobs=1"]) == 0

    assert "test.csv: 2 malformed rows were set aside. Line 62" in capsys.readouterr().err
    below_contents = Path("trynext-out/report.html").read_text(encoding="utf-8").split("</nav>")[-1]
    text = " ".join(re.sub("<[^>]*>", " ", below_contents).split())
    training, test = text.split("How train.xlsx was read")[1].split("How test.csv was read")
    assert "zip code, kept as text" in training
    assert "8 has no &#34;y&#34;" in training
    assert "x number 0 The decimal mark is a comma." in test
    assert "2 lines set aside, all in set_aside_2.csv" in test
    assert pd.read_csv("trynext-out/set_aside_2.csv")["line"].tolist() == [62, 63]
