"""What a user can say about a file. Kept free of heavy imports, since the command's help loads it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypedDict

from trynext.errors import InputError
from trynext.keywords import keyword


class ReadKeywords(TypedDict, total=False):
    """The fields of `ReadOptions`, as the keywords of `read_table`."""

    sheet: str | int | None
    header: bool | None
    skip_rows: int | None
    separator: str | None
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    last_year: int | None
    encoding: str | None
    keep_totals: bool
    skip_unreadable: bool
    as_text: str | Iterable[str]
    missing: str | float | Iterable[str | float]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left out is worked out from the file."""

    sheet: str | None = None
    """The sheet of a workbook, by name or by number from 1."""
    header: bool | None = None
    """Whether the first row holds the names of the columns."""
    skip_rows: int | None = None
    """The number of lines above the table."""
    separator: str | None = None
    """The character between fields, or "tab" or "space"."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, which settles what 1.234 and 1,234 mean."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year, which settles what 01/02/2024 means."""
    last_year: int | None = None
    """The latest year that two digits can mean, which settles what 1/31/55 means."""
    encoding: str | None = None
    """The encoding of a text file, such as cp1250."""
    keep_totals: bool = False
    """Keep rows that add up other rows."""
    skip_unreadable: bool = False
    """Go on without malformed rows and formulas that have no stored value, however many they are."""
    as_text: tuple[str, ...] = ()
    """A column to keep exactly as it is written. Repeat for more."""
    missing: tuple[str, ...] = ()
    """A value that stands for a gap, such as 9999. Repeat for more."""

    def __post_init__(self) -> None:
        for name, choices in (("decimal", ("point", "comma")), ("date_order", ("dmy", "mdy", "ymd"))):
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} cannot be {value!r}. Give one of {', '.join(choices)}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            way_out = f"Give {keyword('encoding')} one such as utf-8 or cp1252."
            raise InputError(f'"{self.encoding}" is not an encoding. {way_out}') from None
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"{keyword('skip_rows')} cannot be negative. Give the number of lines above the table.")
        for name in ("as_text", "missing"):
            given = getattr(self, name)
            object.__setattr__(self, name, tuple(map(str, [given] if isinstance(given, str | int | float) else given)))
