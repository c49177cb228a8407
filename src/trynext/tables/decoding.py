"""Turns blocks of bytes into whole lines of UTF-8 that end in a line feed."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from trynext.errors import InputError
from trynext.tables import limits

# What people save in. Offered every encoding, the detector takes one Latin alphabet for another.
WIDE = ["utf_16", "utf_32"]
WESTERN = ["cp1252"]
# These are offered only for whole words beyond ASCII, or a lone £ or € would be taken for a Cyrillic letter.
OTHER_SCRIPTS = ["cp1251", "cp932", "gb18030", "euc_kr"]
# Text has next to no control characters, and other files have about one byte in ten.
BINARY_SHARE = 0.02


class Lines:
    """`encoding` stays None for as long as the text is ASCII, which every common encoding spells alike."""

    def __init__(self, name: str, blocks: Iterable[bytes], encoding: str | None, usual: str | None) -> None:
        self.name, self.blocks, self.encoding, self.usual = name, blocks, encoding, usual

    def __iter__(self) -> Iterator[bytes]:
        rest, first = b"", True
        for block in self._decoded():
            text = rest + block
            if first:
                text, first = text.removeprefix(codecs.BOM_UTF8), False
                self._check_text(text[:4096])
            # A carriage return at the very end may be the first half of a Windows line end.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            text, rest = text[:end], text[end:]
            limits.check_row(self.name, len(rest))
            if text:
                yield _with_line_feeds(text) if b"\r" in text else text
        if rest := rest.rstrip(b"\r\x1a"):
            yield rest + b"\n"

    def _decoded(self) -> Iterator[bytes]:
        decoder = None
        try:
            for block in self.blocks:
                if self.encoding is None and block.isascii():
                    yield block
                    continue
                self.encoding = self.encoding or self._detect(block)
                decoder = decoder or codecs.getincrementaldecoder(self._known(self.encoding))()
                yield decoder.decode(block).encode()
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all {self.encoding} text. Save it as UTF-8, or name its encoding with --encoding."
            ) from error

    def _detect(self, block: bytes) -> str:
        from charset_normalizer import from_bytes

        if b"\0" in block[:8]:
            sample, offered = block, WIDE
        else:
            # The last line may end inside a character.
            lines = list(islice((line for line in block.splitlines() if not line.isascii()), 200))
            sample = b"\n".join(lines[:-1] or lines)
            offered = (
                [self.usual] if self.usual else WESTERN + OTHER_SCRIPTS * bool(re.search(rb"[\x80-\xff]{4}", sample))
            )
        found = from_bytes(sample, cp_isolation=["utf_8", *offered], threshold=10, preemptive_behaviour=False)
        if not found:
            raise self._not_a_table()
        # Text that is valid UTF-8 is never so by chance, however odd its characters.
        return "utf_8" if any("utf_8" in match.could_be_from_charset for match in found) else found[0].encoding

    def _known(self, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f'"{encoding}" is not an encoding. Give --encoding one such as utf-8 or cp1252.') from None
        return encoding

    def _check_text(self, start: bytes) -> None:
        controls = len(re.findall(rb"[\x01-\x08\x0e-\x19]", start))
        if controls > BINARY_SHARE * len(start) or start.count(0) > len(start) / 3:
            raise self._not_a_table()

    def _not_a_table(self) -> InputError:
        return InputError(
            f"{self.name} is not a CSV, TSV, Excel, Parquet or JSON Lines file. Save it as one of those, "
            "or if it is text, name its encoding with --encoding."
        )


def _with_line_feeds(text: bytes) -> bytes:
    codes = np.frombuffer(text, np.uint8)
    if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        # Python finds one byte several times as fast as two.
        return text.replace(b"\r", b"")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
