"""A least-recently-used cache of JSON values and numeric arrays, in one SQLite file. It holds no code."""

import json
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trynext.errors import InputError
from trynext.store.database import OtherSchema, connect, pragma, writing

FILE = "cache.sqlite"
VERSION = 1
MEGABYTES = 500
MEGABYTES_VARIABLE = "TRYNEXT_CACHE_MB"

# The time of last use has its own table, since changing a row rewrites all of it.
_SCHEMA = (
    "CREATE TABLE entries (key TEXT PRIMARY KEY, checksum INTEGER, header TEXT, numbers BLOB)",
    "CREATE TABLE uses (key TEXT PRIMARY KEY, used REAL) WITHOUT ROWID",
    "CREATE INDEX by_use ON uses (used)",
)
# Unsynchronized writes survive a killed process. A power cut can corrupt them, which the checksums detect.
_SETTINGS = ("synchronous = OFF", "auto_vacuum = FULL")


class Entry(NamedTuple):
    facts: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]


class Cache:
    """A cache that cannot be used says so once and stays empty: it is never the reason for a run to fail."""

    def __init__(self, folder: Path) -> None:
        self._path, self._most_bytes = folder / FILE, _most_bytes()
        self._connection: sqlite3.Connection | None = None
        with self._disabled_on_error():
            self._connection = connect(self._path, VERSION, _SCHEMA, _SETTINGS)

    def get(self, keys: Sequence[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        if self._connection and keys:
            with self._disabled_on_error(), writing(self._connection):
                for key in keys:
                    query = "SELECT checksum, CAST(header AS BLOB), numbers FROM entries WHERE key = ?"
                    for checksum, header, numbers in self._connection.execute(query, [key]).fetchall():
                        if checksum == _checksum(key, header, numbers):
                            found[key] = _decoded(header, numbers)
                self._touch(self._connection, list(found))
        return found

    def put(self, entries: Mapping[str, Entry]) -> None:
        if self._connection:
            encoded = {key: _encoded(entry) for key, entry in entries.items()}
            rows = [(key, _checksum(key, text.encode(), data), text, data) for key, (text, data) in encoded.items()]
            with self._disabled_on_error(), writing(self._connection):
                self._connection.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
                self._touch(self._connection, list(entries))

    def _touch(self, connection: sqlite3.Connection, keys: Sequence[str]) -> None:
        """Mark these as just used, and drop the least recently used entries until the file is within its limit."""
        connection.executemany("REPLACE INTO uses VALUES (?, ?)", [(key, time.time()) for key in keys])
        most_pages = self._most_bytes / pragma(connection, "page_size")
        while pragma(connection, "page_count") - pragma(connection, "freelist_count") > most_pages:
            if not (oldest := connection.execute("SELECT key FROM uses ORDER BY used LIMIT 1").fetchall()):
                break
            for table in ("entries", "uses"):
                connection.execute(f"DELETE FROM {table} WHERE key = ?", oldest[0])

    @contextmanager
    def _disabled_on_error(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.close()
            damaged = getattr(error, "sqlite_errorname", "") == "SQLITE_CORRUPT"
            if damaged:
                with suppress(OSError):
                    self._path.unlink()
            way_out = " Delete it to start anew." if isinstance(error, OtherSchema) or self._path.is_file() else ""
            logging.getLogger(__name__).warning("Going on without the cache %s: %s.%s", self._path, error, way_out)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _most_bytes() -> float:
    given = os.environ.get(MEGABYTES_VARIABLE) or MEGABYTES
    with suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e6
    raise InputError(f'{MEGABYTES_VARIABLE} is "{given}". Set it to a number of megabytes, such as {MEGABYTES}.')


def _checksum(key: str, header: bytes, numbers: bytes) -> int:
    return zlib.crc32(numbers, zlib.crc32(key.encode() + header))


def _encoded(entry: Entry) -> tuple[str, bytes]:
    """A JSON header and the arrays' bytes. C or Fortran order is kept, since it affects the rounding of sums."""
    layouts, pieces = {}, []
    for name, array in entry.arrays.items():
        stored = array
        if array.dtype.kind == "i" and array.size and array.min() >= 0:
            stored = array.astype(np.min_scalar_type(array.max()))
        order: Any = "F" if array.flags.f_contiguous else "C"
        layouts[name] = array.dtype.str, stored.dtype.str, array.shape, order
        pieces.append(stored.tobytes(order))
    return json.dumps({"facts": entry.facts, "arrays": layouts}), b"".join(pieces)


def _decoded(header: bytes, numbers: bytes) -> Entry:
    described, arrays, offset = json.loads(header), {}, 0
    for name, (dtype, stored_as, shape, order) in described["arrays"].items():
        stored = np.frombuffer(numbers, stored_as, prod(shape), offset)
        arrays[name] = stored.reshape(shape, order=order).astype(dtype)
        offset += stored.nbytes
    return Entry(described["facts"], arrays)
