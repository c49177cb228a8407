"""Columns that give the target away, told apart from columns that are merely strong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from trynext.analyses.audit.case import Case, Evidence, codes_of, floats_of
from trynext.analyses.audit.formulas import formula_suspects
from trynext.analyses.audit.probe import Aim, guesses, prepared
from trynext.analyses.audit.suspects import Suspect, level_means, line_through, single_suspects
from trynext.analyses.finding import Finding
from trynext.data.schema import holds_numbers
from trynext.display.charts import Chart, Points
from trynext.display.words import listing

# A leak leaves at most a third of the error that all the other columns leave together.
LEAD = 3.0
# If the others leave less of the variance than this, the table is simply easy.
EASY = 0.08
# So is a table in which more than this share of the columns are suspects.
MAX_SUSPECT_SHARE = 0.25
# Leaks can cover for each other. So can honest measures of one thing, such as weight and length, but less exactly.
TWIN_ERROR = 0.03
MAX_TWINS = 4
# If the others explain this share of what a column leaves, it is one ingredient of the target among several.
INGREDIENT = 0.5
# What a noisy copy leaves is noise. If they explain even this share of it, the column may be a cause.
MINOR_INGREDIENT = 0.25
# A copy of the label with up to one value in fourteen changed is a leak even where the other columns do as well.
GARBLED_ERROR = 0.15
# Two classes that lie nine standard deviations apart in one column, and in no other, are the label plus noise.
BLURRED_ERROR = 0.05
# Sizes span at least this factor, and an amount for each unit of size varies by at least this share.
MIN_SIZE_RANGE = 10
MIN_RATE_SPREAD = 0.07
# Fewer rows are fitted perfectly by chance.
MIN_ROWS = 30
# Values alone cannot settle these cases, so the user is asked.
_UNTIED = "nothing shows that it was made from the target"
_CAUSE = "the other columns reach the target mostly through it, as they do through a cause"
_ONE_OF_SEVERAL = "the other columns explain part of what it leaves, as they do beside a cause"
_SIZE = "the target is only roughly in proportion to it, as it is to a measure of size"
_CLEAR = 3.0
_CURVE_TERMS = 6
_POINTS = 500


def check(case: Case) -> Evidence:
    target = case.problem.target
    rows = case.sample()
    if len(rows) < MIN_ROWS or len(case.kinds) < 2:
        return Evidence(remark="Not checked: too few rows or columns.")
    aims = [Aim.of(target, rows, ranked) for ranked in ((False, True) if target.task == "regression" else (False,))]
    singles = sorted(single_suspects(case, rows, aims), key=lambda each: (not each.certain, each.partial, each.error))
    leaks: list[Suspect] = []
    remaining = case
    while True:
        found, cleared = _next_leaks(remaining, rows, aims[0], singles)
        if not found:
            break
        leaks += found
        remaining = remaining.after(Evidence(closed=case.without(_to_drop(leaks)), dropped=_to_drop(found)))
    if not leaks:
        return cleared
    columns = _to_drop(leaks)
    return Evidence(
        Finding("leak", " ".join(f"{leak.claim}." for leak in leaks), columns),
        remaining.problem,
        columns,
        way_out=f"Drop {listing(columns)}, or use --keep for a column that is known when the prediction is made.",
        blocks=[_chart(leak) for leak in leaks[:2] if leak.aim.scale in ("number", "rank")],
        doubt=cleared.doubt,
        alternative=cleared.alternative,
    )


def _columns(suspects: Sequence[Suspect]) -> list[Any]:
    return list(dict.fromkeys(name for suspect in suspects for name in suspect.columns))


def _to_drop(leaks: Sequence[Suspect]) -> list[Any]:
    return list(dict.fromkeys(name for leak in leaks for name in leak.derived or leak.columns))


def _next_leaks(case: Case, rows: np.ndarray, aim: Aim, singles: list[Suspect]) -> tuple[list[Suspect], Evidence]:
    """The next suspects that are leaks; or none, and why the strongest is not."""
    singles = [suspect for suspect in singles if suspect.columns[0] in case.kinds]
    if certain := [suspect for suspect in singles if suspect.certain][: len(case.kinds) - 1]:
        return certain, Evidence()
    formulas = list(formula_suspects(case, rows, aim))
    if certain := [each for each in formulas if each.certain and len(each.columns) < len(case.kinds)]:
        return certain[:1], Evidence()
    whole = [suspect for suspect in singles if not suspect.partial]
    twins = [suspect for suspect in whole[:MAX_TWINS] if suspect.error <= TWIN_ERROR]
    lineups = [whole[:1], *(twins[:size] for size in range(2, len(twins) + 1))]
    coarse = [each for each in singles if each.partial or _has_few_levels(case.frame[each.columns[0]], aim)]
    lineups += [[suspect] for suspect in (*formulas, *coarse[:MAX_TWINS]) if suspect not in whole[:1]]
    cleared = []
    for lineup in filter(None, lineups):
        if not (reason := _defense(case, rows, lineup)):
            return lineup, Evidence()
        remark = f"{lineup[0].claim}, but {reason}."
        if reason in (_UNTIED, _CAUSE, _SIZE, _ONE_OF_SEVERAL):
            doubt = f"{remark} Drop it if it is not known when the prediction is made."
            cleared.append(Evidence(doubt=doubt, alternative=("Without it", case.without(lineup[0].columns))))
        else:
            cleared.append(Evidence(remark=remark))
    return [], [*cleared, Evidence(remark="No column gives the target away, alone or in a simple formula.")][0]


def _defense(case: Case, rows: np.ndarray, lineup: list[Suspect]) -> str | None:
    """Why these suspects, taken together, are ordinary columns."""
    weakest, columns = lineup[-1], _columns(lineup)
    aim, width = weakest.aim, len(case.kinds) if case.problem.frame is not None else len(case.problem.columns)
    if len(lineup) > MAX_SUSPECT_SHARE * width or len(columns) == width:
        return "there are too few other columns to judge it by"
    if _repeats_the_past(case, lineup[0]):
        return "it follows earlier targets more closely, as a lag does"
    others = prepared(case.features(rows, columns))
    theirs = guesses(others, aim.values)
    error = min(map(aim.error, theirs))
    column = case.frame[columns[0]].take(rows) if len(columns) == 1 and aim.scale in ("binary", "classes") else None
    easy = aim.scale in ("binary", "classes") and min(map(aim.missed, theirs)) < EASY
    if easy or (weakest.error * LEAD > error and not _is_garbled_label(column, weakest, theirs[-1])):
        return f"the other columns reach {aim.worded(error)} without it"
    if not (_inherits(weakest, theirs[-1]) or _is_blurred_label(column, aim)):
        return _UNTIED
    if len(columns) == 1 and not weakest.partial and _comes_between(weakest, column, theirs[-1]):
        return _CAUSE
    if len(columns) == 1 and not weakest.partial and _measures_size(case, rows, columns[0]):
        return _SIZE
    if aim.scale in ("number", "rank") and not weakest.partial and weakest.error > 1e-3:
        left = Aim(aim.values - weakest.guess, "number")
        own = (weakest.guess - weakest.guess.mean()) / weakest.guess.std()
        both = sparse.hstack([others, own], format="csr") if sparse.issparse(others) else np.hstack([others, own])
        missed = min(map(left.missed, guesses(both, left.values)))
        if missed < 1 - INGREDIENT:
            return "the other columns explain most of what it leaves"
        alone = min(1.0, *map(left.missed, guesses(own, left.values)))
        if aim.scale == "number" and missed < (1 - MINOR_INGREDIENT) * alone:
            return _ONE_OF_SEVERAL
    return None


def _measures_size(case: Case, rows: np.ndarray, name: Any) -> bool:
    """As a school's students do for its teachers: the target is the column times a rate that varies from row to row."""
    if case.problem.task != "regression" or not holds_numbers(case.frame[name]):
        return False
    size, amount = floats_of(case.frame[name])[rows], case.problem.target.values[rows]
    positive = (size > 0) & (amount > 0)
    if positive.mean() < 0.95:
        return False
    size, amount = size[positive], amount[positive]
    small, large = np.quantile(size, [0.05, 0.95])
    # Noise that was added to a copy is a small share of its large values. A rate varies among those as well.
    rates = np.log(amount / size)[size >= np.median(size)]
    in_proportion = np.log(amount / size).std() < np.log(size).std() / 2
    return bool(
        in_proportion and large >= MIN_SIZE_RANGE * small and rates.std() >= MIN_RATE_SPREAD and _scales(size, amount)
    )


def _scales(size: np.ndarray, amount: np.ndarray) -> bool:
    """Whether the misses of a proportion are at least twice as large in the larger half of the rows."""
    misses, large = np.abs(amount - np.median(amount / size) * size), size >= np.median(size)
    return bool(np.median(misses[large]) > 2 * np.median(misses[~large]))


def _has_few_levels(column: pd.Series, aim: Aim) -> bool:
    return bool(codes_of(column).max() <= max(2, aim.values.shape[1]))


def _is_garbled_label(column: pd.Series | None, suspect: Suspect, theirs: np.ndarray) -> bool:
    """One level for each class, wrong at random. A real feature is wrong in the rows that the others find hard."""
    truth = suspect.aim.values
    if column is None or not _has_few_levels(column, suspect.aim) or suspect.error > GARBLED_ERROR:
        return False
    classes = truth.argmax(axis=1) if truth.shape[1] > 1 else truth[:, 0].astype(int)
    own, theirs = ((guess - level_means(classes, guess)).ravel() for guess in (suspect.guess, theirs))
    return bool(own @ theirs < 2 * np.linalg.norm(own * theirs))


def _is_blurred_label(column: pd.Series | None, aim: Aim) -> bool:
    if column is None or not holds_numbers(column) or not np.isfinite(numbers := floats_of(column)).all():
        return False
    return aim.missed(line_through(numbers, aim.values)) < BLURRED_ERROR


def _inherits(suspect: Suspect, theirs: np.ndarray) -> bool:
    """What is made from the target inherits its ties to the other columns. An independent cause has none."""
    truth = suspect.aim.centered.ravel()
    own, theirs = ((guess - guess.mean(axis=0)).ravel() for guess in (suspect.guess, theirs))
    expected = (theirs @ truth) * (own @ truth) / (truth @ truth)
    chance = np.linalg.norm(own) * np.linalg.norm(theirs) / len(suspect.guess) ** 0.5
    return bool(own @ theirs > max(expected / 2, _CLEAR * chance))


def _comes_between(suspect: Suspect, column: pd.Series | None, theirs: np.ndarray) -> bool:
    """Given the target, a leak has no tie left to the other columns. Given a cause, the target has none."""
    if suspect.aim.scale == "classes":
        return False
    truth, own, theirs = suspect.aim.values, suspect.guess, theirs[:, :1]
    of_column, of_target = _tie(own, theirs, given=truth), _tie(truth, theirs, given=own)
    if column is None or not holds_numbers(column) or not np.isfinite(numbers := floats_of(column)).all():
        return of_column > max(_CLEAR + 1, 2 * abs(of_target))
    # A guess at two classes is near 0 or 1 in most rows. The column's own order shows its ties within each class.
    ranks = line_through(rankdata(numbers), truth)
    return max(of_column, _tie(ranks, theirs, given=truth)) > max(_CLEAR + 1, abs(of_target))


def _tie(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> float:
    """How many standard errors from zero their covariance is, once a curve through `given` is taken from both."""
    ranks = rankdata(given[:, 0]) / len(given)
    curve = np.hstack([given, np.vander(ranks, _CURVE_TERMS)])
    both = np.hstack([first, second])
    products = (both - curve @ np.linalg.lstsq(curve, both)[0]).prod(axis=1)
    return float(products.sum() / max(np.linalg.norm(products), 1e-300))


def _repeats_the_past(case: Case, suspect: Suspect) -> bool:
    problem, column = case.problem, case.frame[suspect.columns[0]]
    if len(suspect.columns) > 1 or suspect.partial or not holds_numbers(column):
        return False
    keys = [key for key in (problem.clock.ticks if problem.clock else None, problem.series) if key is not None]
    order = np.lexsort(keys) if keys else np.arange(problem.rows)
    own, target = floats_of(column)[order], problem.target.values[order].astype(float)
    own = np.where(np.isfinite(own), own, np.nanmean(own))
    # Few tables get this far, and the import would cost every diagnosis a tenth of a second.
    from scipy.signal import correlate

    # On changes, since a slow series is about as close to itself at any small lag.
    ties = np.abs(correlate(np.diff(own), np.diff(target), method="fft"))[problem.rows - 2 :]
    return bool(
        ties[1:].max() > ties[0]
        and ties[1:].max() > 0.5 * np.linalg.norm(np.diff(own)) * np.linalg.norm(np.diff(target))
    )


def _chart(leak: Suspect) -> Chart:
    ranked = " (rank)" if leak.aim.scale == "rank" else ""
    points = Points(leak.guess[:_POINTS, 0], leak.aim.values[:_POINTS, 0])
    source = listing(leak.columns)
    return Chart(f"The target from {source}", f"{leak.claim}.", [points], f"from {source}", f"target{ranked}")
