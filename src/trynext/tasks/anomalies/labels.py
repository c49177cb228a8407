"""Reads labels that mark a few rows as anomalous or normal, and leave the rest unknown."""

from typing import Any

import numpy as np
import pandas as pd

from trynext.data.frames import as_frame
from trynext.display.words import count, listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.target import positive_class


def read_labels(labels: Any, rows: int, positive: Any = None) -> tuple[np.ndarray, np.ndarray, str]:
    """The positions of the labelled rows, whether each is an anomaly, and the label that means so."""
    frame = as_frame(labels)
    if frame.shape != (rows, 1):
        raise InputError(
            f"There are {count(frame.size, 'label')} for {count(rows, 'row')}. "
            "Give one for each row, empty where unknown."
        )
    known = frame.iloc[:, 0].dropna().astype(object)
    if set(known) == {-1, 0, 1}:
        # scikit-learn's mark for a row without a label.
        known = known[known != -1]
    counts = known.value_counts().sort_index(key=lambda labels: labels.map(str))
    classes = pd.Series(counts.index.tolist()).to_numpy()
    position = positive_class(classes, counts.to_numpy(), positive) if len(classes) > 1 else None
    if position is None:
        raise InputError(
            f"The labels hold {count(len(classes), 'value')} ({listing(classes) or 'all are empty'}). "
            "Mark anomalies with 1 and normal rows with 0, and leave the rest empty; "
            f"or name the anomalies' label with {keyword('positive')}."
        )
    if positive is None and set(classes) == {-1, 1}:
        # scikit-learn's detectors mark an outlier with -1 and other tools with 1, so only rarity can tell.
        position = int(counts.argmin())
    label = classes[position]
    return known.index.to_numpy(), (known == label).to_numpy(dtype=bool), str(label).removesuffix(".0")
