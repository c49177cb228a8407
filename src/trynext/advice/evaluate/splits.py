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


def _position(value: Any) -> int:
    word = re.sub(r"[\W_]", "", str(value).casefold()).removesuffix("set")
    for position, spellings in enumerate(_SPELLINGS.values()):
        if word in spellings:
            return position
    found = "a missing value" if pd.isna(value) else f'"{value}"'
    raise InputError(f"{keyword('split')} holds {found}. Mark each row as train, train-dev, dev or test.")
