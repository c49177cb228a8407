"""Runs jobs on a Dask cluster.

Each job is pinned to a free thread of one Dask worker, beside that worker's own copy of the data. Left to itself,
Dask would drop copies between runs and fetch them again.
"""

import queue
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle

from trynext.display.words import listing
from trynext.engine.backends import dask_worker
from trynext.engine.backends.dask_client import CONNECT_SECONDS, connected
from trynext.engine.backends.job_queue import POLL_SECONDS, JobQueue
from trynext.engine.backends.serialization import fits_from, parcel_of, pickled
from trynext.engine.backends.timeouts import runs_own_code
from trynext.engine.backends.workers import TimedOut, Unsendable, WorkerLost
from trynext.engine.jobs import Job
from trynext.engine.preparing import Preparer
from trynext.errors import InputError
from trynext.problem.problem import Problem
from trynext.store.environment import loaded_libraries, own_modules, versions

# How often to ask which workers there are.
_ROLL_CALL_SECONDS = 0.5
# Time enough for a nanny or a batch system to bring a worker back.
NO_WORKERS_SECONDS = 120
# A job that outlives this many Dask workers is what ends them.
_MOST_LOST_WORKERS = 3
_SAME_EVERYWHERE = "Install the same trynext and libraries on the scheduler and on every worker as here."


class DaskRunner:
    def __init__(self, client: Any) -> None:
        self._closing = ExitStack()
        self._client = self._closing.enter_context(connected(client))
        self._address, self._name = self._client.scheduler.address, uuid.uuid4().hex
        self._threads: dict[str, int] = {}
        self._called, self._last_seen = -_ROLL_CALL_SECONDS, 0.0
        # By the problem's token, and for a copy also by its worker's address.
        self._sources: dict[int, Any] = {}
        self._copies: dict[tuple[int, str], Any] = {}
        self._running: dict[Any, tuple[Job, str]] = {}
        self._answered: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lost_workers: Counter[Job] = Counter()
        self._crashed: set[Job] = set()

    def run(self, batch: JobQueue) -> None:
        preparer, self._last_seen = Preparer(batch.problem), time.monotonic()
        try:
            with _own_code_by_value():
                while not batch.over:
                    self._call_roll(batch)
                    self._hand_out(batch)
                    if job := batch.take(batch.unsendable.__contains__):
                        batch.finish(job, job.run(preparer))
                    with suppress(queue.Empty):
                        self._collect(batch, self._answered.get(timeout=POLL_SECONDS))
        except OSError as error:
            raise self._scheduler_gone() from error
        finally:
            self._running.clear()

    def _scheduler_gone(self) -> InputError:
        return InputError(f"The connection to the Dask scheduler at {self._address} was lost. Start it, and run again.")

    def _call_roll(self, batch: JobQueue) -> None:
        """Welcome new workers, and take back the jobs of those that have gone."""
        if self._client.status != "running":
            raise self._scheduler_gone()
        if time.monotonic() - self._called < _ROLL_CALL_SECONDS:
            return
        present = self._client.nthreads()
        welcome = self._welcome([address for address in present if address not in self._threads])
        self._threads = {address: present[address] for address in present if address in {*self._threads, *welcome}}
        self._called = time.monotonic()
        for future in [future for future, (_, address) in self._running.items() if address not in present]:
            self._retry(batch, self._running.pop(future)[0])
            future.cancel()
        if self._threads:
            self._last_seen = self._called
        elif self._called - self._last_seen > NO_WORKERS_SECONDS:
            raise InputError(
                f"Every worker of the Dask scheduler at {self._address} has gone. "
                f"Start one with `dask worker {self._address}`, and run again."
            )

    def _welcome(self, addresses: list[str]) -> list[str]:
        """Those that answer. One with other code would give other results, so it is refused."""
        if not addresses:
            return []
        libraries = loaded_libraries()
        ours, answers = versions(libraries), self._client.run(versions, libraries, workers=addresses, on_error="return")
        for address, theirs in answers.items():
            if isinstance(theirs, ImportError):
                raise InputError(f"The Dask worker at {address} cannot import trynext. {_SAME_EVERYWHERE}")
            if isinstance(theirs, dict) and theirs != ours:
                others = [
                    f"{name} {theirs.get(name)} (here {ours[name]})" for name in ours if theirs.get(name) != ours[name]
                ]
                raise InputError(f"The Dask worker at {address} has {listing(others)}. {_SAME_EVERYWHERE}")
        return [address for address, theirs in answers.items() if isinstance(theirs, dict)]

    def _hand_out(self, batch: JobQueue) -> None:
        busy = Counter(address for _, address in self._running.values())
        for address in (Counter(self._threads) - busy).elements():
            if not (job := batch.take(batch.sendable)):
                return
            try:
                self._submit(batch, job, address)
            except Unsendable as why:
                batch.keep_here(job, why)
            except OSError:
                # The worker that was to get the data has just gone. If it was the scheduler, the roll call says so.
                self._retry(batch, job)

    def _submit(self, batch: JobQueue, job: Job, address: str) -> None:
        problem = batch.problem
        data, own_code = self._copy(problem, address), runs_own_code(problem, job)
        arguments = self._name, f"{self._name}-{problem.token}", data, pickled(job), own_code, batch.timeout(job)
        future = self._client.submit(dask_worker.run_job, *arguments, key=_key("fit"), workers=[address])
        self._running[future] = job, address
        future.add_done_callback(self._answered.put)

    def _copy(self, problem: Problem, address: str) -> Any:
        """This process uploads the data once, and each worker fetches it once from another."""
        place = problem.token, address
        if place not in self._copies or self._copies[place].status not in ("pending", "finished"):
            if problem.token not in self._sources or self._sources[problem.token].status != "finished":
                parts, key = tuple(map(bytes, parcel_of(problem, same_machine=False).parts)), _key("source")
                self._sources[problem.token] = self._client.scatter({key: parts}, timeout=CONNECT_SECONDS)[key]
            self._copies[place] = self._client.submit(
                tuple, self._sources[problem.token], key=_key("data"), workers=[address]
            )
        return self._copies[place]

    def _collect(self, batch: JobQueue, future: Any) -> None:
        from distributed import KilledWorker

        if future not in self._running:
            return
        job, _ = self._running.pop(future)
        try:
            reply = self._fetch(future)
        except (CancelledError, KilledWorker, OSError):
            self._retry(batch, job)
            return
        except Exception as error:
            raise InputError(f"The Dask cluster could not run a fit ({error!r}). {_SAME_EVERYWHERE}") from error
        self._accept(batch, job, reply)

    def _fetch(self, future: Any, wait: float = CONNECT_SECONDS) -> Any:
        """An answer can be lost with its worker, and Dask would then wait for that worker to come back."""
        try:
            return future.result(wait)
        except TimeoutError:
            if not any(self._client.who_has([future]).values()):
                raise
        return self._fetch(future, 4 * wait)

    def _accept(self, batch: JobQueue, job: Job, reply: bytes | WorkerLost | Unsendable) -> None:
        try:
            if isinstance(reply, Exception):
                raise reply
            batch.finish(job, fits_from(reply, job))
        except Unsendable as why:
            batch.keep_here(job, why)
        except WorkerLost as lost:
            # A machine that shuts down can end our process first, so one crash is not held against the model.
            if isinstance(lost, TimedOut) or job in self._crashed:
                batch.lose(job, lost)
            else:
                self._crashed.add(job)
                batch.put_back(job)

    def _retry(self, batch: JobQueue, job: Job) -> None:
        self._called = -_ROLL_CALL_SECONDS
        self._lost_workers[job] += 1
        if self._lost_workers[job] > _MOST_LOST_WORKERS:
            batch.lose(job, WorkerLost("every Dask worker that ran it was lost, most likely for lack of memory"))
        else:
            batch.put_back(job)

    def close(self) -> None:
        with self._closing, suppress(OSError):
            if self._client.status == "running" and self._threads:
                self._client.cancel([*self._copies.values(), *self._sources.values()])
                self._client.run(dask_worker.dismiss, self._name, on_error="ignore")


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
