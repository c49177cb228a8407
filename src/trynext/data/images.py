"""Columns of image paths: recognizing them, and decoding each file once into a small square of pixels.

A `DecodedImage` is reused for as long as its file is unchanged and something holds it. A dataset holds those of
its rows in an `Album`, which travels with it to worker processes and to Dask, where no file is then opened.
"""

import base64
import io
import os
import re
import stat
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series

from trynext.data.convert import to_texts
from trynext.data.frames import Features, as_frame
from trynext.errors import InputError
from trynext.keywords import keyword

if TYPE_CHECKING:
    from PIL.Image import Image

# Every picture is decoded to this many pixels a side, whatever its shape.
SIDE = 32
# A small file can unpack to gigabytes, so the size in its header is checked first.
MAX_PIXELS = 64_000_000
# Pillow knows more formats, but some are read by running another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIX = re.compile(r"(?i)\.(png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m)$")
_SAMPLED_CELLS = 100
_NAMED_FILES = 5
# A cell stands for a distorted copy if its path is followed by this, which no path can contain, and by three numbers:
# the pixels to move down, the pixels to move right, and 1 to mirror it.
_DISTORTED = "\0"
_NO_FILE = (0, 0, 0)


class UnreadableImage(InputError):
    """A file that cannot be used as a picture. `reason` completes the sentence "The file ..."."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"The image {self.path} {self.reason}. Replace the file, or leave out its row."


@dataclass(eq=False)
class DecodedImage:
    """`stamp` is its file's size and times. One that was `received` from another process needs no file here."""

    stamp: tuple[int, ...]
    pixels: np.ndarray
    received: bool = False


_decoded: "WeakValueDictionary[str, DecodedImage]" = WeakValueDictionary()
# Holds about 60 MB, so that a model which is fitted without a dataset, as by cross_val_score, also decodes once.
_recent: deque[DecodedImage] = deque(maxlen=20_000)
_permitted: ContextVar[Callable[[], set[str]] | None] = ContextVar("permitted", default=None)


@contextmanager
def only_images_in(X: Features) -> Iterator[None]:
    """Give pixels only for the paths in these rows. Within another such block, the outer one's rows count."""

    def named() -> set[str]:
        rows = as_frame(X)
        return set(paths_in(rows.loc[:, [dtype.kind == "O" for dtype in rows.dtypes]]))

    token = _permitted.set(_permitted.get() or cache(named))
    try:
        yield
    finally:
        _permitted.reset(token)


class ImageReader:
    """A part of a model that opens image files. One from a model file is `confined` to `only_images_in`."""

    confined = False

    def check_access(self) -> None:
        if self.confined and _permitted.get() is None:
            raise InputError(
                "A loaded model opens only the images that its rows name, which cannot be checked for a part of it "
                "that runs alone or in parallel. Call the whole model, or if you made the file yourself, load it "
                f"with {keyword('trust', ['trynext'])}."
            )


def is_image_name(text: str) -> bool:
    return bool(_SUFFIX.search(text.partition(_DISTORTED)[0]))


def names_images(column: pd.Series) -> bool:
    """Whether most cells end as the names of image files do, whether or not there are such files."""
    sample = _sample(column)
    return 2 * sum(map(is_image_name, sample)) > len(sample)


def holds_images(column: pd.Series, folder: Path = Path()) -> bool:
    """Whether the cells name images, and some of the files are there, counting from `folder`."""
    if not names_images(column):
        return False
    paths = (cell.partition(_DISTORTED)[0] for cell in _sample(column) if is_image_name(cell))
    return any(_stamp(str(folder / path)) != _NO_FILE or _is_received(path) for path in paths)


def may_hold_paths(X: Features) -> bool:
    """Whether `X` is worth turning into a frame to look for images in: a table, or a list or array of texts."""
    if isinstance(X, list | tuple):
        return any(isinstance(cell, str | os.PathLike) for cell in X[:_SAMPLED_CELLS])
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OU" and X.ndim in (1, 2)
    return is_into_dataframe(X) or is_into_series(X)


def image_columns(frame: pd.DataFrame | None) -> list[Any]:
    if frame is None:
        return []
    once = frame.dtypes[~frame.columns.duplicated(keep=False)]
    return [name for name, dtype in once.items() if dtype.kind == "O" and holds_images(frame[name])]


def _sample(column: pd.Series) -> list[str]:
    if column.dtype.kind != "O":
        return []
    present = column.dropna()
    cells = present.iloc[:: max(1, len(present) // _SAMPLED_CELLS)].tolist()
    return [str(cell) if isinstance(cell, str | os.PathLike) else "" for cell in cells if not _is_blank(cell)]


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell


def _is_received(path: str) -> bool:
    return (known := _decoded.get(path)) is not None and known.received


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than this call)
    except (OSError, ValueError):
        return _NO_FILE
    # Opening a pipe or a device could wait for ever.
    return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else _NO_FILE


def open_image(path: str, at_least: int | None = None) -> "Image":
    """The file as an upright RGB image. A JPEG may be decoded smaller, and sooner, down to `at_least` pixels a side."""
    from PIL import Image, ImageOps

    if _stamp(path) == _NO_FILE:
        raise UnreadableImage(path, "was not found")
    huge = UnreadableImage(path, f"has over {MAX_PIXELS // 10**6} million pixels")
    try:
        # Pillow warns of large sizes, which are refused here, and of damaged metadata, which does no harm.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if at_least:
                image.draft("RGB", (at_least, at_least))
            return _as_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise huge from None
    except PermissionError as error:
        raise UnreadableImage(path, "may not be read") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImage(path, "is damaged, or is no image") from error


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255. Scans seldom fill their 16 or 32 bits, so each is stretched to its own range.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        image = Image.fromarray(np.round(255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    if image.has_transparency_data:
        # On gray, a drawing shows whether its ink is black or white.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
    return image.convert("RGB")


def picture_of(path: str) -> DecodedImage:
    if (permitted := _permitted.get()) and path not in permitted():
        raise UnreadableImage(path, "is not named by these rows")
    stamp, known = _stamp(path), _decoded.get(path)
    if known is not None and (known.stamp == stamp or (known.received and stamp == _NO_FILE)):
        return known
    picture = _decoded[path] = DecodedImage(stamp, np.asarray(open_image(path, 4 * SIDE).resize((SIDE, SIDE))))
    _recent.append(picture)
    return picture


def to_pixels(column: pd.Series, *, coerce: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Bytes of shape (rows, SIDE, SIDE, 3), and which rows have a picture.

    A file that cannot be read is an UnreadableImage, or with `coerce` counts as an empty cell.
    """
    pixels, present = np.zeros((len(column), SIDE, SIDE, 3), dtype=np.uint8), np.zeros(len(column), dtype=bool)
    for row, cell in enumerate(to_texts(column).tolist()):
        path, _, distortion = cell.partition(_DISTORTED)
        try:
            if path:
                pixels[row], present[row] = _distort(picture_of(path).pixels, distortion), True
        except UnreadableImage:
            if not coerce:
                raise
    return pixels, present


def distorted(column: pd.Series, moves: np.ndarray, mirror: bool) -> pd.Series:
    """Cells that `to_pixels` reads as these pictures, each moved by its (down, right) pixels. No file is written."""
    paths = (cell.partition(_DISTORTED)[0] for cell in to_texts(column).tolist())
    cells = [
        f"{path}{_DISTORTED}{down} {right} {mirror:d}" if path else None
        for path, (down, right) in zip(paths, moves.tolist(), strict=True)
    ]
    return pd.Series(cells, column.index, dtype=object, name=column.name)


def _distort(pixels: np.ndarray, distortion: str) -> np.ndarray:
    if not distortion:
        return pixels
    down, right, mirror = map(int, distortion.split())
    # Clipping repeats the edge into the space that the move leaves.
    moved = pixels.take(np.arange(SIDE) - down, 0, mode="clip").take(np.arange(SIDE) - right, 1, mode="clip")
    return moved[:, ::-1] if mirror else moved


class Album:
    """The pictures of some paths. `unreadable` has the reason for each path that gave none.

    Its pickle has every file's stamp and pixels, so a fingerprint of it changes whenever a file does.
    """

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.pictures: dict[str, DecodedImage] = {}
        self.unreadable: dict[str, str] = {}
        for path in paths:
            try:
                self.pictures[path] = picture_of(path)
            except UnreadableImage as error:
                self.unreadable[path] = error.reason

    def readable_rows(self, frame: pd.DataFrame) -> np.ndarray:
        return ~np.any([to_texts(cells).isin(list(self.unreadable)) for _, cells in frame.items()], axis=0)

    def __getstate__(self) -> tuple[np.ndarray, ...]:
        pictures = self.pictures.values()
        stamps, pixels = np.array([each.stamp for each in pictures]), np.array([each.pixels for each in pictures])
        return np.array(list(self.pictures), dtype=object), stamps, pixels

    def __setstate__(self, state: tuple[np.ndarray, ...]) -> None:
        self.pictures = {
            path: DecodedImage(tuple(stamp.tolist()), pixels, received=True)
            for path, stamp, pixels in zip(*state, strict=True)
        }
        self.unreadable = {}
        _decoded.update(self.pictures)


def paths_in(frame: pd.DataFrame) -> list[str]:
    """The distinct paths in these columns."""
    return list(dict.fromkeys(path for _, cells in frame.items() for path in to_texts(cells).tolist() if path))


def name_unreadable(reasons: Mapping[str, str]) -> str:
    """Such as "cat/7.png was not found; dog/2.png is damaged, or is no image"."""
    named = [f"{short_name(path)} {reason}" for path, reason in list(reasons.items())[:_NAMED_FILES]]
    return "; ".join([*named, *[f"and {len(reasons) - len(named):,} more"] * (len(reasons) > len(named))])


def short_name(path: Any) -> str:
    """The file and its folder, which is often its class."""
    return "/".join(Path(str(path)).parts[-2:])


def data_uri(path: Any, side: int = 96) -> str | None:
    """A copy of at most `side` pixels a side, without metadata, for a page to hold. None if it cannot be read."""
    try:
        image = open_image(str(path), side)
    except UnreadableImage:
        return None
    image.thumbnail((side, side))
    # A tiny picture is shown enlarged, where JPEG's artifacts would be seen.
    kind, written = "png" if max(image.size) <= 2 * SIDE else "jpeg", io.BytesIO()
    image.info = {}
    image.save(written, kind)
    return f"data:image/{kind};base64,{base64.b64encode(written.getvalue()).decode()}"
