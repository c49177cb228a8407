"""Compares one column of new rows with the profile of that column in training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from trynext.data.convert import unread_cells
from trynext.data.schema import Kind
from trynext.display.words import column_value, listing, percent
from trynext.store.profile import COMMON_ROWS, LEVELS, TAIL_SHARE, ColumnProfile, finite_numbers, is_missing, labels_of

NEARLY_ALL = 0.9
# A model whose training rows mostly lacked a column has learned to do without it.
USUALLY_MISSING = 0.5
# A departure is reported if it is in this much more of the rows than in training, and is this unlikely by chance.
NOTABLE_SHARE, CHANCE = 0.05, 0.002
# Values are of another order if they are this many times above or below the usual sizes.
OTHER_ORDER = 5
# A change of units multiplies by at least this (kilograms to pounds), and keeps the shape of the distribution:
# scaled back, the quantiles are off by at most SAME_SHAPE of their distance from the median.
OTHER_UNITS, SAME_SHAPE = 2, 0.3
# A difference of this many standard errors is not chance, even as the largest of ten.
CLEAR_ERRORS = 3.5
# Its median must be beyond the usual sizes by TAIL_ROOM / sqrt(rows) of their range, on a logarithmic scale.
TAIL_ROOM = 1.5
# The common labels are the whole set if they cover this share of the training rows.
CLOSED_SET = 0.99
# With fewer values, their quantiles and their lack of variety say nothing.
MIN_VALUES = 20


@dataclass(frozen=True)
class Departure:
    """`text` follows the column's name in a sentence. An `unusable` column is wrong in nearly all rows."""

    kind: str
    text: str
    unusable: bool = False


def departure(column: pd.Series, trained: ColumnProfile, trained_rows: int) -> Departure | None:
    """The gravest way in which the column differs from training."""
    gaps = is_missing(column)
    # Notes among durations count as missing. A column of hardly anything else is of another kind.
    if trained.quantiles and (unread := unread_cells(column) & ~gaps).sum() < NEARLY_ALL * (~gaps).sum():
        gaps = gaps | unread
    present, found = column[~gaps], []
    # A model that never met a gap in this column has not learned what one means, so even one is reported.
    if (gaps.any() and not trained.missing) or _more_than(gaps, trained.missing, trained_rows):
        shares = f"{percent(gaps.mean())} of the rows, against {percent(trained.missing)}"
        text = f"is empty or unreadable in {shares} in training"
        found.append(Departure("missing", text, gaps.mean() >= NEARLY_ALL and trained.missing < USUALLY_MISSING))
    if len(present) and not trained.open_ended:
        other = (
            _numbers(present, trained, trained_rows) if trained.quantiles else _labels(present, trained, trained_rows)
        )
        found += [other] if other else []
    return max(found, key=lambda each: each.unusable, default=None)


def typical_values(trained: ColumnProfile, rows: int, rng: np.random.Generator) -> np.ndarray | None:
    """Made-up values that are distributed as in training, if the profile has enough to make them from."""
    if trained.quantiles:
        return rng.choice([*trained.quantiles, *trained.usual], rows, p=[*[0.096] * len(LEVELS), 0.02, 0.02])
    if not trained.common:
        return None
    values, shares = np.array(list(trained.common), dtype=object), np.array(list(trained.common.values()))
    if trained.kind == Kind.TEXT:
        return np.array([" ".join(values[rng.random(len(values)) < shares]) for _ in range(rows)], dtype=object)
    return rng.choice(values, rows, p=shares / shares.sum())


def _numbers(present: pd.Series, trained: ColumnProfile, trained_rows: int) -> Departure | None:
    values, (low, high) = finite_numbers(present), trained.usual
    usual = f"training had mostly {column_value(low)} to {column_value(high)}"
    if len(values) <= (1 - NEARLY_ALL) * len(present):
        return Departure("kind", f"holds values such as {_examples(labels_of(present))}, where {usual}", True)
    sizes = np.abs(values[values != 0])
    if trained.sizes and len(sizes):
        (smallest, largest), size = trained.sizes, float(np.median(sizes))
        far = (sizes > OTHER_ORDER * largest) | (sizes < smallest / OTHER_ORDER)
        if factor := _unit_factor(values, np.array(trained.quantiles), trained_rows):
            times = f"{float(f'{max(factor, 1 / factor):.2g}'):,.10g} times {'larger' if factor > 1 else 'smaller'}"
            text = f"is about {times} than in training, as if in other units"
            # Near the usual sizes, these may be the largest or smallest of ordinary rows, above all if they are few.
            room = (largest / smallest) ** (TAIL_ROOM / np.sqrt(len(values)))
            return Departure("units", text, not smallest / room <= size <= largest * room)
        if far.mean() >= NEARLY_ALL and far.sum() >= NOTABLE_SHARE * len(values):
            text = f"has values around {column_value(float(np.median(values[values != 0])))}, where {usual}"
            return Departure("units", text, far.sum() >= min(MIN_VALUES, NEARLY_ALL * len(values)))
    margin = (high - low) / 4
    outside = (values < low - margin) | (values > high + margin)
    if _more_than(outside, 2 * TAIL_SHARE, trained_rows):
        return Departure("range", f"is far out of range in {outside.sum() / len(present):.0%} of its values: {usual}")
    if len(values) >= MIN_VALUES and np.ptp(values) == 0 and len(set(trained.quantiles)) == len(LEVELS):
        return Departure("constant", f"is {column_value(values[0])} in every row, where {usual}")
    return None


def _unit_factor(values: np.ndarray, trained: np.ndarray, trained_rows: int) -> float | None:
    """The factor by which the training quantiles become those of `values`, if there is one and it is large."""
    if len(values) < MIN_VALUES or not np.ptp(trained):
        return None
    new = np.quantile(values, LEVELS)
    factor = float(np.abs(new).sum() / np.abs(trained).sum())
    if not factor or 1 / OTHER_UNITS < factor < OTHER_UNITS:
        return None
    # In a long-tailed column the top quantile decides the factor, and chance often doubles it. So the share of the
    # values below some training quantile must also be clearly off its level.
    below, up_to = (np.searchsorted(np.sort(values), trained, side) / len(values) for side in ("left", "right"))
    error = np.sqrt(LEVELS * (1 - LEVELS) * (1 / len(values) + 1 / trained_rows))
    if (np.abs(LEVELS - LEVELS.clip(below, up_to)) < CLEAR_ERRORS * error).all():
        return None
    # Sampling alone moves the quantiles by about 1 / sqrt(n) of their spread.
    allowed = (SAME_SHAPE + 1 / np.sqrt(len(values))) * np.abs(trained - np.median(trained)).mean()
    return factor if np.abs(new / factor - trained).mean() <= allowed else None


def _labels(present: pd.Series, trained: ColumnProfile, trained_rows: int) -> Departure | None:
    labels, covered = labels_of(present), min(1.0, sum(trained.common.values()))
    new = ~labels.isin(list(trained.common)).to_numpy()
    # One new label in every row is a new shop or month. Several, in place of a closed set, are another coding.
    recoded = new.mean() >= NEARLY_ALL and covered >= CLOSED_SET and labels[new].nunique() > 1
    # Labels that only just had enough rows to be kept stand for as many that only just lacked them (Good-Turing).
    sure = sum(share for share in trained.common.values() if share * trained_rows > COMMON_ROWS + 2.5)
    if not trained.common or not _more_than(new, 1 - min(1.0, covered if recoded else sure), trained_rows):
        return None
    text = (
        f"has labels such as {_examples(labels[new])} in {new.mean():.0%} of its values, "
        f"where training had {_examples(pd.Series(list(trained.common)))}"
    )
    return Departure("labels", text, recoded)


def _more_than(marked: np.ndarray, share: float, trained_rows: int) -> bool:
    """Whether clearly more than `share` of the rows are marked, by a binomial test."""
    expected = min(1.0, max(share, 0.5 / trained_rows))
    hits = int(marked.sum())
    return bool(marked.mean() >= share + NOTABLE_SHARE and bdtrc(hits - 1, len(marked), expected) < CHANCE)


def _examples(labels: pd.Series) -> str:
    return listing(f'"{label[:40]}"' for label in labels.drop_duplicates()[:3])
