"""The batch to label, and its page."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from trynext.advice.label_next.replay import Replay
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.result import Result
from trynext.display.words import count
from trynext.engine.trial import Outcome
from trynext.problem.stats.estimate import Estimate

Strategy: TypeAlias = Literal["margin", "disagreement", "random"]
_WORDS = {
    "margin": "where the model is least sure of the class",
    "disagreement": "where copies of the model disagree most",
    "random": "drawn at random",
}


@dataclass(frozen=True, eq=False, repr=False)
class LabelBatch(Result):
    """The rows to label next.

    Attributes
    ----------
    rows : array of int
        Positions in the pool, or in `X` if no pool was given. The most useful come first.
    strategy : {"margin", "disagreement", "random"}
        How they were chosen.
    gain : Estimate
        The forecast gain in score from labelling them all.
    random_gain : Estimate
        The same for as many random rows.
    lead : Estimate or None
        How far choosing by the model was ahead of random rows in the replay. None if it could not be replayed.
    score : Estimate
        The model's score today, on the folds.
    table : DataFrame
        `row` and `chosen_by` for each row.
    """

    exported = ("rows", "strategy", "gain", "random_gain", "lead", "score", "scoring", "summary", "table", "notes")

    rows: np.ndarray
    at_random: np.ndarray
    strategy: Strategy
    gain: Estimate
    random_gain: Estimate
    start: Outcome
    replay: Replay | None
    pool_size: int
    notes: tuple[str, ...]

    @property
    def lead(self) -> Estimate | None:
        return self.replay.lead.estimate() if self.replay else None

    @property
    def score(self) -> Estimate:
        return self.start.estimate

    @property
    def scoring(self) -> str:
        return self.start.problem.metric.name

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"row": self.rows, "chosen_by": np.where(self.at_random, "random", self.strategy)})

    @property
    def summary(self) -> str:
        start, drawn = self.start, 0 if self.strategy == "random" else int(self.at_random.sum())
        how = f"{len(self.rows) - drawn:,} {_WORDS[self.strategy]}, and {drawn:,} at random" if drawn else None
        return (
            f"Label {count(len(self.rows), 'row')} of {self.pool_size:,}: {how or _WORDS[self.strategy]}. That is "
            f"forecast to change {start.problem.metric.plain_label} by {start.change_text(self.gain)}, from "
            f"{start.text(start.score)}.{' One batch of this size may show no gain.' * (self.gain.low <= 0)}"
        )

    def page(self) -> Page:
        what, _, how = self.summary.partition(": ")
        blocks: list[Block] = [Lead(f"{what}:", how)]
        if self.replay:
            blocks.append(Section("Replayed on your labelled rows", self._replayed(self.replay)))
        table = self.table.rename(columns={"chosen_by": "chosen by"})
        blocks.append(Section("The batch", [Table(table, "Rows count from 0.", {"row": "d"}, 10, 5)]))
        notes = list(self.notes)
        if self.strategy != "random":
            notes.append("Chosen rows are harder than most. Train on them, but score the model on random rows.")
        blocks += [Section("Notes", [Items(notes)])] if notes else []
        return Page("What to label next", self.start.problem.describe(), blocks)

    def _replayed(self, replay: Replay) -> list[Block]:
        start, lead = self.start, replay.lead.estimate()
        name = by_model(start.problem.task)
        scores = [(name, start.text(replay.chosen.value)), ("random", start.text(replay.random.value))]
        if lead.low > 0 or lead.high < 0:
            verdict = f"{name.capitalize()} clearly {'wins' if lead.low > 0 else 'loses'}."
        elif self.strategy == "random":
            verdict = "That could be chance. Random rows are the safer choice, and can also serve as test rows."
        else:
            verdict = "That could be chance. Margin is used, since it more often helps than hurts."
        label = start.problem.metric.plain_label
        caption = (
            f"In each fold, {count(replay.added, 'row')} were added to {replay.start:,}, with their labels hidden."
        )
        if name == "margin":
            caption += " Margin picks the rows whose class is least sure."
        return [
            Table(pd.DataFrame(scores, columns=["rows chosen by", label]), caption),
            Text(f"Against random rows, {name} changes {label} by {start.change_text(lead)}. {verdict}"),
        ]


def by_model(task: str) -> Strategy:
    """The strategy that is tried against random rows."""
    return "margin" if task == "classification" else "disagreement"
