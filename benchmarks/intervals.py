"""Coverage and width of 90% prediction intervals on unseen rows, beside MAPIE's around the same model."""

import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from sklearn.base import clone
from sklearn.model_selection import KFold, train_test_split
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import arguments, table
from benchmarks.forecasting import JOBS, LATER_SHARE

TUNING = ["ames", "insurance", "abalone"]
HELD_OUT = [
    *("california_housing", "diamonds", "concrete", "white_wine", "AER/CPS1988", "Ecdat/BudgetFood"),
    *("modeldata/deliveries", "modeldata/hotel_rates", "modeldata/stackoverflow", "plyr/baseball"),
]
LEVEL, TRAINING_ROWS, TEST_ROWS = 0.9, 2_000, 3_000


def measured(low: np.ndarray, high: np.ndarray, truth: np.ndarray, fifths: np.ndarray) -> dict[str, float]:
    """`worst` is the least coverage in a fifth of the predictions, and `score` is Winkler's: lower is better."""
    missed = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    worst = pd.Series(missed == 0).groupby(fifths).mean().min()
    width = (high - low).mean()
    return {
        "cover": (missed == 0).mean(),
        "worst": worst,
        "width": width,
        "score": width + 2 * missed.mean() / (1 - LEVEL),
    }


def case(X: pd.DataFrame, y: pd.Series, name: str) -> dict[str, float]:
    X, new, y, truth = train_test_split(X, y, train_size=min(TRAINING_ROWS, len(y) * 6 // 10), random_state=0)
    new, truth = new[:TEST_ROWS], truth.to_numpy(dtype=float)[:TEST_ROWS]
    began = time.process_time()
    result = trynext.intervals(name, X, y, level=LEVEL, task="regression", n_jobs=1, store=False)
    ours, between = result.predict(new), time.process_time()
    peer = CrossConformalRegressor(clone(result.estimator), LEVEL, cv=KFold(5, shuffle=True, random_state=0))
    _, ends = peer.fit_conformalize(X, y).predict_interval(new)
    seconds = {"seconds": between - began, "mapie_seconds": time.process_time() - between}
    fit, calibration, fit_y, calibration_y = train_test_split(X, y, test_size=0.25, random_state=0)
    split = SplitConformalRegressor(clone(result.estimator), LEVEL, prefit=False).fit(fit, fit_y)
    split_width = np.ptp(split.conformalize(calibration, calibration_y).predict_interval(new)[1], axis=1).mean()
    fifths = pd.qcut(ours["prediction"].rank(method="first"), 5, labels=False).to_numpy()
    mine = measured(ours["prediction_low"].to_numpy(), ours["prediction_high"].to_numpy(), truth, fifths)
    theirs = measured(ends[:, 0, 0], ends[:, 1, 0], truth, fifths)
    shares = {key: mine[key] for key in ("cover", "worst")} | {
        f"mapie_{key}": theirs[key] for key in ("cover", "worst")
    }
    return (
        shares
        | {f"{key}_ratio": mine[key] / theirs[key] for key in ("width", "score")}
        | {"to_split": mine["width"] / split_width}
        | seconds
    )


def covered(found: pd.DataFrame, truth: pd.Series) -> float:
    return float(truth.between(found["prediction_low"], found["prediction_high"]).mean())


def improved(X: pd.DataFrame, y: pd.Series) -> float:
    """The coverage of the model that `improve` hands back."""
    X, new, y, truth = train_test_split(X, y, train_size=min(TRAINING_ROWS, len(y) * 6 // 10), random_state=0)
    model = trynext.improve("linear", X, y, 8, task="regression", n_jobs=1, store=False).estimator
    return covered(trynext.predict_interval(model, new[:TEST_ROWS]), truth[:TEST_ROWS])


def forecast(data: Path, name: str) -> dict[str, float]:
    """On the last fifth of a series: a day ahead, and 2 to 14 days ahead from ten points in it."""
    job, (X, y) = JOBS[name], table(data, name)
    X = X.drop(columns=job.dropped)
    X, y = X[-8_000:], y[-8_000:]
    times, dated = X[job.time], isinstance(job.day, pd.Timedelta)
    later = times > times.quantile(1 - LATER_SHARE)
    settings = {"time": job.time, "horizon": job.horizon, "series": [job.slot] if job.slot else []}
    model = trynext.Forecaster(
        trynext.model("boosting"), step="1D" if dated else 1, season=24 if job.day == 24 else 7, **settings
    )
    result = trynext.intervals(model, X[~later], y[~later], time=job.time, horizon=job.horizon, n_jobs=1, store=False)
    further = []
    for origin in times[later].quantile(np.linspace(0, 0.7, 10)):
        trynext.observe(result.estimator, X[times <= origin], y[times <= origin])
        rows = (origin + job.day < times) & (times <= origin + 14 * job.day)
        with warnings.catch_warnings(action="ignore"):
            further.append(covered(result.predict(X[rows]), y[rows]))
    trynext.observe(result.estimator, X[later], y[later])
    return {"a day ahead": covered(result.predict(X[later]), y[later]), "further": float(np.mean(further))}


@threadpool_limits.wrap(1)
def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that the method was tuned on")
    given = parser.parse_args()
    tables = {name: table(given.data, name) for name in (TUNING if given.tuning else HELD_OUT)}
    cases = {(name, model): case(*rows, model) for name, rows in tables.items() for model in ("linear", "boosting")}
    found = pd.DataFrame(cases).T
    print(found.round(3).to_string(), found.median().round(3).to_string(), sep="\n\nMedians\n")
    print(f"Cover 87% to 93%: {found['cover'].between(0.87, 0.93).sum()} of {len(found)}")
    print(f"No wider than MAPIE: {(found['width_ratio'] <= 1).sum()} of {len(found)}")
    print(pd.Series({name: improved(*rows) for name, rows in tables.items()}, name="improve").round(3))
    print(pd.DataFrame({name: forecast(given.data, name) for name in JOBS}).T.round(3))


if __name__ == "__main__":
    main()
