"""What is known about each family of models: its knobs, its optimizer, and about how long it takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf, log2
from numbers import Integral
from typing import Any

import numpy as np

from trynext.pipelines.parts import Estimator, core
from trynext.solvers.kernel_ridge import exact_rows

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "trynext")


@dataclass(frozen=True)
class Input:
    """What a model is fitted on. Some values of a setting, such as a share of the rows, depend on it."""

    rows: int
    columns: int
    variance: float = 1.0


def _number(value: Any, _: Input) -> float:
    """A sequence, such as the sizes of a network's layers, counts as its sum."""
    return float(np.sum(value))


def _limit(value: Any, _: Input) -> float:
    """Each library has its own way to say "no limit": None, 0 or any negative number."""
    return inf if value is None or value <= 0 else value


def _rows(value: Any, data: Input) -> float:
    return int(value) if isinstance(value, Integral) else ceil(value * data.rows)


def _columns(value: Any, data: Input) -> float:
    if isinstance(value, str):
        return max(1, int(data.columns**0.5 if value == "sqrt" else log2(data.columns)))
    return min(int(value), data.columns) if isinstance(value, Integral) else max(1, int((value or 1) * data.columns))


def _kernel_gamma(value: Any, data: Input) -> float:
    return 1 / (data.columns * (data.variance if value == "scale" else 1)) if isinstance(value, str) else value


@dataclass(frozen=True)
class Hyperparameter:
    """A setting that trades bias for variance. `grid` runs from the simplest model to the most flexible.

    `free` is the library's default. `read` turns a value into the number that the library makes of it. A knob that
    is not `climbable` is only released to `free`, and its ladder only gives the direction. `applies` says whether
    the knob has any effect under the model's other settings. An `averaging` knob changes how well a forest's trees
    cancel each other's errors, not how closely the forest can fit its rows.
    """

    name: str
    grid: Sequence[Any]
    free: Any
    read: Callable[[Any, Input], float] = _number
    applies: Callable[[Mapping[str, Any]], bool] = field(default=lambda _: True)
    climbable: bool = True
    averaging: bool = False
    most: float = inf

    def flexibility(self, value: Any, data: Input) -> float:
        """Higher for a more flexible model, and equal for values that mean the same to the library."""
        # The direction is read for a large table, since on a small one both ends of a ladder may mean the same.
        first, last = (self.read(each, Input(10**6, 10**3)) for each in (self.grid[0], self.grid[-1]))
        return self.read(value, data) * (1 if first < last else -1)


def _released(name: str, tight: float, free: Any, **more: Any) -> Hyperparameter:
    """A knob that is not climbed. `tight` is any value that restricts the model more than `free` does."""
    return Hyperparameter(name, (tight, free), free, climbable=False, **more)


def _only_if(applies: Callable[[Mapping[str, Any]], bool], *hyperparameters: Hyperparameter) -> list[Hyperparameter]:
    return [replace(hyperparameter, applies=applies) for hyperparameter in hyperparameters]


@dataclass(frozen=True)
class Size:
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
    seconds: Callable[[Size, Mapping[str, Any]], float]
    hyperparameters: Sequence[Hyperparameter] = ()
    presets: Sequence[Mapping[str, Any]] = ()
    iterations: str | None = None
    optimizers: Sequence[Mapping[str, Any]] = ()
    needs_scaling: bool = False


def _powers_of_ten(first: int, last: int) -> list[float]:
    step = 1 if last > first else -1
    return [10.0**power for power in range(first, last + step, step)]


def _linear_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    return 0.003 + size.rows * size.columns * size.outputs * (
        1e-7 if "C" in settings or "shuffle" in settings else 3e-8
    )


def _tree_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    share = settings.get("max_features")
    columns = size.columns**0.5 if isinstance(share, str) else size.columns * (share if isinstance(share, float) else 1)
    depth = min(settings.get("max_depth") or inf, log2(size.rows + 1))
    trees = settings.get("n_estimators", 1) * (1 if "bootstrap" in settings else size.outputs)
    return trees * (0.001 + size.rows * depth * (columns + 2) * 1.5e-8)


# Early stopping usually ends a fit by the time the learning rates of its rounds add up to this.
_STEPS_TO_STOP = 15


def _boosting_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    # Only CatBoost leaves out the settings that were not given.
    trees = settings.get("n_estimators") or settings.get("max_iter") or (100 if "n_estimators" in settings else 1000)
    if any(settings.get(name) for name in ("early_stopping_rounds", "od_wait")):
        trees = min(trees, _STEPS_TO_STOP / (settings.get("learning_rate") or 0.1))
    leaves = min(settings.get("num_leaves") or settings.get("max_leaf_nodes") or 31, size.rows / 20 + 1)
    # scikit-learn grows its trees in Python.
    a_leaf = (4e-5 if "max_bins" in settings else 8e-6) + size.columns * 8e-7
    return 0.005 + trees * size.outputs * (leaves * a_leaf + size.rows * (size.columns * 2e-9 + 5e-8))


def _kernel_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    return 0.003 + size.rows**2 * (2e-8 + size.columns * 7e-10) * (5 if settings.get("probability") is True else 1)


def distance_seconds(size: Size) -> float:
    """To learn a distance."""
    return min(max(size.rows, 1_300), 4_000) ** 2 * (2.2e-8 + size.columns * 1.5e-10)


def _adaptive_kernel_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    learning = settings["effort"] * distance_seconds(size)
    exact = size.rows**3 * 1.2e-11 if size.rows <= exact_rows(settings["effort"]) else 0
    return learning + max(exact, 4e-5 * size.rows) + size.rows * (size.columns * (2e-7 + size.outputs * 2e-7))


def _network_seconds(size: Size, settings: Mapping[str, Any]) -> float:
    units = int(np.sum(settings["hidden_layer_sizes"]))
    return min(settings["max_iter"], 400) * size.rows * (1.5e-6 + units * (size.columns * 2e-10 + 1e-8))


def _is_penalized(settings: Mapping[str, Any]) -> bool:
    return settings.get("penalty", "l2") is not None


_DEPTH = Hyperparameter("max_depth", (2, 3, 4, 6, 9, None), None, _limit)
_UNLIMITED_DEPTH = _released("max_depth", 1, None, read=_limit)
_TREE_LIMITS = (
    _released("ccp_alpha", inf, 0.0),
    _released("max_leaf_nodes", 2, None, read=_limit),
    _released("min_samples_split", 1.0, 2, read=_rows),
    _released("min_weight_fraction_leaf", 0.5, 0.0),
    _released("min_impurity_decrease", inf, 0.0),
)
_TREES = Hyperparameter("n_estimators", (25, 50, 100, 200, 400), 100)
_RATE = _released("learning_rate", 0, 0.1)


def _linear(*hyperparameters: Hyperparameter, **more: Any) -> Family:
    return Family("linear", 1, _linear_seconds, hyperparameters, needs_scaling=True, **more)


_LOGISTIC = _linear(
    # A model has one or the other, depending on the release of scikit-learn and on which the user set.
    Hyperparameter(
        "C", _powers_of_ten(-4, 4), 1.0, applies=lambda own: _is_penalized(own) and own["C"] != "deprecated"
    ),
    Hyperparameter("alpha", _powers_of_ten(4, -4), 1.0, applies=lambda own: own.get("C", "deprecated") == "deprecated"),
    iterations="max_iter",
    optimizers=({"solver": "newton-cholesky"}, {"solver": "lbfgs"}),
)
_RIDGE = _linear(Hyperparameter("alpha", _powers_of_ten(5, -3), 1.0), iterations="max_iter")
_LASSO = _linear(Hyperparameter("alpha", _powers_of_ten(3, -4), 1.0), iterations="max_iter")
_SGD = _linear(
    Hyperparameter("alpha", _powers_of_ten(0, -6), 1e-4, applies=_is_penalized),
    iterations="max_iter",
    optimizers=({"learning_rate": "adaptive", "eta0": 0.01}, {"learning_rate": "adaptive", "eta0": 1e-4}),
)
_DESCENT = Family(
    "linear",
    1,
    lambda size, settings: 30 * _linear_seconds(size, settings) + 5e-4 * size.rows / (settings["batch_size"] or inf),
    (Hyperparameter("alpha", (*_powers_of_ten(4, -2), 0.0), 0.0),),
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
    (Hyperparameter("min_samples_leaf", (100, 50, 20, 10, 5, 2, 1), 1, _rows), _DEPTH, *_TREE_LIMITS),
)
_FOREST = Family(
    "forest",
    3,
    _tree_seconds,
    (
        Hyperparameter("min_samples_leaf", (10, 3, 1), 1, _rows),
        Hyperparameter("max_features", (0.2, 0.5), "sqrt", _columns, averaging=True, most=1.0),
        _UNLIMITED_DEPTH,
        _released("n_estimators", 1, 100, averaging=True),
        *_TREE_LIMITS,
    ),
)
_NEIGHBORS = Family(
    "neighbors",
    2,
    lambda size, _: 0.005 + size.rows**2 * (2e-9 + size.columns * 5e-11),
    (Hyperparameter("n_neighbors", (100, 50, 25, 15, 9, 5, 3, 1), 5),),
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
_LIGHTGBM = Family(
    "boosting",
    3,
    _boosting_seconds,
    (
        *_only_if(lambda own: own.get("boosting_type") not in ("rf", "random_forest"), _TREES, _RATE),
        Hyperparameter("num_leaves", (4, 10, 31), 31),
        _released("max_depth", 1, -1, read=_limit),
        _released("min_child_samples", inf, 20),
        _released("min_child_weight", inf, 1e-3),
        _released("reg_lambda", inf, 0.0),
        _released("reg_alpha", inf, 0.0),
        _released("min_split_gain", inf, 0.0),
    ),
    presets=(
        {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 5, "colsample_bytree": 0.5, "min_child_samples": 10},
        {"n_estimators": 250, "learning_rate": 0.06, "num_leaves": 16, "extra_trees": True, "min_child_samples": 5},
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
            _released("max_leaves", 2, 0, read=_limit),
            _released("min_child_weight", inf, 1),
            _released("gamma", inf, 0.0),
            _released("reg_alpha", inf, 0.0),
            _released("reg_lambda", inf, 1.0),
            _released("learning_rate", 0, 0.3),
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
        _released("learning_rate", 0, 0.03, applies=lambda own: "learning_rate" in own),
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
        _released("min_samples_leaf", inf, 20),
        _released("l2_regularization", inf, 0.0),
        _RATE,
    ),
    presets=({"max_iter": 200, "learning_rate": 0.05, "max_leaf_nodes": 5, "max_features": 0.5},),
)
_COUNTS_BAYES = Family("bayes", 1, _linear_seconds, (Hyperparameter("alpha", _powers_of_ten(1, -2), 1.0),))


def _pair(stem: str, family: Family) -> dict[str, Family]:
    return {f"{stem}Classifier": family, f"{stem}Regressor": family}


FAMILIES: dict[str, Family] = {
    "LogisticRegression": _LOGISTIC,
    "Ridge": _RIDGE,
    "RidgeClassifier": _RIDGE,
    **dict.fromkeys(("Lasso", "ElasticNet", "HuberRegressor", "PoissonRegressor", "GammaRegressor"), _LASSO),
    **dict.fromkeys(
        ("LinearSVC", "LinearSVR"), _linear(Hyperparameter("C", _powers_of_ten(-4, 1), 1.0), iterations="max_iter")
    ),
    **dict.fromkeys(("LinearRegression", "BayesianRidge", "RidgeCV", "LinearDiscriminantAnalysis"), _linear()),
    "RidgeClassifierCV": _linear(),
    **dict.fromkeys(("Perceptron", "LassoCV", "ElasticNetCV"), _linear(iterations="max_iter")),
    "SVC": _SVM,
    "SVR": _SVM,
    "KernelRidge": Family(
        "svm", 2, _kernel_seconds, (Hyperparameter("alpha", _powers_of_ten(1, -3), 1.0),), needs_scaling=True
    ),
    "GaussianNB": Family("bayes", 1, _linear_seconds, (Hyperparameter("var_smoothing", (1.0, 0.1, 1e-3, 1e-9), 1e-9),)),
    **dict.fromkeys(("MultinomialNB", "BernoulliNB", "ComplementNB"), _COUNTS_BAYES),
    **_pair("Dummy", Family("constant", 0, lambda *_: 0.001)),
    "Naive": Family("naive", 0, lambda *_: 0.005),
    **_pair("AdaptiveKernel", Family("kernel", 3, _adaptive_kernel_seconds)),
    **_pair("Blend", Family("blend", 4, lambda *_: 0)),
    **_pair("Bagging", Family("bagging", 3, lambda *_: 0)),
    **_pair("SGD", _SGD),
    **_pair("Descent", _DESCENT),
    **_pair("DecisionTree", _TREE),
    **_pair("ExtraTree", _TREE),
    **_pair("RandomForest", _FOREST),
    **_pair("ExtraTrees", _FOREST),
    **_pair("KNeighbors", _NEIGHBORS),
    **_pair("MLP", _NETWORK),
    **_pair("LGBM", _LIGHTGBM),
    **_pair("XGB", _XGBOOST),
    **_pair("CatBoost", _CATBOOST),
    **_pair("GradientBoosting", _GRADIENT_BOOSTING),
    **_pair("HistGradientBoosting", _HIST_BOOSTING),
    **_pair("AdaBoost", Family("boosting", 3, _boosting_seconds, (Hyperparameter("n_estimators", (25, 50, 200), 50),))),
}


def family_of(estimator: Estimator) -> Family | None:
    """The family of the model at the core. A subclass belongs to its parent's."""
    return next((FAMILIES[name] for name in known_class_names(core(estimator)) if name in FAMILIES), None)


def known_class_names(model: Estimator) -> list[str]:
    """Its class and parent classes, without those from other people's code, which may have the same names."""
    return [cls.__name__ for cls in type(model).__mro__ if cls.__module__.partition(".")[0] in _LIBRARIES]
