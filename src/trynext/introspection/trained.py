"""Finds what an estimator keeps of earlier training when it is cloned, and makes a copy without it."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from trynext.pipelines.parts import Estimator, is_estimator, is_familiar, is_frozen, parts, settings_of


def is_fitted(value: Any) -> bool:
    """False for a transformer that needs no fitting, which scikit-learn counts as always fitted."""
    if not (isinstance(value, BaseEstimator) and hasattr(value, "fit") and get_tags(value).requires_fit):
        return False
    try:
        check_is_fitted(value)
    except NotFittedError:
        return False
    return True


def may_stay_trained(estimator: Estimator) -> bool:
    """The known libraries clone to a blank model, unless a part is frozen or is a method of a fitted object."""
    return not is_familiar(estimator) or any(is_frozen(part) or inspect.ismethod(part) for part in parts(estimator))


def trained_parts(value: Any) -> list[Estimator]:
    """The fitted estimators that opt out of scikit-learn's way of cloning, as `FrozenEstimator` does."""
    return [part for part in parts(value) if _survives_cloning(part)]


def _survives_cloning(value: Any) -> bool:
    cloning = getattr(type(value), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    return is_frozen(value) or (cloning is not BaseEstimator.__sklearn_clone__ and is_fitted(value))


def unfrozen(value: Any) -> Any:
    """A copy in which each of the `trained_parts` is built anew from its settings."""
    if not trained_parts(value):
        return clone(value, safe=False)
    if is_frozen(value):
        return unfrozen(value.estimator)
    if not is_estimator(value):
        items = zip(value, map(unfrozen, value.values()), strict=True) if isinstance(value, dict) else None
        return type(value)(items or map(unfrozen, value))
    settings = {name: unfrozen(setting) for name, setting in settings_of(value).items()}
    return type(value)(**settings) if _survives_cloning(value) else clone(value).set_params(**settings)
