"""Slices with more than their share of the error: found on half of the rows, and confirmed on the other half."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.errors.beam_search import BeamSearch, Contrast, SliceRule, refined, rows_of
from trynext.analyses.errors.fixable import Alternative, SliceFix, material_gains, recalibration_gains
from trynext.analyses.errors.similar import encoded_columns, similarity_features
from trynext.analyses.errors.slice_features import Condition, SliceFeature, slice_features
from trynext.analyses.errors.texts import Texts
from trynext.analyses.finding import Finding
from trynext.data.schema import Kind
from trynext.display.words import number, percent
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.clustering import effective_rows

MAX_SLICES = 5
# The fewest rows that each half needs.
MIN_HALF = 20
SMALL_TABLE = 2_000
# Searching more rows than this makes no rule more exact, so the rest are all used to confirm.
MAX_SEARCHED = 20_000
# On the rows that the search did not see, a slice's error must be this many standard errors above that of the others...
CONFIRMING_Z = 3.0
# ...and this many times as large.
MIN_LIFT = 1.3
# Errors are clipped at this quantile, or a few huge ones would decide the search.
CLIP_AT = 0.99
# A slice is a finding only if it has this many rows, this share of the error, and this many times the others' error.
WEAK_ROWS = 20
WEAK_SHARE = 0.1
WEAK_LIFT = 2.0
# Every model errs most where classes meet or the target is large. So a slice that is not fixable must also have this
# many times the error that is expected from its predictions.
WEAK_SURPRISE = 1.7
_BANDS = 10


@dataclass(frozen=True, eq=False)
class Slice:
    """`inside` marks the tested rows that it holds. `confirmed_error` is from those that were not `searched`.

    `fixable` is None until other models have been compared on enough of its rows.
    """

    rule: str
    columns: list[Any]
    inside: np.ndarray
    searched: np.ndarray
    error: float
    error_elsewhere: float
    confirmed_error: float
    share: float
    row_share: float
    fixable: bool | None = None
    fix: SliceFix | None = None

    @property
    def fixed_by(self) -> str | None:
        return self.fix.by if self.fix else None

    @property
    def gain(self) -> float:
        return self.fix.gain if self.fix else np.nan

    @property
    def outlook(self) -> str:
        if self.fix:
            return f"{self.fix.by} cuts the {self.fix.loss} there by {percent(self.fix.gain)}"
        if self.fixable is None:
            return "it is not known whether another model does better there"
        return "no model tried does clearly better there"

    @property
    def rows(self) -> int:
        return int(self.inside.sum())

    def __str__(self) -> str:
        return f"{self.rule}: {percent(self.row_share)} of the rows, {percent(self.share)} of the error"


def slice_table(slices: Sequence[Slice]) -> pd.DataFrame:
    sizes = ["rows", "error", "share", "row_share", "error_elsewhere"]
    columns = ["rule", "columns", *sizes, "fixable", "fixed_by", "gain"]
    table = pd.DataFrame([[getattr(each, name) for name in columns] for each in slices], columns=columns)
    return table.astype({"fixable": "boolean" if table["fixable"].isna().any() else bool})


def fixable_first(
    predicted: PredictedRows, slices: Sequence[Slice], others: Sequence[Alternative], compared: np.ndarray
) -> list[Slice]:
    """Compare the other models on each slice, and put first the slices where something does better.

    They predicted the rows that `compared` marks. A slice is called hard only if the other rows are unlikely to differ.
    """
    judged, seen = [], predicted.at(compared)
    for each in slices:
        inside, searched = each.inside[compared], each.searched[compared]
        enough = compared.all() or inside.sum() >= WEAK_ROWS
        gains = material_gains(seen, inside, searched, others) if enough else []
        gains += recalibration_gains(predicted, each.inside, each.searched)
        fix = max((gain for gain in gains if gain.clear), key=lambda gain: gain.gain, default=None)
        hard = others and enough and (compared.all() or not gains)
        judged.append(replace(each, fix=fix, fixable=True if fix else False if hard else None))
    return sorted(judged, key=lambda each: not each.fixable)


def searched_rows(predicted: PredictedRows) -> np.ndarray:
    """Marks the half of the units that a search may see."""
    units = predicted.units.max(initial=0) + 1
    # A spawned generator: with the bare seed, this permutation could undo the user's own shuffle of a sorted table.
    draws = np.random.default_rng(predicted.data.seed).spawn(1)[0].permutation(units)[predicted.units] / units
    return draws < min(0.5, MAX_SEARCHED / max(1, len(draws)))


def halves_to_search(predicted: PredictedRows) -> list[np.ndarray]:
    """Where few rows carry the weight, a slice's errors may fall mostly in one half, so each is searched in turn."""
    seen = searched_rows(predicted)
    if min(seen.sum(), (~seen).sum()) < MIN_HALF:
        return []
    return [seen, ~seen] if effective_rows(predicted.weights) < SMALL_TABLE else [seen]


def find_slices(predicted: PredictedRows, kinds: Mapping[Any, Kind], texts: Sequence[Texts]) -> list[Slice]:
    """Each slice's rows are set aside before the next is sought, so that no two describe the same rows."""
    if not (halves := halves_to_search(predicted)) or not np.ptp(predicted.errors):
        return []
    errors = np.minimum(predicted.errors, np.quantile(predicted.errors[predicted.errors > 0], CLIP_AT))
    encoded = encoded_columns(predicted)
    for searched in halves:
        contrast = Contrast(errors, predicted.weights, searched)
        features = list(slice_features(predicted.data, kinds, texts, predicted.rows, contrast.excess))
        features += [each for column in encoded for each in similarity_features(column, contrast.excess)]
        confirmed = _confirmed_slices(predicted, errors, BeamSearch(features, contrast), searched) if features else ()
        if slices := list(islice(confirmed, MAX_SLICES)):
            # The search saw half of the rows, and all of them are a better guide to the order.
            whole = Contrast(errors, predicted.weights, np.ones(len(errors), dtype=bool))
            return sorted(slices, key=lambda each: -whole.of_rows(each.inside))
    return []


def _confirmed_slices(
    predicted: PredictedRows, errors: np.ndarray, search: BeamSearch, seen: np.ndarray
) -> Iterator[Slice]:
    everywhere = left = np.ones(len(seen), dtype=bool)
    while min((left & seen).sum(), (left & ~seen).sum()) >= MIN_HALF:
        # If the best rule is not confirmed, a shorter one may be.
        for rule in search.best(Contrast(errors, predicted.weights, left & seen)):
            inside = rows_of(rule, everywhere)
            if _stands_out(predicted, errors, inside, left & ~seen) and _stands_out(predicted, errors, inside, ~seen):
                # Once a slice is confirmed, all rows may help to place its cuts.
                rule = refined(rule, both_halves := Contrast(errors, predicted.weights, left))
                # About 1% of tables confirm a rule by chance, so it must also pass a test on all rows.
                if search.is_significant(rule, both_halves):
                    break
        else:
            return
        found = _measured(rule, predicted, seen, predicted.mean(predicted.errors, inside & ~seen))
        yield found
        left = left & ~found.inside & ~inside


def _stands_out(predicted: PredictedRows, errors: np.ndarray, inside: np.ndarray, among: np.ndarray) -> bool:
    """A z-test of the error `inside` against that of the other rows `among`. Three units must contribute to it."""
    here, there = inside & among, ~inside & among
    if not (here.any() and there.any()):
        return False
    high, low = predicted.mean(errors, here), predicted.mean(errors, there)
    coefficients = predicted.weights * (here / predicted.weights[here].sum() - there / predicted.weights[there].sum())
    # The pooled variance is too small for a small slice with large errors. The cluster-robust variance is not, and it
    # allows for groups and time. For independent rows it is noisy, so the geometric mean of the two is used.
    independent = predicted.mean((errors - predicted.mean(errors, among)) ** 2, among) * (coefficients @ coefficients)
    by_unit = np.bincount(predicted.units, coefficients * (errors - np.where(inside, high, low)))
    alone = predicted.units.max() + 1 == len(errors)
    variance = max(independent, (independent * by_unit @ by_unit) ** 0.5 if alone else by_unit @ by_unit)
    clear = high - low > CONFIRMING_Z * variance**0.5
    return bool(clear and high >= MIN_LIFT * low and len(np.unique(predicted.units[here & (errors > low)])) >= 3)


def _measured(rule: SliceRule, predicted: PredictedRows, searched: np.ndarray, confirmed_error: float) -> Slice:
    inside = rows_of(rule, np.ones(len(predicted.rows), dtype=bool))
    errors, row_share = predicted.errors, predicted.mean(inside)
    error = predicted.mean(errors, inside)
    return Slice(
        worded(rule),
        list(dict.fromkeys(condition.feature.column for condition in rule)),
        inside,
        searched,
        error,
        predicted.mean(errors, ~inside),
        confirmed_error,
        row_share * error / predicted.mean(errors),
        row_share,
    )


def worded(rule: SliceRule) -> str:
    features = dict.fromkeys(condition.feature for condition in rule)
    return " and ".join(
        _phrase(feature, tuple(each for each in rule if each.feature is feature)) for feature in features
    )


def _phrase(feature: SliceFeature, conditions: SliceRule) -> str:
    """Cuts that leave one value read as that value, and two cuts as a range."""
    tests = {each.test: each for each in conditions}
    left = np.unique(feature.values[rows_of(conditions, np.ones(len(feature.values), dtype=bool))])
    if len(left) == 1:
        return str(Condition(feature, "is", left[0]))
    if len(conditions) == 2 and tests.keys() == {"<", "≥"}:
        return f"{feature.spelled(tests['≥'].value)} ≤ {tests['<']}"
    return " and ".join(map(str, conditions))


def weak_slice(predicted: PredictedRows, slices: Sequence[Slice]) -> Finding | None:
    for each in slices:
        expected, errors = _error_of_similar_rows(predicted, each.inside), predicted.errors[each.inside]
        if predicted.expected_errors is not None:
            expected = max(expected, predicted.mean(predicted.expected_errors, each.inside))
        selection_bias = CONFIRMING_Z * errors.std() / (len(errors) / 2) ** 0.5
        surprising = 0 if each.fixable else max(WEAK_SURPRISE * expected, expected + selection_bias)
        least = max(WEAK_LIFT * each.error_elsewhere, surprising)
        if each.rows >= WEAK_ROWS and each.share >= WEAK_SHARE and each.confirmed_error >= least:
            summary = (
                f"Where {each.rule}, the {predicted.error_name} is {number(each.error)}, against "
                f"{number(each.error_elsewhere)} elsewhere: {percent(each.row_share)} of the rows hold "
                f"{percent(each.share)} of the error"
            ) + _advice(each)
            return Finding("weak_slice", summary, each.columns, predicted.positions[each.inside].tolist())
    return None


def _advice(found: Slice) -> str:
    if found.fixable is None:
        return "."
    if found.fixable:
        return f". It can be fixed: {found.outlook}."
    return f", and {found.outlook}. Look for new columns or more rows for this slice, or check its labels."


def _error_of_similar_rows(predicted: PredictedRows, inside: np.ndarray) -> float:
    """The error to expect in a slice from other rows with the same confidence, or the same predicted value."""
    gauge = predicted.prediction.values if predicted.beliefs is None else predicted.beliefs.max(axis=1)
    if predicted.data.task == "classification" and predicted.beliefs is None:
        return predicted.mean(predicted.errors, ~inside)
    bands = np.searchsorted(np.unique(np.quantile(gauge[inside], np.linspace(0, 1, _BANDS + 1)[:-1])), gauge, "right")
    weights = predicted.weights * ~inside
    # Where the slice has a band to itself, nothing says that its error is unusual.
    sums = np.bincount(bands, weights * predicted.errors) + 3 * predicted.mean(predicted.errors, inside)
    return predicted.mean((sums / (np.bincount(bands, weights) + 3))[bands], inside)
