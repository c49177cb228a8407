"""`diagnose` of 1,000 rows with its report, as whole processes beside another checkout. It needs a quiet machine."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.data import arguments, table
from benchmarks.measure import show

TABLES = ["telco_churn", "german_credit", "phoneme", "insurance", "concrete", "abalone"]
ROWS = 1_000
SCRIPT = """
import pandas as pd
import trynext

X = pd.read_csv({file!r})
y = X.pop("target")
trynext.diagnose({model!r}, X, y).save_html("report.html")
"""
# No diagnosis can be quicker than this.
IMPORTS = "import os, pandas, sklearn.ensemble, sklearn.linear_model, sklearn.pipeline; os._exit(0)"


def seconds_of(command: list[str | Path]) -> float:
    """In a new folder, so that no fit comes from the cache."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("other", type=Path, help="the Python interpreter that has the other checkout installed")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--model", default="linear", help="a named model")
    parser.add_argument("--repeats", type=int, default=3)
    given, found = parser.parse_args(), []
    pythons = [Path(sys.executable), given.other.absolute()]
    for python in pythons:
        # The first run reads the libraries from disk and compiles them.
        seconds_of([python, "-m", "trynext", "demo"])
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "table.csv"))
        ways = {
            "command": ["-m", "trynext", "diagnose", file, "--target", "target", "--model", given.model],
            "Python": ["-c", SCRIPT.format(file=file, model=given.model)],
        }
        for name in given.tables:
            X, y = table(given.data, name)
            X.assign(target=y).sample(min(ROWS, len(y)), random_state=0).to_csv(file, index=False)
            for way, words in ways.items():
                # The two take turns, so that a change in the machine's load falls on both.
                pairs = [[seconds_of([python, *words]) for python in pythons] for _ in range(given.repeats)]
                this, other = map(median, zip(*pairs, strict=True))
                found.append({"table": name, "from": way, "this": this, "other": other, "faster by": other / this})
    for way, ratios in show(found).groupby("from")["faster by"]:
        print(f"{way}: {geometric_mean(ratios):.2f} times as fast, and at least {ratios.min():.2f}")
    imports = median(seconds_of([sys.executable, "-c", IMPORTS]) for _ in range(given.repeats))
    print(f"Importing scikit-learn and pandas alone takes {imports:.2f} s")


if __name__ == "__main__":
    main()
