"""Builds models of other families, behind the transformers that suit them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler

from trynext.advice.remedies.hyperparameters import direction
from trynext.advice.search.remedy import Remedy
from trynext.advice.search.view import MatrixSummary, SearchView
from trynext.display.words import setting
from trynext.introspection.losses import fitted_for
from trynext.models.brief import Brief
from trynext.models.columns import Columns
from trynext.models.expansions import LinearScore, Splines
from trynext.models.kernel import MANY_CLASSES, AdaptiveKernelClassifier, AdaptiveKernelRegressor
from trynext.models.landmarks import KernelScore, Landmarks
from trynext.models.named import dense_step, on_scaled_target
from trynext.models.powers import Powers
from trynext.models.relevance import Strongest
from trynext.pipelines.boosting import boosting, has_lightgbm
from trynext.pipelines.parts import Estimator, Steps, chain, core, seeded, signature, split

# These transformers drop no information, so rivals leave them out and prepare the columns in their own way.
_HARMLESS = (
    *(StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer),
    *(Powers, PolynomialFeatures, Splines, Landmarks, LinearScore, KernelScore),
)
_FEW_COLUMNS = 12
MOST_COLUMNS_FOR_TREES = 300
MOST_COLUMNS_FOR_A_NETWORK = 300
_LEFT_OUT_OF_TITLES = ("verbose", "random_state")


@dataclass(frozen=True)
class RivalBuilder:
    """Builds rivals that all start with the transformers in `steps`. `suffix` ends their titles."""

    search: SearchView
    steps: Steps
    suffix: str = ""

    @cached_property
    def matrix(self) -> MatrixSummary | None:
        return self.search.matrix_after(self.steps)

    @property
    def many_classes(self) -> bool:
        return len(self.search.problem.target.classes) > MANY_CLASSES

    @property
    def few_columns(self) -> bool:
        """Whether each tree should see most of them."""
        return bool(self.matrix and self.matrix.width <= _FEW_COLUMNS)

    def prepares_like(self, other: "RivalBuilder") -> bool:
        """Whether its rivals would get the same numbers as the other's, so that trying both would be no use."""
        if isinstance(self.steps[0][1], Columns):
            return True
        return bool(self.matrix and other.matrix and self.matrix.holds_the_same_as(other.matrix))

    def built(self, remedy: Remedy) -> bool:
        """Whether the remedy is a rival that starts with these steps."""
        ours = [seeded(step, self.search.problem.seed) for _, step in self.steps]
        theirs = [step for _, step in split(remedy.estimator)[0][: len(ours)]]
        return remedy.rival and signature(theirs) == signature(ours)

    def rival(self, title: str, topic: str, *steps: tuple[str, Estimator], final: Estimator) -> Remedy:
        search = self.search
        objective = search.problem.metric.objective
        final = fitted_for(final, objective)
        estimator = chain([*self.steps, *steps, ("model", final)])
        if objective and fitted_for(search.model, objective) is not search.model:
            title += ("" if topic == "a linear model" else f" for the {objective.label}") + self.suffix
            return Remedy("change_model", title, estimator, topic, rival=True, also_objective=True)
        if type(core(final)) is not type(core(search.model)):
            return Remedy("change_model", title + self.suffix, estimator, topic, rival=True)
        own = core(search.model).get_params()
        settings = {name: value for name, value in core(final).get_params().items() if name not in _LEFT_OUT_OF_TITLES}
        changed = {
            name: value
            for name, value in settings.items()
            if value != "deprecated" and not np.array_equal(value, own.get(name))
        }
        changes = ", ".join(f"{name}={setting(value)}" for name, value in changed.items())
        if steps or not changes or signature(self.steps) != signature(search.transformers):
            title += self.suffix or ("" if steps else " on prepared columns")
            return Remedy("change_model", title, estimator, topic, rival=True)
        # The user has this very model, so the rival is only a change of settings.
        title, topic = (f"Set {changes}", "tuning") if topic == "a linear model" else (f"{title} ({changes})", topic)
        return Remedy(direction(search, estimator), title, estimator, topic, rival=True)

    def narrowed(self) -> Steps:
        """A step that leaves only as many columns as trees, kernels and networks can use, if there are far more."""
        most = MOST_COLUMNS_FOR_TREES * (1 if self.matrix and self.matrix.sparse else 3)
        return [("strongest", Strongest(MOST_COLUMNS_FOR_TREES))] if self.matrix and self.matrix.width > most else []

    def boosting(self, title: str, topic: str, **settings: Any) -> Remedy:
        dense = [dense_step()] if self.matrix and self.matrix.sparse and not has_lightgbm() else []
        return self.rival(title, topic, *self.narrowed(), *dense, final=boosting(self.search.classify, **settings))

    def fine_cuts(self, **settings: Any) -> Remedy:
        """Small trees that may set single values apart, which suits codes that look like numbers."""
        settings |= {"num_leaves": int(np.clip(self.search.problem.rows // 1_500, 6, 24))}
        settings |= {"min_child_samples": 2, "min_data_in_bin": 1, "reg_lambda": 3, "reg_alpha": 0.3}
        settings |= {"colsample_bytree": 0.6 if self.few_columns else 0.3}
        return self.boosting("Gradient boosting of fine cuts", "boosting of fine cuts", **settings)

    def linear_leaves(self, **settings: Any) -> Remedy:
        settings |= {"linear_tree": True, "linear_lambda": 3, "extra_trees": True, "min_child_samples": 15}
        return self.boosting("Gradient boosting of trees with linear leaves", "boosting with linear leaves", **settings)

    def kernel(self, title: str, topic: str, **settings: Any) -> Remedy:
        kernel = AdaptiveKernelClassifier if self.search.classify else AdaptiveKernelRegressor
        if not has_lightgbm():
            settings["trees"] = 0
        return self.rival(title, topic, *self.narrowed(), final=kernel(**settings))

    def network(self, title: str, topic: str, **settings: Any) -> Remedy:
        classify = self.search.classify
        network = Brief(MLPClassifier(**settings)) if classify else on_scaled_target(Brief(MLPRegressor(**settings)))
        return self.rival(title, topic, *self.narrowed(), final=network)


def raw_builder(search: SearchView) -> RivalBuilder:
    return RivalBuilder(search, [("columns", Columns(ignore=search.problem.hidden))], " on all raw columns")


def own_builder(search: SearchView) -> RivalBuilder:
    """Rivals start with the model's own transformers, which hold the user's features and choice of columns."""
    steps = search.transformers
    while steps and type(steps[-1][1]) in _HARMLESS:
        steps = steps[:-1]
    if not steps:
        return RivalBuilder(search, raw_builder(search).steps)
    if isinstance(steps[-1][1], Columns):
        return RivalBuilder(search, [*steps[:-1], (steps[-1][0], clone(steps[-1][1]).set_params(scale=True))])
    narrow = search.matrix and search.matrix.sparse and search.matrix.width <= MOST_COLUMNS_FOR_TREES
    columns = Columns(dense=True) if narrow and search.problem.frame is not None else Columns()
    return RivalBuilder(search, [*steps, ("columns", columns)])


def best_builder(search: SearchView) -> RivalBuilder:
    """The model's own transformers, unless raw columns have done clearly better."""
    own, raw = own_builder(search), raw_builder(search)
    if own.prepares_like(raw) or not (on_raw := search.leaders(raw.built)):
        return own
    on_own = search.leaders(own.built)
    return raw if not on_own or (ahead := on_raw[0].gain - on_own[0].gain).value > ahead.error else own
