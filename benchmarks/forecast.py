"""Forecasts from 1,000 rows to 4,000, beside the error of a model that really had 4,000."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from sklearn.datasets import make_classification, make_friedman1

import trynext
from benchmarks.data import FURTHER, HELD_OUT, TUNING, arguments, table
from benchmarks.measure import show
from trynext.advice.diagnose.curves import begin_curve
from trynext.analyses.curves.learning import LearningCurve

GIVEN, FORECAST = 1_000, 4_000
# The true error is measured on rows that the larger model did not see.
FEWEST_TEST_ROWS, MOST_TEST_ROWS = 600, 6_000
MODELS = ["linear", "tree", "neighbors", "boosting"]
GENERATED = {
    "friedman": lambda: make_friedman1(10_000, 12, noise=1.5, random_state=0),
    "clusters": lambda: make_classification(10_000, 20, n_informative=8, flip_y=0.05, random_state=0),
    "wide": lambda: make_classification(10_000, 60, n_informative=6, n_classes=4, flip_y=0.1, random_state=0),
}
TABLES = {"held-out": HELD_OUT, "further": list(FURTHER), "tuning": [*TUNING, *GENERATED]}


def measured(data: Path, name: str, model: str, seed: int) -> tuple[LearningCurve, LearningCurve, float, float] | None:
    """The default curve and diagnose's cheaper one, from the first rows; the true score at their end and ahead."""
    X, y = map(pd.DataFrame, GENERATED[name]()) if name in GENERATED else table(data, name)
    if len(X) < FORECAST + FEWEST_TEST_ROWS:
        return None
    rows = np.random.default_rng(seed).permutation(len(X))[: FORECAST + MOST_TEST_ROWS]
    X, y = X.iloc[rows], y.iloc[rows].squeeze()
    curve = trynext.learning_curve(model, X[:GIVEN], y[:GIVEN], n_jobs=1)
    split = np.split(np.arange(len(X)), [FORECAST])
    task = curve.outcomes[0].problem.task
    truth = trynext.learning_curve(
        model, X, y, train_sizes=[curve.sizes[-1], FORECAST], cv=[split], task=task, n_jobs=1
    )
    return curve, begin_curve(curve.outcomes[-1], None)(), *truth.test[:, 0]


def power_law(curve: LearningCurve) -> float:
    """The peer: error = floor + scale × rows ^ −rate, by least squares."""

    def error(share: Any, floor: float, scale: float, rate: float) -> Any:
        return floor + scale * share**-rate

    errors, last = 1 - curve.test.mean(axis=1), curve.sizes[-1]
    start = errors[-1] / 2, errors[-1] / 2, 0.5
    fitted, *_ = curve_fit(error, curve.sizes / last, errors, start, bounds=(0, [np.inf, np.inf, 3]), maxfev=10_000)
    return error(FORECAST / last, *fitted)


def cases(data: Path, names: list[str], seeds: int, cache: Path | None) -> Iterator[dict[str, Any]]:
    measure = joblib.Memory(cache, verbose=0).cache(measured)
    for seed in range(seeds):
        for name in names:
            for model in MODELS:
                if not (found := measure(data, name, model, seed)):
                    break
                *curves, today, truth = found
                for source, curve in zip(("learning_curve", "diagnose"), curves, strict=True):
                    forecast = curve.forecast(FORECAST)
                    yield {
                        "curve": source,
                        "table": name,
                        "model": model,
                        "miss": abs(forecast.value - truth) / (1 - truth),
                        "inside": forecast.low <= truth <= forecast.high,
                        "power law's miss": abs(power_law(curve) / (1 - truth) - 1),
                        # The miss of a forecast that knew the true fall, but took today's error from the curve.
                        "floor": abs((1 - curve.test[-1].mean()) / (1 - today) - 1),
                        "declined": curve.caveat is not None,
                    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--on", choices=TABLES, default="held-out", help="which list of tables")
    parser.add_argument("--seeds", type=int, default=10, help="how many samples of each table")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the fitted curves between runs")
    given = parser.parse_args()
    results = pd.DataFrame(cases(given.data, TABLES[given.on], given.seeds, given.cache))
    summary = {
        "miss": "median",
        "inside": "mean",
        "power law's miss": "median",
        "floor": "median",
        "declined": "mean",
        "model": "size",
    }
    for by in (["table"], ["curve", "declined"], ["curve"]):
        wanted = {name: how for name, how in summary.items() if name not in by}
        show(results.groupby(by).agg(wanted).rename(columns={"model": "cases"}).reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
