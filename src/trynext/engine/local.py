"""Runs jobs on this machine: in this process, and in workers that can be killed."""

import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cloudpickle
from sklearn import get_config

from trynext.engine import workers
from trynext.engine.jobs import Job
from trynext.engine.preparing import Preparer
from trynext.engine.trial import Fit
from trynext.engine.workers import Worker, WorkerLost
from trynext.problem.problem import Problem

# A fit in this process cannot be stopped, so it takes only familiar jobs expected to be shorter than this.
QUICK_SECONDS = 3.0
QUICK_SECONDS_ON_A_BUDGET = 0.15
# Less work than this is done before a new worker would have finished importing.
WORTH_A_WORKER_SECONDS = 1.0
OUT_OF_TIME = "skipped when the time budget ran out"
_POLL_SECONDS = 0.02

Deliver = Callable[[Job, list[Fit]], None]


class LocalRunner:
    """This process and each worker take jobs from one queue, with at most `n_jobs` of them busy at once."""

    def __init__(self, n_jobs: int | None) -> None:
        self.cores = workers.cores(n_jobs)
        self._lanes: list[_Lane] = []
        self._preparer: Preparer | None = None
        self._seconds = 0.0

    def run(
        self, problem: Problem, jobs: Sequence[Job], deliver: Deliver, deadline: float | None, patience: float | None
    ) -> None:
        """Deliver every job's fits. `deadline` ends the whole run; `patience` ends any one unfamiliar job."""
        quick = QUICK_SECONDS if deadline is None else QUICK_SECONDS_ON_A_BUDGET
        alone = self.cores == 1 and deadline is None
        here = {job for job in jobs if alone or (job.familiar and job.seconds < quick)}
        batch = _Batch(problem, list(jobs), here, deliver, self.cores, patience)
        self._seconds += sum(job.seconds for job in jobs)
        helpful = self._seconds > WORTH_A_WORKER_SECONDS or workers.any_idle()
        wanted = min(len(jobs), self.cores if len(here) < len(jobs) else (self.cores - 1) * helpful)
        self._lanes += [_Lane() for _ in range(wanted - len(self._lanes))]
        for lane in self._lanes[:wanted]:
            lane.start(batch)
        try:
            while not batch.done:
                if deadline is not None and time.monotonic() > deadline:
                    break
                if job := batch.take(here=True, wait=_POLL_SECONDS):
                    batch.finish(job, job.run(self._prepared(problem)))
        finally:
            unfinished = batch.close()
            for lane in self._lanes:
                lane.abandon(unfinished)
        for job in unfinished:
            deliver(job, job.failed(OUT_OF_TIME, skipped=True))

    def _prepared(self, problem: Problem) -> Preparer:
        if self._preparer is None or self._preparer.problem is not problem:
            self._preparer = Preparer(problem)
        return self._preparer

    def close(self) -> None:
        for lane in self._lanes:
            lane.close()


class _Batch:
    """The queue of one run. Jobs in `here` may run in this process; those in `only_here` cannot be sent away."""

    def __init__(
        self, problem: Problem, jobs: list[Job], here: set[Job], deliver: Deliver, cores: int, patience: float | None
    ) -> None:
        self.problem, self.patience = problem, patience
        # scikit-learn's configuration belongs to the thread, so it is read here, in the caller's.
        self.surroundings = pickle.dumps((sys.path, Path.cwd(), get_config()))
        self._waiting, self._here, self._deliver, self._cores = jobs, here, deliver, cores
        self._only_here: set[Job] = set()
        self._running: set[Job] = set()
        self._changed = threading.Condition()

    @property
    def done(self) -> bool:
        with self._changed:
            return not self._waiting and not self._running

    def take(self, here: bool, wait: float) -> Job | None:
        with self._changed:
            suited = (job for job in self._waiting if (job in self._here if here else job not in self._only_here))
            job = next(suited, None) if len(self._running) < self._cores else None
            if job is None:
                self._changed.wait(wait)
                return None
            self._waiting.remove(job)
            self._running.add(job)
            return job

    def finish(self, job: Job, fits: list[Fit]) -> None:
        with self._changed:
            if job in self._running:
                self._running.remove(job)
                self._deliver(job, fits)
            self._changed.notify_all()

    def lose(self, job: Job, reason: str) -> None:
        """A job that hung or crashed would do the same on its other folds."""
        with self._changed:
            for twin in [twin for twin in self._waiting if twin.trials == job.trials]:
                self._waiting.remove(twin)
                self._deliver(twin, twin.failed(reason))
            self.finish(job, job.failed(reason))

    def hand_back(self, job: Job) -> None:
        with self._changed:
            if job in self._running:
                self._running.remove(job)
                self._here.add(job)
                self._only_here.add(job)
                self._waiting.insert(0, job)
            self._changed.notify_all()

    def close(self) -> list[Job]:
        with self._changed:
            unfinished = [*self._running, *self._waiting]
            self._running, self._waiting = set(), []
            self._changed.notify_all()
            return unfinished


class _Lane:
    """A thread that feeds one worker. A run never waits for a worker that is still starting."""

    def __init__(self) -> None:
        self._worker = workers.acquire()
        self._thread: threading.Thread | None = None
        self._job: Job | None = None
        self._closed = False

    def start(self, batch: _Batch) -> None:
        self._thread = threading.Thread(target=self._serve, args=(batch, self._thread), daemon=True)
        self._thread.start()

    def _serve(self, batch: _Batch, earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        while not batch.done and not self._closed:
            if not self._worker.alive:
                self._worker.kill()
                self._worker = workers.acquire()
            try:
                self._worker.wait_until_ready()
                usable = True
            except WorkerLost:
                usable = False
            while job := batch.take(here=False, wait=_POLL_SECONDS):
                self._job = job
                if usable:
                    self._run(self._worker, batch, job)
                else:
                    batch.hand_back(job)
                self._job = None
                if usable and not self._worker.alive:
                    break

    def _run(self, worker: Worker, batch: _Batch, job: Job) -> None:
        worker.tainted |= not job.familiar
        timer = threading.Timer(batch.patience, worker.kill) if batch.patience and not job.familiar else None
        start = time.monotonic()
        try:
            if timer:
                timer.start()
            fits = self._hold(worker, batch) or worker.ask("run", cloudpickle.dumps(job))
        except WorkerLost as lost:
            hung = batch.patience and time.monotonic() - start >= batch.patience
            reason = (
                f"it was stopped after {batch.patience:.0f} s"
                if hung
                else f"it ended its process (code {lost}): a crash, or too little memory"
            )
            batch.lose(job, reason)
            return
        except Exception as error:
            fits = repr(error)
        finally:
            if timer:
                timer.cancel()
        if isinstance(fits, list):
            batch.finish(job, fits)
        else:
            batch.hand_back(job)

    @staticmethod
    def _hold(worker: Worker, batch: _Batch) -> str | None:
        """Send the data, once. Text in answer says why it could not be sent."""
        problem = batch.problem
        if worker.holds == problem.token:
            return None
        worker.holds = None
        refusal = worker.ask("settle", batch.surroundings) or worker.ask("hold", cloudpickle.dumps(problem))
        worker.holds = None if refusal else problem.token
        return refusal

    def abandon(self, unfinished: list[Job]) -> None:
        if self._job in unfinished:
            self._worker.kill()

    def close(self) -> None:
        self._closed = True
        if not self._worker.ready:
            self._worker.kill()
        if self._thread:
            self._thread.join()
        workers.release(self._worker)
