"""A change worth trying, and what came of trying it."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

from trynext.display.words import count
from trynext.engine.trial import Outcome
from trynext.introspection.nouns import noun_for
from trynext.pipelines.parts import Estimator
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

# Error seldom falls faster than 1 / rows ** 0.5.
_FASTEST_FALL = 0.5
# The topics of remedies that are scored from predictions already made.
BLEND, THRESHOLD = "a blend", "a threshold"
ENCODER = "a pretrained encoder"
# The topic of the few named features, which are always confirmed and listed, since a person can read them.
TERMS = "readable terms"
AGAINST_VARIANCE = ("fewer_features", "regularize_more", "ensemble", "augment")
FOR_THE_OPTIMIZER = ("train_longer", "change_optimizer", "scale_features")
FOR_THE_OBJECTIVE = ("change_objective", "transform_target")


@dataclass(frozen=True, eq=False)
class Remedy:
    """An estimator to try in place of the start model. Of the remedies on one `topic`, only the best is reported.

    `hyperparameter` is the name and value of the one setting that it varies, for that setting's validation curve.
    `yours` marks the user's own candidate, which is always reported. A `rival` is a model built afresh, not a change
    to the user's. `also_objective` marks a change of objective made on top of another change. `includes` has the
    other topics that it draws on, which are not ruled out if it helps.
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
        noun = noun_for(self.estimator)
        return f"{noun} with {self.topic}" if self.kind == "more_features" else noun

    def then(self, change: str, estimator: Estimator, **more: Any) -> "Remedy":
        """This remedy with a further change."""
        joint = "; then " if self.topic == BLEND else ", "
        title = f"{self.title}{joint}{change}" if self.title else change[:1].upper() + change[1:]
        return replace(self, **{"title": title, "estimator": estimator, "hyperparameter": None, **more})


@dataclass(frozen=True, eq=False)
class Attempt:
    """A remedy's outcome, and the start model's on the same rows as its `reference`.

    `selection_bias` is the part of the gain that is due to having been chosen from many (the winner's curse). `scale`
    is the start model's error on all folds over its error on those that the remedy ran on.
    """

    remedy: Remedy
    outcome: Outcome
    reference: Outcome
    selection_bias: float = 0.0
    scale: float = 1.0

    @cached_property
    def gain(self) -> Measurement:
        return self.outcome.over(self.reference)

    @cached_property
    def corrected(self) -> Estimate:
        """The gain less its selection bias, for all folds.

        The low end is shrunk as well, since both models err less when they are fitted to all rows than in a fold.
        """
        problem, step = self.outcome.problem, self.outcome.measurement
        gain = gain_between(step - self.gain, step, problem.metric.best, self.selection_bias)
        gain = Estimate(*(self.scale * each for each in astuple(gain)))
        fold_share = min(1, len(problem.folds[-1].train) / problem.rows)
        return replace(gain, low=gain.low * fold_share**_FASTEST_FALL) if gain.low > 0 else gain

    @property
    def measured_on(self) -> str:
        problem, fits = self.outcome.problem, self.outcome.fits
        folds = count(len(problem.folds), "fold")
        part = folds if len(fits) == len(problem.folds) else f"{len(fits)} of {folds}"
        return f"{part}, {self.outcome.trial.size(problem, max(fits)):,} training rows"

    @property
    def promising(self) -> bool:
        """Whether it changed some score, and is less than one standard error behind the start model."""
        return self.gain.value + self.gain.error > 0 and bool(self.gain.scores.any())


@dataclass(frozen=True)
class Untried:
    """A remedy with no score, and why."""

    title: str
    reason: str


def best_of_each_topic(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Best first, by gain less selection bias."""
    by_topic: dict[str, Attempt] = {}
    for attempt in sorted(attempts, key=lambda attempt: attempt.selection_bias - attempt.gain.value):
        by_topic.setdefault(attempt.remedy.topic, attempt)
    return list(by_topic.values())
