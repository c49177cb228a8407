"""Chooses which of very many points to draw, so that the picture stays the same and the page stays small."""

import numpy as np

# A chart is about 350 dots wide: more points than this add weight and no detail.
MOST_POINTS = 1000
# One point in each cell of a grid this many cells wide is always drawn, so that outliers survive.
GRID = 16
# However small a group is beside the others, this many of its points are drawn.
FEWEST_POINTS = 20


def thin_points(x: np.ndarray, y: np.ndarray, among: int) -> np.ndarray:
    """Positions of an even sample and of the outliers, for one group in a chart of `among` points."""
    known = np.flatnonzero(~np.isnan(x + y))
    quota = max(FEWEST_POINTS, MOST_POINTS * len(x) // max(1, among))
    if len(known) <= quota:
        return known
    known = np.random.default_rng(0).permutation(known)
    _, one_a_cell = np.unique(_cells(x[known]) * (GRID + 1) + _cells(y[known]), return_index=True)
    return np.union1d(known[:quota], known[one_a_cell])


def thin_line(y: np.ndarray) -> np.ndarray:
    """Positions of the ends, and of the lowest and highest point of each stretch, so that no spike or gap is lost."""
    if len(y) <= MOST_POINTS:
        return np.arange(len(y))
    stretch = -(-2 * len(y) // MOST_POINTS)
    rows = np.pad(y, (0, -len(y) % stretch), mode="edge").reshape(-1, stretch)
    starts = np.arange(len(rows)) * stretch
    lowest, highest = np.nan_to_num(rows, nan=np.inf).argmin(axis=1), np.nan_to_num(rows, nan=-np.inf).argmax(axis=1)
    kept = np.concatenate([[0, len(y) - 1], starts + lowest, starts + highest, starts + rows.argmax(axis=1)])
    return np.unique(kept)


def _cells(values: np.ndarray) -> np.ndarray:
    return ((values - values.min()) / (np.ptp(values) or 1) * GRID).astype(int)
