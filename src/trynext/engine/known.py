"""The fits that a session has made, looked up by what was fitted and not by how it was asked for."""

from collections.abc import Hashable
from dataclasses import replace

from trynext.engine.trial import Fit, Trial
from trynext.problem.problem import Problem


class KnownFits:
    """A fit that also scored its training rows, or kept its model, serves a trial that asks for less."""

    def __init__(self) -> None:
        self._fits: dict[Hashable, list[tuple[Trial, Fit]]] = {}

    def add(self, problem: Problem, trial: Trial, fold: int, fit: Fit) -> None:
        found = self._fits.setdefault(_place(problem, trial, fold), [])
        found.append((trial, fit))
        # Which of them serves a later trial must not depend on which finished first.
        found.sort(key=lambda each: (each[0].keep, repr(each[0].train)))

    def get(self, problem: Problem, trial: Trial, fold: int) -> Fit | None:
        for made_for, fit in self._fits.get(_place(problem, trial, fold), ()):
            scores = not trial.train or repr(trial.train) == repr(made_for.train)
            if scores and (not trial.keep or (made_for.keep and made_for.names == trial.names)):
                train, fitted = fit.train if trial.train else None, fit.fitted if trial.keep else None
                return fit if train is fit.train and fitted is fit.fitted else replace(fit, train=train, fitted=fitted)
        return None


def _place(problem: Problem, trial: Trial, fold: int) -> Hashable:
    return problem.token, fold, trial.size(problem, fold), trial.key
