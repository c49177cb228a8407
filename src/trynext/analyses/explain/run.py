"""Explains a model: on the folds that held its rows out, or as it was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trynext.analyses.audit import refuse_if_seen
from trynext.analyses.explain.effects import effects_of, ordered
from trynext.analyses.explain.groups import covering
from trynext.analyses.explain.importance import ModelAndRows, Places, losses_of, screened
from trynext.analyses.explain.mixing import asking_the_model, classifies
from trynext.analyses.explain.overfitting import COLUMNS, not_holding_up
from trynext.analyses.explain.result import Explanation
from trynext.data.convert import to_plain
from trynext.data.frames import Features, row_count
from trynext.data.schema import ColumnSchema, Kind
from trynext.display.words import count, listing
from trynext.docstrings import with_shared_parameters
from trynext.engine.exposure import hide_exposure
from trynext.engine.record import record
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome, Trial
from trynext.errors import InputError
from trynext.introspection.inputs import names_of
from trynext.introspection.trained import is_fitted
from trynext.keywords import keyword
from trynext.models.exposure import PerExposure
from trynext.models.forecasting import forecasters
from trynext.pipelines.parts import Estimator, library_of, split
from trynext.problem.folds import FOLDS, spread_order
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.metrics.standard import Scorer
from trynext.problem.options import Options
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate
from trynext.problem.target import places_in, positive_class


@dataclass(frozen=True)
class Effort:
    """The most `rows` to score, `columns` to measure and `effects` to draw, and the rows that an effect averages.

    Fewer rows are shuffled several times, up to `repeats`, until there are about `rows` shuffled ones.
    """

    rows: int
    repeats: int
    columns: int
    effects: int
    effect_rows: int


FULL = Effort(rows=5_000, repeats=5, columns=200, effects=8, effect_rows=300)
BRIEF = Effort(rows=1_000, repeats=2, columns=30, effects=4, effect_rows=100)
# A diagnosis explains the models of at most this many folds.
_BRIEF_FOLDS = 3
# Finding the columns that do not hold up takes at most this many rows of each kind.
_OVERFITTING_ROWS = 1_500
# On a budget, a diagnosis gives its explanation at most this share.
_SHARE_OF_BUDGET = 0.1


@with_shared_parameters
def explain(model: Model, X: Features, y: ArrayLike, *, refit: bool = False, **options: Unpack[Options]) -> Explanation:
    """Measure which columns a model relies on and how, and give the reasons for single predictions.

    Parameters
    ----------
    model : estimator, callable, str or None
        A fitted estimator or pipeline is explained as it is, so give it rows that it was not trained on. Any other
        model is fitted on each fold, and explained on the rows that the fold holds out.
    refit : bool, default False
        Treat a fitted model as its settings, and fit a copy on each fold.

    Returns
    -------
    Explanation
        Its `importance`, `effects`, `not_holding_up` and `reasons(rows)`.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> explanation = trynext.explain("linear", X[["age", "bmi", "bp"]], y, n_jobs=1)
    >>> explanation.importance["column"].tolist()
    ['bmi', 'bp', 'age']
    >>> explanation.reasons([0])["column"].tolist()
    ['bmi', 'bp', 'age']
    """
    if _arrives_fitted(model) and not refit:
        problem = _problem_for(model, X, y, options)
        if isinstance(model, PerExposure) and problem.exposure is not None:
            model = model.estimator_
        reads_exposure = problem.roles.get("exposure") in names_of(model)
        return _as_fitted(model, problem if reads_exposure else hide_exposure(model, problem))
    estimator, problem = set_up(model, X, y, **options)
    trial = Trial(estimator, keep=True)
    with session(problem):
        outcome = required(run(problem, [trial], "Fitting the model")[trial])
        refuse_if_seen(outcome)
        record("explain", outcome)
    return _on_folds(outcome, FULL)


def _brief_folds(problem: Problem) -> tuple[int, ...]:
    """As few folds as hold enough rows. They are the last, since in time those have learned from the most rows."""
    held = np.cumsum([len(fold.test) for fold in problem.folds[::-1]])
    return tuple(range(len(held)))[-min(_BRIEF_FOLDS, 1 + int(np.searchsorted(held, BRIEF.rows))) :]


def fit_for_explaining(problem: Problem, trial: Trial) -> None:
    """Run a trial in the open session, and keep the models that `explain_briefly` would otherwise fit again."""
    run(problem, [trial, replace(trial, folds=_brief_folds(problem), keep=True)], "Scoring the model")


def explain_briefly(start: Outcome, budget: float | None) -> tuple[Explanation | None, list[str]]:
    """For a diagnosis: on a few folds. If there is no explanation, a note that says why."""
    problem, folds = start.problem, _brief_folds(start.problem)
    # The importance, and at worst the same again on both training and held-out rows.
    predictions = 3 * BRIEF.rows * min(len(problem.columns), BRIEF.columns)
    seconds = len(folds) * start.fit_seconds + predictions * start.predict_seconds
    unmeasured = "What the model relies on was not measured"
    with session(problem) as current:
        if budget is not None and seconds > min(_SHARE_OF_BUDGET * budget, current.seconds_left):
            return None, [f"{unmeasured}, for lack of time. The command trynext explain measures it."]
        trial = replace(start.trial, folds=folds, train=False, keep=True)
        outcome = run(problem, [trial], "Explaining the model")[trial]
    if not outcome.ok:
        return None, [f"{unmeasured}: {outcome.error}."]
    try:
        explanation = _on_folds(outcome, BRIEF)
        # Drawn here, so that a failure becomes a note and does not stop the report.
        _ = explanation.effects
    except InputError as error:
        return None, [f"{unmeasured}. {error}"]
    return explanation, []


def _arrives_fitted(model: Model) -> bool:
    final = split(model)[1]
    return bool(final.is_fitted()) if library_of(final) == "catboost" else is_fitted(final)


def _problem_for(model: Estimator, X: Features, y: ArrayLike, options: Options) -> Problem:
    """A problem with the model's own classes, whose one fold tests every row."""
    if options.get("cv") is not None:
        raise InputError(
            f"A fitted model is explained as it is, on no folds. Leave out {keyword('cv')}, or add "
            f"{keyword('refit', True)} to fit a copy on each."
        )
    every = np.arange(row_count(X))
    options["task"] = options.get("task") or ("classification" if classifies(model) else "regression")
    problem = Problem.of(X, y, **(options | Options(cv=[(every, every)])))
    target = problem.target
    if not classifies(model) or np.array_equal(target.classes, model.classes_):
        return problem
    classes = np.asarray(model.classes_)
    places = places_in(classes, target.classes)
    if (places < 0).any():
        raise InputError(
            f"The target has the classes {listing(target.classes[places < 0])}, and the model knows only "
            f"{listing(classes)}. Give the labels as they were in training, or leave those rows out."
        )
    values = places[target.values]
    positive = positive_class(classes, np.bincount(values, minlength=len(classes)), options.get("positive"))
    target = replace(target, labels=classes[values], values=values, classes=classes, positive=positive)
    return replace(problem, target=target, metric=metric_for(options.get("scoring") or default_scoring(target), target))


def _sample(problem: Problem, model: Estimator, fold: int, size: int) -> ModelAndRows:
    test = problem.folds[fold].test
    at = np.arange(len(test))
    if len(test) > size:
        at = np.flatnonzero(np.isin(test, spread_order(test, problem.target, None, None, problem.seed)[:size]))
    return ModelAndRows(problem, model, test[at], problem.units(fold)[at])


def _as_fitted(model: Estimator, problem: Problem) -> Explanation:
    samples = [whole := _sample(problem, model, 0, FULL.rows)]
    if isinstance(problem.metric, Scorer):
        # A scorer's interval comes from its spread between parts of the rows.
        parts = problem.at(whole.rows).refolded(FOLDS).folds
        samples = [replace(whole, rows=whole.rows[part.test], units=whole.units[part.test]) for part in parts]
    return _explanation(samples, FULL, None)


def _on_folds(outcome: Outcome, effort: Effort) -> Explanation:
    problem = outcome.problem
    # A sample must hold enough rows of a rare class to be scored, however many rows that takes.
    rare = 1.0 if problem.target.positive is None else np.mean(problem.target.values == problem.target.positive)
    size = int(max(effort.rows, min(FULL.rows, 50 / rare)) / len(outcome.fits)) + 1
    samples = [_sample(problem, fit.fitted, fold, size) for fold, fit in outcome.fits.items()]
    return _explanation(samples, effort, outcome)


def _explanation(samples: Sequence[ModelAndRows], effort: Effort, outcome: Outcome | None) -> Explanation:
    problem, rows = samples[0].problem, sum(len(sample.rows) for sample in samples)
    names, notes = problem.columns, []
    with asking_the_model():
        in_time = _places_in_time(samples[0])
        if in_time:
            notes.append(
                f"The model also reads the target's past, which it finds by {listing(names[at] for at in in_time)}. "
                "That part is not measured."
            )
        free = [place for place in range(len(names)) if place not in in_time]
        used = [place for place in free if any(sample.mixer.used[place] for sample in samples)]
        places = screened(samples[-1], used, effort.columns)
        if len(places) < len(used):
            notes.append(
                f"Of {count(len(used), 'column')}, only the {len(places)} that move the predictions most were measured."
            )
        cells = {at: pd.concat([each.mixer.column(at) for each in samples], ignore_index=True) for at in places}
        cells = {place: to_plain(column) for place, column in cells.items()}
        kinds = {place: ColumnSchema(column).read_as for place, column in cells.items()}
        groups = covering(
            {at: ordered(cells[at], kind) for at, kind in kinds.items() if kind in (Kind.NUMBER, Kind.DATE)},
            {at: cells[at] for at, kind in kinds.items() if kind == Kind.CATEGORY},
        )
        sets = [*((place,) for place in sorted({*places, *(set(free) - set(used))})), *groups]
        repeats = int(np.clip(round(effort.rows / rows), 1, effort.repeats))
        overlap = outcome.measurement.overlap if outcome else 0.0
        score, losses = losses_of(samples, sets, repeats, overlap)
        leading = {place: kinds[place] for place in _leading(losses)[: effort.effects]}
        overfit = pd.DataFrame(columns=COLUMNS)
        # A forecaster's training rows lack the history that its later rows have, so the two do not compare.
        if outcome and places and not any(forecasters(samples[0].model)):
            training = [problem.folds[fold].train for fold in outcome.fits]
            alone = {place: losses[place,] for place in places}
            overfit = not_holding_up(samples, training, alone, min(effort.rows, _OVERFITTING_ROWS))
    return Explanation(
        problem=problem,
        score=problem.estimate(score, np.concatenate([sample.rows for sample in samples])),
        losses={tuple(names[place] for place in each): loss for each, loss in losses.items()},
        draw=partial(effects_of, samples, leading, effort.effect_rows),
        not_holding_up=overfit,
        rows=rows,
        held_out=outcome is not None,
        notes=notes,
        example=samples[-1].model,
        trial=outcome.trial if outcome else None,
        texts=[place for place, kind in kinds.items() if kind == Kind.TEXT],
    )


def _places_in_time(sample: ModelAndRows) -> list[int]:
    """The columns by which a forecaster looks up a row's history."""
    names = {name for each in forecasters(sample.model) for name in (each.time, *(each.series or ()))}
    return [place for place, name in enumerate(sample.problem.columns) if name in names]


def _leading(losses: dict[Places, Estimate]) -> list[int]:
    """The columns that clearly matter alone, and for a group that matters only together, its first."""
    leading = [each[0] for each, loss in losses.items() if len(each) == 1 and loss.low > 0]
    singles = [each[0] for each in losses if len(each) == 1]
    together = [each for each, loss in losses.items() if loss.low > 0 and not set(each) & set(leading)]
    return [*leading, *(min(each, key=singles.index) for each in together)]
