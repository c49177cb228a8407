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
    "miscalibrated",
    "drift",
]


@dataclass(frozen=True)
class Finding:
    """`summary` gives the numbers. `rows` are positions in the user's `X`."""

    kind: FindingKind
    summary: str
    columns: Sequence[Any] = field(default_factory=list)
    rows: Sequence[int] = field(default_factory=list, repr=False)
