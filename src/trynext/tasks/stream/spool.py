"""Keeps encoded rows in a temporary file, to give them back several times and in any order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from scipy import sparse

from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.tasks.stream.rows import HASHES, EncodedRows

# Rows are stored in pieces of at most PIECE_ROWS. A short chunk gets smaller pieces, so that it has about MIN_PIECES.
PIECE_ROWS = 512
MIN_PIECES = 20
# To shuffle, pieces from all over the source are read into memory, about this many bytes at a time, and mixed.
GROUP_BYTES = 2**24
# At most one piece in this many is held back.
HELD_ONE_IN = 5
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Epoch:
    """The pass that some rows belong to. `held_back` rows were left out of every pass, and come once at the end."""

    number: int = 1
    held_back: bool = False

    @property
    def repeated(self) -> bool:
        return self.number > 1 and not self.held_back


class Spool:
    def __init__(self, file: IO[bytes], shuffle: bool, seed: int) -> None:
        self.file, self.shuffle, self.seed = file, shuffle, seed
        self.rows = self.width = 0
        # Each piece's place in the file, its rows and its tokens.
        self.pieces: list[tuple[int, int, int]] = []

    def add(self, rows: EncodedRows) -> None:
        if self.shuffle:
            rows = rows[np.random.default_rng([self.seed, 0, self.rows]).permutation(len(rows))]
        self.rows, self.width = self.rows + len(rows), rows.numbers.shape[1]
        size, tokens = min(PIECE_ROWS, len(rows) // MIN_PIECES + 1), rows.tokens
        table = np.column_stack([rows.numbers, rows.y, np.diff(tokens.indptr)])
        for start in range(0, len(rows), size):
            piece = table[start : start + size]
            first, last = tokens.indptr[start], tokens.indptr[start + len(piece)]
            self.pieces.append((self.file.tell(), len(piece), int(last - first)))
            try:
                self.file.write(
                    piece.tobytes() + np.append(tokens.data[first:last], tokens.indices[first:last]).tobytes()
                )
            except OSError as error:
                raise InputError(
                    f"Cannot keep the rows in a temporary file: {error.strerror}. Set TMPDIR to a folder with more "
                    f"room, or make one pass with {keyword('shuffle', False)}."
                ) from error

    def passes(self, count: int, hold_back: int, latest: bool) -> Iterator[tuple[EncodedRows, Epoch]]:
        """Every row `count` times, except about `hold_back` of them, which come once at the end.

        Those are the `latest` rows, or else are spread over the source.
        """
        places = np.arange(len(self.pieces))
        every = max(HELD_ONE_IN, self.rows // max(hold_back, 1))
        held = (places % every == every // 2) & bool(hold_back)
        if latest:
            held = np.sort(held)
        per_group = max(1, GROUP_BYTES * len(places) // self.file.tell())
        epochs = [(places[~held], Epoch(number)) for number in range(1, count + 1)]
        epochs.append((places[held], Epoch(count, True)))
        for chosen, epoch in epochs:
            rng = np.random.default_rng([self.seed, epoch.number, epoch.held_back])
            if self.shuffle:
                # Multiples of the golden ratio spread each group evenly over the source, as a random choice would not.
                chosen = chosen[np.argsort((rng.random() + _GOLDEN * np.arange(len(chosen))) % 1)]
            for group in np.array_split(chosen, -(-len(chosen) // per_group)) if len(chosen) else ():
                rows = self._read(group)
                yield rows[rng.permutation(len(rows))] if self.shuffle else rows, epoch

    def _read(self, group: np.ndarray) -> EncodedRows:
        tables, tokens = [], []
        for start, rows, count in (self.pieces[place] for place in group):
            self.file.seek(start)
            cells = rows * (self.width + 2)
            values = np.frombuffer(self.file.read(8 * (cells + 2 * count)))
            tables.append(values[:cells].reshape(rows, -1))
            tokens.append(values[cells:].reshape(2, -1))
        table, (values, hashes) = np.concatenate(tables), np.concatenate(tokens, axis=1)
        starts = np.append(0, table[:, -1].cumsum()).astype(np.int32)
        found = sparse.csr_array((values, hashes.astype(np.int32), starts), shape=(len(table), HASHES))
        return EncodedRows(table[:, :-2], found, table[:, -2])
