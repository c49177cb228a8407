"""A record of how far a stream has got. Each one is a whole result, with a verdict and a report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.charts import Chart, Line, Mark, Rule
from trynext.display.result import Result
from trynext.display.words import count, listing, number, setting
from trynext.io import table as tables
from trynext.io.layout import Layout
from trynext.keywords import keyword
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.metrics.standard import Metric
from trynext.problem.options import Task
from trynext.problem.stats.estimate import Estimate
from trynext.problem.target import MAX_CLASS_CODES, Target
from trynext.tasks.stream.drift import Change
from trynext.tasks.stream.intake import Account
from trynext.tasks.stream.monitor import CostName, CostPoint
from trynext.tasks.stream.scaling import WILD_DEVIATIONS
from trynext.tasks.stream.spool import Epoch
from trynext.tasks.stream.verdict import Rates, Verdict, read_curve
from trynext.tasks.stream.window import Window

MOST_CHANGES_SHOWN = 5
# Costs that span more than this ratio are drawn on a log scale.
_LOG_SPAN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Progress(Result):
    """How far a stream has got. Each record is a whole result, with a verdict and a report.

    Attributes
    ----------
    rows : int
        The rows learned from, over all passes.
    model : estimator
        A copy of the model as it is after those rows.
    score, estimate, scoring
        The score on the latest `window` rows, the same with its interval, and its name. They are NaN and None while
        too few classes have appeared.
    verdict, summary, advice : str
        How the learning is going, the evidence, and what to do.
    history : DataFrame
        The cost curve. `cost` is its latest value.
    drift : bool
        True in the record that first notices a change. `changes` lists all so far.
    labels : ndarray
        The classes in the order that they appeared. `classes` has them sorted.
    malformed, unlabelled : int
        The rows left out because they could not be read, or had no target.
    sorted, shuffled : bool
        Whether the source is sorted by its target, and whether its rows were mixed.
    resumed_at : int
        The rows that a checkpoint had already learned.
    """

    rows: int
    drift: bool
    model: Any
    target: Any
    task: Task
    labels: np.ndarray
    positive: Any
    metric: Metric | None
    cost_name: CostName
    recent: Window
    points: tuple[CostPoint, ...]
    changes: tuple[Change, ...]
    rates: Rates | None
    epoch: Epoch
    wild: int
    sorted: bool
    in_runs: bool
    shuffled: bool
    time: Any
    resumed_at: int
    account: Account
    layout: Layout | None
    opening: tables.LoadedTable

    exported = (
        *("rows", "task", "target", "classes", "positive", "scoring", "score", "estimate", "window", "cost", "verdict"),
        *("summary", "advice", "drift", "changes", "learning_rate", "passes", "sorted", "shuffled", "resumed_at"),
        *("malformed", "malformed_lines", "unlabelled", "warnings", "history"),
    )

    @cached_property
    def estimate(self) -> Estimate:
        """The score with its interval."""
        return self.recent.score(self.metric, self.labels) if self.metric else Estimate(np.nan, np.nan, np.nan)

    @property
    def score(self) -> float:
        """On the last `window` rows, each guessed before it was learned from."""
        return self.estimate.value

    @property
    def scoring(self) -> str | None:
        return self.metric.name if self.metric else None

    @property
    def window(self) -> int:
        return self.recent.rows

    @property
    def cost(self) -> float:
        return self.points[-1].cost

    @property
    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.points, columns=list(CostPoint._fields))

    @property
    def classes(self) -> np.ndarray:
        return np.sort(self.labels)

    @property
    def passes(self) -> int:
        return self.epoch.number

    @property
    def learning_rate(self) -> float | None:
        return float(self.rates.rates[self.rates.used]) if self.rates else None

    @property
    def malformed(self) -> int:
        return self.account.malformed

    @property
    def malformed_lines(self) -> pd.DataFrame:
        return pd.DataFrame([row[:3] for row in self.account.malformed_lines], columns=["line", "why", "text"])

    @property
    def unlabelled(self) -> int:
        return self.account.unlabelled

    @cached_property
    def _reading(self) -> tuple[Verdict, str, str]:
        shuffle = keyword("shuffle", True)
        if len(self.labels) == 1:
            summary = f'Every row so far has the class "{self.labels[0]}", so there is nothing to learn yet.'
            return "sorted", summary, f"If the rows are sorted by their target, pass {shuffle}."
        if self.sorted and not self.shuffled:
            summary = (
                f'The rows are sorted by "{self.target}". The model only repeats the latest rows, so its score means '
                "nothing and it will do badly on new ones."
            )
            if self.time is not None:
                advice = f'They are also in order of "{self.time}", so {shuffle} would only hide that.'
                advice += f" Predict the change from row to row, or use diagnose with {keyword('time', self.time)}."
                return "sorted", summary, advice
            return "sorted", summary, f"Pass {shuffle}."
        # Held-back rows cost more than rows seen before, which would look like a rise. So only they are read.
        points = self.points[-1:] if self.epoch.held_back else self.points
        since = self.changes[-1].row if self.changes else 0
        verdict, summary, advice = read_curve(
            points, since, self.window, self.cost_name, self.rates, self._ranks_well()
        )
        if self.epoch.held_back and verdict == "converging":
            summary = f"{summary.partition('. ')[0]}, on rows held back from every pass."
        return verdict, summary, advice

    def _ranks_well(self) -> bool:
        """Whether ROC AUC is clearly above chance."""
        if not len(self.labels):
            return False
        target = Target(self.task, np.empty(0), np.empty(0), self.classes)
        ranking = self.recent.score(metric_for("roc_auc_ovr", target), self.labels)
        return ranking.value - 0.5 > 2 * (ranking.value - ranking.low)

    @property
    def verdict(self) -> Verdict:
        return self._reading[0]

    @property
    def summary(self) -> str:
        return self._reading[1]

    @property
    def advice(self) -> str:
        return self._reading[2]

    @property
    def warnings(self) -> list[str]:
        found = self.account.warnings()
        if self.wild:
            found.append(
                f'In {count(self.wild, "row")}, "{self.target}" was over {WILD_DEVIATIONS:g} standard deviations off, '
                "and was learned as if it were at that limit. Check for typing errors."
            )
        if self.labels.dtype.kind == "i" and len(self.labels) > MAX_CLASS_CODES:
            found.append(
                f'"{self.target}" has {len(self.labels):,} classes. '
                f"If it is a quantity, pass {keyword('task', 'regression')}."
            )
        if self.sorted and self.shuffled:
            found.append(f'The rows were sorted by "{self.target}", and have been shuffled.')
        elif self.in_runs and not self.sorted and not self.shuffled:
            found.append(
                f'Neighboring rows have much the same "{self.target}", so following them flatters the score. '
                f"Unless they are in order of time, pass {keyword('shuffle', True)}."
            )
        if self.shuffled and self.time is not None:
            found.append(f'The rows were in order of "{self.time}". Shuffled, they flatter the score on later rows.')
        return found

    def score_words(self) -> str:
        label = self.metric.plain_label if self.metric else "The score"
        if np.isnan(self.score):
            return f"{label} cannot be worked out on the last {count(self.window, 'row')}."
        estimate = self.metric.shown(self.estimate) if self.metric else self.estimate
        value = number(estimate.value) if np.isnan(estimate.low) else str(estimate)
        which = (
            "which the model had learned in an earlier pass"
            if self.epoch.repeated
            else "each scored before it was learned"
        )
        return f"{label[0].upper()}{label[1:]} is {value} on the last {count(self.window, 'row')}, {which}."

    def page(self) -> Page:
        good = self.verdict == "converging"
        blocks: list[Block] = [
            Lead(f"Verdict: {self.verdict.replace('_', ' ')}", self.summary, "good" if good else "warn"),
            Text(self.score_words()),
            Text(self.advice),
            *(Text(warning, "warn") for warning in self.warnings),
            self._chart(),
        ]
        if self.changes:
            latest = [change.summary for change in self.changes[-MOST_CHANGES_SHOWN:]]
            blocks.append(Section(count(len(self.changes), "change"), [Items(latest)]))
        if self.rates:
            blocks.append(Section("Learning rates", [self._rates(self.rates)], report_only=True, folded=good))
        if self.malformed:
            listed = Table(self.malformed_lines, limit=len(self.account.malformed_lines))
            blocks.append(Section("Malformed rows", [listed], report_only=True, folded=True))
        return Page(f"Learning from {self.account.name}", self._subtitle(), blocks)

    def _subtitle(self) -> str:
        parts = [count(self.rows, "row") + f" in {self.passes} passes" * (self.passes > 1), self.task]
        if len(self.labels):
            parts.append(
                f"classes {listing(self.classes)}" if self.positive is None else f'positive class "{self.positive}"'
            )
        parts += ["shuffled"] * self.shuffled + [f"resumed at row {self.resumed_at:,}"] * bool(self.resumed_at)
        return " · ".join(parts + ([f"learning rate {setting(self.learning_rate)}"] if self.rates else []))

    def _chart(self) -> Chart:
        rows, costs, _, trivial = np.array(self.points).T
        marks: list[Mark] = [Line(rows, costs, "model"), Line(rows, trivial, "ignoring the columns", dashed=True)]
        marks += [Rule("drift", x=change.row) for change in self.changes[-MOST_CHANGES_SHOWN:]]
        caption = (
            f"The mean {self.cost_name} over a sliding window of up to {count(self.window, 'row')}. Lower is better."
        )
        log_y = 0 < _LOG_SPAN * min(costs.min(), trivial.min()) < costs.max()
        return Chart("Cost while learning", caption, marks, "rows learned", self.cost_name, log_y=log_y)

    def _rates(self, rates: Rates) -> Table:
        notes = ["in use" if place == rates.used else "" for place in range(len(rates.rates))]
        costs = [number(cost) if np.isfinite(cost) else "diverged" for cost in rates.costs.tolist()]
        frame = pd.DataFrame(
            {"rate": list(map(setting, rates.rates.tolist())), f"recent {self.cost_name}": costs, "": notes}
        )
        restarts = "" if rates.fixed else "; a slower one that falls behind takes the leader's weights"
        return Table(frame, f"Each rate learns from the same rows{restarts}")
