"""Worker processes that can be killed. They are started fresh, never forked, and never import the user's script.

This module imports little, so that a command can start workers before it loads scikit-learn itself.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

# Each worker has one core, also for the libraries that the user's own code calls.
ONE_THREAD = dict.fromkeys(
    [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")]
    + ["VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"],
    "1",
)
# On Windows, Ctrl-C reaches the workers too. The parent decides what to do about it.
_START = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from trynext.engine.backends.worker_process import serve
serve(draws={draws})
"""
# At most this many workers start before the size of the table is known, since a small table needs no more.
_MOST_WARMED = 3
# The exit code of a worker that had no memory for a request or for its reply.
OUT_OF_MEMORY_CODE = 86

_idle: list["Worker"] = []
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A forked child would otherwise share its parent's workers, and could read another process's reply.
    os.register_at_fork(after_in_child=_idle.clear)


class WorkerLost(Exception):
    """The process ended before it answered."""


class TimedOut(WorkerLost):
    """The process was killed for taking too long."""


class Unsendable(Exception):
    """The job or its data cannot be carried to a worker, or its result back."""


class PackedProblem(NamedTuple):
    """A problem, packed for workers. `name` is unique to it."""

    name: str
    parts: Sequence[bytes | memoryview]


class Worker:
    """One process, which holds one problem at a time.

    One that `ran_user_code` is not reused by later calls, because the user may have edited that code. One that
    `draws` spends its idle time on getting ready to make a report.
    """

    def __init__(self, draws: bool = False) -> None:
        self.draws = draws
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START.format(draws=draws)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
            # In a group of its own, it can be killed together with any process that a model starts.
            start_new_session=True,
        )
        self.started = threading.Event()
        self.ran_user_code = self.busy = False
        self._usable = self._killed = self._timed_out = False
        self.holds: str | None = None
        threading.Thread(target=self._await_start, daemon=True).start()

    def _await_start(self) -> None:
        with suppress(WorkerLost):
            self._receive()
            self._usable = True
        self.started.set()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def needs_replacing(self) -> bool:
        """Whether it started and then ended. One that failed to start is not replaced, as the next would fail too."""
        return self._usable and not self.alive

    def run(self, packed: PackedProblem, job: bytes, timeout: float | None) -> bytes:
        """The pickled fits of a pickled job. The data is sent only if this worker does not hold it yet."""
        self.busy = True
        timer = threading.Timer(min(timeout or 0, threading.TIMEOUT_MAX), self._time_out)
        timer.daemon = True
        try:
            self.started.wait()
            if not self._usable:
                raise Unsendable("the worker process did not start")
            if self.holds != packed.name:
                self.forget()
                self._ask("hold", packed.parts)
                self.holds = packed.name
            if timeout is not None:
                timer.start()
            return self._ask("run", [job])
        finally:
            timer.cancel()
            self.busy = False

    def call(self, function: bytes) -> bytes:
        """The pickled result of a pickled function of no arguments."""
        self.busy = True
        reply = self._ask("call", [function])
        self.busy = False
        return reply

    def forget(self) -> None:
        if self.holds:
            self.holds = None
            self._ask("forget", [])

    def _ask(self, request: str, parts: Sequence[bytes | memoryview]) -> bytes:
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):
            pickle.dump((request, [len(part) for part in parts]), self._process.stdin)
            self._process.stdin.writelines(parts)
            self._process.stdin.flush()
        if isinstance(reply := self._receive(), str):
            raise Unsendable(reply)
        return reply

    def _receive(self) -> bytes | str:
        assert self._process.stdout is not None
        try:
            reply, out_of_memory = pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.kill()
            raise (TimedOut if self._timed_out else WorkerLost)(_ending(self._process.returncode)) from None
        if out_of_memory:
            # What the fit left behind would make later fits fail too, so a fresh process takes this one's place.
            self.kill()
        return reply

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def kill(self) -> None:
        if not self._killed and hasattr(os, "killpg"):
            self._killed = True
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError, ValueError):
                pipe.close()


def _ending(code: int) -> str:
    if code == OUT_OF_MEMORY_CODE:
        return "it ran out of memory"
    if code >= 0:
        return f"it ended its process, with exit code {code}"
    if -code == signal.SIGKILL:
        return "its process was killed, most likely for lack of memory"
    return f"it crashed its process ({signal.strsignal(-code)})"


def cores(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. Unlike there, so is None."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + (n_jobs or -1))


def warm_for(n_jobs: int | None, here: int = 1, drawing: bool = False) -> None:
    """Start workers ahead of need, so that they import their libraries while this process does.

    `here` is how many of the jobs this process runs itself. With `drawing`, a report is likely to follow.
    """
    # `cores` is more exact, but joblib imports NumPy, which would delay the workers' start.
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min((n_jobs if n_jobs and n_jobs > 0 else usable + 1 + (n_jobs or -1)) - here, _MOST_WARMED)
    drawing = drawing and "matplotlib.figure" not in sys.modules
    with _lock:
        _idle.extend(Worker(draws=drawing and place == 0) for place in range(len(_idle), count))


@contextmanager
def idle_drawer() -> Iterator[Worker | None]:
    """Borrow the worker that `draws`, if it is ready."""
    with _lock:
        if worker := next((each for each in _idle if each.draws and each.started.is_set()), None):
            _idle.remove(worker)
    try:
        yield worker
    finally:
        if worker:
            release(worker)


def idle_count() -> int:
    return len(_idle)


def acquire() -> Worker:
    with _lock:
        while _idle:
            worker = _idle.pop(0)
            if worker.alive:
                return worker
            worker.kill()
    return Worker()


def release(worker: Worker) -> None:
    """Keep a clean worker for the next call, without its data."""
    if worker.alive and not (worker.ran_user_code or worker.busy):
        with suppress(WorkerLost):
            worker.forget()
            with _lock:
                _idle.append(worker)
            return
    worker.kill()


@atexit.register
def stop_all() -> None:
    with _lock:
        while _idle:
            _idle.pop().kill()
