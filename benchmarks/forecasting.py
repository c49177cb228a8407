"""How far the first step gets beyond the better naive forecast, one day ahead, in mean absolute error."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import trynext
from benchmarks.data import arguments, table
from benchmarks.measure import cpu_seconds, show

LATER_SHARE = 0.2


class Job(NamedTuple):
    """`day` is one day in the units of `time`. `slot` tells apart the rows that share a time."""

    time: str
    day: Any
    horizon: int
    dropped: list[str]
    slot: str | None = None


JOBS = {
    "chicago_ridership": Job("service_date", pd.Timedelta("1D"), 1, ["bus", "total_rides"]),
    "bikeshare": Job("day", 1, 1, ["casual", "registered"], "hr"),
    "beijing_air": Job("No", 24, 24, []),
}


def naive_error(X: pd.DataFrame, y: pd.Series, job: Job, later: np.ndarray) -> float:
    """The better of the day before and the week before, worked out with pandas alone."""
    keys = [job.time, *filter(None, [job.slot])]
    known = X[keys].assign(before=y).sort_values(job.time)
    wanted = X[keys].assign(truth=y)[later].sort_values(job.time)
    shifted = (known.assign(**{job.time: known[job.time] + days * job.day}) for days in (1, 7))
    joined = (pd.merge_asof(wanted, each, on=job.time, by=job.slot) for each in shifted)
    return min(float((each.truth - each.before).abs().mean()) for each in joined)


def measure(data: Path, name: str, model: str, held_out: bool) -> dict[str, Any]:
    job, (X, y) = JOBS[name], table(data, name)
    X = X.drop(columns=job.dropped)
    later = (X[job.time] > X[job.time].quantile(1 - LATER_SHARE)).to_numpy() & held_out
    seconds, found = cpu_seconds(
        lambda: trynext.diagnose(model, X[~later], y[~later], time=job.time, horizon=job.horizon, n_jobs=1)
    )
    step = found.steps[0]
    if held_out:
        start, first = (clone(each).fit(X[~later], y[~later]) for each in (found.start.trial.estimator, step.estimator))
        trynext.observe(first, X[later], y[later])
        errors = [float(np.abs(each.predict(X[later]) - y[later]).mean()) for each in (start, first)]
        naive = naive_error(X, y, job, later)
    else:
        # The gain has been charged for the luck of being chosen, which the step's own score has not.
        errors = [-found.honest_score.value, -found.honest_score.value - step.gain.value]
        naive = -found.timeline.best_baseline.score
    return {
        "table": name,
        "verdict": found.verdict,
        "naive": f"{naive:,.1f}",
        "start": f"{errors[0]:,.1f}",
        "step 1": f"{errors[1]:,.1f}",
        "less than naive": f"{1 - errors[1] / naive:.1%}",
        "CPU seconds": seconds,
        "title": step.title,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--model", default="boosting", help="the model to start from")
    parser.add_argument("--held-out", action="store_true", help="score on the last fifth, which diagnose does not see")
    given = parser.parse_args()
    show(measure(given.data, name, given.model, given.held_out) for name in given.tables)


if __name__ == "__main__":
    main()
