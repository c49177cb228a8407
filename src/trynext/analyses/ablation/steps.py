"""The steps of a model that can be taken out: transformers, branches of a union, and members of an ensemble."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from trynext.data.frames import Features, row_count
from trynext.pipelines.parts import Estimator, inner_of, is_estimator, unsearched

_UNIONS = (ColumnTransformer, FeatureUnion)
_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)


@dataclass(frozen=True)
class RemovableStep:
    """`address` is its full name for `set_params`, and `replacement` is "passthrough" or "drop", which removes it."""

    address: str
    value: Estimator
    replacement: str

    @property
    def only_holds_others(self) -> bool:
        return self.replacement == "passthrough" and isinstance(self.value, (Pipeline, *_UNIONS))


def steps_of(estimator: Estimator, prefix: str = "", predicts: bool = True) -> Iterator[RemovableStep]:
    """In the order in which they run, each before the steps inside it. The model at the end is not among them."""
    inner = inner_of(estimator) if predicts else None
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps[: -1 if inner else None]:
            if is_estimator(step):
                yield RemovableStep(prefix + name, step, "passthrough")
                yield from steps_of(step, f"{prefix}{name}__", predicts=False)
    for name, branch in _branches(estimator).items():
        yield RemovableStep(prefix + name, branch, "drop")
        yield from steps_of(branch, f"{prefix}{name}__", isinstance(estimator, _ENSEMBLES))
    if inner:
        yield from steps_of(inner[1], f"{prefix}{inner[0]}__")


def _branches(estimator: Estimator) -> dict[str, Estimator]:
    if isinstance(estimator, ColumnTransformer):
        named = [*estimator.transformers, ("remainder", estimator.remainder)]
    elif isinstance(estimator, FeatureUnion):
        named = estimator.transformer_list
    else:
        named = estimator.estimators if isinstance(estimator, _ENSEMBLES) else []
    return {name: branch for name, branch, *_ in named if branch != "drop"}


def without_steps(estimator: Estimator, addresses: Collection[str]) -> Estimator:
    """A copy without these steps. A union that loses every branch gives one constant column."""
    changes: dict[str, Estimator] = {}
    for step in steps_of(estimator):
        if step.address.startswith(tuple(f"{outer}__" for outer in changes)):
            continue
        if step.address in addresses:
            changes[step.address] = step.replacement
        elif isinstance(step.value, _UNIONS) and all(
            f"{step.address}__{name}" in addresses for name in _branches(step.value)
        ):
            changes[step.address] = FunctionTransformer(_constant)
    return unsearched(estimator, list(changes)).set_params(**changes)


def _constant(X: Features) -> np.ndarray:
    return np.zeros((row_count(X), 1))
