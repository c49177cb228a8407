"""Worker processes that can be killed. They are started fresh, never forked, and never import the user's script.

This module imports little, so that a command can start workers before it loads scikit-learn itself.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
# Ctrl-C reaches the whole process group. The parent decides what to do about it.
_START = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import trynext.engine.worker as w; w.serve()"

_MOST_WARMED = 4

_idle: list["Worker"] = []
_lock = threading.Lock()


class WorkerLost(Exception):
    """The process ended before it answered."""


class Worker:
    """One process, which holds one problem at a time. `tainted` ones have loaded a user's code, which may change."""

    def __init__(self) -> None:
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        command = [sys.executable, "-P", "-c", _START]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.ready = False
        self.tainted = False
        self.holds: int | None = None

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        if not self.ready:
            self._receive()
            self.ready = True

    def ask(self, request: str, payload: bytes = b"") -> Any:
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):
            pickle.dump((request, payload), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
        return self._receive()

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.kill()
            raise WorkerLost(self._process.returncode) from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()


def cores(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is every core and -2 all but one. Unlike there, so is None."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + (n_jobs or -1))


def warm_for(n_jobs: int | None) -> None:
    """Start workers ahead of need, so that they import their libraries while this process does."""
    count = min(n_jobs if n_jobs and n_jobs > 0 else os.cpu_count() or 1, _MOST_WARMED) - 1
    with _lock:
        _idle.extend(Worker() for _ in range(count - len(_idle)))


def any_idle() -> bool:
    return bool(_idle)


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
    if worker.ready and worker.alive and not worker.tainted:
        with suppress(WorkerLost):
            worker.ask("forget")
            worker.holds = None
            with _lock:
                _idle.append(worker)
            return
    worker.kill()


@atexit.register
def stop_all() -> None:
    with _lock:
        while _idle:
            _idle.pop().kill()
