"""The rows that a review is drawn from, in strata: the model's mistakes, and the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd

from trynext.analyses.errors.result import ErrorAnalysis
from trynext.errors import InputError
from trynext.problem.metrics.scoring import metric_for
from trynext.problem.predicted_rows import PredictedRows

# No prediction of a quantity is exactly right, so this share of the rows, those with the largest errors, are mistakes.
WORST_SHARE = 0.1


class HasErrors(Protocol):
    """A diagnosis or an evaluation."""

    @property
    def errors(self) -> ErrorAnalysis: ...


@dataclass(frozen=True, eq=False)
class Strata:
    """Each array has a value for each row of `predicted`."""

    predicted: PredictedRows
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: ErrorAnalysis | HasErrors) -> Self:
        errors = result if isinstance(result, ErrorAnalysis) else getattr(result, "errors", None)
        if not isinstance(errors, ErrorAnalysis):
            raise InputError(
                f"A review needs the result of diagnose, error_analysis or evaluate, not {type(result).__name__}. "
                "Call one of them first."
            )
        if (predicted := errors.predicted) is None:
            raise InputError("This result holds no predictions, so it has no mistakes. Use a model that predicts.")
        if predicted.metric.needs != "estimator" and (score := errors.score):
            pooled, reported = (predicted.metric.text(each) for each in (predicted.measurement.value, score.value))
            note = f"Scores here are of all rows together: {pooled}, where the mean over the folds is {reported}."
            return cls(predicted, (note,) * (pooled != reported))
        metric = metric_for("accuracy" if errors.task == "classification" else "mae", predicted.data.target)
        predicted = replace(predicted, data=replace(predicted.data, metric=metric))
        note = f"Your score cannot be worked out from predictions alone, so {metric.plain_label} stands in for it."
        return cls(predicted, (note,))

    @property
    def score(self) -> float:
        return self.predicted.measurement.value

    @property
    def classes(self) -> np.ndarray | None:
        """None for a quantity."""
        return self.predicted.data.target.classes if self.predicted.data.task == "classification" else None

    @cached_property
    def wrong(self) -> np.ndarray:
        if self.classes is not None:
            return self.predicted.truth != self.predicted.prediction.values
        errors = self.predicted.errors
        wrong = np.zeros(len(errors), dtype=bool)
        wrong[np.argsort(-errors, kind="stable")[: int(np.ceil(WORST_SHARE * len(errors)))]] = True
        return wrong & (errors > 0)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's stratum, which is 0 for the mistakes.

        Of two classes, each one's right rows are a stratum. Scores such as F1 hang on the rarer class, of which a
        plain sample might hold one row or none.
        """
        two_classes = self.classes is not None and len(self.classes) == 2
        return np.where(self.wrong, 0, 1 + self.predicted.truth if two_classes else 1)

    def exposure(self, at: np.ndarray) -> np.ndarray | float:
        """Scores are per unit of exposure, but a reviewer reads and corrects totals."""
        exposure = self.predicted.data.exposure
        return 1.0 if exposure is None else exposure[self.predicted.rows[at]]

    def labels(self, values: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The targets or predictions of the rows `at`, as the user's data has them."""
        return values * self.exposure(at) if self.classes is None else self.classes[values]

    def draw(self, n: int, right: float, seed: int) -> np.ndarray:
        """A random sample of each stratum, shuffled, so that the first rows alone are a random sample too."""
        random = np.random.default_rng(seed)
        mistakes, others = (random.permutation(np.flatnonzero(self.wrong == each)) for each in (True, False))
        # Taken in this order, the right rows come from each stratum in proportion to the square root of its size.
        codes = self.codes[others]
        turns = pd.Series(codes).groupby(codes).cumcount().to_numpy() / np.sqrt(np.bincount(codes)[codes])
        others = others[np.argsort(turns, kind="stable")]
        wanted = min(len(others), int(np.ceil(round(n * right, 6))))
        mistakes = mistakes[: n - wanted]
        return random.permutation(np.concatenate([mistakes, others[: n - len(mistakes) if right else 0]]))
