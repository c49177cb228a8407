"""Photos and their labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trynext import InputError

from .boxes import Box
from .pictures import open_photo

SIDES = ["left", "top", "right", "bottom"]
# Neighbouring files often show the same sign, so photos are split into parts in runs of this many.
BLOCK = 10
PARTS = ("training", "tuning", "held-out")


@dataclass(frozen=True)
class Label:
    """A word or line. Character i lies between edges i and i + 1; `ink` is its color minus the background's."""

    text: str
    edges: np.ndarray
    top: float
    bottom: float
    ink: np.ndarray

    @property
    def box(self) -> Box:
        return self.edges[0], self.top, self.edges[-1], self.bottom

    def scaled(self, across: float, down: float, ink: float) -> "Label":
        return Label(self.text, self.edges * across, self.top * down, self.bottom * down, self.ink * ink)


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray
    labels: list[Label]

    @property
    def boxes(self) -> np.ndarray:
        return np.reshape([label.box for label in self.labels], (-1, 4))


def labelled_photos(folder: Path, part: str) -> dict[Path, Photo]:
    """The photos of a labelled folder that belong to one of the parts."""
    words, characters = _table(folder / "words.csv", "text"), _table(folder / "characters.csv", "char")
    names = [name for n, name in enumerate(sorted(set(words["image"]))) if PARTS[n // BLOCK % len(PARTS)] == part]
    if not names:
        raise InputError(f"{folder} has no {part} photos. Label more than {PARTS.index(part) * BLOCK} photos.")
    photos = {}
    for name in names:
        pixels, own = open_photo(path := folder / "images" / name), characters[characters["image"] == name]
        photos[path] = Photo(
            pixels, [_label(word, own, pixels) for _, word in words[words["image"] == name].iterrows()]
        )
    return photos


def _table(path: Path, text: str) -> pd.DataFrame:
    types = {"image": str, **dict.fromkeys(SIDES, int), text: str}
    try:
        return pd.read_csv(path, usecols=list(types), dtype=types, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give a table of {', '.join(types)}.") from error


def _label(word: pd.Series, characters: pd.DataFrame, pixels: np.ndarray) -> Label:
    name, text, (left, top, right, bottom) = word["image"], word["text"], word[SIDES]
    lefts, tops, rights, bottoms = characters[SIDES].to_numpy().T
    own = (tops == top) & (bottoms == bottom) & (lefts + rights >= 2 * left) & (lefts + rights <= 2 * right)
    if not text or own.sum() != len(text):
        raise InputError(
            f'"{text}" in {name} has {own.sum()} character boxes. Give each character one, as high as its word.'
        )
    if not _crop(pixels, (left, top, right, bottom), 0).size:
        raise InputError(f'The box of "{text}" covers no part of {name}. Correct it in words.csv.')
    edges = np.append(np.sort(lefts[own]), rights[own].max()).astype(float)
    return Label(text, edges, top, bottom, _ink(pixels, (left, top, right, bottom)))


def _ink(pixels: np.ndarray, box: Box) -> np.ndarray:
    """The box's mean color against that of a thin frame around it, which is mostly background."""
    framed = _crop(pixels, box, 1 + (box[3] - box[1]) // 25)
    frame = np.concatenate([framed[0], framed[-1], framed[:, 0], framed[:, -1]])
    return _crop(pixels, box, 0).mean(axis=(0, 1)) - np.median(frame, axis=0)


def _crop(pixels: np.ndarray, box: Box, margin: float) -> np.ndarray:
    left, top, right, bottom = np.add(box, [-margin, -margin, margin, margin]).clip(0).astype(int)
    return pixels[top:bottom, left:right]
