"""The other kinds of model that a diagnosis tries. Each errs on rows that the others get right, so they blend well.

`benchmarks/portfolio` chose them and their order from a wide menu, on over a hundred real tables.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from trynext.advice.remedies.rivals import (
    MOST_COLUMNS_FOR_A_NETWORK,
    RivalBuilder,
    best_builder,
    own_builder,
    raw_builder,
)
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.view import SearchView
from trynext.models.expansions import Splines
from trynext.models.named import linear
from trynext.pipelines.boosting import has_lightgbm
from trynext.pipelines.parts import Estimator, core
from trynext.pipelines.penalty import penalty_setting
from trynext.problem.metrics.objective import Deviance

# A class's covariance matrix needs this many rows for each column, and fails with one or fewer in screening.
_ROWS_FOR_A_COVARIANCE = 4
_SCREENED_FOR_A_COVARIANCE = 1.2


def first_rivals(search: SearchView) -> Iterator[Remedy]:
    """A linear model and trees: two quick models that between them suit most tables.

    They are tried on the raw columns too, which shows whether the user's transformers lose something.
    """
    own, raw = own_builder(search), raw_builder(search)
    for builder in [own] if own.prepares_like(raw) else [own, raw]:
        sparse = builder.matrix and builder.matrix.sparse
        for alpha in (1.0, 0.1, 0.01) if sparse else (250.0, 25.0, 2.5, 0.25):
            settings = ", ".join(f"{key}={value:g}" for key, value in _penalty(search, alpha).items())
            title = _linear_name(search) + (f" with {settings}" if sparse else "")
            yield builder.rival(title, "a linear model", final=_line(search, alpha))
        yield _forest(builder) if builder.many_classes else _boosting(builder)


def more_rivals(search: SearchView) -> Iterator[Remedy]:
    builder = best_builder(search)
    if builder.matrix:
        yield from _for_sparse(builder) if builder.matrix.sparse else _for_dense(builder, builder.matrix.width)


def _for_sparse(builder: RivalBuilder) -> Iterator[Remedy]:
    if builder.search.classify:
        for alpha in (0.1, 1.0) if builder.matrix and builder.matrix.counts else ():
            yield builder.rival(f"Naive Bayes with alpha={alpha:g}", "naive Bayes", final=MultinomialNB(alpha=alpha))
        for strength in (0.1, 1.0) if builder.search.problem.metric.needs != "probabilities" else ():
            yield builder.rival(f"Linear SVM with C={strength:g}", "a linear SVM", final=LinearSVC(C=strength))


def _for_dense(builder: RivalBuilder, width: int) -> Iterator[Remedy]:
    search, problem = builder.search, builder.search.problem
    yield builder.kernel("Kernel regression with a learned distance", "a kernel model")
    if 1 < width <= MOST_COLUMNS_FOR_A_NETWORK:
        small = {"hidden_layer_sizes": (32,), "alpha": 5.0, "solver": "lbfgs", "max_iter": 50}
        yield builder.network("A small neural network", "a small network", **small)
    # Another seed makes its errors differ by chance as well.
    smooth = {"pieces": 3, "trees": 40, "smooth": True, "random_state": problem.seed + 1}
    yield builder.kernel("Smooth kernel regression", "a smooth kernel model", **smooth)
    if search.family_name != "linear":
        title, splines = f"{_linear_name(search)} with splines", ("splines", Splines())
        yield builder.rival(title, "a linear model with splines", splines, final=_line(search, 3.0))
    if not builder.many_classes:
        yield _small_trees(builder)
        yield builder.fine_cuts(n_estimators=150, learning_rate=0.12)
    if search.classify and _has_rows_for_covariances(search, width):
        gaussians = QuadraticDiscriminantAnalysis(reg_param=0.02)
        yield builder.rival("Quadratic discriminant analysis", "a Gaussian for each class", final=gaussians)
    tree = DecisionTreeClassifier if search.classify else DecisionTreeRegressor
    if not isinstance(core(search.model), tree):
        small_tree = tree(max_leaf_nodes=16, min_samples_leaf=_leaf_rows(search))
        yield builder.rival("A small decision tree", "a small tree", *builder.narrowed(), final=small_tree)


def _has_rows_for_covariances(search: SearchView, width: int) -> bool:
    problem = search.problem
    screened = min((each.outcome.trial.size(problem, -1) for each in search.screened.values()), default=problem.rows)
    needed = max(_ROWS_FOR_A_COVARIANCE, _SCREENED_FOR_A_COVARIANCE * problem.rows / screened)
    return bool(np.bincount(problem.target.values).min() >= needed * width)


def _penalty(search: SearchView, alpha: float) -> dict[str, float]:
    return penalty_setting(alpha, core(search.model)) if search.classify else {"alpha": alpha}


def _line(search: SearchView, alpha: float) -> Estimator:
    return linear(search.classify).set_params(**_penalty(search, alpha))


def _linear_name(search: SearchView) -> str:
    objective = search.problem.metric.objective
    if objective is None:
        return "Logistic regression" if search.classify else "Ridge regression"
    return f"Linear {objective.family if isinstance(objective, Deviance) else 'quantile'} regression"


def _boosting(builder: RivalBuilder) -> Remedy:
    rows = builder.search.problem.rows
    return builder.boosting(
        "Gradient boosting",
        "gradient boosting",
        n_estimators=int(np.clip(rows // 50, 100, 250)),
        learning_rate=0.07,
        num_leaves=int(np.clip(rows // 300, 20, 80)),
        min_child_samples=min(8, _leaf_rows(builder.search)),
        colsample_bytree=0.7 if builder.few_columns else 0.5,
        subsample=0.8,
        subsample_freq=1,
    )


def _small_trees(builder: RivalBuilder) -> Remedy:
    """For a weak signal. Lines in the leaves do better, but only LightGBM has them, and only for the usual losses."""
    if has_lightgbm() and not builder.search.problem.metric.objective:
        return builder.linear_leaves(n_estimators=80, learning_rate=0.08, num_leaves=3)
    small = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 5, "colsample_bytree": 0.6}
    title, topic = "Gradient boosting of small trees", "boosting of small trees"
    return builder.boosting(title, topic, **small, min_child_samples=_leaf_rows(builder.search))


def _forest(builder: RivalBuilder) -> Remedy:
    """It stands in for boosting where there are many classes, since boosting grows a tree for each."""
    forest = ExtraTreesClassifier(40, max_features=0.7 if builder.few_columns else 0.33, min_samples_leaf=2)
    return builder.rival("A forest of extremely randomized trees", "a forest", *builder.narrowed(), final=forest)


def _leaf_rows(search: SearchView) -> int:
    return max(1, min(10, search.problem.rows // 20))
