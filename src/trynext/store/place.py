"""Where a project keeps its experiment log and its cache of fits."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trynext.display.words import count
from trynext.errors import InputError

FOLDER = ".trynext"
FOLDER_VARIABLE = "TRYNEXT_STORE"


@dataclass
class Store:
    """How one call uses the folder.

    A command sets `data` and `model` to what the user typed. The run sets `reused`, the number of fits taken from the
    cache, and `doubt`, the reason why some fits could not be cached.
    """

    folder: Path
    cache: bool = True
    data: str | None = None
    model: str | None = None
    reused: int = 0
    doubt: str | None = None

    def logged(self, number: int | None) -> None:
        """Tell the user of a command which number the run got."""
        if number is not None and self.data is not None:
            reused = f" Taken from the cache: {count(self.reused, 'fit')}." if self.reused else ""
            doubt = f" Your model is not cached, because it {self.doubt}." if self.doubt else ""
            print(f"Logged as run {number}.{reused}{doubt}", file=sys.stderr)


def folder_of(store: bool | str | os.PathLike[str] | None = None) -> Path:
    """The folder named, or else the project's."""
    named = None if isinstance(store, bool) else store
    return Path(named or os.environ.get(FOLDER_VARIABLE) or FOLDER).expanduser().absolute()


def store_of(store: Any, note: str | None) -> Store | None:
    """What the keywords `store` and `note` ask for. A note alone is a request to be logged."""
    if not isinstance(store, Store | bool | str | os.PathLike | None):
        raise InputError(f"store must be True or the path of a folder, not {type(store).__name__}.")
    if store is False or (store is None and note is None):
        return None
    return store if isinstance(store, Store) else Store(folder_of(store))
