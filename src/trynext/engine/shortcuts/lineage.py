"""Traces each prepared column back to the one column of `X` that it comes from.

Where every step works column by column, blanking a column of `X` only makes its descendants constant, and a linear
model with an intercept then fits as if they were not there.
"""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from trynext.engine.trial import Trial
from trynext.models.blank import Blank
from trynext.models.columns import Columns
from trynext.pipelines.parts import Estimator, is_estimator

Sources: TypeAlias = list[Hashable]

_ONE_TO_ONE = (
    *(preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler),
    *(preprocessing.RobustScaler, preprocessing.OrdinalEncoder, Blank),
)


def sources(steps: Sequence[Estimator], columns: Sources) -> Sources | None:
    """The source of each output of these fitted steps, or None if one of them may mix columns."""
    for step in steps:
        traced = _through(step, columns)
        if traced is None:
            return None
        columns = traced
    return columns


def dropped_columns(trial: Trial, traced: Sources) -> np.ndarray:
    """A mask of the prepared columns that this trial does without."""
    return np.fromiter(map(set(trial.without).__contains__, traced), dtype=bool, count=len(traced))


def _through(step: Estimator, columns: Sources) -> Sources | None:
    # Exact classes, since a subclass may mix columns.
    cls = type(step)
    elementwise = cls is preprocessing.FunctionTransformer and (step.func is None or isinstance(step.func, np.ufunc))
    if not is_estimator(step) or cls in _ONE_TO_ONE or elementwise:
        return columns
    if cls is Columns:
        return _of_columns(step, columns)
    if cls is SimpleImputer and isinstance(step.strategy, str):
        kept = step.keep_empty_features | ~pd.isna(step.statistics_)
        flagged = step.indicator_.features_ if step.add_indicator else []
        return [columns[index] for index in (*np.flatnonzero(kept), *flagged)]
    if cls is preprocessing.OneHotEncoder:
        return [column for index, column in enumerate(columns) for _ in range(_one_hot_width(step, index))]
    if cls is Pipeline:
        return sources([inner for _, inner in step.steps], columns)
    return branch_sources(step, columns) if cls is ColumnTransformer else None


def _of_columns(step: Columns, columns: Sources) -> Sources | None:
    # How text is encoded depends on which other columns there are.
    if step.peaks_ is not None or "text" in step.kinds_.values() or not step.sources_:
        return None
    own = dict(zip(step.columns_, columns, strict=True))
    return [own[source] for source in step.sources_]


def _one_hot_width(encoder: Estimator, index: int) -> int:
    rare = encoder.infrequent_categories_[index] if hasattr(encoder, "infrequent_categories_") else None
    dropped = encoder.drop_idx_ is not None and encoder.drop_idx_[index] is not None
    return len(encoder.categories_[index]) - (0 if rare is None else len(rare) - 1) - dropped


def branch_sources(step: ColumnTransformer, columns: Sources, texts: bool = False) -> Sources | None:
    """As `sources`. With `texts` it also traces a branch that is given one bare column, as a vectorizer is."""
    places = pd.Series(range(len(columns)), index=getattr(step, "feature_names_in_", None))
    traced: Sources = []
    for name, branch, chosen in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.stop == outputs.start:
            continue
        if texts and isinstance(chosen, str | int):
            traced += [columns[places[chosen] if isinstance(chosen, str) else chosen]] * (outputs.stop - outputs.start)
            continue
        if isinstance(chosen, slice) or np.ndim(chosen) != 1:
            return None
        picked = (places.loc if isinstance(next(iter(chosen)), str) else places.iloc)[np.array(list(chosen))]
        found = _through(branch, [columns[place] for place in picked])
        if found is None:
            return None
        traced += found
    return traced
