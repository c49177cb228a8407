"""Shows a stream's progress on standard error: a live view in a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Iterable

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from trynext.display.escape import writable
from trynext.display.words import count, number
from trynext.errors import InputError
from trynext.tasks.stream import Progress

REDRAWS_A_SECOND, LOG_SECONDS = 4, 10.0
# The report names the rest.
MOST_MALFORMED_SAID = 10
CURVE_WIDTH = 50
_BARS = "▁▂▃▄▅▆▇█"


def follow(records: Iterable[Progress]) -> tuple[Progress, BaseException | None]:
    """The last record, and the Ctrl-C or the bad input that cut the stream short, which must not lose the model."""
    console = Console(stderr=True, highlight=False, soft_wrap=True)
    last: Progress | None = None
    logged, said = time.monotonic(), 0

    def text(words: str) -> Text:
        return Text(writable(words, console.encoding))

    # Drawn from rich's own thread, so that the view catches up when a pipe falls silent.
    live = Live(
        console=console,
        get_renderable=lambda: text(view(last) if last else "Reading the rows"),
        refresh_per_second=REDRAWS_A_SECOND,
        transient=True,
        redirect_stdout=False,
    )
    try:
        if sys.stderr.isatty():
            live.start()
        for last in records:
            for row in last.account.malformed_lines[said:MOST_MALFORMED_SAID]:
                console.print(text(f"Line {row.line:,} {row.reason}, and is left out."))
            said = last.malformed
            if last.drift:
                console.print(text(last.changes[-1].summary))
            if not live.is_started and time.monotonic() > logged + LOG_SECONDS:
                console.print(text(f"{_status(last)} · {last.verdict}"))
                logged = time.monotonic()
    except (KeyboardInterrupt, InputError) as stop:
        if last is None or last.verdict == "sorted":
            raise
        return last, stop
    finally:
        live.stop()
    assert last is not None
    return last, None


def view(record: Progress) -> str:
    rows, costs = np.array(record.points).T[:2]
    heights = np.log(np.maximum(np.interp(np.linspace(0, rows[-1], CURVE_WIDTH + 1)[1:], rows, costs), 1e-12))
    levels = np.interp(heights, (heights.min(), max(heights.max(), heights.min() + 0.5)), (0, len(_BARS) - 1))
    curve = "".join(_BARS[round(level)] for level in levels)
    return f"{_status(record)}\n{curve}\n{record.verdict.replace('_', ' ').capitalize()}. {record.advice}"


def _status(record: Progress) -> str:
    parts = [count(record.rows, "row"), f"{record.cost_name} {number(record.cost)}"]
    if record.metric and np.isfinite(record.score):
        parts.append(f"{record.metric.plain_label} {record.metric.text(record.score)}")
    return " · ".join(parts + [f"pass {record.passes}"] * (record.passes > 1))
