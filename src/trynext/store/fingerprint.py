"""Hashes of arbitrary values that are stable across processes, as keys for the cache and the log.

Pickle serves only to visit every part of an object. Its bytes go into a hash and nowhere else.
"""

import copyreg
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from types import FunctionType, MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from trynext.models.embedding import Embedding
from trynext.models.embedding_networks import is_pinned
from trynext.store.trust import only_computes

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_CONTAINERS = frozenset({tuple, list, dict})
# Packages whose results depend only on their settings and data. Any other, even if installed, may read weights,
# settings or services that a fingerprint cannot see.
_KNOWN_PACKAGES = frozenset(
    {"builtins", "collections", "datetime", "decimal", "functools", "re", "zoneinfo", "dateutil", "pytz"}
    | {"numpy", "scipy", "pandas", "polars", "pyarrow"}
    | {"sklearn", "imblearn", "lightgbm", "xgboost", "catboost", "trynext"}
)
# Py_TPFLAGS_HEAPTYPE: set for a class that was created at run time, and not for a built-in type.
_HEAP_TYPE = 1 << 9
# Hex digits kept in the log: enough to tell apart the runs of one project.
_SHORT_DIGEST = 16
# What pickle raises for an object that it cannot take apart.
_UNPICKLABLE = (pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError)


class Uncacheable(Exception):
    """A fit may depend on something outside this value. The message completes "not cached, because it ..."."""


def fingerprint(value: Any) -> str:
    """A key for the cache. Raises `Uncacheable` unless the value is all data and known libraries' code."""
    try:
        return _StrictFingerprinter().digest(value)
    except _UNPICKLABLE as error:
        raise Uncacheable("holds an object that cannot be fingerprinted") from error


def data_digest(value: Any) -> str:
    """A short digest for the log. A value that cannot be taken apart gets one that equals no other."""
    try:
        return _Fingerprinter().digest(value)[:_SHORT_DIGEST]
    except _UNPICKLABLE:
        return uuid.uuid4().hex[:_SHORT_DIGEST]


class _Fingerprinter:
    """Hashes a value, replacing each part whose pickle would differ between processes, such as a set."""

    def digest(self, value: Any) -> str:
        return _Replacing(self.stand_in).digest(value)

    def stand_in(self, value: Any) -> str | None:
        """What is hashed in place of a value, or None for the value itself."""
        kind = type(value)
        if kind in _PLAIN or kind in _CONTAINERS:
            # A long list of plain values is data, and is hashed in one go.
            return _digest(value) if kind is list and len(value) > 100 and set(map(type, value)) <= _PLAIN else None
        if kind in (set, frozenset):
            members = sorted(map(repr, value)) if set(map(type, value)) <= _PLAIN else sorted(map(self.digest, value))
            return _digest([kind.__name__, members])
        if kind is MappingProxyType:
            return self.digest(dict(value))
        if (plain := _as_arrays(value)) is not None:
            return _digest(plain) if plain[0] == "plain" else self.digest(plain)
        return self.code(value) if _is_code(value) else None

    def code(self, value: Any) -> str | None:
        """Hash a known library's function or class by its name and version, and any other function by its bytecode."""
        module, name = _name(value)
        if _package(module) in _KNOWN_PACKAGES and _is_importable(value):
            return _digest((module, name, str(vars(sys.modules[_package(module)]).get("__version__"))))
        if not isinstance(value, FunctionType):
            return None
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        text = value.__code__.co_code, [each for each in value.__code__.co_consts if type(each) in _PLAIN]
        return self.digest([module, name, text, value.__code__.co_names, closure, value.__defaults__])


class _StrictFingerprinter(_Fingerprinter):
    """Refuses whatever could make a fit depend on something outside the value."""

    def __init__(self) -> None:
        # Functions that `__reduce__` returned for known objects. They appear in the pickle, but no fit calls them.
        self._rebuilders: list[Any] = []

    def stand_in(self, value: Any) -> str | None:
        kind = type(value)
        if isinstance(value, PurePath) or (isinstance(value, str) and _names_a_file(value)):
            raise Uncacheable(f'names the file "{value}", which may change')
        if kind not in _PLAIN and kind not in _CONTAINERS and not _is_code(value):
            self.code(kind)
            if getattr(value, "__dict__", {}).get("input") == "filename":
                raise Uncacheable("reads the files that its rows name")
            if isinstance(value, Embedding) and (value.images or not is_pinned(value.revision)):
                raise Uncacheable("encodes images, or has an encoder with no fixed revision")
            if (digest := super().stand_in(value)) is not None:
                return digest
            reduced = copyreg.dispatch_table.get(kind, lambda each: each.__reduce_ex__(5))(value)
            if reduced[0] not in self._rebuilders:
                self._rebuilders.append(reduced[0])
        return super().stand_in(value)

    def code(self, value: Any) -> str | None:
        module, name = _name(value)
        if not isinstance(value, type) and value in self._rebuilders:
            return _digest((module, name))
        if isinstance(value, type) and _package(module) == "pytz":
            # pytz makes a class for each time zone at run time.
            known = True
        elif isinstance(value, type):
            # A class made at run time can claim any `__module__`, so check that the module really has it.
            known = _package(module) in _KNOWN_PACKAGES and (_is_importable(value) or not value.__flags__ & _HEAP_TYPE)
        else:
            home = getattr(value, "__globals__", {}).get("__name__", "")
            known = _package(home) == _package(module) == "trynext" or (
                _is_importable(value) and only_computes(module, name)
            )
        if not known:
            raise Uncacheable(f"runs code that may depend on anything ({name})")
        return super().code(value)


def _is_code(value: Any) -> bool:
    return isinstance(value, type | np.ufunc) or (inspect.isroutine(value) and not isinstance(value, partial))


def _name(code: Any) -> tuple[str, str]:
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", "")
    # A ufunc may not know its module.
    unnamed = "" if not isinstance(code, np.ufunc) else "numpy" if hasattr(np, name) else "scipy.special"
    return getattr(code, "__module__", None) or unnamed, name


def _package(module: str) -> str:
    return module.partition(".")[0]


def _is_importable(code: Any) -> bool:
    module, name = _name(code)
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found is code


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (Path.is_file raises for a text that is too long to be a name)


def _as_arrays(value: Any) -> tuple[Any, ...] | None:
    """An array or frame as a tuple that does not depend on its internal blocks and chunks, or None for other values.

    The tuple starts with "plain" if it holds only built-in values, which can be hashed without visiting each.
    """
    if type(value) is np.ndarray and value.dtype == object:
        items = value.ravel().tolist()
        plain = set(map(type, items)) <= _PLAIN | {type(pd.NA)}
        return "plain" if plain else "objects", value.shape, items
    if type(value) is np.ndarray:
        swapped = value.flags.f_contiguous and value.ndim > 1
        flat = np.ascontiguousarray(value.T if swapped else value).reshape(-1).view(np.uint8)
        return "plain", str(value.dtype), value.shape, swapped, hashlib.sha256(flat.data).digest()
    if type(value) is pd.DataFrame:
        return "frame", value.columns, value.index, value.attrs, [column.array for _, column in value.items()]
    if isinstance(value, pd.arrays.ArrowExtensionArray | pd.arrays.StringArray):
        return "texts", repr(value.dtype), value.to_numpy(dtype=object)
    if isinstance(value, pd.arrays.NumpyExtensionArray):
        return "numbers", np.asarray(value)
    return None


class _Hasher(pickle.Pickler):
    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=5)
        # Turn off pickle's memo, with which two equal strings and one string used twice give different bytes.
        self.fast = True

    def digest(self, value: Any) -> str:
        self.dump(value)
        return self._hash.hexdigest()


class _Replacing(_Hasher):
    def __init__(self, stand_in: Callable[[Any], str | None]) -> None:
        super().__init__()
        self._stand_in = stand_in

    def persistent_id(self, value: Any) -> str | None:
        return self._stand_in(value)


def _digest(plain: Any) -> str:
    return _Hasher().digest(plain)
