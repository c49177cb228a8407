"""The result of a ceiling analysis, and its page."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from trynext.display.blocks import Block, Lead, Page, Section, Table, Text
from trynext.display.charts import Bars, Chart, Rule
from trynext.display.result import Result
from trynext.display.words import count, listing, number
from trynext.problem.stats.estimate import Estimate

# With fewer examples, or groups of them, than this, a bootstrap interval covers clearly less than it claims.
FEW_EXAMPLES = 20


@dataclass(frozen=True, repr=False, eq=False)
class Ceiling(Result):
    """What each stage of a pipeline could add to its score.

    Attributes
    ----------
    table : DataFrame
        A row for each stage with true outputs: its `score`, its `gain` with `low` and `high`, and how many examples
        got `better` and `worse`.
    baseline : float
        The score of the pipeline as it is.
    bottleneck : str or None
        The stage with the largest gain, if any gains.
    close_seconds : list of str
        The stages whose gain these examples cannot tell from the bottleneck's.
    covers : dict
        For a stage, the stages just before it that have no true outputs. Its gain includes theirs.
    gains : DataFrame
        Each stage's gain on each example.
    failures : DataFrame
        The `row`, `stage` and `reason` of each run that raised. Such a run scores `failure_score`.
    examples, groups : int
        How many of each there are.
    """

    table: pd.DataFrame
    baseline: float
    bottleneck: str | None
    close_seconds: list[str]
    covers: dict[str, list[str]]
    gains: pd.DataFrame
    failures: pd.DataFrame
    failure_score: float
    examples: int
    groups: int

    exported = ("examples", "baseline", "bottleneck", "close_seconds", "table", "covers", "failures", "failure_score")

    def page(self) -> Page:
        table = Table(
            self.table.assign(**self.table[["gain", "low", "high"]].map(number, sign="+", beside=self.baseline)),
            "Each row makes that stage perfect, on top of those above it. Low and high bound the gain (90%); "
            "better and worse count the examples whose score changed.",
            limit=len(self.table),
        )
        subtitle = f"{count(self.examples, 'example')} · the pipeline scores {number(self.baseline)}"
        return Page("Ceiling analysis", subtitle, [self._lead(), table, *self._notes(), self._chart(), *self._failed()])

    def _lead(self) -> Lead:
        if self.bottleneck is None:
            return Lead(
                "No bottleneck", f"No stage, made perfect, raises the score above {number(self.baseline)}.", "good"
            )
        row = self.table.set_index("stage").loc[self.bottleneck]
        gain = Estimate(row["gain"], row["low"], row["high"])
        text = f"Making it perfect would gain {gain.signed()}, the most of any stage."
        if self.close_seconds:
            text += f" These examples cannot tell that from the gain of {listing(self.close_seconds)}."
        elif gain.low <= 0:
            text += " These examples cannot tell that from no gain."
        return Lead(
            f"The bottleneck is {self._label(self.bottleneck)}",
            text,
            "note" if self.close_seconds or gain.low <= 0 else "plain",
        )

    def _label(self, stage: str) -> str:
        return listing([*self.covers.get(stage, ()), stage])

    def _notes(self) -> Iterator[Block]:
        for stage, earlier in self.covers.items():
            yield Text(
                f"There are no true outputs for {listing(earlier)}, "
                f"so the gain of {stage} includes what they would add.",
                "note",
            )
        for stage in self.table["stage"][self.table["high"] < 0]:
            yield Text(
                f"The true outputs of {stage} lower the score. Check that they have the form that the stage returns, "
                "and whether a later stage has learned to rely on its mistakes.",
                "warn",
            )
        if self.groups < FEW_EXAMPLES:
            few = count(self.groups, "example" if self.groups == self.examples else "group")
            yield Text(f"With only {few}, the intervals are too narrow.", "warn")

    def _chart(self) -> Chart:
        table = self.table
        starts = table["score"] - table["gain"]
        labels = [self._label(stage) for stage in table["stage"]]
        caption = f"Perfect stages take the score from {number(self.baseline)} to {number(table['score'].iloc[-1])}."
        if self.bottleneck is not None:
            caption += f" The longest step is {self._label(self.bottleneck)}."
        bars = Bars(labels, table["gain"], low=starts + table["low"], high=starts + table["high"], starts=starts)
        return Chart("What each stage could add", caption, [bars, Rule("as it is", x=self.baseline)], x_label="score")

    def _failed(self) -> Iterator[Block]:
        if self.failures.empty:
            return
        by_stage = self.failures.groupby("stage", sort=False).agg(
            examples=("row", "nunique"), first_row=("row", "first"), reason=("reason", "first")
        )
        text = (
            f"{self.failures['row'].nunique():,} of {count(self.examples, 'example')} failed in at least one run. "
            f"A failed run scores {number(self.failure_score)}."
        )
        yield Section(
            "Failures", [Text(text, "warn"), Table(by_stage.reset_index().rename(columns={"first_row": "first row"}))]
        )
