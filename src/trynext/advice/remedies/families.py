"""Other families of models. They were chosen to do well together: each errs on rows that the others get right."""

from collections.abc import Iterator

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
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
from trynext.models.columns import Columns
from trynext.models.named import linear
from trynext.pipelines.parts import core, signature
from trynext.pipelines.penalty import penalty_setting
from trynext.problem.metrics.objective import Deviance

# With no more columns than this, each tree should see most of them.
FEW_COLUMNS = 12
# From this many rows on, boosting is the likeliest winner, and is confirmed before anything slower is tried.
MANY_ROWS = 10_000


def first_rivals(search: SearchView) -> Iterator[Remedy]:
    """A linear model and small boosted trees: two quick models that between them suit most tables."""
    own, raw = own_builder(search), raw_builder(search)
    same = signature(own.steps) == signature(raw.steps) or isinstance(own.steps[0][1], Columns)
    for builder in [own] if same else [own, raw]:
        name = "Logistic regression" if search.classify else _regression_name(search)
        for alpha in (1.0, 0.1, 0.01) if builder.matrix and builder.matrix.sparse else (250.0, 25.0, 2.5, 0.25):
            penalty = penalty_setting(alpha, core(search.model)) if search.classify else {"alpha": alpha}
            title = f"{name} with {', '.join(f'{key}={value:g}' for key, value in penalty.items())}"
            yield builder.rival(
                title if builder.matrix and builder.matrix.sparse else name,
                "a linear model",
                final=linear(search.classify).set_params(**penalty),
            )
        yield builder.boosting(
            "Gradient boosting of small trees",
            "boosting of small trees",
            n_estimators=200,
            learning_rate=0.05,
            num_leaves=5,
            colsample_bytree=0.6,
            min_child_samples=_leaf_rows(search),
        )
    if search.problem.rows >= MANY_ROWS:
        yield from _boosting(own)


def _regression_name(search: SearchView) -> str:
    objective = search.problem.metric.objective
    if objective is None:
        return "Ridge regression"
    return f"Linear {objective.family if isinstance(objective, Deviance) else 'quantile'} regression"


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
    search = builder.search
    yield from _boosting(builder)
    yield builder.kernel("Kernel regression with a learned distance", "a kernel model")
    if 1 < width <= MOST_COLUMNS_FOR_A_NETWORK:
        small = {"hidden_layer_sizes": (32,), "activation": "tanh", "alpha": 1.0}
        yield builder.network("A small neural network", "a small network", **small, solver="lbfgs", max_iter=70)
    share = {"max_features": 1.0 if width <= FEW_COLUMNS else 0.3, "min_samples_leaf": 2}
    forest = ExtraTreesClassifier() if search.classify else ExtraTreesRegressor(**share)
    yield builder.rival("A forest of extremely randomized trees", "a forest", *builder.narrowed(), final=forest)
    tree = DecisionTreeClassifier if search.classify else DecisionTreeRegressor
    if not isinstance(core(search.model), tree):
        small_tree = tree(max_leaf_nodes=16, min_samples_leaf=_leaf_rows(search))
        yield builder.rival("A small decision tree", "a small tree", *builder.narrowed(), final=small_tree)


def _boosting(builder: RivalBuilder) -> Iterator[Remedy]:
    rows = builder.search.problem.rows
    if builder.matrix and not builder.matrix.sparse and not builder.many_classes:
        # A small table gains nothing from more trees with a lower learning rate.
        trees = min(max(rows // 5, 150), 300)
        yield builder.boosting(
            "Gradient boosting",
            "gradient boosting",
            n_estimators=trees if rows < MANY_ROWS else 250,
            learning_rate=round(12 / trees, 2) if rows < MANY_ROWS else 0.07,
            num_leaves=min(max(20, rows // 300), 80),
            min_child_samples=min(8, _leaf_rows(builder.search)),
            colsample_bytree=0.7 if builder.matrix.width <= FEW_COLUMNS else 0.5,
            subsample=0.8,
            subsample_freq=1,
        )


def _leaf_rows(search: SearchView) -> int:
    return max(1, min(10, search.problem.rows // 20))
