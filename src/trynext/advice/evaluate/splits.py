"""Reads which split each row is in: train, train-dev, dev or test."""

import re
from typing import Any

import numpy as np
import pandas as pd

from trynext.errors import InputError
from trynext.keywords import keyword

# In the order of Ng's ladder, each with its spellings in lower case and letters only.
_SPELLINGS = {
    "train": ("train", "training", "trn", "tr"),
    "train-dev": ("traindev", "trainingdev", "trainval", "trainvalid", "trainvalidation", "bridge"),
    "dev": ("dev", "devel", "development", "val", "valid", "validate", "validation", "cv", "crossvalidation", "eval"),
    "test": ("test", "testing", "tst", "holdout", "heldout"),
}
SPLITS = tuple(_SPELLINGS)


def split_codes(values: np.ndarray) -> np.ndarray:
    """Each row's position in `SPLITS`."""
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return np.array([_position(level) for level in levels])[codes]


def split_column(frame: pd.DataFrame) -> Any:
    """The column that plainly marks the splits, or None: it has such a name, and holds nothing but their names."""
    known = {word for spellings in _SPELLINGS.values() for word in spellings}
    named = (name for name in frame if str(name).casefold() in ("split", "set", "subset", "partition"))
    return next((name for name in named if set(map(_word, frame[name].unique())) <= known), None)


def _word(value: Any) -> str:
    return re.sub(r"[\W_]", "", str(value).casefold()).removesuffix("set")


def _position(value: Any) -> int:
    word = _word(value)
    for position, spellings in enumerate(_SPELLINGS.values()):
        if word in spellings:
            return position
    found = "a missing value" if pd.isna(value) else f'"{value}"'
    raise InputError(f"{keyword('split')} holds {found}. Mark each row as train, train-dev, dev or test.")
