"""Map-reduce on 20 million rows × 20 columns with 1 GB workers, and beside scikit-learn on rows that fit."""

import argparse
import re
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import learning_curve, validation_curve

import trynext
from benchmarks.measure import cpu_seconds, show

COLUMNS, FILE_ROWS = 20, 500_000
WEIGHTS = np.random.default_rng(0).normal(size=COLUMNS) / 2
TARGETS = {"ridge": ("y", "label"), "logistic": ("label", "y")}


def written(scratch: Path, rows: int) -> Path:
    """A folder of files whose `y` is linear in the columns, with noise, and whose `label` is its sign."""
    folder = scratch / f"parquet_{rows}"
    folder.mkdir(exist_ok=True)
    for number, start in enumerate(range(0, rows, FILE_ROWS)):
        if not (path := folder / f"part_{number:03}.parquet").exists():
            rng = np.random.default_rng([1, number])
            X = rng.normal(size=(COLUMNS, min(FILE_ROWS, rows - start))).T
            y = X @ WEIGHTS + rng.logistic(size=len(X))
            pd.DataFrame(X).add_prefix("x").assign(y=y, label=y > 0).to_parquet(path, use_dictionary=False)
    return folder


def fit(folder: Path, model: str, **options: object) -> object:
    target, other = TARGETS[model]
    return trynext.map_reduce(folder, target, drop=other, **options)


def _usage() -> tuple[float, float]:
    """This process's CPU seconds and peak megabytes. `resource` would count its parent's peak too."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return time.process_time(), int(peak) / 1024


def workers(scratch: Path, rows: int, model: str, counts: list[int], repeats: int) -> Iterator[dict]:
    folder, first = written(scratch, rows), None
    for count in counts:
        options = {"threads_per_worker": 1, "memory_limit": "1GB", "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=count, **options) as cluster, Client(cluster) as client:
            # Imports are not part of the work.
            client.run(lambda: bool(trynext.map_reduce))
            fit(written(scratch, 10_000), "ridge", client=client)
            walls, before, own = [], client.run(_usage), time.process_time()
            for _ in range(repeats):
                start = time.perf_counter()
                result = fit(folder, model, client=client)
                walls.append(time.perf_counter() - start)
            own, after = time.process_time() - own, client.run(_usage)
        first = first or min(walls)
        yield {
            "workers": count,
            "wall s": min(walls),
            "speed-up": first / min(walls),
            # A worker that ran out of memory comes back under another address, and fails this look-up.
            "workers' CPU s": sum(after[name][0] - before[name][0] for name in before) / repeats,
            "client's CPU s": own / repeats,
            "worker peak MB": max(peak for _, peak in after.values()),
            "passes": result.passes,
            "verdict": result.verdict,
            "off the true weights": np.abs(result.coef - WEIGHTS).max(),
        }


def scikit_learn(folder: Path, model: str, ours: object) -> np.ndarray:
    """The same curves and the same final fit, with the default solver."""
    frame = pd.read_parquet(folder)
    X, y = frame.filter(like="x").to_numpy(), frame[TARGETS[model][0]].to_numpy()
    alphas, sizes = ours.validation_curve.alpha.to_numpy(), ours.learning_curve.rows.clip(upper=int(0.8 * len(X)))
    ridge = model == "ridge"
    estimator = Ridge(ours.alpha) if ridge else LogisticRegression(C=1 / ours.alpha)
    name, values = ("alpha", alphas) if ridge else ("C", 1 / alphas)
    validation_curve(estimator, X, y, param_name=name, param_range=values, scoring=ours.scoring)
    learning_curve(estimator, X, y, train_sizes=sizes[:-1], scoring=ours.scoring)
    return estimator.fit(X, y).coef_


def beside(scratch: Path, rows: int) -> Iterator[dict]:
    folder = written(scratch, rows)
    frame = pd.read_parquet(folder)
    fit(written(scratch, 10_000), "ridge")
    for model in TARGETS:
        seconds, result = cpu_seconds(partial(fit, folder, model, n_jobs=1))
        theirs, coef = cpu_seconds(partial(scikit_learn, folder, model, result))
        if model == "logistic":
            tight = LogisticRegression(C=1 / result.alpha, solver="newton-cholesky", tol=1e-12)
            coef = tight.fit(frame.filter(like="x"), frame.label).coef_
        yield {
            "model": model,
            "CPU s": seconds,
            "scikit-learn CPU s": theirs,
            "passes": result.passes,
            "largest difference in a coefficient": np.abs(result.coef - coef).max(),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["beside", "workers"])
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the generated files (3.4 GB) between runs")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--model", choices=list(TARGETS), default="ridge")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.scratch or Path(temporary)
        if "beside" in options.parts:
            show(beside(scratch, FILE_ROWS))
        if "workers" in options.parts:
            show(workers(scratch, options.rows, options.model, options.workers, options.repeats))


if __name__ == "__main__":
    main()
