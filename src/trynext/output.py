"""Writes files whole or not at all, and never over a file that trynext did not write."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trynext.errors import InputError

MANIFEST = ".trynext-files.json"
MANIFEST_VERSION = 1


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    with _scratch(path) as scratch:
        yield scratch
        scratch.replace(path)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """A hidden file with the same ending. `path` may be one itself, and an error names the file that it stands for."""
    prefix = f".{os.getpid()}.part."
    scratch = path.parent / (prefix + path.name)
    try:
        yield scratch
    except OSError as error:
        raise _unwritable(path.parent / path.name.removeprefix(prefix), error) from error
    finally:
        if scratch.exists():
            scratch.unlink()


class Folder:
    """An output folder. It lists the digest of each file it writes, which tells its own files from the user's.

    A file that the user has edited since is theirs, so the new one gets a numbered name beside it.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def check(self) -> None:
        """Fail now, before any long work, if nothing can be written here."""
        existing = next(folder for folder in (self.path.absolute(), *self.path.absolute().parents) if folder.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, not a folder. Choose another folder with --out.")
        if not os.access(existing, os.W_OK):
            raise InputError(f"{existing} is read-only. Choose another folder with --out.")

    def place(self, name: str) -> Path:
        """Where `name` would be written: under that name unless a file of the user's has it."""
        wanted, number = self.path / name, 1
        path = wanted
        while os.path.lexists(path) and not self._owns(path):
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        return path

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a scratch path to write to. It becomes `place(name)` when the block finishes."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _unwritable(self.path, error) from error
        with _scratch(self.path / name) as scratch:
            yield scratch
            # The place is chosen last, since the user may have saved a file there in the meantime.
            path = self.place(name)
            files = self._files() | {path.name: _digest(scratch)}
            with atomic(self.path / MANIFEST) as manifest:
                manifest.write_text(json.dumps({"version": MANIFEST_VERSION, "files": files}), encoding="utf-8")
            scratch.replace(path)

    def write_text(self, name: str, text: str) -> Path:
        with self.writing(name) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return self.place(name)

    def remove(self, pattern: str, but: Iterable[Path] = ()) -> None:
        """Delete trynext's own earlier files that match, so that none is taken for part of this run."""
        spared = {path.resolve() for path in but}
        for path in self.path.glob(pattern):
            if path.resolve() not in spared and self._owns(path):
                path.unlink(missing_ok=True)

    def _owns(self, path: Path) -> bool:
        digest = self._files().get(path.name)
        return digest is not None and path.is_file() and not path.is_symlink() and digest == _digest(path)

    def _files(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.path / MANIFEST).read_text(encoding="utf-8"))["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}. Make room there, or choose another place.")
