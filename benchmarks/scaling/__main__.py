"""Picks the jobs and sizes, and prints a Markdown table, a row at a time."""

import argparse
import gc
import os
import pkgutil
import tempfile
import warnings
from contextlib import chdir
from fnmatch import fnmatch
from importlib import import_module

import pyarrow as pa
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import trynext
from benchmarks import scaling
from benchmarks.scaling.calls import CALLS, WITHOUT_INPUT
from benchmarks.scaling.commands import COMMANDS
from benchmarks.scaling.inputs import AXES, grown
from benchmarks.scaling.job import Job, measure, prepare
from trynext.cli import app

JOBS = [*CALLS, *COMMANDS]
# What the jobs import only when they run, besides trynext's own modules.
LATE_IMPORTS = ("dask.dataframe", "pyarrow.parquet", "river.linear_model", "river.preprocessing")


def check_every_call_has_a_job() -> None:
    wanted = {*trynext.__all__, *(f"trynext {name}" for name in app.COMMANDS)}
    if missing := wanted - {job.name for job in JOBS} - set(WITHOUT_INPUT):
        raise SystemExit(f"No job measures {', '.join(sorted(missing))}. Add one to calls.py or commands.py.")


def warm() -> None:
    own = (module.name for module in pkgutil.walk_packages(trynext.__path__, "trynext."))
    for name in (*LATE_IMPORTS, *(name for name in own if not name.endswith("__main__"))):
        import_module(name)
    threadpool_limits(1)
    pa.set_cpu_count(1)
    # scikit-learn's first fit searches every loaded library for thread pools.
    KMeans(1).fit([[0.0]])
    # A collection in a fork would otherwise copy every page of the imports.
    gc.freeze()


def row(job: Job, axis: str, times: list[int], most_seconds: float) -> list[str]:
    """One row of the table, with a cell for each size."""
    sides: list[list[tuple[float, float] | None]] = [[], []]
    for each in times if job.axes else times[:1]:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(job, grown(axis, each))
            for work, found in zip((job.ours, job.theirs), sides, strict=True):
                found.append(None if None in found else measure(work, most_seconds))
    first = getattr(AXES[axis], axis)
    smallest = f"{first * job.per_row:,.0f} {job.unit}" if axis == "rows" else f"{first} {axis}"
    pairs = list(zip(*sides, strict=True))
    seconds = [" / ".join(_seconds(side[0]) if side else "–" for side in pair) for pair in pairs]
    megabytes = " / ".join(f"{side[1]:,.0f}" if side else "–" for side in pairs[-1]) if job.axes else ""
    return [
        f"`{job.name}`",
        job.peer,
        smallest if job.axes else "",
        *seconds,
        *[""] * (len(times) - len(pairs)),
        megabytes,
    ]


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}" if value < 10 else f"{value:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=scaling.__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help="names or patterns, such as audit or 'trynext *'")
    parser.add_argument("--skip", nargs="+", default=[], help="names or patterns to leave out")
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10, 100], help="multiples of the smallest input")
    parser.add_argument("--grow", nargs="+", choices=AXES, default=list(AXES), help="what to make larger")
    parser.add_argument("--most-seconds", type=float, default=120, help="stop a run after this much CPU time")
    given = parser.parse_args()
    check_every_call_has_a_job()
    jobs = [
        job
        for job in JOBS
        if any(fnmatch(job.name, each) for each in given.jobs)
        and not any(fnmatch(job.name, each) for each in given.skip)
    ]
    if not jobs:
        parser.error(f"No job is chosen. The jobs are: {', '.join(job.name for job in JOBS)}")
    os.environ.pop("TRYNEXT_STORE", None)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    warm()
    warnings.simplefilter("ignore")
    header = ["Job", "Peer", "× 1 is", *(f"× {each}" for each in given.times), f"MB at × {given.times[-1]}"]
    print("CPU seconds and megabytes, trynext / peer. A dash is a run stopped at --most-seconds, or a larger one.\n")
    print(_line(header), _line(["---"] * len(header)), sep="\n", flush=True)
    failed = []
    for axis, job in ((axis, job) for axis in given.grow for job in jobs if axis in (job.axes or ["rows"])):
        try:
            print(_line(row(job, axis, given.times, given.most_seconds)), flush=True)
        except ChildProcessError:
            failed.append(f"{job.name} ({axis})")
    if failed:
        raise SystemExit(f"These jobs failed, with the errors above: {', '.join(failed)}.")


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
