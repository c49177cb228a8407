"""Finds pictures that are near copies of each other: saved again, resized, brightened or slightly cropped."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from trynext.analyses.audit.case import Case
from trynext.analyses.audit.resplit import linked_sets
from trynext.data.schema import Kind
from trynext.display.blocks import Gallery
from trynext.display.pictures import MAX_PICTURES, gallery
from trynext.models.pixels import GRAY_SIDE, pixel_values

# A copy lies within this share of the distance to the picture's tenth nearest neighbor. A fixed distance would not do:
# two people's handwritten 1s are more alike than a photograph and its cropped copy.
CLOSENESS = 0.25
NEIGHBOR = 10
# Pictures this close are copies however many of them there are. It is a correlation of 0.9998.
SAME = 0.02
# A picture whose brightness varies by less than one step of 255 is blank, and is a copy of nothing.
_BLANK = 1 / 255


def image_column(case: Case) -> object | None:
    return next((name for name, kind in case.kinds.items() if kind == Kind.IMAGE), None)


def copy_sets(cells: pd.Series) -> np.ndarray:
    """A label shared by the rows whose pictures are near copies."""
    gray = pixel_values(cells, coerce=True)[:, : GRAY_SIDE**2]
    rows = np.flatnonzero(gray.std(axis=1) > _BLANK)
    if len(rows) < 2:
        return np.arange(len(cells))
    # With mean 0 and length 1, distance depends only on correlation, and not on brightness or contrast.
    points = gray[rows] - gray[rows].mean(axis=1, keepdims=True)
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    distances, others = NearestNeighbors(n_neighbors=min(NEIGHBOR, len(rows) - 1)).fit(points).kneighbors()
    reach = np.maximum(CLOSENESS * distances[:, -1], SAME)
    these, places = np.nonzero(distances <= np.minimum(reach[:, None], reach[others]))
    return linked_sets(rows[these], rows[others[these, places]], len(cells))


def pairs_shown(cells: pd.Series, sets: np.ndarray, repeats: np.ndarray) -> Gallery:
    """Each of these rows after the first row of its set."""
    repeats = repeats[: MAX_PICTURES // 2]
    rows = np.column_stack([np.unique(sets, return_index=True)[1][sets[repeats]], repeats]).ravel()
    labels = [f"pair {place // 2 + 1}" for place in range(len(rows))]
    return gallery("Near copies, in pairs.", cells.take(rows), labels)
