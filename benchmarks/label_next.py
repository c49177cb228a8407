"""Doubles 300 labelled rows by `label_next`, by plain margin sampling and at random, and scores each on other rows.

python -m benchmarks.label_next --data FOLDER [--tuning] [--seeds 3] [--n 300]
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import arguments, table
from benchmarks.measure import cpu_seconds, show

LABELLED = 300
TUNING = ["telco_churn", "phoneme", "letters", "modeldata/mlc_churn", "Ecdat/HI", "insurance", "abalone"]
CLASSES = ["adult", "spambase", "magic", "mammography", "AER/HealthInsurance", "sms_spam", "review_sentences"]
NUMBERS = ["california_housing", "diamonds", "white_wine"]
TEXTS = {"sms_spam": "type", "review_sentences": "sentiment"}


def rows_of(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name not in TEXTS:
        return table(data, name)
    frame = trynext.read_table(data / "text" / f"{name}.csv")
    return frame[["text"]], frame[TEXTS[name]]


def trial(X: pd.DataFrame, y: pd.Series, model: str, scoring: str, n: int, seed: int) -> dict[str, Any]:
    order = np.random.default_rng(seed).permutation(len(y))[:8_000]
    have, pool, test = np.split(order, [LABELLED, len(order) * 6 // 10])
    estimator = trynext.model(model).pipeline("regression" if scoring == "r2" else "classification", X.iloc[have])

    def fitted(added: np.ndarray) -> Any:
        rows = np.concatenate([have, added])
        return clone(estimator).fit(X.iloc[rows], y.iloc[rows])

    def error(each: Any) -> float:
        return 1 - get_scorer(scoring)(each, X.iloc[test], y.iloc[test])

    seconds, batch = cpu_seconds(
        lambda: trynext.label_next(estimator, X.iloc[have], y.iloc[have], X.iloc[pool], n, scoring=scoring, n_jobs=1)
    )
    start = fitted(pool[:0])
    errors = {"start": error(start), "label_next": error(fitted(pool[batch.rows])), "margin": np.nan}
    errors["random"] = np.mean([error(fitted(rows)) for rows in (pool[:n], pool[-n:])])
    if scoring != "r2":
        top = np.sort(start.predict_proba(X.iloc[pool]), axis=1)
        errors["margin"] = error(fitted(pool[np.argsort(top[:, -1] - top[:, -2])[:n]]))
    gain = errors["start"] - errors["label_next"]
    covered = batch.gain.low <= gain <= batch.gain.high
    return errors | {"chose": batch.strategy != "random", "covered": covered, "seconds": seconds, "batch": batch}


def summary(runs: pd.DataFrame) -> dict[str, Any]:
    """Errors as geometric means of their ratio to that of random rows."""
    ours, margin = (np.log(runs[name] / runs["random"]) for name in ("label_next", "margin"))
    return {
        "runs": len(runs),
        "label_next": np.exp(ours.mean()),
        "± s.e.": ours.sem(),
        "margin": np.exp(margin.mean()),
        "s.e. of gap": (ours - margin).sem(),
        **runs[["chose", "covered", "seconds"]].mean(),
    }


def main() -> pd.DataFrame:
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tables that the constants were set on")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--n", type=int, default=LABELLED)
    given, found = parser.parse_args(), []
    with threadpool_limits(1):
        for name in TUNING if given.tuning else CLASSES + NUMBERS:
            X, y = rows_of(given.data, name)
            scores = ["accuracy", "roc_auc"] if y.nunique() == 2 else ["r2" if y.dtype.kind in "if" else "accuracy"]
            cases = [("linear", each) for each in scores]
            cases += [("boosting", scores[0])] * (name not in (*TEXTS, "letters"))
            for model, scoring in cases:
                about = {"table": name, "model": model, "scoring": scoring}
                found += [about | trial(X, y, model, scoring, given.n, seed) for seed in range(given.seeds)]
    runs = pd.DataFrame(found)
    for keys in (["scoring", "table"], ["scoring"]):
        show(dict(zip(keys, key, strict=True)) | summary(part) for key, part in runs.groupby(keys))
    return runs


if __name__ == "__main__":
    main()
