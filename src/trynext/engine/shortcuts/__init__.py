"""Ways for trials to share work. Each gives the plain fit's answer, or declines."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from trynext.engine.preparing import Preparer
from trynext.engine.trial import Fit, Trial
from trynext.problem.problem import Problem


class Shortcut(Protocol):
    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        """Trials with the same key are fitted together. None declines the trial."""

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> Sequence[Fit | None]:
        """A fit for each trial, or None for one that must be fitted plainly after all."""


SHORTCUTS: list[Shortcut] = []
