"""The kinds of argument that several commands take."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

from trynext.io.options import ReadOptions

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]
Seed = Annotated[
    int, Parameter(validator=validators.Number(gte=0, lt=2**32), help="The same seed gives the same result.")
]


Target = Annotated[str, Parameter(help="The column to predict.")]
TaskKind = Annotated[
    Literal["classification", "regression"] | None, Parameter(help="What the target is, if its values leave doubt.")
]
Positive = Annotated[str | None, Parameter(help="The class of interest. By default 1, or else the rarer of two.")]
Json = Annotated[Flag, Parameter(help="Print the result as JSON, and nothing else.")]
File = Annotated[
    str, Parameter(help="A CSV, TSV, Excel, Parquet or JSON Lines file, an image folder, or - for standard input.")
]


@Parameter(name="*", group=Group("Reading the file", sort_key=90), negative_iterable=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Reading(ReadOptions):
    """`ReadOptions` as command-line options."""


def names_object(model: str) -> bool:
    """Whether the argument is the user's own FILE.py:OBJECT, and not the name of one of trynext's models."""
    return ".py" in model or ":" in model
