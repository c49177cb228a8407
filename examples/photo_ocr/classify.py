"""Stage 3: says which character each piece of a word is."""

import string
from dataclasses import dataclass

import numpy as np

from .boxes import Box
from .network import Network
from .strips import TEXT_HEIGHT, Strip

CHARACTERS = string.digits + string.ascii_lowercase + string.ascii_uppercase
# Three more classes: any punctuation; the gap between words; and half a letter, two letters, or no text at all.
MARK, SPACE, JUNK = range(len(CHARACTERS), len(CHARACTERS) + 3)
CLASSES = JUNK + 1

# Five cells share the piece's width, and two of fixed width on each side show its neighbours.
_SHARES = np.array([0, 0, 0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1])
_OFFSETS = np.array([-10, -3, 0, 0, 0, 0, 0, 0, 3, 10])
_WIDTHS = np.log(TEXT_HEIGHT * np.geomspace(0.12, 1.8, 8))


@dataclass(frozen=True)
class Pieces:
    """A word cut into characters: piece i lies between columns `cuts[i]` and `cuts[i + 1]` of the strip."""

    strip: Strip
    cuts: np.ndarray


@dataclass(frozen=True)
class Guess:
    """A word as the chance of each class at each place."""

    chances: np.ndarray
    box: Box


def classify(network: Network, words: list[Pieces]) -> list[Guess]:
    return [
        Guess(chances(network, word.strip, word.cuts[:-1], word.cuts[1:]), word.strip.box_of(*word.cuts[[0, -1]]))
        for word in words
    ]


def chances(network: Network, strip: Strip, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return network.chances(piece_features(strip, starts, ends))


def piece_features(strip: Strip, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    widths = (ends - starts).clip(1)[:, None]
    gradients = strip.features(starts[:, None] + widths * _SHARES + _OFFSETS, core=slice(2, -2))
    return np.hstack([gradients, np.tanh(2 * (np.log(widths) - _WIDTHS))], dtype=np.float32)


def classes_of(text: str) -> np.ndarray:
    return np.array([CHARACTERS.find(c) if c in CHARACTERS else SPACE if c == " " else MARK for c in text], dtype=int)


def caseless(chances: np.ndarray) -> np.ndarray:
    """The chances of the ten digits and of the 26 letters in either case."""
    return np.hstack([chances[:, :10], chances[:, 10:36] + chances[:, 36:MARK]])
