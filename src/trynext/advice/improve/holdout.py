"""Locks test rows away before a model is chosen."""

from dataclasses import dataclass, replace

import numpy as np

from trynext.advice.search.sizing import last_folds
from trynext.errors import InputError
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem

# This many out-of-fold predictions tell models apart well. Time is better spent on more models than on more folds.
ENOUGH_SCORED_ROWS = 4_000
_UNEVEN = 1.25


@dataclass(frozen=True)
class Lock:
    """`working` holds the rows that choices are made on. `held_out` has one fold, which tests on the locked rows."""

    working: Problem
    held_out: Problem


def locked(problem: Problem) -> Lock:
    """Locks one fold's test rows, so that classes, groups and time are respected as in any fold."""
    usual = np.median([len(fold.test) for fold in problem.folds])
    # One huge group can make a fold far larger than the others. In time, only the last will do.
    even = (fold for fold in problem.folds[::-1] if problem.clock or len(fold.test) <= _UNEVEN * usual)
    chosen = next(even)
    if len(problem.folds) == 1:
        # The one validation set must serve twice. Its units keep groups and stretches of time whole.
        units = problem.units(0)
        later = units > np.median(units)
        working = problem.at(np.concatenate([chosen.train, chosen.test[~later]]))
        return Lock(working, replace(problem, folds=(Fold(chosen.train, chosen.test[later]),), notes=()))
    working = problem.at(chosen.train)
    if not (problem.own_folds and working.folds):
        try:
            working = replace(working, own_folds=False).refolded(len(problem.folds))
        except InputError as error:
            rest = f"improve locks test rows away, and counts only the other {working.rows:,}."
            raise InputError(f"{rest} {error} Or give test rows of your own with --test, or test=.") from error
    return Lock(working, replace(problem, folds=(chosen,), notes=()))


def with_enough_folds(problem: Problem) -> Problem:
    """On a large table, only the last few folds."""
    count = len(last_folds(problem, ENOUGH_SCORED_ROWS))
    return problem if count == len(problem.folds) else replace(problem, folds=problem.folds[-count:])
