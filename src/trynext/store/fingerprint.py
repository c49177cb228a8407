"""Digests that are equal in two processes only if the values, and all the code in them, are the same.

Pickle is the one walk that reaches every part of any object. Its bytes go into a hash and nowhere else.
"""

import hashlib
import os
import pickle
import stat
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path, PurePath
from types import MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from trynext.store.environment import own_modules
from trynext.store.usercode import Unsure, contents, is_library, library_name

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_CONTAINERS = frozenset({tuple, list, dict})
_LONGEST_PATH = 1_000
# Enough to tell apart the runs of one project.
_SHORT_DIGEST = 16


class Fingerprints:
    """Takes fingerprints, and notes the files that they rest on. `doubt` is why one could not be taken."""

    def __init__(self) -> None:
        self.doubt: str | None = None
        self._files: dict[str, tuple[int, ...] | None] = {}

    def of(self, value: Any) -> str | None:
        """None if the value may depend on anything that the digest would miss."""
        try:
            walk = _Walk(self)
            digest = walk.digest(value)
            return _digest([digest, self._own_sources]) if walk.met_own_code else digest
        except Exception as error:
            self.doubt = str(error) if isinstance(error, Unsure) else "holds an object that cannot be fingerprinted"
            return None

    @cached_property
    def _own_sources(self) -> list[tuple[str, bytes]]:
        """Workers import the user's modules from disk, where they may differ from those in memory."""
        files = {module.__name__: str(module.__file__) for module in own_modules()}
        found = {name: Path(file) for name, file in files.items() if self.state_of(file)}
        return [(name, hashlib.sha256(path.read_bytes()).digest()) for name, path in found.items()]

    def state_of(self, path: str) -> tuple[int, ...] | None:
        """What changes when the file does, or None if there is no such file."""
        if path not in self._files:
            self._files[path] = _state(path)
        return self._files[path]

    def files_unchanged(self) -> bool:
        return all(_state(path) == state for path, state in self._files.items() if state)


def _state(path: str) -> tuple[int, ...] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def data_digest(value: Any) -> str:
    """A short digest for the log. A value that has no fingerprint gets one that equals no other."""
    try:
        return _Walk(None).digest(value)[:_SHORT_DIGEST]
    except Exception:
        return uuid.uuid4().hex[:_SHORT_DIGEST]


class _Walk:
    """With `prints`, text that names a file stands for that file too."""

    def __init__(self, prints: Fingerprints | None) -> None:
        self.met_own_code = False
        self._prints = prints
        self._code: dict[int, tuple[int, Any]] = {}

    def digest(self, value: Any) -> str:
        return _Replacing(self._stand_in).digest(value)

    def _stand_in(self, value: Any) -> str | None:
        """What is hashed in place of a value, or None for the value itself."""
        kind = type(value)
        if kind is str or isinstance(value, PurePath):
            return self._file(value)
        if kind in _PLAIN or kind in _CONTAINERS:
            # A long list of texts is data, not names of files.
            return _digest(value) if kind is list and len(value) > 100 and set(map(type, value)) <= _PLAIN else None
        if kind in (set, frozenset):
            members = sorted(map(repr, value)) if set(map(type, value)) <= _PLAIN else sorted(map(self.digest, value))
            return _digest([kind.__name__, members])
        if kind is MappingProxyType:
            return self.digest(dict(value))
        if (plain := _as_arrays(value)) is not None:
            return _digest(plain) if plain[0] == "plain" else self.digest(plain)
        return self._as_code(value)

    def _file(self, value: str | PurePath) -> str | None:
        text = os.fspath(value)
        pathlike = isinstance(value, PurePath) or (text.strip("./\\") and any(sign in text for sign in "./\\"))
        if not (self._prints and pathlike and len(text) < _LONGEST_PATH and (state := self._prints.state_of(text))):
            return None
        if not stat.S_ISREG(state[0]):
            raise Unsure("names a folder, whose files may change")
        return _digest([text, state])

    def _as_code(self, value: Any) -> str | None:
        if callable(value) or isinstance(value, ModuleType):
            if name := library_name(value):
                return _digest(name)
            self.met_own_code |= not is_library(getattr(value, "__module__", None) or type(value).__module__)
            self.met_own_code |= isinstance(value, ModuleType)
        if id(value) in self._code:
            return f"code {self._code[id(value)][0]}"
        if (parts := contents(value)) is None:
            return None
        # Code refers to itself in circles. Keeping the value alive keeps its id from being reused.
        self._code[id(value)] = len(self._code), value
        return self.digest(parts)


def _as_arrays(value: Any) -> tuple[Any, ...] | None:
    """Data by its values, whatever its blocks and chunks. It starts with "plain" if it needs no further walk."""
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
        # Otherwise the bytes would tell apart two equal strings from one string met twice.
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
