"""Turns a frame's columns into numbers and hashed tokens. Hashing lets new categories appear at any time."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Final, Literal
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from trynext.data.convert import date_order_of, to_labels, to_numbers, to_texts, to_times, zone_of
from trynext.data.dates import DateOrder
from trynext.data.schema import ColumnSchema, Kind
from trynext.data.words import split_words
from trynext.data.zones import OWN_CLOCK
from trynext.tasks.stream.rows import HASHES, no_tokens

# Squares of larger numbers overflow when they are summed.
LARGEST = 1e150

# In place of a kind, for a column that has had no value yet.
UNDECIDED: Final = "empty"

_DATE_PARTS = ("month", "day_of_week", "hour")
# The words whose hashes a model of format 1 has learned.
_FORMAT_1_WORD = re.compile(r"\w+|[^\w\s.,]")


@dataclass
class Encoder:
    """`kinds` says how each column is read. `numeric` names the columns of the matrix of numbers, in order.

    No column is left out: one that looks like an id or a constant in the first rows may repeat or vary in the next
    million. An undecided column has a place in `numeric`, in case it turns out to hold numbers.
    """

    kinds: dict[Any, Kind | Literal["empty"]]
    numeric: list[Any] = field(default_factory=list)
    date_orders: dict[Any, DateOrder] = field(default_factory=dict)
    zones: dict[Any, str] = field(default_factory=dict)
    any_script: bool = True

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Encoder":
        encoder = cls(dict.fromkeys(frame.columns, UNDECIDED)).settled(frame)
        encoder.numeric = [name for name, kind in encoder.kinds.items() if kind in (Kind.NUMBER, Kind.DATE, UNDECIDED)]
        return encoder

    def settled(self, frame: pd.DataFrame) -> "Encoder":
        """An encoder that knows the kind of each column whose first values are in this frame."""
        undecided = [name for name, kind in self.kinds.items() if kind == UNDECIDED and name in frame]
        kinds = {name: ColumnSchema(frame[name]).read_as for name in undecided if frame[name].notna().any()}
        orders = {name: date_order_of(frame[name]) for name, kind in kinds.items() if kind == Kind.DATE}
        zones = self.zones | {name: zone_of(frame[name], order) for name, order in orders.items()}
        # A file's first rows may all be in winter, so a fixed offset gives way to a zone that has summer time too.
        for name, zone in self.zones.items():
            if zone != OWN_CLOCK and "/" not in zone and name in frame:
                later = zone_of(frame[name], self.date_orders[name])
                zones[name] = zone if later == OWN_CLOCK else later
        return replace(self, kinds=self.kinds | kinds, date_orders=self.date_orders | orders, zones=zones)

    def encode(self, frame: pd.DataFrame) -> tuple[np.ndarray, sparse.csr_array, Counter[Any]]:
        """The numbers, the tokens, and for each column how many of its values were not of its kind."""
        numbers = np.empty((len(frame), len(self.numeric)), order="F")
        places = {name: place for place, name in enumerate(self.numeric)}
        flags: list[np.ndarray] = []
        texts: list[sparse.csr_array] = []
        unreadable: Counter[Any] = Counter()
        present = dict(frame.items())
        for name, kind in self.kinds.items():
            column = present[name] if name in present else pd.Series(np.nan, frame.index)
            if name in places and kind not in (Kind.NUMBER, Kind.DATE):
                numbers[:, places[name]] = np.nan
            if kind == Kind.CATEGORY:
                flags.append(_levels(name, column))
            elif kind == Kind.TEXT:
                texts.append(_words(name, column, self.any_script))
            elif kind != UNDECIDED:
                readable = column
                if kind == Kind.DATE:
                    readable = to_times(column, self.date_orders.get(name, "ymd"), self.zones.get(name))
                    flags += [_levels(f"{name} {part}", getattr(readable.dt, part)) for part in _DATE_PARTS]
                values = floats(readable)
                numbers[:, places[name]] = values
                if (missing := np.isnan(values)).any():
                    flags.append(np.where(missing, _hash(name, ""), -1))
                    unreadable[name] = int(missing.sum() - column.isna().sum())
        return numbers, sum(texts, _flagged(flags) if flags else no_tokens(len(frame))), +unreadable


def floats(column: pd.Series) -> np.ndarray:
    """The column's numbers, with NaN for what is not a number or is too large."""
    values = to_numbers(column, coerce=True)
    if values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST:
        return values
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _hash(name: Any, value: str) -> int:
    return crc32(f"{name}={value}".encode(errors="replace")) % HASHES


def _levels(name: Any, column: pd.Series) -> np.ndarray:
    """The hash of each row's label."""
    codes, labels = to_labels(column)
    return np.array([_hash(name, label) for label in labels], dtype=np.int32)[codes]


def _flagged(flags: list[np.ndarray]) -> sparse.csr_array:
    """A 0/1 matrix from arrays that each hold one hash for each row, or -1 for none."""
    hashes = np.column_stack(flags)
    present = hashes >= 0
    starts = np.append(0, present.sum(axis=1).cumsum())
    return sparse.csr_array((np.ones(starts[-1]), hashes[present], starts), shape=(len(hashes), HASHES))


def _words(name: Any, column: pd.Series, any_script: bool) -> sparse.csr_array:
    """A hashed binary bag of words, with each row scaled to length 1."""
    # Arrow splits at spaces and finds the distinct pieces, so that the slow Python runs once for each of those.
    text = pa.chunked_array(pa.array(to_texts(column), pa.large_string())).combine_chunks()
    split = pc.utf8_split_whitespace(pc.utf8_lower(text))
    pieces = pc.dictionary_encode(split.values)
    words_of = partial(split_words, symbols=True) if any_script else _FORMAT_1_WORD.findall
    found = [words_of(piece) for piece in pieces.dictionary.to_pylist()]
    hashes = np.array([_hash(name, word) for words in found for word in words], dtype=np.int32)
    starts = np.cumsum([0, *map(len, found)])
    in_rows = sparse.csr_array(
        (np.ones(len(pieces)), np.array(pieces.indices), np.array(split.offsets)), shape=(len(column), len(found))
    )
    words = in_rows @ sparse.csr_array((np.ones(len(hashes)), hashes, starts), shape=(len(found), HASHES))
    lengths = np.diff(words.indptr)
    words.data = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths)
    return words
