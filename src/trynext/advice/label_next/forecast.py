"""Forecasts what a batch will gain: that of as many random rows, plus the lead that choosing had in the replay."""

from collections.abc import Sequence

import numpy as np

from trynext.advice.label_next.replay import PICKED_SHARE, Replay
from trynext.analyses.curves.extrapolation import PowerLaw
from trynext.engine.trial import Outcome
from trynext.errors import InputError
from trynext.problem.stats.estimate import Estimate

# These were set on the tuning tables of benchmarks/label_next.py. This share of the replay's lead carries over.
CARRIED_OVER = 0.4
# Gains vary from batch to batch, and that spread grows with the root of a batch's size. For a batch that doubles the
# rows, half of the 90% range has two parts: a share of the mean gain, and a share of the error.
SPREAD_OF_GAIN = 0.5
SPREAD_OF_ERROR = 0.08


def power_law(curve: Sequence[Outcome]) -> PowerLaw:
    """Fitted to the sizes at which the model could be scored."""
    problem = curve[-1].problem
    curve = list({each.trial.size(problem, -1): each for each in curve if each.ok}.values())
    if len(curve) < 2:
        raise InputError(
            "The model cannot be fitted on any fewer rows than it has, so nothing can be tried or forecast. Label some "
            "more rows at random first."
        )
    sizes = np.array([np.mean([each.trial.size(problem, fold) for fold in each.fits]) for each in curve])
    train = np.array([each.train_scores.mean() for each in curve])
    return PowerLaw.of(sizes, [each.measurement for each in curve], train, problem.metric.best)


def forecast(law: PowerLaw, rows: int, added: int, pool: int, replay: Replay | None) -> Estimate:
    """The gain from `added` rows of a pool, on top of `rows`. Without a `replay`, they are drawn at random."""
    random = law.gain(rows + added, rows)
    error = law.best - law.score(rows).value
    spread = np.hypot(SPREAD_OF_GAIN * law.gain(2 * rows, rows).value, SPREAD_OF_ERROR * error)
    value, doubt = random.value, spread * min(1, added / rows) ** 0.5
    if replay:
        # The lead grows with the batch as the learning curve does, and vanishes as the batch takes the whole pool.
        growth = np.log1p(min(1, added / rows)) / np.log1p(replay.added / replay.start)
        choice = min(1, (1 - added / pool) / (1 - PICKED_SHARE))
        lead = replay.lead.times(CARRIED_OVER * growth * choice).estimate()
        value, doubt = value + lead.value, np.hypot(doubt, lead.high - lead.value)
    low, high = value - np.hypot(doubt, random.value - random.low), value + np.hypot(doubt, random.high - random.value)
    # No batch removes more error than there is.
    most = law.best - law.score(rows).low
    return Estimate(*(float(min(each, most)) for each in (value, low, high)))
