"""The engine's interface: hand it trials, get outcomes."""

import logging
import time
from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np

from trynext.display.progress import progress
from trynext.engine.backends import workers
from trynext.engine.backends.dask import DaskRunner
from trynext.engine.backends.job_queue import JobQueue
from trynext.engine.backends.local import LocalRunner
from trynext.engine.fit_cache import FitCache
from trynext.engine.interrupt import interrupted, on_interrupt
from trynext.engine.jobs import Job, plan
from trynext.engine.shortcuts.shared import dense
from trynext.engine.trial import Failure, Fit, Outcome, Trial
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.columns import Columns
from trynext.pipelines.parts import with_first
from trynext.problem.problem import Compute, Problem
from trynext.store.place import store_of

# On this many rows, a fit in this process could overrun a budget, so every core gets a worker.
_ROWS_FOR_LONG_FITS = 15_000
_ROWS_TO_TRY_ENCODING = 500
_BROKEN_SHORTCUT = (
    "Some models were fitted one by one, which is slower but gives the same results, because of a bug in trynext (%s)."
)
# By the problem's token, the trial's key and the fold.
Fits: TypeAlias = dict[tuple[int, Hashable, int], Fit]


class Runner(Protocol):
    def run(self, queue: JobQueue) -> None:
        """Take the queue's jobs and hand back their fits, until it is over."""

    def close(self) -> None:
        """Stop whatever still runs."""


@dataclass
class Session:
    """Runs that share workers, finished fits and a deadline, on the clock of `time.monotonic`.

    Runs are `optional` if their caller can do without them. Ctrl-C then ends their time, if it is deferred.
    """

    runner: Runner
    cache: FitCache | None
    deadline: float | None = None
    optional: bool = False
    out_of_time: bool = False
    longest_job: float | None = None
    fits: Fits = field(default_factory=dict)
    shortcut_errors: set[str] = field(default_factory=set)

    @property
    def seconds_left(self) -> float:
        if self.optional and interrupted():
            return 0
        return float("inf") if self.deadline is None else self.deadline - time.monotonic()


_current: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def session(problem: Problem, seconds: float | None = None) -> Iterator[Session]:
    """Open a session, or join the open one. With `seconds`, even infinitely many, trials may be skipped."""
    began = time.monotonic()
    with ExitStack() as stack:
        current = _current.get() or stack.enter_context(_opened(problem.compute))
        stack.callback(setattr, current, "deadline", current.deadline)
        stack.callback(setattr, current, "optional", current.optional)
        current.optional |= seconds is not None
        if seconds is not None and seconds < current.seconds_left:
            current.deadline = began + seconds
        yield current


@contextmanager
def _opened(compute: Compute) -> Iterator[Session]:
    store = store_of(compute.store, compute.note)
    try:
        with ExitStack() as stack:
            runner: Runner = LocalRunner(compute.n_jobs) if compute.client is None else DaskRunner(compute.client)
            stack.callback(runner.close)
            cache = stack.enter_context(closing(FitCache(store))) if store and store.cache else None
            current = Session(runner, cache)
            stack.callback(_current.reset, _current.set(current))
            yield current
    except KeyboardInterrupt:
        workers.stop_all()
        raise


def warm_up(problem: Problem, budget: float | None) -> None:
    """Call ahead of many runs, so that workers start while the first trials run in this process."""
    if problem.compute.client is None and problem.compute.n_jobs != 1 and _current.get() is None:
        workers.warm_for(problem.compute.n_jobs, here=budget is None or problem.rows < _ROWS_FOR_LONG_FITS)


def run(problem: Problem, trials: Sequence[Trial], title: str = "Fitting") -> dict[Trial, Outcome]:
    """Run the trials, earlier ones first. A fit that the session or the cache already holds is not made again."""
    with session(problem) as current:
        # Read before this run's cached fits are counted. They may be far quicker than the fits that it still needs,
        # and would then make the timeouts too short.
        longest = current.longest_job
        jobs = plan(problem, _missing(current, problem, trials))
        skipped = _run_jobs(current, problem, jobs, title, longest) if jobs else {}
        fits = ChainMap(current.fits, skipped)
        return {
            trial: Outcome(
                problem, trial, {fold: fits[problem.token, trial.key, fold] for fold in trial.fold_numbers(problem)}
            )
            for trial in trials
        }


def _missing(current: Session, problem: Problem, trials: Sequence[Trial]) -> list[tuple[Trial, list[int]]]:
    """Each distinct trial with the folds that it still needs, after taking what the cache has."""
    wanted: dict[Hashable, tuple[Trial, dict[int, None]]] = {}
    for trial in trials:
        folds = (fold for fold in trial.fold_numbers(problem) if (problem.token, trial.key, fold) not in current.fits)
        wanted.setdefault(trial.key, (trial, {}))[1].update(dict.fromkeys(folds))
    if current.cache:
        for (trial, fold), fit in current.cache.load(problem, wanted.values()).items():
            current.fits[problem.token, trial.key, fold] = fit
            current.longest_job = max(current.longest_job or 0, fit.fit_seconds + fit.predict_seconds)
            del wanted[trial.key][1][fold]
    return [(trial, list(folds)) for trial, folds in wanted.values()]


def _run_jobs(current: Session, problem: Problem, jobs: list[Job], title: str, longest: float | None) -> Fits:
    """Finished fits go to the session. Skipped ones are returned, since a later run may have time for them."""
    skipped: Fits = {}
    with progress(title, sum(len(job.trials) for job in jobs)) as advance:

        def deliver(job: Job, fits: list[Fit]) -> None:
            for trial, fit in zip(job.trials, fits, strict=True):
                (skipped if fit.skipped else current.fits)[problem.token, trial.key, job.fold] = fit
                current.out_of_time |= fit.skipped
                if fit.shortcut_error and fit.shortcut_error not in current.shortcut_errors:
                    current.shortcut_errors.add(fit.shortcut_error)
                    logging.getLogger(__name__).warning(_BROKEN_SHORTCUT, fit.shortcut_error)
            if current.cache:
                current.cache.save(problem, job, fits)
            advance(len(fits))

        queue = JobQueue(problem, jobs, deliver, current.deadline, longest)
        with closing(queue), on_interrupt(queue.stop) if current.optional else nullcontext():
            if not queue.over:
                current.runner.run(queue)
    if queue.longest is not None:
        current.longest_job = max(current.longest_job or 0, queue.longest)
    return skipped


def required(outcome: Outcome) -> Outcome:
    """The outcome of the user's own model, without which there is nothing to report."""
    if outcome.error is None:
        return outcome
    match outcome.failure:
        case Failure.SKIPPED:
            raise InputError(
                f"The time budget ran out before the model had been scored once. Give a larger {keyword('budget')}."
            )
        case Failure.TIMED_OUT:
            raise InputError(f"The model did not finish: {outcome.error}.")
        case Failure.SCORER:
            raise InputError(
                f"The scorer failed: {outcome.error.rstrip('.')}. The model itself fits and predicts. Correct the "
                f"scorer, or choose another with {keyword('scoring')}."
            )
        case Failure.OUT_OF_MEMORY:
            way_out = f"Try fewer jobs ({keyword('n_jobs')}), a smaller model or a sample of the rows."
        case Failure.RAISED if _only_lacks_encoding(outcome):
            way_out = (
                "It cannot read these columns as they are: use make_pipeline(trynext.Columns(), your_model), or a "
                "named model."
            )
        case _:
            way_out = "Check that it fits and predicts on its own, or start from a named model such as linear."
    raise InputError(f"The model failed: {outcome.error.rstrip('.')}. {way_out}")


def _only_lacks_encoding(outcome: Outcome) -> bool:
    """Whether the table has texts, dates or gaps, and the model works once `Columns` has made numbers of them."""
    problem, numbers = outcome.problem, dense(outcome.problem.X)
    if numbers is not None and np.isfinite(numbers).all():
        return False
    encoded = Trial(with_first(outcome.trial.estimator, "columns", Columns()), rows=_ROWS_TO_TRY_ENCODING, folds=(0,))
    return run(problem, [encoded])[encoded].ok
