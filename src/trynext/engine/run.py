"""The engine's interface: hand it trials, get outcomes."""

import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from trynext.display.progress import progress
from trynext.engine.jobs import Job, plan
from trynext.engine.local import OUT_OF_TIME, Deliver, LocalRunner
from trynext.engine.trial import Fit, Outcome, Trial
from trynext.errors import InputError
from trynext.problem.problem import Problem

# The user's own code is taken to hang once it runs this many times longer than any fit that has finished.
PATIENCE = 100
MIN_PATIENCE_SECONDS = 60.0
# With no finished fit to go by, only a very long wait is evidence.
FIRST_PATIENCE_SECONDS = 3_600.0


class Runner(Protocol):
    def run(
        self, problem: Problem, jobs: Sequence[Job], deliver: Deliver, deadline: float | None, patience: float | None
    ) -> None: ...

    def close(self) -> None: ...


@dataclass
class Session:
    """Runs that share workers, finished fits and a deadline, on the clock of `time.monotonic`."""

    runner: Runner
    deadline: float | None = None
    out_of_time: bool = False
    longest_fit: float | None = None
    fits: dict[tuple[int, Hashable, int], Fit] = field(default_factory=dict)

    @property
    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else self.deadline - time.monotonic()


_current: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def session(problem: Problem, seconds: float | None = None) -> Iterator[Session]:
    """Open a session, or join the open one. With `seconds`, trials that are unfinished by then are skipped."""
    outer = _current.get()
    current = outer or Session(LocalRunner(problem.compute.n_jobs))
    token, deadline = _current.set(current), current.deadline
    if seconds is not None:
        current.deadline = time.monotonic() + min(seconds, current.seconds_left)
    try:
        yield current
    finally:
        current.deadline = deadline
        _current.reset(token)
        if outer is None:
            current.runner.close()


def run(problem: Problem, trials: Sequence[Trial], title: str = "Fitting") -> dict[Trial, Outcome]:
    """Run the trials, earlier ones first. A fit that the session has already made is not made again."""
    with session(problem) as current:
        skipped: dict[tuple[int, Hashable, int], Fit] = {}
        missing: dict[Hashable, tuple[Trial, dict[int, None]]] = {}
        for trial in trials:
            folds = (
                fold for fold in trial.fold_numbers(problem) if (problem.token, trial.key, fold) not in current.fits
            )
            missing.setdefault(trial.key, (trial, {}))[1].update(dict.fromkeys(folds))
        jobs = plan(problem, [(trial, list(folds)) for trial, folds in missing.values()])
        if jobs:
            _run_jobs(current, problem, jobs, title, skipped)
        return {
            trial: Outcome(
                problem,
                trial,
                {
                    fold: current.fits.get(key := (problem.token, trial.key, fold)) or skipped[key]
                    for fold in trial.fold_numbers(problem)
                },
            )
            for trial in trials
        }


def _run_jobs(
    current: Session, problem: Problem, jobs: list[Job], title: str, skipped: dict[tuple[int, Hashable, int], Fit]
) -> None:
    with progress(title, len(jobs)) as advance:

        def deliver(job: Job, fits: list[Fit]) -> None:
            for trial, fit in zip(job.trials, fits, strict=True):
                (skipped if fit.skipped else current.fits)[problem.token, trial.key, job.fold] = fit
                current.out_of_time |= fit.skipped
                if not fit.error:
                    current.longest_fit = max(current.longest_fit or 0, fit.fit_seconds + fit.predict_seconds)
            advance()

        if current.seconds_left <= 0:
            for job in jobs:
                deliver(job, job.failed(OUT_OF_TIME, skipped=True))
            return
        longest = current.longest_fit
        patience = FIRST_PATIENCE_SECONDS if longest is None else max(MIN_PATIENCE_SECONDS, PATIENCE * longest)
        current.runner.run(problem, jobs, deliver, current.deadline, patience)


def required(outcome: Outcome) -> Outcome:
    """The outcome of the user's own model, without which there is nothing to report."""
    if outcome.skipped:
        raise InputError("The time budget ran out before the model had been scored once. Give a larger --budget.")
    if outcome.error:
        needs_columns = any(
            sign in outcome.error for sign in ("convert string", "contains NaN", "dtypes", "float()", "DType")
        )
        way_out = (
            "It cannot read these columns as they are: use make_pipeline(trynext.Columns(), your_model), or a named model."
            if needs_columns
            else "Check that it fits and predicts on its own, or start from a named model such as linear."
        )
        raise InputError(f"The model failed: {outcome.error.rstrip('.')}. {way_out}")
    return outcome
