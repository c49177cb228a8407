"""How often the interval of a review's corrected score holds the truth.

Each table's own labels are taken as true. Some are spoiled, a model is cross-validated on the spoiled ones, and a
simulated reviewer restores those in each sample. The truth is scikit-learn's score of the same predictions on the
table's own labels. `naive` is the score with only the sample's corrections written in.
"""

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_predict

import trynext
from benchmarks import data
from trynext.problem.target import detect_task

ROWS = 3_000
SPOILED = (0.03, 0.1, 0.2)
TRUTH = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(axis=1)),
    "f1": lambda y, p: metrics.f1_score(y, p.argmax(axis=1)),
    "roc_auc": lambda y, p: metrics.roc_auc_score(y, p[:, 1]),
    "r2": metrics.r2_score,
    "mae": lambda y, p: -metrics.mean_absolute_error(y, p),
}


def cases(X: pd.DataFrame, y: pd.Series, spoiled: float, samples: int) -> list[dict]:
    random = np.random.default_rng(int(100 * spoiled))
    X = X.sample(min(ROWS, len(X)), random_state=0)
    by_class, y = detect_task(y) == "classification", y[X.index]
    X = X.apply(lambda column: column if column.dtype.kind in "if" else pd.factorize(column)[0]).iloc[:, :30]
    true = y.map({label: code for code, label in enumerate(y.value_counts().index)}) if by_class else y
    true = true.to_numpy(dtype=int if by_class else float)
    given = np.where(random.random(len(true)) < spoiled, random.permutation(true), true)
    model = (HistGradientBoostingClassifier if by_class else HistGradientBoostingRegressor)(max_iter=30, max_depth=4)
    answers = cross_val_predict(model, X, given, cv=KFold(3), method="predict_proba" if by_class else "predict")
    scores = ["r2", "mae"] if not by_class else ["accuracy", "f1", "roc_auc"] if true.max() == 1 else ["accuracy"]
    found = []
    for scoring in scores:
        result = trynext.evaluate(answers, None, given, scoring=scoring, task=detect_task(y))
        truth = TRUTH[scoring](true, answers)
        for seed in random.integers(2**31, size=samples):
            table = trynext.review(result, random_state=seed).table
            counted = trynext.tally(result, table.assign(correct_label=true[table["row"]]))
            score, naive = counted.corrected_score, TRUTH[scoring](counted.apply(given), answers)
            unit = 1 if scoring != "mae" else -truth
            found.append(
                {"score": scoring, "spoiled": spoiled, "held": score.low <= truth <= score.high}
                | {"bias": (score.value - truth) / unit, "naive": (naive - truth) / unit}
                | {"width": (score.high - score.low) / unit}
            )
    return found


def main() -> None:
    parser = data.arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the tuning tables")
    parser.add_argument("--samples", type=int, default=12, help="reviews of each table, score and share spoiled")
    options = parser.parse_args()
    tables = [data.table(options.data, name) for name in (data.TUNING if options.tuning else data.HELD_OUT)]
    found = pd.DataFrame([row for X, y in tables for share in SPOILED for row in cases(X, y, share, options.samples)])
    for by in ("score", "spoiled"):
        print(found.groupby(by)[["held", "bias", "naive", "width"]].mean().assign(reviews=found.groupby(by).size()))
    print(f"The interval held the truth in {found['held'].mean():.1%} of {len(found)} reviews.")


if __name__ == "__main__":
    main()
