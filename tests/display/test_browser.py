import re

import pandas as pd
import pytest

from trynext.display.blocks import Code, Items, Lead, Page, Section, Shares, StepCard, StepCards, Table, Text
from trynext.display.charts import Bars, Chart, Line
from trynext.display.html import document, fragment

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def html(report):
    return document(report)


@pytest.fixture
def tab(browser):
    tab = browser.new_page()
    yield tab
    tab.close()


def color(tab, selector, name):
    return tab.locator(selector).first.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def luminance(css):
    channels = [int(value) / 255 for value in re.findall(r"\d+", css)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(first, second):
    low, high = sorted([luminance(first), luminance(second)])
    return (high + 0.05) / (low + 0.05)


def test_a_phone_shows_everything_legibly_without_the_network(tab, html):
    requests, messages = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: messages.append(message.text))
    tab.set_viewport_size(PHONE)
    tab.set_content(html)
    assert [url for url in requests if not url.startswith("data:")] == messages == []
    assert tab.locator("figure:has(svg)").count() == 10
    assert tab.get_by_text("Gradient boosting").bounding_box()["y"] < PHONE["height"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    boxes = tab.locator("svg text, td").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert all(box["left"] >= 0 and box["right"] <= PHONE["width"] and box["height"] >= 8 for box in boxes)


def test_no_two_labels_of_a_chart_overlap(tab, html):
    tab.set_content(html)
    for chart in tab.locator("svg").all():
        boxes = chart.locator("text").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
        for position, a in enumerate(boxes):
            for b in boxes[:position]:
                across = min(a["right"], b["right"]) - max(a["left"], b["left"])
                down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
                assert min(across, down) < 3


@pytest.mark.parametrize(
    ("scheme", "media", "dark"), [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)]
)
def test_text_and_charts_stand_out_in_light_in_dark_and_in_print(tab, html, scheme, media, dark):
    tab.emulate_media(color_scheme=scheme, media=media)
    tab.set_content(html)
    paper = color(tab, "body", "backgroundColor")
    assert (luminance(paper) < 0.1) == dark
    for selector, name in [("td", "color"), (".tn-note", "color"), ("strong", "color"), ("svg text", "fill")]:
        assert contrast(color(tab, selector, name), paper) >= 4.5
    assert contrast(color(tab, "svg path[style*='stroke: var(--tn-series0)']", "stroke"), paper) >= 3
    assert tab.locator("details code").evaluate("code => code.checkVisibility()") == (media == "print")


def test_users_text_stays_text(tab):
    name = '"><b id=x>&lt;'
    charts = [Chart(name, name, [Bars([name], [1])], name), Chart("", "", [Line([1], [1], name)])]
    steps = StepCards([StepCard(name, name, name, (2, 1, 3), name, [name], name, name)], name)
    blocks = [*charts, Lead(name, name, question=name), Text(name), Items([name]), Code(name), steps]
    blocks += [Shares([name], [1], [name]), Table(pd.DataFrame({name: [name]}), name)]
    # Four sections get a table of contents.
    sections = [Section(name, blocks), *[Section(name, [Text("a")], folded=folded) for folded in (False, False, True)]]
    tab.set_content(document(Page(name, name, sections)))
    assert tab.locator("b").count() == 0
    assert tab.title() == name
    assert tab.locator("body").text_content().count(name) == 34


def test_the_fragment_leaves_a_notebook_alone_and_follows_its_theme(tab, report):
    tab.set_content("<h1>a</h1><p>b</p><table><tr><td>c</table><pre>d</pre><svg></svg><div id=cell></div>")
    styles = """[...document.querySelectorAll('html, body, body > :not(#cell), body > table *')]
        .map(each => getComputedStyle(each))
        .map(style => [...style].filter(name => !/block-size|height|origin/.test(name))
            .map(name => style.getPropertyValue(name)))"""
    tab.add_style_tag(content="html { overflow-y: scroll }")
    before = tab.evaluate(styles)
    tab.locator("#cell").evaluate("(cell, html) => cell.innerHTML = html", fragment(report))
    assert tab.evaluate(styles) == before
    assert luminance(color(tab, ".trynext", "backgroundColor")) > 0.9
    tab.evaluate("document.body.dataset.jpThemeLight = 'false'")
    assert luminance(color(tab, ".trynext", "backgroundColor")) < 0.1
