import csv

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import trynext
from tests.predictions import predicted_rows
from trynext.analyses.errors.result import ErrorAnalysis

MARKUP = '</script><script>document.title="ran"</script><img src=x onerror="document.title=1"><!-- {{ 7*7 }} &amp;'
CLASSES = np.array(["=1+1", '<b>"é", x</b>'])


def analysis(X, y, predictions):
    return ErrorAnalysis(predicted_rows(y, predictions, X=X))


@pytest.fixture
def errors():
    codes = np.arange(40) % 2
    X = pd.DataFrame({MARKUP: [f"{MARKUP} {row}" for row in range(40)], "tags": "x" * 500, "mark": "a\u202eb"})
    return analysis(X, CLASSES[codes], CLASSES[np.where(np.arange(40) < 20, 1 - codes, codes)])


@pytest.fixture
def tab(browser):
    with browser.new_context(offline=True) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda event: faults.append(event))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
        yield tab
        assert faults == []


def exported(tab, path):
    with tab.expect_download() as download:
        tab.keyboard.press("e")
    download.value.save_as(path)
    return path


def test_work_done_by_keys_survives_a_reload_and_is_tallied(tab, errors, tmp_path):
    sample = trynext.review(errors, n=6, tags=["Blurry"])
    table = sample.table
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.goto(sample.save_html(tmp_path / "review.html").as_uri())
    assert tab.locator("dt").first.inner_text() == MARKUP
    assert tab.locator("dd").all_inner_texts() == [f"{MARKUP} {table['row'][0]}", "x" * 500, r"a\u202eb"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    mistakes = np.flatnonzero(table["mistake"][:5])
    for place in range(5):
        if place == mistakes[0]:
            tab.keyboard.type("t=<i>me 1</i>\nm")
        tab.keyboard.type("1\n" if place in mistakes else "\n")
    tab.reload()
    assert tab.locator("h1").inner_text() == "6 of 6"
    assert tab.locator("#tags span").first.inner_text() == f"{len(mistakes)} · 100%"
    assert (tab.title(), tab.locator("img, i, bdi b").count()) == ("Review", 0)

    path = exported(tab, tmp_path / "reviewed.csv")
    cells = [cell for line in csv.reader(path.read_text(encoding="utf-8").splitlines()) for cell in line]
    assert not [cell for cell in cells if cell.startswith("=")]
    counted = trynext.tally(errors, path)
    assert counted.reviewed == 5
    assert counted.tags[["tag", "rows"]].to_numpy().tolist() == [["blurry", len(mistakes)], ["=<i>me 1</i>", 1]]
    assert counted.corrections.to_numpy().tolist() == [table.loc[mistakes[0], ["row", "given", "predicted"]].tolist()]

    tab.goto(trynext.review(errors, n=6, random_state=1).save_html(tmp_path / "review.html").as_uri())
    assert "Rows read: 0." in tab.locator("#tally").inner_text()


def test_pictures_show_without_their_files_and_numbers_can_be_corrected(tab, tmp_path):
    paths = [tmp_path / f"{row}.png" for row in range(20)]
    for path in paths:
        Image.new("RGB", (40, 30), "red").save(path)
    y = np.arange(20) + 0.5
    errors = analysis(pd.DataFrame({"photo": map(str, paths)}), y, y * 1.1)
    sample = trynext.review(errors, n=4)
    page = sample.save_html(tmp_path / "review.html")
    for path in paths:
        path.unlink()
    tab.goto(page.as_uri())
    assert tab.locator("dd img").evaluate("image => image.naturalWidth") == 40
    tab.keyboard.type("c-2.25\n\nmu")
    counted = trynext.tally(errors, exported(tab, tmp_path / "reviewed.csv"))
    assert counted.corrections[["row", "correct_label"]].to_numpy().tolist() == [[sample.table["row"][0], -2.25]]
    assert counted.reviewed == 1
