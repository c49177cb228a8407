"""Finds the columns that predict the target nearly alone. Whether they are leaks is for `leaks` to judge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from trynext.analyses.audit.case import Case, codes_of, floats_of
from trynext.analyses.audit.reference_models import Response
from trynext.data.column_names import name_words, names_individuals, names_time
from trynext.data.schema import Kind
from trynext.problem.target import Target

# The most error that a suspect may leave: R² 0.9, or for classes a copy with about one label in ten changed.
MAX_ERROR = {"number": 0.1, "rank": 0.1, "binary": 0.22, "classes": 0.2}
# Below this error a column is certainly a copy of the target, since no measurement is that close.
COPY_ERROR = {"number": 1e-4, "rank": 1e-5, "binary": 5e-3, "classes": 1e-4}
# The same for a category with one level for each class.
RECODING_ERROR = 0.1
# A category with more levels may identify individuals, which `groups` checks.
MAX_LEVELS = 30
# A perfect split with fewer rows than this on one side can be chance.
MIN_ROWS_A_SIDE = 20
# Missing values that occur in only one class must cover this share of that class.
MIN_COVER = 0.25
# A value is a default, such as 0 for "no refund", if it fills this share of a column with many other values.
MIN_BLANK_SHARE = 0.2
MIN_LEVELS_BESIDE_BLANK = 20
# Texts are searched for the words of the target's name that are at least this long, which skips "is" and "has".
MIN_LETTERS = 4
# Only this much of each end of a text is searched, since that is where an outcome gets appended.
END_CHARACTERS = 250
# Classes made by thresholding a column have rows right up to each threshold, while classes that are naturally apart
# leave a gap. So this many rows must lie within half a standard deviation of the thresholds, a third on each side.
MIN_ROWS_AT_A_CUT = 15
# Rounding may put this share of the rows exactly on a threshold, where they can be of either class.
MAX_TIED_AT_A_CUT = 0.02
_BINS = 16
_FOLDS = 5
# Predictions that leave more than this share of the variance are not worth the cost of an AUC.
_HOPELESS = 0.93


@dataclass(frozen=True, eq=False)
class Suspect:
    """Columns that predict the target nearly alone.

    `predicted` is their prediction of `response`, and `claim` says how good it is. A `certain` suspect needs no further
    test. A `partial` one gives away only part of the target, but exactly. `derived` names the column of a formula that
    was computed from the target, where that can be told.
    """

    columns: tuple[Any, ...]
    response: Response
    predicted: np.ndarray
    error: float
    claim: str
    certain: bool = False
    partial: bool = False
    derived: tuple[Any, ...] = ()


def single_suspects(case: Case, rows: np.ndarray, responses: list[Response]) -> Iterator[Suspect]:
    frame, values = case.frame.take(rows), case.problem.target.values[rows]
    for name in case.open_columns:
        column, kind = frame[name], case.kinds[name]
        missing = column.isna().to_numpy().astype(int)
        # A time that predicts the target is a trend, and an individual that does is a group. Their gaps can still leak.
        exempt = kind in (Kind.DATE, Kind.TEXT, Kind.IMAGE) or names_time(name)
        numbers = floats_of(column) if name in case.numeric and not exempt else None
        levels = codes_of(column)
        few = levels.max() < max(MAX_LEVELS, 2 * responses[0].values.shape[1]) and not (
            exempt or names_individuals(name)
        )
        blanks = {"missing": missing} if missing.any() else {}
        if levels.max() >= MIN_LEVELS_BESIDE_BLANK and not exempt:
            blanks |= _default_value(column, levels, name in case.numeric)
        codings = {f'Whether "{name}" is {state}': codes for state, codes in blanks.items()}
        codings |= {f'"{name}"': levels} if few else {}
        if not (few or name in case.numeric or kind in (Kind.DATE, Kind.IMAGE)):
            codings |= _mentions(column, case.problem.target)
        found = [suspect for response in responses for suspect in _whole(name, response, codings, numbers)]
        if numbers is not None and responses[0].scale != "number" and _cut_from(numbers, values):
            claim = f'The classes are ranges of "{name}", with no exception in {len(rows):,} rows'
            found = [Suspect((name,), responses[0], responses[0].values, 0.0, claim, certain=True)]
        if found:
            yield min(found, key=lambda suspect: (not suspect.certain, suspect.error))
        yield from _partial(name, responses[-1], codings, blanks, values)


def _cut_from(numbers: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the classes were made by cutting this column, as "pass" is from a mark, or "up" from a return."""
    if not np.isfinite(numbers).all():
        return False
    bands = sorted((numbers[classes == each] for each in np.unique(classes)), key=np.mean)
    below = above = tied = 0
    for lower, upper in pairwise(bands):
        if lower.max() > upper.min():
            return False
        cut = (lower.max() + upper.min()) / 2
        below, above = below + (cut - lower < lower.std() / 2).sum(), above + (upper - cut < upper.std() / 2).sum()
        tied += (numbers == cut).sum()
    return min(below + above, 3 * below, 3 * above) >= MIN_ROWS_AT_A_CUT and tied <= MAX_TIED_AT_A_CUT * len(numbers)


def _default_value(column: pd.Series, levels: np.ndarray, numeric: bool) -> dict[str, np.ndarray]:
    """A mask of the rows that hold the column's default value, such as 0 or "none", keyed by that value as text."""
    usual = levels == np.bincount(levels).argmax()
    if usual.mean() < MIN_BLANK_SHARE or pd.isna(value := column.iloc[int(usual.argmax())]):
        return {}
    return {f"{float(value):g}" if numeric else f'"{value}"': usual.astype(int)}


def _mentions(column: pd.Series, target: Target) -> dict[str, np.ndarray]:
    """Codes for which class each text names, and for whether it names the target. Other words are fair features."""
    if not 0 < len(target.classes) <= MAX_LEVELS:
        return {}
    spellings = {
        "The class that is named": [re.findall(r"[^\W_]+", str(label).lower()) for label in target.classes],
        "Whether the target is named": [[word] for word in name_words(target.name) if len(word) >= MIN_LETTERS],
    }
    texts, found = [_ends(str(text)).lower() for text in column.tolist()], {}
    for subject, names in spellings.items():
        # Longest first, so that "not spam" is not read as "spam". Suffixes are allowed: "churn" matches "churned".
        phrases = sorted((r"[\W_]+".join(words) for words in names if any(map(str.isalpha, words))), key=len)[::-1]
        pattern = re.compile("|".join(rf"(?<![a-z])({phrase})" for phrase in phrases))
        codes = np.array([(match.lastindex or 0) if (match := pattern.search(text)) else 0 for text in texts])
        if codes.any():
            found[f'{subject} in "{column.name}"'] = codes
    return found


def _ends(text: str) -> str:
    return text if len(text) <= 2 * END_CHARACTERS else f"{text[:END_CHARACTERS]} {text[-END_CHARACTERS:]}"


def _whole(
    name: Any, response: Response, codings: dict[str, np.ndarray], numbers: np.ndarray | None
) -> Iterator[Suspect]:
    for subject, predicted, copy_error in _readings(name, response, codings, numbers):
        unexplained = response.unexplained(predicted)
        if unexplained < _HOPELESS and (error := response.error(predicted)) <= MAX_ERROR[response.scale]:
            claim = f"{subject} alone predicts the target with {response.as_score(error)}"
            yield Suspect((name,), response, predicted, error, claim, certain=unexplained < copy_error)


def _readings(
    name: Any, response: Response, codings: dict[str, np.ndarray], numbers: np.ndarray | None
) -> Iterator[tuple[str, np.ndarray, float]]:
    """Predictions of the target from one column: by level, by a line, by bins, and by the nearest class median.

    Each comes with its description, and with the error below which the column can only be a copy.
    """
    classes = {"binary": 2, "classes": response.values.shape[1]}.get(response.scale)
    for subject, codes in codings.items():
        copy_error = COPY_ERROR[response.scale] if classes is None else RECODING_ERROR * (codes.max() <= classes)
        yield subject, target_encode(codes, response.values), copy_error
    if numbers is None or not (present := np.isfinite(numbers)).any():
        return
    subject, filled = f'"{name}"', numbers if present.all() else np.where(present, numbers, np.median(numbers[present]))
    ranks = rankdata(filled)
    line = linear_fit(ranks if response.scale == "rank" else filled, response.values)
    yield subject, line, COPY_ERROR[response.scale]
    bins = np.where(present, (ranks - 1) * _BINS // len(ranks), _BINS).astype(int)
    yield subject, target_encode(bins, response.values), 0
    if response.scale == "classes":
        centers = np.sort(pd.Series(filled).groupby(response.values.argmax(axis=1)).median())
        yield subject, target_encode(np.searchsorted((centers[1:] + centers[:-1]) / 2, filled), response.values), 0


def linear_fit(numbers: np.ndarray, targets: np.ndarray) -> np.ndarray:
    centered = numbers - numbers.mean()
    return targets.mean(axis=0) + np.outer(centered, centered @ targets / max(centered @ centered, 1e-300))


def target_encode(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Out-of-fold target encoding: each row gets its level's mean in the other folds. Rows must be in random order."""
    cells, size = codes * _FOLDS + np.arange(len(codes)) % _FOLDS, (codes.max() + 1) * _FOLDS
    sums = np.column_stack([np.bincount(cells, part, size) for part in (np.ones(len(codes)), *targets.T)])
    others = sums.reshape(-1, _FOLDS, sums.shape[1]).sum(axis=1)[codes] - sums[cells]
    return np.where(others[:, :1] > 0, others[:, 1:] / np.maximum(others[:, :1], 1), targets.mean(axis=0))


def _partial(
    name: Any, response: Response, codings: dict[str, np.ndarray], blanks: dict[str, np.ndarray], values: np.ndarray
) -> Iterator[Suspect]:
    for subject, codes in codings.items():
        if _follows_from(codes, values, ordered=response.scale == "rank"):
            claim = f"{subject} follows from the target, with no exception in {len(codes):,} rows"
            yield Suspect((name,), response, target_encode(codes, response.values), 0.0, claim, partial=True)
            return
    for (blank, missing), side in product(blanks.items() if response.scale != "rank" else (), (0, 1)):
        inside, state = values[missing == side], blank if side else f"not {blank}"
        if len(inside) >= MIN_ROWS_A_SIDE and np.ptp(inside) == 0:
            share = (values == inside[0]).mean()
            if len(inside) >= MIN_COVER * share * len(values) and len(inside) * (1 - share) >= MIN_ROWS_A_SIDE:
                claim = f'All {len(inside):,} rows looked at in which "{name}" is {state} are of one class'
                yield Suspect((name,), response, target_encode(missing, response.values), 0.0, claim, partial=True)


def _follows_from(codes: np.ndarray, values: np.ndarray, ordered: bool) -> bool:
    """Whether the codes are a function of the target: one level for each class, or for each range of a number."""
    if len(codes) - np.bincount(codes).max() < MIN_ROWS_A_SIDE:
        return False
    order = np.argsort(values, kind="stable")
    changes = np.diff(codes[order]) != 0
    return not (changes & (np.diff(values[order]) == 0)).any() and (not ordered or changes.sum() == codes.max())
