"""The patterns that a model misses, as a table and as a section of the report."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

import pandas as pd

from trynext.display.blocks import Block, Items, Section, Text
from trynext.display.charts import Chart
from trynext.display.words import number, percent
from trynext.problem.stats.estimate import Estimate

Pattern: TypeAlias = Literal["curve", "interaction", "unused"]


@dataclass(frozen=True, eq=False)
class Piece:
    """One pattern. `share` is its `gain` over the gap to the better model, and at most 1."""

    columns: tuple[Any, ...]
    pattern: Pattern
    gain: Estimate
    share: float
    words: str
    chart: Chart

    @property
    def summary(self) -> str:
        return f"{self.words}: {percent(self.share)} of the gap."


@dataclass(frozen=True, eq=False)
class Missed:
    """`gap` is how far `rival` is ahead of the user's model, in the score that `scoring` names."""

    pieces: Sequence[Piece] = ()
    rival: str = ""
    gap: float = 0.0
    scoring: str = ""

    def table(self) -> pd.DataFrame:
        rows = [
            (list(each.columns), each.pattern, *astuple(each.gain), each.share, each.summary) for each in self.pieces
        ]
        return pd.DataFrame(rows, columns=["columns", "pattern", "gain", "low", "high", "share", "summary"])

    def sections(self) -> list[Block]:
        if not self.pieces:
            return []
        opening = f"A better model ({self.rival}) is {number(self.gap)} ahead of yours in {self.scoring}."
        note = "Each share was measured by correcting your model's held-out predictions, one pattern after another."
        if sum(each.share for each in self.pieces) > 1:
            note += " Together they gain more than that model does."
        blocks: list[Block] = [Text(opening), Items([each.summary for each in self.pieces]), Text(note, "note")]
        return [Section("What your model misses", [*blocks, *(each.chart for each in self.pieces)])]
