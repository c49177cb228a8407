"""Whole commands, on generated tables: latency, the cache, the budget, and memory. It needs a quiet machine."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.measure import show, whole_process

REPEATS = 3
SLOW_IDEA = """
import time
from sklearn.naive_bayes import GaussianNB

class Slow(GaussianNB):
    def fit(self, X, y):
        time.sleep(3600)

slow = Slow()
"""


def table(rows: int, columns: int, suffix: str = "csv") -> str:
    X, y = make_classification(rows, columns, n_informative=8, random_state=0)
    frame, name = pd.DataFrame(X).add_prefix("x").assign(y=y), f"{rows}.{suffix}"
    getattr(frame, f"to_{suffix}")(name, index=False)
    return name


def diagnose(file: str, *options: object) -> dict[str, float]:
    before = os.times()
    command = [sys.executable, "-m", "trynext", "diagnose", file, "--target", "y", *map(str, options)]
    seconds, megabytes = whole_process(command)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return {"seconds": seconds, "cpu_seconds": cpu, "peak_mb": megabytes}


def latency() -> Iterator[dict[str, Any]]:
    """A default diagnosis of 1,000 rows: without the cache, filling it, and from it."""
    file, runs = table(1_000, 15), []
    for _ in range(REPEATS):
        shutil.rmtree(".trynext", ignore_errors=True)
        runs.append({"no cache": diagnose(file, "--no-cache"), "first": diagnose(file), "repeated": diagnose(file)})
    for name, first in runs[0].items():
        yield {"run": name} | {figure: median(run[name][figure] for run in runs) for figure in first}


def budget() -> Iterator[dict[str, Any]]:
    """With a candidate that never finishes, and with a table that is too large for the time."""
    Path("ideas.py").write_text(SLOW_IDEA, encoding="utf-8")
    cases = {"endless trial": [table(1_000, 15), "--try", "ideas.py"], "30,000 rows": [table(30_000, 30)]}
    for name, arguments in cases.items():
        for seconds in (8, 15):
            measured = diagnose(*arguments, "--budget", seconds, "--no-cache")
            yield {"case": name, "budget": seconds, **measured, "ratio": measured["seconds"] / seconds}


def memory() -> Iterator[dict[str, Any]]:
    yield {"table": "1,000,000 × 30"} | diagnose(table(1_000_000, 30, "parquet"), "--jobs", 2)


def main() -> None:
    parts = {part.__name__: part for part in (latency, budget, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]
    os.environ.pop("TRYNEXT_STORE", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        show(part())


if __name__ == "__main__":
    main()
