"""Timing and printing for every benchmark."""

import os
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

T = TypeVar("T")


def cpu_seconds(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least CPU time that `work` takes on one thread, and what it returns."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
    return min(times), result


def whole_process(command: Sequence[Any]) -> tuple[float, float]:
    """Wall seconds of a command, and the peak of the resident megabytes of it and its children together."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([os.fspath(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 2**20


def show(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    print(frame.to_string(index=False, float_format=lambda value: f"{value:.4g}"), flush=True)
    return frame
