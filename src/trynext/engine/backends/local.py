"""Runs jobs on this machine: in this process, and in workers that can be killed."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from trynext.engine.backends import workers
from trynext.engine.backends.job_queue import POLL_SECONDS, JobQueue
from trynext.engine.backends.serialization import fits_from, parcel_of, pickled
from trynext.engine.backends.timeouts import runs_own_code
from trynext.engine.backends.workers import Parcel, Unsendable, WorkerLost
from trynext.engine.jobs import Job
from trynext.engine.memory import is_large, most_workers, run_tidily
from trynext.engine.preparing import Preparer
from trynext.problem.problem import Problem

# A fit in this process cannot be stopped, even by Ctrl-C, so it takes only jobs that are likely to be this quick,
# and that at worst take this long, or this share of the budget that is left.
SECONDS_HERE = (3.0, 60.0)
WORST_SHARE_OF_BUDGET = 0.15
# On a large table, one more worker costs more memory than a prompt Ctrl-C is worth.
SECONDS_HERE_IF_LARGE = (12.0, 600.0)
# Less work than this is done before a new worker would have finished importing.
WORTH_A_WORKER_SECONDS = 1.0
# A thread that has a worker's answer waits for Python's lock, by default 5 ms at each read, while the worker idles.
_SWITCH_SECONDS = 2e-4


class LocalRunner:
    """This process and each worker take jobs from one queue, with at most `n_jobs` of them busy at once."""

    def __init__(self, n_jobs: int | None) -> None:
        self._cores, self._one_job = workers.cores(n_jobs), n_jobs == 1
        self._lanes: list[_Lane] = []
        self._preparer: Preparer | None = None
        self._parcel: tuple[Problem, Parcel | Unsendable] | None = None
        self._planned_seconds = self._idle_seconds = 0.0

    def run(self, queue: JobQueue) -> None:
        if self._preparer is None or self._preparer.problem is not queue.problem:
            self._preparer = Preparer(queue.problem)
        here, most = self._safe_here(queue), min(self._cores, most_workers(queue.problem))
        planned = sum(job.seconds for job in queue.jobs)
        self._planned_seconds += planned
        if queue.deadline is None and self._cores > 1:
            # A long job that starts last leaves every other core idle.
            queue.put_first(lambda job: job not in here or job.seconds > planned / (4 * self._cores))
        hired = self._hire(queue, 0, min(most, len(queue.jobs), self._workers_wanted(queue, here)))
        if hired == self._cores:
            self._preparer.clear()
        with _switching_quickly():
            while not queue.over:
                began = time.monotonic()
                if fault := next((lane.fault for lane in self._lanes if lane.fault), None):
                    raise fault
                if job := queue.take(lambda job: job in here or job in queue.unsendable, self._cores, POLL_SECONDS):
                    queue.finish(job, run_tidily(job, self._preparer))
                elif hired < most and queue.has_room(self._cores) and all(lane.ready for lane in self._lanes[:hired]):
                    self._idle_seconds += time.monotonic() - began
                    if self._idle_seconds > WORTH_A_WORKER_SECONDS / 2:
                        hired = self._hire(queue, hired, min(most, 2 * hired + 1))

    def _safe_here(self, queue: JobQueue) -> set[Job]:
        if queue.problem.compute.fit_timeout is not None:
            return set()
        if self._one_job and queue.deadline is None:
            return set(queue.jobs)
        quick, limit = SECONDS_HERE_IF_LARGE if is_large(queue.problem) else SECONDS_HERE
        limit = min(limit, WORST_SHARE_OF_BUDGET * queue.seconds_left)
        return {job for job, worst in queue.worst_seconds.items() if job.seconds < quick and worst < limit}

    def _workers_wanted(self, queue: JobQueue, here: set[Job]) -> int:
        away = [job for job in queue.jobs if job not in here]
        if not here or sum(job.seconds for job in away) > 3 * WORTH_A_WORKER_SECONDS:
            return self._cores
        worthwhile = max(int(self._planned_seconds / WORTH_A_WORKER_SECONDS), len(self._lanes) + workers.idle_count())
        return max(min(self._cores - 1, worthwhile), len(self._lanes) if away else 0, bool(away))

    def _hire(self, queue: JobQueue, hired: int, wanted: int) -> int:
        self._lanes += [_Lane(self._cores) for _ in range(wanted - len(self._lanes))]
        for lane in self._lanes[hired:wanted]:
            lane.start(queue, self._packed(queue.problem))
        return wanted

    def _packed(self, problem: Problem) -> Parcel | Unsendable:
        if self._parcel is None or self._parcel[0] is not problem:
            try:
                self._parcel = problem, parcel_of(problem, same_machine=True)
            except Unsendable as why:
                self._parcel = problem, why
        return self._parcel[1]

    def close(self) -> None:
        for lane in self._lanes:
            lane.close()


@contextmanager
def _switching_quickly() -> Iterator[None]:
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


class _Lane:
    """A thread that feeds one worker. It takes no job while the worker is still starting.

    `fault` is what ended the thread, such as a machine that can start no more processes. Its jobs would wait forever.
    """

    def __init__(self, at_once: int) -> None:
        self._worker, self._at_once = workers.acquire(), at_once
        self._thread: threading.Thread | None = None
        self.fault: Exception | None = None

    @property
    def ready(self) -> bool:
        return self._worker.started.is_set()

    def start(self, queue: JobQueue, parcel: Parcel | Unsendable) -> None:
        thread = threading.Thread(target=self._serve, args=(queue, parcel, self._thread), daemon=True)
        thread.start()
        self._thread = thread

    def _serve(self, queue: JobQueue, parcel: Parcel | Unsendable, earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        try:
            self._feed(queue, parcel)
        except Exception as error:
            self.fault = error

    def _feed(self, queue: JobQueue, parcel: Parcel | Unsendable) -> None:
        while not queue.over:
            if self._worker.spent and queue.has_room(self._at_once):
                self._replace_worker()
            elif self._worker.spent:
                time.sleep(POLL_SECONDS)
            elif self._worker.started.wait(POLL_SECONDS) and (
                job := queue.take(queue.sendable, self._at_once, POLL_SECONDS)
            ):
                self._run(queue, parcel, job)

    def _replace_worker(self) -> None:
        self._worker.kill()
        self._worker = workers.acquire()

    def _run(self, queue: JobQueue, parcel: Parcel | Unsendable, job: Job) -> None:
        if isinstance(parcel, Unsendable):
            queue.keep_here(job, parcel)
            return
        self._worker.tainted |= runs_own_code(queue.problem, job)
        try:
            fits = fits_from(self._worker.run(parcel, pickled(job), queue.timeout(job)), job)
        except WorkerLost as lost:
            queue.lose(job, lost)
        except Unsendable as why:
            queue.keep_here(job, why)
        else:
            queue.finish(job, fits)

    def close(self) -> None:
        while self._thread and self._thread.is_alive():
            if self._worker.busy:
                self._worker.kill()
            self._thread.join(POLL_SECONDS)
        workers.release(self._worker)
