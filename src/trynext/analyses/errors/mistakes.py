"""The worst rows, and the classes that are taken for each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.errors.texts import Texts

MAX_WORST = 100
MAX_PAIRS = 50


def worst_rows(tested: OutOfFold | None, texts: Sequence[Texts]) -> pd.DataFrame:
    """For classes, `error` is the belief that the model put in other classes than the given one."""
    if tested is None:
        return pd.DataFrame(columns=["row", "given", "predicted", "error"])
    target, predicted = tested.problem.target, tested.prediction.values
    errors = tested.errors
    if target.task == "classification":
        beliefs = 0 if tested.beliefs is None else tested.beliefs[np.arange(len(errors)), tested.truth]
        errors, predicted = (tested.truth != predicted) * (1.0 - beliefs), target.classes[predicted]
    chosen = np.argsort(-errors, kind="stable")[: min(MAX_WORST, np.count_nonzero(errors))]
    columns = {"row": tested.positions, "given": target.labels[tested.rows], "predicted": predicted, "error": errors}
    if texts:
        columns["text"] = max(texts, key=lambda text: text.lengths.sum()).values
    return pd.DataFrame({name: values[chosen] for name, values in columns.items()})


def confusion_matrix(tested: OutOfFold) -> pd.DataFrame:
    """Counts of rows, with a row for each given class and a column for each predicted one."""
    classes = tested.problem.target.classes
    counts = np.bincount(tested.truth * len(classes) + tested.prediction.values, minlength=len(classes) ** 2)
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
