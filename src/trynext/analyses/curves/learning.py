"""The score against the number of training rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn import model_selection

from trynext.analyses.curves.base import Curve, checked_model, lines, notes_on, report_failures, set_up_curve
from trynext.analyses.curves.extrapolation import PowerLaw
from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Table
from trynext.display.charts import Chart, Line, Mark, Rule
from trynext.docstrings import with_shared_parameters
from trynext.engine.delegated import as_outcomes, delegate, is_delegated
from trynext.engine.record import record
from trynext.engine.run import run
from trynext.engine.setup import Model
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.problem.metrics.scoring import checked_goal
from trynext.problem.options import Options
from trynext.problem.stats.estimate import Estimate
from trynext.problem.stats.intervals import ROUNDING

TRAIN_SIZES = (0.1, 0.325, 0.55, 0.775, 1.0)
# A smaller size scores as well as the largest if it adds no more than this share to the error.
SAME_ERROR = 0.02
# Older rows hurt, or help, only if leaving them out changes the error by this share.
MIN_CHANGE = 0.02
# More rows cost real work, so twice as many help only if they remove this share of the error.
SMALLEST_GAIN_FROM_ROWS = 0.05
# The chart extends the forecast to this many times the rows.
_DRAWN_AHEAD = 4


class RowCount(Estimate):
    """A number of rows, which prints whole."""

    def __str__(self) -> str:
        return "{} ({} to {})".format(*map(_whole, (self.value, self.low, self.high)))


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Curve):
    """The score at each number of training rows. It unpacks as scikit-learn's result does: `sizes, train, test`.

    Attributes
    ----------
    sizes : ndarray
        The numbers of training rows.
    train, test : ndarray
        Scores, with a row for each size and a column for each fold.
    doubled, rows_for_goal : Estimate or None
        The forecast score with twice the rows, and the rows needed to reach `goal`. None if there is a `caveat`.
    fewest_rows : int or None
        The smallest size that scores as well as the largest.
    failures : dict
        The reason for each size that could not be scored.
    advised : LearningCurve or None
        In a diagnosis, the curve of step 1. Forecasts are then for that model, since new rows would train it.
    """

    outcomes: Sequence[Outcome]
    goal: float | None = None
    error_score: float | Literal["raise"] = np.nan
    with_times: bool = False
    advised: "LearningCurve | None" = None

    exported = (
        *("sizes", "train", "test", "scoring", "doubled", "forecast_for", "caveat"),
        *("fewest_rows", "rows_for_goal", "older_rows", "failures"),
    )

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([_size(each) for each in self.outcomes])

    @property
    def failures(self) -> dict[int, str]:
        return {int(size): each.error for size, each in zip(self.sizes, self.outcomes, strict=True) if each.error}

    def __iter__(self) -> Iterator[np.ndarray]:
        yield from (self.sizes, self.train, self.test)
        for seconds in ("fit_seconds", "predict_seconds") if self.with_times else ():
            yield np.array([[getattr(fit, seconds) for fit in each.fits.values()] for each in self.outcomes])

    def __len__(self) -> int:
        return 5 if self.with_times else 3

    @cached_property
    def _scored(self) -> dict[int, Outcome]:
        return {int(size): each for size, each in zip(self.sizes, self.outcomes, strict=True) if each.ok}

    @property
    def _basis(self) -> dict[int, Outcome]:
        """The points that forecasts extend."""
        return (self.advised or self)._scored

    @property
    def forecast_for(self) -> str:
        return "step 1" if self.advised else "this model"

    @property
    def can_forecast(self) -> bool:
        return len(self._basis) > 1

    @cached_property
    def _forecast(self) -> PowerLaw:
        if not self.can_forecast:
            raise InputError("A forecast needs scores at two or more sizes. Pass more train_sizes.")
        outcomes = list(self._basis.values())
        # A step's fit to all rows is reused from the search, which did not score its training rows.
        train = np.array(
            [each.train_scores.mean() for each in outcomes if all(fit.train for fit in each.fits.values())]
        )
        tests = [each.measurement for each in outcomes]
        return PowerLaw.of(np.array(list(self._basis)), tests, train, self.metric.best)

    def forecast(self, rows: float) -> Estimate:
        """The score to expect from this many training rows. See `caveat` before relying on it."""
        return self._forecast.score(_checked(rows))

    def gain(self, rows: float, over: float) -> Estimate:
        """What `rows` training rows would gain over `over` of them."""
        return self._forecast.gain(_checked(rows), _checked(over))

    def rows_needed(self, score: float) -> Estimate:
        """The training rows that reach this score: infinite if no amount does. A loss may lack its minus sign."""
        goal = checked_goal(score, self.metric) or 0.0
        needed, reached = self._forecast.rows_needed(goal), _reached_from(self._basis, goal)
        # Keep the forecast consistent with the measured points, and never below the smallest size tried.
        fewest, most = (min(self._basis), reached) if reached else (max(self._basis), math.inf)
        value = min(max(needed.value, fewest), most)
        return RowCount(value, min(max(needed.low, fewest), value), max(needed.high, value))

    @property
    def caveat(self) -> str | None:
        """Why the curve cannot support a forecast, if it cannot."""
        return self._forecast.caveat if self.can_forecast else "it has only one size"

    @property
    def doubled(self) -> Estimate | None:
        return None if self.caveat else self.forecast(2 * max(self._basis))

    @property
    def rows_for_goal(self) -> Estimate | None:
        return None if self.caveat or self.goal is None else self.rows_needed(self.goal)

    @property
    def fewest_rows(self) -> int | None:
        """The smallest size tried from which on the score is as good as at the largest."""
        if not self._scored:
            return None
        last = self._scored[max(self._scored)]
        return _reached_from(self._scored, last.score - SAME_ERROR * last.shortfall)

    @property
    def older_rows(self) -> str | None:
        """For rows in time, whether the older ones help or hurt."""
        return _older_rows(self._scored)

    def outlook(self) -> str:
        """What more rows would do, in a sentence or two."""
        return " ".join(filter(None, [self._doubling(), self.reaching()]))

    def _doubling(self) -> str:
        if self.caveat:
            curve = "The curve of step 1" if self.advised else "This curve"
            return f"{curve} cannot support a forecast: {self.caveat}."
        rows = max(self._basis)
        gain = self.gain(2 * rows, rows)
        amount = f"about {gain.signed(self._basis[rows].score)}" if gain.high else "nothing"
        on_top = " on top of step 1" if self.advised else ""
        return f"Twice the training rows would gain {amount}{on_top}."

    def reaching(self) -> str | None:
        """What it would take to reach the goal, in a sentence."""
        if self.goal is None:
            return None
        goal, needed = f"goal of {self.outcomes[0].text(self.goal)}", self.rows_for_goal
        subject = f"With step 1, the {goal}" if self.advised else f"The {goal}"
        if reached := _reached_from(self._basis, self.goal):
            return f"{subject} is met from {reached:,} rows on."
        if needed is None:
            return None
        if needed.value == max(self._basis):
            return f"{subject} is within the noise of today's score."
        if math.isfinite(needed.value):
            return "{} needs about {} training rows ({} to {}).".format(subject, *map(_roughly, astuple(needed)))
        never = f"No amount of rows is likely to bring {self.forecast_for} to the {goal}"
        if needed.low == max(self._basis):
            return f"{never}, though today's score is so unsure that it may be there already."
        return f"{never}." if math.isinf(needed.low) else f"{never}; with luck, {_roughly(needed.low)} might."

    def _reading(self) -> str:
        if not self._scored:
            return "No size was scored on every fold."
        rows, last = max(self._scored), self._scored[max(self._scored)]
        seen, new = last.text(last.train_scores.mean()), last.text(last.score)
        folds = len(last.problem.folds)
        where = f", on {len(last.fits)} of the {folds} folds" if len(last.fits) < folds else ""
        words = f"Trained on {rows:,} rows, the model scores {seen} on them and {new} on new ones{where}."
        if self.fewest_rows and self.fewest_rows < rows:
            words += f" {self.fewest_rows:,} rows already give that score, for faster experiments."
        return " ".join(filter(None, [words, self.older_rows, self.outlook()]))

    def chart(self) -> Chart:
        metric = self.metric
        marks: list[Mark] = [*lines(self.sizes, self.outcomes)]
        caption = self._reading()
        if self.advised:
            if set(ran := self.advised.outcomes[-1].fits) != set(self.outcomes[-1].fits):
                caption += f" Step 1's line is from {len(ran)} of the folds, so its lead here is not its gain."
            scores = [metric.shown(each.score) for each in self._basis.values()]
            marks.append(Line(list(self._basis), scores, "step 1, new rows"))
        if not self.caveat:
            ahead = np.geomspace(max(self._basis), _DRAWN_AHEAD * max(self._basis), 12)
            values, low, high = np.array([astuple(metric.shown(self.forecast(rows))) for rows in ahead]).T
            marks.append(Line(ahead, values, "forecast", low, high, dashed=True))
        if self.goal is not None:
            marks.append(Rule("goal", y=metric.shown(self.goal)))
        return Chart("Learning curve", caption, marks, "training rows", metric.heading, log_x=True)

    def _answer(self) -> str:
        if self.caveat:
            return "It is not known whether more rows would help"
        rows = max(self._basis)
        gain, least = self.gain(2 * rows, rows), SMALLEST_GAIN_FROM_ROWS * self._basis[rows].shortfall
        if gain.low > 0 and gain.value >= least:
            return "More rows would help"
        return "More rows would help little" if gain.high <= least else "More rows may help a little"

    def page(self) -> Page:
        table = self._table("rows", self._scored.items())
        notes = notes_on(self.outcomes, [f"{size:,} rows" for size in self.sizes])
        blocks: list[Block] = [Lead(self._answer(), self._reading()), self.chart(), Table(table), Items(notes)]
        return Page("Learning curve", self.outcomes[0].problem.describe(), blocks)


@with_shared_parameters
def learning_curve(
    model: Model = None,
    X: Features = None,
    y: ArrayLike | None = None,
    *,
    estimator: Model = None,
    train_sizes: ArrayLike = TRAIN_SIZES,
    shuffle: bool = True,
    goal: float | None = None,
    error_score: float | Literal["raise"] = np.nan,
    return_times: bool = False,
    exploit_incremental_learning: bool = False,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    **options: Unpack[Options],
) -> LearningCurve:
    """Score the model on more and more training rows. Takes the arguments of scikit-learn's function of this name.

    Parameters
    ----------
    train_sizes : array-like, default five shares from 0.1 to 1.0
        Shares of a training fold, or whole numbers of rows.
    shuffle : bool, default True
        Draw subsets at random, each with every class. If False, rows keep their order, as in scikit-learn.
    goal : float, optional
        A score for which to forecast the rows needed.
    return_times : bool, default False
        Also unpack the seconds spent fitting and scoring.
    exploit_incremental_learning : bool, default False
        Have scikit-learn grow one model with `partial_fit`.

    Returns
    -------
    LearningCurve
        It unpacks as `sizes, train, test`, and forecasts the score for more rows.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> sizes, train, test = trynext.learning_curve("linear", X, y, train_sizes=[50, 100, 300], n_jobs=1)
    >>> sizes.tolist(), test.shape
    ([50, 100, 300], (3, 5))
    """
    model = checked_model(model, estimator, error_score)
    if exploit_incremental_learning or is_delegated(model, X, y, options):
        counts, *tables = delegate(
            partial(model_selection.learning_curve, shuffle=shuffle, random_state=options.get("random_state", 0)),
            model,
            X,
            y,
            shuffle,
            options,
            train_sizes=train_sizes,
            exploit_incremental_learning=exploit_incremental_learning,
            error_score="raise" if error_score == "raise" else np.nan,
            return_times=True,
            pre_dispatch=pre_dispatch,
            verbose=verbose,
        )
        trials = [Trial(model, rows=int(count)) for count in counts]
        return LearningCurve(as_outcomes(X, options.get("scoring"), trials, *tables), goal, error_score, return_times)
    estimator, problem = set_up_curve(model, X, y, shuffle, **options)
    most = min(len(fold.train) for fold in problem.folds) if problem.time_index else len(problem.folds[0].train)
    sizes = _row_counts(train_sizes, most, len(problem.target.classes) if shuffle else 1)
    trials = [Trial(estimator, rows=size, train=True) for size in sizes]
    outcomes = list(run(problem, trials, "Learning curve").values())
    report_failures(outcomes, sizes, error_score)
    record("learning-curve", outcomes[-1])
    return LearningCurve(outcomes, checked_goal(goal, problem.metric), error_score, return_times)


def _reached_from(points: dict[int, Outcome], score: float) -> int | None:
    """The smallest size tried from which on the score is at least this."""
    least = score - ROUNDING * abs(score)
    return min(takewhile(lambda size: points[size].score >= least, reversed(points)), default=None)


def _older_rows(curve: dict[int, Outcome]) -> str | None:
    """Whether older rows help or hurt, in a sentence. None unless the curve's subsets are the latest rows in time."""
    if len(curve) < 2:
        return None
    *fewer, most = sorted(curve)
    whole = curve[most]
    if whole.problem.time_index is None or not whole.problem.shuffle_subsets:
        return None
    enough = MIN_CHANGE * whole.shortfall
    gains = {rows: curve[rows].over(whole).estimate() for rows in fewer}
    hurting = [rows for rows, gain in gains.items() if gain.low > 0 and gain.value > enough]
    rows = max(hurting, key=lambda each: gains[each].value, default=min(fewer, key=lambda each: abs(2 * each - most)))
    helping = gains[rows].high < 0 and gains[rows].value < -enough
    effect = "hurt" if hurting else "help" if helping else "neither clearly help nor hurt"
    return (
        f"Older rows {effect}: training on the latest {rows:,} in place of {most:,} "
        f"changes the score by {whole.change_text(gains[rows])}."
    )


def _checked(rows: float) -> float:
    if not rows > 0:
        raise InputError(f"A forecast is for a number of rows above zero, not {rows}.")
    return rows


def _whole(rows: float) -> str:
    return "never" if math.isinf(rows) else f"{rows:,.0f}"


def _roughly(rows: float) -> str:
    """A forecast does not have more than two significant digits."""
    return _whole(float(f"{rows:.2g}"))


def _size(outcome: Outcome) -> int:
    """The count that was asked for, as in scikit-learn; or for a share, its mean over the folds."""
    if isinstance(outcome.trial.rows, int):
        return outcome.trial.rows
    return round(np.mean([outcome.trial.size(outcome.problem, fold) for fold in outcome.fits]))


def _row_counts(train_sizes: Any, most: int, classes: int) -> list[int]:
    sizes = np.asarray(train_sizes)
    shares = sizes.dtype.kind == "f"
    if (
        sizes.ndim != 1
        or not sizes.size
        or sizes.dtype.kind not in "iuf"
        or sizes.min() <= 0
        or sizes.max() > (1 if shares else most)
    ):
        raise InputError(
            f"train_sizes must be shares in (0, 1], or whole numbers from 1 to {most:,}, the rows of a training fold."
        )
    counts = np.maximum((sizes * most).astype(int), max(1, classes)) if shares else sizes
    return np.unique(counts).tolist()
