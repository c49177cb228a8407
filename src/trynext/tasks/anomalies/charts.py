"""The charts of an anomaly search."""

import numpy as np
import pandas as pd

from trynext.display.charts import Bars, Chart, Histogram, Line, Mark, Points, Rule
from trynext.display.thinning import MOST_POINTS
from trynext.display.words import count, number
from trynext.tasks.anomalies.model import AnomalyModel
from trynext.tasks.space import sample_rows

MAP_FLAGS = 300
CURVE_POINTS = 400
BLAMED_COLUMNS = 12


def score_histogram(scores: np.ndarray, threshold: float) -> Chart:
    counts, edges = np.histogram(scores, 60)
    caption = f"The threshold is {number(threshold)}, and the strangest row scores {number(scores.max())}."
    marks: list[Mark] = [Histogram(edges, counts), Rule("threshold", x=threshold)]
    return Chart("Scores", caption, marks, "robust standard deviations above the median", "rows", log_y=True)


def row_map(model: AnomalyModel, values: np.ndarray, flags: np.ndarray, table: pd.DataFrame) -> Chart:
    """A scatter plot in the two columns that explain the most flags, preferring numeric columns."""
    fields, blamed = model.fields, _blamed(table).to_dict()
    order = sorted(
        range(len(fields.used)), key=lambda j: (not model.detectors.numeric[j], -blamed.get(fields.used[j].name, 0))
    )
    axes = [(fields.used[j].axis, values[:, j]) for j in order[:2]]
    (x_name, x), (y_name, y) = axes if len(axes) == 2 else (("row", np.arange(len(values))), axes[0])
    usual = np.flatnonzero(~flags)
    usual, strange = usual[sample_rows(len(usual), MOST_POINTS, 0)], table["row"].to_numpy()[:MAP_FLAGS]
    marks = [Points(x[usual], y[usual], "not flagged"), Points(x[strange], y[strange], "flagged", highlight=True)]
    caption = f"{count(len(strange), 'flagged row')} among {len(usual):,} others, by {x_name} and {y_name}."
    if len(fields.used) > 2 and len(strange):
        caption += " One that looks usual here is strange in another column."
    return Chart("Map", caption, marks, x_name, y_name)


def blame(table: pd.DataFrame) -> list[Chart]:
    blamed = _blamed(table).head(BLAMED_COLUMNS)
    if len(blamed) < 2:
        return []
    caption = f"{blamed.index[0]} is named most, in {blamed.iloc[0]:,} of the {count(len(table), 'flagged row')}."
    return [Chart("Columns that make rows strange", caption, [Bars(list(blamed.index), blamed)], "flagged rows")]


def f1_by_threshold(curve: pd.DataFrame, threshold: float) -> Chart:
    # Most thresholds lie among the normal rows. Draw every one near the top, and ever fewer below.
    kept = len(curve) - np.geomspace(1, len(curve), CURVE_POINTS).round().astype(int)
    drawn = curve.iloc[np.union1d(kept, [curve.f1.idxmax()])]
    lines = [Line(drawn.threshold, drawn[name], name, dashed=name != "f1") for name in ("f1", "precision", "recall")]
    caption = (
        f"Of {count(len(curve), 'threshold')}, the best has F1 {number(curve.f1.max())} on the rows that chose it."
    )
    return Chart("F1 at every threshold", caption, [*lines, Rule("chosen", x=threshold)], "threshold")


def _blamed(table: pd.DataFrame) -> pd.Series:
    return table["columns"].explode().value_counts()
