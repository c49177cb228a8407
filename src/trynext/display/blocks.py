"""What a page is made of. All text in a block is plain text: the renderers escape it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import pandas as pd

from trynext.display.charts import Chart

Tone: TypeAlias = Literal["plain", "note", "good", "warn"]


@dataclass(frozen=True)
class Lead:
    """The answer, in a sentence or two, at the top of a page. Where there are several, each has its `question`."""

    label: str
    text: str
    tone: Tone = "plain"
    question: str = ""


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Items:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A frame without its index. `formats` maps a column to a format spec such as ".0%".

    The report shows up to `limit` rows, and the terminal up to `summary_limit`, if that is set.
    """

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    limit: int = 20
    summary_limit: int | None = None


@dataclass(frozen=True)
class Shares:
    """Parts of a whole, as labelled bars that also draw in a terminal."""

    labels: Sequence[str]
    values: Sequence[float]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class LazyText:
    """Text that is made only if it is shown. It is pickled as the text itself."""

    make: Callable[[], str]

    def __str__(self) -> str:
        return self.make()

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (self.make(),)


@dataclass(frozen=True)
class StepCard:
    """One thing to do. `gain` has the value, low end and high end to draw, and `figures` has them as text."""

    title: str
    reason: str = ""
    settings: str = ""
    gain: tuple[float, ...] | None = None
    figures: str = ""
    facts: Sequence[str] = ()
    warning: str = ""
    code: str | LazyText = ""


@dataclass(frozen=True)
class StepCards:
    """Numbered steps, with their gains drawn on one scale. The terminal leaves out their code."""

    cards: Sequence[StepCard]
    caption: str = ""


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Thumbnail:
    """`uri` is a data URI, so that the page needs no other file."""

    uri: str
    label: str
    name: str


@dataclass(frozen=True)
class Gallery:
    caption: str
    thumbnails: Sequence[Thumbnail]


@dataclass(frozen=True)
class Section:
    """A titled run of blocks. The terminal leaves out charts, galleries, and sections that are `report_only`."""

    title: str
    blocks: Sequence["Block"]
    report_only: bool = False
    folded: bool = False


Block: TypeAlias = Lead | Text | Items | Table | Shares | StepCards | Code | Chart | Gallery | Section


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    blocks: Sequence[Block]


def without_empty(blocks: Sequence[Block]) -> list[Block]:
    """The blocks that have something to show, so that a page can list a section without asking if it is needed."""
    kept: list[Block] = []
    for block in blocks:
        match block:
            case Section() if inner := without_empty(block.blocks):
                kept.append(replace(block, blocks=inner))
            case Section() | Text("") | Items([]) | StepCards([]) | Gallery(_, []):
                pass
            case Table() if block.frame.empty:
                pass
            case _:
                kept.append(block)
    return kept


def charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Chart):
            yield block
        elif isinstance(block, Section):
            yield from charts_in(block.blocks)
