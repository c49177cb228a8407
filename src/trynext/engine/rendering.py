"""Makes a report in a worker that loaded matplotlib while it was idle, which saves a third of a second."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from trynext.display.blocks import Page
from trynext.display.charts import Chart, Line
from trynext.engine.backends import workers


def rendered(page: Page) -> str:
    """The page as a whole HTML file. It is made in this process if no such worker is idle, or that one fails."""
    with suppress(workers.Unsendable, workers.WorkerLost), workers.idle_drawer() as worker:
        if worker:
            from trynext.engine.backends.serialization import pickled

            return pickle.loads(worker.call(pickled(partial(_document, page))))
    return _document(page)


def _document(page: Page) -> str:
    from trynext.display.html import document

    return document(page)


# What a first report waits for, in pieces of at most a tenth of a second, since a fit may have to wait for one.
PREPARATIONS: tuple[Callable[[], object], ...] = (
    *(partial(import_module, f"matplotlib{name}") for name in ("", ".text", ".axes")),
    partial(import_module, "trynext.display.svg"),
    partial(_document, Page("", "", [])),
    partial(_document, Page("", "", [Chart("", "", [Line([0, 1], [0, 1])])])),
)
