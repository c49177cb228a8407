"""Ng's ladder of scores, from human level down to the test rows. Each gap between two of them has its own cause."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from scipy.special import ndtri

from trynext.analyses.finding import Finding, FindingKind
from trynext.display.blocks import Block, Items, Section, Table, Text
from trynext.display.charts import Bars, Chart
from trynext.display.words import count, listing, number
from trynext.keywords import keyword
from trynext.problem.dataset import MIN_ROWS
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import LEVEL, Estimate

HUMAN = "human level"
# A gap matters from this share of the model's error.
MATERIAL = 0.10
# The half-width of an interval, in standard errors.
_Z = float(ndtri((1 + LEVEL) / 2))
# A gap is clear from this many standard errors, so that chance makes one of the four clear in under 5% of ladders.
_CLEAR_Z = float(ndtri(1 - 0.04 / 4))
# The rows needed are for this chance of seeing a gain that is there.
_POWER = 0.8
_CAPTION = (
    "Each gap is how much worse a line is than the one above. It is clear if it is beyond chance and at least a tenth "
    "of the error."
)
_SHARES_OF_ERROR = (0.05, 0.1, 0.25)


@dataclass(frozen=True)
class Cause:
    """`meaning` and `remedy` are for a clear gap, and `needs` is what it takes to measure one."""

    verdict: FindingKind
    meaning: str
    remedy: str
    needs: str


CAUSES = {
    "avoidable_bias": Cause(
        "high_bias",
        "The model does not fit even the rows that it was trained on.",
        "Use a larger model, train for longer, regularize less, or add features. More rows will not close this gap.",
        "the score that people or the best known system reach, and predictions for some training rows",
    ),
    "variance": Cause(
        "high_variance",
        "The model does not carry what it learned over to new rows.",
        "Add or augment training rows, regularize more, or stop training earlier.",
        "predictions for some training rows and for dev rows",
    ),
    "data_mismatch": Cause(
        "data_mismatch",
        "The model does well on new rows like its training rows, but the rows that matter are not like those.",
        "Repair any column that is broken in them, or else collect or synthesize training rows that are like them.",
        "dev rows and a train-dev split: rows set aside from the training data, which the model never trained on",
    ),
    "dev_overfit": Cause(
        "dev_overfit",
        "Choices were fitted to the dev rows, or the test rows come from elsewhere.",
        "Get a fresh and larger dev set, drawn as the test rows are, and trust the test score until then.",
        "dev rows and a test split, drawn in the same way, that took no part in any choice",
    ),
}


@dataclass(frozen=True)
class Gap:
    """How far the score falls from the rung `above` to the rung `below`."""

    name: str
    above: str
    below: str
    size: Estimate


def fall(above: Estimate, below: Estimate) -> Estimate:
    """The difference of two independent scores. Its interval keeps the skew of theirs (Newcombe's method)."""
    size = above.value - below.value
    down = math.hypot(above.value - above.low, below.high - below.value)
    return Estimate(size, size - down, size + math.hypot(above.high - above.value, below.value - below.low))


def is_clear(size: Estimate, error: float) -> bool:
    """Whether a gap is beyond chance, and a material share of this error."""
    return size.value > max((size.value - size.low) * _CLEAR_Z / _Z, MATERIAL * error)


@dataclass(frozen=True, eq=False)
class Ladder:
    """`evaluated` are the rows that the score is on."""

    splits: Mapping[str, PredictedRows]
    human: float | None
    evaluated: PredictedRows

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """The score of each rung that has one, from the top."""
        scores = {} if self.human is None else {HUMAN: Estimate(self.human, self.human, self.human)}
        for name, rows in self.splits.items():
            if len(rows.rows) >= MIN_ROWS and (score := rows.score) and not math.isnan(score.value):
                scores[name] = score
        return scores

    @cached_property
    def score(self) -> Estimate:
        return self.evaluated.data.estimate(self.evaluated.measurement, self.evaluated.rows)

    @property
    def error(self) -> float:
        """How far the evaluated rows' score is from perfect or, where that is not known, from zero."""
        return abs((self.evaluated.data.metric.best or 0) - self.evaluated.measurement.value)

    @cached_property
    def gaps(self) -> list[Gap]:
        # With no dev rows, the test rows stand in for them.
        new = "dev" if "dev" in self.scores else "test"
        rungs = {
            "avoidable_bias": (HUMAN, "train"),
            "variance": ("train", "train-dev" if "train-dev" in self.scores else new),
            "data_mismatch": ("train-dev", new),
            "dev_overfit": ("dev", "test"),
        }
        return [
            Gap(name, above, below, fall(self.scores[above], self.scores[below]))
            for name, (above, below) in rungs.items()
            if above in self.scores and below in self.scores
        ]

    @cached_property
    def clear(self) -> list[Gap]:
        """The clear gaps, largest first."""
        return sorted((gap for gap in self.gaps if is_clear(gap.size, self.error)), key=lambda gap: -gap.size.value)

    @property
    def doubts(self) -> list[str]:
        """The gaps between splits that are material and likely, even if not clear. A healthy model has none."""
        return [
            f"The {gap.below} rows score {gap.size} worse than the {gap.above} rows. More of each would settle it."
            for gap in self.gaps
            if gap.above != HUMAN and gap.size.low > 0 and gap.size.value > MATERIAL * self.error
        ]

    @property
    def table(self) -> pd.DataFrame:
        rows = [(gap.name, gap.size.value, gap.size.low, gap.size.high, gap in self.clear) for gap in self.gaps]
        return pd.DataFrame(rows, columns=["gap", "size", "low", "high", "clear"])

    @property
    def unmeasured(self) -> dict[str, str]:
        """What it would take to measure each of the other gaps."""
        return {name: cause.needs for name, cause in CAUSES.items() if all(gap.name != name for gap in self.gaps)}

    @property
    def findings(self) -> list[Finding]:
        return [Finding(CAUSES[gap.name].verdict, self._summary(gap)) for gap in self.clear]

    def _summary(self, gap: Gap) -> str:
        above, below, cause = self.scores[gap.above].value, self.scores[gap.below].value, CAUSES[gap.name]
        text = self.evaluated.data.metric.text
        start = "at human level" if gap.above == HUMAN else f"on the {gap.above} rows"
        summary = (
            f"The score worsens from {text(above)} {start} to {text(below)} on the {gap.below} rows, a gap of "
            f"{gap.size}. {cause.meaning} {cause.remedy}"
        )
        if gap.name == "variance" and gap.below != "train-dev":
            summary += f" If the {gap.below} rows come from another source, part of this gap may be data mismatch."
        return summary

    def rows_needed(self, gain: float) -> int:
        # If two models' errors correlate at 0.5, their paired difference is as noisy as the score of either.
        noise = (self.score.value - self.score.low) / _Z
        return math.ceil(len(self.evaluated.rows) * ((_Z + ndtri(_POWER)) * noise / gain) ** 2)

    def section(self, aside: bool = False) -> Section:
        blocks: list[Block] = [Table(self._rungs(), _CAPTION), self._chart()] if self.gaps else []
        blocks.append(Items(list(self._limits())))
        needs = [f"{name.replace('_', ' ').capitalize()} takes {needs}." for name, needs in self.unmeasured.items()]
        details: list[Block] = [Items(needs)]
        if gains := [float(f"{share * self.error:.2g}") for share in _SHARES_OF_ERROR if self.error]:
            sizes = listing(
                f"{int(float(f'{self.rows_needed(gain):.2g}')):,} rows for {number(gain)}" for gain in gains
            )
            has = count(len(self.evaluated.rows), "row")
            details.append(Text(f"The score is on {has}. To see a gain takes about {sizes}."))
        blocks.append(Section("What it takes to measure more", details, report_only=True, folded=True))
        return Section("Gaps between the splits", blocks, report_only=aside, folded=aside)

    def _rungs(self) -> pd.DataFrame:
        ending = {gap.below: gap for gap in self.gaps}
        rows = []
        for name, score in self.scores.items():
            size = "" if name == HUMAN else f"{len(self.splits[name].rows):,}"
            gap, shown = ending.get(name), self.evaluated.data.metric.text(score.value if name == HUMAN else score)
            label = "" if gap is None else gap.name.replace("_", " ") + " (clear)" * (gap in self.clear)
            rows.append([name, size, shown, label, str(gap.size) if gap else ""])
        return pd.DataFrame(rows, columns=["", "rows", "score", "gap", "size"])

    def _limits(self) -> Iterator[str]:
        if self.unmeasured:
            gaps = listing(name.replace("_", " ") for name in self.unmeasured)
            splits = listing(name for name in ("train", "train-dev", "dev", "test") if name not in self.scores)
            ways = [f"mark {splits} rows with {keyword('split')}"] * bool(splits)
            ways += [f"give the best known score with {keyword('human')}"] * (self.human is None)
            yield f"These gaps are not measured: {gaps}. For more, {', and '.join(ways)}."
        for name in (name for name in self.splits if name not in self.scores):
            yield f"The {name} rows have no score: they are too few, or all of one class."
        if any(gap.name == "avoidable_bias" and gap.size.high < 0 for gap in self.gaps):
            yield "The model beats human level on its training rows, so that level does not show how much bias is left."

    def _chart(self) -> Chart:
        table = self.table
        labels = [f"{gap.name.replace('_', ' ')} ({gap.above} to {gap.below})" for gap in self.gaps]
        largest = (
            f"The largest clear gap is {self.clear[0].name.replace('_', ' ')}." if self.clear else "No gap is clear."
        )
        return Chart(
            "The size of each gap",
            f"{largest} Whiskers are 90% intervals.",
            [Bars(labels, table["size"], table["low"], table["high"])],
            x_label=f"worsening of {self.evaluated.data.metric.plain_label}",
        )
