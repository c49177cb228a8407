"""Ways for trials to share work. Each gives the plain fit's answer, or declines."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts.kernel import KernelMatrix
from trynext.engine.shortcuts.logistic import LogisticPath
from trynext.engine.shortcuts.neighbors import NeighborCounts
from trynext.engine.shortcuts.ridge import RidgeGram
from trynext.engine.shortcuts.trees import TreeCounts
from trynext.engine.trial import Fit, Trial
from trynext.problem.problem import Problem


class Shortcut(Protocol):
    """`share` is about what each trial after the slowest costs, as a share of its plain fit."""

    share: float

    def key(self, trial: Trial, problem: Problem) -> Hashable | None:
        """Trials with the same key are fitted together. None declines the trial."""

    def fit(self, preparer: Preparer, trials: Sequence[Trial], fold: int) -> dict[Trial, Fit]:
        """The fits that it can give. A trial that it leaves out is fitted plainly."""


SHORTCUTS: list[Shortcut] = [RidgeGram(), LogisticPath(), TreeCounts(), NeighborCounts(), KernelMatrix()]
