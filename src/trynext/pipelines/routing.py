"""Gets weights, groups and the user's own arguments to the right `fit` inside pipelines and wrappers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeavePGroupsOut,
    StratifiedGroupKFold,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from trynext.errors import InputError
from trynext.pipelines.parts import (
    Estimator,
    core,
    inner_of,
    is_estimator,
    is_search,
    layers,
    library_of,
    parts,
    split,
)
from trynext.pipelines.wrapper import AroundPipeline, Delegating, Reweighing

# These hand `sample_weight` to each member, though their signatures do not name it.
_ENSEMBLES = (VotingClassifier, VotingRegressor, StackingClassifier, StackingRegressor)
_GROUP_SPLITTERS = (GroupKFold, GroupShuffleSplit, LeaveOneGroupOut, LeavePGroupsOut, StratifiedGroupKFold)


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
        addressed = steps[path[-1]] if path else estimator
        searches = (layer for _, layer in layers(addressed) if name == "groups" and is_search(layer))
        owners.setdefault(type(next(searches, core(addressed))), {})[name] = value
    return owners


def fit_arguments(
    estimator: Estimator,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    params: Mapping[type, Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """The keywords for `estimator.fit`. A model that takes no weights is given none."""
    if isinstance(estimator, Pipeline):
        # After a sampler, the rows are no longer those that the weights and groups are for.
        last = None if resamples(estimator) else estimator.steps[-1][0]
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            if is_estimator(step)
            for key, value in fit_arguments(
                step, *((weights, groups) if name == last else (None, None)), params
            ).items()
        }
    inner = inner_of(estimator)
    if inner and is_search(estimator):
        arguments = fit_arguments(inner[1], weights, groups, params)
        # A search keeps this keyword for its own splitter.
        arguments.pop("groups", None)
        own = {"groups": groups} if groups is not None and _splits_by_group(estimator.cv) else {}
        return {**arguments, **own, **(params or {}).get(type(estimator), {})}
    if inner and isinstance(estimator, CalibratedClassifierCV):
        # The calibrator reads `sample_weight`, and a pipeline inside takes the same weights under another name.
        arguments = fit_arguments(inner[1], weights, groups, params)
        given = [arguments[name] for name in fit_arguments(inner[1], np.ones(1)) if name in arguments]
        return arguments | {"sample_weight": given[0]} if given else arguments
    if isinstance(estimator, BaggingClassifier | BaggingRegressor):
        # Weights that the user gave for a model also apply when that model is bagged.
        weights = (params or {}).get(type(estimator.estimator), {}).get("sample_weight", weights)
    if inner and isinstance(estimator, Reweighing):
        model = split(inner[1])[1] if isinstance(estimator, AroundPipeline) else inner[1]
        arguments, for_weights = fit_arguments(model, weights, groups, params), fit_arguments(model, np.ones(1))
        return {"sample_weight" if name in for_weights else name: value for name, value in arguments.items()}
    # These hand every keyword of `fit` on to the model inside, under the same name.
    if inner and isinstance(estimator, Delegating | TransformedTargetRegressor):
        own = {"groups": groups} if groups is not None and has_fit_parameter(estimator, "groups") else {}
        return {**fit_arguments(inner[1], weights, groups, params), **own}
    offered = {"sample_weight": weights, "groups": groups}
    taken = {name: value for name, value in offered.items() if value is not None and _takes(estimator, name)}
    return {**taken, **(params or {}).get(type(estimator), {})}


def _takes(estimator: Estimator, argument: str) -> bool:
    if type(estimator) not in _ENSEMBLES or argument != "sample_weight":
        return has_fit_parameter(estimator, argument)
    members = [*(member for _, member in estimator.estimators), getattr(estimator, "final_estimator", None)]
    return all(_takes(member, argument) for member in members if is_estimator(member))


def _splits_by_group(cv: Any) -> bool:
    """scikit-learn's other splitters warn when they are given groups."""
    return hasattr(cv, "split") and (isinstance(cv, _GROUP_SPLITTERS) or library_of(cv) != "sklearn")


def resamples(pipeline: Pipeline) -> bool:
    return any(hasattr(step, "fit_resample") for _, step in pipeline.steps)


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    """Weights as an array, with ones if none were given."""
    weights = np.ones(rows) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (rows,) or not (0 <= weights.min() <= weights.max() < np.inf and weights.any()):
        raise InputError("sample_weight must hold one weight for each row, none negative and not all zero.")
    return weights


def takes_weights(estimator: Estimator) -> bool:
    return bool(fit_arguments(estimator, np.ones(1)))
