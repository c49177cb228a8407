"""What remedies know: the start model, what reaches it, and how earlier remedies fared."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from trynext.advice.search.remedy import BLEND, Attempt, Remedy
from trynext.analyses.errors.predictions import OutOfFold
from trynext.analyses.timeline import Timeline
from trynext.engine.sampling import transform_sample
from trynext.engine.trial import Outcome
from trynext.introspection.families import Family, family_of
from trynext.pipelines.parts import Estimator, Steps, core, layers, signature, split
from trynext.problem.problem import Problem


@dataclass(frozen=True)
class Matrix:
    """What a model is given, judged from a sample. `spreads` is None unless it is dense numbers with no gaps.

    `counts` says that it is sparse with nothing negative, as naive Bayes needs. `variance` is that of all its
    cells together, from which an SVM derives its default `gamma`.
    """

    width: int
    sparse: bool
    spreads: np.ndarray | None
    counts: bool = False
    variance: float | None = None

    @property
    def plain(self) -> bool:
        return self.spreads is not None

    @classmethod
    def after(cls, steps: Steps, problem: Problem) -> "Matrix | None":
        prepared = transform_sample(problem, [step for _, step in steps])
        if prepared is None or len(getattr(prepared.train, "shape", ())) != 2:
            return None
        if sparse.issparse(prepared.train):
            return cls(prepared.train.shape[1], True, None, not (prepared.train.tocsr().data < 0).any())
        values = np.asarray(prepared.train)
        numeric = values.dtype.kind in "biuf" or all(
            getattr(dtype, "kind", "O") in "biuf" for dtype in getattr(prepared.train, "dtypes", [None])
        )
        try:
            spreads = values.astype(float).std(axis=0) if numeric else None
        except TypeError:
            spreads = None
        if spreads is None or not np.isfinite(spreads).all():
            return cls(values.shape[1], False, None)
        return cls(values.shape[1], False, spreads, variance=float(values.astype(float).var()))


@dataclass
class Search:
    """`heats` has every remedy tried, on a few folds; `finals` the leaders among them, on all folds and rows.
    `semifinals` has those that ran on a heat's folds with all rows. `no_effect` has those that changed no prediction,
    and `rivals_cut` says that the time ran out before most rivals were proposed.

    It is `climbing` if another search may start from its best step.
    `earlier` has the models that searches before this one confirmed, each with its name in a blend.
    """

    start: Outcome
    baseline: Outcome
    candidates: Mapping[str, Any] = field(default_factory=dict)
    id_columns: tuple[Any, ...] = ()
    timeline: Timeline | None = None
    budget: float | None = None
    climbing: bool = False
    heats: dict[Remedy, Attempt] = field(default_factory=dict)
    finals: dict[Remedy, Attempt] = field(default_factory=dict)
    semifinals: dict[Remedy, Attempt] = field(default_factory=dict)
    too_slow: list[Remedy] = field(default_factory=list)
    no_effect: set[Remedy] = field(default_factory=set)
    rivals_cut: bool = False
    earlier: Mapping[Outcome, str] = field(default_factory=dict)
    _matrices: dict[Hashable, Matrix | None] = field(default_factory=dict)

    def confirmed(self) -> dict[Outcome, str]:
        """Every model with a score on all folds, apart from blends and the start model, by its name in a blend."""
        named = {each.outcome: each.remedy.name for each in self.finals.values() if each.remedy.topic != BLEND}
        return {outcome: name for outcome, name in {**self.earlier, **named}.items() if outcome.ok}

    def continued_from(self, start: Outcome) -> "Search":
        """A fresh search, from a step that this one found."""
        earlier = self.confirmed() if self.earlier else self.confirmed() | {self.start: "the first model"}
        taken = {each.remedy.title for each in self.finals.values() if each.outcome is start and each.remedy.yours}
        candidates = {name: each for name, each in self.candidates.items() if str(name) not in taken}
        timeline = self.timeline and replace(self.timeline, model=start)
        fresh = replace(self, heats={}, semifinals={}, finals={}, too_slow=[], no_effect=set(), rivals_cut=False)
        return replace(fresh, start=start, candidates=candidates, timeline=timeline, earlier=earlier)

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

    @cached_property
    def tested(self) -> OutOfFold | None:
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
    def matrix(self) -> Matrix | None:
        """What reaches the start model after its own transformers."""
        return self.matrix_after(self.transformers)

    def matrix_after(self, steps: Steps) -> Matrix | None:
        if (key := signature([step for _, step in steps])) not in self._matrices:
            self._matrices[key] = Matrix.after(steps, self.problem)
        return self._matrices[key]

    @cached_property
    def error(self) -> float:
        """The start model's distance from a perfect score, or where that is unknown, the size of its score."""
        return self.start.shortfall

    @property
    def lead(self) -> float:
        """How far the start model is ahead of the trivial baseline."""
        return self.start.score - self.baseline.score if self.baseline.ok else 0.0

    def keeps_model(self, remedy: Remedy) -> bool:
        return type(core(remedy.estimator)) is type(core(self.model))

    def leaders(self, wanted: Callable[[Remedy], bool] = lambda _: True) -> list[Attempt]:
        """The best heat of each topic, best first. A remedy that changed nothing is left out."""
        effective = (attempt for remedy, attempt in self.heats.items() if remedy not in self.no_effect)
        scored = [attempt for attempt in effective if attempt.outcome.ok and wanted(attempt.remedy)]
        by_topic: dict[str, Attempt] = {}
        for attempt in sorted(scored, key=lambda attempt: -attempt.gain.value):
            by_topic.setdefault(attempt.remedy.topic, attempt)
        return list(by_topic.values())

    def footing(self, *kinds: str) -> Remedy:
        """What to build on: the best remedy of these kinds that keeps the model and helped, or else no change."""
        leaders = self.leaders(
            lambda remedy: remedy.kind in kinds and self.keeps_model(remedy) and not (remedy.yours or remedy.rival)
        )
        if leaders and leaders[0].gain.value > leaders[0].gain.error / 2:
            return leaders[0].remedy
        return Remedy("change_model", "", self.model, "")
