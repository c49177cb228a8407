"""Stage 4: turns chances into words with the help of a dictionary, and drops what does not read as text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trynext import InputError

from .boxes import Box, areas, best_apart, shared_areas
from .classify import CHARACTERS, JUNK, MARK, SPACE, Guess, caseless, classes_of

# These are log probabilities.
# How much worse a dictionary word may fit than the best free spelling and still win.
KNOWN_WORD = 3.0
# The cost of a letter that no piece shows, or of a piece that stands for no letter.
EDIT = 4.5
# The cost of each change between letters and digits within a word.
SWITCH = 1.0
# A word is kept if its fit and bonus come to more than this for each character.
LEAST_FIT = -0.2
# A fixed cost for each word, because background clutter often looks like a few letters.
DOUBT = 0.5
# As shares of the smaller box: two readings that overlap by more are rivals, and one that is further inside is a part.
RIVAL, PART = 0.4, 0.6
_SYMBOLS = 36
_FLOOR = 1e-5


@dataclass(frozen=True)
class Word:
    text: str
    box: Box


def read_dictionary(path: Path) -> list[str]:
    """The plain words of a file with one on each line, in lower case."""
    try:
        lines = path.read_text(encoding="utf-8", errors="replace").lower().split()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Give a list of words with --words.") from error
    words = sorted({word for word in lines if word.isascii() and word.isalpha()})
    if not words:
        raise InputError(f"{path} has no words in Latin letters. Give a list of words with --words.")
    return words


class Speller:
    def __init__(self, words: Iterable[str]) -> None:
        by_length: dict[int, list[str]] = {}
        for word in words:
            by_length.setdefault(len(word), []).append(word)
        symbol_of = classes_of("".join(map(chr, range(128))))
        self._words = {
            length: symbol_of[np.frombuffer("".join(same).encode(), dtype=np.uint8)].reshape(-1, length).T.copy()
            for length, same in by_length.items()
        }

    def __call__(self, guesses: list[Guess]) -> list[Word]:
        """The words, line by line."""
        readings = [reading for guess in guesses for reading in self._readings(guess)]
        return _in_reading_order(_compatible(readings))

    def _readings(self, guess: Guess) -> Iterator[tuple[Word, float]]:
        letters = guess.chances[guess.chances[:, MARK] <= caseless(guess.chances).max(axis=1)]
        if not len(letters):
            return
        logs = np.log(caseless(letters) + _FLOOR)
        # Most guesses are clutter that no spelling could save, even with its worst piece dropped.
        if np.sort(logs.max(axis=1))[1:].sum() + KNOWN_WORD < LEAST_FIT * (len(logs) + 1) + DOUBT:
            return
        skips = np.log(letters[:, [MARK, SPACE, JUNK]].sum(axis=1) + _FLOOR) - EDIT / 2
        fit, symbols = max([_free_spelling(logs), *self._known_spellings(logs, skips)], key=lambda found: found[0])
        margin = fit - LEAST_FIT * len(symbols) - DOUBT
        if margin > 0:
            yield Word(_cased(symbols, letters), guess.box), margin + len(symbols)

    def _known_spellings(self, logs: np.ndarray, skips: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """The best dictionary word as long as the guess, the best one letter shorter, and one letter longer."""
        n = len(logs)
        for length in (n - 1, n, n + 1):
            words = self._words.get(length)
            if words is None or (length != n and n < 4):
                continue
            shared = min(n, length)
            # A word is matched from its start up to the edit, and from its end back to the edit.
            head = _running(logs[:shared], words[:shared])
            if length == n:
                fits = head[-1]
            else:
                tail = _running(logs[::-1][:shared], words[::-1][:shared])[::-1]
                fits = (head + tail + (skips[:, None] if length < n else -EDIT)).max(axis=0)
            yield fits.max() + KNOWN_WORD * min(1, (length - 1) / 4), words[:, fits.argmax()]


def _compatible(readings: list[tuple[Word, float]]) -> Iterator[Word]:
    """Of readings that overlap, the best supported one, or the words within it if they have more support together."""
    boxes, support = np.reshape([word.box for word, _ in readings], (-1, 4)), np.array([s for _, s in readings])
    lengths, inside = np.array([len(word.text) for word, _ in readings]), shared_areas(boxes, boxes) / areas(boxes)
    for whole in best_apart(boxes, support, RIVAL, of=np.minimum):
        within = np.flatnonzero((inside[whole] > PART) & (lengths < lengths[whole] - 1))
        parts = within[best_apart(boxes[within], support[within], RIVAL / 2, of=np.minimum)]
        yield from (readings[index][0] for index in (parts if support[parts].sum() > support[whole] else [whole]))


def _in_reading_order(words: Iterable[Word]) -> list[Word]:
    """A word joins a line if its top is above the middle of the line's highest word."""
    lines: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.box[1]):
        if not lines or word.box[1] > (lines[-1][0].box[1] + lines[-1][0].box[3]) / 2:
            lines.append([])
        lines[-1].append(word)
    return [word for line in lines for word in sorted(line, key=lambda word: word.box[0])]


def _running(logs: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Row i holds the fit of each word's first i letters."""
    totals = np.zeros((len(logs) + 1, words.shape[1]), dtype=logs.dtype)
    for row, (values, letters) in enumerate(zip(logs, words, strict=True)):
        np.add(totals[row], values.take(letters), out=totals[row + 1])
    return totals


def _free_spelling(logs: np.ndarray) -> tuple[float, np.ndarray]:
    """The likeliest characters, given that letters and digits seldom mix."""
    kinds = np.column_stack([logs[:, :10].argmax(axis=1), 10 + logs[:, 10:].argmax(axis=1)])
    paths: list[tuple[float, list[int]]] = [(0.0, []), (0.0, [])]
    for row, symbols in zip(logs, kinds, strict=True):
        before = [max(paths[kind], (paths[1 - kind][0] - SWITCH, paths[1 - kind][1])) for kind in (0, 1)]
        paths = [(fit + row[symbol], [*path, symbol]) for (fit, path), symbol in zip(before, symbols, strict=True)]
    fit, path = max(paths)
    return fit, np.array(path)


def _cased(symbols: np.ndarray, chances: np.ndarray) -> str:
    """In capitals, capitalized or in lower case, whichever the pieces look most like."""
    text = "".join(CHARACTERS[symbol] for symbol in symbols)
    capital = chances[:, _SYMBOLS:MARK].sum(axis=1) - chances[:, 10:_SYMBOLS].sum(axis=1)
    if capital[1:].sum() > 0:
        return text.upper()
    return text.capitalize() if capital[0] > 0 else text
