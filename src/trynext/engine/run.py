"""The engine's interface: hand it trials, get outcomes."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

import numpy as np

from trynext.display.progress import progress
from trynext.engine.backends import workers
from trynext.engine.backends.dask import DaskRunner
from trynext.engine.backends.job_queue import JobQueue
from trynext.engine.backends.local import LocalRunner
from trynext.engine.blends import blended_fit, member_trials
from trynext.engine.fit_cache import FitCache
from trynext.engine.interrupt import interrupted, on_interrupt
from trynext.engine.jobs import Job, plan
from trynext.engine.known import KnownFits
from trynext.engine.preparing import Preparer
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


class Runner(Protocol):
    def run(self, queue: JobQueue, preparer: Preparer) -> None:
        """Take the queue's jobs and hand back their fits, until it is over. `preparer` is for those run here."""

    def run_ahead(self, queue: JobQueue) -> None:
        """Return at once. Spare workers may take the queue's jobs, until it is given to `run` or closed."""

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
    fits: KnownFits = field(default_factory=KnownFits)
    # The queues that run ahead, each with a blank for every fit that it will give.
    ahead: dict[JobQueue, KnownFits] = field(default_factory=dict)
    shortcut_errors: set[str] = field(default_factory=set)
    preparer: Preparer | None = None

    @property
    def seconds_left(self) -> float:
        if self.optional and interrupted():
            return 0
        return inf if self.deadline is None else self.deadline - time.monotonic()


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


def preparer_for(problem: Problem) -> Preparer:
    """The prepared folds of this process. A session keeps them for as long as it works on the same problem."""
    if (current := _current.get()) is None:
        return Preparer(problem)
    if current.preparer is None or current.preparer.problem is not problem:
        current.preparer = Preparer(problem)
    return current.preparer


def warm_up(problem: Problem, budget: float | None) -> None:
    """Call ahead of many runs, so that workers start while the first trials run in this process."""
    if problem.compute.client is None and problem.compute.n_jobs != 1 and _current.get() is None:
        workers.warm_for(problem.compute.n_jobs, here=budget is None or problem.rows < _ROWS_FOR_LONG_FITS)


def run(problem: Problem, trials: Sequence[Trial], title: str = "Fitting") -> dict[Trial, Outcome]:
    """Run the trials, earlier ones first. A fit that the session or the cache already holds is not made again."""
    members = {trial: member_trials(problem, trial) for trial in trials}
    single, skipped = [each for trial in trials for each in members[trial] or [trial]], KnownFits()
    with session(problem) as current:
        for queue in _ahead_with(current, problem, single):
            del current.ahead[queue]
            _finish(current, queue, title, skipped)
        queue, _ = _queue_for(current, problem, single)
        _finish(current, queue, title, skipped)

    def fit_of(trial: Trial, fold: int) -> Fit:
        if members.get(trial):
            return blended_fit(problem, trial, fold, [fit_of(each, fold) for each in members[trial]])
        fit = current.fits.get(problem, trial, fold) or skipped.get(problem, trial, fold)
        assert fit is not None
        return fit

    return {
        trial: Outcome(problem, trial, {fold: fit_of(trial, fold) for fold in trial.fold_numbers(problem)})
        for trial in trials
    }


def run_ahead(problem: Problem, trials: Sequence[Trial]) -> None:
    """Announce trials that a later `run` of this session will ask for, so that workers fit them when otherwise idle.

    On a budget this does nothing, since the time belongs to whatever is asked for first.
    """
    current = _current.get()
    if current is None or current.seconds_left < inf:
        return
    single = [each for trial in trials for each in member_trials(problem, trial) or [trial]]
    fresh = [trial for trial in single if not _ahead_with(current, problem, [trial])]
    queue, planned = _queue_for(current, problem, fresh)
    if queue.jobs:
        current.ahead[queue] = planned
        current.runner.run_ahead(queue)


def _ahead_with(current: Session, problem: Problem, trials: Sequence[Trial]) -> list[JobQueue]:
    """The queues running ahead that hold a fit of one of these trials which the session lacks."""
    places = [(problem, trial, fold) for trial in trials for fold in trial.fold_numbers(problem) if current.ahead]
    lacking = [place for place in places if not current.fits.get(*place)]
    return [queue for queue, planned in current.ahead.items() if any(planned.get(*place) for place in lacking)]


def _queue_for(current: Session, problem: Problem, trials: Sequence[Trial]) -> tuple[JobQueue, KnownFits]:
    """The jobs for the fits that neither the session nor the cache has, and a blank for each of those fits."""
    # Read before this run's cached fits are counted. They may be far quicker than the fits that it still needs,
    # and would then make the timeouts too short.
    longest, planned = current.longest_job, KnownFits()
    wanted: dict[Trial, list[int]] = {trial: [] for trial in trials}
    # Those that ask for most come first, since their fits serve the others.
    for trial in sorted(wanted, key=lambda trial: (not trial.keep, not trial.train)):
        for fold in trial.fold_numbers(problem):
            if not (current.fits.get(problem, trial, fold) or planned.get(problem, trial, fold)):
                planned.add(problem, trial, fold, Fit())
                wanted[trial].append(fold)
    for (trial, fold), fit in current.cache.load(problem, wanted.items()).items() if current.cache else ():
        current.fits.add(problem, trial, fold, fit)
        current.longest_job = max(current.longest_job or 0, fit.fit_seconds + fit.predict_seconds)
        wanted[trial].remove(fold)
    return JobQueue(problem, plan(problem, wanted.items()), longest), planned


def _finish(current: Session, queue: JobQueue, title: str, skipped: KnownFits) -> None:
    """Finished fits go to the session. Skipped ones are kept apart, since a later run may have time for them."""
    if not queue.jobs:
        return
    with progress(title, sum(len(job.trials) for job in queue.jobs)) as advance:

        def deliver(job: Job, fits: list[Fit]) -> None:
            for trial, fit in zip(job.trials, fits, strict=True):
                (skipped if fit.skipped else current.fits).add(queue.problem, trial, job.fold, fit)
                current.out_of_time |= fit.skipped
                if fit.shortcut_error and fit.shortcut_error not in current.shortcut_errors:
                    current.shortcut_errors.add(fit.shortcut_error)
                    logging.getLogger(__name__).warning(_BROKEN_SHORTCUT, fit.shortcut_error)
            if current.cache:
                current.cache.save(queue.problem, job, fits)
            advance(len(fits))

        queue.await_by(current.deadline, deliver)
        with closing(queue), on_interrupt(queue.stop) if current.optional else nullcontext():
            if not queue.over:
                current.runner.run(queue, preparer_for(queue.problem))
    if queue.longest is not None:
        current.longest_job = max(current.longest_job or 0, queue.longest)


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
