"""Keeps output from a stream while it may still be refused, since what a pipe has been given cannot be taken back."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, TextIO, cast

# More than this many characters wait on disk.
HELD_IN_MEMORY = 2**25


@contextmanager
def held_back(stream: TextIO, until: Callable[[], bool]) -> Iterator[TextIO]:
    """A stream whose text reaches `stream` at a flush where `until()` holds, or at the end if nothing was raised."""
    with SpooledTemporaryFile(HELD_IN_MEMORY, "w+", encoding="utf-8", newline="") as spool:
        held = _Held(stream, spool, until)
        yield cast(TextIO, held)
        held.release()


class _Held:
    def __init__(self, stream: TextIO, spool: IO[str], until: Callable[[], bool]) -> None:
        self._stream, self._spool, self._until, self._released = stream, spool, until, False

    def write(self, text: str) -> int:
        return (self._stream if self._released else self._spool).write(text)

    def flush(self) -> None:
        if self._released or self._until():
            self.release()

    def release(self) -> None:
        if not self._released:
            self._released = True
            self._spool.seek(0)
            shutil.copyfileobj(self._spool, self._stream)
        self._stream.flush()
