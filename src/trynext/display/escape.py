"""Makes text safe for a terminal: no control characters, and none that its encoding lacks."""

import re

# Control characters other than tab and newline, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ASCII = {
    "█": "#",
    "·": ".",
    "─": "-",
    "●": "o",
    "•": "-",
    "×": "x",
    "…": "...",
    "−": "-",
    "–": "-",
    "—": "-",
    "→": "->",
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "≈": "~",
    "²": "2",
    "λ": "lambda",
    "σ": "sigma",
    "µ": "u",
    "÷": "/",
}


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def writable(text: str, encoding: str | None) -> str:
    """`text` made printable, with an ASCII substitute for each character that `encoding` lacks."""
    if text.isascii():
        return printable(text)
    encoding = encoding or "utf-8"
    lacking = {ord(sign): plain for sign, plain in _ASCII.items() if not sign.encode(encoding, "ignore")}
    return printable(text).translate(lacking).encode(encoding, "backslashreplace").decode(encoding)
