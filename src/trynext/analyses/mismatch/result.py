"""The result of comparing earlier and later rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from trynext.analyses.mismatch import page
from trynext.analyses.mismatch.broken import BrokenColumn
from trynext.analyses.mismatch.expected import Expectation
from trynext.analyses.mismatch.repairs import applied
from trynext.analyses.mismatch.rule import ChangedSlice
from trynext.analyses.mismatch.sample import Sample
from trynext.data.frames import Features
from trynext.display.blocks import Block, Lead, Page, Section, Text
from trynext.display.result import Result
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate

Cause: TypeAlias = Literal["none", "broken_column", "covariate_shift", "label_shift", "concept_shift"]
Predict: TypeAlias = Callable[[Features], Prediction]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Mismatch(Result):
    """What changed between two sets of rows, what each change costs, and what cures it.

    Attributes
    ----------
    cause : str
        The costliest of `causes`: "broken_column", "covariate_shift", "label_shift" or "concept_shift"; or "none".
    summary : str
        The answer in a few sentences.
    columns : list
        The columns to blame, most first.
    column_table : DataFrame
        Those and the others that moved: `column`, `cause`, `change`, `moved`, and `cost` with its `low` and `high`.
    earlier_score, later_score : Estimate
        The later one is None without labels. With a few, it is prediction-powered.
    expected_score : Estimate
        The score on the later rows if the rule has not changed.
    drop : Estimate or None
        The fall in score. `clear_drop` is whether it is beyond chance.
    parts : dict of Estimate
        The fall by cause, with "unseen_rows", "memorized" and "unexplained". They add up to `drop`.
    class_shares : DataFrame or None
        For another mix of classes: `class`, `before` and `after`.
    slice : ChangedSlice or None
        For a new rule, where it changed most: `rule`, `columns`, `row_share`, `score` and `score_elsewhere`.
    rule_tested : bool
        Whether enough labelled later rows are like earlier ones to test for a new rule.
    unseen_rows, to_label : array of int
        Positions of later rows: those unlike any earlier row, and those to label to settle whether the rule changed.
    since : Timestamp, float or None
        When the main cause began, if that was after the first later row.
    periods : DataFrame or None
        With `time`: `start`, `later`, `rows`, `score`, `low`, `high` and `expected`.
    steps, ruled_out : list of Fix
        The cures that helped on the later rows, best first, and those that did not.
    labels_needed : int or None
        How many labelled later rows a new fit needs to make most of its gain.
    """

    causes: Sequence[Cause]
    earlier_score: Estimate
    later_score: Estimate | None
    expected_score: Estimate
    drop: Estimate | None
    clear_drop: bool
    parts: Mapping[str, Estimate]
    column_table: pd.DataFrame
    broken: Sequence[BrokenColumn]
    class_shares: pd.DataFrame | None
    slice: ChangedSlice | None
    rule_tested: bool
    unseen_rows: np.ndarray
    unseen_share: float
    since_tick: float | None
    periods: pd.DataFrame | None
    to_label: np.ndarray
    memorized: bool
    notes: Sequence[str]
    names: tuple[str, str]
    earlier: PredictedRows
    later: Sample
    predict: Predict | None
    # The later rows that were analyzed, and a way to score other predictions for them without labels.
    sampled: Sample
    expectation: Expectation
    steps: Sequence[Any] = ()
    ruled_out: Sequence[Any] = ()
    labels_needed: int | None = None
    # Whether the cures were scored against labels drawn from the earlier rule, for want of real ones.
    cures_are_expected: bool = False
    # The cures, as they are shown. They are tried in a layer above this one.
    cure_blocks: Sequence[Block] = ()

    exported = (
        *("cause", "causes", "summary", "columns", "column_table", "earlier_score", "later_score", "expected_score"),
        *("drop", "clear_drop", "parts", "class_shares", "slice", "rule_tested", "unseen_share", "unseen_rows"),
        *("since", "periods", "to_label", "steps", "ruled_out", "labels_needed", "notes"),
    )

    @property
    def cause(self) -> Cause:
        return self.causes[0] if self.causes else "none"

    @property
    def since(self) -> Any:
        time_index = self.earlier.data.time_index
        return None if self.since_tick is None or time_index is None else time_index.shown(self.since_tick)

    @property
    def columns(self) -> list[Any]:
        return self.column_table["column"][self.column_table["cause"].notna()].tolist()

    @property
    def summary(self) -> str:
        return page.summary(self)

    @property
    def explanation(self) -> str:
        """The summary's sentences about the causes alone."""
        return " ".join(page.reasons(self, with_costs=False))

    @property
    def untried_repair(self) -> str:
        """The title of the repair to make first, if there was no model to try it on."""
        return page.untried_repair(self)

    def repair(self, X: Features) -> Features:
        """A copy of `X` with the units and codes of the broken columns put back, to give to the model again."""
        return applied((each.repair for each in self.broken), X)

    def sections(self) -> list[Block]:
        """For the page of a diagnosis or an evaluation."""
        title = "From the {} rows to the {} rows".format(*self.names)
        return [Section(title, [Text(self.summary)]), *page.details(self)]

    def lead(self, question: str = "") -> Lead:
        title = page.TITLES[self.cause] if self.causes or not self.clear_drop else "No change explains the fall"
        return Lead(title, self.summary, "warn" if self.causes or self.clear_drop else "plain", question)

    def page(self) -> Page:
        return Page("What changed", self.earlier.data.describe(), [self.lead(), *page.details(self)])
