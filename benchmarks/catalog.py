"""Runs `trynext diagnose` on every table of the catalog as it lies on disk, and gives its verdict and time."""

import json
import subprocess
import sys
import tempfile
import time

import pandas as pd

from benchmarks.data import arguments
from benchmarks.measure import show


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+")
    given, found = parser.parse_args(), []
    for entry in pd.read_csv(given.data / "tables" / "catalog.csv").itertuples():
        if given.tables and entry.file.removesuffix(".csv") not in given.tables:
            continue
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "trynext", "diagnose", given.data / "tables" / entry.file, "--json"]
            began = time.perf_counter()
            printed = subprocess.check_output([*command, "--target", entry.target, "--no-cache", "--out", folder])
        result, seconds = json.loads(printed), time.perf_counter() - began
        step = result["steps"][0] if result["steps"] else None
        scores = {"score": result["honest_score"]["value"], "step 1": step and (step["score"] or {}).get("value")}
        row = {"table": entry.file, "rows": result["rows"], "seconds": seconds, "verdict": result["verdict"], **scores}
        found.append(row | {"failed": len(result["failed"])})
        print(*found[-1].values(), file=sys.stderr)
    show(found)


if __name__ == "__main__":
    main()
