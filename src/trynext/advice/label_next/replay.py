"""Plays a round of labelling on the labelled rows: hides some labels, and picks rows by the model and at random."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trynext.advice.label_next.sampling import batch, committees, least_sure_first
from trynext.data.frames import take
from trynext.engine.run import required, run
from trynext.engine.trial import Trial
from trynext.pipelines.parts import Estimator
from trynext.problem.folds import Fold, spread_order
from trynext.problem.problem import Problem
from trynext.problem.stats.intervals import Measurement

# Half of a fold's training rows keep their labels, and this share of the others is picked.
PICKED_SHARE = 1 / 3
# On fewer rows than this, which ones are hidden matters much and fits are quick, so each fold is played twice.
FEW_ROWS = 1_000


@dataclass(frozen=True)
class Replay:
    """The scores on the test folds after adding `added` rows to `start`, `chosen` by the model or at `random`."""

    chosen: Measurement
    random: Measurement
    start: int
    added: int

    @property
    def lead(self) -> Measurement:
        return self.chosen - self.random

    @classmethod
    def of(cls, problem: Problem, estimator: Estimator) -> "Replay":
        """Raises `InputError` if the model cannot be fitted on so few rows."""
        rounds = [_round(problem, estimator, problem.seed + each) for each in range(1 + (problem.rows < FEW_ROWS))]
        chosen, random = _mean([each.chosen for each in rounds]), _mean([each.random for each in rounds])
        return replace(rounds[0], chosen=chosen, random=random)


def _round(problem: Problem, estimator: Estimator, seed: int) -> Replay:
    """Only a fold's training rows are hidden and picked, so its test rows stay of other groups and later times."""
    rng, starts, pools = np.random.default_rng(seed), [], []
    for fold in problem.folds:
        start, pool = np.array_split(spread_order(fold.train, problem.target, problem.groups, None, seed), 2)
        starts.append(Fold(start, fold.test))
        pools.append(pool)
    chosen, random = [], []
    for fold, pool, committee in zip(starts, pools, committees(problem, estimator, starts), strict=True):
        size = int(np.ceil(PICKED_SHARE * len(pool)))
        picked, _ = batch(least_sure_first(problem, committee, take(problem.X, pool)), size, rng)
        chosen.append(Fold(np.union1d(fold.train, pool[picked]), fold.test))
        random.append(Fold(np.union1d(fold.train, rng.choice(pool, size, replace=False)), fold.test))
    before, after = (round(np.mean([len(fold.train) for fold in folds])) for folds in (starts, chosen))
    return Replay(_score(problem, estimator, chosen), _score(problem, estimator, random), before, after - before)


def _score(problem: Problem, estimator: Estimator, folds: Sequence[Fold]) -> Measurement:
    (outcome,) = run(replace(problem, folds=tuple(folds)), [Trial(estimator)], "Replaying").values()
    return required(outcome).measurement


def _mean(rounds: Sequence[Measurement]) -> Measurement:
    """Rounds share their test rows, so their noise is averaged unit by unit and is not counted as independent."""
    scores, noise = np.mean([each.scores for each in rounds], 0), np.mean([each.noise for each in rounds], 0)
    return replace(rounds[0], scores=scores, noise=noise)
