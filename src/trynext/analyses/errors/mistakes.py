"""The worst rows, and the classes that are taken for each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trynext.analyses.errors.texts import Texts
from trynext.problem.predicted_rows import PredictedRows

MAX_WORST = 100
MAX_PAIRS = 50


def worst_rows(
    predicted: PredictedRows | None, texts: Sequence[Texts], among: np.ndarray | bool = True
) -> pd.DataFrame:
    """For classes, `error` is the probability that the model gave to classes other than the row's label."""
    if predicted is None:
        return pd.DataFrame(columns=["row", "given", "predicted", "error"])
    target, answers = predicted.data.target, predicted.prediction.values
    errors = predicted.errors
    if target.task == "classification":
        beliefs = 0 if predicted.beliefs is None else predicted.beliefs[np.arange(len(errors)), predicted.truth]
        errors, answers = (predicted.truth != answers) * (1.0 - beliefs), target.classes[answers]
    errors = errors * among
    chosen = np.argsort(-errors, kind="stable")[: min(MAX_WORST, np.count_nonzero(errors))]
    columns = {
        "row": predicted.positions,
        "given": target.labels[predicted.rows],
        "predicted": answers,
        "error": errors,
    }
    if texts:
        columns["text"] = max(texts, key=lambda text: text.lengths.sum()).values
    return pd.DataFrame({name: values[chosen] for name, values in columns.items()})


def confusion_matrix(predicted: PredictedRows) -> pd.DataFrame:
    """Counts of rows, with a row for each given class and a column for each predicted one."""
    classes = predicted.data.target.classes
    counts = np.bincount(predicted.truth * len(classes) + predicted.prediction.values, minlength=len(classes) ** 2)
    return pd.DataFrame(counts.reshape(len(classes), -1), index=classes, columns=classes)


def confused_pairs(confusion: pd.DataFrame | None) -> pd.DataFrame:
    """`share` is of all mistakes, and `rate` of the rows of the given class."""
    if confusion is None:
        return pd.DataFrame(columns=["given", "predicted", "rows", "share", "rate"])
    counts, classes = confusion.to_numpy(), confusion.index.to_numpy()
    given, predicted = np.nonzero(counts - np.diag(counts.diagonal()))
    rows = counts[given, predicted]
    pairs = pd.DataFrame({"given": classes[given], "predicted": classes[predicted], "rows": rows})
    pairs = pairs.assign(share=rows / max(1, rows.sum()), rate=rows / counts.sum(axis=1)[given])
    return pairs.sort_values("rows", ascending=False, kind="stable", ignore_index=True).head(MAX_PAIRS)
