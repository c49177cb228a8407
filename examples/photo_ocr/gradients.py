"""Histograms of gradient directions: the features of every window."""

import numpy as np

DIRECTIONS = 8


def directions(gray: np.ndarray, cell: int = 1) -> np.ndarray:
    """Row by column by direction: the mean gradient in square cells, each pixel's shared between two directions."""
    down, across = (part.ravel() for part in np.gradient(gray.astype(np.float32)))
    strength = np.sqrt(down**2 + across**2) / cell**2
    angle = np.arctan2(down, across) * (DIRECTIONS / (2 * np.pi)) + DIRECTIONS
    lower = angle.astype(np.int32)
    upper_part = strength * (angle - np.floor(angle))
    height, width = (side // cell for side in gray.shape)
    first = np.add.outer(np.arange(height).repeat(cell) * width, np.arange(width).repeat(cell)).ravel() * DIRECTIONS
    size = height * width * DIRECTIONS
    totals = np.bincount(first + lower % DIRECTIONS, strength - upper_part, size)
    totals += np.bincount(first + (lower + 1) % DIRECTIONS, upper_part, size)
    return totals.astype(np.float32).reshape(height, width, DIRECTIONS)


def normalized(cells: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """One row for each window, free of its contrast and centered near zero. The root evens out strong edges."""
    rows = cells.reshape(len(cells), int(np.prod(cells.shape[1:])))
    return np.sqrt(rows.clip(0) / contrast[:, None].astype(np.float32)) * 0.5 - 0.35
