"""Stand-ins for the everyday values that skops refuses or changes, such as a pandas Series or a dict keyed by True."""

import io
import json
import pickle
import re
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from types import FunctionType, MethodDescriptorType
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from trynext.store.confining import as_saved

_TEXT_METHODS = ("lower", "upper", "casefold", "strip", "split")
# skops writes over a kilobyte for each entry of a dict, so from this size a vocabulary is stored as one string.
_MANY_WORDS = 100
_UFUNCS = {name: each for name, each in (vars(special) | vars(np)).items() if isinstance(each, np.ufunc)}
_REBUILD: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "ordered dict": lambda keys, values: OrderedDict(zip(keys, values, strict=True)),
    "default dict": lambda keys, values, default: defaultdict(default, zip(keys, values, strict=True)),
    "vocabulary": json.loads,
    "deque": deque,
    "pattern": re.compile,
    "text method": {name: getattr(str, name) for name in _TEXT_METHODS}.__getitem__,
    "ufunc": _UFUNCS.__getitem__,
    "missing": lambda: pd.NA,
    "no time": lambda: pd.NaT,
    "timestamp": lambda time, zone: pd.Timestamp(time, tz="UTC").tz_convert(zone),
    "timedelta": pd.Timedelta,
    "categories": pd.CategoricalDtype,
    "categorical": lambda codes, dtype: pd.Categorical.from_codes(codes, dtype=dtype),
    "array": lambda values, dtype: pd.array(values, dtype=dtype),
    "index": lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    "multi-index": lambda levels: pd.MultiIndex.from_arrays(levels),
    "series": lambda values, index, name: pd.Series(values, index, dtype=values.dtype, name=name),
    "frame": lambda series, index, names: pd.DataFrame(dict(enumerate(series)), index).set_axis(names, axis=1),
}


class Packed:
    """A stand-in that stores a value as (kind, *parts). Loading calls this class, which returns the rebuilt value."""

    parts: tuple[Any, ...]

    def __new__(cls, kind: str, *parts: Any) -> Any:
        return _REBUILD[kind](*parts)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Packed, self.parts


def packed(model: Any) -> tuple[Any, list[Any]]:
    """A copy of `model` with stand-ins, and the functions and classes that it refers to.

    Pickle serves only to visit every part of an arbitrary object. Its bytes never leave this function.
    """
    buffer = io.BytesIO()
    code: list[Any] = []

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            if isinstance(value, FunctionType | type):
                code.append(value)
                return len(code) - 1
            return _parts(value)

        def reducer_override(self, value: Any) -> Any:
            bare = as_saved(value)
            return NotImplemented if bare is value else bare.__reduce_ex__(pickle.HIGHEST_PROTOCOL)

    class Copier(pickle.Unpickler):
        def persistent_load(self, parts: Any) -> Any:
            if isinstance(parts, int):
                return code[parts]
            stand_in = object.__new__(Packed)
            stand_in.parts = parts
            return stand_in

    Packer(buffer, pickle.HIGHEST_PROTOCOL).dump(model)
    buffer.seek(0)
    return Copier(buffer).load(), list(dict.fromkeys(code))


def _parts(value: Any) -> tuple[Any, ...] | None:
    """A key of `_REBUILD` followed by that function's arguments, or None if skops stores the value faithfully."""
    if type(value) in (dict, OrderedDict, defaultdict):
        return _mapping_parts(value)
    if type(value) is deque:
        return "deque", list(value), value.maxlen
    if isinstance(value, MethodDescriptorType) and value.__objclass__ is str and value.__name__ in _TEXT_METHODS:
        return "text method", value.__name__
    if isinstance(value, np.ufunc) and not hasattr(value, "__module__") and _UFUNCS.get(value.__name__) is value:
        # skops would name it after the first module found to import it, which can be the user's.
        return "ufunc", value.__name__
    if isinstance(value, re.Pattern):
        return "pattern", value.pattern, value.flags
    return _pandas_parts(value) if str(type(value).__module__).startswith("pandas") else None


def _mapping_parts(mapping: Any) -> tuple[Any, ...] | None:
    """skops writes keys as JSON text, which brings back False as True and cannot hold None or a tuple."""
    if _is_vocabulary(mapping):
        return "vocabulary", json.dumps(mapping, default=int)
    if all(isinstance(key, str) for key in mapping) or (
        type(mapping) is dict and all(isinstance(key, int | np.integer) and type(key) is not bool for key in mapping)
    ):
        return None
    if isinstance(mapping, defaultdict):
        return "default dict", list(mapping), list(mapping.values()), mapping.default_factory
    return "dict" if type(mapping) is dict else "ordered dict", list(mapping), list(mapping.values())


def _is_vocabulary(mapping: Any) -> bool:
    words = (type(word) is str and isinstance(place, int | np.integer) for word, place in mapping.items())
    return type(mapping) is dict and len(mapping) >= _MANY_WORDS and all(words)


def _pandas_parts(value: Any) -> tuple[Any, ...] | None:
    match value:
        case _ if value is pd.NA or value is pd.NaT:
            return ("missing" if value is pd.NA else "no time",)
        case pd.Timestamp():
            return "timestamp", value.to_datetime64(), value.tz and str(value.tz)
        case pd.Timedelta():
            return "timedelta", value.to_timedelta64()
        case pd.CategoricalDtype():
            return "categories", value.categories, value.ordered
        case pd.Categorical():
            return "categorical", value.codes, value.dtype
        case pd.api.extensions.ExtensionArray():
            return "array", value.to_numpy(dtype=object), str(value.dtype)
        case pd.MultiIndex():
            return "multi-index", [value.get_level_values(level) for level in range(value.nlevels)]
        case pd.Index():
            return "index", _values(value), value.name
        case pd.Series():
            return "series", _values(value), value.index, value.name
        case pd.DataFrame():
            return "frame", [column for _, column in value.items()], value.index, value.columns
    return None


def _values(values: pd.Series | pd.Index) -> Any:
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
