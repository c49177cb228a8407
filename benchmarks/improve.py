"""The error that `improve` leaves in 15 s, beside what FLAML leaves in 30 s, on the same held-out rows.

Both are limited by the clock, so run this on a quiet machine. `--rows 50000` takes as many as each table can spare.
"""

import time
import warnings

import numpy as np
from flaml import AutoML

import trynext
from benchmarks.data import HELD_OUT, Split, arguments, split
from benchmarks.measure import show

SECONDS, FLAML_SECONDS = 15, 30


def flaml_error(rows: Split, jobs: int) -> float:
    peer = AutoML()
    peer.fit(
        *rows.train, task=rows.task, metric=rows.problem.metric.name, time_budget=FLAML_SECONDS, n_jobs=jobs, verbose=0
    )
    return rows.error_of_fitted(peer)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=HELD_OUT)
    parser.add_argument("--rows", type=int, default=3_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in given.tables:
        rows, began = split(given.data, name, given.rows, given.seed), time.perf_counter()
        result = trynext.improve(None, *rows.train, budget=SECONDS, n_jobs=given.jobs)
        seconds, ours = time.perf_counter() - began, rows.error_of_fitted(result.estimator)
        theirs = flaml_error(rows, given.jobs)
        errors = {"error": ours, "FLAML": theirs, "ratio": ours / theirs}
        found.append({"table": name, "rows": len(rows.train[1]), "seconds": seconds, **errors})
    show([{"geometric mean of the ratios": np.exp(np.log(show(found).ratio).mean())}])


if __name__ == "__main__":
    main()
