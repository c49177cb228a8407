"""Cost-sensitive metrics: a cost for each kind of mistake, a cap on false alarms, and the top of a ranking."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from trynext.data.frames import Features
from trynext.display.words import count
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.metrics.row_costs import CostByRow, Price, RowCost, cost_matrices
from trynext.problem.metrics.standard import FromRanking, MeanLoss, Metric
from trynext.problem.prediction import Prediction
from trynext.problem.target import Target, places_in

EXAMPLES = {
    "cost": "cost:fp=1,fn=10",
    "recall_at_fpr": "recall_at_fpr:1%",
    "precision_at_top": "precision_at_top:10%",
    "lift_at_top": "lift_at_top:10%",
}
# Sums of shares are inexact, and a cut that lands exactly on the limit is within it.
SLACK = 1e-9
# A threshold chosen on few negatives flags more new ones than the cap allows. From this many times the cap, a note
# says so.
NOTED_EXCESS = 1.2
# From this many times the cap, the score is refused. That takes a fold with fewer than 1 / cap negatives.
REFUSED_EXCESS = 2


@dataclass(frozen=True)
class AtCut(FromRanking):
    """A score for flagging the highest-ranked rows, up to a `share` of the negatives or of all rows."""

    share: float
    of_negatives: bool


def cost_sensitive_kind(scoring: str) -> str | None:
    """The part of a name such as "cost:fp=1,fn=10" before the colon, if it is one of this module's metrics."""
    kind = scoring.partition(":")[0].strip().lower().replace("-", "_").removeprefix("neg_")
    return kind if kind in EXAMPLES else None


def cost_sensitive_metric(kind: str, scoring: str, target: Target, X: Features = None) -> Metric:
    argument = scoring.partition(":")[2].strip()
    if target.task != "classification":
        raise InputError(f'The score "{scoring}" is for classes, and the target is a quantity. Use "mae" or "r2".')
    if not argument:
        raise InputError(f'The score "{kind}" needs its figures, as in "{EXAMPLES[kind]}".')
    if kind == "cost":
        name, label, prices = f"cost:{argument}", "minus cost per row", tuple(_prices(argument, target))
        if any(price.column is not None for price in prices):
            costs = cost_matrices(prices, len(target.classes), X, len(target.values))
            return RowCost(name, label, 0.0, CostByRow(costs), prices=prices)
        return MeanLoss(name, label, 0.0, partial(_cost, cost_matrices(prices, len(target.classes), None, 1)[0]))
    share, chosen = parsed_share(kind, argument, EXAMPLES[kind]), (_positive(target, kind),)
    label, best, formula = {
        "recall_at_fpr": ("recall at {} false positives", 1.0, _recall),
        "precision_at_top": ("precision in the top {}", 1.0, _precision),
        "lift_at_top": ("lift in the top {}", None, _lift),
    }[kind]
    label = label.format(f"{100 * share:g}%")
    return AtCut(f"{kind}:{argument}", label, best, partial(formula, share), chosen, share, kind == "recall_at_fpr")


def checked_cap(metric: Metric, target: Target, tests: list[np.ndarray], refuse: bool = True) -> tuple[str, ...]:
    """Refuse a cap on false alarms that these test folds are too small to measure, and note one that they barely can.

    A cut that lets through k of n negatives lets through (k + 1) / (n + 1) of new ones, on average.
    """
    if not isinstance(metric, AtCut) or not metric.of_negatives:
        return ()
    negatives = np.array([np.count_nonzero(target.values[rows] != target.positive) for rows in tests])
    rates, fewest = (np.floor(negatives * (metric.share + SLACK)) + 1) / (negatives + 1), int(negatives.min())
    rate = float(rates.mean())
    found = (
        f"With as few as {count(fewest, 'negative row')} to test on, {metric.label} is really that at about "
        f"{100 * rate:.2g}% on new rows, which flatters it."
    )
    if refuse and rate > REFUSED_EXCESS * metric.share:
        raise InputError(
            f"{found} Give a cap of {math.ceil(1e4 / (fewest + 1)) / 100:g}% or more, fewer folds, or more rows."
        )
    return (found,) if rate > NOTED_EXCESS * metric.share else ()


def _positive(target: Target, kind: str) -> int:
    if target.positive is None:
        raise InputError(
            f'"{kind}" needs a class of interest, and the target has many. Name one with {keyword("positive")}.'
        )
    return target.positive


def parsed_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def parsed_share(kind: str, argument: str, example: str) -> float:
    share = parsed_number(argument.removesuffix("%")) / (100 if argument.endswith("%") else 1)
    if not 0 < share < 1:
        raise InputError(f'"{kind}" needs a share between 0 and 100%, as in "{example}", not "{argument}".')
    return share


def _prices(argument: str, target: Target) -> Iterator[Price]:
    for entry in argument.split(","):
        mistake, _, price = (part.strip() for part in entry.rpartition("="))
        true, separator, predicted = mistake.partition("_as_")
        amount, column = _amount_and_column(price)
        if not (mistake and 0 <= amount < math.inf and (separator or mistake.lower() in ("fp", "fn"))):
            raise InputError(
                f'"{entry.strip()}" is not a cost. Write "cost:fp=1,fn=10", or name the classes, as in '
                '"cost:cat_as_dog=5", or a column, as in "cost:fp=50,fn=0.6*loan". No cost may be negative.'
            )
        if separator:
            yield Price(_class(true, target), _class(predicted, target), amount, column)
            continue
        positive = _positive(target, mistake)
        for other in (code for code in range(len(target.classes)) if code != positive):
            pair = (positive, other) if mistake.lower() == "fn" else (other, positive)
            yield Price(*pair, amount, column)


def _amount_and_column(price: str) -> tuple[float, str | None]:
    """A price is a number, a column, or their product in either order."""
    factors = [factor.strip() for factor in price.split("*")]
    columns = [factor for factor in factors if math.isnan(parsed_number(factor))]
    if len(columns) > 1 or "" in columns:
        return math.nan, None
    return math.prod((float(each) for each in factors if each not in columns), start=1.0), next(iter(columns), None)


def _class(name: str, target: Target) -> int:
    if (place := int(places_in(target.classes, [name])[0])) < 0:
        raise InputError(f'The cost names a class "{name}". {did_you_mean(name, target.classes)}')
    return place


def _cost(costs: np.ndarray, truth: np.ndarray, prediction: Prediction) -> np.ndarray:
    return costs[truth, prediction.values]


def _from_top(weights: np.ndarray) -> np.ndarray:
    """The share of the weight that is flagged as the threshold falls past each rank, starting from 0."""
    return np.append(0, weights[::-1].cumsum()) / weights.sum()


def _slope(at: float, x: np.ndarray, y: np.ndarray) -> float:
    """The curve is a staircase, so its slope is taken over a stretch around the point."""
    reach = min(at, 1 - at) / 2
    return float(np.diff(np.interp([at - reach, at + reach], x, y))[0]) / (2 * reach)


def _recall(cap: float, positives: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    recalls, alarms = _from_top(positives), _from_top(negatives)
    flagged = (alarms[1:] <= cap + SLACK)[::-1]
    recall, alarm = float(recalls[flagged.sum()]), alarms[flagged.sum()]
    # One more false alarm moves the cut up, and loses the positives that lay just above it.
    down = -_slope(cap, alarms, recalls) * (flagged - alarm) / negatives.sum()
    return min(recall, 1.0), (flagged - recall) / positives.sum(), down


def _precision(top: float, positives: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Rows that tie at the cut count in proportion."""
    reached, found = _from_top(positives + negatives), _from_top(positives) * positives.sum()
    precision, at_cut = float(np.interp(top, reached, found)) / top, _slope(top, reached, found)
    inside = np.clip((top - reached[:-1]) / np.maximum(np.diff(reached), SLACK), 0, 1)[::-1]
    up, down = (inside * (hit - at_cut) / top + at_cut - precision for hit in (1, 0))
    return min(precision, 1.0), up, down


def _lift(top: float, positives: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    (precision, up, down), base = _precision(top, positives, negatives), float(positives.sum())
    lift = precision / base
    return lift, (up - lift * (1 - base)) / base, (down + lift * base) / base
