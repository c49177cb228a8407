"""Reads the learning curve, and what a richer model gained."""

from typing import Literal, TypeAlias

from trynext.display.words import count, number, percent
from trynext.problem.estimate import Estimate
from trynext.tasks.map_reduce.curves import Curve, over_folds
from trynext.tasks.map_reduce.richer import Richer

Verdict: TypeAlias = Literal["no_signal", "high_variance", "high_bias", "healthy"]

# A cause is named if it accounts for this share of the error.
WORTHWHILE = 0.10
# With millions of rows any gain is clear of zero. Signal removes this share of a trivial model's error.
LEAST_SIGNAL = 0.001


def judge(curve: Curve, trivial: float, richer: Richer | None) -> tuple[Verdict, str, str]:
    """The verdict, its evidence and the advice. `trivial` is the score of ignoring the columns."""
    score, seen = curve.estimate(-1), float(curve.train[-1].mean())
    scores = f"The model scores {number(seen)} on rows it has seen and {score} on new ones"
    trivial_error = curve.best - trivial
    # What is left of an exact line is rounding, in which nothing is to be found.
    error = max(curve.best - score.value, 1e-9 * trivial_error)
    # With endless rows, a linear model's two scores meet about half way.
    variance = over_folds((curve.train[-1] - curve.test[-1]) / 2 / error).estimate()
    noise = variance.value if variance.low > 0 else 0.0
    bias = richer.share.value if richer and _is_clear(richer.share) and curve.best - score.value >= error else 0.0
    trees = f"boosted trees on top of it, learning from {count(richer.rows, 'sampled row')}," if richer else ""
    # A few small folds can give a wide interval to a score that plainly is not chance.
    weak = score.low <= trivial + LEAST_SIGNAL * trivial_error and score.value < trivial + WORTHWHILE * trivial_error
    if bias >= max(WORTHWHILE, noise) or (weak and bias > 0):
        advice = "Add features or change the model: `trynext diagnose` on a sample will show which."
        return "high_bias", f"{scores}. It is too simple: {trees} remove {percent(bias)} of its error.", advice
    if weak:
        advice = "Check that the target belongs to these rows, and look for new columns."
        return "no_signal", f"{scores}, which is not clearly above {number(trivial)} for ignoring the columns.", advice
    if noise >= WORTHWHILE:
        summary = f"{scores}. Following the noise in its rows causes about {percent(noise)} of its error."
        return "high_variance", summary, "Add rows, or leave out columns."
    gained = f"remove only {percent(bias)} of its error" if bias else "gain nothing clear"
    tried = f"; {trees} {gained}" if richer else ". The rows are too few to try a richer model"
    advice = "More rows will not help this model much. New columns might, or a richer model on all the rows."
    if not richer or variance.high >= WORTHWHILE:
        advice = "The folds are too small to say whether more rows would help. `trynext diagnose` can say more."
    return "healthy", f"{scores}{tried}.", advice


def _is_clear(gain: Estimate) -> bool:
    """The trees get one split, on which a few rows can make the whole gain, so the interval is doubled."""
    return gain.value > 2 * (gain.value - gain.low)
