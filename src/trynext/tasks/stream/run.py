"""`trynext.stream`: read, score, learn, and report, one step after another."""

from collections.abc import Generator, Hashable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError
from trynext.io.options import ReadOptions
from trynext.io.table import LoadedTable
from trynext.problem.options import Task, seed_of
from trynext.tasks.stream.checkpoint import Checkpoint, SavedState, SourcePosition, opening_of
from trynext.tasks.stream.intake import Intake
from trynext.tasks.stream.progress import Progress
from trynext.tasks.stream.reporter import Reporter
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.settings import Settings
from trynext.tasks.stream.sources import chunks_of, is_whole
from trynext.tasks.stream.spool import GROUP_BYTES, Epoch, Spool
from trynext.tasks.stream.state import MIN_STEP, State
from trynext.tasks.stream.window import DEFAULT_ROWS
from trynext.tasks.timing import ordering_time


@with_shared_parameters
def stream(
    source: Any,
    target: Hashable,
    model: Any = None,
    scoring: Any = None,
    *,
    task: Task | None = None,
    positive: Any = None,
    drop: Iterable[Hashable] = (),
    learning_rate: float | None = None,
    batch_size: int | None = None,
    passes: int = 1,
    shuffle: bool | None = None,
    window: int | None = None,
    checkpoint: str | Path | None = None,
    checkpoint_seconds: float = 10.0,
    reading: ReadOptions = ReadOptions(),
    random_state: Any = 0,
) -> Generator[Progress, None, None]:
    """Learn from more rows than memory holds, a batch at a time. Each batch is scored before it is learned from.

    Parameters
    ----------
    source : path, open file, frame or iterator of frames
        The rows, with their target. "-" reads standard input.
    target : column name
        What to predict.
    model : estimator or str, optional
        Any estimator with `partial_fit`, or a name such as "network". By default, a linear model by gradient descent.
    task : {"classification", "regression"}, optional
        By default the model or else the first rows decide.
    drop : list of column names, optional
        Columns to leave out.
    learning_rate : float, optional
        For gradient descent. By default several rates learn side by side, and the best one is used.
    batch_size : int, optional
        The rows in each update. By default batches grow as more rows are seen.
    passes : int, default 1
        How many times to learn from each row. With several, some rows are held back for the final score.
    shuffle : bool, optional
        Mix the rows, through a temporary file. By default they are mixed if there are several passes, or if a file is
        sorted by its target, unless they are in order of a date.
    window : int, optional
        How many of the latest rows are scored. By default the latest half, up to 5,000.
    checkpoint : path, optional
        A file in which to save the state. The same call then goes on from where it was stopped.
    checkpoint_seconds : float, default 10
        The least time between two saves.
    reading : ReadOptions, optional
        How to read a file, such as its delimiter and encoding. By default these are detected.
    random_state : int, default 0
        The seed of the shuffling and of the estimator.

    Yields
    ------
    Progress
        A record every few thousand rows, with the score, a verdict and the model so far.

    Examples
    --------
    >>> import numpy as np, pandas as pd, trynext
    >>> rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000)}).eval("y = 3 * x + 1")
    >>> *_, last = trynext.stream(rows, "y")
    >>> last.rows, round(last.score, 1)
    (2000, 1.0)
    """
    random_state = seed_of(random_state)
    dropped = (drop,) if isinstance(drop, str) else tuple(drop)
    settings = Settings(
        target, model, task, dropped, learning_rate, batch_size, passes, shuffle, window, random_state
    ).checked()
    saver = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_seconds, settings)
    return _StreamRun(source, reading, settings, saver).records(scoring, positive)


class _StreamRun:
    def __init__(self, source: Any, reading: ReadOptions, settings: Settings, saver: Checkpoint | None) -> None:
        self.settings, self.saver, self.whole = settings, saver, is_whole(source)
        self.saved = saver.load() if saver else None
        # A resumed pipe reuses the saved layout, since it may have too few rows left to detect one. A file is read from
        # its start, which gives the same layout again.
        like = self.saved.state.intake.layout if self.saved and not self.whole else None
        self.chunks = chunks_of(source, reading, like)

    def records(self, scoring: Any, positive: Any) -> Generator[Progress, None, None]:
        state, place, first = self._start(opening := next(self.chunks))
        reporter, reported = Reporter(scoring, positive, opening, state.intake.labels.name, state.monitor.rows), None
        for rows, epoch in self._unlearned(self._passes(state, first), place):
            state.begin(rows, epoch)
            done = 0
            while done < len(rows):
                drift = state.step(rows[done : (done := done + state.step_rows())])
                if state.monitor.history:
                    yield (reported := reporter.record(state, drift))
                if state.diverged:
                    return
            if self.saver:
                place.add(rows)
                self.saver.save(state, place)
        self._check_end(state)
        reporter.check_end(state)
        if self.saver:
            self.saver.save(state, place, last=True)
        if reported is None or reported.account != state.intake.account:
            yield reporter.record(state, False)

    def _start(self, chunk: LoadedTable) -> tuple[State, SourcePosition, EncodedRows]:
        if self.saver and self.saved:
            return self._resume(chunk, self.saver, self.saved)
        intake = Intake.of(chunk, self.settings)
        first, shuffle = intake.take(chunk), self.settings.shuffle
        if shuffle is None:
            wanted = self.settings.passes > 1 or (self.whole and (intake.order.sorted or intake.order.constant))
            # Shuffling rows that are in order of time would let the model learn from the future.
            shuffle = wanted and ordering_time(chunk.frame, intake.labels.name) is None
        return State.of(intake, first, self.settings, shuffle), SourcePosition(opening=opening_of(first)), first

    def _resume(
        self, chunk: LoadedTable, saver: Checkpoint, saved: SavedState
    ) -> tuple[State, SourcePosition, EncodedRows]:
        state, intake = saved.state, saved.state.intake.rewound()
        first = intake.take(chunk)
        opening = opening_of(first)
        if all(now == then for now, then in zip(opening, saved.place.opening, strict=False)):
            state.intake = intake
            return state, saved.place, first
        if self.whole or state.shuffled or self.settings.passes > 1:
            raise saver.refusal(
                f"was made from other rows than those of {chunk.name}", "To learn new rows too, pipe them in."
            )
        return state, SourcePosition(opening=opening), state.intake.take(chunk)

    def _passes(self, state: State, first: EncodedRows) -> Iterator[tuple[EncodedRows, Epoch]]:
        chunks, passes = filter(len, chain([first], map(state.intake.take, self.chunks))), self.settings.passes
        if not state.shuffled and passes == 1:
            yield from ((rows, Epoch()) for rows in chunks)
            return
        with SpooledTemporaryFile(GROUP_BYTES) as file:
            spool = Spool(file, state.shuffled, self.settings.random_state)
            for rows in chunks:
                spool.add(rows)
            if spool.rows > MIN_STEP:
                dated = self.settings.shuffle is None and not state.shuffled
                yield from spool.passes(passes, (self.settings.window or DEFAULT_ROWS) * (passes > 1), latest=dated)

    def _unlearned(
        self, chunks: Iterator[tuple[EncodedRows, Epoch]], place: SourcePosition
    ) -> Iterator[tuple[EncodedRows, Epoch]]:
        """Skip the rows that the checkpoint has learned, checking by their digest that they have not changed."""
        wanted, passed = SourcePosition(place.rows, place.digest), SourcePosition()
        while self.saver and passed.rows < wanted.rows:
            rows, epoch = next(chunks, (None, Epoch()))
            left = wanted.rows - passed.rows
            if rows is not None:
                passed.add(rows[:left])
            if rows is None or (passed.rows == wanted.rows and passed != wanted):
                raise self.saver.refusal(f"has learned {wanted.rows:,} rows, and the source no longer starts with them")
            if len(rows) > left:
                yield rows[left:], epoch
        yield from chunks

    def _check_end(self, state: State) -> None:
        intake = state.intake
        if not state.monitor.history:
            raise InputError(
                f'{intake.account.name} has too few rows with a usable "{intake.labels.name}" to learn from: it takes '
                f"over {MIN_STEP}. {' '.join(intake.account.warnings()) or 'Add rows.'}"
            )
        if intake.order.constant:
            raise InputError(f'The target "{intake.labels.name}" has only one value. Choose a target that varies.')
