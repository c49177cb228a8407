"""Diagnoses any model from its predictions."""

from typing import Any, Unpack

from trynext.advice.evaluate.inputs import read_inputs
from trynext.advice.evaluate.result import Evaluation
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.problem.options import Options


@with_shared_parameters
def evaluate(
    model: Any,
    X: Features,
    y: Any,
    *,
    split: Any = None,
    human: float | None = None,
    by: Any = (),
    id: Any = None,
    later: Any = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Diagnose a model from its predictions, without fitting it.

    Parameters
    ----------
    model : predictions, fitted estimator, path or callable
        Labels, numbers or probabilities; a fitted or saved model; or a function from a batch of rows to those.
    split : column name or array-like, optional
        Marks each row as train, train-dev, dev or test.
    human : float, optional
        The score that people, or the best known system, reach.
    by : column name or list of them, optional
        Columns to break the score down by.
    id : column name or array-like, optional
        Names each row, so that `compare` can pair the rows of two evaluations.
    later : tuple or frame, optional
        `(X, y)` or `X` of rows that came later.

    Returns
    -------
    Evaluation
        The score, the gaps between the splits, the verdict, the error analysis and the steps.

    Examples
    --------
    >>> import trynext
    >>> trynext.evaluate([0, 1, 1, 1] * 5, None, [0, 1, 0, 1] * 5).score.value
    0.75
    """
    return Evaluation(read_inputs(model, X, y, split, id, options))
