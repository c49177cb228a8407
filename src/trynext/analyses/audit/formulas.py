"""Finds a few columns whose sum, difference, product or ratio is the target."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trynext.analyses.audit.case import Case, floats_of
from trynext.analyses.audit.reference_models import Response
from trynext.analyses.audit.suspects import Suspect, linear_fit
from trynext.display.words import percent

MAX_TERMS = 6
# Another term is added only if it removes this share of the remaining error.
MIN_STEP = 0.2
# A formula is exact if it leaves less than this share of the target's variance, as rounding does.
EXACT = 1e-6
# An inexact formula is suspect if it leaves at most this share of the variance.
MAX_ERROR = 0.02
# It must also leave at most this share of the error of its best column alone, or the other terms add nothing.
MAX_OF_BEST_TERM = 0.2
# Records contain mistakes, so a formula need only be exact in this share of the rows.
EXACT_SHARE = 0.9
# With fewer rows than this for each term, a good fit can be chance.
_ROWS_A_TERM = 10


def formula_suspects(case: Case, rows: np.ndarray, response: Response) -> Iterator[Suspect]:
    """At most one sum and one product. A product is found as a sum of logarithms."""
    frame = case.frame.take(rows)
    names = [name for name in case.open_columns if name in case.numeric]
    if len(names) < 2:
        return
    numbers = np.column_stack([floats_of(frame[name]) for name in names])
    target = case.problem.target.values[rows].astype(float)
    if response.scale == "classes":
        response = Response(target[:, None], "number")
    for multiply in (False, True):
        terms, wanted = (
            (_log(numbers), _log(target) if response.scale == "number" else target) if multiply else (numbers, target)
        )
        for chosen in _forward_selection(terms, wanted):
            weights, exact = _fit(terms[:, chosen], wanted)
            columns = [names[index] for index in chosen]
            if len(chosen) > 1 and (found := _suspect(columns, numbers[:, chosen], weights, exact, multiply, response)):
                yield found
                break


def _log(numbers: np.ndarray) -> np.ndarray:
    return np.log(np.abs(np.where(numbers == 0, np.nan, numbers)))


def _forward_selection(terms: np.ndarray, wanted: np.ndarray) -> Iterator[list[int]]:
    """Growing sets of columns for a least-squares fit. It starts from the best pair, as neither need help alone."""
    table = np.column_stack([terms, wanted])[np.isfinite(wanted)]
    if len(table) < 2 * _ROWS_A_TERM:
        return
    present = np.isfinite(table)
    table = np.where(present, table - np.nansum(table, axis=0) / np.maximum(present.sum(axis=0), 1), 0)
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-300)
    if not present.all():
        # Filling gaps with the mean blurs a formula, so that a merely strong column can hide it.
        yield _best_complete_pair(table[:, :-1], table[:, -1:], present[:, :-1].astype(float))
    gram = table.T @ table
    correlations, between = gram[-1, :-1], gram[:-1, :-1]
    explained = (
        correlations**2 + correlations[:, None] ** 2 - 2 * between * np.outer(correlations, correlations)
    ) / np.maximum(1 - between**2, 1e-9)
    chosen = [int(index) for index in np.unravel_index(explained.argmax(), explained.shape)]
    while len(set(chosen)) == len(chosen) <= min(MAX_TERMS, len(table) // _ROWS_A_TERM):
        solved = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], gram[chosen])[0]
        left = gram[-1] - gram[-1, chosen] @ solved
        spare = np.diag(gram) - (gram[chosen] * solved).sum(axis=0)
        # A column that was picked early may have nothing left to add.
        yield [index for index, weight in zip(chosen, solved[:, -1], strict=True) if weight**2 > EXACT]
        gains = left[:-1] ** 2 / np.maximum(spare[:-1], 1e-9)
        if left[-1] < EXACT or gains.max() < MIN_STEP * left[-1]:
            return
        chosen = [*chosen, int(gains.argmax())]


def _best_complete_pair(terms: np.ndarray, wanted: np.ndarray, present: np.ndarray) -> list[int]:
    """The two columns with the highest R², each pair judged on the rows where both are present. Gaps hold 0."""
    counts = np.maximum(present.T @ present, 1)

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """At [i, j], that of column i of `a` and of `b`, over the rows where terms i and j are both present."""
        return (a * b).T @ present - (a.T @ present) * (b.T @ present) / counts

    target, sums = wanted * present, terms.T @ present
    own, with_target = covariance(terms, terms), covariance(terms, target)
    between = terms.T @ terms - sums * sums.T / counts
    explained = with_target**2 * own.T + with_target.T**2 * own - 2 * between * with_target * with_target.T
    determinant = own * own.T - between**2
    # Where the target is constant, R² would be one rounding error divided by another.
    total = covariance(target, target)
    usable = (counts >= 2 * _ROWS_A_TERM) & (determinant > 1e-9 * own * own.T) & (total > 1e-9)
    r2 = np.where(usable, explained / np.maximum(determinant * total, 1e-300), 0)
    return list(dict.fromkeys(int(index) for index in np.unravel_index(r2.argmax(), r2.shape)))


def _fit(terms: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float]:
    """Trimmed least squares: the weights, and the share of rows that they fit exactly (0 for an inexact formula)."""
    complete = np.isfinite(terms).all(axis=1) & np.isfinite(wanted)
    if complete.sum() < _ROWS_A_TERM * max(1, terms.shape[1]):
        return np.zeros(terms.shape[1]), 0.0
    terms, wanted = terms[complete], wanted[complete]
    design, close = np.column_stack([terms - terms.mean(axis=0), np.ones(len(terms))]), np.ones(len(terms), dtype=bool)
    for _ in range(3):
        weights = np.linalg.lstsq(design[close], wanted[close])[0]
        residuals = (design @ weights - wanted) ** 2
        close = residuals <= np.quantile(residuals, EXACT_SHARE)
    tolerance = EXACT * wanted[close].var()
    used = weights[:-1] ** 2 * terms.var(axis=0) > tolerance
    is_exact = residuals[close].mean() < tolerance
    return weights[:-1] * used, float((residuals <= 10 * tolerance).mean()) if is_exact else 0.0


def _suspect(
    columns: list[Any], numbers: np.ndarray, weights: np.ndarray, exact: float, multiply: bool, response: Response
) -> Suspect | None:
    """The formula as a suspect, if it fits well enough.

    Any linear problem looks like a weighted sum, so a sum with unequal weights must be exact, and is never certain.
    """
    if not weights.all():
        return None
    plain = np.allclose(np.abs(weights), np.abs(weights[0]), rtol=0.01)
    weights = weights if exact and not plain and not multiply else np.sign(weights)
    with np.errstate(all="ignore"):
        combined = (numbers**weights).prod(axis=1) if multiply else numbers @ weights
    known = np.isfinite(combined)
    if known.mean() < 0.5:
        return None
    predicted = np.tile(response.values.mean(axis=0), (len(known), 1))
    predicted[known] = linear_fit(combined[known], response.values[known])
    exact = exact if plain or not multiply else 0.0
    error = 0.0 if exact else Response(response.values[known], response.scale).unexplained(predicted[known])
    alone = min(response.unexplained(linear_fit(np.nan_to_num(each), response.values)) for each in numbers.T)
    if error > min(MAX_ERROR, alone * MAX_OF_BEST_TERM):
        return None
    how = (
        "exactly" if exact == 1 else f"exactly in {percent(exact)} of the rows" if exact else f"with R² {1 - error:.3f}"
    )
    claim = f"{_written(columns, weights, multiply)} gives the target {how}"
    derived = _quotient(columns, numbers, response) if multiply else ()
    return Suspect(tuple(columns), response, predicted, error, claim, certain=bool(exact and plain), derived=derived)


def _quotient(columns: list[Any], numbers: np.ndarray, response: Response) -> tuple[Any, ...]:
    """The factor that was divided out of the target, such as a price per foot: the only one that has fractions."""
    fractional = np.flatnonzero((np.nan_to_num(numbers) % 1 != 0).mean(axis=0) > 0.5)
    return (columns[fractional[0]],) if len(fractional) == 1 and not (response.values % 1).any() else ()


def _written(columns: Sequence[Any], weights: np.ndarray, multiply: bool) -> str:
    signs = (" × ", " ÷ ") if multiply else (" + ", " − ")
    terms = sorted(zip(weights, columns, strict=True), key=lambda term: term[0] < 0)
    text = "".join(
        signs[int(weight < 0)] + ("" if abs(weight) == 1 else f"{abs(weight):.3g} × ") + f'"{name}"'
        for weight, name in terms
    )
    return text.removeprefix(signs[0]) if terms[0][0] > 0 else f"{int(multiply)}{text}"
