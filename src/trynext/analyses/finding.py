"""Something that an analysis found, with its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

FindingKind: TypeAlias = Literal[
    "leak",
    "duplicates",
    "group_leak",
    "time_leak",
    "data_mismatch",
    "dev_overfit",
    "no_signal",
    "not_converged",
    "high_variance",
    "high_bias",
    "wrong_objective",
    "label_noise",
    "inconclusive",
    "unscaled",
    "id_column",
    "skewed_classes",
    "outliers",
    "weak_slice",
    "weak_segment",
    "no_answer",
    "miscalibrated",
    "biased_total",
    "drift",
]


@dataclass(frozen=True)
class Finding:
    """Something that an analysis found, with its evidence.

    Attributes
    ----------
    kind : str
        A stable code, such as "leak" or "weak_slice".
    summary : str
        What was found, in words and figures.
    columns : list
        The columns that it concerns.
    rows : list of int
        The rows that it concerns, as positions in `X`.
    """

    kind: FindingKind
    summary: str
    columns: Sequence[Any] = field(default_factory=list)
    rows: Sequence[int] = field(default_factory=list, repr=False)
