"""Finds the model, the candidates or a function in a Python file of the user's."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from trynext.errors import InputError, did_you_mean
from trynext.models.loading import file_of, import_file, running_user_code


@dataclass(frozen=True)
class Origin:
    """Where an object of the user's lives: `name` in the file at `path`, or `name[key]`. A `factory` is called."""

    path: Path
    name: str
    factory: bool = False
    key: str | None = None


class Loaded(NamedTuple):
    """An object of the user's, and where generated code can import it from."""

    value: Any
    origin: Origin


def load_object(reference: str) -> Loaded:
    """The estimator that "file.py:name" means. Without a name, it is the file's `model` or its only estimator."""
    file, name = _file_and_name(reference)
    module = import_file(file)
    name = name.removesuffix("()") or _default_name(module, file)
    if not hasattr(module, name):
        known = _offered(module)
        hint = did_you_mean(name, known) if known else "It defines no estimator, and no function that could return one."
        raise InputError(f'{file} has no "{name}". {hint}')
    return _estimator(getattr(module, name), Origin(Path(file).resolve(), name), f"{file}:{name}")


def load_function(reference: str) -> Loaded:
    """The function that "file.py:name" means. Without a name, it is the file's `augment`."""
    file, name = _file_and_name(reference, "augment")
    if not callable(function := getattr(import_file(file), name, None)):
        raise InputError(f'{file} has no function "{name}". Name one as FILE.py:FUNCTION.')
    return Loaded(function, Origin(Path(file).resolve(), name))


def load_predictor(reference: str) -> Loaded:
    """The function or fitted model that "file.py:name" means. Without a name, it is the file's `predict`."""
    file, name = _file_and_name(reference, "predict")
    if not (callable(value := getattr(import_file(file), name, None)) or hasattr(value, "predict")):
        raise InputError(f'{file} has no function or fitted model "{name}". Name one as FILE.py:NAME.')
    return Loaded(value, Origin(Path(file).resolve(), name))


def _file_and_name(reference: str, default: str = "") -> tuple[str, str]:
    file, _, name = reference.rpartition(":")
    return (reference, default) if reference.endswith(".py") or not file else (file, name or default)


def load_candidates(file: str | Path) -> dict[str, Loaded]:
    """The entries of the file's dict `candidates`, or else its public estimators and functions.

    A function of one argument turns a frame into a frame. One of none is called, and gives an estimator.
    """
    module, path = import_file(file), Path(file).resolve()
    listed = getattr(module, "candidates", None)
    if isinstance(listed, Mapping):
        found = {str(key): Loaded(value, Origin(path, "candidates", key=key)) for key, value in listed.items()}
    else:
        found = {
            name: Loaded(value, Origin(path, name))
            for name, value in _offered(module).items()
            if _is_estimator(value) or _takes(value, 1) or (_takes(value, 0) and name != "main")
        }
    if not found:
        raise InputError(
            f"{file} has nothing to try. Define a function from frame to frame, an estimator, "
            "or a dict of them called candidates."
        )
    for name, (value, origin) in found.items():
        if not _is_estimator(value) and (_takes(value, 0) or not _takes(value, 1)):
            found[name] = _estimator(value, origin, f'"{name}" in {file}')
    return found


def own_file(module: str) -> Path | None:
    """The file of an imported module that is the user's own: not installed, and not the running script."""
    file = file_of(sys.modules.get(module))
    if file is None or module == "__main__" or module.partition(".")[0] in {"trynext", *sys.stdlib_module_names}:
        return None
    return None if {"site-packages", "dist-packages"}.intersection(file.parts) else file


def _estimator(value: Any, origin: Origin, title: str) -> Loaded:
    if _is_estimator(value):
        return Loaded(value, origin)
    if not _takes(value, 0):
        what = "needs arguments" if callable(value) else f"is of type {type(value).__name__}"
        raise InputError(f"{title} {what}. Name an estimator, or a function without arguments that returns one.")
    with running_user_code(f"Calling {title}", origin.path):
        made = value()
    if not _is_estimator(made):
        raise InputError(f"{title} returned {type(made).__name__}. It should return an estimator, which has `fit`.")
    return Loaded(made, Origin(origin.path, origin.name, factory=True, key=origin.key))


def _default_name(module: ModuleType, file: str) -> str:
    offered = _offered(module)
    names = ["model"] if "model" in offered else [name for name in offered if _is_estimator(offered[name])] or offered
    if len(names) != 1:
        hint = did_you_mean("", names) if names else "It defines no estimator."
        raise InputError(f"Say which model of {file} to use, as in {file}:NAME. {hint}")
    return next(iter(names))


def _offered(module: ModuleType) -> dict[str, Any]:
    """Public estimators, and the public functions that the file itself defines."""
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and (_is_estimator(value) or (inspect.isfunction(value) and value.__module__ == module.__name__))
    }


def _is_estimator(value: Any) -> bool:
    return callable(getattr(type(value), "fit", None))


def _takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except (TypeError, ValueError):
        return False
    return True
