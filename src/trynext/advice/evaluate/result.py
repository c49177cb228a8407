"""The result of `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trynext.advice.evaluate.inputs import Inputs
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.display.blocks import Page
from trynext.display.result import Result
from trynext.problem.stats.estimate import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How good a model's predictions are, why they are wrong, and what to try next."""

    inputs: Inputs
    steps: Sequence[Any] = ()
    ruled_out: Sequence[Any] = ()
    mismatch: Any = None

    exported = ("score", "steps", "ruled_out", "mismatch")

    @cached_property
    def errors(self) -> ErrorAnalysis:
        return ErrorAnalysis(self.inputs.rows)

    @property
    def score(self) -> Estimate | None:
        return self.inputs.rows.score

    def page(self) -> Page:
        return self.errors.page()
