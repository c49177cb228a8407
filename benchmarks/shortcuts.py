"""The engine's shortcuts beside scikit-learn: CPU time on one thread, 5 folds, and the largest gap between scores."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import model_selection
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import trynext
from benchmarks.measure import cpu_seconds, show

SHARED = {"cv": KFold(5, shuffle=True, random_state=0), "n_jobs": 1}
TREES = [25 * step for step in range(1, 9)]
# Closed forms agree to rounding. Iterative solvers agree to their tolerance, which can move a row or two.
EXACT, ITERATIVE = 1e-9, 2e-3


@dataclass(frozen=True)
class Case:
    """`work` is given a library, trynext or scikit-learn's model_selection, and returns the scores."""

    name: str
    target: float
    tolerance: float
    data: Callable[[], tuple[np.ndarray, np.ndarray]]
    work: Callable[[Any, np.ndarray, np.ndarray], Any]


def numbers() -> tuple[np.ndarray, np.ndarray]:
    return make_regression(50_000, 60, n_informative=30, noise=100, random_state=0)


def classes(rows: int, columns: int) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    return partial(make_classification, rows, columns, n_informative=columns // 2, flip_y=0.05, random_state=0)


def correlated() -> tuple[np.ndarray, np.ndarray]:
    """Every direction has signal, and the narrowest is a thirtieth of the widest, so L-BFGS needs many steps."""
    rng = np.random.default_rng(0)
    factors, rotation = rng.normal(size=(45_000, 54)), np.linalg.qr(rng.normal(size=(54, 54)))[0]
    y = factors @ rng.normal(0, 0.3, 54) + rng.logistic(size=len(factors)) > 0
    return factors * np.geomspace(1, 1 / 30, 54) @ rotation, y


def curve(model: Any, name: str, values: Any, library: Any, X: np.ndarray, y: np.ndarray) -> Any:
    return tuple(library.validation_curve(model, X, y, param_name=name, param_range=values, **SHARED))


def sizes(model: Any, library: Any, X: np.ndarray, y: np.ndarray) -> Any:
    return tuple(library.learning_curve(model, X, y, train_sizes=np.linspace(0.1, 1, 10), shuffle=False, **SHARED))[1:]


def losses(model: Any, scoring: str, library: Any, X: np.ndarray, y: np.ndarray) -> Any:
    if library is trynext:
        return trynext.ablate(model, X, y, scoring=scoring, **SHARED).table.sort_values("part")["loss"]
    whole, *reduced = (
        cross_val_score(model, np.delete(X, gone, axis=1), y, scoring=scoring, **SHARED).mean()
        for gone in ([], *range(X.shape[1]))
    )
    return whole - np.array(reduced)


def grid(library: Any, X: np.ndarray, y: np.ndarray) -> Any:
    values = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30]
    return [curve(SVC(gamma=1 / (2 * sigma**2)), "C", values, library, X, y) for sigma in np.geomspace(0.5, 30, 8)]


def scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


def cases() -> list[Case]:
    ridge, logistic, powers = scaled(Ridge()), scaled(LogisticRegression()), np.logspace(-4, 4, 12)
    tall, medium = classes(50_000, 60), classes(3_000, 20)
    trees = {
        "LightGBM": (LGBMClassifier(verbose=-1, n_jobs=1), "n_estimators", medium),
        "XGBoost": (XGBClassifier(n_jobs=1), "n_estimators", medium),
        "histogram boosting": (HistGradientBoostingClassifier(random_state=0), "max_iter", medium),
        "gradient boosting": (GradientBoostingClassifier(random_state=0), "n_estimators", classes(1_000, 10)),
        "forest": (RandomForestClassifier(random_state=0), "n_estimators", classes(1_000, 10)),
    }
    penalties = partial(curve, logistic, "logisticregression__C", powers)
    neighbors = partial(curve, KNeighborsClassifier(), "n_neighbors", [1, 3, 5, 7, 9, 11, 15, 21, 31, 41, 51, 75])
    tree = partial(curve, DecisionTreeClassifier(random_state=0), "max_depth", [2, 4, 8, 16])
    bayes = partial(curve, GaussianNB(), "var_smoothing", [1e-9, 1e-6, 1e-3, 1])
    return [
        Case("ridge, 12 values", 50, EXACT, numbers, partial(curve, ridge, "ridge__alpha", powers)),
        Case("ridge, 10 sizes", 10, EXACT, numbers, partial(sizes, ridge)),
        Case("ridge, ablation", 100, EXACT, numbers, partial(losses, ridge, "r2")),
        Case("logistic, 12 values", 6, ITERATIVE, tall, penalties),
        Case("logistic, correlated columns", 5, ITERATIVE, correlated, penalties),
        Case("logistic, ablation", 10, ITERATIVE, tall, partial(losses, logistic, "roc_auc")),
        *(
            Case(f"{name}, 8 tree counts", 3, EXACT, data, partial(curve, model, setting, TREES))
            for name, (model, setting, data) in trees.items()
        ),
        Case("neighbors, 12 values", 5, EXACT, classes(5_000, 20), neighbors),
        Case("SVM, 8 × 8 grid", 2, ITERATIVE, classes(3_000, 20), grid),
        Case("no shortcut: tree", 0.95, EXACT, classes(5_000, 20), tree),
        Case("no shortcut: naive Bayes", 0.95, EXACT, tall, bayes),
    ]


def measure(case: Case) -> dict[str, Any]:
    X, y = case.data()
    # Neither side is charged for its imports.
    ours, scores = cpu_seconds(partial(case.work, trynext, X, y), repeats=2)
    theirs, expected = cpu_seconds(partial(case.work, model_selection, X, y), repeats=2 if case.target < 1 else 1)
    gap = float(np.abs(np.array(scores) - np.array(expected)).max())
    return {
        "work": case.name,
        "scikit-learn s": theirs,
        "trynext s": ours,
        "times faster": theirs / ours,
        "target": case.target,
        "score gap": gap,
        "agrees": gap <= case.tolerance,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose name holds one of these words")
    only = parser.parse_args().only or [""]
    if not (chosen := [case for case in cases() if any(word in case.name for word in only)]):
        parser.error(f"No row is chosen. The rows are: {'; '.join(case.name for case in cases())}")
    results = show(map(measure, chosen))
    if not results["agrees"].all():
        raise SystemExit("Some scores differ from scikit-learn's.")


if __name__ == "__main__":
    main()
