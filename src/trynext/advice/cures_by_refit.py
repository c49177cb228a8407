"""Cures that fit a copy of the user's model: on its old rows reweighted, with the new rows added, or on those alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from trynext.advice.evaluate.fixes.corrections import Correction
from trynext.advice.evaluate.fixes.step import Fix
from trynext.advice.evaluate.fixes.trying import CrossFit, FixAttempt, subset
from trynext.analyses.mismatch import Sample
from trynext.analyses.mismatch.population import importance_weights
from trynext.analyses.mismatch.repairs import Fill, Repair, applied
from trynext.data.frames import Features, stacked, take
from trynext.display.words import count
from trynext.engine.predicting import predict
from trynext.engine.run import run
from trynext.engine.setup import resolve
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.pipelines.routing import takes_weights
from trynext.problem.folds import Fold
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.problem import Compute, Problem

TITLES = {
    "refit_reweighted": "Fit the model again, with its old rows weighted to be like the new ones",
    "refit_with_new_rows": "Fit the model again, with the new rows added",
    "refit_on_new_rows": "Fit the model again, on the new rows alone",
}
# Enough new labels are those that make this share of the gain. These shares of them are tried, on so many folds.
ENOUGH = 0.8
_SHARES = (1 / 16, 1 / 4, 1 / 2)
_CURVE_FOLDS = 2


@dataclass(frozen=True, eq=False)
class Refitted(Correction):
    """Takes the answers of a new fit in place of the model's."""

    kind: str
    fitted: Any = field(repr=False)
    problem: Problem = field(repr=False)

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        if X is None:
            raise InputError("This cure is a new fit of the model. Pass the rows to predict as X.")
        return predict(self.fitted, X, self.problem)


class Refits:
    """Its problem has the training rows and then the later ones. Every fit is judged on the folds of `trial`."""

    def __init__(self, estimator: Any, training: PredictedRows, trial: CrossFit, repairs: Sequence[Repair]) -> None:
        self.trial, self.failures = trial, list[str]()
        old, new = subset(training, np.arange(len(training.rows))), trial.rows
        # A column that the later rows do without must be taken from the training rows too.
        lost = [each for each in repairs if isinstance(each, Fill) and each.only is None]
        self.old = old = replace(old, data=replace(old.data, X=applied(lost, old.data.X)))
        X, values = stacked(old.data.X, take(new.data.X, new.rows)), np.concatenate([old.truth, new.truth])
        target = old.data.target
        labels = np.concatenate([target.labels, target.classes[new.truth] if len(target.classes) else new.truth])
        target = replace(target, values=values, labels=labels.astype(target.labels.dtype))
        self.problem = Problem(
            X=X,
            target=target,
            metric=metric_for(old.data.metric, target, X),
            positions=np.arange(len(values)),
            weights=None if old.data.weights is None else np.concatenate([old.weights, new.weights]),
            seed=old.data.seed,
            compute=Compute(n_jobs=1),
        )
        self.estimator = estimator

    @cached_property
    def _weights(self) -> np.ndarray | None:
        """None if the later rows are like the training rows, or the model takes no weights."""
        ratios = importance_weights(self.old, Sample.of(self.trial.rows)) if takes_weights(self.estimator) else None
        return None if ratios is None else np.concatenate([self.old.weights * ratios, self.trial.rows.weights])

    def _run(self, kind: str, folds: Sequence[Fold], keep: bool = False) -> Outcome:
        """`folds` are places among the later rows."""
        old, problem = np.arange(len(self.old.rows)), self.problem
        if kind == "refit_reweighted":
            problem = replace(problem, weights=self._weights)
            folds = [Fold(np.zeros(0, dtype=int), np.sort(np.concatenate([fold.test for fold in folds])))]
        kept = old[: 0 if kind == "refit_on_new_rows" else None]
        problem = replace(
            problem, folds=tuple(Fold(np.append(kept, len(old) + each.train), len(old) + each.test) for each in folds)
        )
        return next(iter(run(problem, [Trial(resolve(self.estimator, problem), keep=keep)], "Fitting cures").values()))

    def _final(self, kind: str) -> Refitted:
        rows = np.arange(len(self.trial.rows.rows))
        outcome = self._run(kind, [Fold(rows, rows)], keep=True)
        if not outcome.ok:
            raise InputError(f"The model could not be fitted on all of the rows: {outcome.error}")
        return Refitted(kind, outcome.fits[0].fitted, outcome.problem)

    def attempts(self) -> list[FixAttempt]:
        attempts = []
        for kind in list(TITLES)[self._weights is None :]:
            try:
                outcome = self._run(kind, self.trial.folds)
            except InputError as error:
                self.failures.append(f"No copy of the model could be fitted. {error}")
                break
            if outcome.ok and outcome.prediction:
                prediction = outcome.prediction.at(np.argsort(outcome.rows))
                attempts.append(FixAttempt(kind, kind, prediction, cache(partial(self._final, kind)), TITLES[kind]))
            else:
                self.failures.append(f'"{TITLES[kind]}" failed: {outcome.error}')
        return attempts

    def labels_needed(self, steps: Sequence[Fix]) -> tuple[int | None, list[str]]:
        """For the best new fit among the steps, as a number and in words."""
        step = next((each for each in steps if each.kind in TITLES), None)
        if step is None or step.kind == "refit_reweighted":
            return (0, ["Reweighting the old rows needs no new labels."]) if step else (None, [])
        folds, rng = self.trial.folds[-_CURVE_FOLDS:], np.random.default_rng(self.problem.seed)
        orders = [rng.permutation(fold.train) for fold in folds]
        start = np.mean([subset(self.trial.rows, fold.test).measurement.value for fold in folds])
        whole, size = self._run(step.kind, folds), round(np.mean([len(order) for order in orders]))
        for share in _SHARES if whole.ok else ():
            fewer = [
                Fold(np.sort(order[: int(share * len(order)) + 1]), fold.test)
                for order, fold in zip(orders, folds, strict=True)
            ]
            outcome = self._run(step.kind, fewer)
            if outcome.ok and outcome.score - start >= ENOUGH * (whole.score - start) > 0:
                needed = int(share * size) + 1
                return needed, [
                    f"The best new fit makes {ENOUGH:.0%} of its gain with about {count(needed, 'new label')}."
                ]
        return size, [f"The best new fit needs all {count(size, 'new label')} that it had, and more may help."]
