"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches

NEEDS_LIGHTGBM = (
    "LightGBM cannot be loaded. It needs an OpenMP library (`brew install libomp` on a Mac, `apt install libgomp1` on "
    "Debian or Ubuntu) and `pip install lightgbm`."
)


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out.

    It is a `ValueError`. A command prints the message and ends with exit code 2.

    Examples
    --------
    >>> import trynext
    >>> try:
    ...     trynext.read_table("no-such-file.csv")
    ... except trynext.InputError as error:
    ...     print("no-such-file.csv" in str(error))
    True
    """


def described(error: Exception) -> str:
    """Another library's error as the end of a sentence: its type, and the first line of its message."""
    line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {line.rstrip('.')}."


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the closest choice, or else lists the first few."""
    known = {str(choice).casefold(): str(choice) for choice in choices}
    close = get_close_matches(str(name).casefold(), known, n=1)
    if close:
        return f'Did you mean "{known[close[0]]}"?'
    shown = ", ".join(f'"{choice}"' for choice in list(known.values())[:12])
    return f"The choices are {shown}{', …' if len(known) > 12 else ''}."
