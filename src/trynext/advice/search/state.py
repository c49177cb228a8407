"""The record of one search for remedies, and the tables of what it tried and could not try."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import TypeAlias

import pandas as pd

from trynext.advice.search.remedy import BLEND, Attempt, Remedy, Untried
from trynext.advice.search.view import SearchView
from trynext.display.words import listing
from trynext.engine.trial import Outcome

Proposer: TypeAlias = Callable[[SearchView], Iterable[Remedy]]
TOO_SLOW = "too slow on a table of this size"


@dataclass(frozen=True)
class Search(SearchView):
    """Only the modules of this package add to it. Remedies are given its `view()`.

    `rescreened` has the remedies that ran on some folds with all training rows. `not_asked` has the
    proposers for which no time was left. A search is `iterative` if another may start from its best step, as in
    `improve`; `earlier` then has the models that searches before this one confirmed, with their names in a blend.
    """

    screened: dict[Remedy, Attempt] = field(default_factory=dict)
    confirmed: dict[Remedy, Attempt] = field(default_factory=dict)
    no_effect: set[Remedy] = field(default_factory=set)
    rescreened: dict[Remedy, Attempt] = field(default_factory=dict)
    too_slow: list[Remedy] = field(default_factory=list)
    not_asked: list[Proposer] = field(default_factory=list)
    budget: float | None = None
    iterative: bool = False
    earlier: Mapping[Outcome, str] = field(default_factory=dict)

    def view(self) -> SearchView:
        results = MappingProxyType(self.screened), MappingProxyType(self.confirmed), frozenset(self.no_effect)
        given = self.start, self.baseline, self.candidates, self.id_columns, self.timeline
        return SearchView(*given, *results, self._samples)

    @property
    def reference(self) -> Outcome:
        """The start model on the folds that the confirmed remedies ran on."""
        return next((each.reference for each in self.confirmed.values()), self.start)

    def blendable(self) -> dict[Outcome, str]:
        """Every confirmed model with a score, apart from blends and the start model, with its name in a blend."""
        named = {each.outcome: each.remedy.name for each in self.confirmed.values() if each.remedy.topic != BLEND}
        return {outcome: name for outcome, name in {**self.earlier, **named}.items() if outcome.ok}

    def continued_from(self, start: Outcome) -> "Search":
        """A fresh search, from a step that this one found."""
        earlier = self.blendable() if self.earlier else self.blendable() | {self.start: "the first model"}
        taken = {each.remedy.title for each in self.confirmed.values() if each.outcome is start and each.remedy.yours}
        candidates = {name: each for name, each in self.candidates.items() if str(name) not in taken}
        timeline = self.timeline and replace(self.timeline, model=start)
        fresh = replace(self, screened={}, rescreened={}, confirmed={}, too_slow=[], no_effect=set(), not_asked=[])
        return replace(fresh, start=start, candidates=candidates, timeline=timeline, earlier=earlier)

    def fullest_results(self) -> list[Attempt]:
        """Each remedy's result on the most rows. If time ran out during its confirmation, the earlier one stands."""
        finished = {remedy: attempt for remedy, attempt in self.confirmed.items() if not attempt.outcome.skipped}
        return [attempt for attempt in (self.screened | self.rescreened | finished).values() if attempt.outcome.ok]

    def trial_table(self) -> pd.DataFrame:
        attempts = sorted(self.fullest_results(), key=lambda attempt: -attempt.gain.value)
        gains = [each.gain.estimate() for each in attempts]
        rows = [
            (each.remedy.kind, each.remedy.title, gain.value, gain.low, gain.high, each.measured_on)
            for each, gain in zip(attempts, gains, strict=True)
        ]
        # A rival and a value in a hyperparameter's grid can be the same trial.
        return pd.DataFrame(list(dict.fromkeys(rows)), columns=["kind", "title", "gain", "low", "high", "measured_on"])

    def failed(self) -> list[Untried]:
        return [*self._unscored(skipped=False), *self._samples.failures.values()]

    def skipped(self) -> list[Untried]:
        return [*self._unscored(skipped=True), *(Untried(remedy.title, TOO_SLOW) for remedy in self.too_slow)]

    def _unscored(self, skipped: bool) -> list[Untried]:
        return [
            Untried(attempt.remedy.title, str(attempt.outcome.error))
            for attempt in (self.screened | self.confirmed).values()
            if not attempt.outcome.ok and attempt.outcome.skipped == skipped
        ]


def untried_notes(label: str, untried: Sequence[Untried]) -> Iterator[str]:
    """One line of a report for each reason."""
    for reason in dict.fromkeys(each.reason for each in untried):
        titles = dict.fromkeys(each.title for each in untried if each.reason == reason)
        yield f"{label}: {listing(titles, 4)} ({reason})."
