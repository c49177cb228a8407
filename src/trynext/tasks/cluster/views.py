"""Views of one sample of rows: the choices of columns and scaling in which clusters are looked for."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.impute import KNNImputer

from trynext.tasks.cluster.model import PointEncoder
from trynext.tasks.cluster.separation import Discreteness, have_peaks
from trynext.tasks.fields import Fields
from trynext.tasks.quantiles import SortedColumns, distinct_rows
from trynext.tasks.space import Space

# A column with at most this many values, such as a rating or a month, is discrete: its gaps are not clusters.
FEW_VALUES = 12
# A value shared by this share of the rows is a heap, as when people report round numbers.
HEAP_SHARE = 0.02
# Columns whose spreads differ by less than this give the same clusters scaled or not.
SIMILAR_SPREAD = 1.3
# Equal rows are dropped as duplicates if the columns allow this many times more combinations than actually occur.
COPY_ODDS = 10


@dataclass(frozen=True)
class View:
    """`points` is the sample with missing values filled. A `smooth` view has no categorical or discrete column."""

    encoder: PointEncoder
    points: np.ndarray
    discreteness: Discreteness
    smooth: bool
    units: str


def views(fields: Fields, sample: np.ndarray, scale: bool) -> list[View]:
    """The plainest view comes first, and the one of all columns last.

    Standardizing can hide clusters: it shrinks the columns that separate them, and swells those of pure noise. So the
    original units are tried too, and so are the columns that have several peaks of their own.
    """
    levels = SortedColumns.of(sample).distinct
    few = fields.categorical | (levels <= min(FEW_VALUES, len(sample) / 3)) | (levels <= 2)
    distinct = distinct_rows(sample)
    if not few.all() and np.log(np.maximum(levels, 1)).sum() > np.log(COPY_ODDS * len(distinct)):
        sample = sample[distinct]
    if few.all():
        return [_view(fields, sample, few, few, scale)]
    found = [_view(fields, sample, ~few, few, scale)]
    spreads = found[0].encoder.space.scale
    if spreads.max() > SIMILAR_SPREAD * spreads.min():
        found.append(_view(fields, sample, ~few, few, scale=False))
    peaked = np.zeros_like(few)
    peaked[~few] = have_peaks(_blurred(found[0]))
    if peaked.any() and (peaked != ~few).any():
        found.append(_view(fields, sample, peaked, few, scale))
    return [*found, _view(fields, sample, np.ones_like(few), few, scale) if few.any() else found[0]]


def filled(points: np.ndarray) -> np.ndarray:
    """Fill missing values from the most similar row. A mean would fall between clusters and look like a new one."""
    if not np.isnan(points).any():
        return points
    return KNNImputer(n_neighbors=1, keep_empty_features=True).fit_transform(points)


def _view(fields: Fields, sample: np.ndarray, columns: np.ndarray, few: np.ndarray, scale: bool) -> View:
    picked, few = sample[:, columns], few[columns]
    ordered = SortedColumns.of(picked)
    limits = np.where(few, [[-np.inf], [np.inf]], ordered.fences())
    space = Space.of(fields.only(columns), np.clip(picked, *limits), scale)
    if scale:
        space = _binary_as_categories(space, ordered)
    encoder = PointEncoder(columns, limits, space)
    points = encoder.place(sample)
    steps = _steps(SortedColumns.of(points), few[space.source])
    known = ~np.isnan(points).all(axis=1)
    units = "standardized" if scale else "in their original units"
    return View(encoder, filled(points[known]), Discreteness(space.source, steps), not few.any(), units)


def _binary_as_categories(space: Space, ordered: SortedColumns) -> Space:
    """Scale binary columns to 0 and 1, like categories. Standardized, they would outweigh every measurement."""
    flags = ~space.one_hot & (ordered.distinct == 2)[space.source]
    return replace(space, scale=np.where(flags, (ordered.at(1) - ordered.at(0))[space.source], space.scale))


def _steps(ordered: SortedColumns, few: np.ndarray) -> np.ndarray:
    """Each column's step: its range if it has `few` values, or else the median distance between heaps or values."""
    steps = np.where(few, ordered.at(1) - ordered.at(0), _usual_gaps(ordered.values))
    least = np.maximum(HEAP_SHARE * ordered.counts, 3)
    for j in np.flatnonzero(~few & (ordered.counts - ordered.distinct >= 2 * (least - 1))):
        levels, counts = np.unique(ordered.values[j, : ordered.counts[j]], return_counts=True)
        if len(heaps := levels[counts >= least[j]]) > 1:
            steps[j] = np.median(np.diff(heaps))
    return np.nan_to_num(steps)


def _usual_gaps(ordered: np.ndarray) -> np.ndarray:
    gaps = np.diff(ordered, append=np.nan)
    return SortedColumns.of(np.where(gaps > 0, gaps, np.nan).T).quantile(0.5)


def _blurred(view: View) -> np.ndarray:
    return view.points + np.random.default_rng([0, 4]).normal(size=view.points.shape) * view.discreteness.step / 2
