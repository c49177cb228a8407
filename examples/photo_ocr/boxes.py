"""Boxes as rows of left, top, right and bottom, in pixels. Right and bottom are exclusive."""

from typing import TypeAlias

import numpy as np

Box: TypeAlias = tuple[float, float, float, float]


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each box of `first` has in common with each of `second`."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return sides.clip(0).prod(axis=2)


def best_apart(boxes: np.ndarray, scores: np.ndarray, overlap: float, of: np.ufunc = np.maximum) -> list[int]:
    """Non-maximum suppression. `overlap` is a share of the area of the larger (or smaller) of two boxes."""
    sizes, free, kept = areas(boxes), np.ones(len(boxes), dtype=bool), []
    for index in np.argsort(-scores, kind="stable"):
        if free[index]:
            kept.append(int(index))
            free &= shared_areas(boxes[index, None], boxes)[0] <= overlap * of(sizes[index], sizes)
    return kept
