"""What an error analysis found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from trynext.analyses.errors.calibration import Calibration
from trynext.analyses.errors.labels import Labels, check_labels, no_labels
from trynext.analyses.errors.mistakes import confused_pairs
from trynext.analyses.errors.outliers import trimmed_gains
from trynext.analyses.errors.page import error_page, error_sections
from trynext.analyses.errors.skew import Tradeoff
from trynext.analyses.errors.slices import Slice, slice_table
from trynext.analyses.errors.tested import Tested
from trynext.analyses.errors.thresholds import with_threshold
from trynext.analyses.errors.witnesses import with_second_opinions
from trynext.analyses.finding import Finding
from trynext.display.blocks import Block, Page
from trynext.display.result import Result
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.models.structure import Estimator
from trynext.problem.estimate import Estimate
from trynext.problem.problem import Problem


@dataclass(frozen=True, repr=False, eq=False)
class ErrorAnalysis(Result):
    """Where a model's out-of-fold errors are. Row numbers are positions in `X`. What is absent is empty or None.

    With `may_fit`, the parts that need further fits make them when first read: the second opinions on the labels, and
    the model without its outliers.
    """

    exported = (
        *("rows", "task", "score", "findings", "slices", "suspect_labels", "worst_rows", "confused_pairs", "words"),
        *("threshold", "tradeoff", "calibration", "outliers", "without_outliers"),
    )

    outcome: Outcome
    checks: Sequence[Finding | None]
    worst_rows: pd.DataFrame
    outliers: pd.DataFrame
    tested: Tested | None = None
    found: Sequence[Slice] = ()
    confusion: pd.DataFrame | None = None
    calibration: Calibration | None = None
    tradeoff: Tradeoff | None = None
    words: pd.DataFrame = field(default_factory=pd.DataFrame)
    witnesses: Sequence[Outcome] = ()
    may_fit: bool = False

    @property
    def problem(self) -> Problem:
        return self.outcome.problem

    @property
    def score(self) -> Estimate | None:
        return self.outcome.estimate if self.outcome.ok else None

    @cached_property
    def _labels(self) -> Labels:
        if self.tested is None or self.task != "classification":
            return no_labels()
        if self.may_fit:
            return with_second_opinions(self.tested)
        return check_labels(self.tested, self.witnesses)

    @property
    def suspect_labels(self) -> pd.DataFrame:
        return self._labels.suspects

    @property
    def findings(self) -> list[Finding]:
        return list(filter(None, [self._labels.finding, *self.checks]))

    @cached_property
    def without_outliers(self) -> pd.DataFrame:
        return trimmed_gains(self.outcome) if self.may_fit else pd.DataFrame()

    @property
    def rows(self) -> int:
        return self.problem.rows

    @property
    def task(self) -> str:
        return self.problem.task

    @cached_property
    def slices(self) -> pd.DataFrame:
        """`rows` counts a slice's rows, `error` is their mean error, and `share` is their part of all the error."""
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
