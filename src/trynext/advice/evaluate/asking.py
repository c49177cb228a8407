"""Asks a function that may be slow or cost money: once for each row, in batches, and never losing an answer."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trynext.advice.evaluate.forms import listed, tabulated
from trynext.data.frames import Features, row_count, take
from trynext.display.plain import plain
from trynext.display.progress import progress
from trynext.display.words import count
from trynext.errors import InputError, described
from trynext.keywords import keyword
from trynext.store.fingerprint import data_digest

# Small batches lose little when one fails. Long tables get larger ones, so that there are at most MOST_BATCHES.
BATCH_SIZE = 32
MOST_BATCHES = 1_000
_HEADER = {"format": "trynext answers", "version": 1}

# The last function whose evaluation did not finish, if there is one.
_unfinished: list["Asker"] = []


@dataclass(eq=False)
class Asker:
    """`answers` has a list for each set of rows that was asked about, by the digest of those rows.

    `file` is a JSON Lines file with the header `_HEADER`, and then the digest and the answers of each batch.
    """

    function: Callable[[Features], Any]
    batch_size: int | None = None
    file: Path | None = None
    answers: dict[str, list[Any]] = field(default_factory=dict)
    reused: int = 0

    def __call__(self, X: Features) -> pd.DataFrame:
        rows, digest = row_count(X), data_digest(X)
        answers = self.answers.setdefault(digest, [])
        self.reused += len(answers)
        size = self.batch_size or max(BATCH_SIZE, rows // MOST_BATCHES)
        with progress("Asking the function", rows) as advance:
            advance(len(answers))
            while (start := len(answers)) < rows:
                batch = self._ask(take(X, np.arange(start, min(start + size, rows))), start)
                answers.extend(batch)
                if self.file:
                    with self.file.open("a", encoding="utf-8", newline="\n") as stream:
                        stream.write(json.dumps({"rows": digest, "answers": plain(batch)}) + "\n")
                advance(len(batch))
        # The file's answers name each class as text, so new ones must too, or a class would get two columns.
        return tabulated(plain(answers) if self.file and self.reused else answers)

    def _ask(self, X: Features, start: int) -> list[Any]:
        try:
            given = self.function(X)
            given = list(given) if isinstance(given, Iterator) else given
        except Exception as error:  # The user's function may raise anything.
            rows = f"rows {start + 1:,} to {start + row_count(X):,}"
            raise InputError(f"The function failed on {rows} with {described(error)}") from error
        if len(batch := listed(given)) != row_count(X):
            raise InputError(
                f"The function gave {count(len(batch), 'answer')} for a batch of {count(row_count(X), 'row')}. "
                "Make it return one for each row."
            )
        return batch

    @property
    def way_back(self) -> str:
        kept = count(sum(map(len, self.answers.values())), "answer")
        if self.file:
            return f"The {kept} so far are kept. To go on from there, use {keyword('answers', str(self.file))}."
        return f"The {kept} so far are kept. To go on from there, call evaluate again with the same function."


@contextmanager
def asking(function: Callable[[Features], Any], batch_size: int | None, file: str | Path | None) -> Iterator[Asker]:
    """If the block fails or is stopped, the error gets the `answers` so far, and the next block goes on from them."""
    if batch_size is not None and batch_size < 1:
        raise InputError(f"{keyword('batch_size')} must be a number of rows above zero, not {batch_size}.")
    asker = Asker(function, batch_size, None if file is None else Path(file))
    if asker.file:
        asker.answers = _opened(asker.file)
    elif _unfinished and _unfinished[0].function == function:
        asker.answers = _unfinished[0].answers
    _unfinished.clear()
    try:
        yield asker
    except (InputError, KeyboardInterrupt) as error:
        if answers := [answer for each in asker.answers.values() for answer in each]:
            _unfinished.append(asker)
            error.args, vars(error)["answers"] = (f"{error} {asker.way_back}".strip(),), answers
        raise


def _opened(file: Path) -> dict[str, list[Any]]:
    """The answers in the file, which is made if it is not there, so that an unwritable one fails before any asking."""
    answers: dict[str, list[Any]] = {}
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a+b") as stream:
            stream.seek(0)
            header = json.dumps(_HEADER).encode() + b"\n"
            if not (first := stream.readline()):
                stream.write(header)
            elif first != header:
                raise ValueError("it is not a file of answers that this release wrote")
            for line in stream.readlines():
                if not line.endswith(b"\n"):
                    # The process was killed while it wrote this batch.
                    stream.truncate(stream.tell() - len(line))
                    break
                batch = json.loads(line)
                answers.setdefault(batch["rows"], []).extend(batch["answers"])
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot keep answers in {file}: {error}. Name another with {keyword('answers')}.") from error
    return answers
