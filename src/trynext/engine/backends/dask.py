"""Runs jobs on a Dask cluster. Dask decides where and when each runs, and reruns those of a worker that is lost.

A job is first submitted without its data, which the workers' child processes keep, and again with it only where that
is missing. If every task depended on the data, Dask would crowd the tasks onto the workers that hold a copy, and
would drop and fetch the other copies between runs.
"""

import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import cloudpickle

from trynext.engine.backends import dask_worker
from trynext.engine.backends.dask_client import CONNECT_SECONDS, connected
from trynext.engine.backends.dask_worker import SAME_EVERYWHERE, DaskJob, DataNeeded, Reply, check_versions
from trynext.engine.backends.job_queue import POLL_SECONDS, JobQueue
from trynext.engine.backends.serialization import pack_problem, pickled, unpack_fits
from trynext.engine.backends.timeouts import runs_own_code
from trynext.engine.backends.workers import TimedOut, Unsendable, WorkerLost
from trynext.engine.jobs import Job
from trynext.engine.preparing import Preparer
from trynext.errors import InputError
from trynext.problem.problem import Problem
from trynext.store.environment import loaded_libraries, own_modules, versions

if TYPE_CHECKING:
    from distributed import Future

# Time enough for a nanny or a batch system to bring a worker back.
NO_WORKERS_SECONDS = 120
_WORKER_POLL_SECONDS = 0.5
# A job fails when its data or its answer has been lost with a worker more often than this.
_MOST_LOSSES = 3
_WORKERS_LOST = "every Dask worker that ran it was lost, most likely for lack of memory"


class DaskRunner:
    def __init__(self, client: Any) -> None:
        self._closing = ExitStack()
        self._client = self._closing.enter_context(connected(client))
        self._address, self._session = self._client.scheduler.address, uuid.uuid4().hex
        self._versions: dict[str, str] = {}
        self._libraries: list[str] = []
        # The uploaded data, by the problem's token.
        self._data: dict[int, Future] = {}
        self._submitted: dict[Future, Job] = {}
        self._done: SimpleQueue[Future] = SimpleQueue()
        self._losses: Counter[Job] = Counter()
        self._crashed: set[Job] = set()
        self._workers_seen = 0.0

    def run(self, queue: JobQueue, preparer: Preparer) -> None:
        self._workers_seen = time.monotonic()
        try:
            self._check_versions()
            with _own_code_by_value():
                while not queue.over:
                    while self._has_workers() and (job := queue.take(queue.sendable)):
                        self._submit(queue, job)
                    if job := queue.take(queue.unsendable.__contains__):
                        queue.finish(job, job.run(preparer))
                    with suppress(Empty):
                        self._collect(queue, self._done.get(timeout=POLL_SECONDS))
            if self._submitted:
                self._stop()
        except OSError as error:
            raise self._scheduler_gone() from error

    def run_ahead(self, queue: JobQueue) -> None:
        """The jobs wait until they are asked for, since only `run` talks to the cluster."""

    def _scheduler_gone(self) -> InputError:
        return InputError(f"The connection to the Dask scheduler at {self._address} was lost. Start it, and run again.")

    def _has_workers(self) -> bool:
        """Dask would wait forever for a worker, so this gives up once there has been none for too long."""
        if self._client.status != "running":
            raise self._scheduler_gone()
        waited = time.monotonic() - self._workers_seen
        if waited < _WORKER_POLL_SECONDS:
            return True
        if self._client.nthreads():
            self._workers_seen = time.monotonic()
            return True
        if waited > NO_WORKERS_SECONDS:
            raise InputError(
                f"Every worker of the Dask scheduler at {self._address} has gone. "
                f"Start one with `dask worker {self._address}`, and run again."
            )
        return False

    def _check_versions(self) -> None:
        """Refuse the workers that are here before any work is sent. One that joins later checks itself."""
        if (libraries := loaded_libraries()) == self._libraries:
            return
        self._libraries, self._versions = libraries, versions(libraries)
        for address, theirs in self._client.run(versions, libraries, on_error="return").items():
            if isinstance(theirs, ImportError):
                raise InputError(f"The Dask worker at {address} cannot import trynext. {SAME_EVERYWHERE}")
            if isinstance(theirs, dict):
                check_versions(address, theirs, self._versions)

    def _submit(self, queue: JobQueue, job: Job, data_to: str | None = None) -> None:
        """`data_to` is the address of a worker that asked for the data to run this job."""
        problem = queue.problem
        try:
            data, packed = self._uploaded(problem), pickled(job)
        except Unsendable as why:
            queue.keep_here(job, why)
            return
        except OSError:
            # The worker that was to get the data has just gone.
            self._retry(queue, job)
            return
        own_code, timeout = runs_own_code(problem, job), queue.timeout(job)
        request = DaskJob(self._session, problem.token, packed, own_code, timeout, self._libraries, self._versions)
        future = self._client.submit(
            dask_worker.run_job,
            request,
            data if data_to else (),
            key=_key("fit"),
            workers=data_to,
            allow_other_workers=bool(data_to),
            # Start the tasks in the order in which they were submitted.
            fifo_timeout="0 ms",
        )
        self._submitted[future] = job
        future.add_done_callback(self._done.put)

    def _uploaded(self, problem: Problem) -> "Future":
        """The data is uploaded once, and again only if every worker that had a copy is lost."""
        if problem.token not in self._data or self._data[problem.token].status != "finished":
            parts, key = tuple(map(bytes, pack_problem(problem, same_machine=False).parts)), _key("data")
            self._data[problem.token] = self._client.scatter({key: parts}, timeout=CONNECT_SECONDS)[key]
        return self._data[problem.token]

    def _collect(self, queue: JobQueue, future: "Future") -> None:
        from distributed import KilledWorker

        if (job := self._submitted.pop(future, None)) is None:
            return
        try:
            reply, seconds = future.result(NO_WORKERS_SECONDS)
        except (CancelledError, OSError):
            self._retry(queue, job)
        except KilledWorker:
            self._lose(queue, job, WorkerLost(_WORKERS_LOST))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"The Dask cluster could not run a fit ({error!r}). {SAME_EVERYWHERE}") from error
        else:
            self._accept(queue, job, reply, seconds)

    def _accept(self, queue: JobQueue, job: Job, reply: Reply, seconds: float) -> None:
        if isinstance(reply, DataNeeded):
            self._submit(queue, job, data_to=reply.address)
            return
        try:
            if isinstance(reply, Exception):
                raise reply
            queue.finish(job, unpack_fits(reply, job), seconds)
        except Unsendable as why:
            queue.keep_here(job, why)
        except WorkerLost as lost:
            # A machine that shuts down can end the child process first, so one crash is not held against the model.
            if isinstance(lost, TimedOut) or job in self._crashed:
                self._lose(queue, job, lost)
            else:
                self._crashed.add(job)
                queue.put_back(job)

    def _retry(self, queue: JobQueue, job: Job) -> None:
        self._losses[job] += 1
        if self._losses[job] > _MOST_LOSSES:
            self._lose(queue, job, WorkerLost(_WORKERS_LOST))
        else:
            queue.put_back(job)

    def _lose(self, queue: JobQueue, job: Job, lost: WorkerLost) -> None:
        """The job's other folds fail with it, so Dask need not start them."""
        queue.lose(job, lost)
        if queue.seconds_left > 0:
            others = [future for future, other in self._submitted.items() if other.trials == job.trials]
            self._client.cancel(others)
            for future in others:
                del self._submitted[future]

    def _stop(self) -> None:
        """Cancelling a task does not interrupt it, so the child processes are stopped as well."""
        self._client.cancel(list(self._submitted))
        self._submitted.clear()
        self._client.run(dask_worker.dismiss, self._session, on_error="ignore")
        self._session = uuid.uuid4().hex

    def close(self) -> None:
        with self._closing, suppress(OSError):
            if self._client.status == "running" and self._data:
                self._stop()
                self._client.cancel(list(self._data.values()))


def _key(kind: str) -> str:
    return f"trynext-{kind}-{uuid.uuid4().hex}"


@contextmanager
def _own_code_by_value() -> Iterator[None]:
    """The user's files are on this machine only, so their code travels with each job."""
    known = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in own_modules() if module.__name__ not in known]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
