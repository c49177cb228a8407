"""The user's limits on a step: keep the kind of model, or predict within some time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trynext.advice.search.remedy import Attempt
from trynext.advice.search.state import Search
from trynext.data.frames import Features, take
from trynext.display.words import duration
from trynext.engine.fitting import isolated
from trynext.engine.run import run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.models.embedding_cache import encoding_afresh
from trynext.pipelines.parts import Estimator

_TIMINGS = 5


@dataclass(frozen=True)
class Limits:
    """`max_latency` is the most seconds that predicting one row, on its own, may take."""

    keep_model: bool = False
    max_latency: float | None = None

    def __post_init__(self) -> None:
        if self.max_latency is not None and not self.max_latency > 0:
            raise InputError(f"max_latency must be a number of seconds above zero, not {self.max_latency}.")

    def refusals(self, search: Search, attempts: Sequence[Attempt]) -> dict[Attempt, str]:
        """The attempts that break a limit, each with the reason."""
        refused = {
            each: "it is another kind of model"
            for each in attempts
            if self.keep_model and not search.keeps_model(each.remedy)
        }
        if self.max_latency is None:
            return refused
        problem = search.problem
        trials = {
            each: Trial(each.remedy.estimator, folds=(len(problem.folds) - 1,), keep=True)
            for each in attempts
            if each not in refused
        }
        outcomes = run(problem, list(trials.values()), "Timing predictions")
        for attempt, trial in trials.items():
            (fit,) = outcomes[trial].fits.values()
            if fit.error:
                refused[attempt] = "it could not be timed"
            elif _latency(fit.fitted, take(problem.X, np.arange(1))) > self.max_latency:
                refused[attempt] = f"one row takes longer than {duration(self.max_latency)}"
        return refused


def _latency(fitted: Estimator, row: Features) -> float:
    times = []
    with isolated():
        for _ in range(_TIMINGS):
            start = time.perf_counter()
            with encoding_afresh():
                fitted.predict(row)
            times.append(time.perf_counter() - start)
    return min(times)
