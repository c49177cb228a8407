"""What is known about each family of models: its hyperparameters, its optimizer, and about how long a fit takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf, log2
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import (
    discriminant_analysis,
    dummy,
    ensemble,
    kernel_ridge,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)

from trynext import models
from trynext.pipelines.parts import ClassKey, Estimator, class_key, core, known_class
from trynext.solvers.kernel_ridge import exact_rows


@dataclass(frozen=True)
class TrainingInput:
    """What a model is fitted on. Some values of a setting, such as a share of the rows, depend on it."""

    rows: int
    columns: int
    variance: float = 1.0


def _number(value: Any, _: TrainingInput) -> float:
    """A sequence, such as the sizes of a network's layers, counts as its sum."""
    return float(np.sum(value))


def _limit(value: Any, _: TrainingInput) -> float:
    """Each library has its own way to say "no limit": None, 0 or any negative number."""
    return inf if value is None or value <= 0 else value


def _rows(value: Any, data: TrainingInput) -> float:
    return int(value) if isinstance(value, Integral) else ceil(value * data.rows)


def _columns(value: Any, data: TrainingInput) -> float:
    if isinstance(value, str):
        return max(1, int(data.columns**0.5 if value == "sqrt" else log2(data.columns)))
    return min(int(value), data.columns) if isinstance(value, Integral) else max(1, int((value or 1) * data.columns))


def _kernel_gamma(value: Any, data: TrainingInput) -> float:
    return 1 / (data.columns * (data.variance if value == "scale" else 1)) if isinstance(value, str) else value


@dataclass(frozen=True)
class Hyperparameter:
    """A setting that trades bias for variance. `grid` runs from the simplest model to the most flexible.

    `free` is the library's default. `read` turns a value into the number that the library makes of it. `applies` says
    whether the setting has any effect under the model's other settings. One that is not `tunable` is never tuned,
    only reset to `free`, and its grid only shows the direction. An `averaging` one changes how well a forest's trees
    cancel each other's errors, not how closely the forest can fit. `most` is the highest valid value.
    `with_features` are the few values, in the grid's order, that are worth trying again after a change of columns.
    """

    name: str
    grid: Sequence[Any]
    free: Any
    read: Callable[[Any, TrainingInput], float] = _number
    applies: Callable[[Mapping[str, Any]], bool] = field(default=lambda _: True)
    tunable: bool = True
    averaging: bool = False
    most: float = inf
    with_features: Sequence[Any] = ()

    def flexibility(self, value: Any, data: TrainingInput) -> float:
        """Higher for a more flexible model, and equal for values that mean the same to the library."""
        # The direction is read for a large table, since on a small one both ends of a grid may mean the same.
        first, last = (self.read(each, TrainingInput(10**6, 10**3)) for each in (self.grid[0], self.grid[-1]))
        return self.read(value, data) * (1 if first < last else -1)


def _reset_only(name: str, tight: float, free: Any, **more: Any) -> Hyperparameter:
    """One that is only ever reset to `free`. `tight` is any value that restricts the model more than `free` does."""
    return Hyperparameter(name, (tight, free), free, tunable=False, **more)


def _only_if(applies: Callable[[Mapping[str, Any]], bool], *hyperparameters: Hyperparameter) -> list[Hyperparameter]:
    return [replace(hyperparameter, applies=applies) for hyperparameter in hyperparameters]


@dataclass(frozen=True)
class FitSize:
    """The size of a fit. `outputs` is the number of classes if there are more than two, and otherwise 1."""

    rows: int
    columns: int
    outputs: int


@dataclass(frozen=True)
class Family:
    """`complexity` is how hard a model is to read and to run: 1 for a line or a tree, up to 4 for a blend.

    `iterations` limits the optimizer. `presets` are combinations of settings that often beat the defaults.
    `seconds` guesses the time of one fit from the size alone, so that plans never depend on the machine.
    """

    name: str
    complexity: int
    seconds: Callable[[FitSize, Mapping[str, Any]], float]
    hyperparameters: Sequence[Hyperparameter] = ()
    presets: Sequence[Mapping[str, Any]] = ()
    iterations: str | None = None
    optimizers: Sequence[Mapping[str, Any]] = ()
    needs_scaling: bool = False


def _powers_of_ten(first: int, last: int) -> list[float]:
    step = 1 if last > first else -1
    return [10.0**power for power in range(first, last + step, step)]


def _linear_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    return 0.003 + size.rows * size.columns * size.outputs * (
        1e-7 if "C" in settings or "shuffle" in settings else 3e-8
    )


def _tree_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    share = settings.get("max_features")
    columns = size.columns**0.5 if isinstance(share, str) else size.columns * (share if isinstance(share, float) else 1)
    depth = min(settings.get("max_depth") or inf, log2(size.rows + 1))
    trees = settings.get("n_estimators", 1) * (1 if "bootstrap" in settings else size.outputs)
    return trees * (0.001 + size.rows * depth * (columns + 2) * 1.5e-8)


# Early stopping usually ends a fit by the time the learning rates of its rounds add up to this.
_STEPS_TO_STOP = 15


def _boosting_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    # Only CatBoost leaves out the settings that were not given.
    trees = settings.get("n_estimators") or settings.get("max_iter") or (100 if "n_estimators" in settings else 1000)
    if any(settings.get(name) for name in ("early_stopping_rounds", "od_wait")):
        trees = min(trees, _STEPS_TO_STOP / (settings.get("learning_rate") or 0.1))
    leaves = min(settings.get("num_leaves") or settings.get("max_leaf_nodes") or 31, size.rows / 20 + 1)
    # scikit-learn grows its trees in Python.
    a_leaf = (4e-5 if "max_bins" in settings else 8e-6) + size.columns * 8e-7
    return 0.005 + trees * size.outputs * (leaves * a_leaf + size.rows * (size.columns * 2e-9 + 5e-8))


def _kernel_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    return 0.003 + size.rows**2 * (2e-8 + size.columns * 7e-10) * (5 if settings.get("probability") is True else 1)


def distance_seconds(size: FitSize) -> float:
    """The time to fit a `LearnedDistance`."""
    return min(max(size.rows, 1_300), 4_000) ** 2 * (2.2e-8 + size.columns * 1.5e-10)


def _adaptive_kernel_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    learning = settings["effort"] * distance_seconds(size)
    exact = size.rows**3 * 1.2e-11 if size.rows <= exact_rows(settings["effort"]) else 0
    return learning + max(exact, 4e-5 * size.rows) + size.rows * (size.columns * (2e-7 + size.outputs * 2e-7))


def _network_seconds(size: FitSize, settings: Mapping[str, Any]) -> float:
    units = int(np.sum(settings["hidden_layer_sizes"]))
    return min(settings["max_iter"], 400) * size.rows * (1.5e-6 + units * (size.columns * 2e-10 + 1e-8))


def _is_penalized(settings: Mapping[str, Any]) -> bool:
    return settings.get("penalty", "l2") is not None


def can_have_linear_leaves(settings: Mapping[str, Any]) -> bool:
    """LightGBM refuses them under some losses, and their slopes ignore monotone constraints."""
    plain_loss = settings.get("objective") in (None, "regression", "binary", "multiclass")
    is_monotone = any(name == "mc" or name.startswith("monoton") for name in settings)
    return plain_loss and not is_monotone and not settings.get("zero_as_missing")


_DEPTH = Hyperparameter("max_depth", (2, 3, 4, 6, 9, None), None, _limit)
_UNLIMITED_DEPTH = _reset_only("max_depth", 1, None, read=_limit)
_TREE_LIMITS = (
    _reset_only("ccp_alpha", inf, 0.0),
    _reset_only("max_leaf_nodes", 2, None, read=_limit),
    _reset_only("min_samples_split", 1.0, 2, read=_rows),
    _reset_only("min_weight_fraction_leaf", 0.5, 0.0),
    _reset_only("min_impurity_decrease", inf, 0.0),
)
_TREES = Hyperparameter("n_estimators", (25, 50, 100, 200), 100)
_RATE = _reset_only("learning_rate", 0, 0.1)


def _linear(*hyperparameters: Hyperparameter, **more: Any) -> Family:
    return Family("linear", 1, _linear_seconds, hyperparameters, needs_scaling=True, **more)


def _penalty(name: str, grid: Sequence[float], free: float, **more: Any) -> Hyperparameter:
    return Hyperparameter(name, grid, free, with_features=grid[2:-2], **more)


_LOGISTIC = _linear(
    # A model has one or the other, depending on the release of scikit-learn and on which the user set.
    # New features get no heavier penalty than these. It might rank the rows as well, but its probabilities would be
    # too flat to be of use in a blend.
    *_only_if(
        lambda own: _is_penalized(own) and own["C"] != "deprecated",
        Hyperparameter("C", _powers_of_ten(-4, 4), 1.0, with_features=(0.025, 0.2, 1.0)),
    ),
    *_only_if(
        lambda own: own.get("C", "deprecated") == "deprecated",
        Hyperparameter("alpha", _powers_of_ten(4, -4), 1.0, with_features=(40.0, 5.0, 1.0)),
    ),
    iterations="max_iter",
    optimizers=({"solver": "newton-cholesky"}, {"solver": "lbfgs"}),
)
_RIDGE = _linear(_penalty("alpha", _powers_of_ten(5, -3), 1.0), iterations="max_iter")
_LASSO = _linear(_penalty("alpha", _powers_of_ten(3, -4), 1.0), iterations="max_iter")
_SGD = _linear(
    _penalty("alpha", _powers_of_ten(0, -6), 1e-4, applies=_is_penalized),
    iterations="max_iter",
    optimizers=({"learning_rate": "adaptive", "eta0": 0.01}, {"learning_rate": "adaptive", "eta0": 1e-4}),
)
_DESCENT = Family(
    "linear",
    1,
    lambda size, settings: 30 * _linear_seconds(size, settings) + 5e-4 * size.rows / (settings["batch_size"] or inf),
    (_penalty("alpha", (*_powers_of_ten(4, -2), 0.0), 0.0),),
    iterations="max_iter",
    optimizers=({"learning_rate": "auto", "batch_size": None},),
    needs_scaling=True,
)
_SVM = Family(
    "svm",
    2,
    _kernel_seconds,
    (
        Hyperparameter("C", (0.1, 1.0, 10.0, 100.0), 1.0),
        Hyperparameter(
            "gamma", (0.001, 0.01, 0.1, 1.0), "scale", _kernel_gamma, lambda own: own.get("kernel") != "linear"
        ),
    ),
    iterations="max_iter",
    needs_scaling=True,
)
_TREE = Family(
    "tree",
    1,
    _tree_seconds,
    (
        Hyperparameter("min_samples_leaf", (100, 50, 20, 10, 5, 2, 1), 1, _rows, with_features=(100, 50, 20, 5)),
        _DEPTH,
        *_TREE_LIMITS,
    ),
)
_FOREST = Family(
    "forest",
    3,
    _tree_seconds,
    (
        Hyperparameter("min_samples_leaf", (10, 3, 1), 1, _rows),
        Hyperparameter("max_features", (0.2, 0.5), "sqrt", _columns, averaging=True, most=1.0),
        _UNLIMITED_DEPTH,
        _reset_only("n_estimators", 1, 100, averaging=True),
        *_TREE_LIMITS,
    ),
)
_NEIGHBORS = Family(
    "neighbors",
    2,
    lambda size, _: 0.005 + size.rows**2 * (2e-9 + size.columns * 5e-11),
    (Hyperparameter("n_neighbors", (100, 50, 25, 15, 9, 5, 3, 1), 5, with_features=(100, 50, 25, 9)),),
    presets=[{"weights": "distance", "p": 1, "n_neighbors": k} for k in (5, 15, 50)],
    needs_scaling=True,
)
_NETWORK = Family(
    "network",
    3,
    _network_seconds,
    (
        Hyperparameter("alpha", (10.0, 1.0, 0.1, 1e-4), 1e-4),
        Hyperparameter("hidden_layer_sizes", ((16,), (100,)), (100,)),
    ),
    iterations="max_iter",
    optimizers=({"solver": "lbfgs"}, {"solver": "adam", "learning_rate_init": 0.003}),
    needs_scaling=True,
)
_RANDOM_CUTS = {"n_estimators": 200, "learning_rate": 0.05, "extra_trees": True}
_LINEAR_LEAVES = {**_RANDOM_CUTS, "linear_tree": True}
_LIGHTGBM = Family(
    "boosting",
    3,
    _boosting_seconds,
    (
        *_only_if(lambda own: own.get("boosting_type") not in ("rf", "random_forest"), _TREES, _RATE),
        Hyperparameter("num_leaves", (4, 10, 31), 31),
        _reset_only("max_depth", 1, -1, read=_limit),
        _reset_only("min_child_samples", inf, 20),
        _reset_only("min_child_weight", inf, 1e-3),
        _reset_only("reg_lambda", inf, 0.0),
        _reset_only("reg_alpha", inf, 0.0),
        _reset_only("min_split_gain", inf, 0.0),
    ),
    presets=(
        {**_RANDOM_CUTS, "num_leaves": 4, "min_child_samples": 5, "colsample_bytree": 0.6},
        {**_LINEAR_LEAVES, "num_leaves": 6, "linear_lambda": 10, "min_child_samples": 10, "colsample_bytree": 0.7},
        {**_LINEAR_LEAVES, "num_leaves": 16, "linear_lambda": 3, "min_child_samples": 8, "learning_rate": 0.06},
    ),
)
_XGBOOST = Family(
    "boosting",
    3,
    _boosting_seconds,
    (
        _TREES,
        *_only_if(
            lambda own: own.get("booster") != "gblinear",
            Hyperparameter("max_depth", (2, 4, 6), 6, _limit),
            _reset_only("max_leaves", 2, 0, read=_limit),
            _reset_only("min_child_weight", inf, 1),
            _reset_only("gamma", inf, 0.0),
            _reset_only("reg_alpha", inf, 0.0),
            _reset_only("reg_lambda", inf, 1.0),
            _reset_only("learning_rate", 0, 0.3),
        ),
    ),
    presets=[
        {"n_estimators": 200, "learning_rate": 0.05, "max_depth": depth, "subsample": 0.8, "colsample_bytree": 0.6}
        for depth in (2, 6)
    ],
)
_CATBOOST = Family(
    "boosting",
    3,
    _boosting_seconds,
    (
        Hyperparameter("iterations", (100, 300, 1000), 1000),
        Hyperparameter("depth", (3, 6), 6),
        Hyperparameter("l2_leaf_reg", (30, 3), 3),
        # Left unset, the rate is chosen to suit the data and the number of trees.
        _reset_only("learning_rate", 0, 0.03, applies=lambda own: "learning_rate" in own),
    ),
)
_GRADIENT_BOOSTING = Family(
    "boosting",
    3,
    _tree_seconds,
    (
        _TREES,
        Hyperparameter("max_depth", (2, 3, 5), 3, _limit),
        Hyperparameter("min_samples_leaf", (20, 1), 1, _rows),
        _RATE,
        *_TREE_LIMITS,
    ),
    presets=({"n_estimators": 300, "learning_rate": 0.05, "subsample": 0.7, "max_features": 0.3},),
)
_HIST_BOOSTING = Family(
    "boosting",
    3,
    _boosting_seconds,
    (
        Hyperparameter("max_iter", _TREES.grid, 100),
        Hyperparameter("max_leaf_nodes", (4, 10, 31), 31, _limit),
        _UNLIMITED_DEPTH,
        _reset_only("min_samples_leaf", inf, 20),
        _reset_only("l2_regularization", inf, 0.0),
        _RATE,
    ),
    presets=({"max_iter": 200, "learning_rate": 0.05, "max_leaf_nodes": 5, "max_features": 0.5},),
)
_COUNTS_BAYES = Family("bayes", 1, _linear_seconds, (Hyperparameter("alpha", _powers_of_ten(1, -2), 1.0),))
_GAUSSIAN_BAYES = Family("bayes", 1, _linear_seconds, (Hyperparameter("var_smoothing", (1.0, 0.1, 1e-3, 1e-9), 1e-9),))
_QUADRATIC = Family(
    "discriminant",
    2,
    lambda size, _: 0.003 + size.rows * size.columns * (size.columns + 20) * (2 + size.outputs / 4) * 5e-10,
    # Only the solver "svd" reads this setting, and earlier releases of scikit-learn have no other.
    _only_if(
        lambda own: own.get("solver", "svd") == "svd",
        Hyperparameter("reg_param", (0.8, 0.4, 0.05, 0.002), 0.0, most=1.0),
    ),
    needs_scaling=True,
)
_KERNEL_PENALTY = Hyperparameter("alpha", _powers_of_ten(1, -3), 1.0)
_ADABOOST = Family("boosting", 3, _boosting_seconds, (Hyperparameter("n_estimators", (25, 50, 200), 50),))

_BY_FAMILY: list[tuple[Family, Sequence[ClassKey]]] = [
    (_LOGISTIC, [linear_model.LogisticRegression]),
    (_RIDGE, [linear_model.Ridge, linear_model.RidgeClassifier]),
    (_LASSO, [linear_model.Lasso, linear_model.ElasticNet, linear_model.HuberRegressor]),
    (_LASSO, [linear_model.PoissonRegressor, linear_model.GammaRegressor]),
    (_linear(_penalty("C", _powers_of_ten(-4, 1), 1.0), iterations="max_iter"), [svm.LinearSVC, svm.LinearSVR]),
    (_linear(), [linear_model.LinearRegression, linear_model.RidgeCV, linear_model.RidgeClassifierCV]),
    (_linear(), [linear_model.BayesianRidge, discriminant_analysis.LinearDiscriminantAnalysis]),
    (_linear(iterations="max_iter"), [linear_model.Perceptron, linear_model.LassoCV, linear_model.ElasticNetCV]),
    (_SGD, [linear_model.SGDClassifier, linear_model.SGDRegressor]),
    (_DESCENT, [models.DescentClassifier, models.DescentRegressor]),
    (_SVM, [svm.SVC, svm.SVR]),
    (replace(_SVM, hyperparameters=(_KERNEL_PENALTY,), iterations=None), [kernel_ridge.KernelRidge]),
    (Family("kernel", 3, _adaptive_kernel_seconds), [models.AdaptiveKernelClassifier, models.AdaptiveKernelRegressor]),
    (_QUADRATIC, [discriminant_analysis.QuadraticDiscriminantAnalysis]),
    (_GAUSSIAN_BAYES, [naive_bayes.GaussianNB]),
    (_COUNTS_BAYES, [naive_bayes.MultinomialNB, naive_bayes.BernoulliNB, naive_bayes.ComplementNB]),
    (Family("constant", 0, lambda *_: 0.001), [dummy.DummyClassifier, dummy.DummyRegressor]),
    (Family("naive", 0, lambda *_: 0.005), [models.Naive]),
    (Family("blend", 4, lambda *_: 0), [models.BlendClassifier, models.BlendRegressor]),
    (Family("bagging", 3, lambda *_: 0), [ensemble.BaggingClassifier, ensemble.BaggingRegressor]),
    (_TREE, [tree.DecisionTreeClassifier, tree.DecisionTreeRegressor]),
    (_TREE, [tree.ExtraTreeClassifier, tree.ExtraTreeRegressor]),
    (_FOREST, [ensemble.RandomForestClassifier, ensemble.RandomForestRegressor]),
    (_FOREST, [ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor]),
    (_NEIGHBORS, [neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor]),
    (_NETWORK, [neural_network.MLPClassifier, neural_network.MLPRegressor]),
    (_GRADIENT_BOOSTING, [ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor]),
    (_HIST_BOOSTING, [ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor]),
    (_ADABOOST, [ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor]),
    (_LIGHTGBM, ["LGBMClassifier", "LGBMRegressor"]),
    (_XGBOOST, ["XGBClassifier", "XGBRegressor"]),
    (_CATBOOST, ["CatBoostClassifier", "CatBoostRegressor"]),
]
_FAMILIES = {key: family for family, keys in _BY_FAMILY for key in keys}


def family_of(estimator: Estimator) -> Family | None:
    """The family of the model at the core. A subclass belongs to its parent's."""
    key = known_class(core(estimator), _FAMILIES)
    return _FAMILIES[key] if key else None


def family_of_class(cls: type) -> Family | None:
    """The family of exactly this class. A subclass has none here, since it may fit or predict in its own way."""
    return _FAMILIES.get(class_key(cls))
