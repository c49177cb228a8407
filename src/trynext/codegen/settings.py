"""Compares estimators by their settings, since a step holds clones and never the user's own objects."""

import inspect
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator


def has_settings(value: Any) -> bool:
    """Whether `get_params` describes the value fully. It does not for a frozen estimator, which is fitted."""
    return hasattr(type(value), "get_params") and not isinstance(value, FrozenEstimator)


def output_of(estimator: Any) -> str | None:
    """What `set_output` was given. Clones keep it, and scikit-learn has no call that reads it."""
    return getattr(estimator, "_sklearn_output_config", {}).get("transform")


def same(a: Any, b: Any) -> bool:
    """Equal in type and in every setting, all the way down."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if has_settings(a):
        return output_of(a) == output_of(b) and same(a.get_params(deep=False), b.get_params(deep=False))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        return a.dtype == b.dtype and same(a.tolist(), b.tolist())
    if isinstance(a, pd.Index | pd.Series | pd.DataFrame):
        return a.equals(b)
    if sparse.issparse(a):
        return a.shape == b.shape and (a != b).nnz == 0
    if isinstance(a, partial):
        return same((a.func, a.args, a.keywords), (b.func, b.args, b.keywords))
    if isinstance(a, np.random.RandomState):
        return same(a.get_state(), b.get_state())
    if hasattr(a, "dist") and hasattr(a, "kwds"):
        return same((type(a.dist), a.args, a.kwds), (type(b.dist), b.args, b.kwds))
    if inspect.isroutine(a) or inspect.isclass(a) or (callable(a) and hasattr(a, "__name__")):
        return a == b
    if type(a).__eq__ is object.__eq__ and hasattr(a, "__dict__"):
        return same(vars(a), vars(b))
    return bool(a == b or (a != a and b != b))


def non_default(value: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that are not the defaults of `value`'s class, in the order of its signature."""
    defaults = _defaults(value.__class__)
    ordered = dict.fromkeys([*(name for name in signature_of(value.__class__) if name in settings), *settings])
    return {
        name: settings[name] for name in ordered if name not in defaults or not same(settings[name], defaults[name])
    }


@cache
def _defaults(cls: type) -> dict[str, Any]:
    # XGBoost declares most of its settings in a parent class.
    passes_on = any(each.kind is each.VAR_KEYWORD for each in signature_of(cls).values())
    parents = [parent for parent in cls.__mro__[:0:-1] if passes_on and hasattr(parent, "get_params")]
    return {name: each.default for owner in (*parents, cls) for name, each in signature_of(owner).items()}


@cache
def signature_of(cls: type) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(cls.__init__).parameters.items())[1:])  # type: ignore[misc]


def params_to_set(old: Any, new: Any) -> dict[str, Any] | None:
    """The arguments of `set_params` that turn `old` into `new`, or None if there are none that do."""
    if type(old) is not type(new) or not has_settings(new) or output_of(old) != output_of(new):
        return None
    before, after = old.get_params(deep=False), new.get_params(deep=False)
    if before.keys() - after.keys():
        return None
    found: dict[str, Any] = {}
    for name, value in after.items():
        if name not in before:
            found[name] = value
        elif not (is_named_list(value) or is_named_list(before[name])):
            found |= _change(name, before[name], value)
        elif same(_without_estimators(before[name]), _without_estimators(value)):
            for (part, was, *_), (_, now, *_) in zip(before[name], value, strict=True):
                found |= _change(part, was, now)
        else:
            return None
    return found


def is_named_list(value: Any) -> bool:
    """Whether this is a list like a pipeline's steps: each a name, an estimator, and perhaps its columns."""
    return (
        isinstance(value, list)
        and all(isinstance(item, tuple) and len(item) >= 2 and isinstance(item[0], str) for item in value)
        and any(has_settings(item[1]) for item in value)
    )


def _change(name: str, old: Any, new: Any) -> dict[str, Any]:
    if same(old, new):
        return {}
    inner = params_to_set(old, new)
    return {name: new} if inner is None else {f"{name}__{key}": value for key, value in inner.items()}


def _without_estimators(parts: Any) -> Any:
    return [(name, *rest) for name, _, *rest in parts] if is_named_list(parts) else None
