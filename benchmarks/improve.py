"""The error that `improve` leaves in 30 s, beside what AutoGluon leaves in 120 s, on the same held-out rows.

Both are limited by the clock, so run this on a quiet machine. AutoGluon holds other packages to older versions, so it
is in no dependency group: add `--with 'autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.*'` to `uv run`.
"""

import sys
import tempfile
import time
import warnings

import numpy as np
from autogluon.tabular import TabularPredictor

import trynext
from benchmarks.data import Split, arguments, split
from benchmarks.measure import show

SECONDS, PEER_SECONDS = 30, 120
TABLES = ["DAAG/monica", "modeldata/check_times", "openintro/yrbss", "nycflights13/weather", "carData/MplsStops"]
PROBLEM_TYPES = {"r2": "regression", "roc_auc": "binary", "accuracy": "multiclass"}


def autogluon_error(rows: Split) -> float:
    metric, (train, test) = rows.problem.metric.name, (X.assign(target=y) for X, y in (rows.train, rows.test))
    with tempfile.TemporaryDirectory() as folder:
        peer = TabularPredictor("target", PROBLEM_TYPES[metric], metric, path=f"{folder}/model", verbosity=0)
        peer.fit(train, presets="best_v150", time_limit=PEER_SECONDS)
        return 1 - peer.evaluate(test, auxiliary_metrics=False)[metric]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--rows", type=int, default=50_000, help="at most; a table gives up to 60%% of its rows")
    parser.add_argument("--seed", type=int, default=0)
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for name in given.tables:
        rows, began = split(given.data, name, given.rows, given.seed), time.perf_counter()
        result = trynext.improve(None, *rows.train, budget=SECONDS)
        seconds, ours = time.perf_counter() - began, rows.error_of_fitted(result.estimator)
        theirs = autogluon_error(rows)
        errors = {"error": ours, "AutoGluon": theirs, "ratio": ours / theirs}
        found.append({"table": name, "rows": len(rows.train[1]), "seconds": seconds, **errors})
        print(*found[-1].values(), file=sys.stderr)
    ratios = show(found).ratio
    show([{"geometric mean": np.exp(np.log(ratios).mean()), "worst": ratios.max()}])


if __name__ == "__main__":
    main()
