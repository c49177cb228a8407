"""Columns whose values do not mean what they did: other units, gone blank, frozen, new codes, or a wrong join.

Rows of another kind also move a column. The difference is that they move the other columns and the target with it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from trynext.analyses.histograms import joined, labels_of
from trynext.analyses.mismatch.features import beliefs_of, floats, standardizer
from trynext.analyses.mismatch.over_time import change_point
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.repairs import Fill, Recode, Repair, applied, with_cells
from trynext.analyses.mismatch.sample import MIN_ROWS, Sample
from trynext.analyses.mismatch.units import conversion, misfit_of
from trynext.data.column_names import names_time
from trynext.data.frames import as_frame
from trynext.data.schema import Kind
from trynext.display.words import count
from trynext.problem.metrics.standard import ratio
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

Ask: TypeAlias = Callable[[Sample], Prediction]

# A fault must touch this share of the later rows. From the second share on, it is said to touch them all.
MIN_AFFECTED = 0.03
NEARLY_ALL = 0.97
# It is odd to find a value in many later rows if it had less than this share of the earlier ones.
_RARE = 0.02
_CLEAR_Z = 3.0
_MAX_CODES = 200
# A conversion of only some rows must fit this much better than one of all rows.
_PRICE_OF_A_SCOPE = 0.05
_CALENDAR_VALUES = 53
# A repair must remove this share of the squared error to show that the column was broken.
_MIN_GAIN = 0.03
# Only this many columns, those that moved most, get the checks that need a fit.
_MAX_SUSPECTS = 6


class Fault(StrEnum):
    UNITS = auto()
    BLANK = auto()
    FROZEN = auto()
    NEW_CODES = auto()
    WRONG_ROWS = auto()


@dataclass(frozen=True, eq=False)
class BrokenColumn:
    """`words` complete "The column ...". `affected` marks the later rows, and `share` is that of the cells spoiled.

    `repair` restores the values, where they are not lost, and `is_guess` if only labels can show it to be right.
    `value` is the text of a blank or frozen cell.
    """

    column: Any
    fault: Fault
    words: str
    affected: np.ndarray
    share: float = 1.0
    repair: Repair | None = None
    value: str | None = None
    since: float | None = None
    is_guess: bool = False

    @property
    def may_be_other_rows(self) -> bool:
        """Whether rows from elsewhere could look like this: only some are odd, and not from one date on."""
        return self.fault != Fault.BLANK and self.since is None and self.affected.mean() < NEARLY_ALL

    def fill(self, earlier: PredictedRows) -> Fill:
        """A way to do without the spoiled cells: the earlier rows' median, or their commonest value."""
        cells = as_frame(earlier.data.X)[self.column].dropna()
        is_number = cells.dtype.kind in "iuf"
        typical = [cells.quantile(0.5, "lower")] if is_number else cells.value_counts().index[:1]
        value = next(iter(pd.Series(typical).tolist()), None)
        return Fill(self.column, value, self.value if self.share < NEARLY_ALL else None)


def broken_columns(pair: Pair, ask: Ask) -> list[BrokenColumn]:
    """Those that show in the column's own distribution. `ask` gives the model's predictions for changed rows."""
    histograms = pair.histograms
    names = sorted(histograms, key=lambda name: -histograms[name].distance())
    suspects = [each for name in names if (each := _suspect(pair, name))]
    found = [column for column, is_sure, _ in suspects if is_sure]
    for column, _, is_likely in [each for each in suspects if not each[1]][:_MAX_SUSPECTS]:
        genuine = _others_bear_out(pair, column.column, [each.column for each in found])
        helps = _repair_helps(pair, ask, found, column) if column.repair and not genuine else None
        if not genuine and (helps if helps is not None else is_likely or genuine is False):
            found.append(column)
    return [_dated(pair, each) for each in found]


def _dated(pair: Pair, column: BrokenColumn) -> BrokenColumn:
    before = labels_of(pair.earlier.frame[column.column]) == column.value
    return replace(column, since=change_point(pair, 1.0 * np.concatenate([before, column.affected])))


def _both(pair: Pair, name: Any) -> pd.Series:
    return joined(pair.earlier.frame[name], pair.later.frame[name])


# A column that looks broken; whether that is sure; and whether it is likely if nothing else can tell.
Candidate: TypeAlias = tuple[BrokenColumn, bool, bool]


def _suspect(pair: Pair, name: Any) -> Candidate | None:
    kind = pair.encoder.kinds[name]
    found = _units(pair, name) if kind == Kind.NUMBER else _new_codes(pair, name) if kind == Kind.CATEGORY else None
    if found and found[1]:
        return found
    return _heap(pair, name) or found if pair.histograms[name].differs(pair.earlier.units, least=0.02) else None


def _later_share(pair: Pair, name: Any) -> np.ndarray:
    """For each row, how far its bin of this column belongs to the later side, from 0 to 1."""
    histograms = pair.histograms[name]
    before, after = histograms.shares()
    return ratio(after, before + after)[np.concatenate([histograms.before, histograms.after])]


def _units(pair: Pair, name: Any) -> Candidate | None:
    """In the rows outside the earlier range, or in those from some time on, or in all."""
    before, after = floats(pair.earlier.frame[name]), floats(pair.later.frame[name])
    if np.isnan(before).all():
        return None
    low, high = np.nanmin(before), np.nanmax(before)
    # With some room for new records, which for a positive column must stay above zero.
    limits = float(low / 2 if low > 0 else low - (high - low) / 2), float(high + (high - low) / 2)
    outside = (after < limits[0]) | (after > limits[1])
    scopes: list[tuple[np.ndarray, dict[str, Any]]] = [(np.ones(len(after), dtype=bool), {})]
    if MIN_AFFECTED <= outside.mean() < NEARLY_ALL:
        scopes.append((outside, {"outside": limits}))
    time = pair.data.roles.get("time")
    if time is not None and (since := change_point(pair, _later_share(pair, name))) is not None:
        scopes.append((pair.later.since(since), {"since": (time, since)}))
    # A few groups, or a few values that are not zero, can differ by a huge factor through chance alone.
    beyond_chance = outside.mean() >= MIN_AFFECTED or pair.histograms[name].differs(pair.earlier.units, least=0)
    suspects = {}
    for rows, scope in scopes:
        # The tail of any distribution lies outside a range, so only a sure conversion counts there.
        if (found := conversion(name, before, after[rows])) and (found.is_sure or "outside" not in scope):
            repair = replace(found.repair, **scope)
            column = BrokenColumn(name, Fault.UNITS, repair.fault, rows, rows.mean(), repair)
            left = misfit_of(before, repair.cells(pair.later.frame).to_numpy()) + _PRICE_OF_A_SCOPE * bool(scope)
            suspects[left] = column, found.is_sure and bool(beyond_chance), found.is_likely
    return suspects[min(suspects)] if suspects else None


def _heap(pair: Pair, name: Any) -> Candidate | None:
    """One value, or the lack of one, has taken the place of others."""
    cells = _both(pair, name)
    codes, values = pd.factorize(
        floats(cells) if pair.encoder.kinds[name] == Kind.NUMBER else labels_of(cells), use_na_sentinel=False
    )
    before, after = (
        np.bincount(codes[rows], minlength=len(values)) / rows.sum() for rows in (~pair.is_later, pair.is_later)
    )
    code = int(np.argmax(after - before))
    share = float((after[code] - before[code]) / (1 - before[code]))
    affected = codes[pair.is_later] == code
    value = labels_of(pair.later.frame[name][affected].head(1))[0]
    is_blank = pd.isna(values[code]) or not value
    is_odd = is_blank or (before[code] < _RARE and pair.encoder.kinds[name] != Kind.CATEGORY)
    is_large = share >= (2 * MIN_AFFECTED if is_odd else NEARLY_ALL)
    if not (is_large or (share > 0.25 and _is_total_since(pair, codes == code))):
        return None
    # Later rows may well be all of one month or year.
    if names_time(name) and not is_blank and len(values) <= _CALENDAR_VALUES:
        return None
    words = "is blank" if not value else f'holds text such as "{value}"' if is_blank else f'is stuck at "{value}"'
    fault = Fault.BLANK if is_blank else Fault.FROZEN
    return BrokenColumn(name, fault, words, affected, share, value=value), is_odd and not before[code], True


def _is_total_since(pair: Pair, rows: np.ndarray) -> bool:
    since = change_point(pair, 1.0 * rows)
    return since is not None and rows[pair.is_later][pair.later.since(since)].mean() >= NEARLY_ALL


def _new_codes(pair: Pair, name: Any) -> Candidate | None:
    """Labels that no earlier row has. They stand for old ones that are spelled alike, or else that have vanished."""
    before, after = (pd.Series(labels_of(side.frame[name])) for side in (pair.earlier, pair.later))
    old, new = before[before != ""].value_counts(), after[after != ""].value_counts()
    unseen, gone = new[~new.index.isin(old.index)], old[~old.index.isin(new.index)]
    # Good-Turing: as many rows have a new label by chance as have a label that only one unit had.
    lone = pd.Series(pair.earlier.units).groupby(before).transform("nunique").eq(1).mean()
    share = unseen.sum() / len(after)
    if share < MIN_AFFECTED + lone + min(lone, (1 - lone) / 2):
        return None
    spellings = {_spelling(label): label for label in old.index[::-1]}
    alike = {label: spellings[_spelling(label)] for label in unseen.index if _spelling(label) in spellings}
    is_respelled = unseen[list(alike)].sum() > unseen.sum() / 2
    has_replaced = gone.sum() / len(before) > share / 2 and 0.5 <= len(gone) / len(unseen) <= 2
    if not (is_respelled or has_replaced or (len(unseen) >= max(2, len(old) / 2) and share > 0.2)):
        return None
    matches = alike if is_respelled else _matched(pair, name, unseen, gone if has_replaced else old)
    cells = dict(zip(before, pair.earlier.frame[name].tolist(), strict=True))
    repair = Recode(name, {label: cells[match] for label, match in matches.items()})
    words = f'has {count(len(unseen), "new code")}, such as "{unseen.index[0]}"'
    affected = after.isin(unseen.index).to_numpy()
    return BrokenColumn(name, Fault.NEW_CODES, words, affected, share, repair, is_guess=not is_respelled), True, True


def _matched(pair: Pair, name: Any, new: pd.Series, old: pd.Series) -> dict[str, str]:
    """Pairs codes, given with their counts, so that a pair is about as common and has the same kind of rows."""
    new, old = new.head(_MAX_CODES), old.head(_MAX_CODES)
    truth = pair.known_truth
    traits = pd.DataFrame(np.column_stack([pair.encoder.without(pair.matrix, [name]), standardizer(truth)(truth)]))
    labels = labels_of(_both(pair, name))
    means = [
        traits[rows].groupby(labels[rows]).mean().loc[counts.index].to_numpy()
        for rows, counts in ((pair.is_later, new), (~pair.is_later, old))
    ]
    sizes = new.to_numpy()[:, None], old.to_numpy()[None]
    # Both terms are squared z-scores: of the traits' means, and of the logarithm of the share.
    gaps = np.nansum((means[0][:, None] - means[1][None]) ** 2, axis=2)
    gaps += np.log(sizes[0] / new.sum() / (sizes[1] / old.sum())) ** 2
    rows, columns = linear_sum_assignment(gaps / (1 / sizes[0] + 1 / sizes[1]))
    return dict(zip(new.index[rows], old.index[columns], strict=True))


def _spelling(label: str) -> str:
    return "".join(filter(str.isalnum, label.casefold())) or label


def _others_bear_out(pair: Pair, name: Any, ignored: Sequence[Any]) -> bool | None:
    """Whether the other columns and the target moved as they would if the rows really had these values.

    None if they say too little about this column to tell.
    """
    belonging, later = _later_share(pair, name), pair.is_later
    if (belonging[later] > NEARLY_ALL + 0.02).mean() > 0.5:
        return None
    matrix, rows = pair.encoder.without(pair.matrix, [name, *ignored]), later
    if pair.later.labelled.mean() > 0.5:
        truth, rows = pair.both("truth").astype(float), later & pair.both("labelled")
        matrix = np.column_stack([matrix, standardizer(truth[~later])(truth)])
    guess = pair.cross_fit(matrix, belonging, 1.0 * ~later)
    odds = belonging[~later] / (1 - belonging[~later])
    if not odds.any():
        return None
    start = guess[~later].mean()
    expected, observed = np.average(guess[~later], weights=odds) - start, guess[rows].mean() - start
    error = guess[~later].std() * ((odds**2).sum() / odds.sum() ** 2 + 1 / rows.sum()) ** 0.5
    return bool(observed > expected / 2) if expected > (_CLEAR_Z + 1) * error else None


def repaired(later: Sample, columns: Sequence[BrokenColumn]) -> Sample:
    """The later rows with every repair made. They keep their predictions."""
    return replace(later, X=applied((each.repair for each in columns), later.X))


def spoiled(pair: Pair, columns: Sequence[BrokenColumn]) -> Sample:
    """The earlier rows with the faults that no repair undoes, made by copying in the cells of random later rows."""
    X, rng, rows = pair.earlier.X, pair.rng(), len(pair.earlier)
    for each in columns:
        if each.repair is None:
            donors = rows + rng.choice(np.flatnonzero(each.affected), rows)
            cells = _both(pair, each.column).take(np.where(rng.random(rows) < each.share, donors, np.arange(rows)))
            X = with_cells(X, each.column, cells)
    return replace(pair.earlier, X=X)


def squared_errors(truth: np.ndarray, prediction: Prediction, classes: int) -> np.ndarray:
    if not classes:
        return (truth - prediction.values) ** 2
    return ((beliefs_of(prediction, classes) - np.eye(classes)[truth]) ** 2).sum(axis=1)


def _repair_helps(pair: Pair, ask: Ask, found: Sequence[BrokenColumn], column: BrokenColumn) -> bool | None:
    """None without the labels to tell."""
    later = pair.later
    if later.labelled.sum() < 5 * MIN_ROWS:
        return None
    without, with_it = (
        squared_errors(later.truth, ask(repaired(later, columns)), pair.classes) * later.labelled
        for columns in (found, [*found, column])
    )
    saved = np.concatenate([np.zeros(len(pair.earlier)), without - with_it])
    return bool(pair.z_score(saved) > _CLEAR_Z and saved.sum() > _MIN_GAIN * without.sum())
