"""The public call. It imports little, so that workers can start while this process loads its own libraries."""

import gc
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack

from trynext.docstrings import with_shared_parameters
from trynext.engine.backends import workers
from trynext.problem.options import Options

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from trynext.advice.diagnose.result import Diagnosis
    from trynext.advice.remedies.pretrained import Embed
    from trynext.advice.steps import Writer
    from trynext.data.frames import Features
    from trynext.engine.setup import Model


@with_shared_parameters
def diagnose(
    model: "Model",
    X: "Features",
    y: "ArrayLike",
    goal: float | None = None,
    budget: float | None = None,
    test: Any = None,
    keep: Sequence[Any] = (),
    candidates: Mapping[str, Any] | None = None,
    *,
    by: Any = (),
    augment: Any = None,
    embed: "Embed" = None,
    keep_model: bool = False,
    max_latency: float | None = None,
    write: "Writer | None" = None,
    **options: Unpack[Options],
) -> "Diagnosis":
    """Find the main cause of a model's error, and measure the remedies for it.

    Parameters
    ----------
    goal : float, optional
        The score that you need. The result says which step reaches it, or what it would take.
    budget : float, optional
        The most seconds to take. The most useful trials run first.
    test : tuple or frame, optional
        `(X, y)` or `(X, y, weights)` to score the model and each step on, or `X` alone for the drift check. It chooses
        nothing, but a step that clearly loses on it cannot lead.

    Returns
    -------
    Diagnosis
        The verdict, the steps that help with their gains and code, and the evidence.

    Raises
    ------
    KeyboardInterrupt
        After Ctrl-C. Once the model has a score, the error's `result` is a diagnosis from what was known by then.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> X = np.random.default_rng(0).normal(size=(60, 1))
    >>> diagnosis = trynext.diagnose("linear", X, X[:, 0] ** 2, cv=3, n_jobs=1)
    >>> diagnosis.verdict
    'high_bias'
    """
    # A value of another type is refused later, with a message.
    if options.get("client") is None and isinstance(n_jobs := options.get("n_jobs"), int | None):
        workers.warm_for(n_jobs, drawing=options.get("fit_timeout") is None)
    advice = {"augment": augment, "embed": embed, "keep_model": keep_model, "max_latency": max_latency, "write": write}
    return load_libraries()(model, X, y, goal, budget, test, keep, candidates, by, options, **advice)


@cache
def load_libraries() -> Callable[..., "Diagnosis"]:
    """Import all that a diagnosis needs, and return the function that runs one."""
    # The libraries' many objects live to the end. Searching them for garbage would take a tenth of a second.
    collecting = gc.isenabled()
    gc.disable()
    try:
        from trynext.advice.diagnose.run import run_diagnosis
    finally:
        if collecting:
            gc.enable()
    if not gc.get_freeze_count():
        # This moves every object to the oldest generation, which is seldom searched.
        gc.freeze()
        gc.unfreeze()
    return run_diagnosis
