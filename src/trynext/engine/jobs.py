"""Cuts trials into jobs, the units that a runner hands out."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256

import numpy as np
from numpy.linalg import LinAlgError

from trynext.engine.fitting import describe, fit_plainly, isolated, summarize
from trynext.engine.predicting import ranks_by_class_margins
from trynext.engine.preparing import Preparer, recording, scored_training_rows
from trynext.engine.shortcuts import SHORTCUTS
from trynext.engine.shortcuts.pipeline_parts import PipelineParts
from trynext.engine.shortcuts.shared import grouped
from trynext.engine.shortcuts.trees import grows_quickly
from trynext.engine.trial import Failure, Fit, Trial
from trynext.introspection.cost import fit_seconds, reading_seconds
from trynext.introspection.families import family_of
from trynext.models.columns import Columns
from trynext.pipelines.parts import is_estimator, is_familiar, library_of, parts, signature, split
from trynext.pipelines.routing import fit_arguments
from trynext.problem.metrics.standard import Scorer
from trynext.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class Job:
    """Trials that share work on one fold.

    `shortcut` is a position in `SHORTCUTS`, `seconds` an estimate, and a `familiar` job runs none of the user's code.
    The trials make up `variants` equal runs, with the same final models behind different transformers.
    """

    fold: int
    trials: tuple[Trial, ...]
    shortcut: int | None
    seconds: float
    familiar: bool
    variants: int = 1

    def run(self, preparer: Preparer) -> list[Fit]:
        with isolated():
            return self._run_alike(preparer) if self.variants == 1 else self._run_variants(preparer)

    def _run_variants(self, preparer: Preparer) -> list[Fit]:
        """Variants whose transformers give the same numbers are fitted once."""
        fits: list[Fit] = []
        done: dict[Hashable, list[Fit]] = {}
        size = len(self.trials) // self.variants
        for start in range(0, len(self.trials), size):
            variant = replace(self, trials=self.trials[start : start + size], variants=1)
            content = _content(preparer, variant.trials[0], self.fold)
            if content is None or content not in done:
                done[content] = variant._run_alike(preparer)
            fits += done[content]
        return fits

    def _run_alike(self, preparer: Preparer) -> list[Fit]:
        shared, error = self._try_shortcut(preparer)
        fits = [shared.get(trial) or fit_plainly(preparer, trial, self.fold) for trial in self.trials]
        # If a plain fit fails as well, the fault is that trial's. If none does, it is the shortcut's.
        if error and not any(fit.error for fit in fits):
            return [replace(fit, shortcut_error=error) for fit in fits]
        return fits

    def _try_shortcut(self, preparer: Preparer) -> tuple[dict[Trial, Fit], str | None]:
        """The fits that the shortcut gave, and the exception that it raised, if any."""
        if self.shortcut is None:
            return {}, None
        shortcut = SHORTCUTS[self.shortcut]
        try:
            with recording():
                return shortcut.fit(preparer, self.trials, self.fold), None
        except (MemoryError, LinAlgError):
            # The matrix that the trials share can be too large, or singular, where a plain fit does without it.
            return {}, None
        except (Exception, SystemExit) as error:
            return {}, f"{type(shortcut).__name__} raised {describe(error)}"

    def failed(self, reason: str, failure: Failure) -> list[Fit]:
        return [Fit(error=reason, failure=failure)] * len(self.trials)


def _content(preparer: Preparer, trial: Trial, fold: int) -> Hashable | None:
    """Equal for trials whose final models are given the same rows, number for number. None if that is not known."""
    try:
        prepared = preparer.prepare(trial, fold, PipelineParts.of(trial).steps)
        sides = [prepared.train, prepared.test]
        if trial.train:
            sides.append(
                prepared.as_new(preparer.problem.X, scored_training_rows(preparer.problem, trial, prepared.rows))
            )
    except Exception:
        # A transformer may raise anything. The plain fit meets the same error, and reports it.
        return None
    if not all(type(side) is np.ndarray and side.dtype.kind == "f" for side in sides):
        return None
    digests = ((side.shape, side.dtype, sha256(np.ascontiguousarray(side).data).digest()) for side in sides)
    return summarize(prepared.caught), *digests


def plan(problem: Problem, wanted: Iterable[tuple[Trial, list[int]]]) -> list[Job]:
    """Jobs for these trials and folds, in the order of the trials, so that the first trials finish first."""
    groups: dict[tuple[int | None, Hashable, int], list[Trial]] = {}
    seconds, familiar = {}, {}
    # By estimator and rows, because an ablation has the same estimator in hundreds of trials.
    judged: dict[tuple[int, int], tuple[float, bool]] = {}
    for trial, folds in wanted:
        if not folds:
            continue
        shortcut, key = _shortcut_for(trial, problem)
        estimator, rows = trial.estimator, trial.size(problem, folds[-1])
        if (id(estimator), rows) not in judged:
            known = family_of(estimator) is not None and is_familiar([estimator, getattr(problem.metric, "call", None)])
            judged[id(estimator), rows] = fit_seconds(estimator, problem, rows), known
        seconds[trial], familiar[trial] = judged[id(estimator), rows]
        for fold in folds:
            groups.setdefault((shortcut, key, fold), []).append(trial)
    jobs = []
    for (shortcut, _, fold), trials in groups.items():
        *others, slowest = sorted(seconds[trial] for trial in trials)
        # A single trial that leaves columns out gains too, since the prepared fold can then be reused.
        shortcut = shortcut if others or trials[0].without or grows_quickly(trials[0]) else None
        guess = slowest if shortcut is None else slowest + SHORTCUTS[shortcut].share * sum(others)
        jobs.append(Job(fold, tuple(trials), shortcut, guess, all(familiar[trial] for trial in trials)))
    return _grouped_by_vectorizer(jobs, problem) if problem.text_length else _with_variants_joined(jobs, problem)


def _with_variants_joined(jobs: list[Job], problem: Problem) -> list[Job]:
    """Join the jobs that may repeat each other, so that one process can compare what their transformers give."""

    @cache
    def ending(trial: Trial) -> Hashable:
        steps, final = split(trial.estimator)
        # trynext's other steps exist to change the columns, and a scorer is given the transformers too.
        own = {type(part) for part in parts(steps) if is_estimator(part) and library_of(part) == "trynext"}
        apart = own - {Columns} or trial.keep or trial.without or isinstance(problem.metric, Scorer)
        return trial if apart else signature([final, trial.train])

    def key(job: Job) -> Hashable:
        sizes = {trial.size(problem, job.fold) for trial in job.trials}
        return (job.fold, job.shortcut, *sizes, *map(ending, job.trials)) if job.familiar and len(sizes) == 1 else job

    return [
        replace(
            same[0],
            trials=tuple(trial for job in same for trial in job.trials),
            seconds=sum(job.seconds for job in same),
            variants=len(same),
        )
        for same in grouped(jobs, key)
    ]


def _grouped_by_vectorizer(jobs: list[Job], problem: Problem) -> list[Job]:
    """Order by fold the jobs that spend most of their time in the same vectorizer: the cache may hold only one fold."""
    first: dict[Hashable, int] = {}

    def place(job: Job) -> tuple[int, int]:
        trial = job.trials[0]
        rows, steps = trial.size(problem, job.fold), [step for _, step in split(trial.estimator)[0]]
        reads = 2 * reading_seconds(trial.estimator, problem, rows) > fit_seconds(trial.estimator, problem, rows)
        shared = (signature(steps[0]), trial.rows, trial.without) if steps and reads else trial
        return first.setdefault(shared, len(first)), job.fold

    return sorted(jobs, key=place)


def _shortcut_for(trial: Trial, problem: Problem) -> tuple[int | None, Hashable]:
    """The trial's shortcut and its key. None applies if a fitted estimator is needed or `fit` takes arguments."""
    needs_estimator = (
        trial.keep or isinstance(problem.metric, Scorer) or ranks_by_class_margins(trial.estimator, problem)
    )
    if not (needs_estimator or _takes_params(trial, problem)):
        for index, shortcut in enumerate(SHORTCUTS):
            if (key := shortcut.key(trial, problem)) is not None:
                return index, key
    return None, trial


def _takes_params(trial: Trial, problem: Problem) -> bool:
    return any(problem.params.values()) and bool(fit_arguments(trial.estimator, params=problem.params))
