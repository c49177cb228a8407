"""Reduces an image to a few colors by k-means on its pixels."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from trynext.data.schema import Kind
from trynext.display.blocks import Lead, Page, Table
from trynext.display.charts import Chart, Picture
from trynext.display.result import Result
from trynext.display.words import count, percent
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError
from trynext.output import atomic
from trynext.problem.options import seed_of
from trynext.tasks.cluster.model import nearest
from trynext.tasks.cluster.partitions import refined, restarted, spread_starts, tightest
from trynext.tasks.fields import Field, Fields
from trynext.tasks.space import sample_rows

CHANNELS = ["red", "green", "blue"]
MAX_COLORS = 256
MAX_PIXELS = 60_000_000
# Restarts are tried on a few pixels, and the best is refined on more.
RESTARTS = 3
START_PIXELS = 3000
FIT_PIXELS = 50_000
PREVIEW_SIDE = 480
OPAQUE = 255


@dataclass
class PaletteModel:
    """Gives rows of red, green and blue, from 0 to 255, their nearest color."""

    colors: np.ndarray

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(CHANNELS, dtype=object)

    @property
    def codes(self) -> np.ndarray:
        return np.array([f"#{color.tobytes().hex()}" for color in self.colors])

    def predict(self, X: Any) -> np.ndarray:
        pixels = Fields(CHANNELS, [Field(name, Kind.NUMBER) for name in CHANNELS], {}).read(X)
        return nearest(pixels, self.colors.astype(float))

    def annotate(self, frame: pd.DataFrame) -> pd.DataFrame:
        indices = self.predict(frame)
        return pd.DataFrame({"color": indices, "hex": self.codes[indices]}, index=frame.index)


@dataclass(frozen=True, repr=False, eq=False)
class Palette(Result):
    """An image in a few colors.

    Attributes
    ----------
    indices : ndarray
        Each pixel's row of `colors`.
    shares : ndarray
        The share of the visible pixels that has each color.
    error : float
        The root mean square change of a channel, from 0 to 255.
    original, original_colors
        The image as it was given, in RGBA, and its number of colors.
    model : PaletteModel
        What `trynext.save_model` saves, to give new pixels their color.
    """

    model: PaletteModel
    indices: np.ndarray
    original: np.ndarray
    original_colors: int
    shares: np.ndarray
    error: float

    exported = ("width", "height", "original_colors", "colors", "error", "table")

    @property
    def height(self) -> int:
        return self.indices.shape[0]

    @property
    def width(self) -> int:
        return self.indices.shape[1]

    @property
    def colors(self) -> np.ndarray:
        """Red, green and blue from 0 to 255, commonest first."""
        return self.model.colors

    @property
    def image(self) -> np.ndarray:
        """The image in the palette's colors, height by width by 3."""
        return self.colors[self.indices]

    @property
    def table(self) -> pd.DataFrame:
        channels = dict(zip(CHANNELS, self.colors.T, strict=True))
        return pd.DataFrame(
            {"color": range(len(self.colors)), "hex": self.model.codes, **channels, "share": self.shares}
        )

    def save(self, path: str | Path) -> Path:
        """Write the image as PNG, with its transparency."""
        if Path(path).suffix.lower() != ".png":
            raise InputError(f"{path} would be a PNG file, which keeps the colors exact. End its name with .png.")
        picture = Image.fromarray(self.indices)
        picture.putpalette(self.colors.tobytes())
        if (self.original[..., 3] < OPAQUE).any():
            picture = Image.fromarray(np.dstack([self.image, self.original[..., 3]]))
        with atomic(Path(path)) as scratch:
            picture.save(scratch, "PNG")
        return Path(path)

    def page(self) -> Page:
        size, step = len(self.colors), -(-max(self.indices.shape) // PREVIEW_SIDE)
        lead = Lead(
            count(size, "color"),
            f"They stand for {self.original_colors:,}, and a channel moves by {self.error:.1f} of 255 "
            "(root mean square). "
            f"A pixel takes {count(max(1, (size - 1).bit_length()), 'bit')} in place of 24.",
        )
        strip = np.repeat(self.colors, np.maximum(1, (self.shares * PREVIEW_SIDE).round().astype(int)), axis=0)
        commonest = f"Widths are shares of the image. {self.model.codes[0]} covers {percent(self.shares[0])}."
        blocks = [
            Chart("Before", f"{count(self.original_colors, 'color')}.", [Picture(self.original[::step, ::step, :3])]),
            Chart("After", f"{count(size, 'color')}.", [Picture(self.colors[self.indices[::step, ::step]])]),
            Chart("Palette", commonest, [Picture(np.tile(strip, (PREVIEW_SIDE // 6, 1, 1)))]),
        ]
        table = Table(self.table, formats={"share": ".1%"}, limit=32)
        return Page("Palette", f"{self.width:,} × {self.height:,} pixels · k-means", [lead, *blocks, table])


@with_shared_parameters
def palette(image: str | Path | Image.Image | np.ndarray, colors: int = 16, *, random_state: Any = 0) -> Palette:
    """Reduce an image to a few colors, by k-means on its pixels.

    Parameters
    ----------
    image : path, Pillow image or array
        An array is height by width, with 3 or 4 channels for color, and values from 0 to 1 or from 0 to 255.
    colors : int, default 16
        The most colors to keep, from 1 to 256.

    Returns
    -------
    Palette
        The colors and the image in them. Its `save` writes a PNG file.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> pixels = np.random.default_rng(0).integers(256, size=(20, 30, 3))
    >>> trynext.palette(pixels, 4).colors.shape
    (4, 3)
    """
    if not isinstance(colors, Integral) or not 1 <= colors <= MAX_COLORS:
        raise InputError(f"A palette cannot have {colors} colors. Give a whole number from 1 to {MAX_COLORS}.")
    random_state = seed_of(random_state)
    original = _pixels(image)
    packed = original.view("<u4").ravel() & 0xFFFFFF
    visible = packed[original[..., 3].ravel() > 0]
    if not len(visible):
        raise InputError("The image has no visible pixel. Give one that is not empty or wholly transparent.")
    distinct, counts = np.unique(visible, return_counts=True)
    shades = _unpacked(distinct)
    centers = shades if len(shades) <= colors else _centers(visible, shades, counts, colors, random_state)
    centers = np.unique(centers.round(), axis=0)
    chosen = nearest(shades, centers)
    shares = np.bincount(chosen, counts, len(centers)) / len(visible)
    order = np.argsort(-shares, kind="stable")
    lookup = np.zeros(2**24, dtype=np.uint8)
    lookup[distinct] = np.argsort(order)[chosen]
    error = float(np.sqrt(np.average(((shades - centers[chosen]) ** 2).mean(axis=1), weights=counts)))
    order = order[shares[order] > 0]
    indices = lookup[packed].reshape(original.shape[:2])
    return Palette(PaletteModel(centers[order].astype(np.uint8)), indices, original, len(shades), shares[order], error)


def _centers(pixels: np.ndarray, shades: np.ndarray, counts: np.ndarray, colors: int, seed: int) -> np.ndarray:
    few = pixels[sample_rows(len(pixels), START_PIXELS, seed)]
    if len(np.unique(few)) < 4 * colors:
        # The image has few distinct colors. A sample would miss small patches, so cluster all the colors, weighted.
        starts = spread_starts(shades, colors, RESTARTS, seed, counts)
        return tightest(refined(shades, start, counts) for start in starts).centers
    start = restarted(_unpacked(few), colors, RESTARTS, seed).centers
    return refined(_unpacked(pixels[sample_rows(len(pixels), FIT_PIXELS, seed)]), start).centers


def _unpacked(packed: np.ndarray) -> np.ndarray:
    return (packed[:, None] >> np.array([0, 8, 16], dtype=np.uint32) & 0xFF).astype(float)


def _pixels(image: Any) -> np.ndarray:
    """Height by width by red, green, blue and opacity, as bytes."""
    if isinstance(image, str | Path):
        try:
            with Image.open(image) as opened:
                return _pixels(opened)
        except (OSError, Image.DecompressionBombError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {image} as an image ({cause}). Give a PNG, JPEG, GIF or WebP file."
            ) from error
    if not isinstance(image, Image.Image):
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    if image.width * image.height > MAX_PIXELS:
        raise InputError(f"The image has {image.width * image.height:,} pixels. Scale it to at most {MAX_PIXELS:,}.")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        # Pillow would clip 16-bit gray at 255, not scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image.convert("RGBA"))


def _as_bytes(array: np.ndarray) -> np.ndarray:
    shaped = array.size and array.ndim >= 2 and array.shape[2:] in ((), (3,), (4,))
    if not shaped or array.dtype.kind not in "biuf" or not ((array >= 0) & (array <= OPAQUE)).all():
        raise InputError(
            f"An array of shape {array.shape} and these values is not an image. Give height by width, with 3 or 4 "
            "channels for color, and values from 0 to 1 or from 0 to 255."
        )
    fractions = array.dtype.kind in "bf" and array.max() <= 1
    return np.round(array * float(OPAQUE) if fractions else array).astype(np.uint8)
