"""Chooses the verdict of an evaluation, and words its summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trynext.advice.evaluate.copies import Copies
from trynext.advice.evaluate.fixes.step import Fix
from trynext.advice.evaluate.ladder import CAUSES, MATERIAL, Ladder, fall, is_clear
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.finding import Finding
from trynext.display.words import count
from trynext.keywords import keyword
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate

# A model is healthy if it surely covers all but this share of the way from the baseline to human level.
NEAR_HUMAN = 0.15
# With no human level to go by, it must come this near to a perfect score.
NEAR_PERFECT = 0.05
# Fewer rows than this cannot show that a model has no signal.
MIN_ROWS_FOR_NO_SIGNAL = 100
# The fixes that only rescale the model's output. The others add to what it knows.
_RETUNING = ("move_threshold", "adjust_priors", "recalibrate")


def constant_baseline(rows: PredictedRows) -> PredictedRows:
    """The same rows, each predicted as the commonest class, or else as the mean or the median."""
    size, target = len(rows.rows), rows.data.target
    if target.task == "regression":
        middle = np.median(rows.truth) if rows.data.metric.counts_absolute_error else rows.mean(rows.truth)
        return replace(rows, prediction=Prediction(np.full(size, middle)))
    shares = np.bincount(rows.truth, rows.weights, len(target.classes)) / size
    constant = Prediction(np.full(size, shares.argmax()), np.broadcast_to(shares, (size, len(shares))))
    return replace(rows, prediction=constant)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What bears on the verdict. `later` is what changed in later rows, and `weak_spots` are where the model fails."""

    ladder: Ladder
    copies: Sequence[Copies]
    later: Sequence[Finding]
    weak_spots: Sequence[Finding]
    errors: ErrorAnalysis
    steps: Sequence[Fix]

    @property
    def findings(self) -> list[Finding]:
        copies = (each.finding for each in self.copies)
        return [*copies, *self.later, *self.ladder.findings, *self.weak_spots, *self.errors.findings]

    @cached_property
    def baseline(self) -> PredictedRows:
        return constant_baseline(self.ladder.evaluated)

    def verdict(self) -> tuple[str, str]:
        """The verdict and its summary."""
        causes = [
            *(each.finding for each in self.copies if each.inflate),
            *(each for each in self.later if each.kind == "data_mismatch"),
            *self.ladder.findings,
            *(each for each in self.errors.findings if each.kind == "label_noise" and self._labels_matter_most),
        ]
        if causes:
            return causes[0].kind, causes[0].summary
        return self._no_signal() or self._from_steps() or self._against_human()

    @property
    def _own_steps(self) -> list[Fix]:
        """The steps that gain in the user's score."""
        return [step for step in self.steps if step.scoring == self.ladder.evaluated.data.metric.plain_label]

    @property
    def _labels_matter_most(self) -> bool:
        """No model removes the error that wrong labels cause, so that is at most what the best step leaves."""
        error, steps = self.ladder.error, self._own_steps
        # Rescaling also softens the cost of wrong labels, so only the gain beyond it counts.
        retuned = max((step.gain.value for step in steps if step.kind in _RETUNING), default=0.0)
        gain = max((step.gain.value - retuned for step in steps), default=0.0)
        return min((self.errors.label_error_share or 0) * error, error - gain) > max(MATERIAL * error, gain)

    def _text(self, score: Estimate | float) -> str:
        return self.ladder.evaluated.data.metric.text(score)

    def _no_signal(self) -> tuple[str, str] | None:
        rows = self.ladder.evaluated
        lead = (rows.measurement - self.baseline.measurement).estimate()
        if lead.low > 0 or len(rows.rows) < MIN_ROWS_FOR_NO_SIGNAL or _orders_rows(rows):
            return None
        return "no_signal", (
            f"The model scores {self._text(self.ladder.score)}, and one answer for every row scores "
            f"{self._text(self.baseline.measurement.value)}. Check that the predictions are for these rows, "
            "in this order, and for the class that they were read as."
        )

    def _from_steps(self) -> tuple[str, str] | None:
        worthwhile = [step for step in self._own_steps if step.gain.value >= MATERIAL * self.ladder.error]
        if not worthwhile:
            return None
        step = worthwhile[0]
        gain = f'"{step.title}" gains {step.gain.signed(self.ladder.score.value)}, with no new fit.'
        if step.kind in _RETUNING:
            return "wrong_objective", f"The model's output is not tuned to the score that you judge it by. {gain}"
        missed = f"The model misses a pattern that these rows show. {gain}"
        # A model that overfits also misses patterns in new rows, and needs the opposite remedy.
        if needs := self.ladder.unmeasured.get("variance"):
            return "inconclusive", f"{missed} To tell whether it underfits or overfits takes {needs}."
        return "high_bias", missed

    def _against_human(self) -> tuple[str, str]:
        ladder, score, best = self.ladder, self.ladder.score, self.ladder.evaluated.data.metric.best
        aim, slack = (best, NEAR_PERFECT) if ladder.human is None else (ladder.human, NEAR_HUMAN)
        opening = f"The model scores {self._text(score)}" + (
            "" if ladder.human is None else f", and human level is {self._text(ladder.human)}"
        )
        opening += ". No gap between the splits is clear." if ladder.gaps else "."
        if ladder.human is not None and is_clear(behind := fall(Estimate(*[ladder.human] * 3), score), ladder.error):
            lacking = CAUSES["variance"].needs if "variance" in ladder.unmeasured else "more rows in each split"
            return "inconclusive", f"{opening} It is {behind} behind. To tell bias from variance takes {lacking}."
        if aim is not None and score.low >= (bar := aim - slack * (aim - self.baseline.measurement.value)):
            doubts = [*(each.summary for each in (*self.later, *self.weak_spots)), *ladder.doubts]
            if "dev" in ladder.scores and (test := ladder.scores.get("test")):
                on_test = f"The test rows score {self._text(test)}"
                if test.value < bar:
                    doubts.append(f"{on_test}, which is not as good. More of them would settle it.")
                elif not doubts:
                    opening += f" {on_test}."
            if doubts:
                return "inconclusive", f"{opening} That is good, but it may not hold for all rows. {doubts[0]}"
            return "healthy", f"{opening} No fix that was tried is worthwhile."
        if ladder.human is not None:
            rows = count(len(ladder.evaluated.rows), "row")
            return "inconclusive", f"{opening} On {rows}, it may be level with people or well behind. Label more rows."
        wanted = f"the score that people or the best known system reach, with {keyword('human')}"
        if "variance" in ladder.unmeasured:
            wanted += f", and predictions for some training rows, with {keyword('split')}"
        return "inconclusive", f"{opening} To see how much of its error is avoidable, and why, give {wanted}."


def _orders_rows(rows: PredictedRows) -> bool:
    """Whether the predictions clearly go with the target or against it, which the score can hide."""
    truth, prediction = rows.truth, rows.prediction
    if rows.data.task == "regression":
        pairs = [(truth, prediction.values)]
    else:
        pairs = [(truth == label, prediction.ranking(label)) for label in np.unique(truth)]
    correlations = [np.corrcoef(one, other)[0, 1] for one, other in pairs if one.std() and other.std()]
    # By chance, a correlation has a standard error of 1 / sqrt(rows).
    return bool(correlations) and abs(np.mean(correlations)) * len(truth) ** 0.5 > 2
