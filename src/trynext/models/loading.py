"""Imports the user's own Python files: a model, or candidates to try."""

import inspect
import keyword
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from trynext.errors import NEEDS_LIGHTGBM, InputError, did_you_mean

# The source that each imported file had, by module name.
_sources: dict[str, bytes] = {}


@dataclass(frozen=True)
class Origin:
    """Where an object of the user's lives: `name` in the file at `path`, or `name[key]`. A `factory` is called."""

    path: Path
    name: str
    factory: bool = False
    key: str | None = None


class Loaded(NamedTuple):
    value: Any
    origin: Origin


class Home(NamedTuple):
    """The folder from which a file is imported, and its name there. `plain` if an import statement can reach it."""

    root: Path
    module: str
    plain: bool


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
    file, name = _file_and_name(reference)
    module, name = import_file(file), name or "augment"
    if not callable(function := getattr(module, name, None)):
        raise InputError(f'{file} has no function "{name}". Name one as FILE.py:FUNCTION.')
    return Loaded(function, Origin(Path(file).resolve(), name))


def _file_and_name(reference: str) -> tuple[str, str]:
    file, _, name = reference.rpartition(":")
    return (reference, "") if reference.endswith(".py") or not file else (file, name)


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


def import_file(file: str | Path) -> ModuleType:
    """Run a file as a module, once, with its neighbors importable. What it prints goes to standard error."""
    path = Path(file).resolve()
    if path.suffix != ".py" or not path.is_file():
        problem = "is not a Python file" if path.exists() else "does not exist"
        raise InputError(f"{file} {problem}. Give the path of a .py file, as in models/churn.py:pipeline.")
    with _running(f"Importing {file}", path):
        home, source = home_of(path), path.read_bytes()
        earlier = sys.modules.get(home.module)
        if earlier and _file_of(earlier) == path and _sources.get(home.module, source) == source:
            return earlier
        for folder in map(str, dict.fromkeys([path.parent, home.root])):
            if folder not in sys.path:
                # A file called random.py must not take the place of Python's own module for everyone else.
                sys.path.insert(0 if home.plain else len(sys.path), folder)
        module = _execute(home.module, path, source)
    if earlier or not home.plain:
        # A worker would find no module under this name, or another one.
        cloudpickle.register_pickle_by_value(module)
    return module


def home_of(path: Path) -> Home:
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists() or folder == folder.parent)
    parts = path.relative_to(root).with_suffix("").parts
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in parts) and not _taken(parts[0], root):
        return Home(root, ".".join(parts), plain=True)
    return Home(path.parent, "trynext_user_" + re.sub(r"\W", "_", path.stem), plain=False)


def own_file(module: str) -> Path | None:
    """The file of an imported module that is the user's own: not installed, and not the running script."""
    file = _file_of(sys.modules.get(module))
    if file is None or module == "__main__" or module.partition(".")[0] in {"trynext", *sys.stdlib_module_names}:
        return None
    return None if {"site-packages", "dist-packages"}.intersection(file.parts) else file


def _file_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if file else None


def _taken(name: str, root: Path) -> bool:
    """Whether `import name` means something other than a file of the user's."""
    if name in _sources:
        return False
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec is None or spec.origin is None:
        return name in sys.modules
    return Path(spec.origin).resolve() not in (root / f"{name}.py", root / name / "__init__.py")


def _execute(name: str, path: Path, source: bytes) -> ModuleType:
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # Cached bytecode is told from its source by the second, so it can miss an edit that was just made.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    _sources[name] = source
    return module


@contextmanager
def _running(action: str, path: Path) -> Iterator[None]:
    """Keep the user's code away from trynext's arguments and output, and report its failure by its own line."""
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, OSError) and "lightgbm" in modules:
            raise InputError(f"{action} failed: {NEEDS_LIGHTGBM}") from error
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"{action} failed{where} with {type(error).__name__}: {error}. Fix that, or if it is not needed to "
            'build the model, move it under `if __name__ == "__main__":`.'
        ) from error
    finally:
        sys.argv = arguments


def _estimator(value: Any, origin: Origin, title: str) -> Loaded:
    if _is_estimator(value):
        return Loaded(value, origin)
    if not _takes(value, 0):
        what = "needs arguments" if callable(value) else f"is of type {type(value).__name__}"
        raise InputError(f"{title} {what}. Name an estimator, or a function without arguments that returns one.")
    with _running(f"Calling {title}", origin.path):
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
