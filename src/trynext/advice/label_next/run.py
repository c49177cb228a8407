"""`label_next`: replays both ways of choosing rows, and picks a batch from the pool by the better one."""

from numbers import Integral
from typing import Any, Unpack

import numpy as np

from trynext.advice.label_next.forecast import forecast, power_law
from trynext.advice.label_next.pool import Pool
from trynext.advice.label_next.replay import Replay
from trynext.advice.label_next.result import LabelBatch, by_model
from trynext.advice.label_next.sampling import batch, committees, least_sure_first
from trynext.analyses.audit import refuse_if_seen
from trynext.data.frames import Features
from trynext.display.words import count
from trynext.docstrings import with_shared_parameters
from trynext.engine.record import record
from trynext.engine.run import required, run, session
from trynext.engine.setup import Model, set_up
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.forecasting import forecasters
from trynext.problem.folds import Fold
from trynext.problem.options import Options

# The learning curve's sizes, as shares of a fold's training rows, and the most of them that are also scored.
SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)
SCORED_TRAINING_ROWS = 2_000
# The lead over random rows that the replay must show, in standard errors. A replay on few rows is noisy, so this
# depends on how the strategy does on most tables. Margin usually helps a score of the predicted classes, and barely
# one of their ranking or probabilities. For a number, disagreement is on average no better than random.
LEAD_NEEDED = {"values": -1.0, "ranking": -0.5, "estimator": -0.5, "probabilities": 0.0}
LEAD_NEEDED_FOR_A_NUMBER = 1.0


@with_shared_parameters
def label_next(
    model: Model, X: Features, y: Any, pool: Features = None, n: int = 100, **options: Unpack[Options]
) -> LabelBatch:
    """Choose the rows to label next, and forecast what they will gain.

    Choosing the rows that the model is least sure of usually beats choosing at random, and sometimes loses. So both
    are replayed on the labelled rows first.

    Parameters
    ----------
    y : array-like
        The target of each row: a class or a number. Rows with none are the default pool.
    pool : frame, array, sparse matrix or list of texts, optional
        Unlabelled rows with the columns of `X`. By default, the rows of `X` that have no target.
    n : int, default 100
        How many rows to choose.

    Returns
    -------
    LabelBatch
        `rows` are positions in `pool`, or in `X` if there is none. `strategy` is "margin", "disagreement" (for a
        number) or "random". `gain` is the forecast gain in score, with its 90% interval.

    Examples
    --------
    >>> import trynext
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> batch = trynext.label_next("linear", X[:200], y[:200], X[200:], n=20, cv=3, n_jobs=1)
    >>> X[200:][batch.rows].shape
    (20, 30)
    """
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 1:
        raise InputError(f"The number of rows to label must be a whole number above 0, not {n!r}. Set {keyword('n')}.")
    estimator, problem = set_up(model, X, y, **options)
    if any(True for _ in forecasters(estimator)):
        raise InputError(
            "A forecaster learns from unbroken history, so there are no single rows to choose. To see what more "
            "history would gain, use its learning curve."
        )
    unlabelled = Pool.of(problem, X, y, pool, n)
    available, rng = len(unlabelled.positions), np.random.default_rng(problem.seed)
    # Rows with no target are not set aside if they are the pool.
    notes = [note for note in problem.notes if pool is not None or not note.endswith("having no target.")]
    notes += unlabelled.notes
    size, replay = min(int(n), available), None
    with session(problem):
        trials = [Trial(estimator, rows=share, train=SCORED_TRAINING_ROWS) for share in SHARES]
        curve = list(run(problem, trials, "Learning curve").values())
        refuse_if_seen(start := required(curve[-1]))
        law = power_law(curve)
        if size == available:
            notes.append(f"The pool has only {count(available, 'row')}, so there is nothing to choose: label all.")
        else:
            try:
                replay = Replay.of(problem, estimator)
            except InputError as error:
                notes.append(f"The rows are random, since nothing could be replayed on half of the labels. {error}")
        needed = LEAD_NEEDED_FOR_A_NUMBER if problem.task == "regression" else LEAD_NEEDED[problem.metric.needs]
        wins = replay is not None and replay.lead.value >= needed * replay.lead.error
        if wins:
            # The engine scores every fit. These scores are not used, so any test rows will do.
            (committee,) = committees(problem, estimator, [Fold(np.arange(problem.rows), problem.folds[-1].test)])
            rows, at_random = batch(least_sure_first(problem, committee, unlabelled.X), size, rng)
        else:
            rows, at_random = rng.choice(available, size, replace=False), np.ones(size, dtype=bool)
    record("label-next", start)
    notes += [f"The forecast is rough. It rests on a learning curve, and {law.caveat}."] if law.caveat else []
    if replay and not (replay.lead.value or replay.lead.error):
        notes.append("The score did not depend on which rows were added, so the replay and the forecast say little.")
    return LabelBatch(
        rows=unlabelled.positions[rows],
        at_random=at_random,
        strategy=by_model(problem.task) if wins else "random",
        gain=forecast(law, problem.rows, size, available, replay if wins else None),
        random_gain=forecast(law, problem.rows, size, available, None),
        start=start,
        replay=replay,
        pool_size=available,
        notes=tuple(notes),
    )
