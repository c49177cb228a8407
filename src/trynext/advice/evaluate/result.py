"""The result of `evaluate`, and its page: the verdict and the steps first, then the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trynext.advice.diagnose.answers import ACTIONS, how_good, what_is_wrong, what_to_do
from trynext.advice.evaluate.fixes.result import Fixes, QuickModel
from trynext.advice.evaluate.fixes.step import Fix
from trynext.advice.evaluate.inputs import Inputs
from trynext.advice.evaluate.ladder import CAUSES, Ladder
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.errors.segments import segment_sections
from trynext.analyses.finding import Finding
from trynext.analyses.runs.versions import VersionComparison
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table
from trynext.display.result import Result
from trynext.errors import InputError
from trynext.problem.metrics.scoring import companions
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import Estimate

if TYPE_CHECKING:
    from trynext.analyses.mismatch import Mismatch


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How good a model's predictions are, why they are wrong, and what to try next. Rows are positions in `X`.

    Attributes
    ----------
    score : Estimate
        The score on the rows of `scored_on`: "dev", else "test", else "all".
    verdict, summary : str
        The main cause of the error, such as "high_variance", and its evidence in words.
    gaps : DataFrame
        `gap`, `size`, `low`, `high` and `clear`, for each of `avoidable_bias`, `variance`, `data_mismatch` and
        `dev_overfit` that can be measured.
    unmeasured : dict
        What it would take to measure each of the other gaps.
    split_scores : dict of Estimate
        The score of each split, and human level.
    findings : list of Finding
        Everything that was found, with the verdict's cause.
    errors : ErrorAnalysis
        The slices, words, suspect labels, confusions, calibration and threshold.
    segments : DataFrame
        For each `column` of `by` and each `value`: `rows`, `score`, `low`, `high`, and whether it is clearly `behind`.
    steps, ruled_out : list of Fix
        The fixes that help with no new fit, best first, and those that showed no clear gain.
    handover : DataFrame
        The score against the share of the least sure rows that is handed to a person, or to the other version.
    quick_model : QuickModel or None
        How a quick model of trynext's does on the same rows.
    mismatch : Mismatch or None
        How the `later` rows differ or, without those, what lies behind a clear gap from train-dev to dev.
    versions : VersionComparison or None
        With `against`: the `difference`, the rows `fixed` and `broken`, and the `worse_slices`.
    predictions : Series or DataFrame
        What the model gave for each row, so that a function need not be asked again.
    scores : DataFrame
        The usual scores of the model, and of the `baseline` that gives every row the same answer.
    notes : list of str
        How the predictions were read, and what was set aside.
    """

    inputs: Inputs
    verdict: str
    summary: str
    ladder: Ladder
    findings: Sequence[Finding]
    errors: ErrorAnalysis
    segments: pd.DataFrame
    trivial: PredictedRows
    fixes: Fixes
    mismatch: "Mismatch | None"
    versions: VersionComparison | None

    exported = (
        *("verdict", "summary", "rows", "scored_on", "task", "scoring", "positive", "score", "baseline"),
        *("split_scores", "gaps", "unmeasured", "findings", "steps", "ruled_out", "segments", "scores", "slices"),
        *("errors", "handover", "quick_model", "mismatch", "versions", "notes"),
    )

    @property
    def predicted(self) -> PredictedRows:
        return self.inputs.rows

    @property
    def ids(self) -> np.ndarray | None:
        """The id of each row of `predicted`."""
        return self.inputs.version("").ids

    @property
    def predictions(self) -> pd.Series | pd.DataFrame:
        given = self.inputs.given
        return given.iloc[:, 0] if given.shape[1] == 1 else given

    @property
    def score(self) -> Estimate:
        return self.ladder.score

    @property
    def baseline(self) -> Estimate | None:
        return self.trivial.score

    @property
    def scored_on(self) -> str:
        return self.inputs.scored_on

    @property
    def rows(self) -> int:
        return len(self.predicted.rows)

    @property
    def task(self) -> str:
        return self.predicted.data.task

    @property
    def scoring(self) -> str:
        return self.predicted.data.metric.name

    @property
    def positive(self) -> Any:
        target = self.predicted.data.target
        return None if target.positive is None else target.classes[target.positive]

    @property
    def steps(self) -> Sequence[Fix]:
        return self.fixes.steps

    @property
    def ruled_out(self) -> Sequence[Fix]:
        return self.fixes.ruled_out

    @property
    def handover(self) -> pd.DataFrame:
        return self.fixes.handover

    @property
    def quick_model(self) -> QuickModel | None:
        return self.fixes.quick

    @property
    def gaps(self) -> pd.DataFrame:
        return self.ladder.table

    @property
    def unmeasured(self) -> dict[str, str]:
        return self.ladder.unmeasured

    @property
    def split_scores(self) -> dict[str, Estimate]:
        return self.ladder.scores

    @property
    def slices(self) -> pd.DataFrame:
        return self.errors.slices

    @property
    def notes(self) -> list[str]:
        return self.inputs.notes

    @cached_property
    def scores(self) -> pd.DataFrame:
        rows = self.predicted
        has = {"values": True, "ranking": rows.beliefs is not None}
        has["probabilities"] = rows.prediction.probabilities is not None
        table = []
        for metric in companions(rows.data.target):
            if has[metric.needs]:
                scores = (metric.rate(rows.truth, each.prediction, rows.weights) for each in (self.trivial, rows))
                table.append([metric.plain_label, *map(metric.shown, scores)])
        return pd.DataFrame(table, columns=["score", "baseline", "your model"])

    def rows_needed(self, gain: float) -> int:
        """About how many dev rows it takes to see this gain over this model, four times in five.

        It assumes that the two models' errors on the same rows have a correlation of 0.5.
        """
        if not gain > 0:
            raise InputError(f"The gain must be above zero, not {gain}.")
        return self.ladder.rows_needed(gain)

    def page(self) -> Page:
        data, mismatch = self.predicted.data, self.mismatch
        others = [
            each.summary
            for each in self.findings
            if each.summary not in self.summary and each.kind not in ("drift", "weak_slice", "weak_segment")
        ]
        where = f"on these {self.rows:,} rows" if self.scored_on == "all" else f"on the {self.scored_on} rows"
        remedy = next((cause.remedy for cause in CAUSES.values() if cause.remedy in self.summary), "")
        scores = Table(self.scores, "The baseline gives every row the same answer.")
        # The first answer has the score, and the third has the remedy.
        evidence = self.summary.removeprefix(f"The model scores {data.metric.text(self.score)}. ")
        faults = [what_is_wrong(self.verdict, evidence.replace(f" {remedy}", "") if remedy else evidence)]
        if mismatch and self._only_later_rows_show_a_fault:
            faults, others = [mismatch.lead("What is wrong?")], [f"On the earlier rows: {evidence}", *others]
        elif mismatch and mismatch.summary != self.summary:
            faults.append(mismatch.lead("What changed?"))
        cure = self._cure(remedy)
        blocks: list[Block] = [
            how_good(data, self.score, self.baseline, where),
            *faults,
            cure or self._what_to_do(remedy),
            *(mismatch.sections()[1:] if mismatch else []),
            *(self.versions.sections() if self.versions else []),
            *self.fixes.sections(folded=bool(cure)),
            self.ladder.section(aside=bool(mismatch and not self.ladder.gaps)),
            *segment_sections(self.segments),
            *self.errors.sections(),
            Section("Also found", [Items(others)]),
            Section("Other scores", [scores], report_only=True, folded=True),
            Section("Notes", [Items(self.notes)]),
        ]
        return Page(f"Evaluation of {self.inputs.source.name}", data.describe(), blocks)

    @property
    def _only_later_rows_show_a_fault(self) -> bool:
        return bool(self.mismatch and self.mismatch.causes) and self.verdict in ("healthy", "inconclusive")

    def _cure(self, remedy: str) -> Lead | None:
        """What to do about a change in the rows, where that comes before any fix for the earlier ones."""
        if self.mismatch is None:
            return None
        if repair := self.mismatch.untried_repair:
            return what_to_do(repair, "Then predict again, and evaluate those predictions.")
        if self.mismatch.steps and (self.verdict == "data_mismatch" or self._only_later_rows_show_a_fault):
            return what_to_do(self.mismatch.steps[0].title, "That is the first cure below.", remedy)
        return None

    def _what_to_do(self, remedy: str) -> Lead:
        verdict = "data_mismatch" if self._only_later_rows_show_a_fault else self.verdict
        if self.steps and not remedy and verdict in ("healthy", "inconclusive", "high_bias", "wrong_objective"):
            idea = self.steps[0].title.partition(": ")[0]
            return what_to_do(idea, "That is the first of the fixes below.")
        meanwhile = "The fixes below help meanwhile." if self.steps else ""
        return what_to_do(ACTIONS.get(verdict, "Close the leak first"), remedy, meanwhile)
