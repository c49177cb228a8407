"""A change worth trying, and what came of trying it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

from trynext.engine.trial import Outcome
from trynext.introspection.families import family_of
from trynext.pipelines.parts import Estimator, core
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement, gain_between

StepKind: TypeAlias = Literal[
    "more_data",
    "fewer_features",
    "regularize_more",
    "ensemble",
    "augment",
    "more_features",
    "regularize_less",
    "change_model",
    "train_longer",
    "change_optimizer",
    "scale_features",
    "change_objective",
    "transform_target",
    "fix_labels",
    "drop_columns",
    "no_change",
]

# Error seldom falls faster than the square root of the number of rows.
_FASTEST_FALL = 0.5
BLEND, THRESHOLD = "a blend", "a threshold"
AGAINST_VARIANCE = ("fewer_features", "regularize_more", "ensemble", "augment")
FOR_THE_OPTIMIZER = ("train_longer", "change_optimizer", "scale_features")
FOR_THE_OBJECTIVE = ("change_objective", "transform_target")
# By the name of a family of models.
_NOUNS = {
    "linear": "a linear model",
    "svm": "an SVM",
    "tree": "a tree",
    "forest": "a forest",
    "boosting": "boosting",
    "bagging": "bagging",
    "neighbors": "nearest neighbors",
    "network": "a network",
    "bayes": "naive Bayes",
    "kernel": "a kernel model",
    "naive": "the naive forecast",
}


@dataclass(frozen=True, eq=False)
class Remedy:
    """Remedies on one `topic` compete, and only the best of them is reported.

    `hyperparameter` is the name and value of the one setting that it varies, for the curve of that setting. A `yours`
    remedy
    is the user's own idea, and is always reported. A `rival` is a model built afresh, not a change to the user's.
    `also_objective` marks a change of objective made on top of some other change. `includes` has the other topics
    that it draws on, which are not ruled out if it helps.
    """

    kind: StepKind
    title: str
    estimator: Estimator
    topic: str
    hyperparameter: tuple[str, Any] | None = None
    yours: bool = False
    rival: bool = False
    also_objective: bool = False
    includes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """What a blend's title calls it."""
        if self.yours:
            return self.title
        if self.rival and self.topic != "tuning":
            return "boosting" if "boosting" in self.topic else self.topic
        family = family_of(self.estimator)
        noun = _NOUNS.get(family.name if family else "", type(core(self.estimator)).__name__)
        return f"{noun} with {self.topic}" if self.kind == "more_features" else noun

    def then(self, change: str, estimator: Estimator, **more: Any) -> "Remedy":
        """This remedy with a further change."""
        joint = "; then " if self.topic == BLEND else ", "
        title = f"{self.title}{joint}{change}" if self.title else change[:1].upper() + change[1:]
        return replace(self, **{"title": title, "estimator": estimator, "hyperparameter": None, **more})


@dataclass(frozen=True, eq=False)
class Attempt:
    """A remedy's outcome beside the start model's on the same rows. `selection_bias` is what it owes to having been
    chosen."""

    remedy: Remedy
    outcome: Outcome
    reference: Outcome
    selection_bias: float = 0.0

    @cached_property
    def gain(self) -> Measurement:
        return self.outcome.over(self.reference)

    @cached_property
    def corrected(self) -> Estimate:
        """The gain to expect. Fitted to all rows, both models err less than in a fold, so their gap may shrink."""
        problem, step = self.outcome.problem, self.outcome.measurement
        gain = gain_between(step - self.gain, step, problem.metric.best, self.selection_bias)
        fold_share = min(1, len(problem.folds[-1].train) / problem.rows)
        return replace(gain, low=gain.low * fold_share**_FASTEST_FALL) if gain.low > 0 else gain

    @property
    def promising(self) -> bool:
        """A gain is within one standard error, and the remedy changed something."""
        return self.gain.value + self.gain.error > 0 and bool(self.gain.scores.any())
