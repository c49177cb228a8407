"""Keeps users' text from acting on a terminal."""

import re

# Control characters other than tab and newline, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)
