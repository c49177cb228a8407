"""Images as scaled pixels, and a model that also learns from shifted or mirrored copies of them."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from trynext.data.frames import Features, as_frame
from trynext.data.images import SIDE, ImageReader, distorted, image_columns, may_hold_paths, to_pixels
from trynext.errors import InputError, did_you_mean
from trynext.models.augmented import Augmented
from trynext.pipelines.wrapper import Reweighing, Wrapper

# Brightness is kept on a finer grid than color, as in JPEG. Together they are 288 columns, which every model can take.
GRAY_SIDE, COLOR_SIDE = 16, 4
# Rows give Y, Cb and Cr from red, green and blue (ITU-R BT.601).
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]]) / 255
PIXEL_NAMES = [
    f"{channel} at {row},{column}"
    for channel, side in (("brightness", GRAY_SIDE), ("blue", COLOR_SIDE), ("red", COLOR_SIDE))
    for row, column in np.ndindex(side, side)
]
# Less than one step of 255 is only rounding, as in the color of a gray picture.
_ROUNDING = 1e-6
MAX_SHIFT = SIDE // 16
_DISTORTIONS = ("shift", "flip")


def pixel_values(column: pd.Series, *, coerce: bool = False) -> np.ndarray:
    """A column for each of PIXEL_NAMES, with brightness from 0 to 1. A row with no picture is NaN."""
    pixels, present = to_pixels(column, coerce=coerce)
    fine = _halved(pixels.astype(np.uint16))
    coarse = _halved(_halved(fine))
    gray = fine.reshape(len(column), GRAY_SIDE**2, 3) @ _YCBCR[0] / (SIDE // GRAY_SIDE) ** 2
    colors = coarse.reshape(len(column), COLOR_SIDE**2, 3) @ _YCBCR[1:].T / (SIDE // COLOR_SIDE) ** 2
    values = np.hstack([gray, colors[..., 0], colors[..., 1]])
    values[~present] = np.nan
    return values


def _halved(pixels: np.ndarray) -> np.ndarray:
    """The sums of 2 × 2 blocks."""
    rows = pixels[:, ::2] + pixels[:, 1::2]
    return rows[:, :, ::2] + rows[:, :, 1::2]


class Pixels(ImageReader):
    """The encoder of a column of images in `Columns`. An empty cell gives the mean picture.

    All pixels share one scale. Standardizing each would blow up the noise in a corner that is nearly always blank.
    """

    def __init__(self, scale: bool) -> None:
        self.scale = scale

    def fit_transform(self, column: pd.Series, targets: np.ndarray | None) -> np.ndarray:
        self.check_access()
        values = pixel_values(column)
        known = values[~np.isnan(values[:, 0])]
        self.kept = np.flatnonzero(known.std(axis=0) > _ROUNDING)
        self.mean = known.mean(axis=0)[self.kept]
        self.spread = float(np.sqrt(known.var(axis=0)[self.kept].mean())) if len(self.kept) else 1.0
        return self._scaled(values)

    def transform(self, column: pd.Series) -> np.ndarray:
        self.check_access()
        return self._scaled(pixel_values(column))

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        values = values[:, self.kept]
        values = np.where(np.isnan(values), self.mean, values)
        return (values - self.mean) / self.spread if self.scale else values

    def names(self, name: str) -> list[str]:
        return [f"{name} {PIXEL_NAMES[place]}" for place in self.kept]


class AugmentedImages(Reweighing, Wrapper):
    """Fit a model to its rows and to copies whose images are shifted or mirrored. No file is written.

    Parameters
    ----------
    estimator : estimator
        The model to fit. It must read its images through `Columns`, as the named models do.
    distortion : {"shift", "flip"}, default "shift"
        Move each image at random by up to a sixteenth of its side, or mirror it left to right.
    copies : int, default 1
        How many copies of each row to add.
    random_state : int, default 0
        The seed.

    Examples
    --------
    >>> import trynext
    >>> from trynext.models import AugmentedImages
    >>> model = AugmentedImages(trynext.model("svm"), "shift", copies=2)
    >>> table = trynext.read_table("digits")  # doctest: +SKIP
    >>> model.fit(table[["image"]], table["label"]).predict(table[["image"]][:1]).tolist()  # doctest: +SKIP
    ['0']
    """

    def __init__(
        self, estimator: Any, distortion: Literal["shift", "flip"] = "shift", copies: int = 1, random_state: int = 0
    ) -> None:
        self.estimator = estimator
        self.distortion = distortion
        self.copies = copies
        self.random_state = random_state

    def fit(self, X: Features, y: Any, sample_weight: Any = None, **arguments: Any) -> Self:
        if self.distortion not in _DISTORTIONS:
            choices = did_you_mean(self.distortion, _DISTORTIONS)
            raise InputError(f'There is no distortion "{self.distortion}". {choices}')
        names = image_columns(as_frame(X)) if may_hold_paths(X) else []
        flip = self.distortion == "flip"

        def distort(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
            moves = rng.integers(-MAX_SHIFT, MAX_SHIFT + 1, (len(rows), 2)) * (not flip)
            for name in names:
                rows[name] = distorted(rows[name], moves, flip)
            return rows

        augmented = Augmented(self.estimator, distort if names else None, self.copies, self.random_state)
        # As objects, since a categorical column could not hold the copies' cells.
        X = as_frame(X).astype(dict.fromkeys(names, object)) if names else X
        self.estimator_ = augmented.fit(X, y, sample_weight, **arguments).estimator_
        return self
