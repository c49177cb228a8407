"""Permutation importance: how far the score falls when columns are shuffled among the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from trynext.analyses.explain.mixing import Mixer, Mixes, outputs
from trynext.data.frames import Features, copied, take
from trynext.engine.in_time import with_times
from trynext.engine.predicting import predict, scored
from trynext.pipelines.parts import Estimator
from trynext.problem.metrics.standard import Metric, Scorer
from trynext.problem.prediction import Prediction
from trynext.problem.problem import UNITS, Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement

# The positions of columns that are shuffled together.
Places: TypeAlias = tuple[int, ...]
# The predictions of this many shuffled rows are held at once.
_ROWS_AT_ONCE = 100_000
_SCREENING_ROWS = 200
# A loss matters from this share of the largest.
MATERIAL = 0.1


@dataclass(frozen=True, eq=False)
class ModelAndRows:
    """A fitted model and some of the problem's rows, with the unit that each is resampled with."""

    problem: Problem
    model: Estimator
    rows: np.ndarray
    units: np.ndarray

    @cached_property
    def mixer(self) -> Mixer:
        return Mixer(self.model, take(self.problem.X, self.rows))

    def told_times(self, model: Estimator, at: np.ndarray) -> Estimator:
        """A forecaster must be told the times of the rows that it predicts, which are this sample's rows `at`."""
        return with_times(model, self.problem, self.rows[at])

    def outputs(self, mixes: Mixes) -> np.ndarray:
        return np.vstack(self.mixer.ask(mixes, lambda model, X, at: outputs(self.told_times(model, at), X)))

    @cached_property
    def unmixed(self) -> np.ndarray:
        return outputs(self.told_times(self.mixer.rest, np.arange(len(self.rows))), copied(self.mixer.table))

    def masks(self, sets: Sequence[Places]) -> np.ndarray:
        masks = np.zeros((len(sets), len(self.mixer.columns)), dtype=bool)
        for mask, places in zip(masks, sets, strict=True):
            mask[list(places)] = True
        return masks


def losses_of(
    samples: Sequence[ModelAndRows], sets: Sequence[Places], repeats: int, overlap: float
) -> tuple[Measurement, dict[Places, Estimate]]:
    """The score, and its fall for each set, largest first. Only the sets that may matter are shuffled again."""
    metric = samples[0].problem.metric
    score, *shuffled = measure(samples, [(), *sets], metric, overlap)
    falls = {each: score - after for each, after in zip(sets, shuffled, strict=True)}
    largest = max((fall.value for fall in falls.values()), default=0.0)
    again = [each for each, fall in falls.items() if abs(fall.value) + fall.error > MATERIAL * largest]
    if again and repeats > 1:
        for each, after in zip(again, measure(samples, again, metric, overlap, range(1, repeats)), strict=True):
            # The mean over all repeats, of which the first is one.
            falls[each] -= (falls[each] - (score - after)).times((repeats - 1) / repeats)
    return score, {each: falls[each].estimate() for each in sorted(falls, key=lambda each: -falls[each].value)}


def measure(
    samples: Sequence[ModelAndRows],
    sets: Sequence[Places],
    metric: Metric,
    overlap: float = 0.0,
    repeats: range = range(1),
) -> list[Measurement]:
    """The score with each set of columns shuffled. The empty set gives the score itself, paired with the others."""
    score: Callable[..., np.ndarray] = _by_scorer if isinstance(metric, Scorer) else _by_predictions
    found = np.array([score(sample, sets, _shuffles(sample, repeats), metric) for sample in samples])
    timed = samples[0].problem.time_index is not None
    return [Measurement(each[:, 0], each[:, 1:], overlap, timed, metric.bounds) for each in found.swapaxes(0, 1)]


def _shuffles(sample: ModelAndRows, repeats: range) -> np.ndarray:
    """Each row's donor, for each repeat. All columns get the same donors, so that their losses compare well."""
    seeds = ([sample.problem.seed, int(sample.rows[0]), repeat] for repeat in repeats)
    return np.array([np.random.default_rng(seed).permutation(len(sample.rows)) for seed in seeds])


def _by_predictions(sample: ModelAndRows, sets: Sequence[Places], shuffles: np.ndarray, metric: Metric) -> np.ndarray:
    """For each set, the score and then its noise, as means over the repeats."""
    problem, mixer, size = sample.problem, sample.mixer, len(sample.rows)

    def question(model: Estimator, X: Features, at: np.ndarray) -> Prediction:
        return predict(sample.told_times(model, at), X, problem, only_to_score=metric is problem.metric)

    def rated(prediction: Prediction) -> np.ndarray:
        found = scored(problem, sample.rows, prediction, sample.units, metric)
        assert found.noise is not None
        return np.append(found.score, found.noise)

    unmixed = question(mixer.rest, copied(mixer.table), np.arange(size))
    found = np.tile(rated(unmixed), (len(sets), 1))
    step = max(1, _ROWS_AT_ONCE // shuffles.size)
    for first in range(0, len(sets), step):
        batch = sets[first : first + step]
        # Only a row that gets another value is predicted again. In a column of mostly zeros, few do.
        changed = np.zeros((len(batch), *shuffles.shape), dtype=bool)
        for mask, places in zip(changed, batch, strict=True):
            for codes in map(mixer.codes, places):
                mask |= codes[shuffles] != codes
        which, repeat, rows = np.nonzero(changed)
        mixes = Mixes.swapping(rows, shuffles[repeat, rows], sample.masks(batch), which)
        every = Prediction.joined([unmixed, *mixer.ask(mixes, question)])
        picks = np.broadcast_to(np.arange(size), changed.shape).copy()
        picks[changed] = size + np.arange(len(rows))
        for at in np.unique(which):
            found[first + at] = np.mean([rated(every.at(each)) for each in picks[at]], axis=0)
    return found


def _by_scorer(sample: ModelAndRows, sets: Sequence[Places], shuffles: np.ndarray, scorer: Scorer) -> np.ndarray:
    """A scorer gives no noise, so the interval comes from the spread between the samples alone."""
    problem, every = sample.problem, np.arange(len(sample.rows))
    model, labels = sample.told_times(sample.model, every), problem.target.labels[sample.rows]
    weights = {} if problem.weights is None else {"sample_weight": problem.weights[sample.rows]}
    found = np.zeros((len(sets), 1 + UNITS))
    for at, mask in enumerate(sample.masks(sets)):
        mixes = (Mixes.swapping(every, donors, mask[None], np.zeros_like(every)) for donors in shuffles)
        found[at, 0] = np.mean([scorer.call(model, sample.mixer.as_given(each), labels, **weights) for each in mixes])
    return found


def screened(sample: ModelAndRows, places: Sequence[int], most: int) -> list[int]:
    """At most this many of a wide table's columns: those whose shuffling moves the predictions most.

    Blocks of columns are shuffled, and the half that move them most are split in two, until single columns remain.
    No target is read, so the choice does not flatter the losses that are then measured.
    """
    if len(places) <= most:
        return list(places)
    blocks = np.array_split(places, min(len(places), 2 * most))
    rows = np.random.default_rng(0).permutation(len(sample.rows))[:_SCREENING_ROWS]
    while True:
        which = np.repeat(np.arange(len(blocks)), len(rows))
        own, donors = np.tile(rows, len(blocks)), np.tile(np.roll(rows, 1), len(blocks))
        after = sample.outputs(Mixes.swapping(own, donors, sample.masks([tuple(each) for each in blocks]), which))
        moved = np.bincount(which, ((after - sample.unmixed[own]) ** 2).sum(axis=1))
        blocks = [blocks[at] for at in np.argsort(-moved, kind="stable")[:most]]
        if all(len(block) == 1 for block in blocks):
            return sorted(int(block[0]) for block in blocks)
        blocks = [half for block in blocks for half in np.array_split(block, 2) if len(half)]
