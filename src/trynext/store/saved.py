"""Fitted models on disk: a skops file, with a header that says how to read new rows for it."""

import io
import json
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from trynext.codegen.loading import own_file
from trynext.display.plain import plain
from trynext.display.words import listing
from trynext.errors import NEEDS_LIGHTGBM, InputError, described
from trynext.io.layout import Layout
from trynext.keywords import keyword
from trynext.models.loading import import_file
from trynext.output import atomic
from trynext.store.confining import confine
from trynext.store.migrations import BY_PATH, FORMAT, IMAGE_READERS
from trynext.store.packing import packed
from trynext.store.profile import Profile
from trynext.store.restoring import Migrated, Restored, UnsafeState, UntrustedEncoder, guarded
from trynext.store.trust import Use, is_allowed, is_within, to_trust, uses_in

HEADER, SCHEMA = "trynext.json", "schema.json"
# The libraries whose fitted objects change from release to release, with their names in a package index.
LIBRARIES = {"sklearn": "scikit-learn", "lightgbm": "lightgbm", "xgboost": "xgboost", "catboost": "catboost"}
REBUILD = "Fit the model again from its code, which `trynext improve` writes beside it, and save it with save_model."


@dataclass(frozen=True)
class Saved:
    """A loaded model and its file's header. `changed` is a sentence on libraries whose version differs, or empty."""

    model: Any
    layout: Layout | None
    target: str | None
    columns: list[str] | None
    categories: Mapping[str, list[Any]]
    changed: str
    profile: Profile | None = None
    # Whether the model takes a time with a zone as UTC without one, as every file that has no "profile" entry does.
    takes_utc: bool = False


@dataclass(frozen=True)
class Obstacles:
    """What a model holds that cannot be saved, and what the user must trust to load the rest."""

    unsavable: list[str]
    trust: list[str]

    def __bool__(self) -> bool:
        return bool(self.unsavable or self.trust)

    def __str__(self) -> str:
        if self.unsavable:
            return (
                f"The model cannot be saved, because it holds {listing(self.unsavable)}. "
                "Replace that part. Your own functions and classes need a name at the top level of a file."
            )
        if "__main__" in self.trust:
            return (
                "The model holds code from the running script or notebook, so it loads only there, with "
                'trust=["__main__"]. To load it elsewhere, move that code to a file and import it.'
            )
        needed = keyword("trust", self.trust)
        return (
            f"The model uses code that trynext does not know, so applying it once saved needs {needed}." if self else ""
        )


def obstacles(model: Any) -> Obstacles:
    """Save and load `model` in memory, so that a long run does not end with a model that cannot be kept.

    For an unfitted model this checks only the settings, not what fitting will add.
    """
    try:
        data, uses = _dumps(model)
    except _Unsavable as error:
        return Obstacles(error.parts, [])
    refused = _refused(uses)
    modules = [use.module for use in refused]
    # A known class may also need trust, for its attributes. Each attempt to build the model finds one more.
    while True:
        try:
            _build(data, uses, modules)
            break
        except UnsafeState as error:
            modules.append(error.module)
            refused.append(Use(error.module, "", "ObjectNode"))
        except Exception as error:
            return Obstacles([f"something that skops cannot load again ({type(error).__name__}: {error})"], [])
    return Obstacles([], to_trust(refused, {module: str(file) for module in modules if (file := own_file(module))}))


def save_model(
    model: Any,
    path: str | Path,
    layout: Layout | None = None,
    *,
    target: str | None = None,
    columns: Sequence[str] | pd.DataFrame | None = None,
    profile: Profile | None = None,
) -> Path:
    """Save a fitted model for `load_model` and `trynext predict`, in a format that holds no code.

    Parameters
    ----------
    model : estimator
        A fitted estimator or pipeline, or the `model` of a result such as a clustering. Your own functions and classes
        are stored by name, so they must be defined at the top level of a file.
    path : str or path
        The file to write, usually ending in ".skops". An existing file is replaced.
    layout : Layout, optional
        How the training file was read, so that `trynext predict` reads new files the same way.
    target : str, optional
        The name of the column that the model predicts. A forecaster needs it to read recent history.
    columns : list of str or DataFrame, optional
        The columns that the model takes. Given the training frame, the file also keeps the categories of its
        categorical columns, and a profile against which `trynext predict` checks new rows, but none of its rows.
    profile : Profile, optional
        The profile to keep, for a model whose training rows are not given in `columns`.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    InputError
        If the model holds something that cannot be stored, such as a lambda.

    Examples
    --------
    >>> import tempfile, trynext
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0], [1]], [1, 3])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     trynext.save_model(line, f"{folder}/line.skops", target="price", columns=["size"]).name
    'line.skops'
    """
    try:
        data, uses = _dumps(model)
    except _Unsavable as error:
        raise InputError(str(Obstacles(error.parts, []))) from error
    dtypes = columns.dtypes.items() if isinstance(columns, pd.DataFrame) else ()
    profile = profile or (Profile.of(columns) if isinstance(columns, pd.DataFrame) else None)
    header = {
        "version": FORMAT,
        "libraries": {name: _version(name) for name in LIBRARIES if any(is_within(use.module, name) for use in uses)},
        "trust": {use.module: file.name for use in _refused(uses) if (file := own_file(use.module))},
        "layout": layout and layout.to_dict(),
        "target": target,
        "columns": None if columns is None else plain(list(columns)),
        "categories": {name: plain(kind.categories) for name, kind in dtypes if isinstance(kind, pd.CategoricalDtype)},
        "profile": profile and profile.to_dict(),
    }
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(data)
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.writestr(HEADER, json.dumps(header))
    return Path(path)


def load_model(path: str | Path, trust: str | Path | Iterable[str | Path] = ()) -> Any:
    """Load a model that `save_model` or a command wrote, with this release of trynext or an earlier one.

    Parameters
    ----------
    path : str or path
        The model file.
    trust : str, path or list of them, optional
        The modules or .py files whose code the model may use, beyond the estimators that trynext knows. These are
        imported and their objects are not checked, so name them only for a file that you would run as a program.
        Also the name or folder of a pretrained encoder that the model may download or read.

    Returns
    -------
    estimator
        The fitted model. A warning says if it was saved with another version of a library that it uses.

    Raises
    ------
    InputError
        If the file is damaged, or uses code that is not trusted. The message names what to trust.

    Examples
    --------
    >>> import tempfile, trynext
    >>> from sklearn.linear_model import LinearRegression
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = trynext.save_model(LinearRegression().fit([[0], [1]], [1, 3]), f"{folder}/line.skops")
    ...     trynext.load_model(path).predict([[2]]).round(1)
    array([5.])
    """
    saved = open_saved(path, trust)
    if saved.changed:
        warnings.warn(f"{saved.changed} Check its predictions. If in doubt: {REBUILD}", stacklevel=2)
    return saved.model


def open_saved(path: str | Path, trust: str | Path | Iterable[str | Path] = ()) -> Saved:
    """The model together with its header."""
    data, header = _read(Path(path))
    trusted = [_trusted_module(name) for name in ([trust] if isinstance(trust, str | Path) else trust)]
    changed = ""
    try:
        changed = _changes(path, header["libraries"])
        model = _loads(data, trusted, path, header["trust"], int(header["version"]))
        layout = header["layout"] and Layout.from_dict(header["layout"])
        profile = Profile.from_dict(header["profile"]) if header.get("profile") else None
        described_by = header["target"], header["columns"], header["categories"]
        return Saved(model, layout, *described_by, changed, profile, takes_utc="profile" not in header)
    except InputError:
        raise
    except Exception as error:
        cause = changed or "The file is damaged, or code that it uses has changed."
        raise InputError(f"Cannot load {path} ({type(error).__name__}: {error}). {cause} {REBUILD}") from error


class _Unsavable(Exception):
    def __init__(self, parts: list[str]) -> None:
        self.parts = parts


def _dumps(model: Any) -> tuple[bytes, list[Use]]:
    """The model as a skops archive, and the names that it uses."""
    # skops imports all of scikit-learn, which a run that saves nothing should not wait for.
    import skops.io

    try:
        copy, code = packed(model)
        data = _with_schema(skops.io.dumps(copy), _with_stable_names, zipfile.ZIP_DEFLATED)
    except Exception as error:
        raise _Unsavable([f"something that skops cannot store ({type(error).__name__}: {error})"]) from error
    uses = _uses(data)
    named = {use.path for use in uses}
    unimportable = [
        "a lambda" if item.__name__ == "<lambda>" else f"{item.__qualname__}, which cannot be imported by that name"
        for item in code
        if f"{item.__module__}.{item.__name__}" in named
        and getattr(sys.modules.get(item.__module__), item.__name__, None) is not item
    ]
    if unimportable:
        raise _Unsavable(list(dict.fromkeys(unimportable)))
    return data, uses


def _loads(data: bytes, trusted: list[str], path: str | Path, files: Mapping[str, str], version: int) -> Any:
    uses = _uses(data, version)
    if refused := [use for use in uses if not is_allowed(use, trusted)]:
        raise InputError(_refusal(path, refused, files))
    try:
        model = _build(data, uses, trusted, version)
    except UntrustedEncoder as error:
        raise InputError(
            f"{path} holds {error}, which trynext does not allow unasked. "
            f"If you expect that, add {keyword('trust', [error.module])}."
        ) from error
    except UnsafeState as error:
        raise InputError(
            f"{path} holds {error}, which trynext does not load unasked. Such a file can run anything. "
            f"If you made it yourself, add {keyword('trust', [error.module])}."
        ) from error
    if any(use.path in IMAGE_READERS and not any(is_within(use.module, each) for each in trusted) for use in uses):
        confine(model)
    return model


def _build(data: bytes, uses: list[Use], trusted: Sequence[str], version: int = FORMAT) -> Any:
    """Migrate, check and build the objects. The caller must have allowed all of the `uses`."""
    import skops.io

    rewritten = _with_schema(data, lambda schema: guarded(schema, trusted, version))
    names = [*(use.path for use in uses), *(f"{cls.__module__}.{cls.__name__}" for cls in (Restored, Migrated))]
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return skops.io.loads(rewritten, trusted=names)


def _with_schema(data: bytes, rewrite: Callable[[bytes], str], compression: int = zipfile.ZIP_STORED) -> bytes:
    """A copy of a skops archive with its schema rewritten."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as archive,
        zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as copy,
    ):
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, rewrite(archive.read(name)) if name == SCHEMA else archive.read(name))
    return buffer.getvalue()


def _with_stable_names(schema: bytes) -> str:
    def rename(node: dict[str, Any]) -> dict[str, Any]:
        row = BY_PATH.get(f"{node.get('__module__')}.{node.get('__class__')}")
        return node | {"__module__": "trynext", "__class__": row.name} if row else node

    return json.dumps(json.loads(schema, object_hook=rename))


def _refused(uses: list[Use]) -> list[Use]:
    """The names that would need trust to load, including those that cannot be imported."""
    refused = []
    for use in uses:
        with suppress(ImportError, AttributeError):
            if is_allowed(use):
                continue
        refused.append(use)
    return refused


def _refusal(path: str | Path, refused: list[Use], files: Mapping[str, str]) -> str:
    start = f"{path} uses {listing(dict.fromkeys(use.path for use in refused))}, which trynext does not load unasked."
    if any(use.package in sys.stdlib_module_names for use in refused):
        return (
            f"{start} Python's own modules can do anything. If the model is yours, wrap that in a function of your own."
        )
    return f"{start} If that code is yours and you trust this file, add {keyword('trust', to_trust(refused, files))}."


def _uses(data: bytes, version: int = FORMAT) -> list[Use]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return uses_in(archive.read(SCHEMA), version)


def _read(path: Path) -> tuple[bytes, dict[str, Any]]:
    try:
        data = path.read_bytes()
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read(HEADER))
        version = int(header["version"])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a saved model.skops.") from error
    except Exception as error:
        raise InputError(
            f"{path} is not a model that trynext saved, or it is damaged. Make one with `trynext improve` or "
            "trynext.save_model. Pickle and joblib files are never opened, since they can run code."
        ) from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, and this trynext reads up to {FORMAT}. Upgrade trynext.")
    return data, header


def _trusted_module(name: str | Path) -> str:
    if str(name).endswith(".py"):
        return import_file(name).__name__
    # What cannot be the name of a module is that of a pretrained encoder, or its folder.
    if (folder := Path(name).expanduser()).is_dir() and (isinstance(name, Path) or not _is_module_name(name)):
        return str(folder.resolve())
    if name and not _is_module_name(str(name)):
        return str(name)
    try:
        return import_module(str(name)).__name__
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot import {name}: {error}. Give {keyword('trust')} an installed module or a .py file."
        ) from error


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _changes(path: str | Path, libraries: Mapping[str, str]) -> str:
    """A sentence on the libraries whose minor version differs. Patch releases keep fitted objects as they are."""
    changes = []
    for name, then in libraries.items():
        try:
            now = _version(name) if name in LIBRARIES else then
        except ImportError as error:
            raise InputError(f"{path} needs {name}. Install it: pip install {LIBRARIES[name]}=={then}") from error
        except OSError as error:
            way_out = NEEDS_LIGHTGBM if name == "lightgbm" else described(error)
            raise InputError(f"{path} needs {name}. {way_out}") from error
        if now.split(".")[:2] != then.split(".")[:2]:
            changes.append(f"{LIBRARIES[name]} {then} (this is {now})")
    return f"{path} was saved with {listing(changes)}." if changes else ""


def _version(library: str) -> str:
    return import_module(library).__version__
