"""Cross-fitting: each fix is fitted on some of the rows and judged on the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from trynext.advice.evaluate.fixes.corrections import Correction
from trynext.advice.evaluate.fixes.step import Fix, Fixer
from trynext.advice.evaluate.forms import Form
from trynext.data.frames import take
from trynext.display.words import count
from trynext.problem.folds import Fold, make_folds, spread_order
from trynext.problem.metrics.standard import Metric
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement, gain_between
from trynext.problem.stats.selection_bias import selection_bias

# This many rows measure a gain well enough. Each of them has a probability for every class, which the second limits.
MAX_ROWS = 50_000
MAX_CELLS = 1_000_000
# A fix is fitted on at least and at most this many rows.
MIN_FITTED = 20
MAX_FITTED = 12_000
# A step must remove this share of the error, or it is not worth a second model in production.
SMALLEST_GAIN = 0.03
# A simpler fix leads if it has this share of the best gain, or is within one standard error of it.
AS_GOOD = 0.95
# Selection bias depends on how the gains are correlated, which this many sums of units show as well as all units do.
_BUCKETS = 256

Fit = Callable[[PredictedRows], Correction]


class Proposal(NamedTuple):
    """Of the proposals on one `topic`, by default their kind, only one is reported."""

    kind: str
    fit: Fit
    topic: str = ""


@dataclass(frozen=True, eq=False)
class FixAttempt:
    """A fix's predictions for the judged rows, and a function that fits it on all rows."""

    kind: str
    topic: str
    prediction: Prediction
    final: Callable[[], Correction]
    # The title, where it is known without that fit.
    title: str = ""
    # The correction before that fit, if its title and its code can be written from that.
    outline: Correction | None = None


def subset(predicted: PredictedRows, places: np.ndarray) -> PredictedRows:
    """The rows at these places, with a `Dataset` of their own."""
    return PredictedRows.of_all(predicted.data.at(predicted.rows[places]), predicted.prediction.at(places))


def sampled(predicted: PredictedRows, size: int) -> PredictedRows:
    """At most this many rows: the latest, whole groups, or a stratified sample."""
    if len(predicted.rows) <= size:
        return predicted
    data = predicted.data
    rows = spread_order(predicted.rows, data.target, data.groups, data.time_index, data.seed)[:size]
    return subset(predicted, np.searchsorted(predicted.rows, np.sort(rows)))


def gain_of(before: PredictedRows, after: Prediction, bias: float = 0.0) -> Estimate:
    fixed = replace(before, prediction=after)
    return gain_between(before.measurement, fixed.measurement, before.data.metric.best, bias)


def scored_by(predicted: PredictedRows, metric: Metric) -> PredictedRows:
    return replace(predicted, data=replace(predicted.data, metric=metric))


class CrossFit:
    """One set of folds for every fix. Groups stay whole, and in time a fix is fitted only on earlier rows.

    `judged` are the rows that some fold tests, in their own order. `test` rows choose nothing, but can veto a step.
    """

    def __init__(self, predicted: PredictedRows, form: Form, test: PredictedRows | None = None) -> None:
        self.size = min(MAX_ROWS, max(MAX_FITTED, MAX_CELLS // max(1, len(predicted.data.target.classes))))
        self.rows, self.form, self.test = sampled(predicted, self.size), form, test and sampled(test, self.size)
        self.folds = [fold for fold in self._folds() if self._can_fit(fold.train)]
        tested = np.concatenate([np.empty(0, dtype=int), *(fold.test for fold in self.folds)])
        self._order = np.argsort(tested)
        self.judged = subset(self.rows, np.sort(tested)) if self.folds else self.rows

    def _folds(self) -> list[Fold]:
        """As places in `rows`."""
        rows, data = self.rows.rows, self.rows.data
        if data.time_index is None or np.ptp(ticks := data.time_index.ticks[rows]) < data.time_index.horizon:
            return [
                Fold(*(np.searchsorted(rows, side) for side in (each.train, each.test))) for each in self.rows.splits
            ]
        groups = None if data.groups is None else data.groups[rows]
        return make_folds(None, None, data.target.at(rows), groups, replace(data.time_index, ticks=ticks), data.seed)

    def _can_fit(self, train: np.ndarray) -> bool:
        return len(train) >= MIN_FITTED and bool(np.ptp(self.rows.truth[train]))

    @cached_property
    def pairs(self) -> list[tuple[PredictedRows, PredictedRows]]:
        """Each fold's rows to fit on, and its rows to judge."""
        return [
            (sampled(subset(self.rows, fold.train), MAX_FITTED), subset(self.rows, fold.test)) for fold in self.folds
        ]

    @cached_property
    def whole(self) -> PredictedRows:
        """The rows of the last fit."""
        return sampled(self.rows, MAX_FITTED)

    def joined(self, pieces: Sequence[Prediction]) -> Prediction:
        return Prediction.joined(pieces).at(self._order)

    def corrected(self, corrections: Sequence[Correction]) -> Prediction:
        """The judged rows, each corrected by what its fold fitted."""
        return self.joined([_applied(each, held) for each, (_, held) in zip(corrections, self.pairs, strict=True)])

    def attempt(self, proposal: Proposal) -> FixAttempt:
        prediction = self.corrected([proposal.fit(seen) for seen, _ in self.pairs])
        final = cache(lambda: proposal.fit(self.whole))
        return FixAttempt(proposal.kind, proposal.topic or proposal.kind, prediction, final)

    def sort(self, attempts: Sequence[FixAttempt], metric: Metric | None = None) -> tuple[list[Fix], list[Fix]]:
        """The steps, best first, and the fixes that are ruled out. `attempts` come simplest first."""
        judged = self.judged if metric is None else scored_by(self.judged, metric)
        start, best = judged.measurement, judged.data.metric.best
        gains = {each: replace(judged, prediction=each.prediction).measurement - start for each in attempts}
        gains = {each: gain for each, gain in gains.items() if np.isfinite(gain.value + gain.error)}
        biases = dict(zip(gains, selection_bias([_bucketed(gain) for gain in gains.values()]), strict=True))
        topics = dict.fromkeys(each.topic for each in gains)
        leaders = [_leader({each: gains[each] for each in gains if each.topic == topic}) for topic in topics]
        fixes = {each: self.fix(each, judged, float(biases[each])) for each in leaders}
        least = SMALLEST_GAIN * abs((best or 0) - start.value)
        helpful = {each: gains[each] for each, fix in fixes.items() if fix.gain.low > 0 and fix.gain.value >= least}
        steps = []
        while helpful:
            del helpful[leader := _leader(helpful)]
            fixes[leader] = fix = self._on_test(fixes[leader], judged.data.metric)
            if fix.test_gain is None or fix.test_gain.high >= 0:
                steps.append(fix)
        return steps, [fix for fix in fixes.values() if fix not in steps]

    def fix(self, attempt: FixAttempt, judged: PredictedRows, bias: float = 0.0) -> Fix:
        metric, score = judged.data.metric, replace(judged, prediction=attempt.prediction).score
        how = "each fixed from earlier rows only" if judged.data.time_index else "none of which fitted its own fix"
        outline = None if attempt.title else attempt.outline or attempt.final()
        return Fix(
            attempt.kind,
            outline.title if outline else attempt.title,
            gain_of(judged, attempt.prediction, bias),
            score and Estimate(score.value - bias, score.low - bias, score.high - bias),
            metric.plain_label,
            f"{count(len(judged.rows), 'row')}, {how}",
            list(getattr(outline, "columns", ())),
            make=lambda: Fixer.of(self.form, attempt.final(), judged.data),
            outline=Fixer.of(self.form, attempt.outline, judged.data) if attempt.outline else None,
        )

    def _on_test(self, fix: Fix, metric: Metric) -> Fix:
        if self.test is None or fix.fixer.correction.takes_second:
            return fix
        gain = gain_of(scored_by(self.test, metric), _applied(fix.fixer.correction, self.test))
        return replace(fix, test_gain=gain) if np.isfinite(gain.value) else fix


def _applied(correction: Correction, rows: PredictedRows) -> Prediction:
    return correction.correct(rows.prediction, take(rows.data.X, rows.rows))


def _leader(gains: dict[FixAttempt, Measurement]) -> FixAttempt:
    """The simplest attempt that is as good as the best."""
    best = max(gains.values(), key=lambda gain: gain.value)
    if best.value <= 0:
        return next(each for each, gain in gains.items() if gain is best)
    return next(
        each
        for each, gain in gains.items()
        if gain.value >= AS_GOOD * best.value or best.value - gain.value <= min((best - gain).error, best.value / 5)
    )


def _bucketed(gain: Measurement) -> Measurement:
    return replace(gain, noise=np.bincount(np.arange(gain.noise.size) % _BUCKETS, gain.noise[0])[None])
