"""What each part is worth, as a table and a page."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from scipy.special import ndtri

from trynext.analyses.ablation.covers import Cover, Leave, find_covers, matters
from trynext.analyses.ablation.parts import Part
from trynext.display.blocks import Block, Items, Lead, Page, Table, Text
from trynext.display.charts import Bars, Chart
from trynext.display.result import Result
from trynext.display.words import count, duration, listing, number
from trynext.engine.run import session
from trynext.engine.trial import Outcome
from trynext.problem.stats.estimate import LEVEL, Estimate

_DRAWN = 25
_LISTED = 40
# Timings wander, so the page shows a part's time only if it is this share of the whole, and this many seconds.
_MIN_TIME_SHARE = 0.25
_MIN_SECONDS = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class Ablation(Result):
    """What each part of a model is worth.

    Attributes
    ----------
    score : Estimate
        The score with every part.
    table : DataFrame
        For each `part`: the `loss` without it, from `low` to `high`; the `score` left; and the seconds that it adds.
    covers : DataFrame
        Sets of parts of which any one can go, but not all. Reading this or `spare` takes further fits.
    spare : list
        Parts that can all go together at little or no loss.
    failures : dict
        The reason for each part that the model cannot run without.
    outcomes : dict
        The fits without each part; if `cumulative`, without the earlier parts too.
    """

    whole: Outcome
    outcomes: Mapping[Part, Outcome]
    cumulative: bool
    leave: Leave

    exported = ("score", "scoring", "cumulative", "table", "covers", "spare", "failures")

    @property
    def score(self) -> Estimate:
        """With every part."""
        return self.whole.estimate

    @property
    def scoring(self) -> str:
        return self.whole.problem.metric.name

    @cached_property
    def _pairs(self) -> dict[Part, tuple[Outcome, Outcome]]:
        """The model with and without each part that it can run without, in the order of the table."""
        scored = {part: outcome for part, outcome in self.outcomes.items() if outcome.ok}
        if self.cumulative:
            return dict(zip(scored, zip([self.whole, *scored.values()], scored.values(), strict=False), strict=True))
        return {part: (self.whole, scored[part]) for part in sorted(scored, key=lambda part: scored[part].score)}

    @cached_property
    def table(self) -> pd.DataFrame:
        """Largest loss first, or if `cumulative` in the order of removal. The seconds are what the part adds."""
        rows = []
        for part, (before, after) in self._pairs.items():
            loss = before.over(after).estimate()
            seconds = before.fit_seconds - after.fit_seconds, before.predict_seconds - after.predict_seconds
            rows.append((part.name, loss.value, loss.low, loss.high, after.score, *(max(each, 0) for each in seconds)))
        return pd.DataFrame(rows, columns=["part", "loss", "low", "high", "score", "fit_seconds", "predict_seconds"])

    @cached_property
    def _overlaps(self) -> tuple[list[Cover], list[Part]]:
        """The covers and the spare parts. Computed on first use, as they can take several times the table's fits."""
        with session(self.whole.problem):
            return ([], []) if self.cumulative else find_covers(self.whole, self.outcomes, self.leave)

    @property
    def covers(self) -> pd.DataFrame:
        """Sets of parts of which any one can go, but not all: `parts`, and the `loss`, `low` and `high` of all."""
        rows = [(_names(each.parts), each.loss.value, each.loss.low, each.loss.high) for each in self._overlaps[0]]
        return pd.DataFrame(rows, columns=["parts", "loss", "low", "high"])

    @property
    def spare(self) -> list[Hashable]:
        """Parts that were left out all together, and added little or nothing to the error."""
        return _names(self._overlaps[1])

    @property
    def failures(self) -> dict[Hashable, str]:
        """Parts that the model cannot run without, and why."""
        return {part.name: outcome.error for part, outcome in self.outcomes.items() if outcome.error}

    def _lead(self) -> Lead:
        title, words = "No part clearly helps by itself", [f"With every part the model scores {self.whole.text()}."]
        needed = {part: a.over(b).estimate() for part, (a, b) in self._pairs.items() if matters(a, b, self.whole)}
        if needed:
            top = max(needed, key=lambda part: needed[part].value)
            title = f"Leaving out {top.name} costs most"
            words.append(f"Without that one it loses {needed[top]}{self._doubt(*self._pairs[top])}.")
        elif not self._pairs:
            title = "The model cannot run without any of its parts"
        if harmful := [part for part, (a, b) in self._pairs.items() if matters(b, a, self.whole)]:
            sure = [part for part in harmful if not self._doubt(*self._pairs[part][::-1])]
            names, doubt = _names(sure or harmful), "" if sure else self._doubt(*self._pairs[harmful[0]][::-1])
            words.append(f"It scores better without {'any one of ' * (len(names) > 1)}{listing(names)}{doubt}.")
        return Lead(title, " ".join(words))

    def _doubt(self, better: Outcome, worse: Outcome) -> str:
        """A caveat, unless the loss stays above zero after a Bonferroni correction for the number of parts."""
        loss, tail = better.over(worse).estimate(), (1 - LEVEL) / 2
        sure = loss.value > (loss.value - loss.low) * ndtri(tail / len(self._pairs)) / ndtri(tail)
        return "" if sure else f", which among {len(self._pairs):,} parts may be chance"

    def _advice(self) -> list[Block]:
        blocks: list[Block] = [
            Text(
                f"{listing(_names(each.parts))} cover for each other. Any one can go, but leaving out "
                f"{'both' if len(each.parts) == 2 else 'all of them'} costs {each.loss}.",
                "warn",
            )
            for each in self._overlaps[0]
        ]
        if len(self.spare) > 1:
            shown = listing(self.spare, 10)
            blocks.append(Text(f"{count(len(self.spare), 'part')} can go together at little or no loss: {shown}."))
        return blocks

    def chart(self) -> Chart:
        table = self.table.head(_DRAWN)
        labels, label = [str(name) for name in table["part"]], self.whole.problem.metric.plain_label
        bars = Bars(labels, table["loss"], table["low"], table["high"])
        title = "What each part adds, taken out one after another" if self.cumulative else "What each part adds"
        clear = count(int((table["low"] > 0).sum()), "part")
        caption = f"The 90% interval is above zero for {clear} of the {len(table)} shown."
        change = "rise" if self.whole.problem.metric.is_negated else "loss"
        return Chart(title, caption, [bars], f"{change} in {label} without it")

    def _shown(self) -> pd.DataFrame:
        table, problem = self.table, self.whole.problem
        signed = table[["loss", "low", "high"]].map(number, sign="+", beside=self.whole.score)
        shown: dict[str, Any] = {
            "also without" if self.cumulative else "without": table["part"].astype(str),
            "score": table["score"].map(problem.metric.shown),
            "loss": signed["loss"],
            "90% interval": signed["low"] + " to " + signed["high"],
        }
        for title, column, rows in (("fit", "fit_seconds", 1), ("predict", "predict_seconds", problem.rows)):
            whole = getattr(self.whole, column)
            clear = (table[column] >= _MIN_TIME_SHARE * whole) & (table[column] * rows >= _MIN_SECONDS)
            if clear.any():
                shown[f"{title} time saved"] = (table[column] / whole).map("{:.0%}".format).where(clear, "")
        return pd.DataFrame(shown)

    def page(self) -> Page:
        problem = self.whole.problem
        notes = [*problem.notes, *(f"The model fails without {name}: {why}" for name, why in self.failures.items())]
        caption = f"One fit with every part takes about {duration(self.whole.fit_seconds)}. Times are estimates."
        measured = [self.chart(), Table(self._shown(), caption, limit=_LISTED)] if self._pairs else []
        blocks: list[Any] = [self._lead(), *self._advice(), *measured, Items(notes)]
        return Page("What each part is worth", problem.describe(), blocks)


def _names(parts: Sequence[Part]) -> list[Hashable]:
    return [part.name for part in parts]
