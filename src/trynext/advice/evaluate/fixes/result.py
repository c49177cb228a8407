"""The fixes that were tried, and their part of the report."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from trynext.advice.evaluate.fixes.corrections import Cascade, HandOver, confidence_of, patched
from trynext.advice.evaluate.fixes.step import Fix, steps_table
from trynext.advice.evaluate.fixes.trying import CrossFit, FixAttempt, scored_by
from trynext.analyses.errors.fixable import Alternative
from trynext.display.blocks import Block, Section, StepCard, StepCards, Text
from trynext.display.charts import Chart, Line
from trynext.display.words import percent
from trynext.errors import InputError
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate

SHARES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
# The share that the report gives in words.
QUOTED_SHARE = 0.1
# A quick model does as well as the user's if it leaves at most this much more error, at the interval's worse end.
AS_WELL = 0.05
# Why each kind of fix helps.
_REASONS = {
    "move_threshold": "Your threshold does not weigh the kinds of mistake as your score does.",
    "adjust_priors": "The probabilities are off in a steady way, which a simple formula undoes.",
    "recalibrate": "The predictions are off in a steady way, which a simple formula undoes.",
    "correcting_model": "Your model's errors can be predicted from the columns.",
    "blend": "A quick model does better on some of the rows where yours errs.",
    "blend_versions": "The two versions err on different rows.",
}


@dataclass(frozen=True)
class QuickModel:
    """The better of trynext's quick models. `difference` is its score less that of the evaluated model."""

    model: str
    score: Estimate | None
    difference: Estimate
    does_as_well: bool
    fitted_on: str

    def __str__(self) -> str:
        found = (
            f"A quick {self.model} model, fitted on {self.fitted_on}, scores {self.difference.signed()} against yours"
        )
        if self.difference.low > 0:
            return f"{found}: it does better."
        return f"{found}: it does as well." if self.does_as_well else f"{found}."


@dataclass(frozen=True, eq=False)
class Fixes:
    """`others` are the quick models' predictions, and `corrected` those of a correcting model that is a step.

    Both are given only if they cover every evaluated row. `notes` say what was not tried.
    """

    trial: CrossFit
    steps: Sequence[Fix] = ()
    ruled_out: Sequence[Fix] = ()
    quick: QuickModel | None = None
    others: Sequence[Alternative] = ()
    corrected: Prediction | None = field(default=None, repr=False)
    second: Prediction | None = field(default=None, repr=False)
    notes: Sequence[str] = ()

    @cached_property
    def _decisions(self) -> PredictedRows | None:
        """A person gives a label, so a score of probabilities gives way to accuracy."""
        judged = self.trial.judged
        metric = judged.data.metric
        if judged.prediction.probabilities is None:
            return None
        return judged if metric.needs == "values" else scored_by(judged, metric_for("accuracy", judged.data.target))

    def hand_over(self, share: float, to: str = "person") -> Fix:
        """The fix that hands this share of the rows, the least sure, to a "person" or to the "second" version."""
        if (rows := self._decisions) is None:
            raise InputError("Only probabilities show which rows a model is least sure of. Evaluate those.")
        other = {"person": Prediction(rows.truth), "second": self.second}.get(to)
        if other is None or not 0 <= share < 1:
            raise InputError('Give a share from 0 to below 1, and to="person" or, with two versions, to="second".')
        rule = (HandOver if to == "person" else Cascade)(float(np.quantile(confidence_of(rows.prediction), share)))
        prediction = patched(rows.prediction, other, rule.handed(rows.prediction))
        return self.trial.fix(FixAttempt("hand_over", to, prediction, lambda: rule), rows)

    @cached_property
    def handover(self) -> pd.DataFrame:
        """The score against the share of rows that is handed over. Rows that tie at the cut are kept."""
        found = []
        if (rows := self._decisions) is not None:
            confidence = confidence_of(rows.prediction)
            for to in ("person", "second")[: 1 if self.second is None else 2]:
                for share in SHARES:
                    fix, below = self.hand_over(share, to), float(np.quantile(confidence, share))
                    gain = fix.gain
                    score = rows.measurement.value + gain.value
                    found.append((to, rows.mean(confidence < below), below, score, gain.value, gain.low, gain.high))
        table = pd.DataFrame(found, columns=["to", "share", "below", "score", "gain", "low", "high"])
        return table.drop_duplicates(["to", "share"], ignore_index=True)

    def sections(self, folded: bool = False) -> list[Block]:
        blocks: list[Block] = []
        if self.steps:
            blocks.append(fix_cards(self.steps))
        elif self.ruled_out:
            blocks.append(Text("No fix that was tried clearly removes a worthwhile share of the error."))
        # A fix that replaces the model with the quick one says the same.
        if self.quick and not any(map(_replaces, self.steps)):
            blocks.append(Text(str(self.quick), "warn" if self.quick.does_as_well else "plain"))
        blocks += [*(Text(note, "note") for note in self.notes), *self._handover_blocks()]
        if self.ruled_out:
            blocks.append(
                Section("Ruled out", [steps_table(self.ruled_out, numbered=False)], report_only=True, folded=True)
            )
        return [Section("Fixes that need no new fit", blocks, report_only=folded, folded=folded)]

    def _handover_blocks(self) -> list[Block]:
        table = self.handover
        if self._decisions is None or not table["gain"].any():
            return []
        metric, start = self._decisions.data.metric, table["score"].iloc[0]
        people = table[table["to"] == "person"]
        quoted = people.loc[(people["share"].iloc[1:] - QUOTED_SHARE).abs().idxmin()]
        caption = (
            f"Handing the least sure {percent(quoted['share'])} of the rows to a person who is always right takes "
            f"{metric.plain_label} from {metric.text(start)} to {metric.text(quoted['score'])}."
        )
        names = {"person": "to a person", "second": "to the other version"}
        lines = []
        for to, curve in table.groupby("to"):
            low, score, high = np.sort(metric.shown(start + curve[["low", "gain", "high"]].to_numpy())).T
            lines.append(Line(100 * curve["share"], score, names[str(to)], low, high))
        about = "Rows are handed over in order of their largest probability, lowest first."
        return [
            Text(caption),
            Chart("Handing over the least sure rows", about, lines, "% of rows handed over", metric.heading),
        ]


def fix_cards(fixes: Sequence[Fix], with_code: bool = True) -> StepCards:
    """Only the first fix's code is worked out, since that may take a fit."""
    first = fixes[0]
    caption = f"Gains are in {first.scoring}, with 90% intervals, and do not add up. Measured on {first.measured_on}."
    if any(each.columns for each in fixes):
        caption += " A correcting model helps only if its columns are known when you predict."
    return StepCards([_card(each, first, with_code and each is first) for each in fixes], caption)


def _replaces(fix: Fix) -> bool:
    return fix.kind == "blend" and fix.title.startswith("Replace")


def _card(fix: Fix, first: Fix, with_code: bool) -> StepCard:
    """Gains in another score than the `first` fix's are not drawn on its scale."""
    score, same_score = fix.score.value if fix.score else 0, fix.scoring == first.scoring
    facts = [] if same_score else [f"this gain is in {fix.scoring}"]
    facts += [f"on the test rows {fix.test_gain.signed(score)}"] if fix.test_gain else []
    idea, _, settings = fix.title.partition(": ")
    reason = "A quick model of these columns does better than yours." if _replaces(fix) else _REASONS.get(fix.kind, "")
    gain, code = astuple(fix.gain) if same_score else None, fix.code if with_code else ""
    return StepCard(idea, reason, settings[:1].upper() + settings[1:], gain, fix.gain.signed(score), facts, code=code)
