"""Numbers and lists as a person would write them in a sentence."""

import math
from collections.abc import Iterable

# Numbers in this range are written without a comma, since they may be years.
FIRST_YEAR, LAST_YEAR = 1800, 2100


def number(value: float, sign: str = "", beside: float = 0.0) -> str:
    """Three decimals for scores, fewer as values grow, and two significant digits for tiny ones.

    `beside` a larger figure it has that one's decimals, or as many more as its first digit needs.
    """
    value = 0.0 if abs(value) < min(1e-5, abs(beside) / 200) else value
    size = abs(value)
    if size >= 1e15 or 0 < size < 1e-5:
        return f"{value:{sign}.2g}"
    decimals = _decimals(max(size, abs(beside)))
    if size > 0:
        digits = 1 if abs(beside) >= 0.1 else 2
        decimals = max(decimals, min(5, digits - 1 - math.floor(math.log10(size))))
    return f"{value + 0.0:{sign},.{decimals}f}"


def _decimals(size: float) -> int:
    return 0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3


def column_value(value: float) -> str:
    """A value from one of the user's columns. Whole numbers stay whole, and one that may be a year has no comma."""
    if FIRST_YEAR <= value <= LAST_YEAR:
        return f"{value:.0f}"
    return f"{value:,.0f}" if float(value).is_integer() and abs(value) < 1e15 else number(value)


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Join as "a, b and c", or past the limit as "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def setting(value: object) -> str:
    """The value of a model's setting, without the noise of a float's last digits."""
    return f"{float(f'{value:.4g}'):g}" if isinstance(value, float) else getattr(value, "__name__", None) or str(value)


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1e3:{'.0f' if seconds >= 0.01 else '.2g'}} ms"
