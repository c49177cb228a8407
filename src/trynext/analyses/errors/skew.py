"""The finding that a class is rare."""

import numpy as np

from trynext.analyses.finding import Finding
from trynext.display.words import count, listing, percent
from trynext.problem.dataset import Dataset
from trynext.problem.predicted_rows import PredictedRows

# With this many rows of one class for each of another, accuracy says little about the rare one.
SKEW = 7
# A rare class with this recall and F1 needs no attention.
HANDLED = 0.9


def skewed_classes(data: Dataset, predicted: PredictedRows | None, folds: int = 0) -> Finding | None:
    """A class with fewer rows than there are `folds` is always reported."""
    if data.task != "classification":
        return None
    values, classes = data.target.values, data.target.classes
    counts = np.bincount(values, minlength=len(classes))
    rarest = int(np.where(counts > 0, counts, len(values)).argmin())
    scarce = np.flatnonzero((counts > 0) & (counts < folds))
    if counts.max() < SKEW * counts[rarest] and not len(scarce):
        return None
    summary = (
        f'The class "{classes[rarest]}" has {count(int(counts[rarest]), "row")} of {len(values):,} '
        f'({percent(counts[rarest] / len(values))}), and always answering "{classes[counts.argmax()]}" is '
        f"{percent(counts.max() / len(values))} accurate."
    )
    if predicted is not None and (among := predicted.truth == rarest).any():
        flagged = predicted.prediction.values == rarest
        recall, precision = predicted.mean(flagged, among), predicted.mean(among, flagged)
        if recall >= HANDLED and 2 * precision * recall / (precision + recall) >= HANDLED and not len(scarce):
            return None
        summary += f" The model finds {percent(recall)} of them."
        if recall >= HANDLED > precision:
            summary += f" But only {percent(precision)} of the rows that it takes for that class belong to it."
    if len(scarce):
        names = listing(f'"{name}"' for name in classes[scarce])
        summary += f" There are too few rows of {names} for every fold to test one: add rows, or merge classes."
    return Finding("skewed_classes", summary, rows=data.positions[np.isin(values, [rarest, *scarce])].tolist())
