"""A model that arrives already trained on the rows that it is scored on.

Two things must hold. The model knows something before it is fitted. And it knows these very rows: it repeats the
predictions of a copy fitted to all of them, or it makes far less error than much more data would leave. A model that
was trained on other rows passes the first test only.

Errors here are the share of the target's variance that predictions leave after a linear recalibration, so that
labels, probabilities and margins can be compared, whatever the user's score is.
"""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from trynext.analyses.audit.case import Case, CheckResult
from trynext.analyses.audit.reference_models import (
    CHANCE_ROWS,
    MIN_ROWS,
    Response,
    design_matrix,
    grouped_splits,
    out_of_fold,
    sample,
)
from trynext.analyses.finding import Finding
from trynext.display.words import percent
from trynext.engine.backends.serialization import pickled
from trynext.engine.backends.workers import Unsendable
from trynext.engine.fitting import isolated
from trynext.engine.run import run
from trynext.engine.trial import Fit, Outcome, Trial
from trynext.errors import InputError
from trynext.introspection.trained import may_stay_trained, trained_parts, unfrozen
from trynext.keywords import keyword
from trynext.pipelines.parts import Estimator, is_estimator, parts, seeded
from trynext.problem.folds import Fold
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.problem import Problem

# A model is ahead of another if it leaves at most this share of the other's error.
MAX_ERROR_RATIO = 0.85
# If honest models leave less error than this, there is nothing to inflate.
MIN_ERROR = 0.01
# If they leave more than this, the target is mostly noise, which no formula could predict.
MOSTLY_NOISE = 0.5
# Learning curves are measured at a quarter of the rows and at all of them, then extrapolated by this many more factors
# of four, to 64 times the rows.
STEPS_AHEAD = 3
# The extrapolation is rough, so where there is signal, more rows are assumed able to remove this share of the error.
MIN_REMOVABLE = 0.5
# Two fits are the same if their predictions differ by at most this share of their error, or by at most
# MAX_TIMES_RESEEDED times the difference that another seed makes.
MAX_DIFFERENCE = 0.05
MAX_TIMES_RESEEDED = 1.3
# A fit to this many rows learns little, and overwrites little of what the model knew before.
FEW_ROWS = 50
# Settings that take more bytes than this hold data, such as weights or a lookup table.
MAX_SETTING_BYTES = 4_000
_STANDARD_ERRORS = 2.0
_TITLE = "Checking what the model already knows"
_WAY_OUT = "Pass it unfitted, or use evaluate to diagnose it as it is, on rows that it was not trained on."


def check(start: Outcome) -> CheckResult:
    estimator = start.trial.estimator
    if not (may_stay_trained(estimator) or start.problem.params):
        return CheckResult()
    if len(start.rows) < MIN_ROWS:
        return CheckResult(remark="Not checked: too few rows.")
    scored = _with_predictions(start)
    if not scored.ok:
        return CheckResult(remark=f"Not checked: {scored.error}.")
    rows = _ComparedRows(scored)
    errors = rows.errors(rows.predicted(scored))
    most = errors.mean() + _STANDARD_ERRORS * errors.std() / len(errors) ** 0.5
    curves, fresh = rows.reference_curves(), _fresh_copy(scored, rows)
    if fresh:
        quarter = _outcome(fresh.problem, replace(fresh.trial, rows=fresh.trial.size(fresh.problem, 0) // 4))
        curves.append((rows.error(quarter) if quarter.ok else 1.0, rows.error(fresh)))
    honest = min(full for _, full in curves)
    rescored = fresh and _outcome(start.problem, replace(start.trial, estimator=fresh.trial.estimator))
    if fresh and _equals_a_fit_to_all_rows(scored, fresh, rows):
        return _leak("It makes the same predictions as a new copy that is fitted to all of them.", start, rescored)
    if most >= MAX_ERROR_RATIO * honest or honest < MIN_ERROR:
        return CheckResult(remark="It is not clearly ahead of models that learn from these rows alone.")
    known = "A trained part of it survives cloning" if fresh else _prior_knowledge(scored, rows, honest)
    if not known:
        return CheckResult(remark="Nothing shows that it knows the target before it is fitted.")
    evidence = (
        f"{known}, and it explains {percent(1 - errors.mean())} of the target's variance, where models that learn "
        f"from the training folds alone explain {percent(1 - honest)}."
    )
    # A formula that was written by hand knows the target too, but it holds no data and cannot predict noise.
    learned = fresh or honest > MOSTLY_NOISE or _holds_data(estimator)
    if learned and most < _reachable(curves, len(errors)):
        return _leak(f"{evidence} Their learning curves do not get that far with many more rows.", start, rescored)
    afresh = f" Trained on the folds alone, it scores {rescored.text()}." if rescored and rescored.ok else ""
    return CheckResult(
        doubt=f"The model knows the target before it is fitted. {evidence} Other rows or a formula could give that, "
        f"but if it was trained on any of these rows, its score is too high.{afresh}"
    )


def refuse_if_seen(outcome: Outcome) -> None:
    """Raise `InputError` if the model has already seen its test rows. For analyses that run no full audit."""
    if outcome.ok:
        refuse(check(outcome))


def refuse(evidence: CheckResult) -> None:
    if evidence.finding:
        raise InputError(f"{evidence.finding.summary} {_WAY_OUT}")


def _leak(evidence: str, start: Outcome, rescored: Outcome | None) -> CheckResult:
    rescored = rescored or replace(
        start, fits=dict.fromkeys(start.fits, Fit(error="its earlier training cannot be undone"))
    )
    summary = f"The model arrives already trained, and has seen the rows that it is scored on. {evidence}"
    keep = keyword("keep", ["leak"])
    way_out = f"{_WAY_OUT} If it never saw these rows, use {keep}, which also turns off the search for leaking columns."
    return CheckResult(Finding("leak", summary), rescored=rescored, way_out=way_out)


class _ComparedRows:
    """A sample of the rows that a model was tested on, on which all models are compared."""

    def __init__(self, scored: Outcome) -> None:
        self.case, tested = Case.of(scored), np.unique(scored.rows)
        self.rows = tested[sample(scored.problem.target.at(tested), self.case.rng())]
        self.response = Response.of(scored.problem.target, self.rows)

    def predicted(self, outcome: Outcome) -> np.ndarray:
        """The outcome's predictions for these rows, as a matrix."""
        tested, places = np.unique(outcome.rows, return_index=True)
        assert outcome.prediction is not None
        prediction = outcome.prediction.at(places[np.searchsorted(tested, self.rows)])
        if outcome.problem.task == "regression":
            return prediction.values[:, None].astype(float)
        if prediction.probabilities is not None:
            return prediction.probabilities[:, 1:] if self.response.scale == "binary" else prediction.probabilities
        if self.response.scale == "binary":
            return prediction.ranking(1)[:, None]
        return (prediction.values[:, None] == np.arange(len(outcome.problem.target.classes))).astype(float)

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """Each row's squared error, as a share of the target's variance."""
        truth = self.response.centered
        centered = np.nan_to_num(predicted - predicted.mean(axis=0))
        left = truth - centered @ np.linalg.lstsq(centered, truth)[0]
        return np.square(left).sum(axis=1) / max(np.square(truth).sum(axis=1).mean(), 1e-300)

    def error(self, outcome: Outcome) -> float:
        return float(self.errors(self.predicted(outcome)).mean())

    def reference_curves(self) -> list[tuple[float, float]]:
        """For each quick model, its error from a quarter of its training rows and from all of them."""
        splits = grouped_splits(np.arange(len(self.rows)))
        with isolated():
            matrix = design_matrix(self.case.features(self.rows))
            sizes = ([(train[: len(train) // 4], test) for train, test in splits], splits)
            found = [
                [self.errors(each).mean() for each in out_of_fold(matrix, self.response.values, size)] for size in sizes
            ]
        return list(zip(*found, strict=True))


def _outcome(problem: Problem, trial: Trial) -> Outcome:
    return run(problem, [trial], _TITLE)[trial]


def _with_predictions(start: Outcome) -> Outcome:
    """The outcome with predictions. A user's own scorer keeps none, so the model is refitted with the default score."""
    if start.prediction is not None:
        return start
    target = start.problem.target
    return _outcome(replace(start.problem, metric=metric_for(default_scoring(target, False), target)), start.trial)


def _fresh_copy(scored: Outcome, rows: _ComparedRows) -> Outcome | None:
    """The outcome of the same model with its trained parts fitted on each fold, if that can be done."""
    estimator = scored.trial.estimator
    if not trained_parts(estimator):
        return None
    fresh = _outcome(scored.problem, replace(scored.trial, estimator=seeded(unfrozen(estimator), scored.problem.seed)))
    # If the copy predicts exactly the same, its training was not undone.
    return fresh if fresh.ok and not np.array_equal(rows.predicted(fresh), rows.predicted(scored)) else None


def _reachable(curves: list[tuple[float, float]], rows: int) -> float:
    """The least error that training on more rows could reach, by a power law through two points of each curve."""
    quarter, full = np.array(curves).T
    # A curve that has only begun to fall, as with a category of many rare levels, could end anywhere.
    if 1 - full.min() > 3 * max(1 - quarter.min(), CHANCE_ROWS / rows):
        return 0.0
    power_law = full * (full / np.maximum(quarter, 1e-300)) ** STEPS_AHEAD
    # The less signal there is in these rows, the less there is to learn from others.
    share_left = max(1 - MIN_REMOVABLE, MAX_ERROR_RATIO * full.min() ** 2)
    return float(min(power_law.min(), share_left * full.min()))


def _equals_a_fit_to_all_rows(scored: Outcome, fresh: Outcome, rows: _ComparedRows) -> bool:
    everything, estimator = np.arange(scored.problem.rows), fresh.trial.estimator
    whole = replace(scored.problem, folds=(Fold(everything, everything),))
    seen, reseeded = (_outcome(whole, Trial(each)) for each in (estimator, _reseeded(estimator)))
    if not (seen.ok and reseeded.ok and rows.error(seen) < rows.error(fresh)):
        return False
    difference, from_seed, from_seeing = (
        np.square(rows.predicted(each) - rows.predicted(seen)).sum() for each in (scored, reseeded, fresh)
    )
    own_error = rows.error(seen) * np.square(rows.response.centered).sum()
    # Allow for the seed only if its effect is small. Otherwise any two fits would count as the same.
    by_seed = MAX_TIMES_RESEEDED * from_seed if from_seed < from_seeing / 3 else 0.0
    return bool(difference <= max(MAX_DIFFERENCE * min(from_seeing, own_error), by_seed))


def _reseeded(estimator: Estimator) -> Estimator:
    seeds = {name: seed for name, seed in estimator.get_params().items() if name.endswith("random_state")}
    return clone(estimator).set_params(**{name: seed + 1 for name, seed in seeds.items() if isinstance(seed, int)})


def _prior_knowledge(scored: Outcome, rows: _ComparedRows, honest: float) -> str:
    """The evidence, in words, that the model knows the target before it is fitted. Empty if there is none."""
    problem, target = scored.problem, scored.problem.target
    trial = Trial(scored.trial.estimator, rows=max(FEW_ROWS, 3 * len(target.classes)))
    shuffled = replace(problem, target=target.at(rows.case.rng().permutation(problem.rows)))
    # A fit to shuffled targets can point the right way by chance, but seldom on every fold.
    fitted = _outcome(shuffled, trial)
    if fitted.ok and all(_follows_the_target(fitted.on([fold]), problem) for fold in fitted.fits):
        return "Fitted to shuffled targets it still predicts the true ones"
    # A trained part that feeds an untrained one needs the true targets, but only a few of them.
    if _holds_data(trial.estimator) and (few := _outcome(problem, trial)).ok and rows.error(few) < honest:
        return f"It needs only {trial.rows} training rows to beat other models"
    return ""


def _follows_the_target(outcome: Outcome, problem: Problem) -> bool:
    assert outcome.prediction is not None
    truth, target = problem.target.values[outcome.rows], problem.target
    if target.task == "regression":
        truths, fitted = truth[:, None], outcome.prediction.values[:, None]
    else:
        classes = np.unique(truth)
        truths = truth[:, None] == classes
        fitted = np.column_stack([outcome.prediction.ranking(each) for each in classes])
    products = ((truths - truths.mean(axis=0)) * (fitted - fitted.mean(axis=0))).sum(axis=1)
    return bool(products.sum() > 2 * np.linalg.norm(products))


def _holds_data(estimator: Estimator) -> bool:
    try:
        return len(pickled([part for part in parts(estimator) if not is_estimator(part)])) > MAX_SETTING_BYTES
    except Unsendable:
        return True
