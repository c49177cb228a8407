"""The account of everything that a search tried, and of what it could not."""

from dataclasses import dataclass

import pandas as pd

from trynext.advice.search.remedy import Attempt
from trynext.advice.search.state import Search
from trynext.advice.steps import measured_on


@dataclass(frozen=True)
class Untried:
    """A remedy with no score, and why."""

    title: str
    reason: str


def scored(search: Search) -> list[Attempt]:
    """Each remedy's fullest result. A final that ran out of time leaves its heat standing."""
    finals = {remedy: attempt for remedy, attempt in search.finals.items() if not attempt.outcome.skipped}
    return [attempt for attempt in (search.heats | search.semifinals | finals).values() if attempt.outcome.ok]


def tried(search: Search) -> pd.DataFrame:
    attempts = sorted(scored(search), key=lambda attempt: -attempt.gain.value)
    gains = [each.gain.estimate() for each in attempts]
    rows = [
        (each.remedy.kind, each.remedy.title, gain.value, gain.low, gain.high, measured_on(each.outcome))
        for each, gain in zip(attempts, gains, strict=True)
    ]
    # A rival and a rung of a knob's ladder can be the same trial.
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=["kind", "title", "gain", "low", "high", "measured_on"])


def failed(search: Search) -> list[Untried]:
    return _unscored(search, skipped=False)


def skipped(search: Search) -> list[Untried]:
    too_slow = [Untried(remedy.title, "too slow on a table of this size") for remedy in search.too_slow]
    return _unscored(search, skipped=True) + too_slow


def _unscored(search: Search, skipped: bool) -> list[Untried]:
    return [
        Untried(attempt.remedy.title, str(attempt.outcome.error))
        for attempt in (search.heats | search.finals).values()
        if not attempt.outcome.ok and attempt.outcome.skipped == skipped
    ]
