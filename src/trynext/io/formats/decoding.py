"""Turns blocks of bytes into whole lines of UTF-8 that end in a line feed."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from trynext.errors import InputError
from trynext.io import limits
from trynext.keywords import keyword

# The encodings offered to the detector, in order of preference. Given more, it takes £ for a Japanese character.
UNICODE = ("utf_8", "utf_16", "utf_32")
WESTERN = "cp1252"
# Above this score for mess, the text is not Western. A column of prices in euros reaches 0.7.
MOST_MESS = 1.0
# A file with a larger share of control characters is not text. Binary files have about 10%.
BINARY_SHARE = 0.02

# On Windows, Python's csv module doubles the carriage return unless it is told not to.
_LINE_END = re.compile(rb"\r\r?\n|\r|\n")


class Lines:
    """Decodes blocks. `encoding` is detected at the first non-ASCII block, and `usual` is the training file's."""

    def __init__(
        self, name: str, blocks: Iterable[tuple[bytes, bool]], encoding: str | None, usual: str | None
    ) -> None:
        self.name, self.blocks, self.encoding, self.usual = name, blocks, encoding, usual

    def __iter__(self) -> Iterator[bytes]:
        """Each block ends with a line that is not blank, so blank lines at the end of the file are in none."""
        rest, first = b"", True
        for block, last in self._decoded():
            if first and block:
                self._check_text(block[:4096])
                first = False
            if last or block.isspace():
                block, rest = rest + block, b""
            if last and not block.endswith(b"\n"):
                block = block.rstrip(b"\r\x1a") + b"\n"
            if end := _end_of_lines(block):
                text, rest = b"".join([rest, block if end == len(block) else memoryview(block)[:end]]), b""
                yield _with_line_feeds(text) if b"\r" in text else text
            rest += block[end:]
            limits.check_row(self.name, len(rest))

    def _decoded(self) -> Iterator[tuple[bytes, bool]]:
        decoder = None
        try:
            for block, last in self.blocks:
                if self.encoding is None and block.isascii():
                    yield block, last
                    continue
                self.encoding = self.encoding or self._detected(block if last else _whole_characters(block))
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                # Files that were joined end to end each bring a byte-order mark.
                yield decoder.decode(block).replace("\ufeff", "").encode(), last
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all {self.encoding} text. Save it as UTF-8, "
                f"or name its encoding with {keyword('encoding')}."
            ) from error

    def _detected(self, sample: bytes) -> str:
        from charset_normalizer import from_bytes

        offered = [*UNICODE, self.usual or WESTERN]
        found = from_bytes(sample, cp_isolation=offered, threshold=math.inf, preemptive_behaviour=False)
        plausible = [each for each in found if each.encoding in UNICODE or each.chaos < MOST_MESS or self.usual]
        if not plausible:
            raise self._not_a_table()
        # The detector's own first choice for valid UTF-8 with many symbols can be a code page.
        return min(plausible, key=lambda each: each.encoding not in UNICODE).encoding

    def _check_text(self, start: bytes) -> None:
        controls = len(re.findall(rb"[\x01-\x08\x0e-\x19]", start))
        if controls > BINARY_SHARE * len(start) or start.count(0) > len(start) / 3:
            raise self._not_a_table()

    def _not_a_table(self) -> InputError:
        return InputError(
            f"{self.name} is not a CSV, TSV, Excel, Parquet or JSON Lines file in UTF-8 or Windows-1252. Save it as "
            f"one, or name its encoding, such as {keyword('encoding', 'cp1251')} for Cyrillic or cp932 for Japanese."
        )


def _whole_characters(block: bytes) -> bytes:
    """The block without a character that its end may have cut: up to an ASCII byte at a multiple of four bytes."""
    return block[: next((end for end in range(len(block) // 4 * 4, 0, -4) if block[end - 1] < 128), 0)]


def _end_of_lines(block: bytes) -> int:
    """Where the last whole line that is not blank ends, or 0."""
    # A carriage return at the very end may be the first half of a line end.
    end = block.rfind(b"\n") + 1 or block.rstrip(b"\r").rfind(b"\r") + 1
    while end and block[end - 1] in b" \r\n":
        end -= 1
    return found.end() if end and (found := _LINE_END.search(block, end)) else 0


def _with_line_feeds(text: bytes) -> bytes:
    codes = np.frombuffer(text, np.uint8)
    if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        # Python finds one byte several times as fast as two.
        return text.replace(b"\r", b"")
    return _LINE_END.sub(b"\n", text)
