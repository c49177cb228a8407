"""Gets weights, groups and the user's own arguments to the right `fit` inside pipelines and wrappers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from trynext.errors import InputError
from trynext.models.structure import Estimator, core, inner_of, is_estimator, is_search, layers, parts

# These wrappers hand every keyword of `fit` on to the model inside, under the same name.
_FORWARDING = (
    "TransformedTargetRegressor",
    "CalibratedClassifierCV",
    "EncodedLabels",
    "Thresholded",
    "WithoutOutliers",
)


def by_owner(estimator: Estimator, params: Mapping[str, Any]) -> dict[type, dict[str, Any]]:
    """Sort `fit` arguments by the class that each is for, so that they follow it into changed pipelines."""
    steps = {name: step for part in parts(estimator) if isinstance(part, Pipeline) for name, step in part.steps}
    owners: dict[type, dict[str, Any]] = {}
    for key, value in params.items():
        *path, name = key.split("__")
        if path and path[-1] not in steps:
            raise InputError(
                f'params has "{key}", but the model has no step named "{path[-1]}". Its steps are {list(steps)}.'
            )
        owners.setdefault(type(core(steps[path[-1]] if path else estimator)), {})[name] = value
    return owners


def fit_arguments(
    estimator: Estimator,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    params: Mapping[type, Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """The keywords for `estimator.fit`. A model that takes no weights is given none."""
    if isinstance(estimator, Pipeline):
        last = estimator.steps[-1][0]
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            if is_estimator(step)
            for key, value in fit_arguments(
                step, *((weights, groups) if name == last else (None, None)), params
            ).items()
        }
    inner = inner_of(estimator)
    if inner and (is_search(estimator) or type(estimator).__name__ in _FORWARDING):
        arguments = fit_arguments(inner[1], weights, groups, params)
        takes_groups = groups is not None and is_search(estimator) and hasattr(estimator.cv, "split")
        return {**arguments, "groups": groups} if takes_groups else arguments
    offered = {"sample_weight": weights, "groups": groups}
    taken = {name: value for name, value in offered.items() if value is not None and has_fit_parameter(estimator, name)}
    return {**taken, **(params or {}).get(type(estimator), {})}


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """Weights as an array, with ones if none were given."""
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must hold one weight for each row, none negative and not all zero.")
    return weights


def takes_weights(estimator: Estimator) -> bool:
    return any(name.endswith("sample_weight") for name in fit_arguments(estimator, np.ones(1)))


def has_search(estimator: Estimator) -> bool:
    return any(is_search(layer) for _, layer in layers(estimator))
