"""The target of a stream, whose classes are numbered as they first appear."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from trynext.data.convert import to_labels
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.options import Task
from trynext.problem.target import MAX_CLASSES
from trynext.tasks.stream.encoding import floats


@dataclass
class Labels:
    """Encodes the target. Classes are numbered as they first appear, and `seen` maps each one's text to its label."""

    name: Any
    task: Task
    seen: dict[str, Any] = field(default_factory=dict)

    def encode(self, column: pd.Series) -> np.ndarray:
        """Numbers or codes, with NaN where the target is missing."""
        if self.task == "regression":
            return floats(column)
        codes, spellings = to_labels(column)
        for place, spelling in enumerate(spellings):
            if spelling and spelling not in self.seen:
                self._add(spelling, column.iloc[int((codes == place).argmax())])
        known = {spelling: code for code, spelling in enumerate(self.seen)}
        return np.array([known.get(spelling, np.nan) for spelling in spellings], dtype=float)[codes]

    def _add(self, spelling: str, label: Any) -> None:
        if len(self.seen) == MAX_CLASSES:
            raise InputError(
                f'The target "{self.name}" has over {MAX_CLASSES:,} different values, too many to be classes. '
                f"If it is a quantity, pass {keyword('task', 'regression')}; otherwise merge its rare classes."
            )
        label = label.item() if isinstance(label, np.generic) else label
        # A missing value turns a chunk's integers into floats.
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        self.seen[spelling] = label if isinstance(label, int) else spelling

    def classes(self, count: int) -> np.ndarray:
        """The first `count` labels, in the order of their codes. Labels of several types become text."""
        labels = list(self.seen.values())[:count]
        if {type(label) for label in labels} in ({int}, {bool}):
            return np.array(labels)
        return np.array(list(self.seen)[:count], dtype=object)
