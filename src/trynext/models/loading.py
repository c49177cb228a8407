"""Imports a Python file by its path. The code of a step uses this for a file that no import statement can reach."""

import keyword
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import cloudpickle

from trynext.errors import NEEDS_LIGHTGBM, InputError

# The source of each imported file by module name, so that an edited file is run again.
_sources: dict[str, bytes] = {}


class Home(NamedTuple):
    """The folder on `sys.path` from which a file is imported, and its module name.

    It is not `importable` by a statement if its name is no identifier, or already means another module.
    """

    root: Path
    module: str
    importable: bool


def import_file(file: str | Path) -> ModuleType:
    """Run a file as a module, once, with its neighbors importable. What it prints goes to standard error."""
    path = Path(file).resolve()
    if path.suffix != ".py" or not path.is_file():
        problem = "is not a Python file" if path.exists() else "does not exist"
        raise InputError(f"{file} {problem}. Give the path of a .py file, as in models/churn.py:pipeline.")
    with running_user_code(f"Importing {file}", path):
        home, source = home_of(path), path.read_bytes()
        earlier = sys.modules.get(home.module)
        if earlier and file_of(earlier) == path and _sources.get(home.module, source) == source:
            return earlier
        for folder in map(str, dict.fromkeys([path.parent, home.root])):
            if folder not in sys.path:
                # A file called random.py must not take the place of Python's own module for everyone else.
                sys.path.insert(0 if home.importable else len(sys.path), folder)
        module = _execute(home.module, path, source)
    if earlier or not home.importable:
        # A worker cannot import this module by its name, so its code is sent along with each job.
        cloudpickle.register_pickle_by_value(module)
    return module


def home_of(path: Path) -> Home:
    """Follows `__init__.py` files upward, so that a file inside a package keeps its dotted name."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists() or folder == folder.parent)
    parts = path.relative_to(root).with_suffix("").parts
    if all(part.isidentifier() and not keyword.iskeyword(part) for part in parts) and not _taken(parts[0], root):
        return Home(root, ".".join(parts), importable=True)
    return Home(path.parent, "trynext_user_" + re.sub(r"\W", "_", path.stem), importable=False)


def file_of(module: ModuleType | None) -> Path | None:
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
        # Compile from source: Python's bytecode cache compares times in whole seconds, and can miss a recent edit.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    _sources[name] = source
    return module


@contextmanager
def running_user_code(action: str, path: Path) -> Iterator[None]:
    """Hide trynext's arguments and standard output from the user's code, and report a failure with its line number."""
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
