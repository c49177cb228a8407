"""Chooses the number of clusters.

k-means runs for every k. Its cells are joined into groups wherever no valley of density divides them, and the most
groups that are stable under resampling win. Failing that, the gap statistic looks for overlapping clusters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy import special, stats

from trynext.tasks.cluster.model import nearest
from trynext.tasks.cluster.partitions import KMeansPath, Partition, agreement, restarted
from trynext.tasks.cluster.separation import CLEAR, DEEP, FAINT, MIN_ROWS, ValleyDepth, join_cells, strays
from trynext.tasks.cluster.views import View
from trynext.tasks.quantiles import distinct_rows

Structure: TypeAlias = Literal["separated", "overlapping", "none", "segments"]

RESTARTS = 2
RESAMPLES = 2
RESAMPLE_SHARE = 0.6
# Clusters are stable if those found in a subsample agree this well (adjusted Rand index) with those of all rows.
MIN_STABILITY = 0.7
# Groups that each join several k-means cells are accepted only if this many further values of k give the same groups.
PERSISTENCE = 2
MIN_AGREEMENT = 0.95
# The second largest group must hold this share of the rows. With many cells, a few odd rows split off in almost any
# real table.
MIN_SECOND_SHARE = 0.05
# Rows with this share of their variance in one direction lie along a line.
LINE_SHARE = 0.85
# Overlapping clusters need a gap statistic of this much, plus three standard errors.
MIN_GAP = 0.03


class ViewEvidence:
    """The measures of k-means for every k, in one view of the rows. Each is computed when first read."""

    def __init__(self, view: View, max_k: int, seed: int) -> None:
        self.view, self.points, self.seed = view, view.points, seed
        self.max_k = max(1, min(max_k, len(self.points) // MIN_ROWS, len(distinct_rows(self.points))))
        self.noise = np.random.default_rng([seed, 1]).normal(size=len(self.points))

    @cached_property
    def partitions(self) -> KMeansPath:
        return KMeansPath(self.points, self.max_k, RESTARTS, self.seed)

    @cached_property
    def owners(self) -> list[np.ndarray]:
        return [
            join_cells(self.points, partition, self.view.discreteness, self.noise, CLEAR)
            for partition in self.partitions
        ]

    @cached_property
    def groups(self) -> np.ndarray:
        return np.array([each.max() + 1 for each in self.owners])

    @cached_property
    def stability(self) -> np.ndarray:
        rng, rows = np.random.default_rng([self.seed, 2]), len(self.points)
        agreed = np.ones((RESAMPLES, self.max_k))
        for draw in range(RESAMPLES):
            part = self.points[rng.permutation(rows)[: max(2, round(RESAMPLE_SHARE * rows))]]
            for i, (whole, again) in enumerate(zip(self.partitions, KMeansPath(part, self.max_k), strict=True)):
                agreed[draw, i] = agreement(whole.labels, nearest(self.points, again.centers))
        return agreed.mean(axis=0)

    @cached_property
    def spread(self) -> np.ndarray:
        """The share of the variance that is left within clusters: the elbow curve."""
        return _shares(self.partitions)

    @cached_property
    def reference(self) -> np.ndarray:
        """The elbow curve of data without clusters: the lower of those of a uniform box and a Gaussian copula."""
        rng = np.random.default_rng([self.seed, 3])
        return np.min(
            [_shares(KMeansPath(cloud(self.points, rng), self.max_k)) for cloud in (_uniform_box, _gaussian_copula)],
            axis=0,
        )

    @property
    def gap(self) -> np.ndarray:
        return np.log(self.reference / self.spread)

    def table(self) -> pd.DataFrame:
        k = np.arange(1, self.max_k + 1)
        ratio = (1 / self.spread - 1) * (len(self.points) - k) / np.where(k > 1, k - 1, np.nan)
        measures = {"spread": self.spread, "reference": self.reference, "variance_ratio": ratio, "gap": self.gap}
        return pd.DataFrame({"k": k, **measures, "stability": self.stability, "separate": self.groups})

    def clean(self, k: int) -> bool:
        """Whether k-means with k centers leaves a valley between every two of them, stray rows aside."""
        return 1 < k <= self.max_k and self.groups[k - 1] == (~strays(self.partitions.at(k))).sum()

    def divided(self, partition: Partition, k: int, depth: ValleyDepth) -> bool:
        """Whether the cells form exactly k groups, when only valleys of this depth keep cells apart."""
        return join_cells(self.points, partition, self.view.discreteness, self.noise, depth).max() + 1 == k

    def along_gaps(self, k: int) -> Partition | None:
        """k clusters with valleys between them, or None. Random starts come first, because Ward's tree is slow."""
        if not 1 < k <= self.max_k:
            return None
        if self.divided(quick := restarted(self.points, k, RESTARTS + 1, self.seed), k, CLEAR):
            return quick
        return self.partitions.at(k) if self.divided(self.partitions.at(k), k, CLEAR) else None

    def persists(self, k: int) -> bool:
        """Whether the groups that k centers make are sizable, and the same with more centers."""
        span = range(k - 1, k + PERSISTENCE)
        if span[-1] >= self.max_k or len(set(self.groups[span])) > 1:
            return False
        first, *rest = (self.owners[i][self.partitions.at(i + 1).labels] for i in span)
        if np.sort(np.bincount(first))[-2] < MIN_SECOND_SHARE * len(first):
            return False
        if any(agreement(first, labels) < MIN_AGREEMENT for labels in rest):
            return False
        variances = np.linalg.svd(self.points - self.points.mean(axis=0), compute_uv=False) ** 2
        return variances[0] < LINE_SHARE * variances.sum() or self.divided(
            self.partitions.at(k), self.groups[k - 1], DEEP
        )


@dataclass(frozen=True)
class Choice:
    """A number of clusters: `cells` k-means cells, joined into `k` clusters.

    The cells are those of `partition` if it is given, and otherwise `evidence.partitions.at(cells)`.
    """

    evidence: ViewEvidence
    cells: int
    k: int
    structure: Structure
    partition: Partition | None = None


class KSelection:
    """Chooses the view and the number of clusters.

    `natural` is the choice that the evidence makes alone, and `choice` the one that respects a given `k`. `any_shape`
    allows clusters that join several k-means cells.
    """

    def __init__(self, tried: Sequence[ViewEvidence], k: int | None, any_shape: bool) -> None:
        self.tried, self.k, self.any_shape = tried, k, any_shape

    @cached_property
    def natural(self) -> Choice:
        return _choose(self.tried, self.any_shape)

    @cached_property
    def choice(self) -> Choice:
        """With a given k, the first view that shows k real clusters, or else the view of all columns."""
        if (k := self.k) is None:
            return self.natural
        for evidence in dict.fromkeys(self.tried):
            if found := evidence.along_gaps(k):
                return Choice(evidence, k, k, "separated", found)
        # Only the first view is searched for overlapping clusters. If it has all the columns, the segments below are
        # the same cut, so the search can wait.
        if self.tried[0] is not self.tried[-1] and self._agrees:
            return self.natural
        return Choice(self.tried[-1], k, k, "segments")

    @property
    def structure(self) -> Structure:
        return (self.natural if self.choice.structure == "segments" and self._agrees else self.choice).structure

    @property
    def _agrees(self) -> bool:
        return self.natural.k == self.natural.cells == self.k


def _choose(tried: Sequence[ViewEvidence], any_shape: bool) -> Choice:
    """Prefer the most groups with valleys between them, then overlapping clusters, then none."""
    candidates = [
        Choice(evidence, k, int(groups), "separated")
        for evidence in tried
        for k, groups in enumerate(evidence.groups, start=1)
        if groups > 1
    ]
    for each in sorted(candidates, key=lambda each: (-each.k, not each.evidence.clean(each.cells))):
        evidence, cells = each.evidence, each.cells
        if evidence.clean(cells) and evidence.stability[cells - 1] >= MIN_STABILITY:
            return each
        if any_shape and evidence.view.smooth and evidence.persists(cells):
            return each
    return _overlapping(tried[0]) or Choice(tried[0], 1, 1, "none")


def _overlapping(evidence: ViewEvidence) -> Choice | None:
    if not evidence.view.smooth:
        return None
    needed = MIN_GAP + 3 * np.sqrt(2 / evidence.points.size)
    tight = [k for k, gap in enumerate(evidence.gap, start=1) if gap >= needed]
    stable = [k for k in tight if evidence.stability[k - 1] >= MIN_STABILITY]
    sound = [k for k in stable if evidence.divided(evidence.partitions.at(k), k, FAINT)]
    if not sound:
        return None
    k = max(sound, key=lambda k: evidence.gap[k - 1])
    return Choice(evidence, k, k, "overlapping")


def _shares(partitions: KMeansPath) -> np.ndarray:
    inertia = np.array([partition.inertia for partition in partitions])
    # The floor keeps ratios finite when every row sits on its center.
    return np.maximum(inertia / inertia[0], 1e-12) if inertia[0] else np.ones(len(inertia))


def _uniform_box(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An evenly filled box with the variances of the data's principal axes."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    box = stats.zscore(rng.uniform(size=(len(points), len(spreads))))
    return box * spreads


def _gaussian_copula(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Gaussian copula: each column keeps its values and rank correlations, so skew is not taken for clusters."""
    scores = special.ndtri(stats.rankdata(points, axis=0) / (len(points) + 1))
    _, spreads, axes = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    drawn = (rng.normal(size=(len(points), len(spreads))) * spreads) @ axes
    return np.take_along_axis(np.sort(points, axis=0), drawn.argsort(axis=0).argsort(axis=0), axis=0)
