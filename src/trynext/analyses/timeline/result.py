"""A model beside the naive baselines, in all and as time passes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.timeline.frequency import Frequency, RowKeys, frequency_of, is_time_series, keys_of
from trynext.analyses.timeline.in_advance import assumptions, with_columns_unknown
from trynext.display.blocks import Block, Section, Table, Text
from trynext.display.charts import Chart, Line
from trynext.display.plain import plain
from trynext.display.words import number, percent
from trynext.engine.in_time import needs_times
from trynext.engine.run import run
from trynext.engine.trial import Outcome, Trial
from trynext.keywords import keyword
from trynext.problem.time_index import TimeIndex

_PERIODS = 40
_MIN_ROWS_A_PERIOD = 5


def not_a_forecast() -> str:
    """The note for rows that have times but are not a series."""
    return (
        "The rows have times, but are not a series with one row for each step. Models were trained on earlier rows and "
        "tested on later ones, and none was given recent targets. If you will know those when you predict, say how far "
        f"ahead you predict with {keyword('horizon')}, and lags are tried too."
    )


@dataclass(frozen=True, eq=False)
class Timeline:
    """A model beside the naive forecasts.

    `frequency` is None for rows that have times but are not a series, which have no `baselines`. Those are keyed by
    their descriptions, best first. `columns_unknown` has the outcomes of the model, and then of step 1, when the other
    columns are not known in advance.
    """

    model: Outcome
    keys: RowKeys
    frequency: Frequency | None = None
    baselines: Mapping[str, Outcome] = field(default_factory=dict)
    columns_unknown: Sequence[Outcome] = ()

    @property
    def time_index(self) -> TimeIndex:
        assert self.model.problem.time_index
        return self.model.problem.time_index

    @property
    def best_baseline(self) -> Outcome | None:
        return next(iter(self.baselines.values()), None)

    @property
    def loses(self) -> bool:
        return self.best_baseline is not None and self.best_baseline.score > self.model.score

    def completed(self, step: Outcome | None) -> "Timeline":
        """With `columns_unknown` measured. `step` is the outcome of the first step."""
        if self.frequency is None:
            return self
        outcomes = [self.model, *([step] if step else [])]
        return replace(self, columns_unknown=with_columns_unknown(outcomes, self.keys))

    @property
    def assumed(self) -> str:
        """What the scores of a forecast assume; empty if the rows are not a series."""
        scores = dict(zip(("your model", "step 1"), self.columns_unknown, strict=False))
        return "" if self.frequency is None else assumptions(self.time_index, scores)

    def warning(self, leak_closed: bool) -> str:
        """That the model loses to a naive forecast, in a sentence; empty if it does not."""
        if not (self.loses and self.best_baseline):
            return ""
        subject = "With its leaks closed, the model" if leak_closed else "The model"
        scores = f"{self.model.text(self.model.score)} against {self.model.text(self.best_baseline.score)}"
        words, label = next(iter(self.baselines)), self.model.problem.metric.plain_label
        return f"{subject} loses to simply predicting {words}: {scores} in {label}."

    def to_dict(self) -> dict[str, Any]:
        baselines = [
            {"name": words, "season": outcome.trial.estimator.season, "score": plain(outcome.estimate)}
            for words, outcome in self.baselines.items()
        ]
        settings = vars(self.frequency) if self.frequency else dict.fromkeys(each.name for each in fields(Frequency))
        unknown = zip(("model", "step"), self.columns_unknown, strict=False)
        return {
            **plain(settings | {"time": self.keys.time}),
            "ahead": self.time_index.ahead if self.frequency else None,
            "baselines": baselines,
            "loses": self.loses,
            "columns_unknown": {name: plain(each.estimate) if each.ok else None for name, each in unknown},
        }

    def sections(self, step: Outcome | None, older_rows: str | None) -> list[Block]:
        """`step` is the outcome of the first step."""
        models = {"your model": self.model} | ({"step 1": step} if step else {})
        blocks: list[Block] = [self._table(models) if self.frequency else Text(not_a_forecast())]
        blocks += [Text(words) for words in (self._margin(step), older_rows, self._unplaced()) if words]
        return [Section("Over time", [*blocks, *self._chart(models)])]

    def _table(self, models: Mapping[str, Outcome]) -> Table:
        outcomes = {**models, **self.baselines}
        scores = [outcome.text() for outcome in outcomes.values()]
        table = pd.DataFrame(
            {f"forecast {self.time_index.ahead} ahead": list(outcomes), "score (90% interval)": scores}
        )
        caption = (
            f"A forecast may use the targets from at least {self.time_index.ahead} earlier. "
            f"Change that with {keyword('horizon')}."
        )
        if self.columns_unknown:
            # The naive forecasts read no other column, so their scores stay the same.
            unknown = dict(zip(models, self.columns_unknown, strict=False)) | dict(self.baselines)
            measured = {name: outcome.text() for name, outcome in unknown.items() if outcome.ok}
            table["columns not known"] = [measured.get(name, "not measured") for name in outcomes]
            caption += (
                " The first score takes every column of a row as known in advance. In the second, the columns other "
                f"than the time and the series hold the values that they had {self.time_index.ahead} earlier."
            )
        return Table(table, caption)

    def _margin(self, step: Outcome | None) -> str:
        """A sentence on how far step 1, or else the model, is ahead of the better naive forecast."""
        naive, perfect = self.best_baseline, self.model.problem.metric.best
        if naive is None or perfect is None:
            return ""
        name, best = ("Step 1", step) if step else ("Your model", self.model)
        gain = best.over(naive).estimate()
        if gain.low > 0 and naive.score < perfect:
            share = percent(gain.value / (perfect - naive.score))
            return f"{name} leaves {share} less error than the better naive forecast."
        return (
            f"{name} is not clearly ahead of the better naive forecast: the difference is "
            f"{naive.change_text(gain)}. To foretell what changes within {self.time_index.ahead} takes other columns "
            "that are known in advance, or more history."
        )

    def _unplaced(self) -> str:
        if self.frequency is None or not needs_times(self.frequency.forecaster(None), self.model.problem):
            return ""
        return "The time or the series is no column of X: give a forecasting step time= and series= in fit and predict."

    def _chart(self, models: Mapping[str, Outcome]) -> list[Chart]:
        problem = self.model.problem
        if self.model.prediction is None or problem.time_index is None:
            return []
        shown = {**models, **dict(list(self.baselines.items())[:1])}
        errors = {
            name: _error_by_period(outcome, problem.time_index) for name, outcome in shown.items() if outcome.prediction
        }
        own = errors["your model"]
        worst = problem.time_index.shown(own.idxmax())
        when = f"{worst:%Y-%m-%d}" if problem.time_index.dated else f"{worst:.10g}"
        caption = (
            f"Your model's error is highest around {when}: "
            f"{number(own.max())}, against {number(own.median())} in a usual period."
        )
        if naive := next((name for name in errors if name in self.baselines), None):
            ahead = (own.to_numpy() < errors[naive].to_numpy()).sum()
            caption += f" Your model beats the naive forecast in {ahead} of {len(own)} periods."
        lines = [Line(problem.time_index.shown(each.index.to_numpy()), each, name) for name, each in errors.items()]
        label = "mean absolute error" if problem.task == "regression" else "share of rows wrong"
        return [Chart("Error over time", caption, lines, str(self.keys.time or "time"), label)]


def timeline(model: Outcome) -> Timeline | None:
    """None unless the problem has a time and the model a score."""
    problem = model.problem
    if problem.time_index is None or not model.ok:
        return None
    keys = keys_of(problem)
    if not (problem.time_index.declared or is_time_series(problem, keys)):
        return Timeline(model, keys)
    frequency = frequency_of(problem, keys)
    naive = {words: Trial(each) for words, each in frequency.baselines(problem.task).items()}
    outcomes = run(problem, list(naive.values()), "Naive forecasts")
    scored = [(words, outcomes[trial]) for words, trial in naive.items() if outcomes[trial].ok]
    return Timeline(model, keys, frequency, dict(sorted(scored, key=lambda each: -each[1].score)))


def _error_by_period(outcome: Outcome, time_index: TimeIndex) -> pd.Series:
    """Indexed by each period's middle tick."""
    problem, ticks = outcome.problem, time_index.ticks[outcome.rows]
    assert outcome.prediction is not None
    truth, predicted = problem.target.values[outcome.rows], outcome.prediction.values
    errors = np.abs(truth - predicted) if problem.task == "regression" else truth != predicted
    stamps, ranks = np.unique(ticks, return_inverse=True)
    periods = ranks * max(1, min(_PERIODS, len(ticks) // _MIN_ROWS_A_PERIOD)) // len(stamps)
    return pd.DataFrame({"tick": ticks, "error": errors}).groupby(periods).mean().set_index("tick")["error"]
