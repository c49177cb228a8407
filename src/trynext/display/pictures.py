"""The pictures of some rows, as a block of a page."""

from collections.abc import Iterable

from trynext.data.images import data_uri, short_name
from trynext.display.blocks import Gallery, Thumbnail

MAX_PICTURES = 16


def gallery(caption: str, paths: Iterable[object], labels: Iterable[str]) -> Gallery:
    """The first of these pictures, each over its label and its file's name. Cells that give none are passed over."""
    shown: list[Thumbnail] = []
    for path, label in zip(paths, labels, strict=True):
        if len(shown) == MAX_PICTURES:
            break
        if uri := data_uri(path):
            shown.append(Thumbnail(uri, label, short_name(str(path))))
    return Gallery(caption, shown)
