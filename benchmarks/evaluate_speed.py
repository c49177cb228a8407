"""The time and memory of `trynext evaluate` with its report, and of cleanlab's Datalab on the same predictions.

Each is a whole process on one thread, imports and reading included. `--peer PYTHON` names an interpreter that has
cleanlab[datalab].
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measure import show

DATALAB = """
import sys, numpy as np, pandas as pd
from cleanlab import Datalab
table = pd.read_parquet(sys.argv[1])
lab = Datalab({"y": table["y"].to_numpy()}, label_name="y")
features = table.filter(like="x").to_numpy() if sys.argv[2] == "columns" else None
lab.find_issues(pred_probs=np.column_stack([1 - table["probability"], table["probability"]]), features=features)
lab.report()
"""


def predictions(rows: int) -> pd.DataFrame:
    """20 columns, and an overconfident model that ignores one of them, so that every part has something to find."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 20))
    known = X[:, :6] @ np.linspace(1.2, 0.2, 6)
    y = rng.random(rows) < expit(known + 1.5 * X[:, 7])
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int), probability=expit(1.5 * known))


def cost(command: list[str], folder: str) -> dict[str, float]:
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    process = subprocess.Popen(command, cwd=folder, env=os.environ | threads, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return {"CPU seconds": usage.ru_utime + usage.ru_stime, "peak MB": usage.ru_maxrss / 1024}


def main(rows: tuple[int, ...] = (10_000, 100_000, 1_000_000), *, peer: str = sys.executable) -> None:
    found = []
    for size in rows:
        with tempfile.TemporaryDirectory() as folder:
            predictions(size).to_parquet(Path(folder, "p.parquet"))
            commands = {"trynext": [sys.executable, "-m", "trynext", "evaluate", "p.parquet", "--target", "y"]}
            if size == 100_000:
                predictions(size)[["y", "probability"]].to_parquet(Path(folder, "bare.parquet"))
                commands["trynext, predictions only"] = [
                    each.replace("p.parquet", "bare.parquet") for each in commands["trynext"]
                ]
                for given in ("columns", "predictions only"):
                    commands[f"Datalab, {given}"] = [peer, "-c", DATALAB, "p.parquet", given]
            found += [{"rows": size, "tool": name, **cost(command, folder)} for name, command in commands.items()]
    show(found)


if __name__ == "__main__":
    cyclopts.run(main)
