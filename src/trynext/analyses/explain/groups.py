"""Finds columns that hold much the same information, so that a model can use one in place of another."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from trynext.analyses.explain.importance import Places

# On average, the columns of a group share this much of their variance: a correlation of 0.8.
SHARED = 0.64
# The commonest labels of a category are compared. Each needs this many rows, since a rare one matches by chance.
_LABELS, _ROWS_A_LABEL = 12, 10


def covering(numbers: Mapping[int, pd.Series], categories: Mapping[int, pd.Series]) -> list[Places]:
    """Groups of positions, by average-linkage clustering of the share of variance that two columns have in common.

    That share is the square of Spearman's correlation for two numbers, of the correlation ratio for a number and a
    category, and of Tschuprow's T for two categories. All three are sums of squared canonical correlations.
    """
    coded = {place: each.rank().fillna(0).to_numpy(dtype=float)[:, None] for place, each in numbers.items()}
    coded |= {place: _indicators(each) for place, each in categories.items()}
    bases = {place: basis for place, each in coded.items() if (basis := _basis(each)).size}
    if len(bases) < 2:
        return []
    sizes, stacked = np.array([each.shape[1] for each in bases.values()]), np.hstack(list(bases.values()))
    starts = np.cumsum(sizes) - sizes
    shared = np.add.reduceat(np.add.reduceat((stacked.T @ stacked) ** 2, starts, axis=0), starts, axis=1)
    labelled = np.array([place in categories for place in bases])
    shared /= np.where(np.outer(labelled, labelled), np.sqrt(np.outer(sizes, sizes)), 1)
    distances = np.clip(1 - shared, 0, 1)[np.triu_indices(len(shared), 1)]
    if distances.min() > 1 - SHARED:
        return []
    # Slow to import, and most tables do not get this far.
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(distances, "average")
    clusters, places = fcluster(tree, 1 - SHARED, "distance"), np.array(list(bases))
    groups = [tuple(sorted(places[clusters == each].tolist())) for each in np.unique(clusters)]
    return [group for group in groups if len(group) > 1]


def _indicators(column: pd.Series) -> np.ndarray:
    codes = column.array.factorize()[0] + 1
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:_LABELS]
    return (codes[:, None] == common[counts[common] >= _ROWS_A_LABEL]).astype(float)


def _basis(values: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the centered ones."""
    directions, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return directions[:, sizes > 1e-6]
