"""Says which columns make a row strange."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trynext.display.words import listing, percent
from trynext.tasks.anomalies.detectors import Detectors
from trynext.tasks.fields import UNSEEN, Fields
from trynext.tasks.quantiles import SortedColumns

# A value counts as strange from this many standard deviations.
STRANGE = 3
# Other columns are named too if they are at least this share as strange as the strangest one.
ALSO = 0.5
MAX_COLUMNS = 3
# A value is strange by itself if knowing the rest of its row changes its z-score by less than this share.
CONTEXT = 0.25
USUAL_QUANTILES = (0.05, 0.95)


@dataclass(frozen=True)
class Reason:
    columns: list[str]
    text: str


def usual_ranges(values: np.ndarray) -> np.ndarray:
    """For each column, the values between which most rows lie."""
    ordered = SortedColumns.of(values)
    return np.nan_to_num(np.column_stack([ordered.at(share) for share in USUAL_QUANTILES]))


def explain(fields: Fields, detectors: Detectors, usual: np.ndarray, values: np.ndarray) -> Iterator[Reason]:
    """Give each row the first reason that applies.

    Either a value is extreme by itself, or it contradicts the rest of its row, or the row is unlike its neighbors.
    """
    if not len(values):
        return
    alone, given, apart = _strangeness(detectors, values)
    rarities = dict(zip(np.flatnonzero(~detectors.numeric).tolist(), detectors.rarities, strict=True))
    for i, row in enumerate(values):
        if np.abs(alone[i]).max() >= STRANGE:
            columns = _strongest(alone[i])
            phrases = [
                _rare(fields, j, row[j], rarities[j].share(row[j : j + 1])[0])
                if j in rarities
                else _extreme(fields, j, row[j], usual[j], alone[i, j])
                for j in columns
            ]
            text = "; ".join(phrases)
        elif np.abs(given[i]).max() >= STRANGE:
            columns = _strongest(given[i])
            phrases = [f"{_stated(fields, j, row[j])}, {'high' if given[i, j] > 0 else 'low'}" for j in columns]
            text = "; ".join(f"{phrase} for the rest of the row" for phrase in phrases)
        else:
            columns = _strongest(apart[i])
            stated = listing(_stated(fields, j, row[j]) for j in columns)
            text = f"unlike the nearest rows: {stated}" if columns else "no column stands out"
        yield Reason([fields.used[j].name for j in columns], text)


def _strangeness(detectors: Detectors, values: np.ndarray) -> np.ndarray:
    """Three z-scores for each value: within its column, given the rest of its row, and against neighboring rows."""
    placed, numeric = detectors.place(values), detectors.numeric
    alone, given, apart = measures = np.zeros((3, *values.shape))
    alone[:, numeric], alone[:, ~numeric] = _larger(placed.plain, placed.transformed), placed.surprise
    for normals, scaled in ((detectors.plain, placed.plain), (detectors.transformed, placed.transformed)):
        gaussian = normals.gaussian
        surprises = gaussian.surprises(scaled)
        # The z-scores that these values would have if the rest of the row were average.
        own = (scaled - gaussian.mean) * np.sqrt(np.diag(gaussian.precision))
        by_itself = np.abs(surprises - own) < CONTEXT * np.abs(surprises)
        alone[:, numeric] = _larger(alone[:, numeric], surprises * by_itself)
        given[:, numeric] = _larger(given[:, numeric], surprises)
    points = placed.points
    order = np.concatenate([np.flatnonzero(numeric), np.flatnonzero(~numeric)])
    apart[:, order] = sum(np.abs(points - detectors.reference[rows]) for rows in detectors.neighbors(points)[1].T)
    return np.where(np.isnan(values), 0, measures)


def _larger(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.abs(first) > np.abs(second), first, second)


def _strongest(deviations: np.ndarray) -> list[int]:
    size = np.abs(deviations)
    return [j for j in np.argsort(-size, kind="stable")[:MAX_COLUMNS] if size[j] > ALSO * size.max()]


def _stated(fields: Fields, j: int, value: float) -> str:
    field = fields.used[j]
    return f"{field.name} is {'new' if field.levels and value == UNSEEN else field.show(value)}"


def _extreme(fields: Fields, j: int, value: float, usual: np.ndarray, deviations: float) -> str:
    if usual[0] <= value <= usual[1]:
        return f"{_stated(fields, j, value)}, which is {'high' if deviations > 0 else 'low'}"
    low, high = (fields.used[j].show(each) for each in usual)
    span = low if low == high else f"{low} to {high}"
    return f"{_stated(fields, j, value)}, {'above' if deviations > 0 else 'below'} the usual {span}"


def _rare(fields: Fields, j: int, value: float, share: float) -> str:
    if not share:
        return f"{_stated(fields, j, value)}, unseen in the fitted rows"
    few = percent(share) if share >= 0.001 else f"1 in {1 / share:,.0f}"
    return f"{_stated(fields, j, value)}, as in only {few} of the rows"
