"""Learning from more rows than memory holds, a batch at a time."""

from trynext.tasks.stream.progress import Progress
from trynext.tasks.stream.run import stream

__all__ = ["Progress", "stream"]
