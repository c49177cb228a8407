"""The charts of a reduction."""

import math

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.display.charts import Bars, Chart, Heatmap, Histogram, Line, Mark, Picture, Points, Rule
from trynext.display.thinning import MOST_POINTS
from trynext.display.words import count, percent
from trynext.errors import InputError
from trynext.tasks.reduce.model import ComponentModel, TableScale
from trynext.tasks.space import sample_rows

SHOWN_COMPONENTS = 6
SHOWN_COLUMNS = 14
SIGNAL_ROWS = 1000
TILES_ACROSS = 8
TILE_ROWS = 4


def variance_curve(curve: np.ndarray, kept: int) -> Chart:
    steps = [
        f"{percent(share)} takes {np.searchsorted(curve, share) + 1:,}" for share in (0.9, 0.99) if curve[-1] >= share
    ]
    caption = (
        "; ".join([f"The first principal component keeps {percent(min(curve[0], 1))} of the variance", *steps]) + "."
    )
    marks: list[Mark] = [Line(np.arange(len(curve) + 1), np.append(0, curve)), Rule(f"{kept:,} kept", x=kept)]
    return Chart("Variance kept", caption, marks, "components", "share of the variance")


def plane(components: np.ndarray, names: list[str], ratio: np.ndarray) -> Chart:
    shown = components[sample_rows(len(components), MOST_POINTS, 0)]
    caption = (
        f"{len(shown):,} rows on {' and '.join(names[:2])}, with {percent(min(ratio[:2].sum(), 1))} of the variance."
    )
    if len(names) == 1:
        counts, edges = np.histogram(shown, 50)
        return Chart("Map", caption, [Histogram(edges, counts)], names[0], "rows")
    return Chart("Map", caption, [Points(shown[:, 0], shown[:, 1])], names[0], names[1])


def makeup(loadings: pd.DataFrame) -> Chart:
    first = loadings.iloc[:, :SHOWN_COMPONENTS]
    # Choose each component's heaviest column first, then each one's second heaviest, and so on.
    places = first.abs().rank(ascending=False, method="first").min(axis=1).to_numpy()
    shown = first.iloc[np.sort(np.argsort(places, kind="stable")[:SHOWN_COLUMNS])]
    caption = f"Each column's weight. {first.columns[0]} leans most on {first.iloc[:, 0].abs().idxmax()}."
    return Chart(
        "What the components are made of", caption, [Heatmap(shown.to_numpy(), list(shown.index), list(shown))]
    )


def losses(lost: pd.Series) -> list[Chart]:
    worst = lost[lost >= 0.001].nlargest(SHOWN_COLUMNS)
    if worst.empty:
        return []
    caption = f"{worst.index[0]} is rebuilt worst: it loses {percent(worst.iloc[0])} of its variance."
    return [Chart("Reconstruction", caption, [Bars(list(worst.index), worst)], "share of the column's variance lost")]


def sources(components: np.ndarray, names: list[str]) -> list[Chart]:
    shown = components[:SIGNAL_ROWS, :SHOWN_COMPONENTS]
    spacing = np.ptp(shown, axis=0).max()
    lines = [Line(np.arange(len(shown)), signal - i * spacing, names[i]) for i, signal in enumerate(shown.T)]
    caption = f"{count(len(lines), 'source')} over the first {len(shown):,} rows, one below another."
    return [Chart("Sources", caption, lines, "row")]


def example_rows(rows: int) -> np.ndarray:
    return np.unique(np.linspace(0, rows - 1, 2 * TILES_ACROSS).astype(int))


def images(model: ComponentModel, examples: Features, shape: tuple[int, ...]) -> list[Chart]:
    """The components as images, and some rows beside their reconstructions."""
    origin = model.inverse_transform(np.zeros((1, len(model.mixing))))
    numeric = not isinstance(model.scale, TableScale) or not model.scale.space.one_hot.any()
    if not numeric or math.prod(shape) != origin.shape[1] or len(shape) < 2 or shape[2:] not in ((), (3,)):
        raise InputError(
            f"{count(origin.shape[1], 'column')} do not make images of shape {tuple(shape)}. "
            "Give (height, width) or (height, width, 3), and drop every column that is not a pixel."
        )
    steps = np.eye(len(model.mixing))[: TILES_ACROSS * TILE_ROWS]
    axes = np.nan_to_num(np.asarray(model.inverse_transform(steps), dtype=float) - np.asarray(origin, dtype=float))
    axes = 0.5 + axes / (2 * np.abs(axes).max(axis=1, keepdims=True))
    points = model.scale.place(examples)
    before = model.scale.restore(points if isinstance(points, np.ndarray) else points.toarray())
    before, after = (np.asarray(each, dtype=float) for each in (before, model.inverse_transform(model.project(points))))
    pairs = np.stack([before, after], axis=1).reshape(-1, before.shape[1])
    low, high = np.nanmin(before), np.nanmax(before)
    pairs = np.nan_to_num((pairs - low) / (high - low or 1)).clip(0, 1)
    rebuilt = f"{len(before)} rows, each followed by its reconstruction from {count(len(model.mixing), 'component')}."
    drawn = f"The first {len(axes)}, in reading order. Mid-gray is no weight."
    return [
        Chart("Components as images", drawn, [_tiled(axes, shape)]),
        Chart("Reconstruction", rebuilt, [_tiled(pairs, shape)]),
    ]


def _tiled(rows: np.ndarray, shape: tuple[int, ...]) -> Picture:
    across = min(TILES_ACROSS, len(rows))
    tiles = np.pad(rows, ((0, -len(rows) % across), (0, 0)), constant_values=1).reshape(-1, across, *shape)
    tiles = np.pad(tiles, ((0, 0), (0, 0), (0, 1), (0, 1), *[(0, 0)] * len(shape[2:])), constant_values=1)
    return Picture(np.vstack([np.hstack(list(line)) for line in tiles]))
