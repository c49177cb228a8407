"""Stage 1: scores sliding windows as text or not, and merges those that stand in a row into regions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .boxes import best_apart
from .network import Network
from .strips import Region, Strip
from .windows import CELL, STRIDE, Windows, slide

# A window's classes. Class - NO_TEXT is the sign of the text's contrast with its background.
KINDS = DARK_TEXT, NO_TEXT, LIGHT_TEXT = range(3)
# Low, because later stages can drop a false region but cannot find a missed one.
TEXT_CHANCE = 0.25
# The chances of a region's windows must add up to this.
LEAST_EVIDENCE = 1.2
# These bound the time on a photo full of text or of texture.
MOST_WINDOWS, MOST_REGIONS = 1500, 60
# A line's first or last letter is often missed, so its strip runs on by this many heights.
RUN_ON = 1.3


@dataclass(frozen=True)
class Detector:
    """`finder` says whether a window is centered on text, and `placer` how many cells off its top and bottom are."""

    finder: Network
    placer: Network

    def __call__(self, pixels: np.ndarray) -> list[Strip]:
        return [Strip.cut(pixels, region.widened(RUN_ON)) for region in self.regions(slide(pixels))]

    def regions(self, scales: Iterable[Windows]) -> list[Region]:
        """The likeliest lines. They may overlap: the last stage keeps the one that reads best."""
        found = [line for windows in scales if len(windows.rows) for line in self._lines(windows)]
        boxes, evidence = np.reshape([region.box for region, _ in found], (-1, 4)), np.array([e for _, e in found])
        return [found[index][0] for index in best_apart(boxes, evidence, overlap=0.9)[:MOST_REGIONS]]

    def _lines(self, windows: Windows) -> Iterator[tuple[Region, float]]:
        every_chance = self.finder.chances(windows.features(slice(None)))
        for kind in (DARK_TEXT, LIGHT_TEXT):
            chances = every_chance[:, kind]
            if not len(peaks := _peaks(windows, chances)):
                continue
            boxes = self._boxes(windows, peaks)
            for own in _linked(_neighbours(boxes)):
                if chances[peaks[own]].sum() >= LEAST_EVIDENCE:
                    yield _fit(boxes[own], (kind - NO_TEXT) * windows.channel), (chances[peaks[own]] ** 2).sum()

    def _boxes(self, windows: Windows, which: np.ndarray) -> np.ndarray:
        """The slice of a line that each window stands for."""
        (x, y), cell = windows.centers, CELL * windows.zoom
        above, below = cell * self.placer.outputs(windows.features(which)).T
        half = cell * STRIDE / 2
        top = y[which] + above
        return np.column_stack([x[which] - half, top, x[which] + half, np.maximum(y[which] + below, top + cell)])


def _peaks(windows: Windows, chances: np.ndarray) -> np.ndarray:
    """The likely windows that beat those just above and below them."""
    grid = np.zeros(windows.cells.shape[:2], dtype=chances.dtype)
    grid[windows.rows, windows.columns] = chances
    best = np.maximum(grid[windows.rows - 1, windows.columns], grid[windows.rows + 1, windows.columns])
    peaks = np.flatnonzero((chances > TEXT_CHANCE) & (chances >= best))
    return peaks[np.argsort(-chances[peaks], kind="stable")[:MOST_WINDOWS]]


def _neighbours(boxes: np.ndarray) -> np.ndarray:
    """Which pairs are of like height, close together, and level at the top or at the bottom."""
    left, top, right, bottom = boxes.T
    height = bottom - top
    taller, shorter = np.maximum.outer(height, height), np.minimum.outer(height, height)
    gap = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    step = np.minimum(np.abs(top[:, None] - top), np.abs(bottom[:, None] - bottom))
    return (taller < 1.4 * shorter) & (gap < 1.2 * taller) & (step < 0.25 * shorter)


def _linked(neighbours: np.ndarray) -> Iterator[np.ndarray]:
    """A mask for each set of boxes that a chain of neighbours joins."""
    free = np.ones(len(neighbours), dtype=bool)
    while free.any():
        own = new = np.arange(len(free)) == free.argmax()
        while new.any():
            new = neighbours[new].any(axis=0) & ~own
            own = own | new
        free &= ~own
        yield own


def _fit(boxes: np.ndarray, ink: np.ndarray) -> Region:
    """The sloping band that holds the boxes. Medians keep ascenders and descenders from tilting it."""
    left, top, right, bottom = boxes.T
    middle = (left + right) / 2
    run = middle[:, None] - middle
    apart = run > np.median(bottom - top)
    slopes = [(edge[:, None] - edge)[apart] / run[apart] for edge in (top, bottom, bottom)]
    slope = float(np.median(slopes)) if apart.sum() > 2 else 0.0
    fall = slope * (middle - (left.min() + right.max()) / 2)
    return Region(
        (left.min(), np.quantile(top - fall, 0.15), right.max(), np.quantile(bottom - fall, 0.85)), slope, ink
    )
