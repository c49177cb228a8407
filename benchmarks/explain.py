"""Importance against scikit-learn's, its cost in a diagnosis, and the columns named for a model that overfits.

Run: python -m benchmarks.explain --data FOLDER [--tuning] [--part importance|diagnosis|overfitting]
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import arguments, split
from trynext.advice.diagnose import run as diagnosing

TUNING = ["telco_churn", "ames", "phoneme"]
REPORTED = ["adult", "german_credit", "spambase", "california_housing", "diamonds", "concrete"]
ROWS = 2_000


def timed(call: Callable[..., Any], *given: Any, **named: Any) -> tuple[Any, float]:
    start = time.process_time()
    return call(*given, **named), time.process_time() - start


def importance(data: Path, names: list[str]) -> pd.DataFrame:
    """One fitted model, the same held-out rows and the defaults of both."""
    lines = []
    for name in names:
        rows = split(data, name, ROWS, 0)
        X, y = (each.iloc[:1_000] for each in rows.test)
        for kind in ("linear", "boosting"):
            model, scoring = trynext.model(kind).fit(*rows.train), rows.problem.metric.name
            ours, seconds = timed(trynext.explain, model, X, y, scoring=scoring)
            theirs, slower = timed(permutation_importance, model.pipeline_, X, y, scoring=scoring, random_state=0)
            found, mean = ours.importance.set_index("column").loc[X.columns], theirs.importances_mean
            inside = ((found["low"] - 1e-9 <= mean) & (mean <= found["high"] + 1e-9)).mean()
            lines.append((name, kind, np.corrcoef(found["loss"], mean)[0, 1], inside, seconds, slower / seconds))
    return pd.DataFrame(lines, columns=["table", "model", "correlation", "inside interval", "seconds", "speed-up"])


def diagnosis(data: Path, names: list[str]) -> pd.DataFrame:
    lines, spent, explain = [], [], diagnosing.explain_briefly

    def watched(*given: Any) -> Any:
        result, seconds = timed(explain, *given)
        spent.append(seconds)
        return result

    for name, kind in zip(names, ["linear", "boosting", "forest"] * 2, strict=False):
        spent.clear()
        with patch.object(diagnosing, "explain_briefly", watched):
            _, seconds = timed(trynext.diagnose, kind, *split(data, name, 500, 0).train, n_jobs=1)
        lines.append((name, kind, seconds, sum(spent) / (seconds - sum(spent))))
    return pd.DataFrame(lines, columns=["table", "model", "seconds", "added share"])


def overfitting(data: Path, names: list[str]) -> pd.DataFrame:
    """A column of noise is planted. A full tree memorizes it, and a line does not."""
    lines = []
    for name in names:
        X, y = split(data, name, 1_000, 0).train
        X = X.assign(planted=np.random.default_rng(0).normal(size=len(X)))
        for kind in ("tree", "linear"):
            found = trynext.explain(kind, X, y, n_jobs=1)
            named = found.not_holding_up["column"].tolist()
            lines.append((name, kind, len(named), "planted" in named, found.importance["column"][0] in named))
    return pd.DataFrame(lines, columns=["table", "model", "named", "noise named", "top column named"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (importance, diagnosis, overfitting)}
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that the settings were chosen on")
    parser.add_argument("--part", choices=parts, action="append")
    given = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for part in given.part or parts:
            table = parts[part](given.data, TUNING if given.tuning else REPORTED)
            print(table.round(3).to_string(index=False), table.median(numeric_only=True).round(3), sep="\n", flush=True)
