"""Other families of models."""

from collections.abc import Iterator
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from trynext.advice.remedies.knobs import direction
from trynext.advice.remedy import Remedy
from trynext.advice.search import Matrix, Search
from trynext.display.words import setting
from trynext.models.columns import Columns
from trynext.models.kernel import AdaptiveKernelClassifier, AdaptiveKernelRegressor
from trynext.models.named import boosting, linear
from trynext.models.relevance import Strongest
from trynext.models.structure import Estimator, Steps, chain, core, signature

RAW = " on all raw columns"
# These lose nothing, so a model that has only them in front is compared with rivals that prepare the columns anew.
_HARMLESS = (
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "SimpleImputer",
    "Powers",
    "Splines",
    "Landmarks",
    "LinearScore",
    "PolynomialFeatures",
)
# Boosting grows a tree for each class in every round.
MANY_CLASSES = 8
MOST_COLUMNS_FOR_TREES = 300
MOST_COLUMNS_TO_MIX = 300


def _raw(search: Search) -> Steps:
    roles = search.problem.roles
    hidden = [roles[role] for role in ("groups", "sample_weight") if role in roles]
    return [("columns", Columns(ignore=hidden) if hidden else Columns())]


def _own(search: Search) -> Steps:
    """The model's own transformers come first, since they hold the user's features and choice of columns."""
    steps = search.transformers
    while steps and type(steps[-1][1]).__name__ in _HARMLESS:
        steps = steps[:-1]
    if not steps:
        return _raw(search)
    if isinstance(steps[-1][1], Columns) and steps[-1][1].scale:
        return steps
    narrow = search.matrix and search.matrix.sparse and search.matrix.width <= MOST_COLUMNS_FOR_TREES
    return [*steps, ("columns", Columns(dense=True) if narrow and search.problem.frame is not None else Columns())]


def front(search: Search) -> tuple[Steps, str]:
    """The transformers that rivals stand behind, and words for their titles: raw columns if clearly better."""
    raw = search.leaders(lambda remedy: remedy.title.endswith(RAW))
    own = search.leaders(lambda remedy: remedy.rival and not remedy.title.endswith(RAW))
    if raw and (not own or (ahead := raw[0].gain - own[0].gain).value > ahead.error):
        return _raw(search), RAW
    return _own(search), ""


def _rival(
    search: Search, steps: Steps, title: str, topic: str, final: Estimator, matrix: Matrix | None = None
) -> Remedy:
    wide = (
        matrix
        and matrix.width > MOST_COLUMNS_FOR_TREES
        and (matrix.sparse or matrix.width > 3 * MOST_COLUMNS_FOR_TREES)
    )
    estimator = chain([*steps, *([("strongest", Strongest(MOST_COLUMNS_FOR_TREES))] if wide else []), ("model", final)])
    if type(final) is not type(core(search.model)):
        return Remedy("change_model", title, estimator, topic, rival=True)
    if signature(steps) != signature(search.transformers):
        return Remedy(
            "change_model",
            title if title.endswith(RAW) else f"{title} on prepared columns",
            estimator,
            topic,
            rival=True,
        )
    # The user has this very model, so the rival is only a change of settings.
    own = core(search.model).get_params()
    changes = ", ".join(
        f"{name}={setting(value)}"
        for name, value in final.get_params().items()
        if own.get(name) != value and name != "verbose"
    )
    return Remedy(
        direction(search, estimator),
        f"Set {changes}",
        estimator,
        "tuning" if topic == "a linear model" else topic,
        rival=True,
    )


def _boosted(search: Search, **settings: Any) -> Estimator:
    if len(search.problem.target.classes) > MANY_CLASSES:
        settings |= {"n_estimators": 60, "learning_rate": 0.15, "min_child_weight": 0.01, "reg_lambda": 0.1}
    return boosting(search.classify, **settings)


def first_rivals(search: Search) -> Iterator[Remedy]:
    """A line and small boosted trees: two quick models that between them suit most tables."""
    fronts = {"": _own(search)}
    if signature(_raw(search)) != signature(fronts[""]) and not isinstance(search.transformers[0][1], Columns):
        fronts[RAW] = _raw(search)
    for suffix, steps in fronts.items():
        matrix = Matrix.after(steps, search.problem)
        name = "Logistic regression" if search.classify else "Ridge regression"
        for strength in (1.0, 10.0, 100.0) if matrix and matrix.sparse else (0.003, 0.03, 0.3, 3.0):
            knob = {"C": strength} if search.classify else {"alpha": float(setting(1 / strength))}
            final = linear(search.classify).set_params(**knob)
            yield _rival(search, steps, name + suffix, "a linear model", final)
        leaf = max(1, min(10, search.problem.rows // 20))
        shallow = _boosted(
            search, n_estimators=200, learning_rate=0.05, num_leaves=5, colsample_bytree=0.6, min_child_samples=leaf
        )
        yield _rival(
            search, steps, f"Gradient boosting of small trees{suffix}", "boosting of small trees", shallow, matrix
        )


def more_rivals(search: Search) -> Iterator[Remedy]:
    steps, suffix = front(search)
    matrix, classify, rows = Matrix.after(steps, search.problem), search.classify, search.problem.rows
    if matrix is None:
        return

    def rival(title: str, topic: str, final: Estimator, narrowed: bool = True) -> Remedy:
        return _rival(search, steps, title + suffix, topic, final, matrix if narrowed else None)

    if matrix.sparse:
        if classify:
            for alpha in (0.1, 1.0):
                yield rival("Naive Bayes", "naive Bayes", MultinomialNB(alpha=alpha), narrowed=False)
            for strength in (0.1, 1.0) if search.problem.metric.needs != "probabilities" else ():
                yield rival("Linear SVM", "a linear SVM", LinearSVC(C=strength), narrowed=False)
        return
    kernel = AdaptiveKernelClassifier if classify else AdaptiveKernelRegressor
    yield rival("Kernel regression with learned column weights", "a kernel model", kernel())
    if 1 < matrix.width <= MOST_COLUMNS_TO_MIX:
        yield rival("Kernel regression with learned directions", "a kernel model with directions", kernel(mix=True))
    if len(search.problem.target.classes) <= MANY_CLASSES:
        # Random cuts smooth a small table. On a large one, the best cuts are worth finding.
        leaves, randomized = min(max(16, rows // 250), 96), rows < 3_000
        deep = _boosted(
            search,
            n_estimators=250,
            learning_rate=0.06,
            num_leaves=leaves,
            min_child_samples=5 if randomized else 10,
            extra_trees=randomized,
            colsample_bytree=0.9 if randomized else 0.6,
        )
        yield rival("Gradient boosting", "gradient boosting", deep)
    forest = ExtraTreesClassifier if classify else ExtraTreesRegressor
    share = {} if classify else {"max_features": 1.0 if matrix.width <= 12 else 0.3, "min_samples_leaf": 2}
    yield rival("A forest of extremely randomized trees", "a forest", forest(**share))
    if not isinstance(core(search.model), DecisionTreeClassifier | DecisionTreeRegressor):
        tree = DecisionTreeClassifier if classify else DecisionTreeRegressor
        yield rival(
            "A small decision tree",
            "a small tree",
            tree(max_leaf_nodes=16, min_samples_leaf=max(1, min(10, rows // 20))),
        )
