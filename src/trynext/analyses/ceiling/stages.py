"""Runs a pipeline of plain functions from any stage on, and never runs a stage twice on the same input."""

from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeAlias

import joblib

Stages: TypeAlias = Mapping[str, Callable[[Any], Any]]
# Immutable types, which need no copy and can be compared with ==.
PLAIN = {bool, int, float, str}


@dataclass(frozen=True)
class StageFailure:
    """Takes the place of an example's output when a stage, or the score, raises on it."""

    stage: str
    reason: str

    @classmethod
    def of(cls, stage: str, error: Exception) -> "StageFailure":
        return cls(stage, f"{type(error).__name__}: {error}")


class StageRunner:
    """Runs the stages, and caches the final output for each input that a stage has been given."""

    def __init__(self, stages: Stages) -> None:
        self._stages = list(stages.items())
        self._finals: dict[tuple[str, Hashable], Any] = {}

    def finish(self, value: Any, start: int) -> Any:
        """The final output, or a `StageFailure`, when `value` is given to the stage at position `start`."""
        value, met = private_copy(value), []
        for name, stage in self._stages[start:]:
            key = (name, _fingerprint(value))
            if key in self._finals:
                value = self._finals[key]
                break
            met.append(key)
            try:
                value = stage(value)
            except Exception as error:
                value = StageFailure.of(name, error)
                break
        # The last stage may write its next answer into the same buffer.
        value = private_copy(value)
        self._finals.update(dict.fromkeys(met, value))
        return value


def private_copy(value: Any) -> Any:
    """An equal value that a function may change in place without harm to the original."""
    if type(value) in PLAIN:
        return value
    if type(value) is dict:
        return {key: private_copy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(private_copy, value))
    if _equals_only_itself(value):
        return value
    try:
        return deepcopy(value)
    except Exception:
        # A user's object that cannot be copied, such as a lock or a tensor with a gradient, may raise anything.
        return value


def _fingerprint(value: Any) -> Any:
    """A cache key for the value. It includes types, since a stage can tell 1, 1.0 and True apart."""
    if value is None or type(value) in (str, int, bool):
        return type(value), value
    if type(value) is float:
        return float, value.hex()
    if type(value) is dict:
        return dict, tuple(map(_fingerprint, value.items()))
    if type(value) in (list, tuple):
        return type(value), tuple(map(_fingerprint, value))
    try:
        content = joblib.hash(value)
    except Exception:
        # A value that cannot be pickled may raise anything. It is then known by its identity.
        return _Identity(value)
    return (_Identity(value), content) if _equals_only_itself(value) else content


def _equals_only_itself(value: Any) -> bool:
    return type(value).__eq__ is object.__eq__


class _Identity:
    """A key that compares by identity. It keeps the object alive, so that no other object reuses its id."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value
