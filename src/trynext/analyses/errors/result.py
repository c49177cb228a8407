"""What an error analysis found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from trynext.analyses.errors.calibration import Calibration, calibration_of, miscalibrated
from trynext.analyses.errors.fixable import alternatives_to
from trynext.analyses.errors.labels import Labels, no_labels
from trynext.analyses.errors.mistakes import confused_pairs, confusion_matrix, worst_rows
from trynext.analyses.errors.outliers import Outliers, find_outliers, trimmed_gains
from trynext.analyses.errors.page import error_page, error_sections
from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.errors.references import References
from trynext.analyses.errors.skew import Tradeoff, skewed_classes, tradeoff_of
from trynext.analyses.errors.slice_features import kinds_of
from trynext.analyses.errors.slices import Slice, find_slices, fixable_first, slice_table, weak_slice
from trynext.analyses.errors.texts import Texts, common_words
from trynext.analyses.errors.thresholds import with_threshold
from trynext.analyses.finding import Finding
from trynext.data.schema import Kind
from trynext.display.blocks import Block, Page
from trynext.display.result import Result
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class ErrorAnalysis(Result):
    """Where a model's out-of-fold errors are. Row numbers are positions in `X`. What is absent is empty or None.

    Each part is worked out when first read. That can take further fits, where they are allowed: of the reference
    models, and of the model without its outliers. `rivals` are other models' outcomes on the same folds.
    """

    exported = (
        *("rows", "task", "score", "findings", "slices", "suspect_labels", "worst_rows", "confused_pairs", "words"),
        *("threshold", "tradeoff", "calibration", "outliers", "without_outliers", "label_error_share"),
    )

    outcome: Outcome
    rivals: Sequence[Outcome] = ()
    fit_references: bool = False
    fit_without_outliers: bool = False

    @property
    def problem(self) -> Problem:
        return self.outcome.problem

    @property
    def score(self) -> Estimate | None:
        return self.outcome.estimate if self.outcome.ok else None

    @cached_property
    def tested(self) -> OutOfFold | None:
        return OutOfFold.of(self.outcome)

    @cached_property
    def _kinds(self) -> dict[Any, Kind]:
        return kinds_of(self.problem, self.outcome.trial)

    @cached_property
    def _texts(self) -> list[Texts]:
        if self.tested is None or (frame := self.problem.frame) is None:
            return []
        return [Texts.of(frame[name].take(self.tested.rows)) for name, kind in self._kinds.items() if kind == "text"]

    @cached_property
    def _references(self) -> References:
        return References(self.problem, self.rivals, self.fit_references)

    @cached_property
    def found(self) -> list[Slice]:
        """The slices, fixable ones first."""
        if self.tested is None or not (slices := find_slices(self.tested, self._kinds, self._texts)):
            return []
        others = dict.fromkeys([*self._references.outcomes, *self.rivals])
        return fixable_first(
            self.tested, slices, list(alternatives_to(self.tested, self.outcome.trial.estimator, others))
        )

    @property
    def hard_slices(self) -> list[Slice]:
        """The slices on which other models were tried and none does clearly better, largest share of error first."""
        return sorted((each for each in self.found if each.fixable is False), key=lambda each: -each.share)

    @cached_property
    def worst_rows(self) -> pd.DataFrame:
        return worst_rows(self.tested, self._texts)

    @cached_property
    def words(self) -> pd.DataFrame:
        return common_words(self.tested, self._texts) if self.tested else pd.DataFrame()

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        return confusion_matrix(self.tested) if self.tested and self.task == "classification" else None

    @cached_property
    def calibration(self) -> Calibration | None:
        return calibration_of(self.tested) if self.tested else None

    @cached_property
    def tradeoff(self) -> Tradeoff | None:
        return tradeoff_of(self.tested) if self.tested else None

    @cached_property
    def _outliers(self) -> Outliers:
        return find_outliers(self.problem, self.outcome.trial.estimator, self.tested)

    @property
    def outliers(self) -> pd.DataFrame:
        return self._outliers.table

    @cached_property
    def _labels(self) -> Labels:
        if self.tested is None or self.task != "classification":
            return no_labels()
        return self._references.labels(self.tested)

    @property
    def suspect_labels(self) -> pd.DataFrame:
        return self._labels.suspects

    @property
    def label_error_share(self) -> float | None:
        """The estimated share of the model's error that wrong labels cause. None where it could not be measured."""
        return self._labels.error_share

    @cached_property
    def findings(self) -> list[Finding]:
        found = [skewed_classes(self.problem, self.tested), self._outliers.finding]
        if tested := self.tested:
            found = [weak_slice(tested, self.found), *found, miscalibrated(tested, self.calibration)]
        return list(filter(None, [self._labels.finding, *found]))

    @cached_property
    def without_outliers(self) -> pd.DataFrame:
        return trimmed_gains(self.outcome) if self.fit_without_outliers else pd.DataFrame()

    @property
    def rows(self) -> int:
        return self.problem.rows

    @property
    def task(self) -> str:
        return self.problem.task

    @cached_property
    def slices(self) -> pd.DataFrame:
        """`rows` counts a slice's rows, `error` is their mean error, and `share` is their part of all the error.

        `fixable` is True where another model or a recalibration, named in `fixed_by`, clearly does better and removes
        the share `gain` of the slice's loss. It is False where none does, and missing if no other model finished.
        """
        return slice_table(self.found)

    def rows_in(self, rank: int = 0) -> list[int]:
        """The rows of the slice at this place in `slices`."""
        inside = self.found[rank].inside
        return [] if self.tested is None else self.tested.positions[inside].tolist()

    @cached_property
    def confused_pairs(self) -> pd.DataFrame:
        return confused_pairs(self.confusion)

    @property
    def threshold(self) -> float | None:
        """Flag a row as positive from this probability, or margin, upward."""
        return None if self.tradeoff is None else self.tradeoff.threshold

    @property
    def thresholded(self) -> Estimator:
        """The model, unfitted, deciding at `threshold`. None where there is no threshold."""
        if self.tested is None or self.threshold is None or forecasts(self.outcome.trial.estimator):
            return None
        return with_threshold(self.outcome.trial.estimator, self.problem.target, self.threshold)

    def sections(self) -> list[Block]:
        """This analysis as a part of a larger report."""
        return error_sections(self)

    def page(self) -> Page:
        return error_page(self)
