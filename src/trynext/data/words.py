"""Splits text in any script into words.

Python's `\\w` leaves out combining marks, which cuts apart words in Hindi, Tamil or vowelled Arabic. Scripts without
spaces give each character and each pair of neighbors, as search engines do, which needs no dictionary.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain, pairwise

# Chinese and Japanese.
_IDEOGRAPHIC = "\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Thai, Lao, Tibetan, Burmese and Khmer.
_UNSPACED = _IDEOGRAPHIC + "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# Korean has spaces, but many of its words are one character, and scikit-learn's pattern needs two.
_HANGUL = "\uac00-\ud7a3"
_CHARACTERS_A_WORD = 2
# Zero-width joiners, which Persian and Sinhala write inside words.
_JOINERS = "\u200c\u200d"


def split_words(text: str, *, apostrophes: bool = False, symbols: bool = False) -> list[str]:
    """The words in order. `apostrophes` keeps "don't" whole, and `symbols` makes a word of each sign such as $ or !."""
    if text.isascii():
        return _word("", apostrophes, symbols).findall(text)
    word, found = _word(combining_marks(), apostrophes, symbols), []
    # NFKC gives one spelling to letters that have several, such as é as one character or as e and an accent.
    for place, part in enumerate(_unspaced_runs().split(unicodedata.normalize("NFKC", text))):
        if place % 2:
            characters = _character().findall(part)
            found += [*characters, *map("".join, pairwise(characters))]
        else:
            found += word.findall(part)
    return found


def word_count(text: str) -> float:
    """About how many words a reader would count. Codes such as A-17 count as one."""
    unspaced = len(_HAS_UNSPACED.findall(text))
    return len(_HAS_UNSPACED.sub(" ", text).split()) + unspaced / _CHARACTERS_A_WORD


def needs_splitting(texts: Iterable[str]) -> bool:
    """Whether any text has words that scikit-learn's default pattern would lose, cut apart or run together."""
    return any(not text.isascii() and _difficult().search(text) for text in texts)


@cache
def combining_marks() -> str:
    """The combining marks, without the variation selectors, which only style an emoji."""
    codes = chain(range(0x300, 0xFE00), range(0x10000, 0x12000))
    return "".join(chr(code) for code in codes if unicodedata.category(chr(code)).startswith("M"))


@cache
def _word(marks: str, apostrophes: bool, symbols: bool) -> re.Pattern[str]:
    word = rf"\w[\w{marks}{_JOINERS}]*"
    return re.compile(word + rf"(?:'{word})*" * apostrophes + r"|[^\w\s.,]" * symbols)


@cache
def _unspaced_runs() -> re.Pattern[str]:
    return re.compile(f"([{_UNSPACED}]+)")


@cache
def _character() -> re.Pattern[str]:
    return re.compile(f".[{combining_marks()}]*")


@cache
def _difficult() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}{_HANGUL}{combining_marks()}]")
