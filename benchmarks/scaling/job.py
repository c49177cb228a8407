"""One job, and how it is measured."""

import multiprocessing
import os
import pickle
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from benchmarks.scaling.inputs import Size

INPUT = Path("input.pickle")
MAXRSS_IN_MB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Job:
    """`ours` and `theirs` take what `make` returns: its items, if that is a tuple, and nothing if it is None.

    An input that is no table has `per_row` of its `unit` for each row of the size. With no `axes`, its size is fixed.
    """

    name: str
    make: Callable[[Size], Any]
    ours: Callable[..., Any]
    peer: str
    theirs: Callable[..., Any]
    axes: tuple[str, ...] = ("rows",)
    unit: str = "rows"
    per_row: float = 1


def prepare(job: Job, size: Size) -> None:
    """Leave the input in the current folder. Made in this process, it would leave free memory for forks to reuse."""
    _forked(lambda: INPUT.write_bytes(pickle.dumps(job.make(size))))


def measure(work: Callable[..., Any], most_seconds: float) -> tuple[float, float] | None:
    """CPU seconds and peak megabytes of `work` on the prepared input, or None if it was stopped."""
    return _forked(lambda: _measured(work, most_seconds))


def _measured(work: Callable[..., Any], most_seconds: float) -> tuple[float, float]:
    with INPUT.open("rb") as file:
        made = pickle.load(file)
    arguments = made if isinstance(made, tuple) else () if made is None else (made,)
    signal.setitimer(signal.ITIMER_PROF, most_seconds)
    peak, start = _peak(), time.process_time()
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        work(*arguments)
    seconds = time.process_time() - start + os.times().children_user + os.times().children_system
    workers = psutil.Process().children(recursive=True)
    seconds += sum(sum(each.cpu_times()[:2]) for each in workers)
    return seconds, _peak() - peak + sum(each.memory_info().rss for each in workers) / 2**20


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_IN_MB


def _forked(work: Callable[[], Any]) -> Any:
    def send(pipe: Connection) -> None:
        pipe.send(work())

    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=send, args=(writer,))
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise ChildProcessError(f"The job ended with code {process.exitcode}.")
    return reader.recv() if reader.poll() else None
