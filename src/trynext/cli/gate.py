"""A gate for CI: flags that make a command end with exit code 1 when a score is too low."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

from trynext.display.words import number
from trynext.errors import InputError

if TYPE_CHECKING:
    from trynext.analyses.runs.comparison import Comparison
    from trynext.analyses.runs.versions import VersionComparison
    from trynext.problem.stats.estimate import Estimate

# A score that lands on the limit meets it, though in binary 0.9 - 0.85 is a little over 0.05.
_ROUNDING = 1e-9


class GateFailed(Exception):
    """The work is done and printed, and a gate is not met."""


@Parameter(name="*", group=Group("Gates for CI", sort_key=70))
@dataclass(frozen=True, kw_only=True)
class Gate:
    max_drop: float | None = None
    """Exit with 1 if the score is worse than the earlier one by more than this, or cannot be compared with it."""
    at_least: float | None = None
    """Exit with 1 if the score is below this. For a loss, such as MAE, it is the most that is allowed."""

    def check(self, paired: bool = True) -> None:
        """Refuse a gate that could never be judged. Call this before long work."""
        if self.max_drop is not None and not 0 <= self.max_drop < math.inf:
            raise InputError(f"--max-drop is the size of a fall, 0 or more, such as 0.01. It is {self.max_drop:g}.")
        if self.max_drop is not None and not paired:
            raise InputError("--max-drop needs an earlier version. Give its predictions with --against.")
        if self.at_least is not None and not math.isfinite(self.at_least):
            raise InputError("--at-least must be a number, such as 0.9.")

    def enforce(
        self, score: "Estimate", best: float | None, comparison: "Comparison | VersionComparison | None" = None
    ) -> None:
        """The gates judge the measured values, not their intervals. `best` is the score of a perfect model."""
        if self.max_drop is None and self.at_least is None:
            return
        failures = []
        if comparison is not None and comparison.difference is None:
            failures.append(f"Not comparable. {' '.join(comparison.reasons)}")
        elif comparison is not None and comparison.difference is not None and self.max_drop is not None:
            fall = -comparison.difference.value
            if not fall <= self.max_drop * (1 + _ROUNDING):
                failures.append(f"The score got worse by {number(fall)}, and --max-drop is {self.max_drop:g}.")
        if self.at_least is not None:
            least = -abs(self.at_least) if best == 0 else self.at_least
            if not score.value >= least - _ROUNDING * abs(least):
                found = f"loss is {-score.value:.6g}" if best == 0 else f"score is {score.value:.6g}"
                failures.append(f"The {found}, and --at-least is {self.at_least:g}.")
        if failures:
            raise GateFailed(" ".join(["The gate failed.", *failures]))
