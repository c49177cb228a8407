"""Builds the objects of a model file, and checks the state of each before any of its code can run.

Allowing a class is not enough, because its methods act on attributes that the file chooses: an attribute can hide a
method, or name one for the library to call. So `guarded` rewrites the skops schema. Each node that would set an
object's attributes becomes a call of `Restored`, which checks them first; skops builds only plain values.
Together with `trust`, this ensures that the only methods that run are those that the classes' own code names.
"""

import copy
import inspect
import json
import re
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import WRAPPER_ASSIGNMENTS, cache, cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils import Bunch

from trynext.data.images import ImageReader
from trynext.models.embedding import Embedding
from trynext.store.migrations import BY_FORMAT_1_PATH, row_for
from trynext.store.trust import is_within, with_current_path

Node = dict[str, Any]

# Older skops protocols store a function's name where `trust` does not look. trynext has never written them.
_OLDEST_PROTOCOL = 2
_PREDICTING = r"auto|drop|predict(_proba|_log_proba)?|decision_function"
# Attributes that name a method or a file, with the values allowed. Underscores around the name are ignored.
_LOOKED_UP = {
    "stack_method": _PREDICTING,
    "response_method": _PREDICTING,
    "chain_method": _PREDICTING,
    "importance_getter": r"[^\W_][^.]*(\.[^\W_][^.]*)*",
    "input": "content",
}
# Constructor arguments that may hold fitted models, as in Pipeline. Other estimators fit a clone of their argument.
_MODEL_SETTINGS = re.compile(r"steps|transformer_list|estimator")
# The modules whose classes pickle their state as a tuple. Any other state must be a dict of attributes.
_TUPLE_STATE = re.compile(
    r"scipy\.interpolate\._bsplines|sklearn\.(neighbors\._(kd|ball)_tree|metrics\._dist_metrics)|(sklearn\._loss\.)?_loss"
)


class UnsafeState(Exception):
    """An attribute in the file could make its class run other code. Trusting `module` would let it load."""

    def __init__(self, cls: type, problem: str) -> None:
        super().__init__(f"a {cls.__name__} whose {problem}")
        self.module = cls.__module__


class UntrustedEncoder(UnsafeState):
    """An encoder would read files that the model file chose. Trusting its name, held in `module`, would let it load."""

    def __init__(self, name: str, images: bool) -> None:
        super().__init__(Embedding, f"encoder {name} {'opens image files' if images else 'is read from that folder'}")
        self.module = name


class Restored:
    """skops calls this class in place of a node that `guarded` rewrote, and gets the checked object."""

    def __new__(cls, role: str, module: str, name: str, *parts: Any) -> Any:
        return _BUILDERS[role](getattr(import_module(module), name), *parts)


class Migrated:
    """skops calls this class with the attributes that format 1 stored for an object, and gets the current ones."""

    def __new__(cls, stored_as: str, state: Any) -> Any:
        return BY_FORMAT_1_PATH[stored_as].migrated(state)


def guarded(schema: bytes, trusted: Collection[str], version: int) -> str:
    """A skops schema whose objects are built by `Restored`, except those of the `trusted` modules."""

    def rewrite(node: Node) -> Node:
        if not isinstance(node.get("__loader__"), str):
            return node
        node = _migrated(node, version)
        role, module, name = (node[key] for key in ("__loader__", "__module__", "__class__"))
        if any(is_within(str(module), each) for each in trusted) or (parts := _parts(node)) is None:
            return node
        if (role, module, name) == ("ObjectNode", Embedding.__module__, Embedding.__name__):
            role, parts = "Embedding", [*parts, _constant(json.dumps(list(trusted)))]
        arguments = _node("TupleNode", tuple, [*map(_constant, (role, module, name)), *parts])
        return node | _node("ConstructorFromReduceNode", Restored, arguments)

    root = json.loads(schema, object_hook=rewrite)
    protocol = root.get("protocol")
    if not isinstance(protocol, int) or protocol < _OLDEST_PROTOCOL:
        raise ValueError(f"skops protocol {protocol} is not supported")
    return json.dumps(root)


def _migrated(node: Node, version: int) -> Node:
    """The node with its class's current path and, from format 1, with its attributes passed through `Migrated`."""
    stored_as = f"{node['__module__']}.{node['__class__']}"
    current, row = with_current_path(node, version), row_for(stored_as, version)
    if version != 1 or row is None or not (row.renamed or row.convert) or current["__loader__"] != "ObjectNode":
        return current
    state = _node("TupleNode", tuple, node["content"]) if node["__loader__"] == "TupleNode" else node["content"]
    arguments = _node("TupleNode", tuple, [_constant(stored_as), state])
    return current | {"content": _node("ConstructorFromReduceNode", Migrated, arguments)}


def _parts(node: Node) -> list[Node] | None:
    """The child nodes to pass to this node's function in `_BUILDERS`, or None if skops may build the node itself."""
    content: Any = node.get("content")
    match node["__loader__"]:
        case "ObjectNode":
            return [_constant(None) if content is None else content]
        case "DictNode" if node["__class__"] == Bunch.__name__:
            return [_node("DictNode", dict, content) | {"key_types": node["key_types"]}]
        case "PartialNode":
            return [content[part] for part in ("func", "args", "kwds", "namespace")]
        case "RandomGeneratorNode":
            return [content["bit_generator"], content["seed_seq"]]
    return None


def _node(role: str, cls: type, content: Any) -> Node:
    return {"__loader__": role, "__module__": cls.__module__, "__class__": cls.__name__, "content": content}


def _constant(value: Any) -> Node:
    return _node("JsonNode", str, json.dumps(value))


def _object(cls: Any, state: Any) -> Any:
    if issubclass(cls, stats.rv_continuous | stats.rv_discrete):
        return _distribution(cls, state)
    if state is not None and not (type(state) is tuple and _TUPLE_STATE.fullmatch(cls.__module__)):
        state = _checked(cls, state)
    instance = cls.__new__(cls)
    if state is not None:
        getattr(instance, "__setstate__", getattr(instance, "__dict__", {}).update)(state)
    if isinstance(instance, ImageReader):
        instance.confined = True
    return instance


def _embedding(cls: type, state: Any, trusted: str) -> Any:
    """Unless the user trusts its name, an encoder is confined to texts, and to what the Hugging Face cache has."""
    state = _checked(cls, state)
    name = state.get("model_", state["model"])
    if type(name) is not str or type(state["images"]) is not bool:
        raise UnsafeState(cls, "settings are not plain values")
    is_trusted = name in json.loads(trusted)
    if not is_trusted and (state["images"] or Path(name).is_absolute()):
        raise UntrustedEncoder(name, state["images"])
    # A copy that is fitted again reads `model`, so that must be the name that was checked.
    return _object(cls, state | {"model": name, "cache_only": not is_trusted})


def _distribution(cls: type, state: Mapping[str, Any]) -> Any:
    """SciPy's own distribution of that name. The stored state is not used, since SciPy executes a part of it."""
    original = vars(stats).get(state["name"])
    if type(original) is not cls:
        raise UnsafeState(cls, "name is not one of SciPy's distributions")
    return copy.deepcopy(original)


def _bunch(cls: type[Bunch], items: Any) -> Bunch:
    # The keys of a Bunch can be read as attributes, so they need the same checks. They cannot hide a method.
    for name, value in items.items():
        _check_attribute(cls, name, value)
    return cls(**items)


def _partial(cls: type, function: Callable[..., Any], args: Any, keywords: Any, attributes: Any) -> Any:
    """A `partial` with only descriptive attributes, such as `__name__`. Others could pass for methods."""
    bound = partial(function, *args, **keywords)
    vars(bound).update({name: value for name, value in (attributes or {}).items() if name in WRAPPER_ASSIGNMENTS})
    return bound


def _generator(cls: type, state: Any, seed: Any) -> np.random.Generator:
    kind = vars(np.random).get(state["bit_generator"])
    if not (isinstance(kind, type) and issubclass(kind, np.random.BitGenerator)):
        raise UnsafeState(cls, "source is not one of NumPy's bit generators")
    bits = kind(np.random.SeedSequence(**seed))
    bits.state = state
    return np.random.Generator(bits)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "ObjectNode": _object,
    "Embedding": _embedding,
    "DictNode": _bunch,
    "PartialNode": _partial,
    "RandomGeneratorNode": _generator,
}


def _checked(cls: type, state: Any) -> dict[str, Any]:
    """A copy of the state, so that nothing else in the file can change it after the check."""
    if not isinstance(state, dict):
        raise UnsafeState(cls, "state is not a set of attributes")
    checked = {}
    for name, value in state.items():
        if name in _methods(cls):
            raise UnsafeState(cls, f'attribute "{name}" replaces a method')
        _check_attribute(cls, name, value)
        allowed = _LOOKED_UP.get(name.strip("_"))
        if allowed and not (value is None or _is_function(value) or _holds_only(value, allowed)):
            raise UnsafeState(cls, f'"{name}" names something to call or open that predicting does not need')
        checked[name] = copy.copy(value) if allowed else value
    return checked


def _check_attribute(cls: type, name: Any, value: Any) -> None:
    # Libraries look for these on any object. With __array_interface__, NumPy would use any address in memory.
    if not isinstance(name, str) or (name.startswith("__") and name.endswith("__")):
        raise UnsafeState(cls, f"attribute {name!a} is reserved by Python")
    # A function may be a constructor argument, or private, or fitted (name_). Otherwise it would pass for a method.
    if _is_function(value) and name == name.strip("_") and name not in _settings(cls):
        raise UnsafeState(cls, f'attribute "{name}" adds a method')
    # DataFrame.transform("name") calls the method of that name, so a table must not stand in for a transformer.
    if _holds_table(_possible_models(cls, name, value)):
        raise UnsafeState(cls, f'attribute "{name}" holds a pandas table where a model could be')


def _possible_models(cls: type, name: str, value: Any) -> Any:
    """The part of an attribute that its class may use as a model. An estimator's other settings are data."""
    if issubclass(cls, ColumnTransformer) and name in ("transformers_", "_columns"):
        return [transformer for _, transformer, _ in value] if name == "transformers_" else None
    is_setting = issubclass(cls, BaseEstimator) and name in _settings(cls)
    return None if is_setting and not _MODEL_SETTINGS.fullmatch(name) else value


def _holds_table(value: Any) -> bool:
    if isinstance(value, pd.Series | pd.DataFrame):
        return True
    if isinstance(value, dict):
        # A defaultdict also gives out whatever its factory returns.
        return _holds_table([*value, *value.values(), getattr(value, "default_factory", None)])
    if isinstance(value, partial):
        return _holds_table([value.func, value.args, value.keywords])
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray):
        return value.dtype.kind == "O" and _holds_table(np.asarray(value).ravel().tolist())
    containers = list | tuple | set | frozenset | deque
    return isinstance(value, containers) and any(_holds_table(item) for item in value if type(item) is not str)


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type | BaseEstimator)


def _holds_only(value: Any, pattern: str) -> bool:
    texts = value if type(value) in (list, tuple) else [value]
    return all(isinstance(text, str) and re.fullmatch(pattern, text) for text in texts)


@cache
def _methods(cls: type) -> frozenset[str]:
    """The methods that an instance attribute could hide. Properties cannot be hidden; cached ones are just values."""
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    return frozenset(
        name
        for name, member in members.items()
        if hasattr(type(member), "__get__")
        and not (inspect.isdatadescriptor(member) or isinstance(member, cached_property))
    )


@cache
def _settings(cls: type) -> frozenset[str]:
    """The names of the constructor arguments of a class and its parents."""
    constructors = (vars(base).get("__init__") for base in cls.__mro__)
    return frozenset(
        name for each in constructors if inspect.isfunction(each) for name in inspect.signature(each).parameters
    )
