"""Exposure: the time, or the number of units, over which each row's target was counted."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.frames import Features, column_names
from trynext.errors import InputError
from trynext.problem.target import as_vector


def checked_exposure(given: Any) -> np.ndarray:
    """As floats, with NaN where it is missing."""
    values = pd.Series(as_vector(given, "The exposure"))
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    wrong = values.notna().to_numpy() & ~(np.isfinite(numbers) & (numbers >= 0))
    if values.dtype.kind in "mM" or wrong.any():
        raise InputError(
            f'An exposure must be a number that is not negative, and one is "{values.iloc[wrong.argmax()]}". '
            "Give the exposure itself, such as the years insured, and not its logarithm."
        )
    return numbers


def without_column(X: Features, column: Hashable) -> Features:
    return X[[name for name in column_names(X) if name != column]]
