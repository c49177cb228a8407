"""Cuts trials into jobs, the units that a runner hands out."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from trynext.engine.fitting import fit_plainly, isolated
from trynext.engine.preparing import Preparer
from trynext.engine.shortcuts import SHORTCUTS
from trynext.engine.trial import Fit, Trial
from trynext.models.cost import fit_seconds
from trynext.models.families import family_of
from trynext.models.structure import is_familiar
from trynext.problem.metrics import Scorer
from trynext.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class Job:
    """Trials that share work on one fold. `seconds` is a guess; `familiar` jobs run none of the user's code."""

    fold: int
    trials: tuple[Trial, ...]
    shortcut: int | None
    seconds: float
    familiar: bool

    def run(self, preparer: Preparer) -> list[Fit]:
        with isolated():
            shared = (
                [None] * len(self.trials)
                if self.shortcut is None
                else SHORTCUTS[self.shortcut].fit(preparer, self.trials, self.fold)
            )
            return [
                fit or fit_plainly(preparer, trial, self.fold) for trial, fit in zip(self.trials, shared, strict=True)
            ]

    def failed(self, reason: str, skipped: bool = False) -> list[Fit]:
        return [Fit(error=reason, skipped=skipped)] * len(self.trials)


def plan(problem: Problem, wanted: Iterable[tuple[Trial, list[int]]]) -> list[Job]:
    """Jobs for these trials and folds, in the order of the trials, so that the first trials finish first."""
    groups: dict[tuple[int | None, Hashable, int], list[Trial]] = {}
    seconds, familiar = {}, {}
    plain_scorer = not isinstance(problem.metric, Scorer)
    for trial, folds in wanted:
        if not folds:
            continue
        keys = ((index, shortcut.key(trial, problem)) for index, shortcut in enumerate(SHORTCUTS) if plain_scorer)
        shortcut, key = next(((index, key) for index, key in keys if key is not None), (None, trial))
        seconds[trial] = fit_seconds(trial.estimator, problem, trial.size(problem, folds[-1]))
        familiar[trial] = family_of(trial.estimator) is not None and is_familiar(
            [trial.estimator, getattr(problem.metric, "call", None)]
        )
        for fold in folds:
            groups.setdefault((shortcut, key, fold), []).append(trial)
    return [
        Job(
            fold,
            tuple(trials),
            shortcut,
            max(seconds[trial] for trial in trials),
            all(familiar[trial] for trial in trials),
        )
        for (shortcut, _, fold), trials in groups.items()
    ]
