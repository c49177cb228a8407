"""Plants a fault in a model of a real table, and checks that the verdict names it.

Whether a case counts is settled on held-out rows, which the diagnosis never sees. A fault counts if it costs at
least a quarter more error than the best model of the menu, or for a fit cut short, than the finished line. A sound
model counts unless the first step really does remove a tenth of its error, and is rightly judged if it is called
healthy or its fault is called small.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import HELD_OUT, Split, arguments, split
from benchmarks.measure import show
from benchmarks.starts import menu, named, penalized

ROWS = 1_000
HURTS, AT_ITS_BEST = 1.25, 0.9


def with_target(rows: Split, curved: bool, seed: int) -> Split:
    """The table's own columns with a made-up target: a noisy line in three of them, or a noisy curve."""
    X = pd.concat([rows.train[0], rows.test[0]])
    rng, numbers = np.random.default_rng(seed), X.select_dtypes("number").dropna(axis=1)
    numbers = numbers[numbers.nunique().nlargest(3).index]
    values = numbers.rank() if curved else numbers
    values = ((values - values.mean()) / values.std()).to_numpy()
    signal = values[:, 0] ** 2 + values[:, 1] * values[:, 2] if curved else values @ [1.0, -0.7, 0.5]
    y = pd.Series(signal + rng.normal(0, 0.5 * signal.std(), len(X)), X.index)
    return Split(*((part, y[part.index]) for part, _ in (rows.train, rows.test)))


def planted(rows: Split, best: Any, seed: int) -> Iterator[tuple[str, str, Any, Split]]:
    task = rows.task
    yield "full tree", "high_variance", named("tree", task, random_state=0), rows
    yield "one neighbor", "high_variance", named("neighbors", task, n_neighbors=1), rows
    yield "stump", "high_bias", named("tree", task, max_depth=1), rows
    yield "huge penalty", "high_bias", penalized(task, 1e6), rows
    yield "line on a curve", "high_bias", named("linear", "regression"), with_target(rows, True, seed)
    slow = ("linear", {"scale": False}) if task == "classification" else ("descent", {"learning_rate": 0.01})
    yield "two iterations", "not_converged", named(slow[0], task, max_iter=2, **slow[1]), rows
    X, y = rows.train
    shuffled = Split((X, pd.Series(np.random.default_rng(seed).permutation(y), X.index)), rows.test)
    yield "shuffled labels", "no_signal", named("boosting", task), shuffled
    yield "line on a line", "healthy", penalized("regression", 10), with_target(rows, False, seed)
    yield "best of the menu", "healthy", best, rows


def cases(data: Path, name: str, seed: int) -> list[dict[str, Any]]:
    found = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        real = split(data, name, ROWS, seed)
        errors = {model: real.error(model) for model in menu(real.task)}
        best, line = min(errors, key=errors.__getitem__), next(iter(errors))
        for fault, expected, model, rows in planted(real, best, seed):
            sound = errors[line if expected == "not_converged" else best]
            if rows is real and expected != "healthy" and rows.error(model) < HURTS * sound:
                continue
            diagnosis = trynext.diagnose(model, *rows.train, n_jobs=1)
            step = next((step.estimator for step in diagnosis.steps if step.estimator is not None), None)
            beaten = expected == "healthy" and step is not None and rows.error(step) < AT_ITS_BEST * rows.error(model)
            found.append({"table": name, "case": fault, "verdict": diagnosis.verdict, "counts": not beaten})
            found[-1]["right"] = diagnosis.verdict == expected or (expected == "healthy" and diagnosis.small_fault)
    return found


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=HELD_OUT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given = parser.parse_args()
    by_table = Parallel(given.jobs)(delayed(cases)(given.data, name, given.seed) for name in given.tables)
    results = show(case for found in by_table for case in found).query("counts")
    show(results.groupby("case", as_index=False).right.agg(["sum", "count"]).to_dict("records"))
    show([{"cases": len(results), "right": results.right.mean()}])


if __name__ == "__main__":
    main()
