"""Rows that are copies but for a little noise, as augmenting or re-measuring before the split leaves them."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances

from trynext.analyses.audit.case import Case, floats_of
from trynext.analyses.audit.recut import joined

# In fewer dimensions, some rows lie very close together by chance.
MIN_MEASURES = 4
MIN_VALUES = 50
# A near copy is this much closer than the row's tenth neighbor, in the columns that are measurements.
CLOSENESS = 0.06
NEIGHBOR = 10
# Real tables hold some near twins, so it takes more of them than of exact copies.
MIN_SHARE = 0.15
_SCREENED = 100
_MAX_MEASURES = 12


def near_copies(case: Case) -> np.ndarray | None:
    """A number shared by the rows that lie together and have one target, if there are many such rows."""
    head = case.frame.head(20 * MIN_VALUES)
    floats = (name for name, kind in case.kinds.items() if kind == "number" and head[name].dtype.kind == "f")
    names = [name for name in floats if head[name].nunique() >= max(MIN_VALUES, len(head) / 3)][:_MAX_MEASURES]
    if len(names) < MIN_MEASURES or case.problem.frame is None:
        return None
    # Ranks, so that the bulk of a skewed column does not pass for one point.
    points = pd.DataFrame({name: floats_of(case.frame[name]) for name in names}).rank(pct=True).fillna(0.5).to_numpy()
    asked = case.rng().permutation(len(points))[:_SCREENED]
    nearest = np.array(
        [np.sort(np.partition(row, NEIGHBOR)[: NEIGHBOR + 1]) for row in pairwise_distances(points[asked], points)]
    )
    radius = CLOSENESS * np.median(nearest[:, -1])
    if (nearest[:, 1] < CLOSENESS * nearest[:, -1]).mean() < MIN_SHARE:
        return None
    distances, others = KDTree(points).query(points, NEIGHBOR, distance_upper_bound=radius)
    rows, places = np.nonzero(np.isfinite(distances))
    others, values = others[rows, places], case.problem.target.values
    alike = np.abs(values[rows] - values[others]) <= (
        CLOSENESS * values.std() if case.problem.task == "regression" else 0
    )
    if alike[rows != others].sum() <= 0.9 * (rows != others).sum():
        return None
    return joined(rows[alike], others[alike], len(points))
