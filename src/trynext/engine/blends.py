"""Runs a blend as a trial for each member. These can use shortcuts, run side by side, and reuse earlier fits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from trynext.engine.fitting import describe
from trynext.engine.predicting import scored
from trynext.engine.trial import Failure, Fit, Scored, Trial
from trynext.models.blend import BlendClassifier, BlendRegressor
from trynext.pipelines.parts import split
from trynext.problem.metrics.standard import Scorer
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Problem


def member_trials(problem: Problem, trial: Trial) -> list[Trial]:
    """The trials whose average is this one, or none if it is no blend or has to be fitted whole."""
    steps, final = split(trial.estimator)
    classify = problem.task == "classification"
    if type(final) is not (BlendClassifier if classify else BlendRegressor):
        return []
    # A blend hands its members neither the rows' times nor the user's arguments for `fit`, as a trial would.
    if (
        trial.keep
        or isinstance(problem.metric, Scorer)
        or problem.time_index is not None
        or any(problem.params.values())
    ):
        return []
    # The members' training rows would be scored without the predictions that the average needs.
    if trial.train is True or (trial.train and classify and problem.metric.needs == "values"):
        return []
    members = [member for _, member in final.members]
    if classify and not all(hasattr(member, "predict_proba") for member in members):
        return []
    return [replace(trial, estimator=Pipeline([*steps, ("member", each)]) if steps else each) for each in members]


def blended_fit(problem: Problem, trial: Trial, fold: int, members: Sequence[Fit]) -> Fit:
    """The blend's fit on this fold, from those of its `member_trials`."""
    if failed := [fit for fit in members if fit.error]:
        return min(failed, key=lambda fit: fit.skipped)
    weights = [weight for weight, _ in split(trial.estimator)[1].members]

    def average(sides: Sequence[Scored | None], units: np.ndarray | None) -> Scored | None:
        predictions = [side.prediction for side in sides if side and side.prediction]
        if sides[0] is None:
            return None
        outputs = [each.values if each.probabilities is None else each.probabilities for each in predictions]
        mean = np.average(np.array(outputs), axis=0, weights=weights)
        prediction = Prediction(mean) if mean.ndim == 1 else Prediction(mean.argmax(axis=1), mean)
        return scored(problem, sides[0].rows, prediction, units)

    try:
        test = average([fit.test for fit in members], problem.units(fold))
        train = average([fit.train for fit in members], None)
    except (ValueError, TypeError, ZeroDivisionError) as error:
        # The weights may be the user's, and a score may be undefined.
        return Fit(error=describe(error), failure=Failure.RAISED)
    return Fit(
        test,
        train,
        sum(fit.fit_seconds for fit in members),
        sum(fit.predict_seconds for fit in members),
        tuple(dict.fromkeys(warning for fit in members for warning in fit.warnings)),
    )
