"""Writes files whole or not at all, and never over a file that trynext did not write."""

import filecmp
import hashlib
import itertools
import json
import os
import shutil
import signal
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from trynext.errors import InputError

MANIFEST = ".trynext-files.json"
MANIFEST_VERSION = 1
RUNS = "runs"
_LOCK_SECONDS = 600
# These end Python without running any `finally` block. Windows has no SIGHUP.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_unfinished: set[Path] = set()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    with _scratch(path) as scratch:
        yield scratch
        scratch.replace(path)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """A hidden path with the same ending, for a file or a folder. It is deleted afterwards, also on SIGTERM."""
    scratch = path.parent / f".{os.getpid()}-{threading.get_native_id()}.part.{path.name}"
    # An error names the file that the user knows, also where `path` is a scratch file or in a scratch folder.
    folder = path.parent.parent if path.parent in _unfinished else path.parent
    shown = folder / (path.name.partition(".part.")[2] if path in _unfinished else path.name)
    with _cleaning_up_on_signals():
        _unfinished.add(scratch)
        try:
            yield scratch
        except OSError as error:
            raise _unwritable(shown, error) from error
        finally:
            _delete(scratch)
            _unfinished.discard(scratch)


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """Delete scratch files if a signal stops the process during this block.

    The handler is not permanent, because Python runs handlers only after compiled code returns, so a long fit would
    ignore SIGTERM. A program's own handler is left alone, and only the main thread may set one.
    """
    with ExitStack() as stack:
        for number in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _clean_up_and_stop))
        yield


def _clean_up_and_stop(number: int, _frame: object) -> None:
    for scratch in _unfinished.copy():
        _delete(scratch)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # The first process of a container is not ended by a signal that it does not handle.
    os._exit(128 + number)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


@dataclass
class OutputRun:
    """The files of one command. Once the run is over, `folder` keeps them, and `paths` has each one's usual place.

    `replaced` maps the files that it took the place of to their kept copies.
    """

    folder: Path
    paths: dict[str, Path] = field(default_factory=dict)
    replaced: dict[Path, Path] = field(default_factory=dict)

    def add(self, name: str) -> Path:
        """The path to write a file of this run to."""
        return self.paths.setdefault(name, self.folder / name)


class Folder:
    """An output folder. It lists the digest of each file it writes, which tells its own files from the user's.

    A file that the user has edited since is theirs, so the new one gets a numbered name beside it.

    Parameters
    ----------
    path : str or Path
        The folder. It is made when the first file is written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as place:
    ...     folder = Folder(place)
    ...     first = folder.write_text("notes.txt", "a result")
    ...     _ = first.write_text("edited by hand")
    ...     second = folder.write_text("notes.txt", "the next result")
    >>> first.name, second.name
    ('notes.txt', 'notes-2.txt')
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def check(self, way_out: str = "Choose another folder.") -> None:
        """Fail now, before any long work, if nothing can be written here. `way_out` ends the message."""
        runs = self.path.absolute() / RUNS
        existing = next(folder for folder in (runs, *runs.parents) if folder.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, not a folder. {way_out}")
        for folder in filter(Path.exists, (runs.parent, existing)):
            if not os.access(folder, os.W_OK):
                raise InputError(f"{folder} is read-only. {way_out}")

    def place(self, name: str) -> Path:
        """Where `name` would be written: under that name unless a file of the user's has it."""
        return next(path for path in _numbered(self.path / name) if not os.path.lexists(path) or self._owns(path))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a scratch path to write one file to. It becomes `place(name)` when the block finishes."""
        self._create()
        with _scratch(self.path / name) as scratch:
            yield scratch
            # The place is chosen last, since the user may have saved a file there in the meantime.
            self._install({self.place(name): scratch})

    def write_text(self, name: str, text: str) -> Path:
        """Write a UTF-8 file, and return where it went."""
        with self.writing(name) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return self.place(name)

    @contextmanager
    def new_run(self, label: str, supersedes: str | None = None, spare: Iterable[Path] = ()) -> Iterator[OutputRun]:
        """Yield a run to add files to. When the block finishes, they get a lasting folder and a copy at the top.

        Earlier files that match the pattern `supersedes` then leave the top, except those in `spare`.
        """
        self._create()
        with _scratch(self.path / label) as scratch:
            scratch.mkdir()
            yield (run := OutputRun(scratch))
            (self.path / RUNS).mkdir(exist_ok=True)
            with _locked(self.path / RUNS / ".lock"):
                run.folder = scratch.rename(self._unused_run_folder(label, time.time()))
                self._copy_to_top(run)
                for path in self._own_files(supersedes, [*run.paths.values(), *spare]) if supersedes else ():
                    self._keep(path)
                    path.unlink()

    def remove(self, pattern: str, but: Iterable[Path] = ()) -> None:
        """Delete trynext's own earlier files that match, so that none is taken for part of this run."""
        for path in self._own_files(pattern, but):
            path.unlink(missing_ok=True)

    def _own_files(self, pattern: str, but: Iterable[Path]) -> list[Path]:
        spared = {path.resolve() for path in but}
        return [path for path in self.path.glob(pattern) if path.resolve() not in spared and self._owns(path)]

    def _copy_to_top(self, run: OutputRun) -> None:
        """All copies are made before any file is replaced, so that a full disk cannot leave parts of two runs."""
        with ExitStack() as stack:
            copies = {}
            for name in run.paths:
                path = run.paths[name] = self.place(name)
                if path.exists():
                    run.replaced[path] = self._keep(path)
                copies[path] = shutil.copyfile(run.folder / name, stack.enter_context(_scratch(path)))
            self._install(copies)

    def _keep(self, path: Path) -> Path:
        """A copy of the file in a run's folder. One is made if there is none, as after `RUNS` was deleted."""
        for folder in sorted(self.path.glob(f"{RUNS}/*"), reverse=True):
            if os.access(copy := folder / path.name, os.R_OK) and filecmp.cmp(copy, path, shallow=False):
                return copy
        folder = self._unused_run_folder("earlier", path.stat().st_mtime, for_file=path.name)
        folder.mkdir(exist_ok=True)
        with atomic(folder / path.name) as scratch:
            shutil.copy2(path, scratch)
        return folder / path.name

    def _unused_run_folder(self, label: str, moment: float, for_file: str = "") -> Path:
        wanted = self.path / RUNS / f"{time.strftime('%Y-%m-%d_%H%M%S', time.localtime(moment))}_{label}"
        return next(folder for folder in _numbered(wanted) if not os.path.lexists(folder / for_file))

    def _install(self, scratches: Mapping[Path, Path]) -> None:
        """List the files as trynext's own, and move each from its scratch path to its place."""
        files = self._files() | {path.name: _digest(scratch) for path, scratch in scratches.items()}
        with atomic(self.path / MANIFEST) as manifest:
            manifest.write_text(json.dumps({"version": MANIFEST_VERSION, "files": files}), encoding="utf-8")
        for path, scratch in scratches.items():
            scratch.replace(path)

    def _create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _unwritable(self.path, error) from error

    def _owns(self, path: Path) -> bool:
        digest = self._files().get(path.name)
        return digest is not None and path.is_file() and not path.is_symlink() and digest == _digest(path)

    def _files(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.path / MANIFEST).read_text(encoding="utf-8"))["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A lock between processes, released if its holder dies. SQLite is the standard library's only portable one."""
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)) as lock:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        raise InputError(f"Cannot lock {path}: {error}. Choose another output folder.") from error


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}. Make room there, or choose another place.")
