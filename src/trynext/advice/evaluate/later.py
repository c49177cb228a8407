"""Rows that came after the evaluated ones, and the analysis of what changed."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from trynext.advice.evaluate.forms import answered, per_unit, tabulated
from trynext.advice.evaluate.inputs import Inputs, without
from trynext.advice.evaluate.sources import Source
from trynext.analyses.finding import Finding
from trynext.data.frames import Features
from trynext.display.words import count
from trynext.errors import InputError
from trynext.problem.dataset import checked_features, vector_of
from trynext.problem.prediction import Prediction

if TYPE_CHECKING:
    from trynext.analyses.mismatch import Mismatch


@dataclass(frozen=True, eq=False)
class Later:
    """`split` and `id` are as given to `evaluate`. The later rows may have columns of those names, or not."""

    source: Source
    X: Features
    y: Any
    predictions: Any
    split: Any
    id: Any

    @classmethod
    def of(cls, later: Any, source: Source, split: Any, id: Any) -> "Later":
        parts = later if isinstance(later, tuple) else (later,)
        if not 1 <= len(parts) <= 3:
            raise InputError("later must be X, (X, y) or (X, y, predictions).")
        X, y, predictions = (*parts, None, None)[:3]
        if predictions is None and (source.predict is None or X is None):
            raise InputError(
                "The later rows need their predictions too. Give later=(X, y, predictions); y may be None."
            )
        return cls(source, None if X is None else checked_features(X), y, predictions, split, id)

    @cached_property
    def given(self) -> pd.DataFrame:
        if self.predictions is not None or self.source.predict is None:
            return tabulated(self.predictions)
        return self.source.predict(without(self.X, self.source.withheld(self.split, self.id)))


def findings_of(later: "Mismatch") -> list[Finding]:
    """A change in the later rows is a mismatch if the score clearly fell, and else only drift."""
    if not (later.clear_drop or later.causes):
        return []
    return [Finding("data_mismatch" if later.clear_drop else "drift", later.summary, later.columns)]


def mismatch_of(inputs: Inputs, later: Later | None, clear_gap: bool) -> "Mismatch | None":
    """How the later rows differ. Without them, what lies behind a clear gap from train-dev to dev."""
    if later is None and not clear_gap:
        return None
    # These take a while to import, and most evaluations have no use for them.
    from trynext.advice.cures import with_cures
    from trynext.analyses.mismatch import Sample, find_mismatch
    from trynext.analyses.mismatch.sample import MIN_ROWS

    rows, source = inputs.rows, inputs.source

    def read(given: pd.DataFrame, X: Features) -> Prediction:
        name = rows.data.roles.get("exposure")
        return per_unit(inputs.form.read(given), None if name is None else vector_of(X, name, "exposure"))

    ask = source.predict
    predict = (lambda X: read(ask(X), X)) if ask and source.estimator is not None and rows.data.columns else None
    if later is None:
        earlier = inputs.splits["train-dev"]
        if min(len(earlier.rows), len(rows.rows)) < MIN_ROWS:
            return None
        return find_mismatch(earlier, Sample.of(rows), predict, names=("train-dev", inputs.scored_on))
    prediction = read(later.given, later.X)
    if lacking := int((~answered(prediction)).sum()):
        raise InputError(f"There is no prediction for {count(lacking, 'later row')}. Leave those out.")
    X = without(later.X, source.unused(later.split, later.id))
    found = find_mismatch(rows, Sample.like(rows, X, later.y, prediction), predict)
    return with_cures(found, inputs.form, estimator=source.estimator, training=inputs.splits.get("train"))
