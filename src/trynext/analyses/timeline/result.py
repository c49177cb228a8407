"""A model beside the naive baselines, as time passes, and with less of the past to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trynext.analyses.timeline.rhythm import Rhythm, rhythm_of
from trynext.display.blocks import Block, Section, Table, Text
from trynext.display.charts import Chart, Line
from trynext.display.words import number, percent
from trynext.engine.run import run
from trynext.engine.trial import Outcome
from trynext.problem.clock import Clock

RECENT_SHARES = (0.25, 0.5)
# Older rows hurt, or help, only if leaving them out moves the error by this share.
MIN_CHANGE = 0.02
_PERIODS = 40
_MIN_ROWS_A_PERIOD = 5


@dataclass(frozen=True, eq=False)
class Timeline:
    """`baselines` are by the words for them, best first. `recent` is the model trained on each latest share."""

    model: Outcome
    rhythm: Rhythm
    baselines: Mapping[str, Outcome]
    recent: Mapping[float, Outcome]

    @property
    def best_baseline(self) -> Outcome | None:
        return next(iter(self.baselines.values()), None)

    @property
    def loses(self) -> bool:
        return self.best_baseline is not None and self.best_baseline.score > self.model.score

    def standing(self) -> str:
        """How the model does against the better naive baseline, in a sentence."""
        if self.best_baseline is None:
            return ""
        words, label = next(iter(self.baselines)), self.model.problem.metric.label
        scores = f"{number(self.model.score)} against {number(self.best_baseline.score)} in {label}"
        if self.loses:
            return f"The model loses to simply predicting {words}: {scores}."
        return f"The model beats the better naive forecast, {words}: {scores}."

    def sections(self) -> list[Block]:
        scores = {"the model": self.model, **self.baselines}
        rows = [(name, str(outcome.estimate)) for name, outcome in scores.items()]
        blocks: list[Block] = [Table(pd.DataFrame(rows, columns=["forecast", "score (90% interval)"]))]
        blocks += [Text(words)] if (words := older_rows(self.model, self.recent)) else []
        return [Section("Over time", [*blocks, *self._chart()])]

    def _chart(self) -> list[Chart]:
        problem = self.model.problem
        if self.model.prediction is None or problem.clock is None:
            return []
        shown = {"the model": self.model, **dict(list(self.baselines.items())[:1])}
        errors = {name: _error_by_period(outcome, problem.clock) for name, outcome in shown.items()}
        own = errors["the model"]
        worst = problem.clock.shown(own.idxmax())
        caption = (
            f"The error is highest around {f'{worst:%Y-%m-%d}' if problem.clock.dated else f'{worst:,.6g}'}: "
            f"{number(own.max())}, against {number(own.median())} in a usual period."
        )
        if len(errors) > 1:
            ahead = (own.to_numpy() < list(errors.values())[1].to_numpy()).sum()
            caption += f" The model beats the naive forecast in {ahead} of {len(own)} periods."
        lines = [Line(problem.clock.shown(each.index.to_numpy()), each, name) for name, each in errors.items()]
        label = "mean absolute error" if problem.task == "regression" else "share of rows wrong"
        return [Chart("Error over time", caption, lines, str(self.rhythm.time or "time"), label)]


def timeline(model: Outcome) -> Timeline | None:
    """None unless the problem has a time and the model a score."""
    problem = model.problem
    if problem.clock is None or not model.ok:
        return None
    rhythm = rhythm_of(problem)
    plain = replace(model.trial, train=False, keep=False, without=())
    naive = {words: replace(plain, estimator=each) for words, each in rhythm.baselines(problem.task).items()}
    recent = {share: replace(plain, rows=share, without=model.trial.without) for share in RECENT_SHARES}
    outcomes = run(problem, [*naive.values(), *recent.values()], "Naive forecasts")
    scored = [(words, outcomes[trial]) for words, trial in naive.items() if outcomes[trial].ok]
    return Timeline(
        model,
        rhythm,
        dict(sorted(scored, key=lambda each: -each[1].score)),
        {share: outcomes[trial] for share, trial in recent.items() if outcomes[trial].ok},
    )


def older_rows(whole: Outcome, recent: Mapping[float, Outcome]) -> str:
    """Whether older rows help or hurt, given the outcomes of training on the latest shares of the rows."""
    if not recent:
        return ""
    share = max(recent, key=lambda each: recent[each].score)
    gain, best = recent[share].over(whole).estimate(), whole.problem.metric.best
    matters = abs(gain.value) > MIN_CHANGE * abs(whole.score if best is None else best - whole.score)
    effect = "hurt" if gain.low > 0 else "help" if gain.high < 0 else None
    verdict = f"Older rows {effect}" if matters and effect else "Older rows neither clearly help nor hurt"
    return f"{verdict}: training on only the latest {percent(share)} of them changes the score by {gain.signed()}."


def _error_by_period(outcome: Outcome, clock: Clock) -> pd.Series:
    """Indexed by each period's middle tick."""
    problem, ticks = outcome.problem, clock.ticks[outcome.rows]
    assert outcome.prediction is not None
    truth, predicted = problem.target.values[outcome.rows], outcome.prediction.values
    errors = np.abs(truth - predicted) if problem.task == "regression" else truth != predicted
    stamps, ranks = np.unique(ticks, return_inverse=True)
    periods = ranks * max(1, min(_PERIODS, len(ticks) // _MIN_ROWS_A_PERIOD)) // len(stamps)
    return pd.DataFrame({"tick": ticks, "error": errors}).groupby(periods).mean().set_index("tick")["error"]
