"""The charts of an error analysis."""

import numpy as np
import pandas as pd

from trynext.analyses.errors.calibration import Calibration
from trynext.analyses.errors.thresholds import Tradeoff
from trynext.display.charts import Chart, Heatmap, Histogram, Line, Points, Rule
from trynext.display.words import count, number, percent
from trynext.problem.predicted_rows import PredictedRows

MAX_CLASSES = 12


def confusion_chart(confusion: pd.DataFrame, pairs: pd.DataFrame) -> Chart:
    counts = confusion.to_numpy()
    caption = f"{np.trace(counts):,} of {count(int(counts.sum()), 'row')} are right."
    for pair in pairs.head(1).itertuples():
        caption += (
            f' The commonest mistake is "{pair.given}" taken for "{pair.predicted}", in {count(pair.rows, "row")}.'
        )
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MAX_CLASSES])
    if len(shown) < len(counts):
        caption += f" These are the {len(shown)} most confused of {len(counts):,} classes."
    names = [str(name) for name in confusion.index[shown]]
    return Chart(
        "Confusion matrix", caption, [Heatmap(counts[np.ix_(shown, shown)], names, names)], "predicted", "given"
    )


def residual_charts(predicted: PredictedRows) -> list[Chart]:
    values = predicted.prediction.values
    residuals, upper = predicted.truth - values, values > np.median(values)
    caption = f"The {predicted.error_name} is {number(predicted.mean(predicted.errors, ~upper))}"
    if upper.any():
        in_upper = predicted.mean(predicted.errors, upper)
        caption += f" for the lower half of the predictions, and {number(in_upper)} for the upper"
    scatter = Chart(
        "Residuals", f"{caption}.", [Points(values, residuals), Rule(y=0)], "predicted", "given − predicted"
    )
    low, high = np.quantile(residuals, [0.05, 0.95])
    counts, edges = np.histogram(residuals - residuals.min(), 40)
    caption = (
        f"Nine in ten residuals lie between {number(low)} and {number(high)}. The prediction is too low in "
        f"{percent(predicted.mean(residuals > 0))} of the rows."
    )
    marks = [Histogram(edges + residuals.min(), counts)]
    return [scatter, Chart("Spread of the residuals", caption, marks, "given − predicted", "rows")]


def tradeoff_chart(tradeoff: Tradeoff) -> Chart:
    curve, decisions = tradeoff.curve, tradeoff.decisions
    points = [
        Points([each.recall], [each.precision], each.decisions, highlight=each.Index > 0)
        for each in decisions.itertuples()
        if each.flagged
    ]
    caption = " ".join(
        f"{each.decisions.capitalize()}, the model finds {percent(each.recall)} of the positives"
        + (f", and {percent(each.precision)} of its flags are right." if each.flagged else ".")
        for each in decisions.itertuples()
    )
    line = Line(curve["recall"], curve["precision"], "every threshold")
    return Chart("Precision against recall", caption, [line, *points], "recall", "precision")


def calibration_chart(calibration: Calibration) -> Chart:
    table = calibration.table
    span = [0, float(table[["predicted", "observed"]].max().max())]
    marks = [Line(table["predicted"], table["observed"], "the model"), Line(span, span, "perfect", dashed=True)]
    return Chart("Calibration", str(calibration), marks, "predicted probability", "share that came true")
