"""Scores a reader on labelled photos, and finds the stage that holds it back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import trynext

from .classify import CLASSES, Guess, Pieces, classes_of
from .photos import Label, Photo
from .reader import Reader
from .spell import Word
from .strips import Region, Strip

SHORTEST_WORD = 3


def tally(found: Iterable[Word], true: Iterable[Word]) -> tuple[int, int, int]:
    """How many words are right, found and true. Case, punctuation, place and short words are ignored."""
    mine, theirs = _counted(found), _counted(true)
    return (mine & theirs).total(), mine.total(), theirs.total()


def _counted(words: Iterable[Word]) -> Counter[str]:
    plain = ("".join(filter(str.isalnum, word.text)).casefold() for word in words)
    return Counter(text for text in plain if len(text) >= SHORTEST_WORD)


def f1(right: int, found: int, true: int) -> float:
    return 2 * right / (found + true) if found + true else 1.0


def true_words(photo: Photo) -> list[Word]:
    return [Word(label.text, label.box) for label in photo.labels]


def ceiling(reader: Reader, photos: Sequence[Photo]) -> Any:
    """The labels give every stage's true output: the words' boxes, their cuts, their characters and their text."""
    pieces = [[_true_pieces(photo, label) for label in photo.labels] for photo in photos]
    truths: dict[str, Sequence[Any]] = {
        "detect": [[word.strip for word in words] for words in pieces],
        "split": pieces,
        "classify": [[Guess(np.eye(CLASSES)[classes_of(x.text)], x.box) for x in photo.labels] for photo in photos],
        "spell": [true_words(photo) for photo in photos],
    }
    inputs = [photo.pixels for photo in photos]
    return trynext.ceiling(reader.stages, inputs, truths, score=lambda found, true: f1(*tally(found, true)))


def _true_pieces(photo: Photo, label: Label) -> Pieces:
    strip = Strip.cut(photo.pixels, Region(label.box, 0, label.ink).widened(0.3))
    return Pieces(strip, strip.columns_at(label.edges))
