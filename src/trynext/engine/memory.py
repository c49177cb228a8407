"""Keeps the memory of a run on a large table in proportion to the table."""

import ctypes
import os
import sys

from trynext.engine.backends.workers import cores
from trynext.engine.jobs import Job
from trynext.engine.preparing import Preparer
from trynext.engine.trial import Fit
from trynext.introspection.cost import added_columns
from trynext.pipelines.parts import Estimator
from trynext.problem.problem import Problem

# From this many cells on, a process's data outweighs its libraries.
LARGE_CELLS = 1_000_000
_WORKER_LIBRARY_BYTES = 250 * 2**20
# A worker's copy of the table and one prepared fold take about six floats for each cell.
_WORKER_BYTES_A_CELL = 6 * 8
# A remedy that adds columns holds them about three times over while it builds them.
_BYTES_AN_ADDED_CELL = 3 * 8
# The added columns of all running jobs may take this much for each core. Jobs that need more run one at a time.
ADDED_BYTES_A_CORE = 300 * 2**20


def is_large(problem: Problem) -> bool:
    return problem.rows * problem.width >= LARGE_CELLS


def most_workers(problem: Problem) -> int:
    """How many workers fit in half of the machine's memory."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else sys.maxsize
    return max(1, memory // 2 // (_WORKER_LIBRARY_BYTES + _WORKER_BYTES_A_CELL * problem.rows * problem.width))


def added_bytes(problem: Problem, job: Job) -> int:
    """What the job needs for columns that trynext's own steps add. The trials of a job share their steps."""
    trial = job.trials[0]
    return _added_bytes(problem, trial.estimator, trial.size(problem, job.fold) + len(problem.folds[job.fold].test))


def _added_bytes(problem: Problem, estimator: Estimator, rows: int) -> int:
    large = rows * problem.width >= LARGE_CELLS or is_large(problem)
    return _BYTES_AN_ADDED_CELL * rows * added_columns(estimator, problem) if large else 0


def run_side_by_side(problem: Problem, estimator: Estimator, rows: int) -> bool:
    """Whether two fits to this many rows would run at once."""
    at_once = cores(problem.compute.n_jobs)
    return at_once > 1 and 2 * _added_bytes(problem, estimator, rows) <= at_once * ADDED_BYTES_A_CORE


def run_and_free(job: Job, preparer: Preparer) -> list[Fit]:
    """Run a job. If it needs much memory, the cached folds are freed before it and after it."""
    heavy = added_bytes(preparer.problem, job) > ADDED_BYTES_A_CORE
    _free_memory(preparer, heavy)
    fits = job.run(preparer)
    _free_memory(preparer, heavy)
    return fits


def _free_memory(preparer: Preparer, heavy: bool) -> None:
    if heavy:
        preparer.clear()
    # glibc keeps freed memory in the process, and `malloc_trim` returns it for other workers to use. Allocating it
    # again takes time, so this is done only for large tables.
    wanted = is_large(preparer.problem) and (heavy or preparer.problem.compute.n_jobs != 1)
    if sys.platform == "linux" and wanted and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
