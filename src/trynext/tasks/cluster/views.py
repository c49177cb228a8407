"""The ways of measuring distance in which clusters are looked for, each on the same sample of rows."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.impute import KNNImputer

from trynext.tasks.cluster.valleys import Grain, has_peaks
from trynext.tasks.fields import Fields
from trynext.tasks.space import Space, fences

# Ratings, counts and months: the gaps between so few values say nothing about clusters.
FEW_VALUES = 12
# A value that this share of the rows has is a heap, as round numbers are.
HEAP_SHARE = 0.02
# Columns whose spreads differ by less than this give the same clusters scaled or not.
SIMILAR_SPREAD = 1.3
# Equal rows are copies, not chance, when the columns allow this many times more combinations than there are.
COPY_ODDS = 10


@dataclass
class Ruler:
    """Turns the values of all fields into points: it picks `columns`, holds them within `limits` and scales them."""

    columns: np.ndarray
    limits: np.ndarray
    space: Space

    def place(self, values: np.ndarray) -> np.ndarray:
        picked = values[:, self.columns]
        return self.space.place(np.clip(picked, *self.limits, out=picked))


@dataclass(frozen=True)
class View:
    """`points` is the sample without gaps. A `smooth` view has no category and no few-valued column."""

    ruler: Ruler
    points: np.ndarray
    grain: Grain
    smooth: bool
    units: str


def views(fields: Fields, sample: np.ndarray, scale: bool) -> list[View]:
    """The plainest view comes first, and the one of all columns last.

    Standardizing can hide clusters: it shrinks the columns that separate them, and swells those of pure noise. So the
    original units are tried too, and so are the columns that have several peaks of their own.
    """
    levels = np.array([len(np.unique(column[~np.isnan(column)])) for column in sample.T])
    few = fields.categorical | (levels <= min(FEW_VALUES, len(sample) / 3)) | (levels <= 2)
    distinct = np.unique(np.nan_to_num(sample, nan=np.inf), axis=0, return_index=True)[1]
    if not few.all() and np.log(np.maximum(levels, 1)).sum() > np.log(COPY_ODDS * len(distinct)):
        sample = sample[np.sort(distinct)]
    if few.all():
        return [_view(fields, sample, few, few, scale)]
    found = [_view(fields, sample, ~few, few, scale)]
    spreads = found[0].ruler.space.scale
    if spreads.max() > SIMILAR_SPREAD * spreads.min():
        found.append(_view(fields, sample, ~few, few, scale=False))
    peaked = np.zeros_like(few)
    peaked[~few] = [has_peaks(column, len(spreads)) for column in _blurred(found[0]).T]
    if peaked.any() and (peaked != ~few).any():
        found.append(_view(fields, sample, peaked, few, scale))
    return [*found, _view(fields, sample, np.ones_like(few), few, scale) if few.any() else found[0]]


def filled(points: np.ndarray) -> np.ndarray:
    """Gaps take the value of the most similar row. A mean would fall between clusters and make a new one."""
    if not np.isnan(points).any():
        return points
    return KNNImputer(n_neighbors=1, keep_empty_features=True).fit_transform(points)


def _view(fields: Fields, sample: np.ndarray, columns: np.ndarray, few: np.ndarray, scale: bool) -> View:
    picked, few = sample[:, columns], few[columns]
    limits = np.where(few, [[-np.inf], [np.inf]], fences(picked))
    space = Space.of(fields.only(columns), np.clip(picked, *limits), scale)
    if scale:
        space = _tame_flags(space, picked)
    ruler = Ruler(columns, limits, space)
    points = ruler.place(sample)
    steps = [
        _step(column[~np.isnan(column)], coarse) for column, coarse in zip(points.T, few[space.source], strict=True)
    ]
    known = ~np.isnan(points).all(axis=1)
    units = "standardized" if scale else "in their original units"
    return View(ruler, filled(points[known]), Grain(space.source, np.array(steps)), not few.any(), units)


def _tame_flags(space: Space, values: np.ndarray) -> Space:
    """Standardized, a yes-or-no column outweighs any measurement. Give it the weight of a category."""
    scale = space.scale.copy()
    for i in np.flatnonzero(~space.one_hot):
        column = values[:, space.source[i]]
        levels = np.unique(column[~np.isnan(column)])
        if len(levels) == 2:
            scale[i] = levels[1] - levels[0]
    return replace(space, scale=scale)


def _step(column: np.ndarray, few: bool) -> float:
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) < 2:
        return 0.0
    if few:
        return float(levels[-1] - levels[0])
    heaps = levels[counts >= max(HEAP_SHARE * len(column), 3)]
    return float(np.median(np.diff(heaps if len(heaps) > 1 else levels)))


def _blurred(view: View) -> np.ndarray:
    return view.points + np.random.default_rng([0, 4]).normal(size=view.points.shape) * view.grain.step / 2
