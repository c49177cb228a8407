"""How every command ends: a page or JSON on standard output, and files in the output folder."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from cyclopts import Group, Parameter

from trynext.output import Folder

if TYPE_CHECKING:
    import pandas as pd

    from trynext.display.result import Result
    from trynext.tables.table import Table

Content: TypeAlias = "str | pd.DataFrame | Callable[[Path], object]"


@Parameter(name="*", group=Group("Output", sort_key=80))
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Annotated[bool, Parameter(negative=(), show_default=False)] = False
    """Print the result as JSON, and nothing else."""
    out: Path = Path("trynext-out")
    """The folder for the report and other files."""

    def folder(self) -> Folder:
        """The output folder. Call this before long work, so that an unwritable one fails at once."""
        folder = Folder(self.out)
        folder.check()
        return folder


def emit(
    result: "Result",
    output: Output,
    table: "Table | list[Table] | None" = None,
    files: Mapping[str, Content] | None = None,
) -> dict[str, Path]:
    """Print the result, write report.html and `files`, and return where each went.

    A file's content is text, a frame, or a function that writes to the path it is given.
    """
    from trynext.display.escape import printable
    from trynext.display.html import document
    from trynext.display.terminal import show

    page, folder = result.page(), output.folder()
    # The answer goes out first, so that a full disk does not lose it.
    if output.json:
        print(json.dumps(result.to_dict(), allow_nan=False), flush=True)
    else:
        show(page)
    contents = {"report.html": document(page), **(files or {})}
    paths = {name: _write(folder, name, content) for name, content in contents.items()}
    written = ", ".join(str(path) for path in paths.values())
    print(printable(f"\nWrote {written}"), file=sys.stderr if output.json else sys.stdout)
    return paths


def _write(folder: Folder, name: str, content: Content) -> Path:
    from trynext.tables.export import write_table

    with folder.writing(name) as scratch:
        if isinstance(content, str):
            scratch.write_text(content, encoding="utf-8")
        elif callable(content):
            content(scratch)
        else:
            write_table(content, scratch)
    return folder.place(name)
