"""The result of a map-reduce fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.schema import LeftOut
from trynext.display.blocks import Block, Lead, Page, Section, Table, Text
from trynext.display.charts import Chart, Mark, Rule
from trynext.display.result import Result
from trynext.display.words import count, listing, setting
from trynext.keywords import keyword
from trynext.problem.options import Task
from trynext.problem.stats.estimate import Estimate
from trynext.store.profile import Profile
from trynext.tasks.map_reduce.curves import FoldCurve
from trynext.tasks.map_reduce.verdict import Verdict

_HEADINGS = {"train": "on training rows", "test": "on new rows"}


@dataclass(frozen=True, repr=False, eq=False)
class MapReduced(Result):
    """A linear model fitted by map-reduce.

    Attributes
    ----------
    model : estimator
        Fitted on all rows at the best λ, which is `alpha`.
    score, scoring
        Its cross-validated score with an interval, and the name of that score.
    verdict, summary, advice : str
        The main cause of its error, the evidence, and what to try next.
    learning_curve, validation_curve : DataFrame
        Training and held-out scores against the number of rows, and against λ.
    time : column name or None
        The column that ordered the folds, or None if they are random.
    unordered : column name or None
        A column of dates that could not order them.
    rows, unlabelled, partitions, passes : int
        The rows used, those left out for lack of a target, the partitions, and the passes over the data.
    """

    model: Any
    source: str
    target: Any
    time: Any
    unordered: Any
    left_out: dict[Any, LeftOut]
    task: Task
    rows: int
    unlabelled: int
    partitions: int
    passes: int
    scoring: str
    score_label: str
    alpha: float
    by_alpha: FoldCurve
    by_rows: FoldCurve
    verdict: Verdict
    summary: str
    advice: str
    # Of a sample of the rows, to save with the model.
    profile: Profile

    exported = (
        *("rows", "task", "target", "classes", "scoring", "score", "verdict", "summary", "advice", "alpha", "features"),
        *("coef", "intercept", "learning_curve", "validation_curve", "partitions", "passes", "unlabelled", "warnings"),
        "time",
    )

    @property
    def score(self) -> Estimate:
        return self.by_rows.estimate(-1)

    @property
    def classes(self) -> np.ndarray:
        return getattr(self.model, "classes_", np.empty(0))

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.model.design_.features]

    @property
    def coef(self) -> np.ndarray:
        """A weight for each of `features`, in its column's own units. A classifier has a row for each output."""
        return self.model.coef_

    @property
    def intercept(self) -> Any:
        return self.model.intercept_

    @property
    def learning_curve(self) -> pd.DataFrame:
        return self.by_rows.table()

    @property
    def validation_curve(self) -> pd.DataFrame:
        return self.by_alpha.table()

    @property
    def warnings(self) -> list[str]:
        found = [f"Left out {count(self.unlabelled, 'row')} without a usable target."] * bool(self.unlabelled)
        found += [f'Left out "{name}", which is {why}.' for name, why in self.left_out.items()]
        if self.unordered is not None:
            found.append(
                f'"{self.unordered}" cannot order the rows: it has too few dates, or a class first appears near its '
                "end. So the folds are random. If the rows come in order of time, that can flatter the score: name "
                f"their time with {keyword('time')}."
            )
        if failed := self.by_alpha.x[np.isnan(self.by_alpha.test).any(axis=1)].tolist():
            found.append(f"There is no single best fit at λ = {listing(map(setting, failed))}, so the curve has a gap.")
        return found

    def page(self) -> Page:
        blocks: list[Block] = [
            Lead(
                f"Verdict: {self.verdict.replace('_', ' ')}",
                self.summary,
                "good" if self.verdict == "healthy" else "warn",
            ),
            Text(self.advice),
            *(Text(warning, "warn") for warning in self.warnings),
            Section(
                "Learning curve", [self._learning_chart(), Table(self.by_rows.shown_table().rename(columns=_HEADINGS))]
            ),
            Section(
                "Curve of the penalty λ",
                [
                    self._alpha_chart(),
                    Table(self.by_alpha.shown_table().rename(columns=_HEADINGS), formats={"alpha": "g"}),
                ],
                report_only=True,
            ),
            Section("Coefficients", [self._coefficients()], report_only=True),
        ]
        parts = [
            f"{count(self.rows, 'row')} in {count(self.partitions, 'partition')}",
            f"{'ridge' if self.task == 'regression' else 'logistic'} regression, λ = {setting(self.alpha)}",
            self.score_label,
            count(self.by_rows.test.shape[1], "fold") + ("" if self.time is None else f' in time, by "{self.time}"'),
            count(self.passes, "pass", "passes"),
        ]
        return Page(f"Map-reduce on {self.source}", " · ".join(parts), blocks)

    def _learning_chart(self) -> Chart:
        caption = "Where the two lines have met, more rows cannot help this model."
        return Chart("Score by rows", caption, self.by_rows.lines(), "training rows", self.score_label, log_x=True)

    def _alpha_chart(self) -> Chart:
        marks: list[Mark] = [*self.by_alpha.lines(), Rule("best", x=self.alpha)]
        caption = f"λ = {setting(self.alpha)} scores best on new rows."
        return Chart("Score by λ", caption, marks, "λ", self.score_label, log_x=bool(self.by_alpha.x.min() > 0))

    def _coefficients(self) -> Table:
        theta = np.column_stack([np.atleast_2d(self.coef), self.intercept])
        names = [f'for "{label}"' for label in self.classes[-len(theta) :]] or ["weight"]
        frame = pd.DataFrame({"feature": [*self.features, "intercept"], **dict(zip(names, theta, strict=True))})
        return Table(frame, "In each column's own units", dict.fromkeys(names, ".6g"), limit=len(frame))
