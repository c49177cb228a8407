"""Names the main cause of error, from the learning curve and from what boosted trees gained."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trynext.display.words import count, number, percent
from trynext.keywords import keyword
from trynext.problem.metrics.standard import shown
from trynext.problem.stats.estimate import Estimate
from trynext.tasks.map_reduce.boosting import BoostingGain
from trynext.tasks.map_reduce.curves import FoldCurve, over_folds

Verdict: TypeAlias = Literal["data_mismatch", "no_signal", "high_variance", "high_bias", "healthy", "inconclusive"]

# A cause is named if it accounts for this share of the error.
WORTHWHILE = 0.10
# With millions of rows any gain is significant, so signal must also remove this share of the baseline's error.
LEAST_SIGNAL = 0.001
# A model cannot be expected to learn a class from fewer rows.
MIN_CLASS_ROWS = 10


@dataclass(frozen=True)
class TimeFolds:
    """What the verdict needs to know about folds in time. Each array has an entry for each fold.

    `rows` counts the training rows. R² is a share of the variance of the rows that are scored, so `units` (training
    variance / window variance) makes a training error comparable with its window's. `rarest` counts the rows of the
    rarest class, or all rows for a quantity. For classes, `baseline` is the score of ignoring the columns, and
    `rarest_learned` is the fewest rows of one class that any fold learns from.
    """

    rows: np.ndarray
    units: np.ndarray
    rarest: int
    baseline: np.ndarray | None = None
    rarest_learned: float = np.inf


def judge(
    curve: FoldCurve, trivial: float, richer: BoostingGain | None, in_time: TimeFolds | None = None
) -> tuple[Verdict, str, str]:
    """The verdict, its evidence and the advice. `trivial` is the score of ignoring the columns."""
    score, seen = curve.estimate(-1), float(curve.train[-1].mean())
    scores = (
        f"The model scores {number(shown(seen, curve.best))} on rows it has seen and {shown(score, curve.best)} on "
        f"{'later' if in_time else 'new'} ones"
    )
    # Class shares change over time, so each window is compared with its own baseline.
    baseline = in_time.baseline if in_time else None
    gain = over_folds(curve.test[-1] - (trivial if baseline is None else baseline)).estimate()
    to_beat = trivial if baseline is None else float(baseline.mean())
    trivial_error, ignoring = curve.best - to_beat, f"{number(shown(to_beat, curve.best))} for ignoring the columns"
    # The floor keeps the rounding errors of a perfect fit from being analyzed as real error.
    error = max(curve.best - score.value, 1e-9 * trivial_error)
    # With unlimited rows, a linear model's two scores would meet about half way. So variance is half their gap.
    by_fold = (curve.train[-1] - curve.test[-1]) / 2 / error
    if in_time:
        by_fold, drifts = _variance_and_drift(curve, in_time, error)
        # By chance, a mean of n squared errors varies by a share of about sqrt(2 / n). Drift must exceed that, either
        # on average or in one window.
        drift, chance = float(drifts.mean()), 3 * np.sqrt(2 / in_time.rarest)
        if drift >= WORTHWHILE and (drift - chance >= WORTHWHILE or drifts.max() > 2 * chance * np.sqrt(len(drifts))):
            summary = (
                f"{scores}. Later rows differ from earlier ones, which causes about {percent(drift)} of its error."
            )
            advice = "Refit often, try recent rows alone, and look for columns that explain the change."
            return "data_mismatch", summary, advice
    variance = over_folds(by_fold).estimate()
    noise = variance.value if variance.low > 0 else 0.0
    bias = richer.share.value if richer and _is_clear(richer.share) and curve.best - score.value >= error else 0.0
    trees = f"boosted trees on top of it, learning from {count(richer.rows, 'sampled row')}," if richer else ""
    # Small folds can give a wide interval to a large gain, so a weak gain must be both uncertain and small.
    weak = gain.low <= LEAST_SIGNAL * trivial_error and gain.value < WORTHWHILE * trivial_error
    if bias >= max(WORTHWHILE, noise) or (weak and bias > 0):
        advice = "Add features or change the model: trynext diagnose on a sample will show which."
        return "high_bias", f"{scores}. It is too simple: {trees} remove {percent(bias)} of its error.", advice
    # A baseline that has hardly seen a class is easy to beat, so the class shares of all rows must be beaten too.
    if in_time and in_time.rarest_learned < MIN_CLASS_ROWS and (weak or score.value < trivial):
        summary = (
            f"{scores}, against {ignoring}. A class is too rare, or appears too late, "
            "for these windows to show how well the columns predict it."
        )
        return "inconclusive", summary, f"Add rows, or try random folds with {keyword('time', False)}."
    if weak:
        advice = "Check that the target belongs to these rows, and look for new columns."
        return "no_signal", f"{scores}, which is not clearly better than {ignoring}.", advice
    if noise >= WORTHWHILE:
        summary = f"{scores}. Following the noise in its rows causes about {percent(noise)} of its error."
        return "high_variance", summary, "Add rows, or leave out columns."
    if not richer:
        summary = f"{scores}. The rows are too few to try a richer model, so its bias is not measured."
        return "inconclusive", summary, "Use trynext diagnose, which suits so few rows."
    gained = f"remove only {percent(bias)} of its error" if bias else "gain nothing clear"
    advice = "More rows will not help this model much. New columns might, or a richer model on all the rows."
    if variance.high >= WORTHWHILE:
        advice = "The folds are too small to say whether more rows would help. trynext diagnose can say more."
    return "healthy", f"{scores}; {trees} {gained}.", advice


def _variance_and_drift(curve: FoldCurve, in_time: TimeFolds, error: float) -> tuple[np.ndarray, np.ndarray]:
    """For each fold, the shares of the error from following noise and from change over time.

    Both widen the gap between training and later rows. Only the first doubles when half the rows are left out.
    """
    gap = (curve.best - curve.test[-1]) - (curve.best - curve.train[-1]) * in_time.units
    variance = curve.test[-1] - curve.test[-2] if len(curve.x) > 1 else gap / 2
    variance = np.where(np.isnan(variance), gap / 2, variance)
    drift = (gap - 2 * max(np.mean(variance), 0)) / error
    # Early folds learn from few rows, so their variance is scaled to what the last fold's rows would leave.
    return variance * in_time.rows / in_time.rows[-1] / error, drift


def _is_clear(gain: Estimate) -> bool:
    """Whether the gain holds with its interval doubled. It comes from one split, where a few rows can make it all."""
    return gain.value > 2 * (gain.value - gain.low)
