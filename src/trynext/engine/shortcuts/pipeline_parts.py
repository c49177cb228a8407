"""Takes a trial's estimator apart, so that a shortcut can tell whether it knows every piece."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Any

from sklearn.compose import TransformedTargetRegressor

from trynext.codegen.settings import non_default
from trynext.engine.trial import Trial
from trynext.models.labels import EncodedLabels
from trynext.pipelines.parts import ClassKey, Estimator, class_key, inner_of, settings_of, signature, split


@dataclass(frozen=True)
class PipelineParts:
    """`final` follows the transformers. It is `model`, or a wrapper around it that changes only the target."""

    steps: list[Estimator]
    final: Estimator
    model: Estimator

    @classmethod
    def of(cls, trial: Trial) -> "PipelineParts":
        steps, final = split(trial.estimator)
        inner = inner_of(final) if type(final) in (TransformedTargetRegressor, EncodedLabels) else None
        return cls([step for _, step in steps], final, inner[1] if inner else final)

    @property
    def kind(self) -> ClassKey:
        """The model's exact class. Shortcuts decline a subclass, since it may do anything."""
        return class_key(type(self.model))

    def changes_only(self, understood: Collection[str]) -> bool:
        """Whether every other setting of the model is at its default, those of later releases included."""
        return all(name in understood for name in non_default(self.model, settings_of(self.model)))

    def key(self, *varied: str) -> tuple[Any, ...]:
        """Equal for estimators that differ only in these settings of the model."""
        wrapping = {} if self.final is self.model else settings_of(self.final)
        around = {name: value for name, value in wrapping.items() if value is not self.model}
        settings = {name: value for name, value in settings_of(self.model).items() if name not in varied}
        return type(self.final), type(self.model), signature([self.steps, around, settings])


def same_input(trial: Trial) -> Hashable:
    """Equal for trials that train on the same rows and columns."""
    return signature(trial.rows), trial.without


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < inf
