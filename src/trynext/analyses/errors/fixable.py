"""Tells slices that another model or a recalibration does better on from those that are hard for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression

from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction

# An alternative must remove this share of a slice's loss.
MIN_GAIN = 0.1
# It must do so by this many standard errors, which is strict because several alternatives are tried.
CLEAR_Z = 3.0
# A recalibration has few parameters, so this many rows are enough to fit it.
_MAX_FITTED = 2_000
_LEAST_PROBABILITY = 1e-3
BRIER = "Brier score"

# Another model's name, and its predictions for the same rows.
Alternative: TypeAlias = tuple[str, Prediction]


@dataclass(frozen=True)
class SliceFix:
    """What does better on a slice, the share of its `loss` that this removes, and whether that is beyond chance."""

    by: str
    gain: float
    loss: str
    clear: bool


def material_gains(
    predicted: PredictedRows, inside: np.ndarray, searched: np.ndarray, others: Sequence[Alternative]
) -> list[SliceFix]:
    """The alternatives that remove enough of the loss inside the slice.

    The slice was chosen for its errors on the `searched` rows, so the gain must also hold without those.
    """
    return _gains(predicted, inside, searched, [(name, prediction.at(inside)) for name, prediction in others])


def recalibration_gains(predicted: PredictedRows, inside: np.ndarray, searched: np.ndarray) -> list[SliceFix]:
    """As `material_gains`, for a recalibration of the model's own output within the slice."""
    if not 0 < searched[inside].mean() < 1:
        return []
    recalibrated = _recalibrated(predicted.at(inside), searched[inside])
    return _gains(predicted, inside, searched, [("recalibration", recalibrated)])


def _gains(
    predicted: PredictedRows, inside: np.ndarray, searched: np.ndarray, for_the_slice: Sequence[Alternative]
) -> list[SliceFix]:
    own, fixes = predicted.at(inside), []
    for name, prediction in for_the_slice:
        loss, before, after = paired_losses(own, replace(own, prediction=prediction))
        saved, unseen = before - after, ~searched[inside]
        material = all(own.mean(saved, rows) >= MIN_GAIN * own.mean(before, rows) for rows in (slice(None), unseen))
        if material and own.mean(saved) > 0 and _suits_the_score(predicted, inside, prediction):
            fixes.append(SliceFix(name, own.mean(saved) / own.mean(before), loss, _is_clear(own, saved)))
    return fixes


def _recalibrated(own: PredictedRows, half: np.ndarray) -> Prediction:
    """Regress the target on the model's output, cross-fitted: each half of the slice predicts the other."""
    classes = len(own.data.target.classes)
    if own.data.task == "regression":
        output, fitted = own.prediction.values[:, None], np.zeros(len(half))
    else:
        beliefs = np.eye(classes)[own.prediction.values] if own.beliefs is None else own.beliefs
        output, fitted = np.log(beliefs + _LEAST_PROBABILITY), np.zeros((len(half), classes))
    for train in (half, ~half):
        rows, test = np.flatnonzero(train)[:: -(-train.sum() // _MAX_FITTED)], np.flatnonzero(~train)
        data, present = (output[rows], own.truth[rows], own.weights[rows]), np.unique(own.truth[rows])
        if own.data.task == "regression":
            fitted[test] = LinearRegression().fit(*data).predict(output[test])
        elif len(present) == 1:
            fitted[test, present[0]] = 1
        else:
            line = LogisticRegression(max_iter=1000, tol=1e-2).fit(*data)
            fitted[np.ix_(test, present)] = line.predict_proba(output[test])
    return Prediction(fitted) if fitted.ndim == 1 else Prediction(fitted.argmax(axis=1), fitted)


def paired_losses(own: PredictedRows, other: PredictedRows) -> tuple[str, np.ndarray, np.ndarray]:
    """The name of the loss to compare by, and each row's loss under the two models."""
    ours, theirs = own.prediction.probabilities, other.prediction.probabilities
    if own.data.metric.needs != "ranking" or ours is None or theirs is None:
        return own.error_name, own.errors, other.errors
    # A ranking gains from a risk of 30% in place of 3%, though the predicted class stays the same.
    happened = np.eye(ours.shape[1])[own.truth]
    return BRIER, ((ours - happened) ** 2).sum(axis=1), ((theirs - happened) ** 2).sum(axis=1)


def _is_clear(own: PredictedRows, saved: np.ndarray) -> bool:
    """A z-test of the loss saved. It takes the larger of the variances by row and by unit, as units may be few."""
    deviations = own.weights * (saved - own.mean(saved))
    by_unit = np.bincount(own.units, deviations)
    return bool(own.weights @ saved > CLEAR_Z * max(deviations @ deviations, by_unit @ by_unit) ** 0.5)


def _suits_the_score(predicted: PredictedRows, inside: np.ndarray, prediction: Prediction) -> bool:
    """Fewer mistakes are no gain if the score falls, as F2 can when fewer rows are flagged."""
    metric, values = predicted.metric, predicted.prediction.values
    if metric.needs != "values":
        return True
    patched = values.astype(np.result_type(values, prediction.values))
    patched[inside] = prediction.values
    before, after = (metric.rate(predicted.truth, Prediction(each), predicted.weights) for each in (values, patched))
    return after > before
