"""Stemming, for scikit-learn's text vectorizers."""

import re
from collections.abc import Iterable
from functools import cache
from threading import Lock
from typing import Any

import pandas as pd

from trynext.data.words import combining_marks
from trynext.errors import InputError, did_you_mean
from trynext.models.base import TextTransformer

# Bounds on the memory for remembered stems. Text in a script without spaces is all one long piece.
MOST_PIECES, LONGEST_PIECE = 2**17, 40
_LETTER = r"[^\W\d_]"


class Stems(TextTransformer):
    """Put texts in lower case and cut each word to its Snowball stem, as a step or as a vectorizer's `preprocessor`.

    Parameters
    ----------
    language : str, default "english"
        The language of the texts, by its English name.

    Examples
    --------
    >>> from trynext.models import Stems
    >>> Stems().transform(["Discounts on running shoes"])
    ['discount on run shoe']
    """

    # False in a model file of format 1, whose vocabulary has the stems of the parts between combining marks.
    _whole_words = True

    def __init__(self, language: str = "english") -> None:
        self.language = language

    def __call__(self, text: str) -> str:
        return " ".join(map(_pieces(self.language, self._whole_words).__getitem__, text.lower().split(" ")))

    def transform(self, X: Iterable[str]) -> list[str]:
        if isinstance(X, str) or len(getattr(X, "shape", ())) > 1:
            raise InputError('Stems takes a list or one column of texts. From a table, select it as X["text"].')
        return [self(text) if isinstance(text, str) else _blank(text) for text in X]


def _blank(value: Any) -> str:
    if pd.isna(value) is not True:
        raise InputError(f"Stems takes texts, and {value!r} is not one. Convert the column with .astype(str).")
    return ""


class _Pieces(dict[str, str]):
    """A cache from each space-separated piece of text to its stemmed form. A lookup is far quicker than a regex."""

    def __init__(self, stemmer: Any, word: re.Pattern[str]) -> None:
        self.stemmer, self.word, self.lock = stemmer, word, Lock()

    def __missing__(self, piece: str) -> str:
        if self.word.fullmatch(piece):
            # Snowball's stemmers are not thread-safe.
            with self.lock:
                stemmed = self.stemmer.stemWord(piece)
        else:
            stemmed = self.word.sub(lambda word: self[word[0]], piece)
        if len(self) >= MOST_PIECES:
            self.clear()
        if len(piece) <= LONGEST_PIECE:
            self[piece] = stemmed
        return stemmed


@cache
def _pieces(language: str, whole_words: bool) -> _Pieces:
    import snowballstemmer

    word = re.compile(f"{_LETTER}(?:{_LETTER}|[{combining_marks()}])*" if whole_words else f"{_LETTER}+")
    try:
        return _Pieces(snowballstemmer.stemmer(language), word)
    except KeyError:
        known = snowballstemmer.algorithms()
        raise InputError(f'There is no stemmer for "{language}". {did_you_mean(language, known)}') from None
