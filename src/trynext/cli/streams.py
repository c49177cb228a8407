"""Keeps standard output for a command's result. Whatever else is printed, as by a model, goes to standard error."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TextIO, cast

_results: ContextVar[TextIO] = ContextVar("results")


def reserve_stdout() -> None:
    """Give `sys.stdout` a file descriptor of its own, and point descriptor 1 at standard error, for good.

    Compiled libraries and child processes write to descriptor 1, and some only when the process ends.
    """
    if sys.stdout and sys.stderr:
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors, closefd=False)
        os.dup2(2, 1)


@contextmanager
def printing_diverted() -> Iterator[None]:
    """Inside, `print` writes to standard error, and only `results()` reaches standard output."""
    token = _results.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.reset(token)


def results() -> TextIO:
    """The command's standard output."""
    return _results.get(sys.stdout)


def table_stream() -> TextIO:
    """Standard output for a table. A pipe or a file gets UTF-8 whatever the locale, so that no value is changed."""
    stream = results()
    if stream.isatty():
        return cast(TextIO, _Terminal(stream))
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="")
    return stream


class _Terminal:
    """Spells out control characters, and characters that the terminal's encoding lacks."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        from trynext.display.escape import writable

        return self._stream.write(writable(text, self._stream.encoding))

    def flush(self) -> None:
        self._stream.flush()
