"""SQLite files with a schema version, which several processes may use at once."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

# Another run holds the file only while it writes a few rows.
BUSY_SECONDS = 20


class OtherSchema(sqlite3.Error):
    """The file is a valid database, but of another schema version."""


def connect(path: Path, version: int, schema: Sequence[str], settings: Sequence[str] = ()) -> sqlite3.Connection:
    """Open the file, or make it with these statements. Raises `sqlite3.Error` or `OSError`."""
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True)
        (path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        for setting in settings:
            connection.execute(f"PRAGMA {setting}")
        if not pragma(connection, "user_version"):
            _create(connection, version, schema)
        if (found := pragma(connection, "user_version")) != version:
            raise OtherSchema(f"its schema is version {found}, and this trynext knows version {version}")
    except BaseException:
        connection.close()
        raise
    return connection


def _create(connection: sqlite3.Connection, version: int, schema: Sequence[str]) -> None:
    with writing(connection):
        # If it has tables, another run has just created them or the file is not trynext's. Leave it as it is.
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            for statement in (*schema, f"PRAGMA user_version = {version}"):
                connection.execute(statement)


@contextmanager
def writing(connection: sqlite3.Connection) -> Iterator[None]:
    """A transaction that takes its lock first, so that two writers wait for each other instead of failing."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchall()[0][0]
