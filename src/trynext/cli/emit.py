"""How every command ends: a page or JSON on standard output, and files in the output folder."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

from cyclopts import Group, Parameter

from trynext.cli.arguments import Json
from trynext.cli.streams import results
from trynext.display.words import listing
from trynext.output import Folder, atomic

if TYPE_CHECKING:
    import pandas as pd

    from trynext.analyses.errors import ErrorAnalysis
    from trynext.display.blocks import Page
    from trynext.display.result import Result
    from trynext.io.table import LoadedTable

Content: TypeAlias = "str | pd.DataFrame | Callable[[Path], object]"


@Parameter(name="*", group=Group("Output", sort_key=80))
@dataclass(frozen=True, kw_only=True)
class Output:
    json: Json = False
    out: Path = Path("trynext-out")
    """The folder for the report and other files."""

    def folder(self) -> Folder:
        """The output folder. Call this before long work, so that an unwritable one fails at once."""
        folder = Folder(self.out)
        folder.check("Choose another folder with --out.")
        return folder


def emit(
    result: "Result",
    output: Output,
    table: "LoadedTable | list[LoadedTable] | None" = None,
    files: Mapping[str, Content] | None = None,
    supersedes: str | None = None,
    spare: Sequence[Path] = (),
) -> dict[str, Path]:
    """Print the result, write report.html and `files`, and return where each went.

    A file's content is text, a frame, or a function that writes to the path it is given. Earlier runs' files that
    match the pattern `supersedes` leave the top of the output folder, except those in `spare`.
    """
    tables = table if isinstance(table, list) else [table] if table else []
    for each in tables:
        warn(each)
    page = result.page()
    try:
        folder = output.folder()
        with folder.new_run(type(result).__name__.lower(), supersedes, spare) as run:
            for name, content in _with_report(folder, page, tables, files or {}).items():
                _write(run.add(name), content)
    finally:
        # A full disk does not lose the answer.
        present(result, output.json, page, tables)
    report, *others = run.paths.values()
    beside = f", and beside it {listing((path.name for path in others), limit=12)}" if others else ""
    given = {path.resolve() for path in spare}
    lines = [
        f"The earlier {path.name} is kept as {copy}"
        for path, copy in run.replaced.items()
        if path.suffix == ".skops" or path.resolve() in given
    ]
    lines += [f"This run's files are kept in {run.folder}", f"Wrote {report}{beside}"]
    _say("\n".join(["", *lines]), sys.stderr if output.json else results())
    return run.paths


def present(result: "Result", as_json: bool, page: "Page | None" = None, tables: Sequence["LoadedTable"] = ()) -> None:
    """Print the result and write nothing. `page` is its page, if that is already made."""
    from trynext.display.terminal import show

    if as_json:
        said = [text for table in tables for text in table.warnings()]
        print(
            json.dumps(result.to_dict() | ({"file_warnings": said} if said else {}), allow_nan=False),
            file=results(),
            flush=True,
        )
    else:
        with redirect_stdout(results()):
            show(page or result.page())


def mistake_files(errors: "ErrorAnalysis", table: "LoadedTable") -> dict[str, Content]:
    """The rows to look at, each with its own values."""
    lists = {"suspect_labels.csv": errors.suspect_labels, "worst_rows.csv": errors.worst_rows}
    return {
        name: table.beside(rows.drop(columns="text", errors="ignore"), rows["row"].tolist())
        for name, rows in lists.items()
    }


def model_file(model: Any, **about: Any) -> dict[str, Content]:
    """`about` has the keywords of `save_model`."""
    from trynext.store.saved import save_model

    return {"model.skops": partial(save_model, model, **about)}


def code_files(stem: str, steps: Iterable[Any]) -> dict[str, Content]:
    return {f"{stem}_{place}.py": step.code for place, step in enumerate(steps, 1) if step.code}


def warn(table: "LoadedTable") -> None:
    """Print to standard error what the user should know about how the table was read."""
    for text in table.warnings():
        _say(text, sys.stderr)


def _say(text: str, stream: TextIO) -> None:
    from trynext.display.escape import writable

    print(writable(text, stream.encoding), file=stream)


def _with_report(
    folder: Folder, page: "Page", tables: list["LoadedTable"], files: Mapping[str, Content]
) -> dict[str, Content]:
    from trynext.cli.file_summary import MOST_LINES_LISTED, lines_set_aside, summary_section
    from trynext.engine.rendering import rendered

    contents, sections = dict(files), []
    for number, table in enumerate(tables, 1):
        name, lines = f"set_aside_{number}.csv", lines_set_aside(table)
        if len(lines) > MOST_LINES_LISTED:
            contents[name] = lines
        sections.append(summary_section(table, folder.place(name).name if name in contents else None))
    return {"report.html": rendered(replace(page, blocks=[*page.blocks, *sections])), **contents}


def _write(path: Path, content: Content) -> None:
    from trynext.io.export import write_table

    if isinstance(content, str):
        with atomic(path) as scratch:
            scratch.write_text(content, encoding="utf-8")
    elif callable(content):
        content(path)
    else:
        write_table(content, path)
