"""Finds fonts, and sets lines of text in them with the place of every character known."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from trynext import InputError

SIZE = 36
LINE_HEIGHT = 46
_BASELINE = 34


def find_fonts(folder: Path | None) -> list[Path]:
    """The fonts with Latin letters in `folder`, or else on this machine and in matplotlib."""
    if folder is None:
        paths = {entry.fname for entry in font_manager.FontManager().ttflist}
    else:
        paths = set(font_manager.findSystemFonts([str(folder)]))
    fonts = [Path(path) for path in sorted(paths) if _is_latin(path)]
    if not fonts:
        raise InputError(f"{folder} has no .ttf or .otf font with Latin letters. Choose another with --fonts.")
    return fonts


def _is_latin(path: str) -> bool:
    """Symbol fonts put their pictures at the codes of letters, so the shapes are checked as well."""
    try:
        if not set(map(ord, string.ascii_letters + string.digits)) <= font_manager.get_font(path).get_charmap().keys():
            return False
        rows = {letter: np.flatnonzero(_glyph(Path(path), letter)[0].any(axis=1)) for letter in "xhpq"}
    except (OSError, RuntimeError):
        return False
    if not all(map(len, rows.values())):
        return False
    return rows["h"][0] < rows["x"][0] - 2 and min(rows["p"][-1], rows["q"][-1]) > rows["x"][-1] + 2


def is_italic(path: Path) -> bool:
    style = (_font(path).getname()[1] or "").lower()
    return "italic" in style or "oblique" in style


@cache
def _font(path: Path) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, SIZE, layout_engine=ImageFont.Layout.BASIC)


@cache
def _glyph(path: Path, character: str) -> tuple[np.ndarray, float, float]:
    """The character's ink, how far right of the pen that starts, and how far the pen then moves."""
    image = Image.new("L", (3 * SIZE, LINE_HEIGHT))
    ImageDraw.Draw(image).text((SIZE, _BASELINE), character, fill=255, font=_font(path), anchor="ls")
    left, _, right, _ = image.getbbox() or (SIZE, 0, SIZE + 1, 0)
    return np.asarray(image)[:, left:right], left - SIZE, _font(path).getlength(character)


def set_line(words: Sequence[str], font: Path, tracking: float, space: float) -> tuple[np.ndarray, np.ndarray]:
    """The ink of the words, and the edges of their characters and of the spaces between them."""
    pen, placed, edges = float(SIZE), [], []
    for word in words:
        spans = []
        for character in word:
            ink, offset, advance = _glyph(font, character)
            left = round(pen + offset)
            placed.append((left, ink))
            spans.append((left, left + ink.shape[1]))
            pen += advance + tracking
        lefts, rights = np.array(spans).T
        edges += [lefts[0] - 1, *(rights[:-1] + lefts[1:]) / 2, rights[-1] + 1]
        pen = max(pen + space, rights[-1] + space)
    line = np.zeros((LINE_HEIGHT, round(pen) + SIZE), dtype=np.uint8)
    for left, ink in placed:
        place = line[:, left : left + ink.shape[1]]
        np.maximum(place, ink, out=place)
    return line, np.array(edges)
