"""Picks the model to learn from, for the section on what the user's model misses."""

from collections.abc import Sequence

from trynext.advice.search.remedy import BLEND, THRESHOLD, Attempt
from trynext.advice.search.state import Search
from trynext.advice.steps import helped
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.missed import Missed, what_is_missed
from trynext.engine.fitting import isolated
from trynext.introspection.links import link_of
from trynext.models.forecasting import forecasts


def missed_by(search: Search, confirmed: Sequence[Attempt]) -> Missed:
    """Nothing, unless some model is clearly better on all rows. A forecaster's inputs are not the table's columns."""
    on_all_rows = {each.outcome for each in search.confirmed.values()}
    ahead = [
        each
        for each in confirmed
        if each.remedy.topic != THRESHOLD
        and each.outcome in on_all_rows
        and not forecasts(each.remedy.estimator)
        and helped(search, each)
    ]
    if not ahead or forecasts(search.model) or search.problem.metric.needs == "estimator":
        return Missed()
    best = max(ahead, key=lambda each: each.gain.value)
    own, better = OutOfFold.of(best.reference), OutOfFold.of(best.outcome)
    if own is None or better is None:
        return Missed()
    link = None if search.family_name != "linear" else "softmax" if search.classify else link_of(search.model)
    rival = BLEND if best.remedy.topic == BLEND else best.remedy.name
    # Threads only slow such small matrices down, and their rounding would depend on the machine.
    with isolated():
        return what_is_missed(own, better, rival, search.unused, link)
