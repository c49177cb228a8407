"""Slides a window over a photo, at every scale and in three color channels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from .gradients import DIRECTIONS, directions, normalized
from .smoothing import bell, smoothed

# Brightness, red against green, and yellow against blue.
CHANNELS = np.array([[0.3, 0.55, 0.15], [0.7, -0.7, 0], [0.35, 0.35, -0.7]], dtype=np.float32)
# Larger photos are first shrunk, which bounds the time that one takes.
LONGEST_SIDE = 1000
# A window is 8 by 8 cells of 4 by 4 pixels. It moves by one cell down, and by two across.
CELL, CELLS, STRIDE = 4, 8, 2
# It looks for text of this height. The range spans two steps of scale, so each line gets two chances.
LOWEST, HIGHEST, SCALE_STEP = 11, 22, 2**0.5
# In gray levels a pixel: a window with a weaker gradient than this is blank, and is not scored.
BLANK = 1.5


@dataclass(frozen=True)
class Windows:
    """The windows of one channel at one scale. Window i is centered on the corner of cell `rows[i]`, `columns[i]`."""

    cells: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    zoom: float
    channel: np.ndarray

    @property
    def centers(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y in the photo, in which a pixel of this scale is `zoom` pixels."""
        return self.columns * CELL * self.zoom, self.rows * CELL * self.zoom

    def features(self, which: np.ndarray | slice) -> np.ndarray:
        shape = (CELLS, CELLS, self.cells.shape[2])
        windows = sliding_window_view(self.cells, shape)[self.rows[which], self.columns[which], 0]
        return windows.reshape(-1, np.prod(shape))


def slide(pixels: np.ndarray) -> Iterator[Windows]:
    image = Image.fromarray(pixels)
    zoom = first = max(1, max(image.size) / LONGEST_SIDE)
    while min(image.size) / zoom >= LOWEST:
        width, height = (int(side / zoom / CELL) * CELL for side in image.size)
        box = (0, 0, min(width * zoom, image.width), min(height * zoom, image.height))
        colors = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, box, 2), dtype=np.float32)
        # Cameras store color at half the resolution of brightness.
        for channel in CHANNELS if zoom > 1.9 * first else CHANNELS[:1]:
            gray = colors @ channel
            if np.ptp(gray) > BLANK:
                yield _windows(gray, zoom, channel)
        zoom *= SCALE_STEP


def _windows(gray: np.ndarray, zoom: float, channel: np.ndarray) -> Windows:
    """A cell holds its gradients and its brightness, both against those of the cells around it."""
    gradients = directions(gray, CELL)
    strength = gradients.sum(axis=2)
    contrast = smoothed(strength, bell(2)) + BLANK / 2
    brightness = np.asarray(Image.fromarray(gray).reduce(CELL))
    lighter = np.tanh((brightness - smoothed(brightness, bell(2))) / (2 * contrast))
    edges = normalized(gradients.reshape(-1, DIRECTIONS), contrast.ravel() / DIRECTIONS).reshape(gradients.shape)
    cells = np.pad(np.dstack([edges, lighter]), [(CELLS // 2,) * 2, (CELLS // 2,) * 2, (0, 0)])
    rows, columns = np.nonzero(smoothed(strength, np.ones(CELLS // 2))[:, ::STRIDE] > BLANK)
    return Windows(cells, rows, columns * STRIDE, zoom, channel)
