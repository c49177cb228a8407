"""Opens a path, a stream or standard input, unpacks it, and tells its format from its first bytes."""

import bz2
import gzip
import io
import lzma
import os
import select
import sys
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

from trynext.errors import InputError, did_you_mean
from trynext.io import limits

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

# How long rows from a pipe are gathered before they are handed on. The first ones decide how every column is read.
FIRST_WAIT_SECONDS = 1.0
WAIT_SECONDS = 0.05

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_DECOMPRESSORS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


@dataclass(frozen=True)
class Opened:
    """An open file. `stream` gives the decompressed bytes of `raw`, and `size` is None for a pipe."""

    name: str
    format: Literal["text", "excel", "opendocument", "parquet"]
    stream: Any
    raw: Any
    size: int | None

    def share_read(self) -> float | None:
        return min(1.0, self.raw.tell() / self.size) if self.size else None

    def blocks(self, size: int, follow: bool) -> Iterator[tuple[bytes, bool]]:
        """Blocks of `size` bytes, and whether each is the last. With `follow`, a slow pipe gives shorter blocks."""
        live, wait, last = follow and self.size is None and self.stream is self.raw, FIRST_WAIT_SECONDS, False
        while not last:
            block, last = (
                _arrived(self.stream, size, wait) if live else (self.stream.read(size), not self.stream.peek(1))
            )
            yield block, last
            wait = WAIT_SECONDS


@contextmanager
def opened(source: Source) -> Iterator[Opened]:
    name = _name(source)
    try:
        with ExitStack() as stack:
            yield _unpacked(name, _binary(source, stack), stack)
    except MemoryError:
        raise limits.out_of_memory(name) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {name}: {cause}. Check that the file is whole and yours to read.") from error


def _name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fspath(source) == "-" else Path(source).name or os.fspath(source)
    if not hasattr(source, "read"):
        raise InputError(f"Cannot read a table from a {type(source).__name__}. Give a path or an open file.")
    return Path(name).name if isinstance(name := getattr(source, "name", None), str) else "the input"


def _binary(source: Any, stack: ExitStack) -> Any:
    if isinstance(source, str | os.PathLike):
        if os.fspath(source).startswith(("http://", "https://", "s3://", "gs://")):
            raise InputError(f"{source} is an address, and trynext reads no network. Download it, or pipe it to -.")
        if os.fspath(source) != "-":
            return stack.enter_context(_existing(Path(source).expanduser()).open("rb"))
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        source = sys.stdin
    stream = getattr(source, "buffer", source)
    if hasattr(stream, "peek"):
        return stream
    content = stream.read()
    return io.BufferedReader(io.BytesIO(content.encode() if isinstance(content, str) else content))


def _existing(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.exists():
        beside = [each.name for each in path.parent.glob("[!.]*.*")]
        raise InputError(f"There is no file {path}. {did_you_mean(path.name, beside) if beside else 'Check the path.'}")
    return path


def _unpacked(name: str, raw: Any, stack: ExitStack) -> Opened:
    stream, start = raw, raw.peek(8)
    for magic, unpack in _DECOMPRESSORS.items():
        if start.startswith(magic):
            stream = stack.enter_context(unpack(raw))
    start = stream.peek(8)
    if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:100]:
        raise InputError(f"{name} is a tar archive. Unpack it and name one file.")
    if start.startswith((_ZIP, _OLD_EXCEL, _PARQUET)) and (stream is not raw or not raw.seekable()):
        # These formats keep their index at the end, so they need a stream that can seek.
        content = stream.read(limits.MAX_UNPACKED_BYTES + 1)
        limits.check_unpacked(name, len(content))
        stream = raw = io.BufferedReader(io.BytesIO(content))
    size = _size(raw)
    if start.startswith(_ZIP):
        return _zipped(name, raw, size, stack)
    if start.startswith((_OLD_EXCEL, _PARQUET)):
        return Opened(name, "parquet" if start.startswith(_PARQUET) else "excel", stream, raw, size)
    return Opened(name, "text", stream, raw, size)


def _zipped(name: str, raw: Any, size: int | None, stack: ExitStack) -> Opened:
    archive = stack.enter_context(zipfile.ZipFile(raw))
    if {"[Content_Types].xml", "content.xml"}.intersection(archive.namelist()):
        limits.check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        raw.seek(0)
        return Opened(name, "opendocument" if "content.xml" in archive.namelist() else "excel", raw, raw, size)
    members = [
        each for each in archive.infolist() if not each.is_dir() and not Path(each.filename).name.startswith(".")
    ]
    if len(members) != 1 or members[0].flag_bits & 1:
        raise InputError(f"{name} is an archive of several files, or has a password. Unpack it and name one file.")
    return Opened(name, "text", stack.enter_context(archive.open(members[0])), raw, size)


def _size(raw: Any) -> int | None:
    if not raw.seekable():
        return None
    here, size = raw.tell(), raw.seek(0, os.SEEK_END)
    raw.seek(here)
    return size


def _arrived(pipe: Any, size: int, wait: float) -> tuple[bytes, bool]:
    block = bytearray(more := pipe.read1(size))
    deadline = time.monotonic() + wait
    # On Windows, `select` works only on sockets.
    while more and len(block) < size and os.name != "nt" and (left := deadline - time.monotonic()) > 0:
        if not select.select([pipe], [], [], left)[0]:
            break
        block += (more := pipe.read1(size - len(block)))
    return bytes(block), not more
