"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Protocol

from trynext.display.escape import writable

if TYPE_CHECKING:
    from rich.console import Console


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


@cache
def _console() -> "Console":
    """Bars can only be stacked when they share a console."""
    from rich.console import Console

    return Console(stderr=True)
