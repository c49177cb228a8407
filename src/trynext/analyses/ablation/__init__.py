"""Measures what each column or step of a model is worth, by leaving it out."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from numpy.typing import ArrayLike

from trynext.analyses.ablation.covers import Leave
from trynext.analyses.ablation.parts import Part, Parts, parts_of, trial_without
from trynext.analyses.ablation.result import Ablation
from trynext.analyses.audit import refuse_if_seen
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.engine.record import record
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Outcome
from trynext.pipelines.parts import Estimator
from trynext.problem.options import Options
from trynext.problem.problem import Problem

__all__ = ["Ablation", "ablate"]


@with_shared_parameters
def ablate(
    model: Model,
    X: Features,
    y: ArrayLike,
    parts: Parts = None,
    *,
    cumulative: bool = False,
    **options: Unpack[Options],
) -> Ablation:
    """Refit the model without each part, and measure how far its score falls.

    Parameters
    ----------
    parts : dict, list or "steps", optional
        A dict maps a name to a list of columns or to a step of the pipeline. A list holds columns and steps.
        "steps" means every step. By default each column is a part.
    cumulative : bool, default False
        Keep each part out once it has gone, in the order given.

    Returns
    -------
    Ablation
        Each part's loss with its 90% interval, and the parts that cover for each other.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> trynext.ablate("linear", X, y, ["age", "bmi"], n_jobs=1).table["part"].tolist()
    ['bmi', 'age']
    """
    estimator, problem = set_up(model, X, y, **options)
    chosen = parts_of(model, estimator, problem, parts)
    leave = partial(_leave, estimator, problem)
    with session(problem):
        whole, outcomes = _in_turn(chosen, leave) if cumulative else _one_at_a_time(chosen, leave)
        refuse_if_seen(whole)
        record("ablate", whole)
        return Ablation(whole, outcomes, cumulative, leave)


def _leave(
    estimator: Estimator, problem: Problem, sets: Sequence[Sequence[Part]], folds: tuple[int, ...] | None = None
) -> list[Outcome]:
    return list(run(problem, [trial_without(estimator, each, folds) for each in sets], "Leaving parts out").values())


def _one_at_a_time(parts: Sequence[Part], leave: Leave) -> tuple[Outcome, dict[Part, Outcome]]:
    whole, *reduced = leave([[], *([part] for part in parts)])
    return required(whole), dict(zip(parts, reduced, strict=True))


def _in_turn(parts: Sequence[Part], leave: Leave) -> tuple[Outcome, dict[Part, Outcome]]:
    """A part that the model cannot run without is put back, so that the later ones are still measured."""
    failed: dict[Part, Outcome] = {}
    while True:
        going = [part for part in parts if part not in failed]
        whole, *reduced = leave([going[:count] for count in range(len(going) + 1)])
        required(whole)
        outcomes = dict(zip(going, reduced, strict=True))
        first = next((part for part in going if not outcomes[part].ok), None)
        if first is None:
            return whole, outcomes | failed
        failed[first] = outcomes[first]
