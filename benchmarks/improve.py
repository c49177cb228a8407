"""The error that `improve` leaves in 15 s, beside what FLAML leaves in 30 s, on the same held-out rows.

Both are limited by the clock, so run this on a quiet machine. `--rows 50000` takes as many as each table can spare,
and the table `generated` can spare any number.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from flaml import AutoML
from sklearn.datasets import make_friedman1
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.metrics import roc_auc_score

import trynext
from benchmarks.data import LARGE, Split, arguments, split
from benchmarks.measure import show
from benchmarks.starts import named

SECONDS, FLAML_SECONDS = 15, 30
# On more rows, its SVM takes too long.
MOST_ROWS_FOR_A_STACK = 5_000


def flaml_error(rows: Split, jobs: int) -> float:
    peer = AutoML()
    peer.fit(
        *rows.train, task=rows.task, metric=rows.problem.metric.name, time_budget=FLAML_SECONDS, n_jobs=jobs, verbose=0
    )
    if rows.problem.metric.name == "roc_auc":
        # scikit-learn's scorer does not take FLAML for a classifier.
        X, y = rows.test
        return 1 - roc_auc_score(y == peer.classes_[1], peer.predict_proba(X)[:, 1])
    return rows.error_of_fitted(peer)


def stack_error(rows: Split, jobs: int) -> float:
    """Five default models, stacked. It shows how much room these tables leave below FLAML."""
    members = [(name, named(name, rows.task)) for name in ("linear", "svm", "neighbors", "forest", "boosting")]
    return rows.error(
        (StackingClassifier if rows.task == "classification" else StackingRegressor)(members, n_jobs=jobs)
    )


def generated(rows: int, seed: int) -> Split:
    X, y = make_friedman1(rows + 10_000, 20, noise=1, random_state=seed)
    X, y = pd.DataFrame(X).add_prefix("x"), pd.Series(y)
    return Split((X[:rows], y[:rows]), (X[rows:], y[rows:]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=LARGE)
    parser.add_argument("--rows", type=int, default=3_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in given.tables:
        size = given.rows, given.seed
        rows, began = generated(*size) if name == "generated" else split(given.data, name, *size), time.perf_counter()
        result = trynext.improve(None, *rows.train, budget=SECONDS, n_jobs=given.jobs)
        seconds, ours = time.perf_counter() - began, rows.error_of_fitted(result.estimator)
        theirs = flaml_error(rows, given.jobs)
        errors = {"error": ours, "FLAML": theirs, "ratio": ours / theirs}
        if given.rows <= MOST_ROWS_FOR_A_STACK:
            errors["a stack's ratio"] = stack_error(rows, given.jobs) / theirs
        found.append({"table": name, "rows": len(rows.train[1]), "seconds": seconds, **errors})
        print(*found[-1].values(), file=sys.stderr)
    show([np.exp(np.log(show(found).filter(like="ratio")).mean()).add_prefix("geometric mean of the ").to_dict()])


if __name__ == "__main__":
    main()
