"""`trynext.stream`: read, score, learn, and report, one step after another."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from trynext.errors import InputError
from trynext.io.options import ReadOptions
from trynext.io.table import LoadedTable
from trynext.problem.options import Task
from trynext.problem.seed import seed_of
from trynext.tasks.stream.checkpoint import Checkpoint, Kept, Place, opening_of
from trynext.tasks.stream.intake import Intake
from trynext.tasks.stream.progress import Progress
from trynext.tasks.stream.reporter import Reporter
from trynext.tasks.stream.rows import Rows
from trynext.tasks.stream.settings import Settings
from trynext.tasks.stream.sources import chunks_of, is_whole
from trynext.tasks.stream.spool import GROUP_BYTES, Spool, Turn
from trynext.tasks.stream.state import MIN_STEP, State
from trynext.tasks.stream.window import DEFAULT_ROWS
from trynext.tasks.timing import ordering_time


def stream(
    source: Any,
    target: Any,
    model: Any = None,
    scoring: Any = None,
    *,
    task: Task | None = None,
    positive: Any = None,
    drop: Iterable[Any] = (),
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
    """Learn from a file, a pipe ("-") or an iterator of frames, and yield a record every few thousand rows.

    Each batch is scored before it is learned from. `model` is None for gradient descent, whose `learning_rate` is by
    default chosen by a race, or any estimator with `partial_fit`. Rows are shuffled by default if there are several
    `passes`, or if a file is sorted by its target, unless they are in order of a date. With a `checkpoint`, the same
    call goes on where it was stopped.
    """
    random_state = seed_of(random_state)
    dropped = (drop,) if isinstance(drop, str) else tuple(drop)
    settings = Settings(
        target, model, task, dropped, learning_rate, batch_size, passes, shuffle, window, random_state
    ).checked()
    saver = None if checkpoint is None else Checkpoint(checkpoint, checkpoint_seconds, settings)
    return _Run(source, reading, settings, saver).records(scoring, positive)


class _Run:
    def __init__(self, source: Any, reading: ReadOptions, settings: Settings, saver: Checkpoint | None) -> None:
        self.settings, self.saver, self.whole = settings, saver, is_whole(source)
        self.kept = saver.load() if saver else None
        # A file is read as it was the first time. A pipe that goes on may have too few rows to say how.
        like = self.kept.state.intake.layout if self.kept and not self.whole else None
        self.chunks = chunks_of(source, reading, like)

    def records(self, scoring: Any, positive: Any) -> Generator[Progress, None, None]:
        state, place, first = self._start(opening := next(self.chunks))
        reporter, reported = Reporter(scoring, positive, opening, state.intake.labels.name, state.monitor.rows), None
        for rows, turn in self._unlearned(self._passes(state, first), place):
            state.begin(rows, turn)
            done = 0
            while done < len(rows):
                drift = state.step(rows[done : (done := done + state.step_rows())])
                if state.monitor.history:
                    yield (reported := reporter.record(state, drift))
                if state.hopeless:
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

    def _start(self, chunk: LoadedTable) -> tuple[State, Place, Rows]:
        if self.saver and self.kept:
            return self._resume(chunk, self.saver, self.kept)
        intake = Intake.of(chunk, self.settings)
        first, shuffle = intake.take(chunk), self.settings.shuffle
        if shuffle is None:
            wanted = self.settings.passes > 1 or (self.whole and (intake.order.sorted or intake.order.constant))
            # Shuffling rows that are in order of time would let the model learn from the future.
            shuffle = wanted and ordering_time(chunk.frame, intake.labels.name) is None
        return State.of(intake, first, self.settings, shuffle), Place(opening=opening_of(first)), first

    def _resume(self, chunk: LoadedTable, saver: Checkpoint, kept: Kept) -> tuple[State, Place, Rows]:
        state, intake = kept.state, kept.state.intake.rewound()
        first = intake.take(chunk)
        opening = opening_of(first)
        if all(now == then for now, then in zip(opening, kept.place.opening, strict=False)):
            state.intake = intake
            return state, kept.place, first
        if self.whole or state.shuffled or self.settings.passes > 1:
            raise saver.refusal(
                f"was made from other rows than those of {chunk.name}", "To learn new rows too, pipe them in."
            )
        return state, Place(opening=opening), state.intake.take(chunk)

    def _passes(self, state: State, first: Rows) -> Iterator[tuple[Rows, Turn]]:
        chunks, passes = filter(len, chain([first], map(state.intake.take, self.chunks))), self.settings.passes
        if not state.shuffled and passes == 1:
            yield from ((rows, Turn()) for rows in chunks)
            return
        with SpooledTemporaryFile(GROUP_BYTES) as file:
            spool = Spool(file, state.shuffled, self.settings.random_state)
            for rows in chunks:
                spool.add(rows)
            if spool.rows > MIN_STEP:
                dated = self.settings.shuffle is None and not state.shuffled
                yield from spool.passes(passes, (self.settings.window or DEFAULT_ROWS) * (passes > 1), latest=dated)

    def _unlearned(self, chunks: Iterator[tuple[Rows, Turn]], place: Place) -> Iterator[tuple[Rows, Turn]]:
        """The chunks without the rows that the checkpoint has learned, which must be as they were then."""
        wanted, passed = Place(place.rows, place.digest), Place()
        while self.saver and passed.rows < wanted.rows:
            rows, turn = next(chunks, (None, Turn()))
            left = wanted.rows - passed.rows
            if rows is not None:
                passed.add(rows[:left])
            if rows is None or (passed.rows == wanted.rows and passed != wanted):
                raise self.saver.refusal(f"has learned {wanted.rows:,} rows, and the source no longer starts with them")
            if len(rows) > left:
                yield rows[left:], turn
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
