"""A region of a photo, straightened into a strip of fixed height with light ink on a dark ground."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from .boxes import Box
from .gradients import directions, normalized
from .smoothing import bell, smoothed_down

TEXT_HEIGHT, MARGIN = 26, 4
HEIGHT = TEXT_HEIGHT + 2 * MARGIN
_BANDS = 8
# Each row counts toward its two nearest bands, so that a small shift changes the features only a little.
_BAND_WEIGHTS = (
    (1 - np.abs(np.linspace(-0.5, _BANDS - 0.5, HEIGHT) - np.arange(_BANDS)[:, None])).clip(0).astype(np.float32)
)


@dataclass(frozen=True)
class Region:
    """A line of text. `box` holds at its middle; it falls by `slope` pixels for each one to the right."""

    box: Box
    slope: float
    ink: np.ndarray

    def widened(self, heights: float) -> "Region":
        left, top, right, bottom = self.box
        extra = heights * (bottom - top)
        return Region((left - extra, top, right + extra, bottom), self.slope, self.ink)


@dataclass(frozen=True)
class Strip:
    gray: np.ndarray
    region: Region

    @classmethod
    def cut(cls, pixels: np.ndarray, region: Region, stretch: float = 1) -> "Strip":
        left, top, right, bottom = region.box
        step = (bottom - top) / TEXT_HEIGHT
        width = max(2, round(stretch * (right - left) / step))
        fall = region.slope * (right - left) / step
        extra = int(abs(fall) / 2) + 1
        reach = (MARGIN + extra) * step
        level = _resized(pixels, (left, top - reach, right, bottom + reach), (width, HEIGHT + 2 * extra))
        shear = (1, 0, 0, fall / width, 1, extra - fall / 2)
        colors = level.transform((width, HEIGHT), Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR)
        return cls(_most_contrast(np.asarray(colors, dtype=np.float32), region.ink), region)

    @property
    def width(self) -> int:
        return self.gray.shape[1]

    def columns_at(self, xs: np.ndarray) -> np.ndarray:
        """Where these x positions of the photo are in the strip."""
        left, _, right, _ = self.region.box
        return (xs - left) * self.width / (right - left)

    def box_of(self, start: float, end: float) -> Box:
        """Where these columns of the strip are in the photo."""
        left, top, right, bottom = self.region.box
        first, last = left + np.array([start, end]) * (right - left) / self.width
        fall = self.region.slope * (first + last - left - right) / 2
        return first, top + fall, last, bottom + fall

    def features(self, edges: np.ndarray, core: slice) -> np.ndarray:
        """Gradients in the cells between each row of `edges`, against the contrast of the `core` cells."""
        inside = edges.clip(0, self.width - 1e-3)
        whole = inside.astype(int)
        part = (inside - whole).astype(np.float32)[..., None]
        columns, totals = self._columns
        cells = np.diff(totals[whole] + part * columns[whole], axis=1) / np.diff(edges).astype(np.float32)[..., None]
        # The strip's own contrast keeps the noise in a blank window from being blown up.
        return normalized(cells, 0.75 * cells[:, core].mean(axis=(1, 2)) + 0.25 * columns.mean() + 1e-3)

    @cached_property
    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of each column by band and direction, and their total to the left of each column."""
        bands = (_BAND_WEIGHTS @ directions(self.gray).transpose(1, 0, 2)).reshape(self.width, -1)
        columns = smoothed_down(bands, bell(0.7))
        return columns, columns.cumsum(axis=0) - columns


def _resized(pixels: np.ndarray, box: Box, size: tuple[int, int]) -> Image.Image:
    """The box at a new size. Beyond the photo, its outermost pixels repeat."""
    left, top = int(np.floor(box[0])), int(np.floor(box[1]))
    rows = pixels.take(np.arange(top, int(box[3]) + 2), axis=0, mode="clip")
    crop = Image.fromarray(rows.take(np.arange(left, int(box[2]) + 2), axis=1, mode="clip"))
    return crop.resize(size, Image.Resampling.BICUBIC, box=(box[0] - left, box[1] - top, box[2] - left, box[3] - top))


def _most_contrast(colors: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """Gray along the color direction in which the line's strokes differ most from what is beside them."""
    steps = (colors[MARGIN:-MARGIN, 2:] - colors[MARGIN:-MARGIN, :-2]).reshape(-1, 3)
    axis = np.linalg.eigh(steps.T @ steps)[1][:, -1]
    return colors @ (axis if axis @ ink >= 0 else -axis)
