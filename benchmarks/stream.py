"""`stream` beside river on the same predict-then-learn job; its memory; and its drift alarms."""

import csv
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from sklearn.metrics import accuracy_score, r2_score

import trynext
from benchmarks.data import HELD_OUT, TUNING, arguments, table
from benchmarks.measure import cpu_seconds, show, whole_process
from trynext.problem.target import detect_task

T = TypeVar("T")

COLUMNS = 20
BLOCK = 50_000
# river's speed does not depend on the length of the file, so it is given only the top.
RIVER_ROWS = 100_000
# river's defaults suit a target of unit spread, so it gets the best of these rates, chosen in hindsight.
RIVER_RATES = (0.001, 0.01, 0.1)


def frames(kind: str, rows: int, seed: int = 0, change: str = "", at: int = 0) -> Iterator[pd.DataFrame]:
    """Rows whose target is linear in 20 columns, with noise. From row `at`, a `change` applies."""
    rng = np.random.default_rng(seed)
    weights, other = (each * 2.5 / np.linalg.norm(each) for each in rng.normal(size=(2, COLUMNS)))
    turned = {"flipped": -weights, "new weights": other, "turned 30°": _turned(weights, other, np.pi / 6)}
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        X = rng.standard_t(3, (size, COLUMNS)) if kind == "heavy tails" else rng.normal(size=(size, COLUMNS))
        after = np.arange(start, start + size) >= at
        X[:, 0] += after * (change == "a column moves")
        z = np.where(after, X @ turned.get(change, weights), X @ weights) + after * 1.5 * (change == "the target moves")
        if kind in ("numbers", "heavy tails"):
            y = (z + (rng.normal(size=size) if kind == "numbers" else rng.standard_t(3, size))).round(4)
        else:
            y = (z + rng.logistic(size=size) > (7 if kind == "1% positives" else 0)).astype(int)
        yield pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y)


def _turned(weights: np.ndarray, other: np.ndarray, angle: float) -> np.ndarray:
    across = other - weights * (other @ weights) / (weights @ weights)
    return np.cos(angle) * weights + np.sin(angle) * across * np.linalg.norm(weights) / np.linalg.norm(across)


def written(folder: Path, kind: str, rows: int) -> Path:
    path = folder / f"{kind}_{rows}.csv"
    if not path.exists():
        with path.open("wb") as file:
            for number, frame in enumerate(frames(kind, rows)):
                options = arrow_csv.WriteOptions(include_header=not number)
                arrow_csv.write_csv(pa.Table.from_pandas(frame), file, options)
    return path


def ours(path: Path, classify: bool, window: int | None = None) -> tuple[int, float]:
    task = "classification" if classify else "regression"
    last = deque(trynext.stream(path, "y", scoring="accuracy" if classify else "r2", task=task, window=window), 1)[0]
    return last.rows, last.score


def river(path: Path, classify: bool, window: int, rate: float = 0.01) -> tuple[int, float]:
    """Standardize, predict, learn. The steps are called directly, without river's pipeline and reader."""
    from river import linear_model, optim, preprocessing

    top = pd.read_csv(path, nrows=1_000).drop(columns="y")
    numeric = list(top.select_dtypes("number"))
    others = [name for name in top if name not in numeric]
    scaler, truth, guesses = preprocessing.StandardScaler(), [], []
    model = (linear_model.LogisticRegression if classify else linear_model.LinearRegression)(optim.SGD(rate))
    with path.open() as file:
        for row in csv.DictReader(file):
            x, y = {name: float(row[name]) for name in numeric if row[name]}, float(row["y"])
            scaler.learn_one(x)
            x = scaler.transform_one(x)
            for name in others:
                x[f"{name}={row[name]}"] = 1.0
            guesses.append(model.predict_one(x))
            model.learn_one(x, bool(y) if classify else y)
            truth.append(y)
    score = (accuracy_score if classify else r2_score)(truth[-window:], np.array(guesses[-window:], dtype=float))
    return len(truth), score


def river_as_documented(path: Path, classify: bool) -> None:
    from river import linear_model, preprocessing, stream

    model = (
        preprocessing.StandardScaler()
        | (linear_model.LogisticRegression if classify else linear_model.LinearRegression)()
    )
    converters = dict.fromkeys(pd.read_csv(path, nrows=0), float)
    for x, y in stream.iter_csv(path, target="y", converters=converters):
        model.predict_one(x)
        model.learn_one(x, y)


def timed(work: Callable[[], T]) -> tuple[np.ndarray, T]:
    """CPU seconds and wall seconds. A file is parsed on a second thread, so the two differ."""
    start = time.perf_counter()
    seconds, result = cpu_seconds(work)
    return np.array([seconds, time.perf_counter() - start]), result


def speed(folder: Path) -> Iterator[dict]:
    for kind in ("classes", "numbers"):
        long, top, classify = written(folder, kind, 1_000_000), written(folder, kind, RIVER_ROWS), kind == "classes"
        _, our_score = ours(top, classify, RIVER_ROWS)
        stripped, (_, their_score) = timed(partial(river, top, classify, RIVER_ROWS))
        usual, _ = timed(partial(river_as_documented, top, classify))
        own = 1_000_000 / np.min([timed(partial(ours, long, classify))[0] for _ in range(2)], axis=0)
        for clock, rate, first, second in zip(("CPU", "wall"), own, usual, stripped, strict=True):
            yield {
                "target": kind,
                "clock": clock,
                "rows/s": round(rate),
                "× river": rate * first / RIVER_ROWS,
                "× river without its pipeline": rate * second / RIVER_ROWS,
                "score": our_score,
                "river score": their_score,
            }


def tables(folder: Path, data: Path, names: list[str]) -> Iterator[dict]:
    """Real tables in a random order, scored on their second half."""
    for name in names:
        X, y = table(data, name)
        classify = detect_task(y) == "classification"
        if classify and y.nunique() > 2:
            continue
        y = pd.factorize(y)[0] if classify else (y - y.mean()) / y.std()
        X.copy().assign(y=y).sample(frac=1, random_state=0).to_csv(path := folder / f"{name}.csv", index=False)
        scores = [river(path, classify, len(X) // 2, rate)[1] for rate in RIVER_RATES]
        own = ours(path, classify, len(X) // 2)[1]
        yield {"table": name, "rows": len(X), "score": own, "river": scores[1], "river, best rate": max(scores)}


def memory(folder: Path) -> Iterator[dict]:
    for rows in (1_000_000, 10_000_000):
        path = written(folder, "classes", rows)
        command = [sys.executable, "-m", "trynext", "stream", path, "--target", "y", "--out", folder / "out"]
        yield {"rows": rows, "peak MB": whole_process(command)[1]}


def alarms(source: Iterator[pd.DataFrame]) -> list[int]:
    return [record.rows for record in trynext.stream(source, "y") if record.drift]


def drift(seeds: range) -> Iterator[dict]:
    for kind in ("classes", "numbers", "1% positives", "heavy tails"):
        false = sum(len(alarms(frames(kind, 1_000_000, seed))) for seed in seeds[:2])
        yield {"stream": kind, "change": "none, 2 × 1,000,000 rows", "false alarms": false}
        for change in ("flipped", "new weights", "turned 30°", "a column moves", "the target moves"):
            delays, false = [], 0
            for seed in seeds:
                at = 40_000 + 1_357 * (seed % 10)
                found = alarms(frames(kind, at + 15_000, seed, change, at))
                delays.append(min((row - at for row in found if row > at), default=np.inf))
                false += sum(row <= at for row in found)
            caught = f"{sum(delay <= 10_000 for delay in delays)} of {len(delays)}"
            yield {
                "stream": kind,
                "change": change,
                "false alarms": false,
                "caught": caught,
                "worst delay": max(delays),
            }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "tables", "memory", "drift"])
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the generated files between runs")
    parser.add_argument("--tuning", action="store_true", help="use the tables and seeds that thresholds were set on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.scratch or Path(temporary)
        parts: dict[str, Callable[[], Iterator[dict]]] = {
            "speed": lambda: speed(folder),
            "tables": lambda: tables(folder, options.data, TUNING if options.tuning else HELD_OUT),
            "memory": lambda: memory(folder),
            "drift": lambda: drift(range(2) if options.tuning else range(100, 104)),
        }
        for part in options.parts:
            show(parts[part]())


if __name__ == "__main__":
    main()
