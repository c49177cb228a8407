"""The score by period, and the time at which something changed."""

import numpy as np
import pandas as pd

from trynext.analyses.mismatch.expected import Expectation
from trynext.analyses.mismatch.pair import Pair
from trynext.analyses.mismatch.sample import MIN_ROWS, Sample, can_score

# A change point is the best of many, and neighboring rows are alike, so it needs this many standard errors...
_CLEAR_Z = 5.0
# ...and the rows before it may show at most this share of the change.
_MAX_SHARE_BEFORE = 0.35
_PERIODS = 12
_ROWS_A_PERIOD = 60


def change_point(pair: Pair, signal: np.ndarray) -> float | None:
    """The tick among the later rows from which a value for each row departs from its earlier mean (least squares).

    None if there is no time, or if the later rows differ from their start. NaN marks a row with no value.
    """
    known = ~np.isnan(signal)
    rows = np.flatnonzero(pair.is_later & known)
    if pair.later.ticks is None or len(rows) < 2 * MIN_ROWS:
        return None
    ticks = pair.later.ticks[rows - len(pair.earlier)]
    order = np.argsort(ticks, kind="stable")
    ticks, values = ticks[order], signal[rows[order]] - signal[~pair.is_later & known].mean()
    after, total = values[::-1].cumsum()[::-1], len(values)
    cuts = np.flatnonzero(np.diff(ticks)) + 1
    cuts = cuts[(cuts >= MIN_ROWS // 2) & (cuts <= total - MIN_ROWS // 2)]
    if not len(cuts):
        return None
    cut = cuts[np.argmax(after[cuts] ** 2 / (total - cuts))]
    old, new = values[:cut].mean(), values[cut:].mean()
    clear = abs(new - old) > _CLEAR_Z * values.std() * (1 / cut + 1 / (total - cut)) ** 0.5
    return float(ticks[cut]) if clear and abs(old) < _MAX_SHARE_BEFORE * abs(new) else None


def periods(pair: Pair, expectation: Expectation) -> pd.DataFrame | None:
    """Periods of about as many rows each, with the score of each and, for the later ones, the score to expect."""
    time_index = pair.data.time_index
    if time_index is None or pair.earlier.ticks is None or pair.later.ticks is None:
        return None
    table = []
    for side in (pair.earlier, pair.later):
        for start, inside in _periods_of(side):
            scored = can_score(pair.data, side.truth[inside & side.labelled])
            score = pair.score(side, inside).estimate(pair.data.metric.best) if scored else None
            expected = expectation.score(side, inside).value if side is pair.later else np.nan
            figures = (score.value, score.low, score.high) if score else (np.nan,) * 3
            table.append((start, side is pair.later, int(inside.sum()), *figures, expected))
    frame = pd.DataFrame(table, columns=["start", "later", "rows", "score", "low", "high", "expected"])
    return frame.assign(start=time_index.shown(frame["start"]))


def _periods_of(side: Sample) -> list[tuple[float, np.ndarray]]:
    assert side.ticks is not None
    number = int(np.clip(len(side) // _ROWS_A_PERIOD, 1, _PERIODS))
    starts = np.unique(np.quantile(side.ticks, np.arange(number) / number, method="lower"))
    places = np.searchsorted(starts, side.ticks, side="right") - 1
    return [(start, places == place) for place, start in enumerate(starts)]
