"""Reads the cost curve: is the learning converging, noisy or diverging, and what should be done?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trynext.display.words import count, number, percent, setting
from trynext.keywords import keyword
from trynext.models.descent import DIVERGED
from trynext.tasks.stream.monitor import CostName, CostPoint

Verdict: TypeAlias = Literal["converging", "noisy", "diverging", "no_signal", "sorted"]

# A change in cost counts if it is at least MATERIAL as a share of the cost, and CLEAR standard errors.
MATERIAL = 0.03
CLEAR = 2.0
# A cost is diverging if it is this many times that of ignoring the columns, and is not falling.
FAR_OFF = 1.5
# A cost is noisy if it jumps by the share JUMPY of itself, and by UNEXPLAINED times its standard error.
JUMPY = 0.1
UNEXPLAINED = 3.0
MIN_POINTS = 6
# A standard error above this share of the trivial cost leaves the curve too rough to read.
ROUGH = 0.1


@dataclass(frozen=True)
class Rates:
    """The recent cost at each learning rate, and the one in use, which the user may have `fixed`."""

    rates: np.ndarray
    costs: np.ndarray
    used: int
    fixed: bool

    def better(self) -> float | None:
        best = int(self.costs.argmin())
        return float(self.rates[best]) if self.costs[best] < (1 - MATERIAL) * self.costs[self.used] else None


def read_curve(
    history: Sequence[CostPoint], since: int, window: int, name: CostName, rates: Rates | None, ranks_well: bool
) -> tuple[Verdict, str, str]:
    """The verdict, its evidence and the advice, from the points after row `since`. `name` is that of the cost.

    A classifier that `ranks_well` tells the classes apart better than chance, whatever its cost.
    """
    now = history[-1]
    points = [point for point in history if point.rows > since] or [now]
    half = next(point for point in points if point.rows >= (since + now.rows) / 2)
    then = points[max(0, min(points.index(half), len(points) - 2))]
    falling = then.cost - now.cost > max(MATERIAL * now.cost, CLEAR * np.hypot(then.error, now.error))
    state = f"The {name} is {number(now.cost)}, against {number(now.trivial)} for ignoring the columns"
    better = rates.better() if rates and rates.fixed else None
    slower = bool(rates and better and better < rates.rates[rates.used])
    remedy = _remedy(rates, better, now.trivial)
    if now.cost > DIVERGED * now.trivial > 0:
        return "diverging", f"The {name} has run away, to {number(now.cost)}.", remedy
    if since and now.rows - since < 2 * window and not slower:
        return "converging", f"{state}. The model is adapting to the change near row {since:,}.", "Let it go on."
    if ranks_well and rates is None and name == "log loss" and now.cost > now.trivial and not falling:
        return "noisy", f"{state}. The model tells the classes apart, but is far too sure of itself.", remedy
    if now.cost - CLEAR * now.error > FAR_OFF * now.trivial and not (falling or (slower and ranks_well)):
        return "diverging", f"{state}, and it is not falling.", remedy
    if slower:
        return "noisy", f"{state}. The steps are too long, so the weights wander around the minimum.", remedy
    if jump := _jump([point for point in points if point.rows >= half.rows]):
        return "noisy", f"{state}, and it jumps by {percent(jump)} from one window to the next.", remedy
    if falling:
        advice = remedy if better else f"More rows will help, and so may more passes ({keyword('passes')})."
        return "converging", f"{state}. It has fallen from {number(then.cost)} at row {then.rows:,}.", advice
    if now.error > ROUGH * now.trivial and now.cost + CLEAR * now.error > now.trivial:
        advice = f"Average over more rows with {keyword('window')}. If they all fit in memory, use trynext diagnose."
        return "noisy", f"{state}, but {count(window, 'row')} are too few to tell them apart.", advice
    if now.cost >= now.trivial * (1 - MATERIAL / 3) and not (better or ranks_well):
        advice = (
            "Check that the target belongs to these rows, and run trynext diagnose on a sample to try other models."
        )
        return "no_signal", f"{state}: this model has found little or nothing in them.", advice
    advice = remedy if better else "To see whether another model would do better, run trynext diagnose on a sample."
    return "converging", f"{state}. It has not clearly fallen since row {then.rows:,}.", advice


def _jump(points: Sequence[CostPoint]) -> float:
    """The usual jump between points as a share of the cost, or 0 if it is small or is what sampling would give."""
    if len(points) < MIN_POINTS:
        return 0.0
    _, costs, errors, trivial = np.array(points).T
    # Second differences ignore a steady fall. The last limit ignores jumps in a cost that is already near zero.
    jump = float(np.median(np.abs(np.diff(costs, 2)))) / 3**0.5
    least = max(JUMPY * np.median(costs), UNEXPLAINED * np.median(errors), MATERIAL / 3 * np.median(trivial))
    return jump / float(np.median(costs)) if jump > least else 0.0


def _remedy(rates: Rates | None, better: float | None, trivial: float) -> str:
    rate, in_runs = keyword("learning_rate"), f"If the rows come in runs, pass {keyword('shuffle', True)}."
    if rates is None:
        return f"Regularize the estimator more, or lower its learning rate. {in_runs}"
    if better and rates.costs.min() < FAR_OFF * trivial:
        return (
            f"A learning rate of {setting(better)}, tried on the same rows, costs {number(float(rates.costs.min()))}. "
            f"Use that, or leave out {rate} to have it chosen."
        )
    if rates.fixed:
        return f"Lower {rate}, or leave it out to have it chosen."
    return f"{in_runs} Otherwise look for wild values, or set a small {rate}."
