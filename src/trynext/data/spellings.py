"""Reads durations, times of day, intervals, lists and bytes, alike from objects and from their text in a file."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

SECONDS_A_DAY = 86_400

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_DURATION = re.compile(
    r"(?=.*\d)(?:(?P<days>-?\d+) days?,? ?)?(?:(?P<sign>[-+])?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?\s?(?P<half>[ap]m)?(?:z|[-+]\d\d:\d\d)?)?",
    re.IGNORECASE,
)
# A code such as P12D is not taken for an ISO 8601 duration, so the T is required.
_ISO_DURATION = re.compile(r"-?P(?:\d+D)?T(?=\d)(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?")
_INTERVAL = re.compile(rf"(?!\[.*\]$)[\[(]({_NUMBER}|-inf), ({_NUMBER}|inf)[\])]")
_NUMBERS = re.compile(rf"\[\s*{_NUMBER}(?:[,\s]+(?:{_NUMBER}|nan|null))*\s*\]", re.IGNORECASE)
_COLLECTION = re.compile(r"""\[\s*\]|\{\}|\[\s*["'{\[].*\]|\{["'].*\}""", re.DOTALL)
_BYTES = re.compile(r"""b(['"]).*\1""")


def days_in(text: str) -> float:
    """A duration in days, or a time of day as a part of one: "1 days 06:00:00", "PT30H", "6:00 pm". Otherwise NaN."""
    if found := _DURATION.fullmatch(text := text.strip()):
        days, hours, minutes, seconds = (float(found[part] or 0) for part in ("days", "hours", "minutes", "seconds"))
        if found["half"]:
            hours = hours % 12 + 12 * (found["half"].lower() == "pm")
        clock = (hours * 3600 + minutes * 60 + seconds) * (-1 if found["sign"] == "-" else 1)
        return (days * SECONDS_A_DAY + clock) / SECONDS_A_DAY
    if _ISO_DURATION.fullmatch(text):
        with suppress(ValueError):
            return pd.Timedelta(text).total_seconds() / SECONDS_A_DAY
    return np.nan


def middle_of(text: str) -> float:
    """The middle of an interval such as "(10, 20]", or its one finite end. Otherwise NaN."""
    found = _INTERVAL.fullmatch(text)
    ends = [end for end in map(float, found.groups()) if np.isfinite(end)] if found else []
    return sum(ends) / len(ends) if ends else np.nan


def is_collection(text: str) -> bool:
    """Whether this is a list or a record, as Python, NumPy or JSON writes it."""
    return bool(_COLLECTION.fullmatch(text) or _NUMBERS.fullmatch(text))


def numbers_in(text: str) -> list[float]:
    """The items of a list of numbers. Any other text has none."""
    items = text[1:-1].replace(",", " ").replace("null", "nan").split() if _NUMBERS.fullmatch(text) else []
    return [float(item) for item in items]


def text_of(cell: Any) -> str:
    """A cell's text, with bytes decoded and every kind of sequence written as a list."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes | bytearray):
        with suppress(UnicodeDecodeError):
            return cell.decode()
    if isinstance(cell, np.ndarray | list | tuple | set | frozenset):
        items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        return str([item.item() if isinstance(item, np.generic) else item for item in items])
    return str(cell)


def decoded(label: str) -> str:
    """A label without the b'...' that Python writes around bytes, which a Parquet file of them does not have."""
    if _BYTES.fullmatch(label) and label.isascii():
        with suppress(UnicodeError):
            escaped = re.sub(r"\\x([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), label[2:-1])
            return escaped.encode("latin-1").decode()
    return label
