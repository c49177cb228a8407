"""The patterns that a model misses, as a table and as a section of the report."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

import pandas as pd

from trynext.display.blocks import Block, Items, Section, Text
from trynext.display.charts import Chart
from trynext.display.words import listing, percent
from trynext.problem.stats.estimate import Estimate

Pattern: TypeAlias = Literal["curve", "interaction", "unused"]


@dataclass(frozen=True, eq=False)
class Piece:
    """One pattern. `share` is its `gain` over the gap to the better model, and at most 1."""

    columns: tuple[Any, ...]
    pattern: Pattern
    gain: Estimate
    share: float
    claim: str
    effect: str
    chart: Chart

    @property
    def summary(self) -> str:
        return f"{self.claim}. {self.effect}: {percent(self.share)} of the gap."

    @property
    def name(self) -> str:
        """What is missed, in a few words."""
        columns = listing(f'"{name}"' for name in self.columns)
        if self.pattern == "interaction":
            return f"how {columns} act together"
        return f"a curve in {columns}" if self.pattern == "curve" else f"what {columns} says"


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
        opening = f"The gap is that to a better model ({self.rival}). Each share is after those above it."
        more = "Together they gain more than that model does." * (sum(each.share for each in self.pieces) > 1)
        claims = Items([f"{each.claim} ({percent(each.share)} of the gap)." for each in self.pieces])
        blocks: list[Block] = [claims, Text(f"{opening} {more}".strip(), "note")]
        return [Section("What your model misses", [*blocks, *(each.chart for each in self.pieces)])]
