"""Fits any regressor, and gives it prediction intervals from its out-of-fold errors."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from trynext.advice.improve.holdout import fitted_to_all
from trynext.analyses.audit import refuse_if_seen
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.intervals.bands import IntervalBands, checked_level
from trynext.analyses.intervals.calibration import calibrate
from trynext.analyses.intervals.coverage import as_percent, held_out_coverage, shortfalls, shown
from trynext.analyses.intervals.predicting import predict_interval
from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Text
from trynext.display.result import Result
from trynext.display.words import count, number
from trynext.docstrings import with_shared_parameters
from trynext.engine.exposure import for_totals
from trynext.engine.run import required, run
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.introspection.inputs import unused_columns
from trynext.keywords import keyword
from trynext.pipelines.parts import Estimator
from trynext.problem.options import Options

# With this many errors on test rows, those on the folds are not needed. They come from fits to fewer rows.
ENOUGH_ERRORS = 1_000


@dataclass(frozen=True, repr=False, eq=False)
class Intervals(Result):
    """A fitted model with prediction intervals, and how well they held on out-of-fold rows.

    Attributes
    ----------
    estimator : estimator
        Fitted to all rows. It carries the intervals, at any level, also through `trynext.save_model`.
    level : float
        The level that is reported on.
    coverage, width : float
        The share of the `rows` whose interval held the truth, and the intervals' mean width.
    slices : DataFrame
        The same for each `slice`, and whether its coverage falls clearly `short` of the level.
    """

    estimator: Estimator
    level: float
    slices: pd.DataFrame
    described: str
    notes: Sequence[str]

    exported = ("level", "rows", "coverage", "width", "slices", "warnings", "notes")

    @property
    def rows(self) -> int:
        return int(self.slices["rows"].iloc[0])

    @property
    def coverage(self) -> float:
        return float(self.slices["coverage"].iloc[0])

    @property
    def width(self) -> float:
        return float(self.slices["width"].iloc[0])

    @cached_property
    def warnings(self) -> list[str]:
        return shortfalls(self.slices, self.level, "the out-of-fold rows")

    def predict(self, X: Features, level: float | None = None, *, exposure: ArrayLike | None = None) -> pd.DataFrame:
        """`prediction`, `prediction_low` and `prediction_high` for new rows."""
        return predict_interval(self.estimator, X, self.level if level is None else level, exposure=exposure)

    def page(self) -> Page:
        widths = self.slices["width"]
        spread = f", from {number(widths.min())} to {number(widths.max())} by slice" * (widths.nunique() > 1)
        blocks: list[Block] = [
            Lead(
                f"{as_percent(self.level)} intervals are {number(self.width)} wide on average{spread}",
                f"They held the truth for {self.coverage:.1%} of {count(self.rows, 'row')} that were held out. "
                "Expect that of new rows only if they are like these.",
            ),
            *(Text(warning, "warn") for warning in self.warnings),
            shown(self.slices, "Coverage by slice, the least covered first", 12),
            *([Items(self.notes)] if self.notes else []),
        ]
        return Page("Prediction intervals", self.described, blocks)


@with_shared_parameters
def intervals(model: Model, X: Features, y: ArrayLike, *, level: float = 0.9, **options: Unpack[Options]) -> Intervals:
    """Fit a regressor or a forecaster, with conformal prediction intervals that are wider where it errs more.

    Parameters
    ----------
    level : float, default 0.9
        The level to report coverage at. The fitted model gives intervals at any level.

    Returns
    -------
    Intervals
        The fitted `estimator`, `predict(X)` for new rows, and the coverage in each of the `slices`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> result = intervals("linear", X, y, n_jobs=1)
    >>> round(result.coverage, 1), list(result.predict(X[:3]))
    (0.9, ['prediction', 'prediction_low', 'prediction_high'])
    """
    level = checked_level(level)
    estimator, problem = set_up(model, X, y, **options)
    if problem.task != "regression":
        raise InputError(
            "Intervals are for a quantity, and the target is taken as classes. "
            f"If it is a quantity, give a regressor or pass {keyword('task', 'regression')}."
        )
    (outcome,) = run(problem, [Trial(estimator)], "Scoring the model").values()
    refuse_if_seen(required(outcome))
    fitted = for_totals(estimator, problem, fitted_to_all(problem, problem.rows, estimator))
    if not (bands := give_intervals(fitted, [outcome])):
        raise InputError(f"This score keeps no predictions to take errors from. Leave out {keyword('scoring')}.")
    return Intervals(fitted, level, held_out_coverage(bands, level), problem.describe(), problem.notes)


def give_intervals(
    fitted: Estimator, outcomes: Iterable[Outcome], dropped: Collection[Any] = ()
) -> IntervalBands | None:
    """Attach intervals to a fitted regressor, from as many of its `outcomes` as it takes, the best evidence first."""
    held_out: list[OutOfFold] = []
    for outcome in outcomes:
        wanted = outcome.problem.task == "regression" and sum(len(each.rows) for each in held_out) < ENOUGH_ERRORS
        if wanted and (predicted := OutOfFold.of(outcome)):
            held_out.append(predicted)
    if not held_out:
        return None
    bands = calibrate(held_out, {*dropped, *held_out[0].data.hidden, *unused_columns(fitted)})
    bands.attach(fitted)
    return bands
