"""The result of an error analysis. It reads predictions, and fits no model of the user's."""

from trynext.analyses.errors.page import error_page, error_sections
from trynext.analyses.errors.parts import ErrorParts
from trynext.display.blocks import Block, Page
from trynext.display.result import Result


class ErrorAnalysis(ErrorParts, Result):
    """Where a model's errors are. Row numbers are positions in `X`. What does not apply is empty or None.

    Attributes
    ----------
    score : Estimate or None
        The model's score, with its 90% interval.
    findings : list of Finding
        Label noise, a weak slice, skewed classes, outliers or miscalibration, each with its figures.
    slices : DataFrame
        Up to five rules whose rows hold more than their share of the error. `rows_in(0)` lists the rows of the first.
    suspect_labels : DataFrame
        `row`, `given`, `suggested`, and `confidence`, the estimated probability that the label is wrong.
    label_error_share : float or None
        The estimated share of the error that wrong labels cause.
    worst_rows : DataFrame
        The 100 largest errors.
    confusion, confused_pairs : DataFrame
        The confusion matrix, and its mistakes by count.
    words : DataFrame
        The words that misread texts have in common.
    calibration : Calibration or None
        Predicted probabilities against observed rates.
    totals : Totals or None
        For a count or an amount: the `predicted` and `actual` sums, their `ratio`, and the same by `bands`.
    coverage : Estimate or None
        For a quantile: the share of the targets at or below their predictions.
    threshold, tradeoff
        For two classes, the best threshold for the score, and precision against recall.
    outliers, without_outliers : DataFrame
        The values beyond each column's fences, and the gain of training without their rows.
    """

    exported = (
        *("rows", "task", "score", "findings", "slices", "suspect_labels", "worst_rows", "confused_pairs", "words"),
        *("threshold", "tradeoff", "calibration", "outliers", "without_outliers", "label_error_share"),
        *("totals", "coverage"),
    )

    def sections(self) -> list[Block]:
        """This analysis as a part of a larger report."""
        return error_sections(self)

    def page(self) -> Page:
        return error_page(self)
