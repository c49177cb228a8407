"""What a remedy may read: the start model, the columns that reach it, and the results of earlier rounds."""

from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from trynext.advice.search.remedy import Attempt, Remedy, Untried, best_of_each_topic
from trynext.analyses.errors.out_of_fold import OutOfFold
from trynext.analyses.timeline import Timeline
from trynext.engine.preparing import Prepared
from trynext.engine.sampling import left_out, transform_sample
from trynext.engine.trial import Outcome
from trynext.introspection.families import Family, family_of
from trynext.pipelines.parts import Estimator, Steps, core, layers, signature, split
from trynext.problem.problem import Problem

Found = TypeVar("Found")


@dataclass(frozen=True)
class MatrixSummary:
    """Describes the matrix that a model receives, from a sample of its rows.

    `spreads` (each column's standard deviation), `variance` (that of all cells, from which an SVM derives its default
    `gamma`) and `row_sums` are None unless it is `dense_numeric`. `counts` means sparse and never negative, as naive
    Bayes needs.
    """

    width: int
    sparse: bool = False
    spreads: np.ndarray | None = None
    counts: bool = False
    variance: float | None = None
    row_sums: np.ndarray | None = None

    @property
    def dense_numeric(self) -> bool:
        """Whether it is dense, holds only numbers, and has no missing values."""
        return self.spreads is not None

    def holds_the_same_as(self, other: "MatrixSummary") -> bool:
        """Whether both have the same columns, in any order."""
        if self.row_sums is None or other.row_sums is None or self.width != other.width:
            return False
        return self.row_sums.shape == other.row_sums.shape and np.allclose(self.row_sums, other.row_sums, atol=1e-4)

    @classmethod
    def of(cls, rows: Any) -> "MatrixSummary | None":
        """None unless the rows have two dimensions."""
        if len(getattr(rows, "shape", ())) != 2:
            return None
        if sparse.issparse(rows):
            return cls(rows.shape[1], sparse=True, counts=not (rows.tocsr().data < 0).any())
        values = np.asarray(rows)
        numeric = values.dtype.kind in "biuf" or all(
            getattr(dtype, "kind", "O") in "biuf" for dtype in getattr(rows, "dtypes", [None])
        )
        try:
            spreads = values.astype(float).std(axis=0) if numeric else None
        except TypeError:  # pd.NA has no float value.
            spreads = None
        if spreads is None or not np.isfinite(spreads).all():
            return cls(values.shape[1])
        values = values.astype(float)
        return cls(values.shape[1], spreads=spreads, variance=float(values.var()), row_sums=values.sum(axis=1))


@dataclass(frozen=True)
class Samples:
    """Runs transformers on a sample of the rows, to see which remedies suit their output. It keeps any `failures`."""

    failures: dict[Hashable, Untried] = field(default_factory=dict)
    _summaries: dict[Hashable, MatrixSummary | None] = field(default_factory=dict)
    _unused: dict[Hashable, tuple[Any, ...]] = field(default_factory=dict)

    def after(self, problem: Problem, steps: Steps) -> Prepared | None:
        return self.found_by(transform_sample, problem, steps)

    def found_by(
        self, look: Callable[[Problem, list[Estimator]], Found], problem: Problem, steps: Steps
    ) -> Found | None:
        transformers = [step for _, step in steps]
        try:
            return look(problem, transformers)
        except Exception as error:  # The user's transformers can raise anything, as in any trial.
            title = f"Remedies that need {' and '.join(type(each).__name__ for each in transformers) or 'a sample'}"
            self.failures[signature(transformers)] = Untried(title, f"{type(error).__name__}: {error}")
            return None

    def summary_after(self, problem: Problem, steps: Steps) -> MatrixSummary | None:
        if (key := signature([step for _, step in steps])) not in self._summaries:
            prepared = self.after(problem, steps)
            self._summaries[key] = MatrixSummary.of(prepared.train) if prepared else None
        return self._summaries[key]

    def unused_by(self, problem: Problem, steps: Steps) -> tuple[Any, ...]:
        if (key := signature([step for _, step in steps])) not in self._unused:
            self._unused[key] = tuple(self.found_by(left_out, problem, steps) or ())
        return self._unused[key]


@dataclass(frozen=True)
class SearchView:
    """The read-only part of a search.

    `start` is the outcome of the model to improve, and `baseline` that of a model that ignores the columns.
    `screened` has every remedy that was tried on a few folds, and `confirmed` those that then ran on all rows, and on
    as many folds as settled the answer. `no_effect` has the remedies that changed no prediction.
    """

    start: Outcome
    baseline: Outcome
    candidates: Mapping[str, Any] = field(default_factory=dict)
    id_columns: tuple[Any, ...] = ()
    timeline: Timeline | None = None
    screened: Mapping[Remedy, Attempt] = field(default_factory=dict)
    confirmed: Mapping[Remedy, Attempt] = field(default_factory=dict)
    no_effect: Set[Remedy] = field(default_factory=set)
    _samples: Samples = field(default_factory=Samples)

    @property
    def problem(self) -> Problem:
        return self.start.problem

    @property
    def model(self) -> Estimator:
        return self.start.trial.estimator

    @property
    def classify(self) -> bool:
        return self.problem.task == "classification"

    @cached_property
    def family(self) -> Family | None:
        return family_of(self.model)

    @property
    def family_name(self) -> str:
        return self.family.name if self.family else "unknown"

    @cached_property
    def out_of_fold(self) -> OutOfFold | None:
        """The start model's out-of-fold predictions."""
        return OutOfFold.of(self.start)

    @cached_property
    def transformers(self) -> Steps:
        """The model's own transformers, in order, without any samplers."""
        pipelines = [layer for _, layer in layers(self.model) if isinstance(layer, Pipeline)]
        steps = [step for pipeline in pipelines for step in pipeline.steps[:-1]]
        return [
            (name, step) for name, step in split(Pipeline([*steps, ("model", None)]))[0] if hasattr(step, "transform")
        ]

    @cached_property
    def matrix(self) -> MatrixSummary | None:
        """What reaches the start model after its own transformers."""
        return self.matrix_after(self.transformers)

    @cached_property
    def unused(self) -> tuple[Any, ...]:
        """The columns that the model's own transformers drop."""
        return self._samples.unused_by(self.problem, self.transformers)

    def matrix_after(self, steps: Steps) -> MatrixSummary | None:
        return self._samples.summary_after(self.problem, steps)

    def sample_after(self, transformer: Estimator) -> Prepared | None:
        """Some rows after this transformer. If it fails, the result is None and the failure is reported."""
        return self._samples.after(self.problem, [("", transformer)])

    @cached_property
    def error(self) -> float:
        """The start model's distance from a perfect score, or where that is unknown, the size of its score."""
        return self.start.shortfall

    @property
    def lead(self) -> float:
        """How far the start model is ahead of the baseline."""
        return self.start.score - self.baseline.score if self.baseline.ok else 0.0

    @property
    def baseline_error(self) -> float:
        return self.error + self.lead

    @property
    def train_gap(self) -> float:
        """How much better the start model scores on its training rows than on new ones."""
        return float(self.start.train_scores.mean()) - self.start.score

    def keeps_model(self, remedy: Remedy) -> bool:
        return type(core(remedy.estimator)) is type(core(self.model))

    def leaders(self, wanted: Callable[[Remedy], bool] = lambda _: True) -> list[Attempt]:
        """The best screening result of each topic, best first. A remedy that changed nothing is left out."""
        effective = (attempt for remedy, attempt in self.screened.items() if remedy not in self.no_effect)
        return best_of_each_topic(attempt for attempt in effective if attempt.outcome.ok and wanted(attempt.remedy))

    def base_remedy(self, *kinds: str) -> Remedy:
        """What to build on: the best remedy of these kinds that keeps the model and helped, or else no change."""
        leaders = self.leaders(
            lambda remedy: remedy.kind in kinds and self.keeps_model(remedy) and not (remedy.yours or remedy.rival)
        )
        if leaders and leaders[0].gain.value > leaders[0].gain.error / 2:
            return leaders[0].remedy
        return Remedy("change_model", "", self.model, "")
