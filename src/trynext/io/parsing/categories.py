"""Tidies a column of words: spaces, missing values, and one category spelled in several ways."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trynext.io.layout import ColumnLayout
from trynext.io.parsing.missing import GAPS

# With more distinct values than this, or than half its rows, a column is free text and its case is left alone.
MAX_CATEGORIES = 2000
FEW_CATEGORIES = 10

_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_PADDING = "\0" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_ANSWERS = set("ynmft")
# Units and other symbols whose case is part of their meaning: mW, MPa, kWh, Mb.
_SYMBOL = re.compile(r"[\d\W]*([a-zμ][A-Z][a-z]?|[A-Z]{2}[a-z]|(?!No|Ok|Mr|Dr)[A-Z][a-z])(/\w+)?[\d\W]*")
_GAPS, _GAPS_BUT_NA = pa.array(GAPS), pa.array([gap for gap in GAPS if gap != "NA"])
_REGIONS = pa.array(["eu", "emea", "apac", "latam", "europe", "asia"])
_NORTH_AMERICA = pa.array(["north america", "americas", "amer", "us", "usa"])


@dataclass(frozen=True)
class TidiedText:
    values: pa.Array
    categories: tuple[str, ...]
    has_na: bool
    keeps_na: bool
    # Each spelling that was replaced, and what replaced it.
    respelled: dict[str, str]


def read_words(text: pa.Array, like: ColumnLayout | None) -> TidiedText:
    """With `like`, the categories are spelled as in training, and free text stays free text."""
    known = like.categories if like else None
    encoded = pc.dictionary_encode(text)
    distinct, places = encoded.dictionary, encoded.indices
    if not (trimmed := pc.utf8_trim(distinct, _PADDING)).equals(distinct):
        merged = pc.dictionary_encode(trimmed)
        distinct, places = merged.dictionary, merged.indices.take(places)
    if not pc.all(pc.string_is_ascii(distinct)).as_py():
        distinct = pa.array(
            [unicodedata.normalize("NFC", each).replace("\xa0", " ") for each in distinct.to_pylist()], text.type
        )
    has_na = bool(pc.equal(distinct, "NA").true_count)
    keeps_na = like.keeps_na if like else _na_is_a_code(distinct)
    if (gaps := pc.is_in(distinct, _GAPS_BUT_NA if keeps_na else _GAPS)).true_count:
        distinct = pc.if_else(gaps, pa.scalar(None, distinct.type), distinct)

    def spelled(words: pa.Array) -> pa.Array:
        return text if words.equals(encoded.dictionary) else words.take(places)

    few = len(distinct) <= min(MAX_CATEGORIES, max(FEW_CATEGORIES, len(text) // 2))
    if not (known or (known is None and few)):
        return TidiedText(spelled(distinct), (), has_na, keeps_na, {})
    words = distinct.to_pylist()
    counts = np.bincount(places.drop_null().to_numpy(), minlength=len(words))
    commonest = [word for _, word in sorted(pair for pair in zip(-counts, words, strict=True) if pair[1] is not None)]
    if known is None and _case_matters(commonest):
        return TidiedText(spelled(distinct), (), has_na, keeps_na, {})
    spellings = (*(known or ()), *commonest)
    symbols = {_key(word) for word in spellings if _SYMBOL.fullmatch(word) and (like is None or like.keeps_symbols)}
    keys = {word: word if (key := _key(word)) in symbols else key for word in spellings}
    chosen: dict[str, str] = {}
    for word, key in keys.items():
        chosen.setdefault(key, word)
    respelled = {word: spelling for word in commonest if (spelling := chosen[keys[word]]) != word}
    values = spelled(pa.array([respelled.get(word, word) for word in words], text.type))
    return TidiedText(values, tuple(chosen.values())[:MAX_CATEGORIES], has_na, keeps_na, respelled)


def _key(word: str) -> str:
    """What spellings of one category share: case, spacing, typographic marks and a final period are ignored."""
    folded = " ".join(unicodedata.normalize("NFKC", word).casefold().translate(_PUNCTUATION).split())
    return re.sub(r"(?<=\w)\.$", "", folded)


def _case_matters(words: list[str]) -> bool:
    """Whether case tells values apart: letters (a and A), genotypes (Aa and AA) or random ids (aB3x, Ab3X)."""
    keys = {_key(word) for word in words}
    if len(keys) == len(set(words)) and len(keys) <= FEW_CATEGORIES:
        return False
    letters = {key for key in keys if len(key) == 1 and key.isalpha()}
    genotypes = all(re.fullmatch(r"((\w)\2)+", key) for key in keys)
    scrambled = sum(bool(re.fullmatch(r"[\w-]*[a-z\d][A-Z][\w-]*", word)) and not word.isupper() for word in words)
    identifiers = len(keys) > 5 * FEW_CATEGORIES and 2 * scrambled > len(words)
    return (2 * len(letters) > len(keys) and len(letters - _ANSWERS) > FEW_CATEGORIES) or genotypes or identifiers


def _na_is_a_code(distinct: pa.Array) -> bool:
    """Whether "NA" is a real category here, as North America beside EU and APAC, or Namibia beside DE and FR."""
    lower = pc.ascii_lower(distinct.filter(pc.binary_length(distinct).to_numpy() <= len("north america")))
    if pc.is_in(lower, _REGIONS).true_count and not pc.is_in(lower, _NORTH_AMERICA).true_count:
        return True
    words = (word for each in distinct if (word := each.as_py()) not in GAPS)
    if not all(re.fullmatch("[A-Z]{2,5}", word) for word in words):
        return False
    codes = [word for word in distinct.to_pylist() if word not in GAPS]
    return 2 * sum(len(code) == 2 for code in codes) >= len(codes) > 1 and set(codes) != {"YES", "NO"}
