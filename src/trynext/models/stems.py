"""Stemming, for scikit-learn's text vectorizers."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat
from typing import Any, Self

import snowballstemmer
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

_WORD = re.compile(r"([^\W\d_]+)")


class Stems(TransformerMixin, BaseEstimator):
    """Lower case, and each word cut to its Snowball stem. It is a pipeline step, or a vectorizer's `preprocessor`."""

    def __init__(self, language: str = "english") -> None:
        self.language = language

    def __call__(self, text: str) -> str:
        parts = _WORD.split(text.lower())
        parts[1::2] = map(_stem, parts[1::2], repeat(self.language))
        return "".join(parts)

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        return self

    def transform(self, X: Iterable[str]) -> list[str]:
        return [self(text) for text in X]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


@lru_cache(maxsize=2**17)
def _stem(word: str, language: str) -> str:
    return snowballstemmer.stemmer(language).stemWord(word)
