"""Error analysis of a model that trynext can fit.

`ErrorAnalysis` and its parts read only `PredictedRows`. This module, `OutOfFold`, `references` and `trimming` are
the layer above them, which adds what takes a fit.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from trynext.analyses.audit import refuse_if_seen
from trynext.analyses.errors.labels import LabelIssues
from trynext.analyses.errors.out_of_fold import OutOfFold, with_threshold
from trynext.analyses.errors.outliers import Outliers, find_outliers
from trynext.analyses.errors.references import References, alternatives_to
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.errors.skew import skewed_classes
from trynext.analyses.errors.slices import Slice, fixable_first
from trynext.analyses.errors.trimming import minds_outliers, trimmed_gains
from trynext.analyses.finding import Finding
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.engine.record import record
from trynext.engine.run import required, run
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator
from trynext.problem.folds import FOLDS
from trynext.problem.options import Options
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import Estimate

__all__ = ["ErrorAnalysis", "ModelErrorAnalysis", "analyze", "error_analysis"]


class ModelErrorAnalysis(ErrorAnalysis):
    """An `ErrorAnalysis` of a model's out-of-fold predictions, with its attributes and one more, `thresholded`.

    Reading `slices`, `suspect_labels` or `findings` can fit small reference models, and reading `without_outliers`
    refits the model.
    """

    def __init__(self, outcome: Outcome, rivals: Sequence[Outcome] = (), *, trim: bool = False) -> None:
        super().__init__(OutOfFold.of(outcome) or outcome.problem)
        self.outcome, self.problem, self._model = outcome, outcome.problem, outcome.trial.estimator
        self._references, self._trim = References(outcome.problem, rivals), trim

    @property
    def score(self) -> Estimate | None:
        return self.outcome.estimate if self.outcome.ok else None

    @property
    def thresholded(self) -> Estimator:
        """The model, unfitted, deciding at `threshold`. None where there is no threshold."""
        if self.threshold is None or forecasts(self._model):
            return None
        return with_threshold(self._model, self.problem.target, self.threshold)

    @cached_property
    def without_outliers(self) -> pd.DataFrame:
        return trimmed_gains(self.outcome) if self._trim else pd.DataFrame()

    @cached_property
    def _outliers(self) -> Outliers:
        return find_outliers(self.problem, self.predicted, minds_outliers(self._model))

    def _judged(self, predicted: PredictedRows, slices: Sequence[Slice]) -> list[Slice]:
        compared = self._references.compared(predicted)
        others = alternatives_to(predicted.at(compared), self._references.for_slices, self._model)
        return fixable_first(predicted, slices, others, compared)

    def _check_labels(self, predicted: PredictedRows) -> LabelIssues:
        return self._references.labels(predicted)

    def _skewed_classes(self) -> Finding | None:
        # A class that is too small for the folds makes them fewer, so their number alone would hide it.
        folds = FOLDS if self.problem.own_folds else max(len(self.problem.folds), FOLDS)
        return skewed_classes(self.problem, self.predicted, folds)


@with_shared_parameters
def error_analysis(model: Model, X: Features, y: Any, **options: Unpack[Options]) -> ModelErrorAnalysis:
    """Find the slices, rows and labels behind a model's out-of-fold errors, and the threshold that suits the score.

    Returns
    -------
    ModelErrorAnalysis
        Its `slices`, `suspect_labels`, `worst_rows`, `calibration`, `threshold` and `findings`, among others. Each
        is worked out when first read, which can take further fits.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> errors = error_analysis("linear", X, y, n_jobs=1)
    >>> sorted(errors.confused_pairs.loc[0, ["given", "predicted"]].astype(int).tolist())
    [1, 2]
    """
    estimator, problem = set_up(model, X, y, **options)
    trial = Trial(estimator)
    outcome = required(run(problem, [trial], "Scoring the model")[trial])
    refuse_if_seen(outcome)
    record("error-analysis", outcome)
    return ModelErrorAnalysis(outcome, trim=True)


def analyze(outcome: Outcome, *rivals: Outcome) -> ModelErrorAnalysis:
    """Analyze a trial that has run. `rivals` are other models on some or all of its folds, best first."""
    return ModelErrorAnalysis(outcome, rivals)
