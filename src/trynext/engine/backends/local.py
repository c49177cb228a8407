"""Runs jobs on this machine: in this process, and in workers that can be killed."""

import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from typing import NamedTuple

from trynext.engine.backends import workers
from trynext.engine.backends.job_queue import POLL_SECONDS, JobQueue
from trynext.engine.backends.serialization import pack_problem, pickled, unpack_fits
from trynext.engine.backends.timeouts import runs_own_code
from trynext.engine.backends.workers import PackedProblem, Unsendable, WorkerLost
from trynext.engine.interrupt import Abandoned, on_interrupt
from trynext.engine.jobs import Job
from trynext.engine.memory import is_large, most_workers, run_and_free
from trynext.engine.preparing import Preparer
from trynext.problem.problem import Problem


class _TimeLimits(NamedTuple):
    likely_seconds: float
    worst_seconds: float


# A fit in this process cannot be stopped, even by Ctrl-C, so this process takes only jobs that stay within these
# limits, and within a share of the remaining budget.
_LIMITS_HERE = _TimeLimits(likely_seconds=3.0, worst_seconds=60.0)
WORST_SHARE_OF_BUDGET = 0.15
# Each worker holds a copy of the table, so on a large one a slower Ctrl-C is accepted in return for fewer workers.
_LIMITS_HERE_IF_LARGE = _TimeLimits(likely_seconds=12.0, worst_seconds=600.0)
# A new worker takes about this long to import its libraries, so it does not pay for less work.
WORTH_A_WORKER_SECONDS = 1.0
# While this process fits a model, a thread that reads a worker's answer waits for the GIL, by default 5 ms for each
# read, and the worker is idle meanwhile. A shorter switch interval avoids that.
_SWITCH_SECONDS = 2e-4
# A job is short if this many like it would make up one core's share of a run.
_SHORT_JOBS_A_CORE = 10


class _Work(NamedTuple):
    queue: JobQueue
    packed: PackedProblem | Unsendable


class LocalRunner:
    """This process and each worker take jobs from one queue, with at most `n_jobs` of them busy at once."""

    def __init__(self, n_jobs: int | None) -> None:
        self._cores, self._one_job = workers.cores(n_jobs), n_jobs == 1
        self._feeders: list[_Feeder] = []
        self._ahead: list[_Work] = []
        self._while_open = ExitStack()
        self._last_packed: tuple[Problem, PackedProblem | Unsendable] | None = None
        self._planned_seconds = self._idle_seconds = 0.0
        # By a trial's key, how many times its estimate its last job took. It decides only the order of jobs.
        self._slowness: dict[Hashable, float] = {}

    def run(self, queue: JobQueue, preparer: Preparer) -> None:
        here, most = self._safe_here(queue), min(self._cores, most_workers(queue.problem))
        self._ahead = [work for work in self._ahead if not (work.queue is queue or work.queue.over)]
        self._planned_seconds += sum(job.seconds for job in queue.jobs)
        if queue.deadline is None and self._cores > 1:
            # A long job that starts last leaves every other core idle. Short ones stay in the order that lets them
            # share prepared folds.
            short = sum(map(self._likely_seconds, queue.jobs)) / (_SHORT_JOBS_A_CORE * self._cores)
            queue.put_first(lambda job: (job not in here, max(self._likely_seconds(job), short)))
        started = self._start_feeders(queue, 0, min(most, len(queue.jobs), self._workers_wanted(queue, here)))
        if started == self._cores:
            preparer.clear()
        with _switching_quickly():
            while not queue.over:
                began = time.monotonic()
                if error := next((feeder.error for feeder in self._feeders if feeder.error), None):
                    raise error
                if job := queue.take(lambda job: job in here or job in queue.unsendable, self._cores, POLL_SECONDS):
                    _run_here(queue, job, preparer)
                elif (
                    started < most
                    and queue.has_room(self._cores)
                    and all(feeder.ready for feeder in self._feeders[:started])
                ):
                    self._idle_seconds += time.monotonic() - began
                    if self._idle_seconds > WORTH_A_WORKER_SECONDS / 2:
                        started = self._start_feeders(queue, started, min(most, 2 * started + 1))
        self._slowness |= {
            job.trials[0].key: took / job.seconds for job, took in queue.took.copy().items() if job.seconds
        }
        if queue.stopped:
            self.close()

    def _likely_seconds(self, job: Job) -> float:
        return job.seconds * self._slowness.get(job.trials[0].key, 1)

    def run_ahead(self, queue: JobQueue) -> None:
        # On a large table, memory is planned for one queue at a time.
        if self._cores == 1 or is_large(queue.problem):
            return
        self._while_open.enter_context(_switching_quickly())
        self._ahead.append(_Work(queue, self._packed(queue.problem)))
        spare = min(self._cores - 1, len(self._feeders) + workers.idle_count(), most_workers(queue.problem))
        self._feeders += [_Feeder(self._cores) for _ in range(spare - len(self._feeders))]
        for feeder in self._feeders[:spare]:
            feeder.start(list(self._ahead))

    def _safe_here(self, queue: JobQueue) -> set[Job]:
        """The jobs that may run in this process."""
        if queue.problem.compute.fit_timeout is not None:
            return set()
        if self._one_job and queue.deadline is None:
            return set(queue.jobs)
        quick, limit = _LIMITS_HERE_IF_LARGE if is_large(queue.problem) else _LIMITS_HERE
        limit = min(limit, WORST_SHARE_OF_BUDGET * queue.seconds_left)
        return {job for job, worst in queue.worst_seconds.items() if job.seconds < quick and worst < limit}

    def _workers_wanted(self, queue: JobQueue, here: set[Job]) -> int:
        """One for each core if much work must go to workers. Otherwise as many as repay their start-up."""
        away = [job for job in queue.jobs if job not in here]
        if not here or sum(job.seconds for job in away) > 3 * WORTH_A_WORKER_SECONDS:
            return self._cores
        worthwhile = max(int(self._planned_seconds / WORTH_A_WORKER_SECONDS), len(self._feeders) + workers.idle_count())
        return max(min(self._cores - 1, worthwhile), len(self._feeders) if away else 0, bool(away))

    def _start_feeders(self, queue: JobQueue, started: int, wanted: int) -> int:
        self._feeders += [_Feeder(self._cores) for _ in range(wanted - len(self._feeders))]
        for number, feeder in enumerate(self._feeders[started:wanted], start=started + 1):
            # Between runs this process is busy itself, so one core takes no work ahead.
            feeder.start([_Work(queue, self._packed(queue.problem)), *(self._ahead if number < self._cores else ())])
        return wanted

    def _packed(self, problem: Problem) -> PackedProblem | Unsendable:
        if self._last_packed is None or self._last_packed[0] is not problem:
            try:
                self._last_packed = problem, pack_problem(problem, same_machine=True)
            except Unsendable as why:
                self._last_packed = problem, why
        return self._last_packed[1]

    def close(self) -> None:
        while self._ahead:
            self._ahead.pop().queue.close()
        while self._feeders:
            self._feeders[-1].close()
            self._feeders.pop()
        self._while_open.close()


def _run_here(queue: JobQueue, job: Job, preparer: Preparer) -> None:
    def abandon() -> None:
        if queue.stopped:
            raise Abandoned

    with suppress(Abandoned):
        with on_interrupt(abandon):
            fits = run_and_free(job, preparer)
        queue.finish(job, fits)


@contextmanager
def _switching_quickly() -> Iterator[None]:
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


class _Feeder:
    """A thread that feeds one worker. It takes no job while the worker is still starting.

    `error` is the exception that ended the thread, such as a failure to start a process. The runner raises it, since
    the jobs would otherwise wait forever.
    """

    def __init__(self, at_once: int) -> None:
        self._worker, self._at_once = workers.acquire(), at_once
        self._work: list[_Work] = []
        self._thread: threading.Thread | None = None
        self.error: Exception | None = None

    @property
    def ready(self) -> bool:
        return self._worker.started.is_set()

    def start(self, work: list[_Work]) -> None:
        """Serve these queues, earlier ones first, in place of those that it has been serving."""
        self._work = work
        thread = threading.Thread(target=self._serve, args=(work, self._thread), daemon=True)
        thread.start()
        self._thread = thread

    def _serve(self, work: list[_Work], earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        try:
            while work is self._work and (left := [each for each in work if not each.queue.over]):
                self._feed(*next((each for each in left if each.queue.has_room(inf)), left[0]))
        except Exception as error:
            self.error = error

    def _feed(self, queue: JobQueue, packed: PackedProblem | Unsendable) -> None:
        if self._worker.needs_replacing and queue.has_room(self._at_once):
            self._replace_worker()
        elif self._worker.needs_replacing:
            time.sleep(POLL_SECONDS)
        elif self._worker.started.wait(POLL_SECONDS) and (
            job := queue.take(queue.sendable, self._at_once, POLL_SECONDS)
        ):
            self._run(queue, packed, job)

    def _replace_worker(self) -> None:
        self._worker.kill()
        self._worker = workers.acquire()

    def _run(self, queue: JobQueue, packed: PackedProblem | Unsendable, job: Job) -> None:
        if isinstance(packed, Unsendable):
            queue.keep_here(job, packed)
            return
        self._worker.ran_user_code |= runs_own_code(queue.problem, job)
        try:
            fits = unpack_fits(self._worker.run(packed, pickled(job), queue.timeout(job)), job)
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
