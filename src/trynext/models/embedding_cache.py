"""The vectors that this process has already, so that each distinct text or image is encoded once.

A `VectorTable` is consulted for as long as anything holds it. A problem holds those of its rows, so they travel with it
to worker processes and to Dask, where no network is then loaded.
"""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from trynext.display.progress import progress
from trynext.models.embedding_networks import Network, NetworkVersion

_BATCH = 32
_tables: "WeakValueDictionary[int, VectorTable]" = WeakValueDictionary()
# The members of a blend ask for the same rows in turn, so the latest table is held here.
_latest: list["VectorTable"] = []


@dataclass(eq=False)
class VectorTable:
    """`places` gives the row of `vectors` for each key. `seconds` is what encoding one item took."""

    checkpoint: NetworkVersion
    places: dict[bytes, int]
    vectors: np.ndarray
    seconds: float

    def __post_init__(self) -> None:
        _tables[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return VectorTable, (self.checkpoint, self.places, self.vectors, self.seconds)


def tables_of(checkpoint: NetworkVersion) -> list[VectorTable]:
    return [table for reference in _tables.valuerefs() if (table := reference()) and table.checkpoint == checkpoint]


def vectors_of(
    items: Sequence[str], checkpoint: NetworkVersion, images: bool, network: Callable[[], Network]
) -> tuple[list[np.ndarray], list[VectorTable]]:
    """Each item's vector, and the tables that they are in. `network` is called only if some item is new."""
    keys = [_key(item, images) for item in items]
    new, found, used = dict(zip(keys, items, strict=True)), {}, []

    def take_from(table: VectorTable) -> None:
        if known := [key for key in new if key in table.places]:
            used.append(table)
        for key in known:
            found[key] = table.vectors[table.places[key]]
            del new[key]

    for table in tables_of(checkpoint):
        take_from(table)
    if new:
        table = _encoded(new, checkpoint, network(), "images" if images else "texts")
        _latest[:] = [table]
        take_from(table)
    return [found[key] for key in keys], used


def _encoded(items: dict[bytes, str], checkpoint: NetworkVersion, network: Network, noun: str) -> VectorTable:
    # A batch is padded to its longest text, so texts of similar length go together.
    keys, batches = sorted(items, key=lambda key: -len(items[key])), []
    began = time.perf_counter()
    with progress(f"Encoding {noun}", len(keys)) as advance:
        for start in range(0, len(keys), _BATCH):
            batches.append(network([items[key] for key in keys[start : start + _BATCH]]))
            advance(len(batches[-1]))
    seconds = (time.perf_counter() - began) / len(keys)
    return VectorTable(checkpoint, {key: place for place, key in enumerate(keys)}, np.vstack(batches), seconds)


def _key(item: str, image: bool) -> bytes:
    """An image is known by its file, so that one that is replaced is encoded again."""
    known_by: tuple[Any, ...] = item, image
    # A file that is not there is reported when it is read.
    with suppress(OSError):
        if image:
            status = Path(item).stat()
            known_by += status.st_ino, status.st_mtime_ns, status.st_size
    return hashlib.blake2b(ascii(known_by).encode(), digest_size=16).digest()


@contextmanager
def encoding_afresh() -> Iterator[None]:
    """Hide what is known, to time a prediction as it will be for a new row."""
    global _tables
    known, _tables = _tables, WeakValueDictionary()
    try:
        yield
    finally:
        _tables = known
