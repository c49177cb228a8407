"""Verdicts of the optimizer test on planted faults, and the gains of objective steps on rows that they never saw."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

import trynext
from benchmarks import data
from benchmarks.errors import real_tables
from benchmarks.measure import cpu_seconds, show
from trynext.problem.target import detect_task

# A diagnosis sees this many rows at most, and the others judge its step.
DIAGNOSED_ROWS = 1_500
COSTS = "cost:fp=1,fn=10"


def verdicts(folder: Path) -> Iterator[dict[str, Any]]:
    for name, X, y in real_tables(folder, tuning=False):
        X, y = X[:DIAGNOSED_ROWS], y[:DIAGNOSED_ROWS]
        slow = trynext.model("descent", learning_rate=1e-4, max_iter=50)
        cases = [("healthy", "linear", y, None), ("not_converged", slow, y, None)]
        if detect_task(y) == "classification":
            cases.append(("wrong_objective", "linear", y, COSTS))
        else:
            spikes = np.random.default_rng(0).random(len(y)) < 0.05
            cases.append(("wrong_objective", "linear", y + 15 * y.std() * spikes, "mae"))
        found = {
            planted: trynext.optimizer_or_objective(model, X, target, scoring=scoring, n_jobs=1).verdict
            for planted, model, target, scoring in cases
        }
        yield {"table": name, **found}


def _cost(estimator: Any, X: Any, y: np.ndarray, rows: int, positive: Any) -> float:
    wrong = clone(estimator).fit(X[:rows], y[:rows]).predict(X[rows:]) != y[rows:]
    return float(np.mean(wrong * np.where(y[rows:] == positive, 10, 1)))


def steps(folder: Path) -> Iterator[dict[str, Any]]:
    for name, X, y in real_tables(folder, tuning=False):
        if detect_task(y) == "classification":
            rows = min(DIAGNOSED_ROWS, len(y) // 2)
            result = trynext.diagnose("linear", X[:rows], y[:rows], scoring=COSTS, n_jobs=1)
            step = next((step for step in result.steps if step.estimator is not None), None)
            row = {"table": name, "verdict": result.verdict}
            if step:
                before, after = (
                    _cost(each, X, y, rows, result.positive) for each in (trynext.model("linear"), step.estimator)
                )
                row |= {"kind": step.kind, "claimed": str(step.gain), "on new rows": before - after}
            yield row


def threshold_speed(folder: Path) -> Iterator[dict[str, Any]]:
    """The whole error analysis, of which the threshold is one part, beside scikit-learn's search for it alone."""
    X, y = data.table(folder, "magic")
    model, positive = make_pipeline(trynext.Columns(), LogisticRegression()), y.value_counts().idxmin()
    tuned = TunedThresholdClassifierCV(model, scoring=make_scorer(fbeta_score, beta=2, pos_label=positive), refit=True)
    for tool, work in (
        ("trynext", lambda: trynext.error_analysis(model, X, y, scoring="f2", n_jobs=1).threshold),
        ("scikit-learn", lambda: tuned.fit(X, y).best_threshold_),
    ):
        seconds, threshold = cpu_seconds(work, repeats=2)
        yield {"tool": tool, "seconds": seconds, "threshold": threshold}


def main() -> None:
    parser = data.arguments(__doc__)
    parts = {"verdicts": verdicts, "steps": steps, "speed": threshold_speed}
    parser.add_argument("--only", choices=list(parts))
    given = parser.parse_args()
    for name, part in parts.items():
        if given.only in (None, name):
            show(part(given.data))


if __name__ == "__main__":
    main()
