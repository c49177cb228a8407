"""Names the main cause of the error."""

from collections.abc import Sequence
from dataclasses import dataclass

from trynext.advice.diagnose.error_decomposition import ErrorDecomposition, decompose
from trynext.advice.diagnose.untested import Untested
from trynext.advice.remedies.optimizer import UNSCALED_RATIO, spread_ratio, unfinished
from trynext.advice.search.baseline import follows_the_target, has_signal
from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Attempt
from trynext.advice.search.state import Search
from trynext.advice.steps import WORTHWHILE, helped, negligible, score_beside
from trynext.analyses.finding import Finding, FindingKind
from trynext.display.words import count, number, percent
from trynext.engine.trial import Outcome
from trynext.models.forecasting import forecasts
from trynext.problem.metrics.standard import YOUR_SCORE

# Where most error is noise, a step is also worthwhile with this share of the best model's lead over the baseline.
WORTHWHILE_OF_SIGNAL = 0.25
# Training longer costs the user no work, so removing this share of the error is enough.
WORTH_TRAINING_LONGER = 0.05
# On a few dozen rows no gain is clear of zero, but one that removes this share of the error still shows a fault.
LARGE_GAIN = 0.5
# A gain that is not clear counts only from this share of the baseline's error. Less may be just a row or two.
NOTICEABLE = 0.03
# A remedy that seems to remove this share of the error, however unsurely, forbids calling the model healthy.
UNSETTLED = 0.25
# A score is unsure if its interval reaches this share of the baseline's error to each side.
_UNSURE = 0.15
# Columns whose standard deviations differ by less than this ratio count as being on one scale.
_UNEVEN = 2
# People stop work on a healthy model, so the signal must hold at this confidence level: one chance in 1,000, one-sided.
_HEALTHY_LEVEL = 0.998
_FAULTS = {
    "high_variance": "follows the noise in its rows",
    "high_bias": "misses a part of the pattern",
    "wrong_objective": "was not fitted for your score",
}


def _finishing_kinds(search: Search) -> Sequence[str]:
    return FOR_THE_OPTIMIZER if unfinished(search) else ("train_longer",)


def converged(search: Search, confirmed: Sequence[Attempt]) -> Attempt | None:
    """The best finished fit of the same model, if the start model's stopped early and lost by it."""
    kinds = _finishing_kinds(search)
    finished = [attempt for attempt in confirmed if attempt.remedy.kind in kinds and not attempt.remedy.yours]
    best = max(finished, key=lambda attempt: attempt.gain.value, default=None)
    material = best and best.gain.value >= max(WORTH_TRAINING_LONGER * search.error, best.gain.error)
    return best if material else None


def worthwhile(search: Search, confirmed: Sequence[Attempt]) -> bool:
    """Whether some remedy gains enough to call the model faulty."""
    # To be cautious, a gain is taken halfway between its estimate and the low end of its interval.
    clear = [(each.corrected.value + each.corrected.low) / 2 for each in confirmed if helped(search, each)]
    least_large = max(LARGE_GAIN * search.error, NOTICEABLE * search.baseline_error)
    large = [each.corrected.value for each in confirmed if each.corrected.value >= least_large]
    gain = max([0.0, *clear, *large])
    ahead = search.lead
    if search.problem.metric.best is None:
        return gain > WORTHWHILE * (ahead + gain) > 0
    enough = min(WORTHWHILE * search.error, WORTHWHILE_OF_SIGNAL * (ahead + gain))
    return gain > 0 and gain >= max(enough, negligible(search))


def _clear_own_step(search: Search, confirmed: Sequence[Attempt]) -> Attempt | None:
    """The best remedy that keeps the model and clearly helps, however little."""
    own = [each for each in confirmed if search.keeps_model(each.remedy) and helped(search, each)]
    return max(own, key=lambda each: each.corrected.value, default=None)


def _outcomes(confirmed: Sequence[Attempt]) -> list[Outcome]:
    return [confirmed[0].reference, *(attempt.outcome for attempt in confirmed)]


@dataclass(frozen=True)
class CauseAnalysis:
    """Finds and words the causes of a model's error, from the remedies that helped it.

    `converged` is the finished fit, if the model's own stopped early. `signal` is whether any model beats the baseline.
    """

    search: Search
    confirmed: Sequence[Attempt]
    decomposition: ErrorDecomposition
    converged: Attempt | None
    signal: bool

    @classmethod
    def of(cls, search: Search, confirmed: Sequence[Attempt], from_rows: float = 0.0) -> "CauseAnalysis":
        """`from_rows` is what more rows would gain."""
        finished = converged(search, confirmed)
        own = _clear_own_step(search, confirmed)
        if own and not (finished or worthwhile(search, confirmed)) and own.remedy.kind in _finishing_kinds(search):
            finished = own
        signal = not confirmed or has_signal(search.baseline, _outcomes(confirmed))
        return cls(search, confirmed, decompose(search, confirmed, finished, from_rows), finished, signal)

    def findings(self) -> list[Finding]:
        """The main cause first, if there is one, then any second one."""
        if not self.signal:
            return [Finding("no_signal", " ".join(self.no_signal))]
        found = [Finding("not_converged", self._not_converged(self.converged))] if self.converged else []
        if self._large:
            size, main = self._largest()
            found += [main] if not found or size >= WORTHWHILE * self.search.error else []
        if not found and self.search.timeline and self.search.timeline.loses:
            return [Finding("high_bias", f"{self.scores}. It misses what the target's own past says.")]
        if not found and (own := _clear_own_step(self.search, self.confirmed)):
            return [self._small_fault(own)]
        return found

    @property
    def small(self) -> bool:
        """Whether removing every cause would still change little."""
        behind_naive = self.search.timeline and self.search.timeline.loses
        cut_short = converged(self.search, self.confirmed)
        return self.signal and not (cut_short or behind_naive or self._large)

    @property
    def _large(self) -> bool:
        """Whether a gain is worthwhile, a clear gain of the same model is large, or only other models find signal."""
        search, own = self.search, _clear_own_step(self.search, self.confirmed)
        likely = own is not None and own.corrected.value >= max(WORTHWHILE * search.error, negligible(search))
        learned_nothing = search.baseline.ok and search.lead <= 0 and self.decomposition.remaining < search.error
        return worthwhile(search, self.confirmed) or likely or learned_nothing

    @property
    def unsettled(self) -> Untested | None:
        """Set if the rows are too few to show that the model works, or that a large gain over it is chance."""
        search, more_rows = self.search, "Score it on more labelled rows."
        if search.baseline.ok and search.start.estimate.low <= search.baseline.score:
            return Untested(
                "The columns hold some signal, yet that score is not clearly better than the "
                f"{self._text(search.baseline.score)} from ignoring them",
                more_rows,
            )
        if self.confirmed and not has_signal(search.baseline, _outcomes(self.confirmed), _HEALTHY_LEVEL):
            return Untested(
                "On this many rows, even shuffled labels sometimes give a model such a lead over ignoring the columns",
                "Check that the labels belong to these rows, and score it on more of them.",
            )
        share = WORTHWHILE if self._unsure else UNSETTLED
        least = max(share * search.error, NOTICEABLE * search.baseline_error)
        best = max(self.confirmed, key=lambda each: each.corrected.value, default=None)
        if best is None or best.corrected.value < least:
            return None
        return Untested(
            f"The best remedy, {best.remedy.topic}, seems to remove {self._share(best.corrected.value)} of its error, "
            f"with a gain of {best.corrected.signed(search.start.score)}. These rows are too few to be sure of that",
            more_rows,
        )

    @property
    def no_verdict(self) -> str:
        return f"{self.scores}, but no verdict is possible."

    def _main_part(self) -> tuple[FindingKind, float]:
        sizes: dict[FindingKind, float] = {
            "high_variance": self.decomposition.variance or 0.0,
            "high_bias": self.decomposition.bias or 0.0,
            "wrong_objective": self.decomposition.objective or 0.0,
        }
        return max(sizes.items(), key=lambda part: part[1])

    def _largest(self) -> tuple[float, Finding]:
        words = {
            "high_variance": self._high_variance,
            "high_bias": self._high_bias,
            "wrong_objective": self._wrong_objective,
        }
        kind, size = self._main_part()
        return size, Finding(kind, words[kind]())

    def _small_fault(self, own: Attempt) -> Finding:
        kind, gain = self._main_part()[0], own.corrected.value
        return Finding(
            kind,
            f"{self.scores}. It {_FAULTS[kind]}, but the fault is small: the best change to it gains only "
            f"{number(gain, '+', self.search.start.score)}, or {self._share(gain)} of its error.",
        )

    def in_a_slice(self, fix: str) -> Finding:
        """The cause of an error that shows only in a slice. A model that gets its own rows right is not too simple."""
        if self.search.train_gap <= self.search.error / 2:
            return Finding("high_bias", f"{self.scores}. It {_FAULTS['high_bias']}: {fix}.")
        if (self.decomposition.variance or 0.0) > (self.decomposition.bias or 0.0):
            return Finding("high_variance", f"{self.scores}. It follows {self._what_it_follows}: {fix}.")
        return Finding("high_bias", f"{self.scores}. It misses a part of the pattern: {fix}.")

    def unscaled(self) -> list[Finding]:
        scaled = [each for each in self.confirmed if each.remedy.kind == "scale_features"]
        ratio = spread_ratio(self.search)
        best = max(scaled, key=lambda attempt: attempt.gain.value, default=None)
        if best is None:
            return []
        # If the columns share one spread, a gain from scaling only shows that the penalty was wrong.
        matters = ratio > _UNEVEN and helped(self.search, best) and best.corrected.value >= negligible(self.search)
        if not (matters or (ratio > UNSCALED_RATIO and unfinished(self.search))):
            return []
        words = (
            f"The widest column spreads {ratio:,.0f} times as far as the narrowest, and this model is sensitive to "
            f"that. Scaling them changes the score by {best.outcome.change_text(best.corrected)}."
        )
        return [Finding("unscaled", words)]

    @property
    def no_fault(self) -> str:
        gains = [each.corrected for each in self.confirmed if helped(self.search, each)]
        words = f"{self.scores}. No change to it that was tried clearly helps"
        if gains:
            best = max(gains, key=lambda gain: gain.value)
            is_large = best.value >= max(WORTHWHILE * self.search.error, negligible(self.search))
            why = "borderline" if is_large else "small"
            words += f". Another model gains {best.signed(self.search.start.score)}, which is too {why} to show a fault"
        return f"{words}. With a score this unsure, a real fault could go unseen." if self._unsure else f"{words}."

    @property
    def _unsure(self) -> bool:
        score, whole = self.search.start.estimate, self.search.baseline_error
        # On a skewed target, the baseline's R² can lie far below zero.
        return (score.high - score.low) / 2 > _UNSURE * min(whole, self.search.problem.metric.best or whole)

    @property
    def scores(self) -> str:
        start = self.search.start
        seen = self._text(start.train_scores.mean())
        return f"The model scores {seen} on rows it has seen and {self._text(start.score)} on new ones"

    @property
    def _best(self) -> float:
        start = self.search.start
        return max([start.score, *(score_beside(start, attempt.outcome).value for attempt in self.confirmed)])

    def _text(self, score: float) -> str:
        return self.search.start.text(score)

    def _share(self, part: float | None) -> str:
        return percent((part or 0.0) / self.search.error) if self.search.error else "none"

    @property
    def no_signal(self) -> tuple[str, str]:
        """The evidence, and what to do about it."""
        baseline, problem = self.search.baseline, self.search.problem
        if follows_the_target(baseline, _outcomes(self.confirmed)):
            advice = (
                "The predictions do rise with the target, but too weakly to show in this score. "
                "Look for new columns, or check that the score suits your aim."
            )
        elif self._best - baseline.score > WORTHWHILE * baseline.shortfall:
            advice = f"On {count(problem.rows, 'row')}, that lead could be chance. More rows would tell."
        else:
            advice = "Check that the labels belong to these rows, and look for new columns or more rows."
        start = self.search.start
        best, ignoring = (problem.metric.text_beside(each, start.score) for each in (self._best, baseline.score))
        evidence = f"No model tried clearly beats ignoring the columns: the best scores {best} against {ignoring}."
        if recovery := self.recovery:
            gain = recovery.corrected.signed(start.score)
            evidence += f" Yours does worse still. The best change gains {gain}, which only undoes that."
        return evidence, advice

    @property
    def recovery(self) -> Attempt | None:
        """Without signal, the remedy that does most for a model that is clearly worse than ignoring the columns."""
        search = self.search
        if self.signal or search.start.over(search.baseline).estimate().high >= 0:
            return None
        clear = [each for each in self.confirmed if helped(search, each)]
        return max(clear, key=lambda each: each.corrected.value, default=None)

    def _not_converged(self, attempt: Attempt) -> str:
        start = self.search.start
        scores = f"{self._text(start.score)} to {self._text(score_beside(start, attempt.outcome).value)}"
        words = f"Training stopped before it was done. The same model, fitted to the end, goes from {scores}."
        if helped(self.search, attempt):
            return words
        return f"{words} That gain could be chance, but finish the fit before you judge the model."

    @property
    def _what_it_follows(self) -> str:
        # In time, what does not carry over may be a pattern that has changed, as well as noise.
        return "patterns in its rows that do not last" if self.search.problem.time_index else "the noise in its rows"

    def _high_variance(self) -> str:
        share = self._share(self.decomposition.variance)
        return f"{self.scores}. It follows {self._what_it_follows}, which causes {share} of its error."

    def _high_bias(self) -> str:
        behind = self.search.start.train_scores.mean() < self._best
        best = max(self.confirmed, key=lambda attempt: attempt.gain.value).remedy
        if forecasts(best.estimator):
            reason = "It misses what the target's recent past says"
        elif behind:
            reason = "It is too simple even for its own rows"
        elif self.search.keeps_model(best):
            reason = "Its settings or its columns do not suit this pattern"
        else:
            reason = "It is the wrong kind of model for this pattern"
        return f"{self.scores}. {reason}: the best model tried scores {self._text(self._best)} on new ones."

    def _wrong_objective(self) -> str:
        metric, share = self.search.problem.metric, self._share(self.decomposition.objective)
        named = YOUR_SCORE if metric.is_users_own else f"{YOUR_SCORE}, {metric.plain_label}"
        return f"{self.scores}. It was not fitted for {named}, which causes {share} of its error."
