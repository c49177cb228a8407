"""Names what changed between two sets of predicted rows, and splits the fall in score among the causes.

Broken columns come first. Each is repaired in the later rows or, if its values are lost, spoiled in the earlier
ones, so that every column means the same on both sides. The other causes are then looked for in those aligned rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from trynext.analyses.mismatch import population
from trynext.analyses.mismatch.broken import Ask, BrokenColumn, Fault, broken_columns, repaired, spoiled, squared_errors
from trynext.analyses.mismatch.expected import FALL_TO_SHOW, Expectation
from trynext.analyses.mismatch.features import beliefs_of
from trynext.analyses.mismatch.joins import cut_loose, tells_nothing
from trynext.analyses.mismatch.over_time import change_point, periods
from trynext.analyses.mismatch.pair import Pair, StandIn
from trynext.analyses.mismatch.population import MAX_UNSEEN, MIN_UNSEEN, UNSEEN_RATIO, Separation
from trynext.analyses.mismatch.result import Cause, Mismatch, Predict
from trynext.analyses.mismatch.rule import changed_slice, reweighed_columns, rule_changed, surprises
from trynext.analyses.mismatch.sample import Sample, can_score
from trynext.data.schema import Kind
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.intervals import ROUNDING, Measurement

# Causes are sought in this many rows of each side. The scores are those of all rows.
MAX_ROWS = 10_000
# A fall is clear from this many standard errors on, and counts if it adds this share to the error.
CLEAR_Z = 2.8
MIN_FALL = 0.03
# With this share of them unlike any seen before, the later rows come from another population.
_FOREIGN_SHARE = 0.9
# The part of a fall that other causes leave unexplained also holds their errors, so it needs more standard errors.
_UNEXPLAINED_Z = 3.5
# A broken column is harmless if it moves the predictions by less than this share of their variance.
_MIN_EFFECT = 0.005


Costs: TypeAlias = dict[Any, Measurement | None]


def find_mismatch(
    earlier: PredictedRows,
    later: Sample,
    predict: Predict | None = None,
    *,
    names: tuple[str, str] = ("earlier", "later"),
) -> Mismatch:
    """`predict` asks the model about changed rows. Without it, a stand-in that imitates the model is asked."""
    return _Analysis(Pair.of(earlier.data, Sample.of(earlier), later), predict).result(later, names)


@dataclass(frozen=True, eq=False)
class _Shift:
    """What differs between aligned sides. `class_factors` reweight the earlier rows to another mix of classes."""

    separation: Separation
    class_factors: np.ndarray
    mix: np.ndarray | None
    new_rule: bool | None
    idle: Sequence[Any]

    @classmethod
    def of(cls, pair: Pair) -> "_Shift":
        """Another mix of classes also moves the columns and the rule, so it is tried as the one cause of both."""
        ones, idle = np.ones(len(pair.earlier)), population.idle_columns(pair)
        separation = Separation.of(pair, ones, idle)
        plain = cls(separation, ones, None, rule_changed(pair, ones, separation), idle)
        if (mix := population.class_mix(pair)) is None:
            return plain
        factors = (np.maximum(mix[1], 1e-3) / np.maximum(mix[0], 1e-3))[pair.earlier.truth]
        within = Separation.of(pair, factors, idle)
        if within.is_clear and not (plain.new_rule and separation.is_clear):
            return plain
        mixed = cls(within, factors, mix, rule_changed(pair, factors, within) if mix[1].max() < 1 else None, idle)
        explains_the_columns = separation.is_clear and not within.is_clear
        return mixed if explains_the_columns or not mixed.new_rule else plain


def _clear_cost(cost: Measurement) -> float:
    return cost.value if cost.value > 2 * cost.error else 0.0


class _Analysis:
    """`given` has samples of the two sides, and `whole` all of their rows."""

    def __init__(self, whole: Pair, predict: Predict | None) -> None:
        given, later = whole.capped(MAX_ROWS), whole.later
        self.given, self.whole, self.predict = given, (whole.earlier, later), predict
        self.stand_in = StandIn(given)
        self.notes: list[str] = [note for note in later.source.data.notes if note not in given.data.notes]
        self.scored = can_score(given.data, given.later.truth[given.later.labelled])
        self.broken: list[BrokenColumn] = []
        self.harmless: list[BrokenColumn] = []
        self._variants: dict[BrokenColumn, tuple[Sample, Sample]] = {}
        self.pair, self.memorized = given, False
        try:
            self.shift = self._align()
        except (ValueError, TypeError) as error:
            if predict is None:
                raise
            self.notes.append(f"The model could not predict repaired rows ({error}), so no repair was tried.")
            self.predict = None
            self.shift = self._align()

    @property
    def ask(self) -> Ask:
        predict = self.predict
        return self.stand_in if predict is None else lambda sample: predict(sample.X)

    def _asked(self, sample: Sample) -> Sample:
        return replace(sample, prediction=self.ask(sample))

    def _aligned(self, broken: Sequence[BrokenColumn]) -> Pair:
        given = self.given
        if not broken:
            return given
        return given.changed(self._asked(spoiled(given, broken)), self._asked(repaired(given.later, broken)))

    def _align(self) -> _Shift:
        found = broken_columns(self.given, self.ask)
        fall = self.given.score(self.given.earlier) - self.given.score(self.given.later) if self.scored else None
        has_fallen = not found and fall is not None and fall.value > 2 * fall.error
        loose, doubtful = cut_loose(self.given, [each.column for each in found], has_fallen)
        found += loose
        # If the rule has changed, a column that lost its tie to the target may be only a sign of that.
        if doubtful and all(tells_nothing(self.given, each) for each in doubtful):
            pair = self._aligned([*found, *doubtful])
            found += [] if _Shift.of(pair).new_rule else doubtful
        self.broken, self.pair = found, self._aligned(found)
        shift = _Shift.of(self.pair)
        # If the rows are still unlike any seen before once the columns are mended, they are simply other rows, and
        # those bring new codes and odd values with them.
        is_foreign = np.mean(shift.separation.ratios[self.pair.is_later] >= UNSEEN_RATIO) > _FOREIGN_SHARE
        if is_foreign and len(sure := [each for each in found if not each.may_be_other_rows]) < len(found):
            self.broken = found = sure
            self.pair = self._aligned(sure)
            shift = _Shift.of(self.pair)
        # Rows that truly all have one value fit the old rule as they are, and spoiling the column would break it.
        if shift.new_rule and len(fewer := [each for each in found if each.fault != Fault.FROZEN]) < len(found):
            other = _Shift.of(pair := self._aligned(fewer))
            if other.new_rule is False:
                self.broken, self.pair, shift, found = fewer, pair, other, fewer
        if shift.new_rule and not found and self._has_memorized():
            self.memorized = True
            sides = (replace(side, prediction=self.stand_in(side)) for side in (self.given.earlier, self.given.later))
            self.pair = self.given.changed(*sides)
            shift = _Shift.of(self.pair)
        self.harmless = [each for each in found if not self._matters(each)]
        return shift

    def _has_memorized(self) -> bool:
        """Whether the model beats its own imitation on the earlier rows alone, as it does on rows that trained it."""
        given = self.given
        if not given.encoder.is_whole:
            return False
        own, copy = (
            [
                squared_errors(side.truth, ask(side), given.classes)[side.labelled].mean()
                for side in (given.earlier, given.later)
            ]
            for ask in (lambda side: side.prediction, self.stand_in)
        )
        lead_before, lead_after = copy[0] - own[0], copy[1] - own[1]
        return bool(lead_before > 0.2 * copy[0] and lead_before - max(lead_after, 0) > (own[1] - own[0]) / 2 > 0)

    def _with_and_without(self, column: BrokenColumn) -> tuple[Sample, Sample]:
        """The same rows with this column sound, and with it broken."""
        others = [each for each in self.broken if each is not column]
        if column.repair:
            return self.pair.later, self._asked(repaired(self.given.later, others))
        return self._asked(spoiled(self.given, others)), self.pair.earlier

    def _matters(self, column: BrokenColumn) -> bool:
        self._variants[column] = sides = self._with_and_without(column)
        classes = self.given.classes
        sound, broken = (beliefs_of(each.prediction, classes) if classes else each.prediction.values for each in sides)
        return bool(((sound - broken) ** 2).mean() > _MIN_EFFECT * sound.var(axis=0).mean())

    @cached_property
    def unseen(self) -> np.ndarray:
        return self.shift.separation.ratios[self.pair.is_later] >= UNSEEN_RATIO

    @cached_property
    def expectation(self) -> Expectation:
        shift = self.shift
        ratios = np.minimum(shift.separation.ratios[~self.pair.is_later], UNSEEN_RATIO)
        return Expectation(self.pair, shift.class_factors, shift.class_factors * ratios)

    @cached_property
    def has_most_labels(self) -> bool:
        return self.scored and bool(self.whole[1].labelled.mean() > 0.9)

    def _later_score(self, later: Sample) -> Measurement:
        """By the labels, with the predictions' help if they are few. Without any, the score to expect."""
        if self.has_most_labels:
            return self.pair.score(later)
        return self.expectation.with_labels(later) if self.scored else self.expectation.score(later)

    @cached_property
    def scores(self) -> tuple[Measurement, Measurement]:
        earlier, later = self.whole
        after = self.given.score(later) if self.has_most_labels else self._later_score(self.given.later)
        return self.given.score(earlier), after

    def _is_clear(self, fall: Measurement, z: float = CLEAR_Z) -> bool:
        error = abs((self.given.data.metric.best or 0) - self.scores[0].value)
        return fall.value > max(z * fall.error, MIN_FALL * error)

    @cached_property
    def steps_down(self) -> dict[str, Measurement]:
        """The fall, as a chain of differences from the earlier score to the later one. So they add up."""
        pair, shift, later = self.pair, self.shift, self.pair.later
        drop, start, end = self.scores[0] - self.scores[1], pair.score(pair.earlier), self._later_score(later)
        parts = {}
        if self.broken or self.memorized:
            parts["broken_column" if self.broken else "memorized"] = drop - (start - end)
        if shift.mix is not None:
            mixed = pair.score(pair.earlier, shift.class_factors)
            parts["label_shift"], start = start - mixed, mixed
        if self.unseen.mean() > MAX_UNSEEN:
            parts["unseen_rows"] = start - end
        elif shift.separation.is_clear:
            seen = ~self.unseen
            apart = self.has_most_labels and self.unseen.mean() >= MIN_UNSEEN
            apart = apart and can_score(pair.data, later.truth[seen & later.labelled])
            parts["covariate_shift"] = start - self.expectation.score(later, seen if apart else 1.0)
            if apart:
                parts["unseen_rows"] = pair.score(later, seen) - end
        for part in parts.values():
            drop = drop - part
        return parts | {"rest": drop}

    @cached_property
    def causes(self) -> list[Cause]:
        """The costliest first. A cost that could be chance counts as none, and then the gravest cause leads."""
        shift, parts, rest = self.shift, self.steps_down, self.steps_down["rest"]
        found: dict[Cause, list[Measurement]] = {}
        if self.broken and (len(self.harmless) < len(self.broken) or self._is_clear(parts["broken_column"])):
            found["broken_column"] = [parts["broken_column"]]
        moves = [parts[name] for name in ("covariate_shift", "unseen_rows") if name in parts]
        is_off = (
            self.scored and not self.memorized and self._is_clear(rest, _UNEXPLAINED_Z if len(parts) > 1 else CLEAR_Z)
        )
        # The score may clearly not be what the earlier rule gives, though no test saw a change. If the rows moved
        # and the rule was tested, the likelier reason is that the expected score is off.
        if shift.new_rule or (is_off and not (moves and shift.new_rule is False)):
            found["concept_shift"] = [rest]
        if shift.mix is not None:
            found["label_shift"] = [parts["label_shift"]]
        if moves and (is_off or population.predictions_moved(self.pair) or any(map(self._is_clear, moves))):
            found["covariate_shift"] = moves
        return sorted(found, key=lambda cause: -sum(map(_clear_cost, found[cause])))

    def _broken_costs(self) -> Costs:
        harmful = [each for each in self.broken if each not in self.harmless] or self.broken
        if len(self.broken) == 1:
            return {harmful[0].column: self.steps_down["broken_column"]}
        costs = {}
        for each in harmful:
            score: Callable[[Sample], Measurement] = self._later_score if each.repair else self.pair.score
            sound, broken = map(score, self._variants[each])
            costs[each.column] = sound - broken
        return dict(sorted(costs.items(), key=lambda each: -each[1].value))

    def _moved_costs(self) -> Costs:
        costs = population.drivers(self.pair, self.shift.class_factors, self.shift.idle)
        # A cost that could be chance counts as none, and those columns stay in the order of how far they moved.
        return dict(sorted(costs.items(), key=lambda each: -_clear_cost(each[1])))

    def _since(self, cause: Cause) -> float | None:
        pair = self.pair
        if cause == "broken_column":
            return next(each.since for each in self.broken if each.column == next(iter(self._broken_costs())))
        if cause == "covariate_shift":
            return change_point(pair, np.log(self.shift.separation.ratios))
        rule, known = self.expectation.rule, pair.both("labelled")
        if cause == "label_shift" and self.shift.mix is not None:
            return change_point(pair, np.where(known, np.subtract(*self.shift.mix)[pair.both("truth")], np.nan))
        clipped = np.clip(rule.residuals, *np.quantile(rule.residuals[known], [0.02, 0.98]))
        signals = (np.where(known, each, np.nan) for each in (clipped, surprises(pair, rule)))
        return next((since for each in signals if (since := change_point(pair, each)) is not None), None)

    def _to_label(self) -> np.ndarray:
        """Random later rows, enough to show a fall that adds half to the error or takes a quarter of the lead."""
        later, given, before = self.whole[1], self.given, self.scores[0].value
        if self.has_most_labels:
            return np.zeros(0, dtype=int)
        shuffled = given.earlier.prediction.at(given.rng().permutation(len(given.earlier)))
        lead = before - given.score(replace(given.earlier, prediction=shuffled)).value
        error = abs((given.data.metric.best or 0) - before)
        wanted = self.expectation.labels_needed(min(FALL_TO_SHOW * error, lead / 4)) - int(later.labelled.sum())
        return np.sort(given.rng().permutation(later.positions[~later.labelled])[: max(0, wanted)])

    def result(self, later: Sample, names: tuple[str, str]) -> Mismatch:
        given, shift, causes = self.given, self.shift, self.causes
        dates = {cause: self._since(cause) for cause in causes if given.later.ticks is not None}
        place = None
        if "concept_shift" in causes:
            place = changed_slice(self.pair, self.expectation.rule, dates.get("concept_shift"))
        blamed: list[tuple[Any, Cause, Measurement | None]] = []
        for cause in causes:
            if cause == "concept_shift":
                columns = place.columns if place else reweighed_columns(self.pair, self.expectation.rule)
                broken = {each.column for each in self.broken}
                blamed += [(name, cause, None) for name in columns if name not in broken]
            elif cause != "label_shift":
                costs = self._broken_costs() if cause == "broken_column" else self._moved_costs()
                blamed += [(name, cause, cost) for name, cost in costs.items()]
        rounding = ROUNDING * (1 + abs(self.scores[1].value))
        rest = "concept_shift" if "concept_shift" in causes else "unexplained"
        parts = {
            rest if name == "rest" else name: part.estimate()
            for name, part in self.steps_down.items()
            if abs(part.value) > rounding
        }
        best, drop = given.data.metric.best, self.scores[0] - self.scores[1]
        return Mismatch(
            causes=list(causes),
            earlier_score=self.scores[0].estimate(best),
            later_score=self.scores[1].estimate(best) if self.scored else None,
            expected_score=self.expectation.estimate(given.later, len(later)),
            drop=drop.estimate() if self.scored else None,
            clear_drop=self.scored and self._is_clear(drop),
            parts=parts if self.scored else {},
            column_table=self._column_table(blamed),
            broken=self.broken,
            class_shares=None if shift.mix is None else self._class_table(shift.mix),
            slice=place,
            rule_tested=shift.new_rule is not None,
            unseen_rows=given.later.positions[self.unseen],
            unseen_share=float(self.unseen.mean()),
            since_tick=next(iter(dates.values()), None),
            periods=periods(given, self.expectation),
            to_label=self._to_label(),
            memorized=self.memorized,
            notes=self.notes,
            names=names,
            earlier=self.whole[0].source,
            later=later,
            predict=self.predict,
            sampled=given.later,
            expectation=self.expectation,
        )

    def _class_table(self, mix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"class": self.given.data.target.classes, "before": mix[0], "after": mix[1]})

    def _column_table(self, blamed: Sequence[tuple[Any, Cause, Measurement | None]]) -> pd.DataFrame:
        """The columns to blame, and then those that only moved."""
        histograms, words = self.given.histograms, {each.column: each.words for each in self.broken}
        moved = sorted(
            {*population.moved_columns(self.given), *words}, key=lambda name: (-histograms[name].distance(), str(name))
        )
        rows: dict[Any, tuple[Any, ...]] = {}
        for name, cause, cost in [*blamed, *((name, None, None) for name in moved)]:
            change = "had {} and has {}".format(*histograms[name].described())
            change += " characters" if self.given.encoder.kinds[name] == Kind.TEXT else ""
            change = words.get(name) or ("has another effect on the target" if cause == "concept_shift" else change)
            figures = (np.nan,) * 3 if cost is None else tuple(vars(cost.estimate()).values())
            rows.setdefault(name, (name, cause, change, histograms[name].distance(), *figures))
        return pd.DataFrame(rows.values(), columns=["column", "cause", "change", "moved", "cost", "low", "high"])
