"""The parts of an error analysis, each worked out from predictions when it is first read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.errors.calibration import Calibration, calibration_of, miscalibrated
from trynext.analyses.errors.fixable import Alternative
from trynext.analyses.errors.labels import LabelIssues, check_flips, check_labels, no_issues
from trynext.analyses.errors.mistakes import confused_pairs, confusion_matrix, worst_rows
from trynext.analyses.errors.outliers import Outliers, find_outliers
from trynext.analyses.errors.skew import skewed_classes
from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.errors.slices import Slice, find_slices, fixable_first, slice_table, weak_slice
from trynext.analyses.errors.texts import Texts, common_words
from trynext.analyses.errors.thresholds import Tradeoff, tradeoff_of
from trynext.analyses.errors.totals import Totals, biased_total, coverage_of, totals_of
from trynext.analyses.finding import Finding
from trynext.data.schema import Kind
from trynext.problem.dataset import Dataset
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate


class ErrorParts:
    """`others` are other models' names and predictions for the same rows. They help to judge slices and labels.

    `corrected` are the model's own predictions after a fix. They count only where they lessen the doubt about labels.
    A bare `Dataset` stands for a model that makes no predictions: only its classes and outliers are looked at.
    """

    def __init__(
        self, rows: PredictedRows | Dataset, others: Sequence[Alternative] = (), corrected: Prediction | None = None
    ) -> None:
        self.data = rows if isinstance(rows, Dataset) else rows.data
        self.predicted = None if isinstance(rows, Dataset) else rows
        self._others, self._corrected = others, corrected

    @property
    def score(self) -> Estimate | None:
        return self.predicted.score if self.predicted else None

    def _judged(self, predicted: PredictedRows, slices: Sequence[Slice]) -> list[Slice]:
        return fixable_first(predicted, slices, self._others, np.ones(len(predicted.rows), dtype=bool))

    def _check_labels(self, predicted: PredictedRows) -> LabelIssues:
        opinions = [prediction for _, prediction in self._others]
        issues = check_labels(predicted, opinions)
        if len(issues.suspects) and self._corrected:
            again = check_labels(predicted, [*opinions, self._corrected])
            issues = min(issues, again, key=lambda each: (bool(each.finding), len(each.suspects)))
        # A model is confidently wrong in its own blind spot too. With no second opinion, a weak slice explains that.
        if len(issues.suspects) and not self._others and weak_slice(predicted, self.found):
            return no_issues()
        if not issues.finding and (flips := check_flips(predicted)) and not weak_slice(predicted, self.found):
            return flips
        return issues

    def _skewed_classes(self) -> Finding | None:
        return skewed_classes(self.data, self.predicted)

    @cached_property
    def _kinds(self) -> dict[Any, Kind]:
        return kinds_of(self.data)

    @cached_property
    def _texts(self) -> list[Texts]:
        if self.predicted is None or (frame := self.data.frame) is None:
            return []
        return [
            Texts.of(frame[name].take(self.predicted.rows)) for name, kind in self._kinds.items() if kind == Kind.TEXT
        ]

    @cached_property
    def found(self) -> list[Slice]:
        """The slices, fixable ones first."""
        if self.predicted is None or not (slices := find_slices(self.predicted, self._kinds, self._texts)):
            return []
        return self._judged(self.predicted, slices)

    @property
    def hard_slices(self) -> list[Slice]:
        """The slices on which other models were tried and none does clearly better, largest share of error first."""
        return sorted((each for each in self.found if each.fixable is False), key=lambda each: -each.share)

    @cached_property
    def worst_rows(self) -> pd.DataFrame:
        return worst_rows(self.predicted, self._texts)

    def mistakes_among(self, among: np.ndarray) -> pd.DataFrame:
        """As `worst_rows`, of the tested rows that are marked."""
        return worst_rows(self.predicted, self._texts, among)

    @property
    def image_column(self) -> Any:
        """The first column of images, or None."""
        return next((name for name, kind in self._kinds.items() if kind == Kind.IMAGE), None)

    @cached_property
    def words(self) -> pd.DataFrame:
        return common_words(self.predicted, self._texts) if self.predicted else pd.DataFrame()

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        return confusion_matrix(self.predicted) if self.predicted and self.task == "classification" else None

    @cached_property
    def calibration(self) -> Calibration | None:
        return calibration_of(self.predicted) if self.predicted else None

    @cached_property
    def totals(self) -> Totals | None:
        return totals_of(self.predicted) if self.predicted else None

    @property
    def coverage(self) -> Estimate | None:
        return coverage_of(self.predicted) if self.predicted else None

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        return tradeoff_of(self.predicted) if self.predicted else None

    @cached_property
    def _outliers(self) -> Outliers:
        return find_outliers(self.data, self.predicted)

    @property
    def outliers(self) -> pd.DataFrame:
        return self._outliers.table

    @cached_property
    def _labels(self) -> LabelIssues:
        if self.predicted is None or self.task != "classification":
            return no_issues()
        return self._check_labels(self.predicted)

    @property
    def suspect_labels(self) -> pd.DataFrame:
        return self._labels.suspects

    @property
    def label_error_share(self) -> float | None:
        """The estimated share of the model's error that wrong labels cause. None where it could not be measured."""
        return self._labels.error_share

    @cached_property
    def findings(self) -> list[Finding]:
        found = [self._skewed_classes(), self._outliers.finding]
        if predicted := self.predicted:
            found = [weak_slice(predicted, self.found), *found, miscalibrated(predicted, self.calibration)]
            found.append(biased_total(predicted, self.totals))
        return list(filter(None, [self._labels.finding, *found]))

    @cached_property
    def without_outliers(self) -> pd.DataFrame:
        """The gain of training without outliers. Predictions alone cannot show it."""
        return pd.DataFrame()

    @property
    def rows(self) -> int:
        return self.data.rows

    @property
    def task(self) -> str:
        return self.data.task

    @cached_property
    def slices(self) -> pd.DataFrame:
        """`rows` counts a slice's rows, `error` is their mean error, and `share` is their part of all the error.

        `fixable` is True where another model or a recalibration, named in `fixed_by`, clearly does better and removes
        the share `gain` of the slice's loss. It is False where none does, and missing if that is not known.
        """
        return slice_table(self.found)

    def rows_in(self, rank: int = 0) -> list[int]:
        """The rows of the slice at this place in `slices`."""
        inside = self.found[rank].inside
        return [] if self.predicted is None else self.predicted.positions[inside].tolist()

    @cached_property
    def confused_pairs(self) -> pd.DataFrame:
        return confused_pairs(self.confusion)

    @property
    def threshold(self) -> float | None:
        """Flag a row as positive from this probability, or margin, upward."""
        return None if self.tradeoff is None else self.tradeoff.threshold
