"""Each cluster in the user's own columns and units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.display.words import percent
from trynext.tasks.fields import Field, Fields

# A column describes a cluster when the cluster's mean is this many deviations from the mean of all rows.
MIN_CONTRAST = 0.4
MAX_TRAITS = 3


@dataclass(frozen=True)
class Summary:
    """One column's typical value in each cluster, how far that is from all rows, and the same in words."""

    typical: np.ndarray
    contrast: np.ndarray
    phrase: Callable[[int], str]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Portraits:
    centers: pd.DataFrame
    contrast: pd.DataFrame
    descriptions: list[str]


def portraits(fields: Fields, values: np.ndarray, labels: np.ndarray) -> Portraits:
    k = labels.max() + 1
    summaries = {}
    for field, column in zip(fields.used, values.T, strict=True):
        summarize = _category if field.kind == "category" else _number
        summaries[field.name] = summarize(field, column, labels, k)
    centers = pd.DataFrame({each.name: each.restore(summaries[each.name].typical) for each in fields.used})
    contrast = pd.DataFrame(np.nan_to_num([each.contrast for each in summaries.values()]).T, columns=list(summaries))
    descriptions, ordered = [], list(summaries.values())
    for label, strength in enumerate(np.abs(contrast.to_numpy())):
        strongest = np.argsort(-strength, kind="stable")[:MAX_TRAITS]
        traits = [ordered[j].phrase(label) for j in strongest if strength[j] >= MIN_CONTRAST]
        descriptions.append("; ".join(traits) or "close to the average in every column")
    return Portraits(centers=centers, contrast=contrast, descriptions=descriptions)


def _number(field: Field, column: np.ndarray, labels: np.ndarray, k: int) -> Summary:
    known = ~np.isnan(column)
    column, labels = column[known], labels[known]
    sizes = np.bincount(labels, minlength=k)
    means = np.bincount(labels, column, minlength=k) / np.where(sizes, sizes, np.nan)
    if not len(column):
        return Summary(means, means, lambda _: "")
    overall = column.mean()
    low, high = ("early", "late") if field.kind == "date" else ("low", "high")

    def phrase(label: int) -> str:
        mean = means[label]
        return f"{high if mean > overall else low} {field.name} ({field.show(mean)} against {field.show(overall)})"

    return Summary(means, (means - overall) / (column.std() or 1), phrase)


def _category(field: Field, column: np.ndarray, labels: np.ndarray, k: int) -> Summary:
    width, known = len(field.levels), ~np.isnan(column)
    counts = np.bincount(labels[known] * width + column[known].astype(int), minlength=k * width).reshape(k, width)
    present = counts.sum(axis=1, keepdims=True)
    shares, overall = counts / np.maximum(present, 1), counts.sum(axis=0) / counts.sum()
    # The difference of shares, doubled, is in deviations of an even yes-or-no column. It counts only for the rows that
    # have a value, or the few values of a mostly empty column would describe a whole cluster.
    excess = 2 * (shares - overall) * present / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]

    def phrase(label: int) -> str:
        level = excess[label].argmax()
        return (
            f"{field.name} is {field.levels[level]} ({percent(shares[label, level])} against {percent(overall[level])})"
        )

    return Summary(np.where(counts.any(axis=1), counts.argmax(axis=1), np.nan), excess.max(axis=1).clip(0), phrase)
