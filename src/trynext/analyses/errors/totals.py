"""Predicted against actual totals. A model can rank rows well and still ask for too little money in all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from trynext.analyses.finding import Finding
from trynext.display.blocks import Block, Table
from trynext.display.charts import Chart, Line
from trynext.display.words import number, percent
from trynext.problem.metrics.objective import Pinball
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import LEVEL, Estimate

# A total that is clearly off by this share is a finding.
MATERIAL = 0.05
BANDS = 10
FEWEST_IN_A_BAND = 30


@dataclass(frozen=True)
class Totals:
    """Sums over the tested rows, with any weights and exposure. `ratio` is predicted over actual.

    `bands` has the same for rows grouped by their prediction, lowest first.
    """

    predicted: float
    actual: float
    ratio: Estimate
    bands: pd.DataFrame

    @property
    def sums(self) -> str:
        return f"{number(self.predicted)} against an actual {number(self.actual)}"

    def __str__(self) -> str:
        return f"{self.sums}, which is {self.ratio.value:.1%} of it ({self.ratio.low:.1%} to {self.ratio.high:.1%})"


def totals_of(predicted: PredictedRows) -> Totals | None:
    """None unless the target is a count or an amount, and the predictions are meant to add up to it."""
    data, truth, values = predicted.data, predicted.truth, predicted.prediction.values
    if data.task != "regression" or isinstance(data.metric.objective, Pinball) or truth.min() < 0 or not truth.any():
        return None
    weights = np.ones(len(truth)) if data.weights is None else data.weights[predicted.rows]
    sums = pd.DataFrame({"rows": 1, "predicted": weights * values, "actual": weights * truth})
    band = pd.qcut(pd.Series(values).rank(method="first"), np.clip(len(truth) // FEWEST_IN_A_BAND, 1, BANDS), False)
    bands = sums.groupby(band).sum().reset_index(drop=True)
    bands["ratio"] = bands["predicted"] / bands["actual"].where(bands["actual"] > 0)
    ratio = _ratio(predicted, weights * values, weights * truth)
    return Totals(float(weights @ values), float(weights @ truth), ratio, bands)


def coverage_of(predicted: PredictedRows) -> Estimate | None:
    """For a quantile, the share of the targets that lie at or below their predictions."""
    if not isinstance(predicted.data.metric.objective, Pinball):
        return None
    share = _ratio(predicted, predicted.weights * (predicted.truth <= predicted.prediction.values), predicted.weights)
    return Estimate(share.value, max(share.low, 0.0), min(share.high, 1.0))


def _ratio(predicted: PredictedRows, top: np.ndarray, bottom: np.ndarray) -> Estimate:
    """A ratio of sums, with its interval by the delta method over the independent units."""
    ratio = float(top.sum() / bottom.sum())
    by_unit = np.bincount(predicted.units, top - ratio * bottom) / bottom.sum()
    reach = float(stdtrit(max(len(by_unit) - 1, 1), (1 + LEVEL) / 2) * np.sqrt(by_unit @ by_unit))
    return Estimate(ratio, ratio - reach, ratio + reach)


def biased_total(predicted: PredictedRows, totals: Totals | None) -> Finding | None:
    if totals is None or abs(totals.ratio.value - 1) < MATERIAL or totals.ratio.low <= 1 <= totals.ratio.high:
        return None
    off = totals.ratio.value - 1
    summary = (
        f"In total the model is {percent(abs(off))} too {'high' if off > 0 else 'low'}: it predicts {totals.sums}."
    )
    if off < 0 and predicted.data.metric.objective is None:
        summary += ' If totals matter, score by "gamma" or "tweedie:1.5".'
    return Finding("biased_total", summary)


def in_words(predicted: PredictedRows) -> str | None:
    """What the predictions add up to, or for a quantile how much they cover: a sentence that lacks its subject."""
    objective = predicted.data.metric.objective
    if isinstance(objective, Pinball) and (share := coverage_of(predicted)):
        return (
            f"is at or above the target in {share.value:.1%} of the rows ({share.low:.1%} to {share.high:.1%}). "
            f"The aim is {100 * objective.quantile:g}%."
        )
    return f"predicts a total of {totals}." if (totals := totals_of(predicted)) else None


def band_blocks(totals: Totals) -> list[Block]:
    if len(bands := totals.bands) < 2:
        return []
    place = np.arange(1, len(bands) + 1)
    caption = "Rows are grouped by their prediction, lowest first. Where the lines part, that group is misjudged."
    lines = [Line(place, bands["actual"], "actual"), Line(place, bands["predicted"], "predicted", dashed=True)]
    table = bands.assign(group=place)[["group", *bands.columns]]
    return [
        Chart("Predicted against actual totals", caption, lines, "group", "total"),
        Table(table, "The ratio is predicted over actual.", {"rows": ",", "ratio": ".0%"}),
    ]
