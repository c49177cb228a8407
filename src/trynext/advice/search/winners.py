"""Corrects the gains of the leaders for the winner's curse: the best of many noisy scores is too high."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from trynext.advice.search.halving import screening_plan
from trynext.advice.search.remedy import BLEND, Attempt, Remedy
from trynext.advice.search.state import Search
from trynext.problem.stats.selection_bias import selection_bias

# A remedy with this many times the leader's error could not have won by chance, so it adds no selection bias.
OUT_OF_THE_RUNNING = 3
# A blend is expected to lead, and its weights never see the rows that score it, so it has only this share of the bias.
BLEND_BIAS_SHARE = 0.3


def with_selection_bias(search: Search) -> list[Attempt]:
    """The confirmed attempts that have a score, best first, each with its `selection_bias`."""
    confirmed = [attempt for attempt in search.confirmed.values() if attempt.outcome.ok]
    screened = [attempt for attempt in search.screened.values() if attempt.outcome.ok]
    if not confirmed:
        return []
    # Bias from screening carries over to the confirmed score through the folds that both use.
    carried = min(1, len(screening_plan(search)[0]) / len(search.reference.fits))
    from_screening, from_confirming = _biases_of(screened), _biases_of(confirmed)
    confirmed.sort(key=lambda attempt: -attempt.gain.value)
    bias = np.array(
        [
            max(from_confirming.get(each.remedy, 0.0), carried * from_screening.get(each.remedy, 0.0))
            for each in confirmed
        ]
    )
    single = np.array([each.remedy.topic != BLEND for each in confirmed])
    bias[~single] *= BLEND_BIAS_SHARE
    # The leader has the most bias, but is still the best bet. Isotonic regression keeps the corrected gains in order.
    values = np.array([attempt.gain.value for attempt in confirmed])[single]
    bias[single] = values - isotonic_regression(values - bias[single], increasing=False).x
    return [_corrected(search, attempt, max(each, 0)) for attempt, each in zip(confirmed, bias, strict=True)]


def unconfirmed_leaders(search: Search, confirmed: Sequence[Attempt]) -> list[Attempt]:
    """The leaders of the screening, if time ran out before the best of them were confirmed. Otherwise none.

    A verdict from only the confirmed remedies could call a model healthy that was clearly beaten in screening.
    """
    cut_short = {remedy for remedy, attempt in search.confirmed.items() if attempt.outcome.skipped}
    bias = _biases_of([attempt for attempt in search.screened.values() if attempt.outcome.ok])
    leaders = [_corrected(search, each, bias.get(each.remedy, 0)) for each in search.leaders()]
    reached = max([0.0, *(attempt.corrected.value for attempt in confirmed)])
    ahead = any(each.remedy in cut_short and each.corrected.low > reached for each in leaders)
    return leaders if cut_short and (ahead or not confirmed) else []


def _corrected(search: Search, attempt: Attempt, bias: float) -> Attempt:
    """Its gain is scaled as `on_all_folds` scales its score, so that the two agree."""
    error = search.start.on(attempt.outcome.fits).shortfall
    scale = search.error / error if error and search.problem.metric.best is not None else 1.0
    return replace(attempt, selection_bias=float(bias), scale=scale)


def _biases_of(attempts: Sequence[Attempt]) -> dict[Remedy, float]:
    """Attempts far behind are left out: one wild fold gives them a large variance, but no real chance to win."""
    if attempts and (best := attempts[0].outcome.problem.metric.best) is not None:
        least = best - max(each.outcome.score for each in attempts)
        attempts = [each for each in attempts if best - each.outcome.score <= OUT_OF_THE_RUNNING * least]
    return dict(zip((each.remedy for each in attempts), selection_bias([each.gain for each in attempts]), strict=True))
