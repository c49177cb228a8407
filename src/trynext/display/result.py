"""What every result can do: print, show in a notebook, and turn into JSON, HTML and figures."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from trynext.display.blocks import Page
from trynext.display.plain import plain
from trynext.output import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """Subclasses describe their page and name the attributes that `to_dict` holds.

    Declare a dataclass result with `repr=False`, so that it keeps the printed form below.
    """

    exported: ClassVar[tuple[str, ...]]

    @abstractmethod
    def page(self) -> Page: ...

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values."""
        return {name: plain(getattr(self, name)) for name in self.exported}

    def save_html(self, path: str | Path) -> Path:
        """Write the report as one self-contained HTML file."""
        with atomic(Path(path)) as scratch:
            scratch.write_text(self._document(), encoding="utf-8")
        return Path(path)

    def _document(self) -> str:
        from trynext.display.html import document

        return document(self.page())

    def figures(self) -> dict[str, "Figure"]:
        """Each chart of the report as a matplotlib figure, by its title."""
        from trynext.display.figures import figures

        return figures(self.page())

    def _repr_html_(self) -> str:
        from trynext.display.html import fragment

        return fragment(self.page())

    def __repr__(self) -> str:
        from trynext.display.terminal import as_text

        return as_text(self.page())
