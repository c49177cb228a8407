"""Progress on standard error: a bar, and lines that say what is known so far."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Protocol

from trynext.display.escape import printable, writable

if TYPE_CHECKING:
    from rich.console import Console


_lines: ContextVar[tuple[list[str], Callable[[list[str]], object]] | None] = ContextVar("lines", default=None)


class Advance(Protocol):
    def __call__(self, steps: float = 1, /) -> None: ...


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Advance]:
    """Yield a function that counts finished steps, from any thread. Without a `total` the bar only counts.

    The bar is drawn only on a terminal, and leaves nothing behind. One bar may be opened inside another.
    """
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda steps=1: None
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = _console()
    counted = "{task.completed:,.0f}" + ("" if total is None else "/{task.total:,.0f}")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn(counted), TimeElapsedColumn()
    # Standard output is left alone: it may be a pipe that expects JSON and nothing else.
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task(writable(title, console.encoding), total=total)
        yield lambda steps=1: bar.advance(task, steps)


@contextmanager
def announcing(always: bool = False) -> Iterator[None]:
    """Inside, `announce` writes to a terminal or a notebook, and with `always` also to a pipe or a log."""
    if _lines.get():
        yield
        return
    notebook = None
    if "ipykernel" in sys.modules and _console().is_jupyter:
        from IPython.display import display

        notebook = display({}, raw=True, display_id=True)

    def show(lines: list[str]) -> None:
        if notebook:
            notebook.update({"text/plain": printable("\n".join(lines))}, raw=True)
        elif sys.stderr and (always or sys.stderr.isatty()):
            # The result must not be lost to a reader that has gone, or to a signal that came during another write.
            with suppress(OSError, RuntimeError):
                print(writable(lines[-1], sys.stderr.encoding), file=sys.stderr, flush=True)

    token = _lines.set(([], show))
    try:
        yield
    finally:
        _lines.reset(token)
    # In a notebook, the result takes the place of the lines.
    if notebook:
        notebook.update({}, raw=True)


def announce(line: str) -> None:
    """Say something that is known before the result is, unless it was the last thing said."""
    if opened := _lines.get():
        lines, show = opened
        if line not in lines[-1:]:
            lines.append(line)
            show(lines)


@cache
def _console() -> "Console":
    """Bars can only be stacked when they share a console."""
    from rich.console import Console

    return Console(stderr=True)
