"""Checksums of what a model has learned, which tell whether it is still the fit that its intervals were made for.

A hash of the model's pickle would not do: it changes when the model is saved and loaded, or a forecaster observes rows.
"""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree

from trynext.pipelines.parts import Estimator, is_estimator, library_of

# A large array is known by about this many of its numbers, evenly spaced.
SAMPLED = 1_000


def fingerprint(fitted: Estimator) -> set[int]:
    arrays = (np.asarray(each) for each in _learned(fitted, set()))
    return {zlib.crc32(each.flat[:: 1 + each.size // SAMPLED].astype("<f8").tobytes()) for each in arrays}


def _learned(value: Any, seen: set[int]) -> Iterator[Any]:
    """The numbers in an estimator, and in the estimators and the scikit-learn objects that it holds."""
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        fields = [value[name] for name in value.dtype.names] if value.dtype.names else [value]
        yield from (each for each in fields if each.dtype.kind in "iuf")
    elif isinstance(value, list | tuple | dict | np.ndarray):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _learned(each, seen)
    elif id(value) not in seen and (is_estimator(value) or library_of(value) == "sklearn"):
        seen.add(id(value))
        if (trees := _of_trees(value)) is not None:
            yield trees
            return
        for name, each in getattr(value, "__dict__", {}).items():
            if name.endswith("_") and isinstance(each, float | list):
                yield len(each) if isinstance(each, list) else each
            yield from _learned(each, seen)


def _of_trees(model: Any) -> Any:
    """Numbers from trees that are held in compiled code. None for any other model, and for an unfitted one."""
    library = library_of(model)
    if isinstance(model, BaseDecisionTree) and hasattr(model, "tree_"):
        return model.tree_.value
    if library == "lightgbm" and model.__sklearn_is_fitted__():
        return [model.booster_.lower_bound(), model.booster_.upper_bound()]
    if library == "xgboost" and model.__sklearn_is_fitted__():
        return [*model.intercept_, *model.feature_importances_]
    if library == "catboost" and model.is_fitted():
        return model.get_leaf_values()
    return None
