"""The result of `optimizer_or_objective`, and its page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from trynext.analyses.optimizer.tracing import RateSweep
from trynext.analyses.optimizer.verdict import ComparedFit, Verdict, cost_words, is_lower
from trynext.display.blocks import Block, Lead, Page, Section, Table, Text
from trynext.display.charts import Chart, Line, Mark, Rule
from trynext.display.result import Result
from trynext.display.words import count, listing, number
from trynext.engine.exposure import for_totals
from trynext.pipelines.parts import Estimator, core
from trynext.problem.stats.estimate import Estimate

# Starts whose costs are this share apart ended in different minima.
APART = 0.1
# Values that span more than this ratio are drawn on a logarithmic axis.
_WIDE = 30
# A diverging curve is cut off at this many times the highest cost of the others, which it would otherwise flatten.
_HEADROOM = 30


@dataclass(frozen=True, repr=False, eq=False)
class OptimizerReport(Result):
    """Whether the optimizer or the cost holds a model back.

    Costs are the model's own J on training rows, and scores are on held-out rows. Both are means over folds.

    Attributes
    ----------
    verdict : {"not_converged", "wrong_objective", "healthy"}
        `summary` gives the evidence for it in words.
    cost, score
        Those of the model as given.
    rival, rival_cost, rival_score, gain
        The title and figures of your rival, or else of the fit that came closest to settling the verdict.
    fits : DataFrame
        The cost, score and gain of every fit.
    history, learning_rates, seeds : DataFrame
        On the last fold, the cost by iteration, by learning rate and by random start. Empty where they do not apply.
    estimator
        The unfitted model that the verdict points to.
    """

    exported = (
        *("verdict", "summary", "rows", "task", "objective", "cost", "score", "rival", "rival_cost", "rival_score"),
        *("gain", "least_cost", "fits", "iterations", "history", "learning_rates", "seeds", "notes"),
    )

    verdict: Verdict
    summary: str
    objective: str
    own: ComparedFit
    compared: ComparedFit | None
    decisive: ComparedFit | None
    others: Sequence[ComparedFit]
    iterations: int
    history: pd.DataFrame
    reference: tuple[str, float] | None
    sweep: RateSweep | None
    seeds: pd.DataFrame
    notes: Sequence[str]

    @property
    def rows(self) -> int:
        return self.own.outcome.problem.rows

    @property
    def task(self) -> str:
        return self.own.outcome.problem.task

    @property
    def cost(self) -> float:
        return self.own.cost

    @property
    def score(self) -> Estimate | None:
        """None if the fit diverged."""
        return self.own.outcome.estimate if self.own.outcome.ok else None

    @property
    def rival(self) -> str | None:
        return self.compared.title if self.compared else None

    @property
    def rival_cost(self) -> float | None:
        return self.compared.cost if self.compared else None

    @property
    def rival_score(self) -> Estimate | None:
        return self.compared.outcome.estimate if self.compared else None

    @property
    def gain(self) -> Estimate | None:
        return self.compared.gain if self.compared else None

    @property
    def least_cost(self) -> float:
        return float(np.nanmin([each.cost for each in (self.own, *self.others)]))

    @property
    def estimator(self) -> Estimator:
        """The unfitted model that the verdict points to: your own, if it is healthy."""
        chosen = self.own if self.verdict == "healthy" or self.decisive is None else self.decisive
        return for_totals(chosen.outcome.trial.estimator, chosen.outcome.problem)

    @property
    def learning_rates(self) -> pd.DataFrame:
        return self.sweep.table if self.sweep else pd.DataFrame(columns=["rate", "cost", "judgement", "yours"])

    @cached_property
    def fits(self) -> pd.DataFrame:
        rows = []
        for each in (self.own, *self.others):
            gain = (each.gain.value, each.gain.low, each.gain.high) if each.gain else [np.nan] * 3
            score = each.outcome.score if each.outcome.ok else np.nan
            rows.append((each.title, each.role, each.cost, each.rescaled, score, *gain, each.outcome.error))
        return pd.DataFrame(
            rows, columns=["fit", "role", "cost", "rescaled_cost", "score", "gain", "low", "high", "failure"]
        )

    def page(self) -> Page:
        label = f"Verdict: {self.verdict.replace('_', ' ')}"
        blocks: list[Block] = [
            Lead(label, self.summary, "good" if self.verdict == "healthy" else "warn"),
            Section("Cost and score of each fit", [self._table()]),
        ]
        if len(self.history) > 1:
            chart = cost_chart(self.history, self.iterations, self.reference)
            blocks.append(Section("How the cost falls", [chart], report_only=True))
        if self.sweep:
            blocks.append(Section("Learning rate", self._rates(self.sweep)))
        if len(self.seeds) > 1:
            blocks.append(Section("Random starts", self._starts()))
        title = f"Optimizer or objective: {type(core(self.own.outcome.trial.estimator)).__name__}"
        return Page(title, self.own.outcome.problem.describe(), [*blocks, *(Text(note, "note") for note in self.notes)])

    def _table(self) -> Table:
        rescaled = any(is_lower(each.rescaled, each.cost) for each in self.others if each.role != "finished")
        rows = [
            {
                "fit": each.title + " (did not converge)" * each.outcome.stopped_early,
                "J": cost_words(each.cost) if np.isfinite(each.cost) else "",
                **({"J, rescaled": cost_words(each.rescaled) if np.isfinite(each.cost) else ""} if rescaled else {}),
                "score": each.outcome.text(each.outcome.score) if each.outcome.ok else "failed",
                "gain (90% interval)": each.gain.signed(each.outcome.score) if each.gain else "",
            }
            for each in (self.own, *self.others)
        ]
        caption = f"J is your model's cost, {self.objective}, at the weights of each fit. Lower is better."
        return Table(pd.DataFrame(rows), caption + " Rescaled is J at the best multiple of those weights." * rescaled)

    def _rates(self, sweep: RateSweep) -> list[Block]:
        table = sweep.table
        shown = {
            sweep.name: [f"{each.rate:g}" + " (yours)" * each.yours for each in table.itertuples()],
            "J at the end": [cost_words(cost) if np.isfinite(cost) else "" for cost in table["cost"]],
            "the rate is": table["judgement"],
        }
        caption = "Each rate had as many iterations as your model, on the last fold."
        if self.reference and self.reference[1] < (1 - APART) * table["cost"].min():
            caption += (
                f" Even the best stays well above {cost_words(self.reference[1])}, so no rate is enough: allow more "
                "iterations, or scale the columns."
            )
        return [Table(pd.DataFrame(shown), caption), *([sweep_chart(sweep)] if sweep.histories else [])]

    def _starts(self) -> list[Block]:
        costs, scores = self.seeds["cost"], self.seeds["score"].map(self.own.outcome.problem.metric.shown)
        words = (
            f"From {len(costs)} random starts, J ends between {cost_words(costs.min())} and {cost_words(costs.max())}, "
            f"and the last fold's score between {number(scores.min())} and {number(scores.max())}. "
        )
        if self.reference and self.reference[1] < costs.min() / 2:
            words += "None is near a minimum yet, so this is no sign of local minima."
        elif costs.min() < (1 - APART) * costs.max():
            words += "The start matters: fit from several, and keep the lowest J."
        else:
            words += "The start matters little."
        return [Text(words), Table(self.seeds.rename(columns={"cost": "J"}), formats={"J": ".4g", "seed": "d"})]


def cost_chart(history: pd.DataFrame, stopped: int, reference: tuple[str, float] | None) -> Chart:
    """`stopped` is where the model's own fit ends, and `reference` names a finished fit and gives its cost."""
    history = history[np.isfinite(history["cost"])]
    steps, costs = history["iteration"].to_numpy(), history["cost"].to_numpy()
    marks: list[Mark] = [Line(steps, costs, "your optimizer"), Rule("your fit stops", x=stopped)]
    at_stop = float(np.interp(stopped, steps, costs))
    caption = f"On one fold, your fit stops after {count(stopped, 'iteration')}, near J = {cost_words(at_stop)}."
    if steps[-1] > stopped:
        caption += f" Left to run for {steps[-1]:,}, it reaches {cost_words(costs[-1])}."
    if reference:
        marks.append(Line(steps[[0, -1]], [reference[1]] * 2, reference[0], dashed=True))
        caption += f' With "{reference[0]}", J is {cost_words(reference[1])}.'
    return Chart("Cost against iterations", caption, marks, "iterations", "J", log_y=_is_wide(costs))


def sweep_chart(sweep: RateSweep) -> Chart:
    table = sweep.table.set_index("rate")
    tame = [each["cost"].max() for rate, each in sweep.histories.items() if table["judgement"][rate] != "diverging"]
    ceiling = _HEADROOM * max(tame, default=np.inf)
    marks = [
        Line(
            each["iteration"],
            each["cost"].clip(upper=ceiling),
            f"{rate:g}{' (yours)' * bool(table['yours'][rate])}: {table['judgement'][rate]}",
            dashed=table["judgement"][rate] != "right",
        )
        for rate, each in sweep.histories.items()
    ]
    caption = " ".join(
        f"{str(judgement).capitalize()}: {listing(f'{rate:g}' for rate in rates.index)}."
        for judgement, rates in table.groupby("judgement", sort=False)
    )
    wide = _is_wide(np.concatenate([line.y for line in marks]))
    return Chart("Cost at each learning rate", caption, marks, "iterations", "J", log_y=wide)


def _is_wide(costs: np.ndarray) -> bool:
    return bool(costs.min() > 0 and costs.max() > _WIDE * costs.min())
