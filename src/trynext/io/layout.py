"""How each column of a file was read, so that another file can be read the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from trynext.data.dates import DateOrder
from trynext.errors import InputError

# Version 2 adds fields to a column. Their defaults read a file as version 1 does.
VERSION = 2

Kind: TypeAlias = Literal["number", "boolean", "date", "duration", "text", "code", "verbatim", "empty"]


@dataclass(frozen=True)
class ColumnLayout:
    """How one column was read. The kind "code" is digits that are no quantity, and "verbatim" is text kept as is."""

    name: str
    kind: Kind
    decimal: str | None = None
    # The currency, percent sign or unit that was dropped.
    unit: str = ""
    # The typical size of a number, which tells whether 0.12 or 12 is meant by 12% in another file.
    size: float = 0.0
    date_order: DateOrder | None = None
    # The chosen spelling of each category. Free text has none.
    categories: tuple[str, ...] = ()
    # Whether "NA" is a category, as for North America, and not a missing value.
    keeps_na: bool = False
    # The length of the codes, if all have the same. It restores leading zeros that a spreadsheet dropped.
    width: int = 0
    # The time zone. Without one, times that have an offset become UTC.
    zone: str = ""
    # The latest year that two digits can mean.
    last_year: int = 2068
    # Whether case tells symbols apart, as in mW and MW.
    keeps_symbols: bool = False


@dataclass(frozen=True)
class Layout:
    columns: tuple[ColumnLayout, ...]
    header: bool = True
    separator: str | None = None
    # The options that the user gave.
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without those that are empty."""
        columns = [_lists({key: value for key, value in asdict(each).items() if value}) for each in self.columns]
        rest = {"header": self.header, "separator": self.separator, "options": _lists(self.options)}
        return {"version": VERSION, "columns": columns, **rest}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Layout":
        if stored.get("version") not in (1, VERSION):
            raise InputError(
                f"This file layout has version {stored.get('version')}, and this trynext reads version {VERSION}. "
                "Upgrade trynext."
            )
        columns = tuple(ColumnLayout(**_tuples(column)) for column in stored["columns"])
        return cls(columns, stored["header"], stored["separator"], _tuples(stored["options"]))


def _lists(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}


def _tuples(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
