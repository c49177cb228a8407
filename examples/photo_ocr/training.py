"""Trains the reader's networks on rendered signs, and on labelled photos if there are any."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from .classify import CLASSES
from .detect import KINDS, NO_TEXT, Detector
from .fitting import Rows, fit_classes, fit_numbers, stacked
from .network import Network
from .photos import Photo
from .reader import Reader
from .render import render_sign
from .samples import Line, cut_rows, false_lines, piece_rows, text_lines, window_rows
from .windows import SCALE_STEP

log = logging.getLogger(__name__)

# The detector and the cutter have two classes each, and need only these shares of the signs.
DETECTOR_SHARE, CUTTER_SHARE = 0.125, 0.25
# Real words are few, so each is cut out anew for every so many rendered signs.
SIGNS_PER_COPY = 600
# Neighbouring windows are much alike, so a sample of each sort teaches as much as all of them.
WINDOWS_A_SIGN, WINDOWS_A_PHOTO = 50, 400
PASSES = 6


def train(fonts: Sequence[Path], words: Sequence[str], photos: Sequence[Photo], signs: int, seed: int) -> Reader:
    course = Course(fonts, words, photos, signs, seed)
    detector = course.detector()
    cutter = course.cutter()
    return Reader(detector, cutter, course.classifier(detector, cutter), list(words))


@dataclass(frozen=True)
class Course:
    """What the networks learn from. Signs are rendered as they are needed, so that only features are kept."""

    fonts: Sequence[Path]
    words: Sequence[str]
    photos: Sequence[Photo]
    signs: int
    seed: int

    def detector(self) -> Detector:
        """Hard negative mining: a second network also trains on the windows that a first one got wrong."""
        log.info("Training the detector")
        rng = np.random.default_rng([self.seed, 0])
        first = stacked(self._windows(self.photos, rng, None))
        rough = fit_classes((first[0], first[1][:, 0]), len(KINDS), (64,), 2)
        features, targets = stacked(chain([first], self._windows(map(_varied, self.photos), rng, rough)))
        text = targets[:, 0] != NO_TEXT
        return Detector(
            fit_classes((features, targets[:, 0]), len(KINDS), (128, 32), PASSES),
            fit_numbers((features[text], targets[text, 1:]), (128, 32), 2 * PASSES),
        )

    def cutter(self) -> Network:
        log.info("Training the cutter")
        rng = np.random.default_rng([self.seed, 1])
        rows = stacked(cut_rows(line, rng) for line in self._lines(CUTTER_SHARE, rng))
        return fit_classes(rows, 2, (128, 48), PASSES)

    def classifier(self, detector: Detector, cutter: Network) -> Network:
        log.info("Training the classifier")
        rng = np.random.default_rng([self.seed, 2])
        photos = chain(self._signs(DETECTOR_SHARE / 4, rng), self.photos)
        false = chain.from_iterable(false_lines(photo, detector) for photo in photos)
        rows = stacked(piece_rows(line, cutter, rng) for line in chain(self._lines(1, rng), false))
        return fit_classes(rows, CLASSES, (512, 256), PASSES)

    def _windows(self, photos: Iterable[Photo], rng: Generator, earlier: Network | None) -> Iterator[Rows]:
        for sign in self._signs(DETECTOR_SHARE, rng):
            yield from window_rows(sign, rng, WINDOWS_A_SIGN)
        for photo in photos:
            yield from window_rows(photo, rng, WINDOWS_A_PHOTO, earlier)

    def _signs(self, share: float, rng: Generator) -> Iterator[Photo]:
        return (render_sign(self.fonts, self.words, rng) for _ in range(int(np.ceil(share * self.signs))))

    def _lines(self, share: float, rng: Generator) -> Iterator[Line]:
        for sign in self._signs(share, rng):
            yield from text_lines(sign, rng, run_on=1.5)
        # A real word's neighbours are not in its label, so its strip must stop short of them.
        for photo in list(self.photos) * int(np.ceil(share * self.signs / SIGNS_PER_COPY)):
            yield from text_lines(photo, rng, run_on=0.45)


def _varied(photo: Photo) -> Photo:
    """The photo's negative, half a step of scale smaller."""
    image, scale = Image.fromarray(255 - photo.pixels), SCALE_STEP**-0.5
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    return Photo(np.asarray(image), [label.scaled(scale, scale, ink=-1) for label in photo.labels])
