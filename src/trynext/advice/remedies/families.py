"""Other families of models. They were chosen to do well together: each errs on rows that the others get right."""

from collections.abc import Iterator

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from trynext.advice.remedies.rivals import MOST_COLUMNS_FOR_A_NETWORK, Front, best_front, own_front, raw_front
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.state import Search
from trynext.models.columns import Columns
from trynext.models.named import linear
from trynext.pipelines.parts import core, signature
from trynext.pipelines.penalty import penalty_setting

# With no more columns than this, each tree should see most of them.
FEW_COLUMNS = 12
# From this many rows on, boosting is the likeliest winner, and is confirmed before anything slower is tried.
MANY_ROWS = 10_000


def first_rivals(search: Search) -> Iterator[Remedy]:
    """A line and small boosted trees: two quick models that between them suit most tables."""
    own, raw = own_front(search), raw_front(search)
    same = signature(own.steps) == signature(raw.steps) or isinstance(own.steps[0][1], Columns)
    for front in [own] if same else [own, raw]:
        name = "Logistic regression" if search.classify else "Ridge regression"
        for alpha in (1.0, 0.1, 0.01) if front.matrix and front.matrix.sparse else (250.0, 25.0, 2.5, 0.25):
            hyperparameter = penalty_setting(alpha, core(search.model)) if search.classify else {"alpha": alpha}
            title = f"{name} with {', '.join(f'{key}={value:g}' for key, value in hyperparameter.items())}"
            yield front.rival(
                title if front.matrix and front.matrix.sparse else name,
                "a linear model",
                final=linear(search.classify).set_params(**hyperparameter),
            )
        yield front.boosting(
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


def more_rivals(search: Search) -> Iterator[Remedy]:
    front = best_front(search)
    if front.matrix:
        yield from _for_sparse(front) if front.matrix.sparse else _for_dense(front, front.matrix.width)


def _for_sparse(front: Front) -> Iterator[Remedy]:
    if front.search.classify:
        for alpha in (0.1, 1.0) if front.matrix and front.matrix.counts else ():
            yield front.rival(f"Naive Bayes with alpha={alpha:g}", "naive Bayes", final=MultinomialNB(alpha=alpha))
        for strength in (0.1, 1.0) if front.search.problem.metric.needs != "probabilities" else ():
            yield front.rival(f"Linear SVM with C={strength:g}", "a linear SVM", final=LinearSVC(C=strength))


def _for_dense(front: Front, width: int) -> Iterator[Remedy]:
    search = front.search
    yield from _boosting(front)
    yield front.kernel("Kernel regression with a learned distance", "a kernel model")
    if 1 < width <= MOST_COLUMNS_FOR_A_NETWORK:
        small = {"hidden_layer_sizes": (32,), "activation": "tanh", "alpha": 1.0}
        yield front.network("A small neural network", "a small network", **small, solver="lbfgs", max_iter=70)
    share = {"max_features": 1.0 if width <= FEW_COLUMNS else 0.3, "min_samples_leaf": 2}
    forest = ExtraTreesClassifier() if search.classify else ExtraTreesRegressor(**share)
    yield front.rival("A forest of extremely randomized trees", "a forest", *front.narrowed(), final=forest)
    tree = DecisionTreeClassifier if search.classify else DecisionTreeRegressor
    if not isinstance(core(search.model), tree):
        small_tree = tree(max_leaf_nodes=16, min_samples_leaf=_leaf_rows(search))
        yield front.rival("A small decision tree", "a small tree", *front.narrowed(), final=small_tree)


def _boosting(front: Front) -> Iterator[Remedy]:
    rows = front.search.problem.rows
    if front.matrix and not front.matrix.sparse and not front.many_classes:
        # Few rows gain nothing from smaller steps.
        trees = min(max(rows // 5, 150), 300)
        yield front.boosting(
            "Gradient boosting",
            "gradient boosting",
            n_estimators=trees if rows < MANY_ROWS else 250,
            learning_rate=round(12 / trees, 2) if rows < MANY_ROWS else 0.07,
            num_leaves=min(max(20, rows // 300), 80),
            min_child_samples=min(8, _leaf_rows(front.search)),
            colsample_bytree=0.7 if front.matrix.width <= FEW_COLUMNS else 0.5,
            subsample=0.8,
            subsample_freq=1,
        )


def _leaf_rows(search: Search) -> int:
    return max(1, min(10, search.problem.rows // 20))
