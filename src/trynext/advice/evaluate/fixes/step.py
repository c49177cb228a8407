"""A fix as the user gets it: its gain, a function that applies it, and code."""

import textwrap
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.advice.evaluate.fixes.corrections import Correction, HandOver
from trynext.advice.evaluate.forms import Form, answered, per_unit
from trynext.advice.evaluate.scorers import on_predictions
from trynext.codegen.module import docstring
from trynext.codegen.syntax import WIDTH, Expression, Group, call, joined, laid_out, quoted
from trynext.data.frames import Features, row_count
from trynext.display.blocks import Table
from trynext.display.plain import plain
from trynext.errors import InputError
from trynext.problem.dataset import Dataset, vector_of
from trynext.problem.exposure import checked_exposure
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.options import Task
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.prediction import Prediction
from trynext.problem.stats.estimate import Estimate
from trynext.problem.target import check_aligned, places_in


@dataclass(eq=False)
class Fixer:
    """Corrects predictions in the form that the model gives them. Call it as `fix(predictions, X)`.

    With an `exposure`, predictions are totals and the correction is of their rates. It names the column of `X` that
    holds the exposure, or is True if that must be passed. `scoring` is what a correction of numbers is fitted for: a
    name or a scorer, or by default squared error.
    """

    form: Form
    correction: Correction
    scoring: Any = None
    exposure: Hashable = None
    is_fitted: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, form: Form, correction: Correction, data: Dataset) -> "Fixer":
        """For a correction that was fitted on rows of `data`."""
        exposure = None if data.exposure is None else data.roles.get("exposure", True)
        # Classes are fitted by log loss whatever the score, and code has no name for the user's own scorer.
        is_named = correction.learned and form.kind == "numbers" and not data.metric.is_users_own
        return cls(
            form,
            correction,
            (data.metric.objective or data.metric).name if is_named else None,
            exposure,
            is_fitted=True,
        )

    def fit(self, predictions: Any, X: Features, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> "Fixer":
        """Fit the model that the correction holds, if it holds one, on labelled rows."""
        prediction, numbers = self._read(predictions, X), self.form.kind == "numbers"
        task: Task = "regression" if numbers else "classification"
        exposure = self._exposure(X, exposure, len(prediction.values))
        data = Dataset.of(X, y, task=task, sample_weight=sample_weight, exposure=exposure)
        target = data.target
        if not numbers:
            if ((places := places_in(self.form.classes, target.classes)) < 0).any():
                raise InputError(f'The class "{target.classes[places < 0][0]}" was not evaluated. Leave out its rows.')
            values = places[target.values]
            target = replace(target, values=values, classes=self.form.classes, positive=self.form.positive)
        metric = on_predictions(metric_for(self.scoring or data.metric, target, data.X), target.classes)
        data = replace(data, target=target, metric=metric)
        seen = PredictedRows.of_all(data, per_unit(prediction.at(data.positions), data.exposure))
        self.correction, self.is_fitted = self.correction.refit(seen.at(answered(seen.prediction))), True
        return self

    def __call__(self, predictions: Any, X: Features = None, *, second: Any = None, exposure: Any = None) -> Any:
        correction = self.correction
        if correction.learned and not self.is_fitted:
            raise InputError("This fix holds a model. Call fix.fit(predictions, X, y) on labelled rows first.")
        if correction.takes_second and second is None:
            raise InputError("This fix needs the other version's predictions for the same rows. Pass them as second=.")
        prediction = self._read(predictions, second if correction.takes_second else X)
        exposure = self._exposure(X, exposure, len(prediction.values))
        # With no exposure, any rate gives a total of zero.
        units = None if exposure is None else np.where(exposure == 0, 1, exposure)
        beside = per_unit(self.form.read(second), units) if correction.takes_second else X
        corrected = correction.correct(per_unit(prediction, units), beside)
        corrected = corrected if exposure is None else Prediction(corrected.values * exposure)
        if self.form.kind == "numbers" or corrected.probabilities is not None:
            return self.form.write(corrected, predictions)
        labels = self.form.write(corrected, predictions)
        unanswered = (corrected.values < 0) | ~answered(prediction)
        if unanswered.any() or isinstance(correction, HandOver):
            labels = labels.astype(object)
            labels[unanswered] = None
        return labels

    def _exposure(self, X: Features, given: Any, rows: int) -> np.ndarray | None:
        if self.exposure is None:
            return None
        if given is None and (X is None or self.exposure is True):
            raise InputError("This fix corrects rates, so it needs each row's exposure. Pass it as exposure=.")
        table = pd.DataFrame(index=range(rows)) if X is None else X
        return checked_exposure(vector_of(table, self.exposure if given is None else given, "exposure"))

    def _read(self, predictions: Any, beside: Any) -> Prediction:
        prediction = self.form.read(predictions)
        if beside is not None and row_count(beside) != len(prediction.values):
            raise InputError(
                f"There are {len(prediction.values):,} predictions for {row_count(beside):,} rows. Give one for each."
            )
        check_aligned(beside, predictions, "the predictions")
        return prediction


@dataclass(frozen=True, eq=False)
class Fix:
    """A change to the predictions that needs no new fit of the model, with the gain that it showed when tried.

    Attributes
    ----------
    kind : str
        "move_threshold", "adjust_priors", "recalibrate", "correcting_model", "blend", "blend_versions" or "hand_over".
    title : str
        The change, in words.
    gain : Estimate
        The gain on rows that did not fit the fix, less the selection bias of having been chosen from several.
    score : Estimate
        The score after the fix.
    scoring : str
        The score that both are in. It is log loss for a recalibration that your own score cannot see.
    columns : list
        The columns that a correcting model needed, most telling first.
    measured_on : str
        The rows behind the gain.
    test_gain : Estimate or None
        The gain on the test rows, if the fix was chosen on dev rows.
    code : str
        A Python module that defines `fix(predictions, X)`, which does what `apply` does.
    """

    kind: str
    title: str
    gain: Estimate
    score: Estimate | None
    scoring: str
    measured_on: str = ""
    columns: Sequence[Any] = ()
    test_gain: Estimate | None = None
    # The last fit, on all of the rows, is made only if the fix is used. Code needs only its `outline`.
    make: Callable[[], Fixer] = field(kw_only=True, repr=False)
    outline: Fixer | None = field(default=None, kw_only=True, repr=False)

    @cached_property
    def fixer(self) -> Fixer:
        return self.make()

    def apply(self, predictions: Any, X: Features = None, *, second: Any = None, exposure: Any = None) -> Any:
        """The corrected predictions, in the form given. A threshold gives labels, and a row handed over is None.

        `second` is the other version's predictions in the same form, for a fix that uses them. `exposure` is each
        row's, if one was evaluated and was not a column of `X`.
        """
        return self.fixer(predictions, X, second=second, exposure=exposure)

    @cached_property
    def code(self) -> str:
        fixer = self.outline or self.fixer
        correction = fixer.correction
        usage = f"Call fix(predictions, {'second=other_predictions' if correction.takes_second else 'X'})."
        if fixer.exposure is True:
            usage += " Pass each row's exposure as exposure=."
        if correction.learned:
            usage += " It holds a model, so first call fix.fit(predictions, X, y) on labelled rows."
        names = ", ".join(sorted(["Fixer", "Form", type(correction).__name__]))
        return "\n\n".join(
            [
                docstring(self.title, textwrap.fill(usage, WIDTH - 20)),
                f"import numpy as np\n\nfrom trynext.fixes import {names}",
                laid_out(joined("fix = ", _written(fixer))) + "\n",
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "title", "gain", "score", "scoring", "columns", "measured_on", "test_gain", "code")
        return {name: plain(getattr(self, name)) for name in names}


def _written(value: Any) -> Expression:
    if is_dataclass(value):
        shown = [each for each in fields(value) if each.repr and getattr(value, each.name) is not each.default]
        return call(type(value).__name__, keywords={each.name: _written(getattr(value, each.name)) for each in shown})
    if isinstance(value, np.ndarray):
        return call("np.array", _written(value.tolist()), keywords={"dtype": "object"} if value.dtype == object else {})
    if isinstance(value, list | tuple):
        return Group("[", tuple(map(_written, value)), "]")
    value = plain(value)
    return quoted(value) if isinstance(value, str) else repr(value)


def steps_table(steps: Sequence[Fix], numbered: bool = True) -> Table:
    rows = [
        {
            **({"step": place} if numbered else {}),
            "fix": each.title,
            "gain (90% interval)": each.gain.signed(each.score.value if each.score else 0),
            "in": each.scoring,
            "on the test rows": each.test_gain.signed() if each.test_gain else None,
        }
        for place, each in enumerate(steps, 1)
    ]
    return Table(pd.DataFrame(rows).dropna(axis=1, how="all").fillna(""))
