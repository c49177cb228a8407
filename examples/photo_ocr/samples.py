"""Turns labelled photos, real or rendered, into training rows for the networks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .boxes import shared_areas
from .classify import JUNK, classes_of, piece_features
from .detect import NO_TEXT, Detector
from .fitting import Rows
from .network import Network
from .photos import Label, Photo
from .split import cut_features, possible_cuts, possible_pieces
from .strips import Region, Strip
from .windows import CELL, HIGHEST, LOWEST, Windows, slide

# In columns of a strip: a cut this near a true one is right, and one this far from any is wrong.
NEAR, FAR = 1.0, 2.5
ON_TEXT, NEAR_TEXT, FAR_FROM_TEXT, UNCLEAR = range(4)


@dataclass(frozen=True)
class Line:
    """A strip with its true cuts and the classes between them. A strip without text has neither."""

    strip: Strip
    cuts: np.ndarray
    classes: np.ndarray


def window_rows(photo: Photo, rng: Generator, most: int, earlier: Network | None = None) -> Iterator[Rows]:
    """A sample of about `most` windows of each sort: on text, near it, far from it, and misread by `earlier`.

    The targets are what the window shows, and how many cells off the top and the bottom of its text are.
    """
    scales = [windows for windows in slide(photo.pixels) if len(windows.rows)]
    judged = [_judged(windows, photo) for windows in scales]
    totals = np.bincount(np.concatenate([sorts for sorts, _ in judged] or [np.array([UNCLEAR])]), minlength=UNCLEAR + 1)
    rates = most * np.array([1, 1, 1, 0]) / totals.clip(1)
    for windows, (sorts, targets) in zip(scales, judged, strict=True):
        rate = rates[sorts]
        if earlier is not None:
            alarm = 1 - earlier.chances(windows.features(slice(None)))[:, NO_TEXT]
            rate += alarm * np.isin(sorts, (NEAR_TEXT, FAR_FROM_TEXT))
        kept = rng.random(len(rate)) < rate
        yield windows.features(kept), targets[kept]


def _judged(windows: Windows, photo: Photo) -> tuple[np.ndarray, np.ndarray]:
    """A window is on text if it is centered on a label of the right height, whose ink shows in its channel."""
    x, y = (values[:, None] for values in windows.centers)
    left, top, right, bottom = photo.boxes.T
    inks = np.array([label.ink for label in photo.labels])
    shows = inks @ windows.channel / (np.linalg.norm(inks, axis=1) * np.linalg.norm(windows.channel) + 1e-9)
    height = bottom - top
    size = height / windows.zoom
    beyond, off = np.maximum(left - x, x - right) / height, np.abs(y - (top + bottom) / 2) / height
    on = (beyond < -0.1) & (off < 0.2) & (size > LOWEST) & (size < HIGHEST) & (np.abs(shows) > 0.3)
    almost = (beyond < 0.5) & (off < 0.4) & (size > 0.7 * LOWEST) & (size < 1.35 * HIGHEST)
    near = (beyond < 1.5) & (off < 1.2) & (size > 0.4 * LOWEST)
    sorts = np.select([each.any(axis=1) for each in (on, almost, near)], [ON_TEXT, UNCLEAR, NEAR_TEXT], FAR_FROM_TEXT)
    label = on.argmax(axis=1)
    offsets = (np.column_stack([top[label], bottom[label]]) - y) / (CELL * windows.zoom)
    return sorts, np.column_stack([NO_TEXT + np.sign(shows[label]) * (sorts == ON_TEXT), offsets]).astype(np.float32)


def text_lines(photo: Photo, rng: Generator, run_on: float) -> Iterator[Line]:
    """Each label's strip, misplaced a little as the detector would, and running on by up to `run_on` heights."""
    for label in photo.labels:
        strip = Strip.cut(
            photo.pixels, _misplaced(label, rng).widened(rng.uniform(0.1, run_on)), rng.uniform(0.85, 1.2)
        )
        yield Line(strip, strip.columns_at(label.edges), classes_of(label.text))


def _misplaced(label: Label, rng: Generator) -> Region:
    left, top, right, bottom = label.box
    height = bottom - top
    # Another word of the line may have the ascender or descender that this one lacks.
    above, below = height * (rng.normal(0, 0.04, 2) + (rng.random(2) < 0.15) * rng.uniform(-0.15, 0.3, 2))
    slope = rng.normal(0, 0.08) * height / max(height, right - left)
    return Region((left, top - above, right, bottom + below), slope, label.ink)


def false_lines(photo: Photo, detector: Detector) -> Iterator[Line]:
    """What the detector takes for text away from any label, and the gaps between letters taken for ink."""
    found = detector.regions(slide(photo.pixels))
    away = [r for r in found if not shared_areas(np.array([r.widened(1).box]), photo.boxes).any()]
    inverted = [Region(label.box, 0, -label.ink) for label in photo.labels[:1]]
    for region in away + inverted:
        yield Line(Strip.cut(photo.pixels, region.widened(0.5)), np.empty(0), np.empty(0, dtype=int))


def cut_rows(line: Line, rng: Generator) -> Rows:
    """Every true cut, and twice as many columns that are clear of them."""
    anywhere = rng.uniform(0, line.strip.width, 3 * len(line.cuts))
    wrong = anywhere[np.abs(anywhere[:, None] - line.cuts).min(axis=1) > (NEAR + FAR) / 2]
    columns = np.concatenate([line.cuts + rng.uniform(-NEAR, NEAR, len(line.cuts)) / 2, wrong])
    return cut_features(line.strip, columns), (np.arange(len(columns)) < len(line.cuts)).astype(int)


def piece_rows(line: Line, cutter: Network, rng: Generator) -> Rows:
    """Every true piece, and as junk a sample of the wrong pieces that the cutter would offer."""
    cuts, _ = possible_cuts(cutter, line.strip)
    starts, ends = (cuts[index] for index in possible_pieces(cuts))
    off = np.maximum(np.abs(starts[:, None] - line.cuts[:-1]), np.abs(ends[:, None] - line.cuts[1:]))
    wrong = np.flatnonzero((off > np.maximum(FAR, 0.3 * np.diff(line.cuts))).all(axis=1))
    # A wide piece of many letters is easy to reject, so narrow ones are drawn more often.
    order = np.argsort(rng.exponential(size=len(wrong)) * (ends - starts)[wrong].clip(10))
    junk = wrong[order[: max(6, round(0.8 * len(line.classes)))]]
    true = line.cuts + rng.normal(0, 0.07 * np.diff(line.cuts).mean() if len(line.cuts) else 0, len(line.cuts))
    features = piece_features(line.strip, np.append(true[:-1], starts[junk]), np.append(true[1:], ends[junk]))
    return features, np.append(line.classes, np.full(len(junk), JUNK))
