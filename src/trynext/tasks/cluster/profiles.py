"""Describes each cluster in the user's own columns and units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.data.schema import Kind
from trynext.display.words import percent
from trynext.tasks.fields import Field, Fields

# A column describes a cluster when its separation is this much more than chance would give.
MIN_SEPARATION = 0.2
# Between two samples of one distribution, of n and m rows, Kuiper's statistic is about this times sqrt(1/n + 1/m).
CHANCE = 1.25
MAX_TRAITS = 3
# Distributions are compared on this many rows of each cluster, at this many quantiles.
SAMPLE_ROWS = 1000
QUANTILES = 200
# A cluster is described by a range, not as high or low, if the smaller term of Kuiper's statistic is this share of it.
TWO_SIDED = 0.25


@dataclass(frozen=True)
class ColumnByCluster:
    """One column, with an entry for each cluster.

    `contrast` is the distance of the `typical` value from that of all rows, in deviations. `separation` is the largest
    difference between the cluster's share and the other rows' share in any one range or category, from 0 to 1.
    """

    typical: np.ndarray
    contrast: np.ndarray
    separation: np.ndarray
    phrase: Callable[[int], str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Profiles:
    centers: pd.DataFrame
    contrast: pd.DataFrame
    separation: pd.DataFrame
    descriptions: list[str]


def describe_clusters(fields: Fields, values: np.ndarray, labels: np.ndarray) -> Profiles:
    sizes = np.bincount(labels)
    rng = np.random.default_rng(0)
    sample = np.concatenate([rng.permutation(np.flatnonzero(labels == k))[:SAMPLE_ROWS] for k in range(len(sizes))])
    summaries = {
        field.name: _category(field, column, labels)
        if field.kind == Kind.CATEGORY
        else _number(field, column, labels, sample)
        for field, column in zip(fields.used, values.T, strict=True)
    }
    centers = pd.DataFrame({each.name: each.restore(summaries[each.name].typical) for each in fields.used})
    contrast = pd.DataFrame({name: np.nan_to_num(each.contrast) for name, each in summaries.items()})
    separation = pd.DataFrame({name: each.separation for name, each in summaries.items()})
    descriptions = [_description(list(summaries.values()), label, sizes) for label in range(len(sizes))]
    return Profiles(centers=centers, contrast=contrast, separation=separation, descriptions=descriptions)


def _description(summaries: list[ColumnByCluster], label: int, sizes: np.ndarray) -> str:
    if len(sizes) == 1:
        return "all the rows"
    ranked = sorted(summaries, key=lambda each: (-each.separation[label], -abs(each.contrast[label])))
    chance = CHANCE * np.sqrt(1 / sizes[label] + 1 / (sizes.sum() - sizes[label]))
    traits = [each for each in ranked[:MAX_TRAITS] if each.separation[label] >= MIN_SEPARATION + chance]
    if traits:
        return "; ".join(each.phrase(label) for each in traits)
    if ranked[0].separation[label] > 2 * MIN_SEPARATION:
        return ranked[0].phrase(label)
    return "no single column sets it apart"


def _of_others(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each cluster, the mean over the rows of all the others, from each cluster's own totals."""
    return (totals.sum(axis=0) - totals) / np.maximum(sizes.sum() - sizes, 1)


def _number(field: Field, column: np.ndarray, labels: np.ndarray, sample: np.ndarray) -> ColumnByCluster:
    k, known = labels.max() + 1, ~np.isnan(column)
    sizes, totals = np.bincount(labels[known], minlength=k), np.bincount(labels[known], column[known], minlength=k)
    means, sample = totals / np.where(sizes, sizes, np.nan), sample[known[sample]]
    if not len(sample):
        return ColumnByCluster(means, np.zeros(k), np.zeros(k), lambda _: "")
    # Means miss a cluster that lies between others, or around them. Kuiper's statistic, which adds the largest
    # differences of two cumulative distributions in each direction, does not.
    edges = np.unique(np.quantile(column[sample], np.linspace(0, 1, QUANTILES), method="higher"))
    counts = _counts(labels[sample], edges.searchsorted(column[sample]), k, len(edges))
    cumulative = counts.cumsum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    excess = cumulative - _of_others(cumulative * sizes[:, None], sizes[:, None])
    lower, higher, others = excess.max(axis=1), -excess.min(axis=1), _of_others(totals, sizes)
    low, high = ("early", "late") if field.kind == Kind.DATE else ("low", "high")

    def phrase(label: int) -> str:
        if min(lower[label], higher[label]) < TWO_SIDED * (lower[label] + higher[label]):
            side = high if higher[label] > lower[label] else low
            # A few wild values can put the mean on the other side from most rows.
            if (means[label] > others[label]) == (side == high):
                return f"{side} {field.name} ({field.show(means[label])} against {field.show(others[label])})"
        start, end = sorted(edges[[excess[label].argmin(), excess[label].argmax()]])
        inside = (column > start) & (column <= end)
        sides = known & (labels == label), known & (labels != label)
        # Narrow the range to the values of whichever side has more of its rows there: the cluster or the rest.
        filling = column[inside & max(sides, key=lambda rows: inside[rows].mean())]
        inside = (column >= filling.min()) & (column <= filling.max())
        own, rest = (inside[rows].mean() for rows in sides)
        first, last = field.show(filling.min()), field.show(filling.max())
        return _share_phrase(field, first if first == last else f"between {first} and {last}", own, rest)

    # Weight by the share of the cluster that has a value, so that a mostly empty column cannot describe it.
    separation = (lower + higher) * sizes / np.bincount(labels) * (sizes < sizes.sum())
    return ColumnByCluster(means, (means - column[known].mean()) / (column[known].std() or 1), separation, phrase)


def _category(field: Field, column: np.ndarray, labels: np.ndarray) -> ColumnByCluster:
    known = ~np.isnan(column)
    counts = _counts(labels[known], column[known].astype(int), labels.max() + 1, len(field.levels))
    present = counts.sum(axis=1, keepdims=True)
    shares, others = counts / np.maximum(present, 1), _of_others(counts, present)
    weight = present / np.bincount(labels)[:, None]
    excess = (shares - others) * weight * (present < present.sum())

    def phrase(label: int) -> str:
        most, least = excess[label].argmax(), excess[label].argmin()
        # A cluster can stand out by lacking a value, when its own rows are spread over several.
        level = least if -excess[label, least] > (1 + MIN_SEPARATION) * excess[label, most] else most
        return _share_phrase(field, field.levels[level], shares[label, level], others[label, level])

    # A fifty-fifty binary column has a standard deviation of 1/2, so doubling puts shares on the scale of z-scores.
    contrast = 2 * ((shares - counts.sum(axis=0) / counts.sum()) * weight).max(axis=1).clip(0)
    typical = np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan)
    return ColumnByCluster(typical, contrast, np.abs(excess).max(axis=1), phrase)


def _share_phrase(field: Field, value: str, own: float, others: float) -> str:
    if own < others:
        value, own, others = f"not {value}", 1 - own, 1 - others
    return f"{field.name} is {value} ({percent(own)} against {percent(others)})"


def _counts(labels: np.ndarray, codes: np.ndarray, k: int, width: int) -> np.ndarray:
    return np.bincount(labels * width + codes, minlength=k * width).reshape(k, width)
