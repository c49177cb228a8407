"""Cures for a mismatch, tried on the later rows: repairs of columns, corrections of predictions, and new fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from trynext.advice.cures_by_refit import Refits, Refitted
from trynext.advice.evaluate.fixes.correcting import QuickBlend, fit_correcting_model
from trynext.advice.evaluate.fixes.corrections import Correction, Recalibration, fit_priors, fit_recalibration
from trynext.advice.evaluate.fixes.result import fix_cards
from trynext.advice.evaluate.fixes.step import Fix, Fixer
from trynext.advice.evaluate.fixes.trying import CrossFit, FixAttempt, Proposal, subset
from trynext.advice.evaluate.forms import Form
from trynext.advice.steps import WORTHWHILE
from trynext.analyses.mismatch import Mismatch
from trynext.analyses.mismatch.repairs import Repair, applied
from trynext.analyses.mismatch.result import Predict
from trynext.codegen.module import docstring
from trynext.data.frames import Features
from trynext.display.blocks import Block, Text
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.pipelines.boosting import has_lightgbm
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate

# With fewer labels than this, cures are judged by the score to expect.
MIN_LABELS = 50
# Boosting grows a tree for each class in every round, so with more classes only linear models are tried.
MAX_CLASSES_FOR_BOOSTING = 30


@dataclass(frozen=True, eq=False)
class Repaired(Correction):
    """Repairs the rows and asks the model again. `then` corrects that answer."""

    repairs: Sequence[Repair]
    predict: Predict = field(repr=False)
    then: Correction | None = None

    @property
    def title(self) -> str:
        return _in_turn([*(each.title for each in self.repairs), *([self.then.title] if self.then else [])])

    def correct(self, prediction: Prediction, X: Features) -> Prediction:
        if X is None:
            raise InputError("This cure repairs the rows and predicts them again. Pass them as X.")
        prediction = self.predict(X := applied(self.repairs, X))
        return self.then.correct(prediction, X) if self.then else prediction


class Cure(Fix):
    """A `Fix` that may also repair the rows, or come from a new fit. `apply` then needs `X`, and predicts it again."""

    @property
    def _last(self) -> Correction | None:
        correction = self.fixer.correction
        return correction.then if isinstance(correction, Repaired) else correction

    @property
    def estimator(self) -> Any:
        """The fitted copy of your model, for a cure that fits one. It takes repaired rows."""
        return self._last.fitted if isinstance(self._last, Refitted) else None

    @cached_property
    def code(self) -> Any:
        """A module with `repair(X)` to call before the model, `fix(predictions, X)` to call after it, or both."""
        correction, last = self.fixer.correction, self._last
        after = None
        if last and not isinstance(last, Refitted):
            after = Fix(**{**_fields_of(self), "make": lambda: replace(self.fixer, correction=last)}).code
        if not isinstance(correction, Repaired):
            return after
        names = ", ".join(sorted({type(each).__name__ for each in correction.repairs}))
        lines = "".join(f"    X = {each!r}(X)\n" for each in correction.repairs)
        start = after or docstring(self.title, "Give repair(X) to your model.") + "\n"
        return f"{start}\n\ndef repair(X):\n    from trynext.fixes import {names}\n\n{lines}    return X\n"


def _fields_of(fix: Fix) -> dict[str, Any]:
    return {each.name: getattr(fix, each.name) for each in fields(fix)}


def _in_turn(titles: Sequence[str]) -> str:
    return "; then ".join([titles[0], *(each[0].lower() + each[1:] for each in titles[1:])])


def with_cures(
    mismatch: Mismatch, form: Form, estimator: Any = None, training: PredictedRows | None = None
) -> Mismatch:
    """Copies of the fitted `estimator` are fitted only if its `training` rows are given."""
    if not (mismatch.causes or mismatch.clear_drop):
        return mismatch
    later, notes, needed = mismatch.later, list(_not_tried(mismatch, estimator, training)), None
    # Rows from before a new rule began would teach the old one.
    since = mismatch.since_tick if mismatch.cause == "concept_shift" else None
    known = later.labelled if since is None or later.ticks is None else later.labelled & (later.ticks >= since)
    trial = CrossFit(subset(later.source, np.flatnonzero(known)), form) if known.sum() >= MIN_LABELS else None
    if trial is None or not trial.folds or not np.isfinite(trial.judged.measurement.value):
        steps, ruled_out = _without_labels(mismatch, form)
        mismatch = replace(mismatch, cures_are_expected=True)
    else:
        repairs = _repairs(mismatch, guesses=True) if mismatch.predict else []
        sound = _repaired_trial(trial, repairs, mismatch.predict) if mismatch.predict and repairs else trial
        can_refit = estimator is not None and training is not None and training.data.exposure is None
        refits = Refits(estimator, training, sound, repairs) if can_refit and training else None
        steps, ruled_out = _tried(mismatch, sound, refits)
        if mismatch.predict and repairs:
            steps, ruled_out = _after(Repaired(repairs, mismatch.predict), trial, sound, steps, ruled_out)
        if refits:
            needed, words = refits.labels_needed(steps)
            notes += [*words, *refits.failures]
    steps, ruled_out = (list[Fix](Cure(**_fields_of(each)) for each in fixes) for fixes in (steps, ruled_out))
    blocks: list[Block] = [Text("No cure that was tried clearly helps.")] if ruled_out else []
    if steps:
        blocks = [fix_cards(steps, with_code=False)]
    # After its colon, a title names a fault, which was not borne out.
    ideas = dict.fromkeys(each.title.partition(":")[0] for each in ruled_out)
    notes += [f"No clear gain from: {listing(each[0].lower() + each[1:] for each in ideas)}."] if ideas else []
    blocks += [Text(note, "note") for note in notes]
    return replace(mismatch, steps=steps, ruled_out=ruled_out, labels_needed=needed, cure_blocks=blocks)


def _not_tried(mismatch: Mismatch, estimator: Any, training: PredictedRows | None) -> Iterator[str]:
    if mismatch.predict is None and (repairs := [each.repair.title for each in mismatch.broken if each.repair]):
        yield (
            f"Not tried, since it takes new predictions: {_in_turn(repairs)}. "
            "In Python, mismatch.repair(X) returns the repaired rows, to give to the model."
        )
    if estimator is not None and training is None:
        yield f"To try new fits of a copy of the model too, include its training rows, marked by {keyword('split')}."


def _repairs(mismatch: Mismatch, guesses: bool) -> list[Repair]:
    """For each broken column that is to blame, its repair or else a way to do without it."""
    blamed = [each for each in mismatch.broken if each.column in mismatch.columns]
    return [
        each.repair if each.repair and (guesses or not each.is_guess) else each.fill(mismatch.earlier)
        for each in blamed
    ]


def _repaired_trial(trial: CrossFit, repairs: Sequence[Repair], predict: Predict) -> CrossFit:
    """The same rows and folds, repaired and predicted again."""
    data = replace(trial.rows.data, X=applied(repairs, trial.rows.data.X))
    return CrossFit(PredictedRows.of_all(data, predict(data.X)), trial.form)


def _corrections(mismatch: Mismatch, trial: CrossFit) -> Iterator[FixAttempt]:
    """Simplest first."""
    data = trial.rows.data
    proposals = [Proposal("adjust_priors", fit_priors), Proposal("recalibrate", fit_recalibration)]
    if data.columns:
        linear, boosted = cache(fit_correcting_model), len(data.target.classes) <= MAX_CLASSES_FOR_BOOSTING
        proposals.append(Proposal("correcting_model", linear))
        if boosted and has_lightgbm():
            proposals.append(Proposal("correcting_model", lambda seen: linear(seen).with_trees(seen)))
        if {"broken_column", "concept_shift"} & set(mismatch.causes):
            ignored = [*data.hidden, *([data.roles["time"]] if "time" in data.roles else [])]
            names = ("linear", "boosting") if boosted else ("linear",)
            proposals += [Proposal("quick_model", QuickBlend(name, ignore=ignored).refit) for name in names]
    return map(trial.attempt, proposals)


def _tried(mismatch: Mismatch, trial: CrossFit, refits: Refits | None) -> tuple[list[Fix], list[Fix]]:
    attempts = [*_corrections(mismatch, trial), *(refits.attempts() if refits else ())]
    steps, ruled_out = trial.sort(attempts)
    if not steps and "label_shift" in mismatch.causes and trial.rows.prediction.probabilities is not None:
        # A ranking does not see the mix of classes, though the probabilities are wrong.
        priors = [each for each in attempts if each.kind == "adjust_priors"]
        steps = trial.sort(priors, metric_for("log_loss", trial.rows.data.target))[0]
        ruled_out = [each for each in ruled_out if not (steps and each.kind == "adjust_priors")]
    return steps, ruled_out


def _after(
    repaired: Repaired, trial: CrossFit, sound: CrossFit, steps: Sequence[Fix], ruled_out: Sequence[Fix]
) -> tuple[list[Fix], list[Fix]]:
    """The repair alone, and the fixes that were tried on the repaired rows with the repair put before them."""
    alone = trial.fix(FixAttempt("repair_column", "repair", sound.judged.prediction, lambda: repaired), trial.judged)

    def chained(fix: Fix) -> Fix:
        def make() -> Fixer:
            return replace(fix.fixer, correction=replace(repaired, then=fix.fixer.correction))

        gain = _sum(alone.gain, fix.gain) if fix.scoring == alone.scoring else fix.gain
        return replace(fix, title=_in_turn([alone.title, fix.title]), gain=gain, make=make)

    helpful, unhelpful = list[Fix](), list(ruled_out)
    for fix in map(chained, steps):
        (helpful if fix.gain.low > 0 else unhelpful).append(fix)
    if not alone.gain.low > 0:
        return helpful, [alone, *unhelpful]
    error = abs((trial.rows.metric.best or 0) - sound.judged.measurement.value)
    leads = not steps or steps[0].scoring != alone.scoring or steps[0].gain.value < WORTHWHILE * error
    return [alone, *helpful] if leads else [*helpful[:1], alone, *helpful[1:]], unhelpful


def _sum(first: Estimate, second: Estimate) -> Estimate:
    """Two gains in turn. Their errors are taken as independent, though one's luck is mostly the other's loss."""
    value = first.value + second.value
    below, above = (
        np.hypot(getattr(first, end) - first.value, getattr(second, end) - second.value) for end in ("low", "high")
    )
    return Estimate(value, float(value - below), float(value + above))


def _without_labels(mismatch: Mismatch, form: Form) -> tuple[list[Fix], list[Fix]]:
    """Repairs and new priors, scored against labels drawn from the earlier rule."""
    corrections: dict[str, Correction] = {}
    if mismatch.predict and (repairs := _repairs(mismatch, guesses=False)):
        corrections["repair_column"] = Repaired(repairs, mismatch.predict)
    if mismatch.class_shares is not None and mismatch.later.prediction.probabilities is not None:
        shares = mismatch.class_shares[["before", "after"]].to_numpy().clip(1e-3)
        priors, first = (
            Recalibration(1, np.log(shares[:, 1] / shares[:, 0]).round(5).tolist()),
            corrections.get("repair_column"),
        )
        corrections["adjust_priors"] = replace(first, then=priors) if isinstance(first, Repaired) else priors
    rows, expectation, fixes = mismatch.sampled, mismatch.expectation, []
    for kind, correction in corrections.items():
        cured = replace(rows, prediction=correction.correct(rows.prediction, rows.X))
        gain, score = (
            (expectation.score(cured) - expectation.score(rows)).estimate(),
            expectation.estimate(cured, len(mismatch.later)),
        )
        how = f"{count(len(rows), 'row')} with labels drawn from the old rule, so it is only what to expect"
        make = partial(Fixer.of, form, correction, mismatch.earlier.data)
        fixes.append(Fix(kind, correction.title, gain, score, rows.metric.plain_label, how, make=make))
    fixes.sort(key=lambda fix: -fix.gain.value)
    return [fix for fix in fixes if fix.gain.low > 0], [fix for fix in fixes if not fix.gain.low > 0]
