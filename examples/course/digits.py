"""Exercises 3, 4 and 7 on images of digits: one-vs-all, a neural network, synthetic data and PCA."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from PIL import Image
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

import trynext

TEST_SHARE = 0.3
COPIES = 3
# About as far as one person's digits differ from another's: in degrees, and as a share of the side.
MOST_TURN, MOST_SHIFT = 15, 0.06
# As a share of the brightest pixel.
NOISE = 0.1


@dataclass(frozen=True)
class Digits:
    """`models` and `synthetic` are validation curves on the same split, so their differences are paired."""

    models: Any
    synthetic: Any
    components: Any


def shifted_and_rotated(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = isqrt(X.shape[1])
    turns, shifts = rng.uniform(-MOST_TURN, MOST_TURN, len(X)), side * rng.uniform(-MOST_SHIFT, MOST_SHIFT, (len(X), 2))
    images = map(Image.fromarray, X.reshape(-1, side, side).astype(np.float32))
    moved = [
        np.asarray(image.rotate(turn, Image.Resampling.BILINEAR, translate=tuple(shift)))
        for image, turn, shift in zip(images, turns, shifts, strict=True)
    ]
    return np.reshape(moved, X.shape)


def noisy(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (X + rng.normal(0, NOISE, X.shape)).clip(0, 1).astype(X.dtype)


def recognize(pixels: np.ndarray, y: np.ndarray) -> Digits:
    side = isqrt(pixels.shape[1])
    if side**2 != pixels.shape[1] or not pixels.max() > 0:
        raise trynext.InputError("The rows are not square images. Give the pixels of one on each line, then its digit.")
    X = (pixels / pixels.max()).astype(np.float32)
    # The course's own settings: λ = 0.1 for one-vs-all, and λ = 1 for 25 sigmoid units.
    logistic = trynext.model("linear", alpha=0.1, max_iter=50).pipeline("classification")[-1]
    one_vs_all = OneVsRestClassifier(logistic)
    network = MLPClassifier((25,), activation="logistic", solver="lbfgs", alpha=1, max_iter=100, random_state=0)
    # More rows help only a model with little bias. The 25 units gain nothing from either kind of synthetic data.
    wide = MLPClassifier((128,), learning_rate_init=0.005, max_iter=20, random_state=0)

    def curve(model: Any, name: str, values: list[Any]) -> Any:
        cv = StratifiedShuffleSplit(1, test_size=TEST_SHARE, random_state=0)
        return trynext.validation_curve(model, X, y, param_name=name, param_range=values, cv=cv, scoring="accuracy")

    return Digits(
        curve(Pipeline([("model", network)]), "model", [one_vs_all, network]),
        curve(trynext.Augmented(wide, copies=COPIES), "augment", [None, shifted_and_rotated, noisy]),
        trynext.reduce(X, variance=0.9, scale=False, image_shape=(side, side)),
    )
