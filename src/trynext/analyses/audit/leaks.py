"""Columns that give the target away, told apart from columns that are merely strong."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from trynext.analyses.audit.case import Case, CheckResult, codes_of, floats_of
from trynext.analyses.audit.formulas import formula_suspects
from trynext.analyses.audit.reference_models import MIN_ROWS, Response, design_matrix, out_of_fold
from trynext.analyses.audit.suspects import Suspect, linear_fit, single_suspects, target_encode
from trynext.analyses.finding import Finding
from trynext.data.schema import holds_numbers
from trynext.display.charts import Chart, Points
from trynext.display.words import listing
from trynext.keywords import keyword

# All the other columns together must leave at least this many times the error that a leak leaves.
LEAD = 3.0
# If the other columns leave less than this share of the variance of the classes, the problem is simply easy.
EASY = 0.08
# If more than this share of the columns are suspects, too few are left to judge them by.
MAX_SUSPECT_SHARE = 0.25
# Two leaks hide each other, since each is among the other's "other columns". So suspects with at most this error are
# also judged together. Honest related columns, such as weight and length, leave more.
TWIN_ERROR = 0.03
MAX_TWINS = 4
# If the other columns explain this share of a suspect's residuals, it is one cause among several.
INGREDIENT = 0.5
# The residuals of a noisy copy are pure noise, so explaining even this share of them raises a doubt.
MINOR_INGREDIENT = 0.25
# A copy of the label with up to 1 value in 14 flipped is a leak, even if the other columns predict as well.
FLIPPED_ERROR = 0.15
# A line that leaves less than this has the classes nine standard deviations apart: the column is the label plus noise.
BLURRED_ERROR = 0.05
# A measure of size spans at least this factor, and the target per unit of size varies by at least MIN_RATE_SPREAD.
MIN_SIZE_RANGE = 10
MIN_RATE_SPREAD = 0.07
_STANDARD_ERRORS = 3.0
_CURVE_TERMS = 6
_POINTS = 500


class _Doubt(StrEnum):
    """Reasons to keep a suspect that its values cannot confirm, so the user is asked."""

    UNTIED = "nothing shows that it was made from the target"
    CAUSE = "the other columns reach the target mostly through it, as they do through a cause"
    ONE_OF_SEVERAL = "the other columns explain part of what it leaves, as they do beside a cause"
    SIZE = "the target is only roughly in proportion to it, as it is to a measure of size"


def check(case: Case) -> CheckResult:
    target = case.problem.target
    rows = case.sample()
    if len(rows) < MIN_ROWS or len(case.kinds) < 2:
        return CheckResult(remark="Not checked: too few rows or columns.")
    responses = [
        Response.of(target, rows, ranked) for ranked in ((False, True) if target.task == "regression" else (False,))
    ]
    singles = sorted(
        single_suspects(case, rows, responses), key=lambda each: (not each.certain, each.partial, each.error)
    )
    leaks: list[Suspect] = []
    remaining = case
    while True:
        found, cleared = _next_leaks(remaining, rows, responses[0], singles)
        if not found:
            break
        leaks += found
        remaining = remaining.after(CheckResult(closed=case.without(_to_drop(leaks)), dropped=_to_drop(found)))
    if not leaks:
        return cleared
    columns = _to_drop(leaks)
    return CheckResult(
        Finding("leak", " ".join(f"{leak.claim}." for leak in leaks), columns),
        remaining.problem,
        columns,
        way_out=f"Drop {listing(columns)}, or use {keyword('keep')} "
        "for a column that is known when the prediction is made.",
        blocks=[_chart(leak) for leak in leaks[:2] if leak.response.scale in ("number", "rank")],
        doubt=cleared.doubt,
        alternative=cleared.alternative,
    )


def _columns(suspects: Sequence[Suspect]) -> list[Any]:
    return list(dict.fromkeys(name for suspect in suspects for name in suspect.columns))


def _to_drop(leaks: Sequence[Suspect]) -> list[Any]:
    return list(dict.fromkeys(name for leak in leaks for name in leak.derived or leak.columns))


def _next_leaks(
    case: Case, rows: np.ndarray, response: Response, singles: list[Suspect]
) -> tuple[list[Suspect], CheckResult]:
    """The next suspects that are leaks. If there are none, the result that says why the strongest suspect is not."""
    singles = [suspect for suspect in singles if suspect.columns[0] in case.kinds]
    if certain := [suspect for suspect in singles if suspect.certain][: len(case.kinds) - 1]:
        return certain, CheckResult()
    formulas = list(formula_suspects(case, rows, response))
    if certain := [each for each in formulas if each.certain and len(each.columns) < len(case.kinds)]:
        return certain[:1], CheckResult()
    whole = [suspect for suspect in singles if not suspect.partial]
    twins = [suspect for suspect in whole[:MAX_TWINS] if suspect.error <= TWIN_ERROR]
    candidates = [whole[:1], *(twins[:size] for size in range(2, len(twins) + 1))]
    coarse = [each for each in singles if each.partial or _has_few_levels(case.frame[each.columns[0]], response)]
    candidates += [[suspect] for suspect in (*formulas, *coarse[:MAX_TWINS]) if suspect not in whole[:1]]
    cleared = []
    for suspects in filter(None, candidates):
        if not (reason := _reason_to_keep(case, rows, suspects)):
            return suspects, CheckResult()
        remark = f"{suspects[0].claim}, but {reason}."
        if isinstance(reason, _Doubt):
            doubt = f"{remark} Drop it if it is not known when the prediction is made."
            cleared.append(CheckResult(doubt=doubt, alternative=("Without it", case.without(suspects[0].columns))))
        else:
            cleared.append(CheckResult(remark=remark))
    return [], [*cleared, CheckResult(remark="No column gives the target away, alone or in a simple formula.")][0]


def _reason_to_keep(case: Case, rows: np.ndarray, suspects: list[Suspect]) -> str | None:
    """Why these suspects, taken together, may be ordinary columns. None if they leak."""
    weakest, columns = suspects[-1], _columns(suspects)
    response, width = weakest.response, len(case.kinds) if case.problem.frame is not None else len(case.problem.columns)
    if len(suspects) > MAX_SUSPECT_SHARE * width or len(columns) == width:
        return "there are too few other columns to judge it by"
    if _is_lagged_target(case, suspects[0]):
        return "it follows earlier targets more closely, as a lag does"
    others = design_matrix(case.features(rows, columns))
    from_others = out_of_fold(others, response.values)
    error = min(map(response.error, from_others))
    has_classes = response.scale in ("binary", "classes")
    column = case.frame[columns[0]].take(rows) if len(columns) == 1 and has_classes else None
    easy = has_classes and min(map(response.unexplained, from_others)) < EASY
    if easy or (weakest.error * LEAD > error and not _is_flipped_label(column, weakest, from_others[-1])):
        return f"the other columns reach {response.as_score(error)} without it"
    if not (_inherits(weakest, from_others[-1]) or _is_blurred_label(column, response)):
        return _Doubt.UNTIED
    if len(columns) == 1 and not weakest.partial and _is_mediator(weakest, column, from_others[-1]):
        return _Doubt.CAUSE
    if len(columns) == 1 and not weakest.partial and _measures_size(case, rows, columns[0], others):
        return _Doubt.SIZE
    if not has_classes and not weakest.partial and weakest.error > 1e-3:
        left = Response(response.values - weakest.predicted, "number")
        own = (weakest.predicted - weakest.predicted.mean()) / weakest.predicted.std()
        both = sparse.hstack([others, own], format="csr") if sparse.issparse(others) else np.hstack([others, own])
        unexplained = min(map(left.unexplained, out_of_fold(both, left.values)))
        if unexplained < 1 - INGREDIENT:
            return "the other columns explain most of what it leaves"
        alone = min(1.0, *map(left.unexplained, out_of_fold(own, left.values)))
        if response.scale == "number" and unexplained < (1 - MINOR_INGREDIENT) * alone:
            return _Doubt.ONE_OF_SEVERAL
    return None


def _measures_size(case: Case, rows: np.ndarray, name: Any, others: Any) -> bool:
    """Whether the target is the column times a rate that varies by row, as a school's teachers are to its students."""
    if case.problem.task != "regression" or name not in case.numeric:
        return False
    size, amount = floats_of(case.frame[name])[rows], case.problem.target.values[rows]
    positive = (size > 0) & (amount > 0)
    if positive.mean() < 0.95:
        return False
    size, amount = size[positive], amount[positive]
    small, large = np.quantile(size, [0.05, 0.95])
    log_rate = Response(np.log(amount / size)[:, None], "number")
    in_proportion = log_rate.values.std() < np.log(size).std() / 2
    residuals, larger = np.abs(amount - np.median(amount / size) * size), size >= np.median(size)
    residuals_grow = np.median(residuals[larger]) > 2 * np.median(residuals[~larger])
    if not (in_proportion and residuals_grow and large >= MIN_SIZE_RANGE * small):
        return False
    # Noise added to a copy hardly changes the ratio for large values, and no other column can predict it.
    if log_rate.values[larger].std() >= MIN_RATE_SPREAD:
        return True
    predictions = out_of_fold(others[np.flatnonzero(positive)], log_rate.values)
    return min(map(log_rate.unexplained, predictions)) < 1 - MINOR_INGREDIENT


def _has_few_levels(column: pd.Series, response: Response) -> bool:
    return bool(codes_of(column).max() <= max(2, response.values.shape[1]))


def _is_flipped_label(column: pd.Series | None, suspect: Suspect, from_others: np.ndarray) -> bool:
    """Whether the column is the label with random flips. A real feature errs where other columns do too."""
    truth = suspect.response.values
    if column is None or not _has_few_levels(column, suspect.response) or suspect.error > FLIPPED_ERROR:
        return False
    classes = truth.argmax(axis=1) if truth.shape[1] > 1 else truth[:, 0].astype(int)
    own, from_others = (
        (predicted - target_encode(classes, predicted)).ravel() for predicted in (suspect.predicted, from_others)
    )
    return bool(own @ from_others < 2 * np.linalg.norm(own * from_others))


def _is_blurred_label(column: pd.Series | None, response: Response) -> bool:
    """Whether the column is the label plus a little noise."""
    if column is None or not holds_numbers(column) or not np.isfinite(numbers := floats_of(column)).all():
        return False
    return response.unexplained(linear_fit(numbers, response.values)) < BLURRED_ERROR


def _inherits(suspect: Suspect, from_others: np.ndarray) -> bool:
    """Whether the suspect correlates with the other columns as much as a copy of the target would.

    An independent cause of the target does not.
    """
    truth = suspect.response.centered.ravel()
    own, from_others = ((predicted - predicted.mean(axis=0)).ravel() for predicted in (suspect.predicted, from_others))
    expected = (from_others @ truth) * (own @ truth) / (truth @ truth)
    chance = np.linalg.norm(own) * np.linalg.norm(from_others) / len(suspect.predicted) ** 0.5
    return bool(own @ from_others > max(expected / 2, _STANDARD_ERRORS * chance))


def _is_mediator(suspect: Suspect, column: pd.Series | None, from_others: np.ndarray) -> bool:
    """Whether the other columns act on the target through the suspect.

    A leak is independent of the other columns given the target. With a mediator, it is the target that is independent
    of them, given the suspect.
    """
    if suspect.response.scale == "classes":
        return False
    truth, own, from_others = suspect.response.values, suspect.predicted, from_others[:, :1]
    of_column = _partial_covariance_z(own, from_others, given=truth)
    of_target = _partial_covariance_z(truth, from_others, given=own)
    if column is None or not holds_numbers(column) or not np.isfinite(numbers := floats_of(column)).all():
        return of_column > max(_STANDARD_ERRORS + 1, 2 * abs(of_target))
    # Predictions of two classes are mostly near 0 or 1, which hides variation within a class. Ranks keep it.
    ranks = linear_fit(rankdata(numbers), truth)
    of_ranks = _partial_covariance_z(ranks, from_others, given=truth)
    return max(of_column, of_ranks) > max(_STANDARD_ERRORS + 1, abs(of_target))


def _partial_covariance_z(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> float:
    """The z-score of the covariance of `first` and `second`, after regressing both on a polynomial in `given`."""
    ranks = rankdata(given[:, 0]) / len(given)
    curve = np.hstack([given, np.vander(ranks, _CURVE_TERMS)])
    both = np.hstack([first, second])
    products = (both - curve @ np.linalg.lstsq(curve, both)[0]).prod(axis=1)
    return float(products.sum() / max(np.linalg.norm(products), 1e-300))


def _is_lagged_target(case: Case, suspect: Suspect) -> bool:
    """Whether the column correlates more with earlier targets than with its own row's."""
    problem, column = case.problem, case.frame[suspect.columns[0]]
    if len(suspect.columns) > 1 or suspect.partial or not holds_numbers(column):
        return False
    keys = [
        key for key in (problem.time_index.ticks if problem.time_index else None, problem.series) if key is not None
    ]
    order = np.lexsort(keys) if keys else np.arange(problem.rows)
    own, target = floats_of(column)[order], problem.target.values[order].astype(float)
    own = np.where(np.isfinite(own), own, np.nanmean(own))
    # Few tables get this far, and the import would cost every diagnosis a tenth of a second.
    from scipy.signal import correlate

    # Correlate the differences, since a slowly changing series correlates with itself at every small lag.
    correlations = np.abs(correlate(np.diff(own), np.diff(target), method="fft"))[problem.rows - 2 :]
    strong = 0.5 * np.linalg.norm(np.diff(own)) * np.linalg.norm(np.diff(target))
    return bool(correlations[1:].max() > max(correlations[0], strong))


def _chart(leak: Suspect) -> Chart:
    ranked = " (rank)" if leak.response.scale == "rank" else ""
    points = Points(leak.predicted[:_POINTS, 0], leak.response.values[:_POINTS, 0])
    source = listing(leak.columns)
    return Chart(f"The target from {source}", f"{leak.claim}.", [points], f"from {source}", f"target{ranked}")
