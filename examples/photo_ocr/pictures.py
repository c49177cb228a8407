"""Opens a photo, and draws on it what was read."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from trynext import InputError

from .spell import Word


def open_photo(path: Path) -> np.ndarray:
    """The photo, upright, as height by width by RGB."""
    try:
        with Image.open(path) as image:
            return np.asarray(_as_seen(ImageOps.exif_transpose(image)))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a photo ({error}). Give a JPEG or PNG file.") from error


def _as_seen(image: Image.Image) -> Image.Image:
    """A plain conversion would turn 16-bit gray white, and hide black letters on a transparent ground."""
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "silver"), image.convert("RGBA"))
    return image.convert("RGB")


def with_boxes(pixels: np.ndarray, words: Iterable[Word]) -> Image.Image:
    image = Image.fromarray(pixels)
    size = max(12, max(image.size) // 40)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    for word in words:
        draw.rectangle(word.box, outline="lime", width=size // 8)
        corner = max(0, word.box[0]), max(0, word.box[1] - size - 2)
        draw.rectangle(draw.textbbox(corner, word.text, font, stroke_width=2), fill="lime")
        draw.text(corner, word.text, "black", font)
    return image
