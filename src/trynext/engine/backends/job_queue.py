"""The jobs of one run, as a queue that any runner, from any thread, takes work from."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf

from trynext.engine.backends.timeouts import worst_seconds
from trynext.engine.backends.workers import TimedOut, Unsendable, WorkerLost
from trynext.engine.jobs import Job
from trynext.engine.memory import ADDED_BYTES_A_CORE, added_bytes
from trynext.engine.trial import Failure, Fit
from trynext.keywords import keyword
from trynext.problem.problem import Problem

OUT_OF_TIME = "skipped when the time budget ran out"
STOPPED = "skipped after Ctrl-C"
POLL_SECONDS = 0.02

# A job is taken to hang after TIMEOUT_FACTOR * max(its estimated time, the time of the slowest finished job).
TIMEOUT_FACTOR = 50
MIN_TIMEOUT_SECONDS = 30.0
# The minimum is higher until a job has finished, because an estimate alone can be far off.
FIRST_TIMEOUT_SECONDS = 600.0
# A worker is killed only this long after the deadline: if its job ends by then, it need not be replaced.
_GRACE_SECONDS = 1.0

Deliver = Callable[[Job, list[Fit]], None]


class JobQueue:
    """`longest` is the time of the slowest job that has succeeded."""

    def __init__(self, problem: Problem, jobs: Sequence[Job], longest: float | None = None) -> None:
        self.problem, self.jobs, self.longest = problem, jobs, longest
        self.deadline: float | None = None
        self.worst_seconds = worst_seconds(problem, jobs)
        self.unsendable: set[Job] = set()
        self.stopped = False
        self.took: dict[Job, float] = {}
        self._longest_before = longest
        self._early: list[tuple[Job, list[Fit]]] = []
        self._deliver: Deliver = lambda job, fits: self._early.append((job, fits))
        self._added_bytes = {job: added_bytes(problem, job) for job in jobs}
        self._waiting = list(jobs)
        self._running: dict[Job, float] = {}
        self._changed = threading.Condition()

    def await_by(self, deadline: float | None, deliver: Deliver) -> None:
        """Hand all fits to `deliver`, also those that have arrived. `deadline` is on the clock of `time.monotonic`."""
        with self._changed:
            self.deadline, self._deliver = deadline, deliver
            for job, fits in self._early:
                deliver(job, fits)

    @property
    def seconds_left(self) -> float:
        return inf if self.deadline is None else self.deadline - time.monotonic()

    @property
    def over(self) -> bool:
        with self._changed:
            return not (self._waiting or self._running) or self.seconds_left <= 0

    def stop(self) -> None:
        """End the time at once. It takes no lock, since a signal handler calls it."""
        self.stopped, self.deadline = True, time.monotonic()

    def has_room(self, at_once: float) -> bool:
        """Whether a waiting job could start on a machine with so many cores."""
        with self._changed:
            return any(self._startable(at_once))

    def _startable(self, at_once: float) -> Iterator[Job]:
        """The waiting jobs for which there is a free core and enough memory."""
        if len(self._running) < at_once:
            taken = sum(self._added_bytes[job] for job in self._running)
            free = max(0, at_once * ADDED_BYTES_A_CORE - taken) if taken else inf
            yield from (job for job in self._waiting if self._added_bytes[job] <= free)

    def put_first(self, urgency: Callable[[Job], tuple[bool, float]]) -> None:
        with self._changed:
            self._waiting.sort(key=urgency, reverse=True)

    def take(self, suits: Callable[[Job], bool], at_once: float = inf, wait: float = 0) -> Job | None:
        """The next job that `suits` accepts. If there is none, wait up to `wait` seconds and return None."""
        with self._changed:
            job = self._next(filter(suits, self._startable(at_once))) if self.seconds_left > 0 else None
            if job is not None:
                self._waiting.remove(job)
                self._running[job] = time.monotonic()
            elif not self.over:
                self._changed.wait(wait)
            return job

    def _next(self, jobs: Iterator[Job]) -> Job | None:
        """Prefer other jobs to a second fold of a trial that may hang, whose folds could otherwise block every core."""
        unproven = {job.trials for job in self._running if self.worst_seconds[job] == inf}
        first = next(jobs, None)
        if first is None or first.trials not in unproven:
            return first
        return next((job for job in jobs if job.trials not in unproven), first)

    def sendable(self, job: Job) -> bool:
        return job not in self.unsendable

    def timeout(self, job: Job) -> float | None:
        """After how many seconds a worker that takes this job now is killed."""
        seconds = min(self._time_limit(job), self.seconds_left + _GRACE_SECONDS)
        return None if seconds == inf else seconds

    def _time_limit(self, job: Job) -> float:
        if self.problem.compute.fit_timeout is not None:
            return self.problem.compute.fit_timeout * len(job.trials)
        least = FIRST_TIMEOUT_SECONDS if self._longest_before is None else MIN_TIMEOUT_SECONDS
        # A job that is sure to end gets no limit, so that its result does not depend on the machine's speed.
        bound = self.worst_seconds[job] < inf
        return inf if bound else max(least, TIMEOUT_FACTOR * max(job.seconds, self._longest_before or 0))

    def finish(self, job: Job, fits: list[Fit], seconds: float | None = None) -> None:
        """Give `seconds` if the job waited elsewhere after it was taken, as on a cluster."""
        with self._changed:
            if (began := self._running.pop(job, None)) is not None:
                if not all(fit.error for fit in fits):
                    self.took[job] = time.monotonic() - began if seconds is None else seconds
                    self.longest = max(self.longest or 0, self.took[job])
                self._deliver(job, fits)
            self._changed.notify_all()

    def lose(self, job: Job, lost: WorkerLost) -> None:
        """A job that hung or crashed would do the same on its other folds, so those fail with it.

        If the job held several trials of a library's model, only one may be to blame, so each is run again alone.
        """
        reason, failure = str(lost), Failure.CRASHED
        if isinstance(lost, TimedOut):
            reason = f"it was stopped after {self._time_limit(job):,.3g} s (allow longer with {keyword('fit_timeout')})"
            failure = Failure.TIMED_OUT
        with self._changed:
            if self.seconds_left <= 0:
                return
            for other in [other for other in (*self._running, *self._waiting) if other.trials == job.trials]:
                if self._running.pop(other, None) is None:
                    self._waiting.remove(other)
                if len(other.trials) > 1 and other.familiar:
                    self._split_up(other)
                else:
                    self._deliver(other, other.failed(reason, failure))
            self._changed.notify_all()

    def _split_up(self, job: Job) -> None:
        for trial in job.trials:
            alone = replace(job, trials=(trial,), shortcut=None, variants=1)
            self.worst_seconds[alone], self._added_bytes[alone] = inf, self._added_bytes[job]
            self._waiting.append(alone)

    def put_back(self, job: Job) -> None:
        with self._changed:
            if self._running.pop(job, None) is not None:
                self._waiting.insert(0, job)
            self._changed.notify_all()

    def keep_here(self, job: Job, why: Unsendable) -> None:
        """Leave a job that no worker can take to this process."""
        with self._changed:
            if not self.unsendable and job in self._running:
                logging.getLogger(__name__).warning(
                    "Some fits run in this process, where no time limit can stop them: no worker could take them (%s).",
                    why,
                )
            self.unsendable.add(job)
            self.put_back(job)

    def close(self) -> None:
        """Mark the unfinished jobs as skipped. Answers that arrive later are ignored."""
        with self._changed:
            for job in [*self._running, *self._waiting]:
                self._deliver(job, job.failed(STOPPED if self.stopped else OUT_OF_TIME, Failure.SKIPPED))
            self._running, self._waiting = {}, []
            self._changed.notify_all()
