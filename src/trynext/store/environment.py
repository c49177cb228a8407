"""The code that results depend on: trynext's own, the installed libraries, and the user's modules."""

import hashlib
import os
import platform
import sys
import sysconfig
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).parents[1]
_IMPORTED_AT = time.time()
# The libraries that fit models, by module: those that trynext requires, and the optional ones.
_REQUIRED = {"numpy": "numpy", "scipy": "scipy", "pandas": "pandas", "sklearn": "scikit-learn", "lightgbm": "lightgbm"}
_OPTIONAL = {name: name for name in ("xgboost", "xgboost-cpu", "catboost", "skrub", "polars")}
# On Windows, the compiled part of the standard library is beside the rest.
_PYTHON = (f"{sysconfig.get_path('stdlib')}{os.sep}", f"{Path(sys.base_prefix, 'DLLs')}{os.sep}")


def loaded_libraries() -> list[str]:
    optional = [library for module, library in _OPTIONAL.items() if module.partition("-")[0] in sys.modules]
    return [*_REQUIRED.values(), *optional]


def versions(libraries: Iterable[str]) -> dict[str, str]:
    """The versions that must match on two machines for them to give the same fits."""
    found = {"Python": ".".join(platform.python_version_tuple()[:2]), "trynext": f"at source {_source_digest()[:8]}"}
    for library in libraries:
        found[library] = "missing"
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def installation() -> str:
    """A digest that changes when a package is installed, removed or upgraded, or trynext's own source is edited."""
    packages = set()
    for folder in sys.path:
        with suppress(OSError), os.scandir(folder or ".") as entries:
            packages |= {(each.name, each.stat().st_mtime_ns) for each in entries if each.name.endswith("-info")}
    # A process that was running during an upgrade still has the old code.
    running = [
        getattr(sys.modules.get(module), "__version__", None) for module in ("numpy", "scipy", "pandas", "sklearn")
    ]
    facts = [sys.version, platform.machine(), _source_digest(), _edited_since_import(), sorted(packages), running]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


@cache
def _source_digest() -> str:
    digest = hashlib.sha256()
    for name, path in _source_files():
        digest.update(name.encode() + path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


@cache
def _source_files() -> list[tuple[str, Path]]:
    """Each file with its name in the package. `Path.relative_to` would take longer than reading them."""
    start = len(_PACKAGE.as_posix()) + 1
    return sorted((path.as_posix()[start:], path) for path in _PACKAGE.rglob("*.py"))


@cache
def _edited_since_import() -> str:
    """A random text if trynext's source was edited after import, so that this process shares no cache entries."""
    edited = any(path.stat().st_ctime > _IMPORTED_AT for _, path in _source_files())
    return uuid.uuid4().hex if edited else ""


def is_installed(file: str) -> bool:
    """Whether a module's file came with Python or with a package."""
    return file.startswith(_PYTHON) or "site-packages" in file or "dist-packages" in file


def own_modules() -> list[ModuleType]:
    """The user's own modules that have been imported, apart from the running script."""
    modules = {name: module for name, module in sys.modules.copy().items() if type(module) is ModuleType}
    return [
        module
        for name, module in sorted(modules.items())
        if module.__name__ == name != "__main__" and name.partition(".")[0] != "trynext"
        if (file := vars(module).get("__file__")) and not is_installed(str(file))
    ]
