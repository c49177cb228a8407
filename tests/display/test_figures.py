import io
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest

from trynext.display.blocks import Page, charts_in
from trynext.display.charts import Bars, Chart, Heatmap, Histogram, Line, Points, Regions, Rule
from trynext.display.figures import draw, figures
from trynext.display.html import document
from trynext.display.svg import inline_svgs


def axes_of(*marks, **options):
    return draw(Chart("Title", "", marks, **options)).figure.axes[0]


def ticks_of(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


def test_figures_hold_the_data_and_can_be_saved(report):
    curve = figures(report)["Learning curve"]
    np.testing.assert_array_equal(curve.axes[0].lines[1].get_ydata(), [0.7, 0.75, 0.79, 0.81, 0.82])
    assert [text.get_text() for text in curve.legends[0].texts] == ["training rows", "new rows", "forecast", "goal"]
    curve.savefig(io.BytesIO(), format="png")


def test_a_chart_shows_no_trace_of_the_one_before(report):
    charts = list(charts_in(report.blocks))
    forwards, backwards = (
        [re.sub(r"\w+[0-9a-f]{10}(?=[\")])", "id", svg) for svg, _ in inline_svgs(order)]
        for order in (charts, charts[::-1])
    )
    assert forwards == backwards[::-1]


def test_charts_with_one_title_are_all_kept():
    chart = Chart("Same", "", [])
    assert list(figures(Page("", "", [chart, chart]))) == ["Same", "Same (2)"]


def test_ticks_for_words_logarithms_whole_numbers_and_dates():
    assert ticks_of(axes_of(Line([2, None, "auto"], [1, 2, 3]))) == ["2", "None", "auto"]
    assert ticks_of(axes_of(Line([100, 4000], [1, 2]), log_x=True)) == ["100", "200", "500", "1000", "2000"]
    assert ticks_of(axes_of(Line([1, 2, 3], [1, 2, 3]))) == ["1", "2", "3"]
    days = pd.date_range("2024-03-04", periods=3, tz="Asia/Tokyo")
    assert "2024" in ticks_of(axes_of(Line(days, [1, 2, 3])))[0]


def test_thinning_keeps_outliers_spikes_and_gaps():
    x, y = np.random.default_rng(0).normal(size=(2, 100_000))
    y[5], y[50_000] = 40, np.nan
    points, line = (drawn.get_ydata() for drawn in axes_of(Points(x, y), Line(np.arange(len(y)), y)).lines)
    assert max(len(points), len(line)) < 1500
    assert points.max() == np.nanmax(line) == 40
    assert np.isnan(line).any()


def test_marks_that_share_a_label_share_a_color():
    drawing = draw(Chart("", "", [Points([1], [1], "a"), Line([1], [1], "b"), Line([1], [2], "a")]))
    first, second, third = (line.get_color() for line in drawing.figure.axes[0].lines)
    assert first == third != second
    assert list(drawing.legend) == ["a", "b"]


@pytest.mark.parametrize(
    "marks",
    [
        [Line([], []), Points([], []), Histogram([0, 1], [0])],
        [Line([1, 2], [np.nan, np.inf], low=[np.nan, 0], high=[1, np.inf]), Rule(y=np.inf)],
        [Line([0, 1], [1e300, 1e300]), Rule("zero", x=0)],
        [Line(pd.to_datetime(["2024-01-01"]), pd.array([None], "Float64"))],
        [Bars([], [])],
        [Bars(["a"], [np.nan], [np.nan], [np.nan])],
        [Heatmap(np.zeros((60, 60)), list(map(str, range(60))), list(map(str, range(60))))],
        [Regions([0, 1], [0, 1], np.zeros((2, 2), int), ["all", "none"]), Regions([0, 1], [0, 1], np.eye(2))],
    ],
)
def test_awkward_data_draws_without_a_warning(marks):
    page = Page("", "", [Chart("", "", marks, log_x=isinstance(marks[0], Line))])
    assert "<figure" in document(page)
    assert "nan%" not in document(page)
    figures(page)[""].savefig(io.BytesIO(), format="svg")


def test_dollars_are_not_formulas_and_the_callers_style_is_neither_used_nor_changed():
    name = r"$\bad{$ 年齢"
    page = Page("", "", [Chart(name, "", [Bars([name] * 9, range(9)), Rule(x=1)], name, name)])
    plain = document(page)
    assert plain.count(f">{name}</text>") == 11
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True}):
        before = dict(matplotlib.rcParams.copy().find_all("^(?!backend)"))
        assert document(page) == plain
        assert dict(matplotlib.rcParams.copy().find_all("^(?!backend)")) == before
