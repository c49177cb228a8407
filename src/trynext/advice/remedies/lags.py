"""The target's own past: lags, rolling means and differences, a model of the change, and only the latest rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from trynext.advice.remedies.rivals import best_builder
from trynext.advice.search.remedy import Attempt, Remedy
from trynext.advice.search.view import SearchView
from trynext.analyses.timeline import Frequency
from trynext.display.words import percent
from trynext.engine.in_time import needs_times
from trynext.introspection.losses import fitted_for
from trynext.introspection.networks import needs_its_columns
from trynext.models.blank import Blank
from trynext.models.blend import BlendRegressor
from trynext.models.columns import Columns
from trynext.models.forecasting import Forecaster, forecasts
from trynext.models.latest import LatestRows
from trynext.models.named import boosting
from trynext.pipelines.parts import Estimator, chain, core, parts, split, with_first
from trynext.problem.metrics.objective import Deviance

RECENT_SHARES = (0.25, 0.5)
MOST_COMPARED = 8
_LAGS = "lags and rolling means"
_LATEST = "train on only the latest {} of the rows"
_LATEST_TOPIC = "only the latest rows"


def first(search: SearchView) -> Iterator[Remedy]:
    """The naive forecasts; and the user's model and boosted trees, each with lags, for the level and the change."""
    if search.timeline is None or (frequency := search.timeline.frequency) is None:
        return
    for words, outcome in search.timeline.baselines.items():
        yield Remedy("change_model", f"Predict {words}, with no model", outcome.trial.estimator, "the naive forecast")
    own = search.model.estimator if isinstance(search.model, Forecaster) else search.model
    steps = best_builder(search).steps
    trees = chain([*steps, ("model", _trees(search, leaves=12))])
    for predicts in _quantities(search):
        if not (forecasts(own) or needs_its_columns(own)):
            yield _with_lags(search, frequency, Remedy("more_features", "", own, "lags"), predicts)
        topic = "boosting with lags" if predicts == "level" else f"boosting of the {predicts}"
        yield _with_lags(
            search, frequency, Remedy("change_model", "Gradient boosting", trees, topic, rival=True), predicts
        )


def for_leaders(search: SearchView) -> Iterator[Remedy]:
    """Other models with lags, for the level or the change, whichever did best; and the leaders on recent rows only."""
    if search.timeline is None:
        return
    if (frequency := search.timeline.frequency) is None:
        yield from _latest_rows(search, search.timeline.keys.time)
        return
    lagged = _lagged(search)
    quantities = dict.fromkeys([*(each.remedy.estimator.predicts for each in lagged[:1]), "level"])
    rivals = search.leaders(lambda remedy: remedy.rival and not forecasts(remedy.estimator))
    own = search.leaders(
        lambda remedy: search.keeps_model(remedy) and not (remedy.rival or remedy.yours or forecasts(remedy.estimator))
    )
    for predicts in quantities:
        for attempt in rivals[:3]:
            topic = "lags" if search.keeps_model(attempt.remedy) else f"{attempt.remedy.topic} with lags"
            yield _with_lags(search, frequency, replace(attempt.remedy, kind="change_model", topic=topic), predicts)
        for attempt in [] if needs_its_columns(search.model) else own[:1]:
            yield _with_lags(search, frequency, replace(attempt.remedy, kind="more_features", topic="lags"), predicts)
    for share in RECENT_SHARES:
        words = _LATEST.format(percent(share))
        if not forecasts(search.model):
            recent = frequency.forecaster(search.model, lags=False, recent=share)
            yield Remedy("more_features", words.capitalize(), recent, _LATEST_TOPIC)
        for attempt in lagged[:1]:
            yield attempt.remedy.then(words, clone(attempt.remedy.estimator).set_params(recent=share))


def averaged(search: SearchView) -> Iterator[Remedy]:
    """Lags and a row's own columns fail in different periods, so their mean gains more steadily than either."""
    if search.timeline is None or search.classify or forecasts(search.model):
        return
    for attempt in _lagged(search)[:1]:
        lagged = attempt.remedy.estimator
        if not needs_times(lagged, search.problem):
            both = BlendRegressor([(0.5, lagged), (0.5, search.model)])
            topic = "an average with your model"
            yield attempt.remedy.then("average with your model", both, kind="ensemble", topic=topic, rival=True)


def _latest_rows(search: SearchView, time: Any) -> Iterator[Remedy]:
    """For rows that merely have dates, and so get no `Forecaster`."""
    if time is not None and not any(isinstance(part, LatestRows) for part in parts(search.model)):
        for share in RECENT_SHARES:
            title = _LATEST.format(percent(share)).capitalize()
            yield Remedy("more_features", title, LatestRows(search.model, time=time, share=share), _LATEST_TOPIC)


def _lagged(search: SearchView) -> list[Attempt]:
    return search.leaders(lambda remedy: isinstance(remedy.estimator, Forecaster) and not remedy.yours)


def _quantities(search: SearchView) -> tuple[str, ...]:
    # A change can be negative, which a model with a log link cannot predict.
    if search.classify or isinstance(search.problem.metric.objective, Deviance):
        return ("level",)
    # A share of the level means little for a quantity that crosses zero.
    return ("level", "change", "relative change") if search.problem.target.values.min() >= 0 else ("level", "change")


def _trees(search: SearchView, leaves: int) -> Estimator:
    # Holidays and spikes weigh far more in a squared loss than in an absolute error.
    loss: dict[str, Any] = {"objective": "l1"} if search.problem.metric.counts_absolute_error else {}
    leaf = max(2, min(20, len(search.problem.folds[0].train) // 10))
    settings = {"n_estimators": 200, "learning_rate": 0.07, "colsample_bytree": 0.7}
    trees = boosting(search.classify, num_leaves=leaves, min_child_samples=leaf, **settings, **loss)
    return fitted_for(trees, search.problem.metric.objective)


def _with_lags(search: SearchView, frequency: Frequency, remedy: Remedy, predicts: str) -> Remedy:
    estimator = remedy.estimator
    assert search.problem.time_index
    if frequency.time is not None and not search.problem.time_index.dated:
        # A time that is a counter has only unseen values in the future. It is dropped, and the lags carry the trend.
        estimator = with_first(estimator, "without_time", Blank([frequency.time]))
    words = f"add {_LAGS}" if predicts == "level" else f"predict the {predicts} from {_LAGS}"
    kind = "more_features" if type(core(estimator)) is type(core(search.model)) else remedy.kind
    compare = _compared(search, frequency, remedy.estimator)
    return remedy.then(words, frequency.forecaster(estimator, predicts=predicts, compare=compare), kind=kind)


def _compared(search: SearchView, frequency: Frequency, estimator: Estimator) -> tuple[Any, ...]:
    """The columns of numbers that follow the target most closely. A pipeline of the user's may hide some on purpose."""
    problem, steps = search.problem, split(estimator)[0]
    if problem.frame is None or not steps or not isinstance(steps[0][1], Columns):
        return ()
    rows, hidden = problem.folds[0].train, (frequency.time, *frequency.series, *steps[0][1].ignore, *search.id_columns)
    numbers = problem.frame.take(rows).drop(columns=list(hidden), errors="ignore").select_dtypes(["number", "bool"])
    numbers = numbers.loc[:, numbers.nunique() > 1].rank().astype(float)
    correlations = numbers.corrwith(pd.Series(problem.target.values[rows], numbers.index).rank()).abs()
    return tuple(correlations.nlargest(MOST_COMPARED).index.tolist())
