"""Is the first step the right one, and does it gain what it says?

Each case diagnoses a start model on at most 1,500 rows, fits the steps to those rows, and scores them on others.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import TUNING, arguments, split
from benchmarks.measure import show
from benchmarks.starts import menu, starts
from benchmarks.tables import SET_ASIDE

ROWS = 1_500
HARM = 1.02


def cases(data: Path, name: str, seed: int) -> list[dict[str, Any]]:
    rows = split(data, name, ROWS, seed)
    train, error = rows.train, rows.error
    found = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        best = min(map(error, menu(rows.task)))
        for start, model in starts(rows.task).items():
            diagnosis = trynext.diagnose(model, *train, n_jobs=1)
            steps = [step for step in diagnosis.steps if step.estimator is not None]
            kept = [step for step in steps if step.keeps_model]
            before = error(model)
            first, own = (error(each[0].estimator) if each else before for each in (steps, kept))
            gain = steps[0].gain if steps else trynext.Estimate(np.nan, np.nan, np.nan)
            errors = {"menu": best, "before": before, "first": first, "own": own}
            promised = {"gain": gain.value, "low": gain.low, "high": gain.high}
            found.append({"table": name, "start": start, "verdict": diagnosis.verdict, **errors, **promised})
    return found


def summary(results: pd.DataFrame) -> dict[str, float]:
    stepped, gainable = results.dropna(subset="gain"), results[results.menu < results.before]
    true_gain = stepped.before - stepped["first"]
    return {
        "cases": len(results),
        "first ÷ menu": np.exp(np.log(results["first"] / results.menu).mean()),
        "own family's share": ((gainable.before - gainable.own) / gainable.before).sum()
        / (1 - gainable.menu / gainable.before).sum(),
        "harm": (results["first"] > HARM * results.before).mean(),
        "coverage": true_gain.between(stepped.low, stepped.high).mean(),
        "below": (true_gain < stepped.low).mean(),
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=SET_ASIDE, help=f"tune on others, such as {TUNING}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    by_table = Parallel(given.jobs)(delayed(cases)(given.data, name, given.seed) for name in given.tables)
    show([summary(show(case for found in by_table for case in found))])


if __name__ == "__main__":
    main()
