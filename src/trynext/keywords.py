"""Names a keyword in a message as the reader would type it: `time="date"` in Python, and as a flag in a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Speller: TypeAlias = Callable[[str, object], str]


def _in_python(name: str, value: object) -> str:
    return f"{name}={'' if value is None else repr(value)}"


# Not a context variable, because messages are also made in threads, which would not inherit one.
_speller: Speller = _in_python


def keyword(name: str, value: object = None) -> str:
    """`name` and `value` are those of the Python call. Call this when the message is made, not on import.

    >>> keyword("budget"), keyword("keep", ["date"])
    ('budget=', "keep=['date']")
    """
    return _speller(name, value)


def current_speller() -> Speller:
    return _speller


@contextmanager
def spelled_by(speller: Speller) -> Iterator[None]:
    global _speller
    earlier, _speller = _speller, speller
    try:
        yield
    finally:
        _speller = earlier
