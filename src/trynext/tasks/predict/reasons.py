"""Adds to each predicted row the columns that moved its prediction most."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.explain.contributions import BACKGROUND_ROWS
from trynext.analyses.explain.mixing import classifies, unit_of
from trynext.analyses.explain.reasons import in_words, reasons_for
from trynext.data.convert import to_plain
from trynext.data.images import only_images_in
from trynext.data.schema import ColumnSchema, Kind
from trynext.display.words import listing
from trynext.engine.setup import task_of
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.forecasting import forecasts
from trynext.store.inputs import ModelInputs
from trynext.store.profile import ColumnProfile, labels_of

REASONS = 3
# Fewer of the file's own rows than this say nothing of what is typical.
MIN_TYPICAL_ROWS = 20
_ROWS_AT_ONCE = 2_000


class Reasons:
    """Compares each row with typical ones, which are made up from the saved profile, since a model holds no rows.

    A column that the profile does not describe takes its typical values from `first`, the file's first rows.
    """

    def __init__(self, inputs: ModelInputs, first: pd.DataFrame) -> None:
        self.inputs, self.model = inputs, inputs.saved.model
        if task_of(self.model) is None or hasattr(self.model, "annotate") or forecasts(self.model):
            raise InputError(
                "Reasons are for classifiers and regressors that predict each row from its own columns, and the "
                f"saved {type(self.model).__name__} is not one. Leave out {keyword('reasons')}."
            )
        profiles = inputs.saved.profile.columns if inputs.saved.profile else {}
        rng = np.random.default_rng(0)
        self.typical = first.take(np.resize(rng.permutation(len(first)), BACKGROUND_ROWS)).reset_index(drop=True)
        self.from_rows = self.typical.copy()
        self.texts, self.from_the_file = [], []
        for place, name in enumerate(inputs.names):
            profile = profiles.get(str(name))
            kind = profile.kind if profile else ColumnSchema(to_plain(first[name])).read_as
            if kind == Kind.TEXT or inputs.as_texts:
                self.texts.append(place)
                self.typical[name] = ""
            elif profile and (values := _typical(profile, first[name], inputs.known.get(name, ()))) is not None:
                self.typical[name] = values.take(rng.permutation(BACKGROUND_ROWS)).reset_index(drop=True)
            elif name in inputs.used and kind != Kind.ID:
                self.from_the_file.append(name)
        if not profiles and self.from_the_file and len(first) < MIN_TYPICAL_ROWS:
            raise InputError(
                "Reasons compare a row with typical ones. This model was saved without a profile of its columns, "
                f"and the file has under {MIN_TYPICAL_ROWS}. Save it with save_model(model, path, columns=X)."
            )

    @property
    def note(self) -> str:
        what = f"the {unit_of(self.model)}" + (" of the predicted class" if classifies(self.model) else "")
        names = listing(f'"{name}"' for name in self.from_the_file)
        where = f" What is typical of {names} was taken from this file, not from training." if names else ""
        return f"Each reason's effect is what it adds to {what}, compared with a typical row.{where}"

    def beside(self, results: pd.DataFrame, X: pd.DataFrame) -> pd.DataFrame:
        parts = [self._of(X.iloc[start : start + _ROWS_AT_ONCE]) for start in range(0, len(X), _ROWS_AT_ONCE)]
        return pd.concat([results, pd.concat(parts, ignore_index=True).set_axis(results.index)], axis=1)

    def _of(self, X: pd.DataFrame) -> pd.DataFrame:
        both = pd.DataFrame({name: _joined(self.typical[name], X[name]) for name in X})
        most = min(REASONS, len(self.inputs.names))
        # The profile is part of the model file, so its typical values may not name images.
        with only_images_in(pd.concat([self.from_rows.astype(object), X.astype(object)])):
            found = reasons_for(
                self.model, self.inputs.as_fitted(both), BACKGROUND_ROWS, texts=self.texts, most=most, names=list(X)
            )
        effects = found["contribution"].to_numpy().reshape(len(X), most)
        words = np.where(effects == 0, "", np.array(in_words(found), dtype=object).reshape(len(X), most))
        columns: dict[str, np.ndarray] = {}
        for place in range(most):
            columns |= {f"reason_{place + 1}": words[:, place], f"reason_{place + 1}_effect": effects[:, place]}
        return pd.DataFrame(columns)


def _joined(typical: pd.Series, given: pd.Series) -> pd.Series:
    if typical.dtype == given.dtype or (typical.dtype.kind in "iuf" and given.dtype.kind in "iuf"):
        return pd.concat([typical, given], ignore_index=True)
    return pd.Series([*typical, *given])


def _typical(profile: ColumnProfile, given: pd.Series, known: Sequence[Any]) -> pd.Series | None:
    """Values that are spread as the training column's were, or None if the profile does not say how."""
    present = round(BACKGROUND_ROWS * (1 - profile.missing))
    levels = (np.arange(present) + 0.5) / max(present, 1)
    if profile.quantiles:
        values = pd.Series(profile.quantiles).take((levels * len(profile.quantiles)).astype(int))
        if given.dtype.kind in "biu":
            values = values.round().astype(bool if given.dtype.kind == "b" else int)
        values = pd.to_timedelta(values, unit="D") if given.dtype.kind == "m" else values
    elif profile.common:
        # The profile has each label as text, and the model needs it as it was in training.
        cells = pd.Series([*given.dropna().unique(), *known], dtype=object)
        spelled = dict(zip(labels_of(cells), cells, strict=True))
        shares = np.cumsum(list(profile.common.values()))
        values = pd.Series([spelled.get(label, label) for label in profile.common])
        values = values.take(np.searchsorted(shares / shares[-1], levels))
    else:
        return None
    return values.reset_index(drop=True).reindex(range(BACKGROUND_ROWS))
