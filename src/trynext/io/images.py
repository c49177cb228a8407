"""Images in tables: a folder of them as a table, and a file's paths counted from that file."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trynext.data.images import Album, holds_images, is_image_name, name_unreadable, paths_in
from trynext.errors import InputError
from trynext.io.layout import ColumnLayout, Layout
from trynext.io.sources import Source
from trynext.io.table import LoadedTable, Note

IMAGE, LABEL = "image", "label"


def is_folder(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and source not in ("", "-") and Path(source).expanduser().is_dir()


def read_folder(source: Source) -> LoadedTable:
    """A row for each image at any depth. Its label is the first subfolder that it is in, if it is in one."""
    root = Path(str(source)).expanduser()
    files = sorted(_visible_files(root))
    if not (images := [file for file in files if is_image_name(file.name)]):
        raise InputError(f"{root} is a folder with no images. Name a file in it.")
    frame = pd.DataFrame({IMAGE: [str(root.absolute() / file) for file in images]})
    if any(labels := [file.parts[0] if len(file.parts) > 1 else None for file in images]):
        frame[LABEL] = labels
    notes = []
    if others := [file for file in files if not is_image_name(file.name)]:
        text = f"Files that are not named as images were left out: {len(others):,}, such as {others[0]}."
        notes.append(Note("", text, warning=True))
    if splits := sorted({"train", "test"} & {str(label).lower() for label in labels}):
        text = f'The subfolder "{splits[0]}" is taken as a class. If it is a split, name the training split\'s folder.'
        notes.append(Note(LABEL, text, warning=True))
    layout = Layout(tuple(ColumnLayout(name, "verbatim") for name in frame))
    written = {IMAGE: pa.array([file.as_posix() for file in images])}
    return LoadedTable(root.resolve().name, frame, layout, (), notes, written, np.arange(1, len(frame) + 1))


def _visible_files(root: Path) -> Iterable[Path]:
    """Paths from the root. A class's folder may be a link, but deeper links are not followed, as they could loop."""
    for entry in root.iterdir():
        for file in entry.rglob("*") if entry.is_dir() else [entry]:
            inner = file.relative_to(root)
            if not file.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in inner.parts):
                yield inner


def with_full_paths(table: LoadedTable, source: Source) -> LoadedTable:
    """The table with the paths of images made absolute, from the folder of its file. `written` keeps the file's own."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return table
    folder = Path(source).expanduser().absolute().parent
    for name in [name for name, dtype in table.frame.dtypes.items() if dtype.kind == "O"]:
        if holds_images(table.frame[name], folder):
            # Reading merges the spellings of a category, but A.png and a.png are two files.
            written = table.written.get(name, None) or pa.array(table.frame[name].astype("string"), from_pandas=True)
            cells = zip(written.to_pylist(), table.frame[name].isna(), strict=True)
            paths = [None if missing else str(folder / cell.strip()) for cell, missing in cells]
            columns = (ColumnLayout(name, "verbatim") if each.name == name else each for each in table.layout.columns)
            table = replace(
                table,
                frame=table.frame.assign(**{name: paths}),
                layout=replace(table.layout, columns=tuple(columns)),
                notes=[note for note in table.notes if note.column != name],
                written={**table.written, name: written},
            )
    return table


def without_unreadable(table: LoadedTable, columns: Iterable[str]) -> LoadedTable:
    """The table without the rows whose image, in one of these columns, cannot be read. A warning names the files."""
    images = table.frame[list(columns)]
    if not (album := Album(paths_in(images))).unreadable:
        return table
    if not (kept := album.readable_rows(images)).any():
        raise InputError(f"No image of {table.name} can be read: {name_unreadable(album.unreadable)}. Check the paths.")
    text = f"Rows whose image cannot be read were set aside: {name_unreadable(album.unreadable)}."
    return replace(
        table,
        frame=table.frame[kept],
        notes=[*table.notes, Note(images.columns[0], text, warning=True)],
        written={name: cells.filter(pa.array(kept)) for name, cells in table.written.items()},
        lines=table.lines[kept],
    )
