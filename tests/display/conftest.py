import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from trynext.display.blocks import Code, Items, Lead, Page, Section, Shares, Table, Text
from trynext.display.charts import Bars, Chart, Heatmap, Histogram, Line, Picture, Points, Regions, Rule


def sample_charts():
    random = np.random.default_rng(0)
    sizes, test = np.array([100, 250, 600, 1500, 4000]), np.array([0.7, 0.75, 0.79, 0.81, 0.82])
    cloud, grid = random.normal(size=(2, 5000)), np.linspace(-4, 4, 60)
    side = cloud[0] + cloud[1] ** 2 > 1
    counts, edges = np.histogram(cloud[0], 30)
    days = pd.date_range("2019-01-01", periods=1500)
    names = ["tenure", "monthly_charges_before_discount_and_tax_in_dollars", "price in $ or US$", "顧客の年齢", "id"]
    losses = np.array([0.09, 0.05, 0.02, 0.004, -0.01])
    curve = [
        Line(sizes, np.ones(5), "training rows"),
        Line(sizes, test, "new rows", test - 0.02, test + 0.02),
        Line([4000, 8000], [0.82, 0.828], "forecast", dashed=True),
        Rule("goal", y=0.9),
    ]
    fit = [
        Regions(grid, grid, (grid + grid[:, None] ** 2 > 1).astype(int), ["stays", "leaves"]),
        Points(*cloud[:, ~side], "stays"),
        Points(*cloud[:, side], "leaves"),
        Points([3], [3], "suspect", highlight=True),
    ]
    depths = [Line([2, 4, 8, None], [0.8, 0.89, 0.86, 0.82], "new rows"), Rule("now", x="None")]
    matrix = Heatmap([[3400, 270], [410, 920]], ["stays", "leaves"], ["stays", "leaves"])
    rides = Line(days, 8e4 + 2e3 * random.normal(size=1500).cumsum(), "error")
    caption = "The gap is still wide at 4,000 rows, and twice as many would close little of it."
    return [
        Chart("Learning curve", caption, curve, "training rows", "ROC AUC", log_x=True),
        Chart("Depth", caption, depths, "max_depth", "ROC AUC"),
        Chart("Columns", caption, [Bars(names, losses, losses - 0.01, losses + 0.01)], "loss"),
        Chart("Confusion", caption, [matrix], "predicted", "true"),
        Chart("Fit", caption, fit, "tenure", "charges"),
        Chart("Residuals", caption, [Histogram(edges, counts, "rows"), Rule("zero", x=0)], "residual", "rows"),
        Chart("Error over time", caption, [rides], "date", "mean absolute error"),
        Chart("Stages", caption, [Bars(["now", "detect", "read"], [0.7, 0.1, 0.2], starts=[0, 0.7, 0.8])]),
        Chart("Loadings", caption, [Heatmap(random.normal(size=(3, 5)), ["first", "second", "third"], names)]),
        Chart("Image", caption, [Picture(random.integers(0, 255, (8, 16, 3), dtype=np.uint8))]),
    ]


def sample_page():
    steps = pd.DataFrame(
        {
            "": [1, 2],
            "step": ["Gradient boosting", "Keep the tree, with min_samples_leaf=20 and the ten strongest columns"],
            "gain": [0.094, 0.071],
            "90% interval": ["+0.07 to +0.11", "+0.05 to +0.09"],
            "fit time": ["6×", "0.8×"],
        }
    )
    notes = ["", "", "", "left by the best of 24 models tried"]
    charts = sample_charts()
    blocks = [
        Lead("Verdict: high variance", "The tree scores 1.000 on rows it has seen and 0.82 on new ones.", "warn"),
        Section("Try next", [Table(steps, formats={"gain": "+.3f"}), Text("Won't help: twice the rows (+0.008)")]),
        Section(
            "Where the error goes",
            [Shares(["optimization", "variance", "bias", "remaining"], [0, 0.095, 0, 0.085], notes), charts[0]],
        ),
        Section("Findings", [Items(["`id` is different in every row.", "27% of the rows are in the rarer class."])]),
        Section("Evidence", charts[1:], report_only=True),
        Section("Code for step 1", [Code("model = LGBMClassifier()\n")], report_only=True, folded=True),
    ]
    return Page("Diagnosis of churn.csv", "5,000 rows, 19 columns · classification · ROC AUC · 5 folds", blocks)


@pytest.fixture(scope="session")
def report():
    return sample_page()


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
