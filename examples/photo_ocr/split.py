"""Stage 2: slides a window along each strip to find cuts, and keeps the chain of cuts that reads best."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .classify import JUNK, MARK, SPACE, Pieces, caseless, chances
from .network import Network
from .strips import TEXT_HEIGHT, Strip

# Low, because a later step can skip a false cut but cannot add a missing one.
CUT_CHANCE = 0.08
WIDEST_PIECE = 1.9 * TEXT_HEIGHT
# A piece scores its log probability plus this bonus, for each text height that it spans.
REWARD = 2.5
CUT_WEIGHT = 0.3
# The cost of ending a sequence of pieces and starting another further to the right.
RESTART = 1.0
# A missed space loses two words, and a narrow one looks much like the gap between letters.
SPACE_WEIGHT = 4
_EDGES = np.array([-16, -10, -6, -3, -1, 1, 3, 6, 10, 16])


def split(cutter: Network, classifier: Network, strips: list[Strip]) -> list[Pieces]:
    return [Pieces(strip, cuts) for strip in strips for cuts in _words(cutter, classifier, strip)]


def cut_features(strip: Strip, columns: np.ndarray) -> np.ndarray:
    return strip.features(columns[:, None] + _EDGES, core=slice(None))


def possible_cuts(cutter: Network, strip: Strip) -> tuple[np.ndarray, np.ndarray]:
    """The columns where the chance of a cut peaks, and those chances."""
    chance = cutter.chances(cut_features(strip, np.arange(strip.width + 1)))[:, 1]
    padded = np.pad(chance, 1)
    cuts = np.flatnonzero((chance > CUT_CHANCE) & (chance > padded[:-2]) & (chance >= padded[2:]))
    return cuts, chance[cuts]


def possible_pieces(cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last cut of every piece that could be one character, in order of the first."""
    widths = cuts - cuts[:, None]
    first, last = np.nonzero((widths > 0) & (widths <= WIDEST_PIECE))
    return first, last


def _words(cutter: Network, classifier: Network, strip: Strip) -> Iterator[np.ndarray]:
    cuts, cut_chances = possible_cuts(cutter, strip)
    first, last = possible_pieces(cuts)
    if not len(first):
        return
    chance = chances(classifier, strip, cuts[first], cuts[last])
    as_character = np.maximum(caseless(chance).max(axis=1), chance[:, MARK])
    chance[:, SPACE] = (SPACE_WEIGHT * chance[:, SPACE]).clip(max=1)
    is_space = chance[:, SPACE] > as_character
    fit = np.sqrt(np.maximum(as_character, chance[:, SPACE]) * (1 - chance[:, JUNK]))
    span = ((cuts[last] - cuts[first]) / TEXT_HEIGHT).clip(max=1)
    worth = np.log(fit + 1e-9) + REWARD * span + CUT_WEIGHT * np.log(cut_chances[first] * cut_chances[last]) / 2
    letters = [piece for piece in _best_chain(first, last, worth) if not is_space[piece]]
    breaks = [n + 1 for n, (one, following) in enumerate(pairwise(letters)) if last[one] != first[following]]
    for word in np.split(np.array(letters, dtype=int), breaks):
        if len(word):
            yield cuts[[*first[word], last[word[-1]]]].astype(float)


def _best_chain(first: np.ndarray, last: np.ndarray, worth: np.ndarray) -> list[int]:
    """The pieces, not overlapping, whose worth less the cost of restarts is greatest."""
    ending_at: dict[int, tuple[float, list[int]]] = {}
    best: tuple[float, list[int]] = (0.0, [])
    for cut in range(last.max() + 1):
        joined = ending_at.get(cut, (-np.inf, []))
        best = max(best, joined)
        total, chain = max(joined, (best[0] - RESTART, best[1]))
        for piece in np.flatnonzero(first == cut).tolist():
            if total + worth[piece] > ending_at.get(last[piece], (-np.inf,))[0]:
                ending_at[last[piece]] = (total + worth[piece], [*chain, piece])
    return best[1]
