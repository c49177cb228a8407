"""Cuts delimited text into records. A record spans several lines if a quoted field holds a line break."""

import re
from dataclasses import dataclass

import numpy as np

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


@dataclass(frozen=True)
class Records:
    """`starts` gives the line of `text`, from 0, on which each record starts. `rest` is a record yet to be closed."""

    text: bytes
    starts: np.ndarray
    lines: int
    rest: bytes


def records(text: bytes, separator: str, final: bool) -> Records:
    """The whole records in `text`, tidied so that a strict parser reads them as they were meant."""
    rest, edges = b"", None if separator == " " else _strict_quotes(text, separator)
    if edges is None and separator != " " and rb"\"" in text:
        # Spark and MySQL put a backslash before a quote inside a field, where others double it.
        doubled = text.replace(rb"\"", b'""')
        edges = _strict_quotes(doubled, separator)
        text = text if edges is None else doubled
    if edges is None:
        text, spans, unclosed = _quoted_breaks(_unpadded(text, separator), separator, final)
        end = len(text) if unclosed is None else text.rfind(b"\n", 0, unclosed) + 1
        while spans and spans[-1][1] > end:
            end = min(end, text.rfind(b"\n", 0, spans.pop()[0]) + 1)
        text, rest, edges = text[:end], text[end:], np.ravel(spans)
    is_break = np.frombuffer(text, np.uint8) == ord("\n")
    lines = int(np.count_nonzero(is_break))
    if not len(edges) or not lines:
        return Records(text, np.arange(lines), lines, rest)
    quoted = np.searchsorted(edges, np.flatnonzero(is_break), side="right") % 2 == 1
    return Records(text, np.flatnonzero(np.append(True, ~quoted[:-1])), lines, rest)


def _strict_quotes(text: bytes, separator: str) -> np.ndarray | None:
    """Fast path: the positions of the quotes if all follow RFC 4180, and otherwise None."""
    if b'"' not in text:
        return np.arange(0)
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    # Before the start, this wraps around to the line feed that ends the text.
    beside = codes.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="wrap")
    return None if len(quotes) % 2 or beside.tobytes().strip(f'{separator}"\n'.encode()) else quotes


def fields(record: str, separator: str) -> list[str]:
    if '"' not in record:
        return record.split(separator)
    mark = re.escape(separator)
    found = re.findall(rf"({_QUOTED})?([^{mark}]*){mark}", record + separator)
    return [quoted[1:-1].replace('""', '"') + plain for quoted, plain in found]


def _unpadded(text: bytes, separator: str) -> bytes:
    """Drop the spaces that line up columns, or that hide an opening quote."""
    if separator == " ":
        return re.sub(rf"(?m)((?<![^ \n]){_QUOTED})|^ +| +$|( ) +".encode(), rb"\1\2", text)
    if f"{separator} ".encode() in text:
        return re.sub(rf"(?<![^{re.escape(separator)}\n]) *+({_QUOTED})".encode(), rb"\1", text)
    return text


def _quoted_breaks(text: bytes, separator: str, final: bool) -> tuple[bytes, list[tuple[int, int]], int | None]:
    """The text, the spans of quoted fields with a line break in them, and where an unfinished one starts.

    A quote that opens a field and is not closed at the end of one is part of the text. Left as it is, it would
    swallow the rows that follow.
    """
    inside = rf"[^{re.escape(separator)}\n]"
    one_line = re.compile(rf'(?:[^"]++|(?<!{inside})"[^"\n]*+(?:""[^"\n]*+)*+"|(?<={inside})")*+'.encode())
    closed, field = re.compile(rf"{_QUOTED} *+({inside})?".encode()), re.compile(f"{inside}*".encode())
    pieces, spans, copied, added, place = [], [], 0, 0, 0
    while (place := _end(one_line, text, place)) < len(text):
        match = closed.match(text, place)
        if match and not match[1]:
            spans.append((place + added, match.end() + added))
            place = match.end()
        elif match or final:
            end = _end(field, text, place)
            pieces += [text[copied:place], b'"' + text[place:end].replace(b'"', b'""') + b'"']
            added += len(pieces[-1]) - (end - place)
            place = copied = end
        else:
            break
    return b"".join([*pieces, text[copied:]]), spans, place + added if place < len(text) else None


def _end(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
