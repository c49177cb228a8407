"""The experiment log: one row of SQLite for each finished run."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trynext.errors import InputError
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import Measurement
from trynext.store.database import OtherSchema, connect, writing

FILE = "history.sqlite"
VERSION = 1

_SCHEMA = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, command TEXT NOT NULL, data TEXT,
        rows INTEGER NOT NULL, model TEXT NOT NULL, settings TEXT NOT NULL, scoring TEXT NOT NULL, best REAL,
        verdict TEXT, note TEXT, score REAL NOT NULL, scores TEXT NOT NULL, noise TEXT NOT NULL, overlap REAL NOT NULL,
        digests TEXT NOT NULL, columns TEXT NOT NULL
    )""",
)
_SCALAR_COLUMNS = ("time", "command", "data", "rows", "model", "settings", "scoring", "best", "verdict", "note")


@dataclass(frozen=True)
class LoggedRun:
    """One row of the log.

    `digests` holds hashes of the data, rows, folds, weights and scoring, and `columns` one for each column. They tell
    whether two runs can be compared fold by fold. `best` is the highest score that the metric can give.
    """

    time: str
    command: str
    data: str | None
    rows: int
    model: str
    settings: str
    scoring: str
    best: float | None
    verdict: str | None
    note: str | None
    measurement: Measurement
    digests: Mapping[str, str]
    columns: Mapping[str, str]

    @property
    def score(self) -> Estimate:
        return self.measurement.estimate(at_most=self.best)


def add(folder: Path, run: LoggedRun) -> int | None:
    """The run's number. If the log cannot be written, this warns and gives None, so that the result is not lost."""
    measured = run.measurement
    nested = {"scores": measured.scores.tolist(), "noise": measured.noise.tolist()}
    row = {name: _storable(getattr(run, name)) for name in _SCALAR_COLUMNS}
    row |= {"score": measured.value, "overlap": measured.overlap}
    row |= {
        name: json.dumps(value) for name, value in {**nested, "digests": run.digests, "columns": run.columns}.items()
    }
    try:
        with closing(connect(folder / FILE, VERSION, _SCHEMA)) as connection, writing(connection):
            statement = f"INSERT INTO runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            return connection.execute(statement, list(row.values())).lastrowid
    except (sqlite3.Error, OSError) as error:
        logging.getLogger(__name__).warning("This run could not be logged in %s: %s.", folder / FILE, error)
        return None


def _storable(value: object) -> object:
    """A file's name or a note can hold bytes that are not text, which SQLite refuses."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def numbers(folder: Path) -> list[int]:
    """The number of every run, oldest first."""
    with _reading(folder / FILE, "SELECT id FROM runs ORDER BY id") as rows:
        return [row["id"] for row in rows]


def read(folder: Path, first: int, last: int) -> dict[int, LoggedRun]:
    """The runs from one number to another."""
    with _reading(folder / FILE, "SELECT * FROM runs WHERE id BETWEEN ? AND ? ORDER BY id", first, last) as rows:
        return {row["id"]: _run(row) for row in rows}


@contextmanager
def _reading(path: Path, query: str, *values: int) -> Iterator[Iterable[sqlite3.Row]]:
    if not path.exists():
        yield ()
        return
    try:
        with closing(connect(path, VERSION, _SCHEMA)) as connection:
            connection.row_factory = sqlite3.Row
            yield connection.execute(query, values)
    except (sqlite3.Error, OSError, ValueError) as error:
        way_out = "Upgrade trynext, or move" if isinstance(error, OtherSchema) else "Move"
        raise InputError(f"The log {path} cannot be read: {error}. {way_out} it away to start a new one.") from error


def _run(row: sqlite3.Row) -> LoggedRun:
    scores, noise, digests, columns = (json.loads(row[name]) for name in ("scores", "noise", "digests", "columns"))
    measurement = Measurement(np.array(scores), np.array(noise), row["overlap"], timed="times" in digests)
    return LoggedRun(
        **{name: row[name] for name in _SCALAR_COLUMNS}, measurement=measurement, digests=digests, columns=columns
    )
