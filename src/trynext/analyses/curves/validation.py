"""The score against one of the model's settings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn import model_selection
from sklearn.base import clone

from trynext.analyses.curves.base import Curve, checked_model, lines, notes_on, report_failures, set_up_curve
from trynext.data.frames import Features
from trynext.display.blocks import Block, Items, Lead, Page, Table
from trynext.display.charts import Chart, Mark, Rule
from trynext.display.words import setting
from trynext.docstrings import with_shared_parameters
from trynext.engine.delegated import as_outcomes, delegate, is_delegated
from trynext.engine.record import record
from trynext.engine.run import required, run
from trynext.engine.setup import Model
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.introspection.aliases import spelling, takes_setting
from trynext.models.named import address
from trynext.pipelines.parts import Estimator, core, core_prefix, library_of, unsearched
from trynext.problem.options import Options
from trynext.problem.stats.estimate import Estimate

# Values that span more than this ratio are drawn on a log scale.
_LOG_SPAN = 20


@dataclass(frozen=True, repr=False, eq=False)
class ValidationCurve(Curve):
    """The score at each value of a setting. It unpacks as scikit-learn's result does: `train, test`.

    Attributes
    ----------
    param_name, param_range
        The setting, and the values tried.
    train, test : ndarray
        Scores, with a row for each value and a column for each fold.
    best
        The value with the highest mean score on new rows.
    failures : dict
        The reason for each value that could not be scored.
    """

    param_name: str
    param_range: Sequence[Any]
    outcomes: Sequence[Outcome]
    error_score: float | Literal["raise"] = np.nan

    exported = ("param_name", "param_range", "train", "test", "scoring", "best", "failures")

    @property
    def failures(self) -> dict[str, str]:
        return {
            setting(value): each.error
            for value, each in zip(self.param_range, self.outcomes, strict=True)
            if each.error
        }

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.train, self.test))

    def __len__(self) -> int:
        return 2

    @property
    def _best_index(self) -> int:
        index = int(np.argmax([each.score if each.ok else -np.inf for each in self.outcomes]))
        required(self.outcomes[index])
        return index

    @property
    def best(self) -> Any:
        """The value with the highest mean score on new rows."""
        return self.param_range[self._best_index]

    def gain(self, value: Any, over: Any) -> Estimate:
        """What one value gains over another on the same folds."""
        values = list(self.param_range)
        if value not in values or over not in values:
            raise InputError(f"A gain is between two of the values tried: {', '.join(map(setting, values))}.")
        first, second = (required(self.outcomes[values.index(each)]) for each in (value, over))
        return first.over(second).estimate()

    @property
    def _numeric(self) -> bool:
        return all(isinstance(value, Real) and not isinstance(value, bool) for value in self.param_range)

    def _reading(self) -> str:
        name, best = self.param_name.rpartition("__")[2], self.outcomes[self._best_index]
        scored = [(value, each) for value, each in zip(self.param_range, self.outcomes, strict=True) if each.ok]
        behind = [(value, each) for value, each in scored if best.over(each).estimate().low > 0]
        if not behind:
            low, high = best.text(min(each.score for _, each in scored)), best.text(best.score)
            scores = f"all score {high}" if low == high else f"the scores run from {low} to {high}, which may be chance"
            return f"No value of {name} is clearly better than another: {scores}."
        value, worst = min(behind, key=lambda pair: pair[1].score)
        # Both may fit their training rows perfectly. An underfit model loses on those too, not only on new rows.
        lost = best.train_scores.mean() - worst.train_scores.mean()
        fault = "underfits" if lost > (best.score - worst.score) / 4 else "overfits"
        words = f"{name}={setting(self.best)} is best, at {best.text(best.score)}; "
        words += f"{name}={setting(value)} {fault}, at {best.text(worst.score)}."
        at_end = self._numeric and self.best in (min(self.param_range), max(self.param_range))
        return words + (" The best value is at the end of the range." if at_end else "")

    def _fewer_rows(self) -> str:
        """A diagnosis draws this curve from its screening trials, whose scores differ from those on all rows."""
        outcome = self.outcomes[self._best_index]
        problem, fold = outcome.problem, max(outcome.fits)
        if outcome.trial.rows is None and outcome.trial.folds is None:
            return ""
        rows, whole = outcome.trial.size(problem, fold), len(problem.folds[fold].train)
        limits = [f"{rows:,} of the {whole:,} training rows"] * (rows < whole)
        limits += [f"{len(outcome.fits)} of the {len(problem.folds)} folds"] * (len(outcome.fits) < len(problem.folds))
        return f" To save time it uses {' and '.join(limits)}, so its scores differ from those above." * bool(limits)

    def chart(self) -> Chart:
        order = np.argsort(self.param_range) if self._numeric else np.arange(len(self.outcomes))
        x: list[Any] = [value if self._numeric else setting(value) for value in self.param_range]
        marks: list[Mark] = [
            *lines([x[index] for index in order], [self.outcomes[index] for index in order]),
            Rule("best", x=x[self._best_index]),
        ]
        log_x = self._numeric and 0 < _LOG_SPAN * min(x) < max(x)
        name = self.param_name.rpartition("__")[2]
        return Chart(
            f"Score by {name}", self._reading() + self._fewer_rows(), marks, name, self.metric.heading, log_x=log_x
        )

    def page(self) -> Page:
        labels = [setting(value) for value in self.param_range]
        table = self._table(self.param_name, zip(labels, self.outcomes, strict=True))
        notes = notes_on(self.outcomes, labels)
        blocks: list[Block] = [
            Lead("Which value is best?", self._reading()),
            self.chart(),
            Table(table, limit=100),
            Items(notes),
        ]
        return Page("Validation curve", self.outcomes[0].problem.describe(), blocks)


@with_shared_parameters
def validation_curve(
    model: Model = None,
    X: Features = None,
    y: ArrayLike | None = None,
    *,
    estimator: Model = None,
    param_name: str,
    param_range: Iterable[Any],
    shuffle: bool = True,
    error_score: float | Literal["raise"] = np.nan,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    **options: Unpack[Options],
) -> ValidationCurve:
    """Score the model at each value of a setting. Takes the arguments of scikit-learn's function of this name.

    Parameters
    ----------
    param_name : str
        The setting to vary. In a pipeline its own name is enough: "alpha" finds "model__alpha".
    param_range : iterable
        The values to try.
    shuffle : bool, default True
        Shuffle the rows before cutting the folds. If False, the folds are scikit-learn's.

    Returns
    -------
    ValidationCurve
        It unpacks as `train, test`, and names the `best` value.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> trynext.validation_curve("linear", X, y, param_name="alpha", param_range=[1, 10_000], n_jobs=1).best
    1
    """
    model = checked_model(model, estimator, error_score)
    values = param_range.tolist() if isinstance(param_range, np.ndarray) else list(param_range)
    if not values:
        raise InputError("param_range is empty. Give the values to try.")
    if is_delegated(model, X, y, options):
        tables = delegate(
            model_selection.validation_curve,
            model,
            X,
            y,
            shuffle,
            options,
            param_name=_full_name(model, model, param_name),
            param_range=values,
            error_score="raise" if error_score == "raise" else np.nan,
            pre_dispatch=pre_dispatch,
            verbose=verbose,
        )
        outcomes = as_outcomes(X, options.get("scoring"), [Trial(model) for _ in values], *tables)
        return ValidationCurve(param_name, values, outcomes, error_score)
    estimator, problem = set_up_curve(model, X, y, shuffle, **options)
    name = _full_name(model, estimator, param_name)
    varied = (unsearched(estimator, [name]).set_params(**{name: clone(value, safe=False)}) for value in values)
    trials = [Trial(each, train=True) for each in varied]
    outcomes = list(run(problem, trials, "Validation curve").values())
    report_failures(outcomes, values, error_score)
    record("validation-curve", max(outcomes, key=lambda each: each.score if each.ok else -np.inf))
    return ValidationCurve(param_name, values, outcomes, error_score)


def _full_name(model: Model, estimator: Estimator, name: str) -> str:
    """A setting of the user's `model`, as `estimator` knows it. That may have more wrappers around its core."""
    inside, final = core_prefix(model), core(estimator)
    own = name.removeprefix(inside)
    # LightGBM takes any keyword, so only a name that is addressed to it is taken for one of its settings.
    addressed = name.startswith(inside) or library_of(final) == "catboost"
    if "__" not in own and addressed and (takes_setting(final, own) or library_of(final) == "lightgbm"):
        return core_prefix(estimator) + spelling(final, own)
    return name if name in estimator.get_params() else address(estimator, name)
