"""Makes labelled pictures of signs, with the faults of real photos.

The ranges of the random draws describe the signs that the reader should expect.
"""

import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from .fonts import LINE_HEIGHT, is_italic, set_line
from .photos import Label, Photo

LINES = 3
_MARGIN = 14


def render_sign(fonts: Sequence[Path], words: Sequence[str], rng: Generator) -> Photo:
    """A few lines in one font, on a cluttered ground, blurred and noisy."""
    ink, labels = _lay_out(_font(fonts, rng), words, rng)
    scale = np.exp(rng.uniform(np.log(0.3), np.log(1.1)))
    width, height = round(ink.width * scale * np.exp(rng.normal(-0.05, 0.25))), round(ink.height * scale)
    across, down = width / ink.width, height / ink.height
    sign = _decorate(ink, labels, rng).filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.25) ** 2))
    shade = np.asarray(sign.resize((width, height), Image.Resampling.BILINEAR), dtype=np.float32) / 255 - 0.5
    direction = rng.choice([-1, 1])
    gray = _photograph(direction * shade, rng)
    return Photo(
        np.repeat(gray[..., None], 3, axis=2),
        [label.scaled(across, down, float(direction)) for label in labels],
    )


def _font(fonts: Sequence[Path], rng: Generator) -> Path:
    """Half of all fonts are italic, but few signs are, so an italic one must be drawn twice running."""
    first, second = (fonts[index] for index in rng.integers(len(fonts), size=2))
    return second if is_italic(first) else first


def _word(words: Sequence[str], rng: Generator) -> str:
    """Mostly dictionary words. Numbers and random letters make up for the characters that those seldom have."""
    kind, length = rng.random(), rng.integers(1, 7)
    if kind < 0.1:
        word = "".join(rng.choice(list(string.digits), length))
    elif kind < 0.27:
        word = "".join(rng.choice(list(string.ascii_lowercase), length))
    elif kind < 0.3:
        word = "".join(rng.choice(list(string.ascii_uppercase + 3 * string.digits), length))
    else:
        word = words[int(rng.integers(len(words)))][: rng.integers(2, 12)]
    mark = rng.choice(["{}.", "{},", "{}:", "{}!", "({})", "{}'s", "{}-", "&", "{}?", "£{}", "{}/", '"{}"'])
    return str(mark).format(word) if rng.random() < 0.12 else word


def _lay_out(font: Path, words: Sequence[str], rng: Generator) -> tuple[Image.Image, list[Label]]:
    tracking = rng.uniform(2, 13) if rng.random() < 0.17 else rng.uniform(-2.5, 2)
    slant, pitch = rng.normal(0.1, 0.12) if rng.random() < 0.1 else rng.normal(0, 0.07), rng.integers(36, 60)
    sheet, labels = np.zeros((2 * _MARGIN + (LINES - 1) * pitch + LINE_HEIGHT, 2000), dtype=np.uint8), []
    for row in range(LINES):
        case = (str.upper, str.capitalize, str.lower)[rng.choice(3, p=[0.45, 0.33, 0.22])]
        text = [case(_word(words, rng)) for _ in range(rng.integers(1, 4))]
        line, edges = set_line(text, font, tracking, rng.uniform(6, 17) + max(0, tracking))
        left, top = rng.integers(40), _MARGIN + row * pitch
        place = sheet[top : top + LINE_HEIGHT, left : left + line.shape[1]]
        np.maximum(place, line[:, : place.shape[1]], out=place)
        inked = top + np.flatnonzero(line.any(axis=1))
        shift = left - slant * (inked.mean() - len(sheet) / 2)
        labels.append(Label(" ".join(text), edges + shift, inked[0], inked[-1] + 1, np.ones(3)))
    image = Image.fromarray(sheet[:, : round(max(label.edges[-1] for label in labels)) + 50])
    shear = (1, slant, -slant * len(sheet) / 2, 0, 1, 0)
    return image.transform(image.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR), labels


def _decorate(ink: Image.Image, labels: list[Label], rng: Generator) -> Image.Image:
    """Light letters on a darker ground, at times bolder than the font, or with an outline or a shadow."""
    sign = Image.new("L", ink.size, 80)
    _clutter(ImageDraw.Draw(sign), labels, rng)
    if rng.random() < 0.3:
        ink = _thicken(ink, rng.uniform(0.5, 1.1))
    effect = rng.random()
    if effect < 0.08:
        sign.paste(int(rng.integers(0, 60)), mask=_thicken(ink, rng.uniform(1, 2)))
    elif effect < 0.2:
        sign.paste(int(rng.integers(0, 140)), tuple(rng.integers(-3, 4, 2).tolist()), mask=ink)
    sign.paste(200, mask=ink)
    return sign


def _thicken(ink: Image.Image, radius: float) -> Image.Image:
    return Image.fromarray((np.asarray(ink.filter(ImageFilter.GaussianBlur(radius))).clip(0, 85) * 3).astype(np.uint8))


def _clutter(draw: ImageDraw.ImageDraw, labels: list[Label], rng: Generator) -> None:
    """Rules, borders and emblems beside the lines, and faint streaks behind them."""
    for label in labels:
        left, top, right, bottom = label.box
        tone, gap, stroke = int(rng.integers(256)), rng.uniform(4, 20), int(rng.integers(1, 12))
        if rng.random() < 0.15:
            y = float(rng.choice([top - gap / 3 - 2, bottom + gap / 3 + 2]))
            draw.line((left - 40, y, right + 40, y), fill=tone, width=1 + stroke // 4)
        if rng.random() < 0.35:
            x = float(rng.choice([left - gap - stroke / 2, right + gap + stroke / 2]))
            draw.line((x, top - 12, x + rng.normal(0, 2), bottom + 12), fill=tone, width=stroke)
        for x in np.arange(right + gap, right + rng.uniform(-100, 200), 30):
            corners = rng.uniform((x, top - 6), (x + 36, bottom + 6), (rng.integers(3, 7), 2))
            draw.polygon(corners.ravel().tolist(), fill=int(rng.integers(256)))
        if rng.random() < 0.2:
            ends = rng.uniform((left, top - 40), (right, bottom + 40), (4, 2))
            draw.line(ends.ravel().tolist(), fill=int(rng.integers(50, 120)), width=stroke)


def _photograph(shade: np.ndarray, rng: Generator) -> np.ndarray:
    """Uneven light, a mottled surface, a camera's tone curve and its noise."""
    light = np.exp(0.3 * _blotches(shade.shape, 50, rng))
    texture = rng.exponential(0.025) * _blotches(shade.shape, int(rng.integers(2, 14)), rng)
    noise = rng.exponential(0.012) * rng.standard_normal(shade.shape, dtype=np.float32)
    gray = (0.5 + rng.uniform(0.25, 1.2) * (shade * light + texture + noise)).clip(0, 1)
    return (255 * gray ** float(np.exp(rng.normal(0, 0.3)))).astype(np.uint8)


def _blotches(shape: tuple[int, ...], size: int, rng: Generator) -> np.ndarray:
    coarse = rng.standard_normal((shape[0] // size + 2, shape[1] // size + 2), dtype=np.float32)
    return np.asarray(Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
