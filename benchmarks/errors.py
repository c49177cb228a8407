"""Suspect labels against cleanlab, label-noise findings on flipped and on hard tables, and planted slices."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine, make_classification
from sklearn.naive_bayes import GaussianNB

from benchmarks import data
from benchmarks.measure import cpu_seconds, show
from trynext.analyses.errors import ErrorAnalysis, error_analysis
from trynext.problem.target import detect_task

MAX_ROWS = 4_000
# A slice is found if it overlaps the planted rows this well. It is clear if they err this many times as much.
FOUND, CLEAR_LIFT = 0.7, 2.5
Tables = Iterator[tuple[str, Any, np.ndarray]]


def real_tables(folder: Path, tuning: bool) -> Tables:
    for name in data.TUNING if tuning else data.HELD_OUT:
        X, y = data.table(folder, name)
        rows = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        yield name, X.iloc[rows].reset_index(drop=True), y.to_numpy()[rows]


def easy_tables(tuning: bool) -> Tables:
    yield ("wine", *load_wine(return_X_y=True)) if tuning else ("digits", *load_digits(return_X_y=True))
    for seed, (rows, classes, clusters) in enumerate([(1000, 2, 1), (3000, 2, 2), (2000, 4, 1)], 0 if tuning else 100):
        settings = {"n_informative": 6, "n_classes": classes, "n_clusters_per_class": clusters, "class_sep": 2}
        yield f"clusters {rows}×{classes}", *make_classification(rows, 12, flip_y=0, random_state=seed, **settings)
    X = np.random.default_rng(seed).normal(size=(2000, 8))
    yield "half-space", X, (X[:, 0] + X[:, 1] - X[:, 2] > 0).astype(int)


def hard_tables(tuning: bool) -> Tables:
    """Labels drawn from a logistic model: every one is right, and many cannot be predicted."""
    rng = np.random.default_rng(0 if tuning else 1)
    for rows, slope in [(500, 1), (3000, 0.5), (3000, 1), (1000, 2), (3000, 2), (3000, 4)]:
        X = rng.normal(size=(rows, 8))
        yield f"logistic {rows}, slope {slope}", X, (slope * X[:, :4].sum(1) / 2 + rng.logistic(size=rows) > 0) * 1


def flipped(y: np.ndarray, share: float) -> tuple[np.ndarray, set[int]]:
    rng = np.random.default_rng(2)
    classes, codes = np.unique(y, return_inverse=True)
    rows = rng.choice(len(y), round(share * len(y)), replace=False)
    codes[rows] = (codes[rows] + rng.integers(1, len(classes), len(rows))) % len(classes)
    return classes[codes], set(rows.tolist())


def f1(found: Any, planted: set[int]) -> float:
    return 2 * len(planted.intersection(found)) / (len(planted) + len(found))


def suspect_labels(tuning: bool) -> Iterator[dict[str, Any]]:
    from cleanlab.filter import find_label_issues

    for name, X, y in easy_tables(tuning):
        noisy, planted = flipped(y, 0.1)
        for model in ("linear", "forest"):
            result = error_analysis(model, X, noisy, n_jobs=1)
            own = result.outcome
            issues = find_label_issues(own.problem.target.values[own.rows], own.prediction.probabilities, n_jobs=1)
            yield {
                "table": name,
                "model": model,
                "trynext": f1(result.suspect_labels["row"], planted),
                "same predictions": f1(ErrorAnalysis(result.predicted).suspect_labels["row"], planted),
                "cleanlab": f1(own.rows[issues], planted),
            }


def noise_findings(tables: Tables, flip: bool) -> Iterator[dict[str, Any]]:
    for name, X, y in tables:
        clean = error_analysis("linear", X, y, n_jobs=1)
        row = {"table": name, "suspects": len(clean.suspect_labels), "findings": [f.kind for f in clean.findings]}
        if flip and detect_task(y) == "classification":
            found = error_analysis("linear", X, flipped(y, 0.15)[0], n_jobs=1).findings
            row["15% flips named"] = any(finding.kind == "label_noise" for finding in found)
        yield row


def planted_slice(X: pd.DataFrame, seed: int) -> np.ndarray:
    """About a tenth of the rows, marked by conditions on two columns."""
    rng = np.random.default_rng(seed)
    for _ in range(1000):
        sides = []
        for name in rng.choice(X.columns, 2, replace=False):
            value = X[name].dropna().sample(random_state=rng).item()
            sides.append(X[name] > value if X[name].dtype.kind == "f" else X[name] == value)
        inside = (sides[0] & sides[1]).to_numpy(dtype=bool)
        if 0.06 < inside.mean() < 0.15 and min(side.mean() for side in sides) > 1.5 * inside.mean():
            return inside
    return np.zeros(len(X), dtype=bool)


def planted_slices(tables: Tables) -> Iterator[dict[str, Any]]:
    """Inside the slice, the targets are replaced by noise: a class at random, or two standard deviations of it."""
    for name, X, y in tables:
        for seed in range(2, 6):
            inside, rng = planted_slice(pd.DataFrame(X), seed), np.random.default_rng(seed)
            if not inside.any():
                continue
            classify = detect_task(y) == "classification"
            noise = rng.choice(np.unique(y), len(y)) if classify else y + 2 * y.std() * rng.normal(size=len(y))
            result = ErrorAnalysis(error_analysis("linear", X, np.where(inside, noise, y), n_jobs=1).predicted)
            overlaps = [f1(result.rows_in(at), set(np.flatnonzero(inside))) for at in range(len(result.slices))]
            errors = result.predicted.errors
            yield {
                "table": name,
                "rows": inside.sum(),
                "times the error": errors[inside].mean() / errors[~inside].mean(),
                "overlap (F1)": overlaps[0] if overlaps else 0.0,
                "best overlap": max(overlaps, default=0.0),
                "weak_slice": any(finding.kind == "weak_slice" for finding in result.findings),
                "first": result.slices["rule"].head(1).tolist(),
            }


def fixable_slices(tuning: bool) -> Iterator[dict[str, Any]]:
    """A logistic model is right about every risk, except where one slope is reversed or one risk is planted."""
    for seed, rows in enumerate([2000, 6000] * 5, 0 if tuning else 100):
        rng = np.random.default_rng(seed)
        X, selection_bias = rng.normal(size=(rows, 5)), rng.logistic(size=rows)
        odds, inside = 1.5 * X[:, 0] + X[:, 1] - 2.5, (X[:, 2] > 0.5) & (X[:, 3] > 0)
        for name, planted in {"none": odds, "reversed slope": -3 * X[:, 0], "even odds": 0}.items():
            result = error_analysis("linear", X, np.where(inside, planted, odds) + selection_bias > 0, n_jobs=1)
            first = result.rows_in(0) if len(result.slices) else []
            yield {
                "planted": name,
                "slices": len(result.slices),
                "fixable": result.slices["fixable"].sum(),
                "first is planted and fixable": bool(
                    first and inside[first].mean() > FOUND and result.found[0].fixable
                ),
            }


def with_slices(X: np.ndarray, y: np.ndarray) -> Any:
    result = error_analysis(GaussianNB(), X, y, n_jobs=1)
    _ = ErrorAnalysis(result.predicted).slices
    return result


def speed() -> Iterator[dict[str, Any]]:
    """The call includes five fits of the model, and the slice search. The rest is all else, and fits more."""
    for rows, columns, classes in [(1000, 30, 2), (10_000, 30, 2), (50_000, 30, 2), (1000, 1000, 2), (10_000, 30, 26)]:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(rows, columns))
        y = X[:, :classes].argmax(axis=1)
        y = np.where((X[:, -1] > 0.5) & (X[:, -2] < -0.5), rng.permutation(y), y)
        call = partial(with_slices, X, y)
        seconds, result = cpu_seconds(call, repeats=2)
        tracemalloc.start()
        call()
        megabytes = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        yield {
            "table": f"{rows:,} × {columns}, {classes} classes",
            "seconds": seconds,
            "peak MB": megabytes,
            "seconds for the rest": cpu_seconds(result.to_dict)[0],
            "first": result.slices["rule"].head(1).tolist(),
        }


def main() -> None:
    parser = data.arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that thresholds were set on")
    parser.add_argument("--only", choices=["labels", "noise", "slices", "fixable", "speed"])
    given = parser.parse_args()
    if given.only in (None, "labels"):
        print(show(suspect_labels(given.tuning)).mean(numeric_only=True).round(3).to_dict())
    if given.only in (None, "noise"):
        show(noise_findings(real_tables(given.data, given.tuning), flip=True))
        show(noise_findings(easy_tables(given.tuning), flip=True))
        show(noise_findings(hard_tables(given.tuning), flip=False))
    if given.only in (None, "slices"):
        found = show(planted_slices(real_tables(given.data, given.tuning)))
        clear = found["times the error"] >= CLEAR_LIFT
        hits = found[["overlap (F1)", "best overlap"]].set_axis(["first", "listed"], axis=1) >= FOUND
        print(hits.groupby(clear.rename("clear")).agg(["sum", "size"]))
    if given.only in (None, "fixable"):
        print(pd.DataFrame(fixable_slices(given.tuning)).groupby("planted").sum())
    if given.only in (None, "speed"):
        show(speed())


if __name__ == "__main__":
    main()
