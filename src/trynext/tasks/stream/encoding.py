"""Turns a frame's columns into numbers and hashed tokens. A value needs no earlier sighting to get its token."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from trynext.data.dates import DateOrder, learn_dates, parse_dates
from trynext.data.schema import holds_numbers, kind_of
from trynext.models.encoders import spelled
from trynext.tasks.stream.rows import HASHES, no_tokens

# Squares of larger numbers overflow when they are summed.
LARGEST = 1e150

_WORD = re.compile(r"\w+|[^\w\s.,]")


@dataclass
class Encoder:
    """`kinds` maps a column to number, date, category, text, or empty until it has had a value.

    Each of `numeric` has a place among the numbers. An empty column keeps one in case it needs it.
    """

    kinds: dict[Any, str]
    numeric: list[Any] = field(default_factory=list)
    date_orders: dict[Any, DateOrder] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Encoder":
        encoder = cls(dict.fromkeys(frame.columns, "empty")).settled(frame)
        encoder.numeric = [name for name, kind in encoder.kinds.items() if kind in ("number", "date", "empty")]
        return encoder

    def settled(self, frame: pd.DataFrame) -> "Encoder":
        """An encoder that knows the kind of each column whose first values are in this frame."""
        empty = [name for name, kind in self.kinds.items() if kind == "empty" and name in frame]
        kinds = {name: _kind(frame[name]) for name in empty}
        written = [name for name in empty if kinds[name] == "date" and frame[name].dtype.kind != "M"]
        orders = {name: learn_dates(frame[name].dropna()) or "ymd" for name in written}
        return Encoder(self.kinds | kinds, self.numeric, self.date_orders | orders)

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
            if name in places and kind not in ("number", "date"):
                numbers[:, places[name]] = np.nan
            if kind == "category":
                flags.append(_levels(name, column))
            elif kind == "text":
                texts.append(_words(name, column))
            elif kind != "empty":
                values = floats(column) if kind == "number" else self._days(name, column, flags)
                numbers[:, places[name]] = values
                if (gaps := np.isnan(values)).any():
                    flags.append(np.where(gaps, _hash(name, ""), -1))
                    unreadable[name] = int(gaps.sum() - column.isna().sum())
        return numbers, sum(texts, _flagged(flags) if flags else no_tokens(len(frame))), +unreadable

    def _days(self, name: Any, column: pd.Series, flags: list[np.ndarray]) -> np.ndarray:
        if column.dtype.kind != "M":
            column = parse_dates(column.astype(object), self.date_orders.get(name, "ymd"))
        dates = column.dt.tz_localize(None)
        flags += [_levels(f"{name} {part}", getattr(dates.dt, part)) for part in ("month", "day_of_week", "hour")]
        return floats((dates - pd.Timestamp(0)).dt.total_seconds() / 86_400)


def floats(column: pd.Series) -> np.ndarray:
    """NaN for whatever is not a usable number."""
    if column.dtype.kind not in "biuf":
        column = pd.to_numeric(column.astype(object), errors="coerce")
    values = (
        column.to_numpy(dtype=float) if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)
    )
    if values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST:
        return values
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _kind(column: pd.Series) -> str:
    if column.isna().all():
        return "empty"
    if holds_numbers(column):
        return "number"
    if column.dtype.kind == "M":
        return "date"
    # What looks like an id or a constant in the first rows may repeat, or vary, in the next million.
    kind = kind_of(column)
    return kind if kind in ("date", "text") else "category"


def _hash(name: Any, value: str) -> int:
    return crc32(f"{name}={value}".encode(errors="replace")) % HASHES


def _levels(name: Any, column: pd.Series) -> np.ndarray:
    codes, spellings = spelled(column)
    return np.array([_hash(name, spelling) for spelling in spellings], dtype=np.int32)[codes]


def _flagged(flags: list[np.ndarray]) -> sparse.csr_array:
    """Each of `flags` has a hash for each row, or -1 for none."""
    hashes = np.column_stack(flags)
    present = hashes >= 0
    starts = np.append(0, present.sum(axis=1).cumsum())
    return sparse.csr_array((np.ones(starts[-1]), hashes[present], starts), shape=(len(hashes), HASHES))


def _words(name: Any, column: pd.Series) -> sparse.csr_array:
    """Which words each row has, scaled to length 1. Arrow splits at spaces, so Python sees each distinct piece once."""
    text = pa.chunked_array(pa.array(column.astype("string").fillna(""), pa.large_string())).combine_chunks()
    split = pc.utf8_split_whitespace(pc.utf8_lower(text))
    pieces = pc.dictionary_encode(split.values)
    found = [_WORD.findall(piece) for piece in pieces.dictionary.to_pylist()]
    hashes = np.array([_hash(name, word) for words in found for word in words], dtype=np.int32)
    starts = np.cumsum([0, *map(len, found)])
    in_rows = sparse.csr_array(
        (np.ones(len(pieces)), np.array(pieces.indices), np.array(split.offsets)), shape=(len(column), len(found))
    )
    words = in_rows @ sparse.csr_array((np.ones(len(hashes)), hashes, starts), shape=(len(found), HASHES))
    lengths = np.diff(words.indptr)
    words.data = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths)
    return words
