"""Whether a predicted probability of 80% comes true 80% of the time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trynext.analyses.errors.noise_rate import bands_of
from trynext.analyses.finding import Finding
from trynext.display.words import percent
from trynext.problem.predicted_rows import PredictedRows

BANDS = 10
MIN_ROWS_PER_BAND = 20
# How far the calibration error must exceed that of a perfect model to be a finding.
MAX_GAP = 0.06
# Models that average, such as forests, are underconfident by nature, and that changes no decision.
MAX_GAP_UNDERCONFIDENT = 0.15
# Under a score of probabilities, such as log loss, every gap costs.
MAX_GAP_WHEN_SCORED = 0.04


@dataclass(frozen=True)
class Calibration:
    """`error` is the expected calibration error: the mean gap between `predicted` and `observed` in `table`.

    `chance` is the error that a perfect model would show on so few rows. `timid` is whether the model is
    underconfident. `subject` names what the probabilities are of.
    """

    table: pd.DataFrame
    error: float
    chance: float
    timid: bool
    subject: str

    def __str__(self) -> str:
        worst = self.table.loc[((self.table["predicted"] - self.table["observed"]).abs() * self.table["rows"]).idxmax()]
        return (
            f"Probabilities are off by {100 * self.error:.1f} percentage points on average, of which chance explains "
            f"{100 * min(self.chance, self.error):.1f}. Where the model puts the chance of {self.subject} at "
            f"{percent(round(worst['predicted'], 3))}, it comes true in {percent(worst['observed'])} of the rows."
        )


def calibration_of(predicted: PredictedRows) -> Calibration | None:
    probabilities, target = predicted.prediction.probabilities, predicted.data.target
    if probabilities is None or len(probabilities) < 2 * MIN_ROWS_PER_BAND:
        return None
    if len(target.classes) == 2:
        confidence, happened = probabilities[:, target.positive], predicted.truth == target.positive
        subject = f'"{target.classes[target.positive]}"'
    else:
        confidence, happened = probabilities.max(axis=1), predicted.truth == probabilities.argmax(axis=1)
        subject = "its choice"
    bands = np.unique(bands_of(confidence, min(BANDS, len(confidence) // MIN_ROWS_PER_BAND)), return_inverse=True)[1]
    weights = predicted.weights
    mass = np.bincount(bands, weights)
    expected, observed = (np.bincount(bands, weights * each) / mass for each in (confidence, happened))
    spread = np.sqrt(np.bincount(bands, weights**2 * np.clip(confidence * (1 - confidence), 0, None))) / mass
    gaps, shares = observed - expected, mass / mass.sum()
    toward_certainty = gaps * (np.sign(expected - 0.5) if len(target.classes) == 2 else 1)
    timid = toward_certainty @ shares > np.abs(gaps) @ shares / 2 and (
        len(target.classes) > 2 or abs(gaps @ shares) < MAX_GAP
    )
    table = pd.DataFrame({"predicted": expected, "observed": observed, "rows": np.bincount(bands)})
    # The mean absolute value of a normal variable is sqrt(2 / pi) times its standard deviation.
    return Calibration(
        table, float(np.abs(gaps) @ shares), float(spread @ shares * (2 / np.pi) ** 0.5), bool(timid), subject
    )


def miscalibrated(predicted: PredictedRows, calibration: Calibration | None) -> Finding | None:
    if calibration is None:
        return None
    scored = predicted.data.metric.needs == "probabilities"
    allowed = MAX_GAP_WHEN_SCORED if scored else MAX_GAP_UNDERCONFIDENT if calibration.timid else MAX_GAP
    if calibration.error < calibration.chance + max(allowed, calibration.chance):
        return None
    return Finding("miscalibrated", f"{calibration} Calibrate it before you rely on them.")
