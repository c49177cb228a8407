"""The ten named models. Each is a plain pipeline that prepares its own columns."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from trynext.data.frames import Features, row_count
from trynext.errors import InputError, did_you_mean
from trynext.models.columns import MAX_DENSE_WORDS, Columns
from trynext.models.descent import DescentClassifier, DescentRegressor
from trynext.models.powers import Powers
from trynext.models.relevance import Strongest
from trynext.pipelines.boosting import SKLEARN_NAMES, boosting, has_lightgbm
from trynext.pipelines.parts import Estimator, Steps, core, layers, seeded
from trynext.pipelines.penalty import penalty_setting
from trynext.pipelines.routing import fit_arguments
from trynext.problem.options import Task
from trynext.problem.target import as_target, detect_task

FIRST_MODEL = "linear"


def on_scaled_target(regressor: Estimator) -> Estimator:
    """The regressor on a standardized target, which the defaults of SVR and of a network assume."""
    return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)


def dense_step() -> tuple[str, Estimator]:
    """For scikit-learn's boosting, which unlike LightGBM takes no sparse matrix."""
    return "dense", Columns(scale=False, dense=True)


def _bayes(classify: bool, X: Features) -> Estimator:
    prepared: Any = None if X is None else Columns().fit_transform(X)
    if not sparse.issparse(prepared):
        return GaussianNB(var_smoothing=1e-3) if classify else BayesianRidge()
    # Ridge is the mode of Bayesian linear regression, and unlike BayesianRidge it takes sparse input.
    return (MultinomialNB(alpha=0.2) if prepared.min() >= 0 else BernoulliNB()) if classify else Ridge()


def _neighbors(classify: bool, X: Features) -> Estimator:
    count = 5 if X is None else min(5, max(1, row_count(X) // 3))
    return KNeighborsClassifier(count) if classify else KNeighborsRegressor(count)


def linear(classify: bool, X: Features = None) -> Estimator:
    return LogisticRegression(max_iter=1000) if classify else Ridge()


_FINAL: dict[str, Callable[[bool, Features], Estimator]] = {
    "linear": linear,
    "polynomial": linear,
    "svm": lambda classify, _: SVC() if classify else on_scaled_target(SVR()),
    "network": lambda classify, _: (
        MLPClassifier((64,)) if classify else on_scaled_target(MLPRegressor(hidden_layer_sizes=(64,)))
    ),
    "tree": lambda classify, _: DecisionTreeClassifier() if classify else DecisionTreeRegressor(),
    "forest": lambda classify, _: RandomForestClassifier() if classify else RandomForestRegressor(max_features=0.5),
    "boosting": lambda classify, _: boosting(classify),
    "neighbors": _neighbors,
    "bayes": _bayes,
    "descent": lambda classify, _: DescentClassifier() if classify else DescentRegressor(),
}
NAMES = tuple(_FINAL)


def build(name: str, task: Task, X: Features = None, **settings: Any) -> Pipeline:
    """The pipeline behind a name. Each setting goes to the part that has it, the model first."""
    name, classify = known_name(name), task == "classification"
    final = _FINAL[name](classify, X)
    steps: Steps = [("powers", Powers())] if name == "polynomial" else []
    if name == "boosting":
        final = boosting(classify, **{key: settings.pop(key) for key in SKLEARN_NAMES if key in settings})
        if not has_lightgbm() and X is not None and sparse.issparse(Columns().fit_transform(X)):
            steps = [("strongest", Strongest(MAX_DENSE_WORDS)), dense_step()]
    pipeline = Pipeline([("columns", Columns()), *steps, ("model", final)])
    settings = _respelled(settings) if isinstance(final, LogisticRegression) else settings
    return pipeline.set_params(**{address(pipeline, setting): value for setting, value in settings.items()})


def _respelled(settings: dict[str, Any]) -> dict[str, Any]:
    """`C` and `alpha` both work, whichever this release of scikit-learn has."""
    others = {name: value for name, value in settings.items() if name not in ("C", "alpha")}
    if isinstance(settings.get("C"), int | float) and settings["C"] > 0:
        return others | penalty_setting(1 / settings["C"])
    return others | penalty_setting(settings["alpha"]) if isinstance(settings.get("alpha"), int | float) else settings


def known_name(name: str) -> str:
    if name.strip().lower() not in _FINAL:
        raise InputError(
            f'There is no model named "{name}". {did_you_mean(name, NAMES)} Your own is given as FILE.py:OBJECT.'
        )
    return name.strip().lower()


def address(estimator: Estimator, setting: str) -> str:
    """The full name of a setting: "alpha" becomes "model__alpha" in a pipeline."""
    known = estimator.get_params()
    inside = [prefix + setting for prefix, _ in reversed(list(layers(estimator))) if prefix + setting in known]
    found = inside or ([setting] if setting in known else [name for name in known if name.endswith(f"__{setting}")])
    if not found:
        short = [name.rpartition("__")[2] for name in known]
        raise InputError(f'{type(core(estimator)).__name__} has no setting "{setting}". {did_you_mean(setting, short)}')
    return found[0]


class Named(BaseEstimator):
    """A named model as an estimator. `trynext.model` makes one, and checks the name at once.

    Parameters
    ----------
    name : str, default "linear"
        One of the names that `trynext.model` lists.
    task : {"classification", "regression"}, optional
        By default, the target decides in `fit`.
    **settings
        Settings of the model or of its column preparation.

    Attributes
    ----------
    pipeline_ : Pipeline
        The fitted pipeline. What it learned, such as `classes_` or `coef_`, can also be read from this estimator.

    Examples
    --------
    >>> from trynext.models import Named
    >>> Named("tree", max_depth=1).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[7]]).tolist()
    ['b']
    """

    def __init__(self, name: str = FIRST_MODEL, task: Task | None = None, **settings: Any) -> None:
        self.name = name
        self.task = task
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"name": self.name, "task": self.task, **self._settings}

    def set_params(self, **params: Any) -> Self:
        self.name, self.task = params.pop("name", self.name), params.pop("task", self.task)
        self._settings = self._settings | params
        return self

    def pipeline(self, task: Task, X: Features = None) -> Pipeline:
        return clone(build(self.name, task, X, **self._settings))

    def fit(self, X: Features, y: Any, sample_weight: Any = None) -> Self:
        task, y = self.task or detect_task(y), as_target(column_or_1d(y, warn=True))
        pipeline = seeded(self.pipeline(task, X), 0)
        self.pipeline_ = pipeline.fit(X, y, **fit_arguments(pipeline, sample_weight))
        self.task_ = task
        return self

    def predict(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.pipeline_.predict(X)

    def _has(self, method: str) -> bool:
        fitted = vars(self).get("pipeline_")
        return hasattr(self.pipeline(self.task or "classification") if fitted is None else fitted, method)

    @available_if(lambda self: self._has("predict_proba"))
    def predict_proba(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.pipeline_.predict_proba(X)

    @available_if(lambda self: self._has("decision_function"))
    def decision_function(self, X: Features) -> Any:
        check_is_fitted(self)
        return self.pipeline_.decision_function(X)

    def score(self, X: Features, y: Any, sample_weight: Any = None) -> float:
        check_is_fitted(self)
        return self.pipeline_.score(X, y, sample_weight=sample_weight)

    @property
    def theta_(self) -> np.ndarray:
        """A linear model's intercept and then its weights, in the columns' own units. Many classes have a row each."""
        if self.name not in ("linear", "descent"):
            raise AttributeError("theta_")
        center, spread = self.pipeline_[0].scaling()
        weights = np.atleast_2d(self.coef_) / spread
        theta = np.column_stack([self.intercept_ - weights @ center, weights])
        return theta[0] if len(theta) == 1 else theta

    @property
    def theta_names_(self) -> list[str]:
        return ["intercept", *self.pipeline_[0].get_feature_names_out()]

    def __getattr__(self, attribute: str) -> Any:
        """What the pipeline or its model learned, such as `classes_` or `coef_`."""
        if attribute.endswith("_") and not attribute.startswith("_") and "pipeline_" in vars(self):
            final = self.pipeline_[-1]
            for owner in (self.pipeline_, getattr(final, "regressor_", final)):
                if hasattr(owner, attribute):
                    return getattr(owner, attribute)
        raise AttributeError(f"'Named' object has no attribute {attribute!r}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = Columns().__sklearn_tags__().input_tags
        tags.target_tags.required = True
        task = vars(self).get("task_", self.task)
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        settings = "".join(
            f", {name}={value!r}"
            for name, value in self.get_params().items()
            if name != "name" and (name != "task" or value)
        )
        return f"trynext.model({self.name!r}{settings})"


def model(name: str, *, task: Task | None = None, **settings: Any) -> Named:
    """One of the named models, as a scikit-learn estimator that prepares its own columns.

    Parameters
    ----------
    name : str
        "linear", "polynomial", "svm", "network", "tree", "forest", "boosting", "neighbors", "bayes" or "descent".
    task : {"classification", "regression"}, optional
        By default, the target decides in `fit`.
    **settings
        Settings of the model, such as `max_depth=3`, or of its column preparation, such as `scale=False`.

    Returns
    -------
    Named
        The estimator, not yet fitted.

    Examples
    --------
    >>> import trynext
    >>> trynext.model("tree", max_depth=3)
    trynext.model('tree', max_depth=3)
    """
    return Named(known_name(name), task, **settings)
