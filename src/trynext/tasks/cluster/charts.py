"""The charts of a clustering."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from sklearn.utils.extmath import randomized_svd

from trynext.display.charts import Chart, Heatmap, Histogram, Line, Mark, Points, Rule
from trynext.display.thinning import MOST_POINTS
from trynext.display.words import number, percent
from trynext.tasks.cluster.views import filled
from trynext.tasks.space import Space, sample_rows

DENDROGRAM_LEAVES = 40


def cluster_map(space: Space, points: np.ndarray, labels: np.ndarray) -> Chart:
    """One or two columns are drawn as they are, and more on their two principal axes."""
    rows = sample_rows(len(points), MOST_POINTS, 0)
    points, labels = filled(points[rows]), labels[rows]
    groups = {f"cluster {label}" if labels.any() else "": labels == label for label in np.unique(labels)}
    names = space.names
    if len(names) <= 2:
        flat = points * space.scale + space.center
        names = names if space.one_hot.any() else [field.axis for field in space.fields.used]
        caption = f"{len(rows):,} rows by {' and '.join(names)}."
    else:
        centered = points - points.mean(axis=0)
        left, spreads, _ = randomized_svd(centered, 2, n_iter=7, random_state=0)
        flat, names = left * spreads, ["first principal axis", "second principal axis"]
        shown = percent((spreads**2).sum() / ((centered**2).sum() or 1))
        caption = f"{len(rows):,} rows in the plane that holds {shown} of their variance. Groups may part outside it."
    marks: list[Mark]
    if len(names) == 1:
        edges = np.histogram_bin_edges(flat, 50)
        marks = [Histogram(edges, np.histogram(flat[inside], edges)[0], name) for name, inside in groups.items()]
        return Chart("Map", caption, marks, names[0], "rows")
    marks = [Points(flat[inside, 0], flat[inside, 1], name) for name, inside in groups.items()]
    return Chart("Map", caption, marks, names[0], names[1])


def contrast(table: pd.DataFrame) -> Chart:
    label, column = table.abs().stack().idxmax()
    return Chart(
        "What sets each cluster apart",
        f"Standard deviations from the mean of all rows. The largest difference is {column} in cluster {label}.",
        [Heatmap(table.to_numpy().T, list(table.columns), [str(label) for label in table.index])],
        x_label="cluster",
    )


def evidence(table: pd.DataFrame, k: int, structure: str) -> list[Chart]:
    if len(table) < 2:
        return []
    chosen = [Rule(f"k = {k}", x=k)] if structure != "none" and k <= len(table) else []
    at = table.iloc[min(max(k, 2), len(table)) - 1]
    best = table.loc[table.variance_ratio.idxmax()]
    elbow = Chart(
        "Elbow",
        f"At k = {at.k:.0f}, {percent(at.spread)} of the variance is left within clusters, against "
        f"{percent(at.reference)} in data with no clusters. Both curves bend, so a bend alone proves nothing.",
        [
            Line(table.k, table.spread, "these rows"),
            Line(table.k, table.reference, "no clusters", dashed=True),
            *chosen,
        ],
        "k",
        "share of the variance left",
    )
    ratio = Chart(
        "Variance ratio",
        f"Variance between clusters over variance within them is highest at k = {best.k:.0f}. "
        "It has a highest point even when there are no clusters.",
        [Line(table.k, table.variance_ratio), *chosen],
        "k",
        "variance ratio",
    )
    stability = Chart(
        "Stability",
        f"At k = {at.k:.0f}, clusters found in part of the rows agree {at.stability:.2f} with those found in all, "
        "where 1 is the same and 0 is chance.",
        [Line(table.k[1:], table.stability[1:]), *chosen],
        "k",
        "adjusted Rand index",
    )
    return [elbow, ratio, stability]


def dendrogram(tree: np.ndarray, k: int) -> Chart:
    drawn = hierarchy.dendrogram(tree, DENDROGRAM_LEAVES, "lastp", no_plot=True)
    x, y = (np.pad(drawn[key], ((0, 0), (0, 1)), constant_values=np.nan).ravel() for key in ("icoord", "dcoord"))
    marks: list[Mark] = [Line(x / 10 + 0.5, y)]
    caption = f"The last {len(drawn['icoord'])} merges. A long stem is a group that stays apart."
    if 1 < k <= len(tree):
        below, above = tree[-k, 2], tree[-k + 1, 2]
        marks.append(Rule(f"{k} clusters", y=(below + above) / 2))
        caption += f" The cut falls between merges at {number(below)} and {number(above)}."
    return Chart("Dendrogram", caption, marks, "branch", "Ward distance")
