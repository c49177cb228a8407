"""What a model carries to give prediction intervals: normalized conformal prediction.

A small log-linear model gives each row's expected error, its `scale`. Each held-out error divided by its scale is a
score, and an interval is the prediction plus or minus a quantile of the scores times the new row's scale.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor

from trynext.analyses.intervals.fingerprint import fingerprint
from trynext.data.convert import to_numbers, to_plain
from trynext.data.frames import Features, as_frame, row_count
from trynext.errors import InputError
from trynext.pipelines.parts import Estimator, library_of
from trynext.store.profile import is_missing, labels_of

VERSION = 1
# The attribute of a fitted estimator that holds its bands. It is JSON text, so it goes wherever the estimator is saved.
ATTRIBUTE = "prediction_intervals_"
# The coverage of each slice is kept at these levels, and interpolated between them.
LEVELS = np.array([*np.linspace(0, 0.95, 20), 0.975, 0.99, 1.0])


@dataclass(frozen=True)
class Term:
    """A column, or the prediction if `column` is None: a number with its `knots`, or a category with its `labels`."""

    column: str | None
    knots: list[float]
    labels: list[str]

    def features(self, values: pd.Series) -> np.ndarray:
        """A flag for each label, or the basis of a curve that is straight between the knots and flat beyond them."""
        if self.labels:
            return (labels_of(values).to_numpy()[:, None] == np.array(self.labels, dtype=object)).astype(float)
        numbers = to_numbers(values, coerce=True)
        hats = [np.interp(numbers, self.knots, peak) for peak in np.eye(len(self.knots))]
        # Missing values get the mean of the curve, plus a weight of their own.
        return np.column_stack([np.nan_to_num(np.transpose(hats), nan=1 / len(hats)), np.isnan(numbers)])

    def slices(self, values: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
        name = self.column or "prediction"
        yield f"{name} is missing", is_missing(values)
        if self.labels:
            yield from zip((f"{name} is {label}" for label in self.labels), self.features(values).T > 0, strict=True)
            return
        numbers, cuts = to_numbers(values, coerce=True), self.knots[1:-1] or self.knots[1:]
        if self.knots == [0, 1] and np.isin(numbers[np.isfinite(numbers)], self.knots).all():
            yield from ((f"{name} is {value}", numbers == value) for value in (0, 1))
            return
        yield f"{name} < {cuts[0] + 0.0:,.10g}", numbers < cuts[0]
        for low, high in pairwise(cuts):
            yield f"{low + 0.0:,.10g} ≤ {name} < {high + 0.0:,.10g}", (low <= numbers) & (numbers < high)
        yield f"{name} ≥ {cuts[-1] + 0.0:,.10g}", numbers >= cuts[-1]


@dataclass(frozen=True)
class WidthTerms:
    """`least` is the smallest held-out prediction, or 0 if they are not all positive."""

    terms: list[Term]
    least: float

    def features(self, frame: pd.DataFrame, predictions: np.ndarray) -> np.ndarray:
        # Errors often grow in proportion to the prediction, and this one feature follows that beyond the knots.
        size = np.log(np.maximum(predictions, self.least) / self.least) if self.least else np.zeros(len(predictions))
        return np.column_stack([size, *(term.features(values) for term, values in self._values(frame, predictions))])

    def slices(self, frame: pd.DataFrame, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return dict(each for term, values in self._values(frame, predictions) for each in term.slices(values))

    def _values(self, frame: pd.DataFrame, predictions: np.ndarray) -> Iterator[tuple[Term, pd.Series]]:
        for term in self.terms:
            if term.column is not None and term.column not in frame:
                raise InputError(f'The intervals need the column "{term.column}". Give rows like the training rows.')
            yield term, pd.Series(predictions) if term.column is None else to_plain(frame[term.column])


@dataclass(frozen=True)
class IntervalBands:
    """`weights` go with the features of `terms`, and `scores` are in ascending order.

    `slices` has each slice's held-out rows, their mean scale, and their coverage at each of LEVELS. `error` is the root
    mean square error. If the target is `never_negative`, intervals stop at 0. With an exposure, the scale is multiplied
    by the exposure to `exposure_power`.
    """

    terms: WidthTerms
    weights: list[float]
    scores: list[float]
    slices: Mapping[str, tuple[int, float, list[float]]]
    error: float
    never_negative: bool
    exposure_power: float

    def quantile(self, level: float) -> float:
        """The score at rank ⌈(n + 1) · level⌉, which a new row's score is within with at least that probability."""
        rank = math.ceil(round((len(self.scores) + 1) * checked_level(level), 9))
        if rank > len(self.scores):
            raise InputError(
                f"An interval at the level {level} takes {math.ceil(round(level / (1 - level), 6)):,} held-out errors, "
                f"and this model has {len(self.scores):,}. Choose a lower level."
            )
        return self.scores[rank - 1]

    def around(self, X: Features, predictions: np.ndarray, level: float, widened: Any = 1.0) -> pd.DataFrame:
        scale = np.exp(self.terms.features(frame_of(X), predictions) @ self.weights)
        half = self.quantile(level) * scale * widened
        low = np.maximum(predictions - half, np.minimum(predictions, 0) if self.never_negative else -np.inf)
        return pd.DataFrame({"prediction_low": low, "prediction_high": predictions + half})

    def attach(self, model: Estimator) -> None:
        _kept_by(model)[ATTRIBUTE] = json.dumps({"version": VERSION, "fit": sorted(fingerprint(model)), **asdict(self)})

    @classmethod
    def of(cls, model: Estimator) -> "IntervalBands":
        if (text := _kept_by(model).get(ATTRIBUTE)) is None:
            if not (hasattr(model, "__sklearn_tags__") and is_regressor(model)):
                raise InputError("Intervals are for a model that predicts a quantity, and this one does not.")
            raise InputError(
                "This model carries no held-out errors to make intervals from. Fit it with `trynext intervals` or "
                "`trynext improve` (in Python, trynext.intervals or trynext.improve), and use the model that they give."
            )
        stored = json.loads(text)
        if (version := stored.pop("version")) > VERSION:
            raise InputError(f"This model's intervals have version {version}. Upgrade trynext to read them.")
        if not fingerprint(model).issuperset(stored.pop("fit")):
            raise InputError(
                "This model has been fitted again since its intervals were made, so they no longer hold. Make new ones "
                "with `trynext intervals` (in Python, trynext.intervals) on the rows that you fitted it to."
            )
        terms = stored.pop("terms")
        return cls(WidthTerms([Term(**each) for each in terms["terms"]], terms["least"]), **stored)


def _kept_by(model: Estimator) -> Any:
    """A mapping that is saved with the model. CatBoost saves its metadata, but not its attributes."""
    return model.get_metadata() if library_of(model) == "catboost" and model.is_fitted() else vars(model)


def checked_level(level: Any) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The level of an interval must be between 0 and 1, such as 0.9 for 90%, not {level!r}.")
    return float(level)


def name_of(column: Any) -> str:
    """An array's columns are x0, x1 and so on."""
    return column if isinstance(column, str) else f"x{column}"


def frame_of(X: Features) -> pd.DataFrame:
    """The columns that a term may name, with their names as text."""
    frame = pd.DataFrame(index=range(row_count(X))) if sparse.issparse(X) else as_frame(X).rename(columns=name_of)
    return frame.loc[:, ~frame.columns.duplicated(keep=False)].reset_index(drop=True)
