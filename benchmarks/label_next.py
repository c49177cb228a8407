"""Doubles 300 labelled rows by `label_next`, by plain margin sampling and at random, and scores each on other rows.

python -m benchmarks.label_next --data FOLDER [--tuning] [--seeds 3] [--n 300]
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from threadpoolctl import threadpool_limits

import trynext
from benchmarks.data import arguments, table
from benchmarks.measure import cpu_seconds, show

LABELLED = 300
TUNING = ["telco_churn", "phoneme", "modeldata/mlc_churn", "Ecdat/HI"]
TUNING_NUMBERS = ["insurance", "abalone"]
CLASSES = ["adult", "spambase", "magic", "mammography", "AER/HealthInsurance", "sms_spam", "review_sentences"]
NUMBERS = ["california_housing", "diamonds", "white_wine"]
TEXTS = {"sms_spam": "type", "review_sentences": "sentiment"}


def rows_of(data: Path, name: str) -> tuple[Any, np.ndarray]:
    """At most 6,000 rows, encoded once and without their target, which keeps the many small fits quick."""
    if name in TEXTS:
        frame = trynext.read_table(data / "text" / f"{name}.csv")
        X, y = frame[["text"]], frame[TEXTS[name]]
    else:
        X, y = table(data, name)
    rows = np.random.default_rng(0).permutation(len(y))[:6_000]
    y = y.iloc[rows]
    return trynext.Columns().fit_transform(X.iloc[rows]), y.to_numpy(
        float
    ) if name in NUMBERS + TUNING_NUMBERS else y.factorize()[0]


def estimator_for(model: str, scoring: str) -> Any:
    if model == "linear":
        return Ridge() if scoring == "r2" else LogisticRegression(max_iter=500, tol=1e-3)
    booster = LGBMRegressor if scoring == "r2" else LGBMClassifier
    return booster(n_estimators=30, learning_rate=0.2, max_bin=31, n_jobs=1, verbose=-1)


def trial(X: Any, y: np.ndarray, model: str, scoring: str, n: int, seed: int) -> dict[str, Any]:
    have, pool, test = np.split(np.random.default_rng(seed).permutation(len(y)), [LABELLED, len(y) * 6 // 10])
    estimator = estimator_for(model, scoring)

    def fitted(added: np.ndarray) -> Any:
        rows = np.concatenate([have, added])
        return clone(estimator).fit(X[rows], y[rows])

    def error(each: Any) -> float:
        return 1 - get_scorer(scoring)(each, X[test], y[test])

    seconds, batch = cpu_seconds(
        lambda: trynext.label_next(estimator, X[have], y[have], X[pool], n, scoring=scoring, n_jobs=1)
    )
    start = fitted(pool[:0])
    errors = {"start": error(start), "label_next": error(fitted(pool[batch.rows])), "margin": np.nan}
    errors["random"] = np.mean([error(fitted(rows)) for rows in (pool[:n], pool[-n:])])
    if scoring != "r2":
        top = np.sort(start.predict_proba(X[pool]), axis=1)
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
        for name in TUNING + TUNING_NUMBERS if given.tuning else CLASSES + NUMBERS:
            X, y = rows_of(given.data, name)
            scores = ["accuracy", "roc_auc"] if y.dtype.kind == "i" else ["r2"]
            cases = [("linear", each) for each in scores]
            cases += [("boosting", scores[0])] * (name not in TEXTS)
            for model, scoring in cases:
                about = {"table": name, "model": model, "scoring": scoring}
                found += [about | trial(X, y, model, scoring, given.n, seed) for seed in range(given.seeds)]
    runs = pd.DataFrame(found)
    for keys in (["scoring", "table"], ["scoring"]):
        show(dict(zip(keys, key, strict=True)) | summary(part) for key, part in runs.groupby(keys))
    return runs


if __name__ == "__main__":
    main()
