"""What the words of a text column do, measured by deleting one at a time."""

import re
from collections.abc import Sequence

import narwhals as nw
import numpy as np
import pandas as pd

from trynext.data.frames import Features, take

_WORD = re.compile(r"\w\w+")


def words_in(text: str) -> list[str]:
    return list(dict.fromkeys(word.lower() for word in _WORD.findall(text)))


def without_words(X: Features, place: int, texts: pd.Series, rows: np.ndarray, words: Sequence[str]) -> Features:
    """These rows of `X`, each with one word deleted from the column at `place`, which holds `texts`."""
    edited = [_without(text, word) for text, word in zip(texts.to_numpy()[rows], words, strict=True)]
    X = take(X, rows)
    if isinstance(X, pd.DataFrame):
        X = X.reset_index(drop=True)
        kind = X.dtypes.iloc[place]
        X.isetitem(place, pd.Series(edited, dtype=object if kind == "category" else kind))
        return X
    if isinstance(X, pd.Series):
        return pd.Series(edited, name=X.name)
    if isinstance(X, list | np.ndarray):
        array = np.array(X, dtype=object)
        array.reshape(len(array), -1)[:, place] = edited
        return array.tolist() if isinstance(X, list) else array
    given = nw.from_native(X, allow_series=True, eager_only=True)
    name = given.name if isinstance(given, nw.Series) else given.columns[place]
    column = nw.new_series(name, edited, backend=given.implementation)
    return (column if isinstance(given, nw.Series) else given.with_columns(column)).to_native()


def _without(text: str, word: str) -> str:
    return _WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text)
