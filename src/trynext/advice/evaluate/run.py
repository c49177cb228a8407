"""Diagnoses any model from its predictions."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from threadpoolctl import threadpool_limits

from trynext.advice.evaluate.copies import find_copies
from trynext.advice.evaluate.fixes import try_fixes
from trynext.advice.evaluate.inputs import read_inputs
from trynext.advice.evaluate.ladder import Ladder
from trynext.advice.evaluate.later import Later, findings_of, mismatch_of
from trynext.advice.evaluate.result import Evaluation
from trynext.advice.evaluate.sources import opened
from trynext.advice.evaluate.verdict import Evidence
from trynext.analyses.errors.result import ErrorAnalysis
from trynext.analyses.errors.segments import score_segments, segment_columns, weak_segments
from trynext.analyses.runs.versions import Version, compare_versions
from trynext.data.frames import Features
from trynext.docstrings import with_shared_parameters
from trynext.engine.backends.workers import cores
from trynext.engine.record import record_predictions
from trynext.problem.options import Options
from trynext.problem.problem import Compute
from trynext.store.place import store_of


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
    against: Evaluation | Version | None = None,
    batch_size: int | None = None,
    answers: str | Path | None = None,
    trust: str | Path | Iterable[str | Path] = (),
    **options: Unpack[Options],
) -> Evaluation:
    """Diagnose a model from its predictions, without ever fitting it.

    The keywords about fits, such as `cv` and `params`, have no effect. `n_jobs` limits the threads of BLAS and OpenMP,
    also in the model.

    Parameters
    ----------
    model : predictions, fitted estimator, path or callable
        Labels, numbers, the positive class's probability, or a frame of probabilities with a column named for each
        class; a fitted estimator, or the path of a saved one; or a function from a batch of rows to their predictions,
        which is given each row once. Logits and percentages are recognized.
    X : frame, array, sparse matrix, list of texts or None
        One row for each example. Without it, the errors cannot be traced to columns.
    split : column name or array-like, optional
        Marks each row as "train", "train-dev", "dev" or "test", in any of the usual spellings.
    human : float, optional
        The score that people, or the best known system, reach.
    id : column name or array-like, optional
        Names each row, so that `compare` can pair the rows of two evaluations.
    later : tuple or frame, optional
        Rows that came later, as `(X, y)` or `X` alone. If `model` is predictions, give `(X, y, predictions)`, where `y`
        may be None.
    against : Evaluation, optional
        That of an earlier version. The result's `versions` compares the two, and fixes that use both are tried.
    batch_size : int, optional
        How many rows a function is given at once. By default 32, or a thousandth of the rows if that is more.
    answers : path, optional
        A file that keeps a function's answers as they come. Rows whose answers it holds are not asked about again.
    trust : str, path or list of them, optional
        For the path of a saved model: the code of your own that it may use, as in `load_model`.
    scoring : str or callable, optional
        The score, such as "roc_auc", "f1" or "mae", or a scikit-learn scorer. Higher is always better. The default
        is ROC AUC for the probabilities of two classes, accuracy for other classes, and R² for a number.
    store : bool or path, optional
        Log the evaluation: True for the project's `.trynext` folder, or another folder.

    Returns
    -------
    Evaluation
        The score, the gaps between the splits, the verdict, the error analysis and the steps.

    Raises
    ------
    InputError
        If a function fails. The error's `answers` are those given so far, and another call with the same function goes
        on from them.

    Examples
    --------
    >>> import trynext
    >>> y = [0, 1] * 100
    >>> predictions = y[:100] + [0, 1, 1, 1] * 25
    >>> evaluation = trynext.evaluate(predictions, None, y, split=["train"] * 100 + ["dev"] * 100)
    >>> evaluation.score.value, evaluation.verdict
    (0.75, 'high_variance')
    """
    store = store_of(options.get("store"), options.get("note"))
    columns = segment_columns(X, by, len(y))
    n_jobs = Compute(options.get("n_jobs")).n_jobs
    # The source stays open to the end, so that a function's answers outlive a failure in any part.
    with threadpool_limits(n_jobs and cores(n_jobs)), opened(model, batch_size, answers, trust) as source:
        after = None if later is None else Later.of(later, source, split, id)
        outputs = None if after is None else lambda: after.given
        inputs = read_inputs(source, X, y, options, split=split, id=id, human=human, later=outputs)
        rows, ladder = inputs.rows, Ladder(inputs.splits, inputs.human, inputs.rows)
        mismatch = mismatch_of(inputs, after, any(gap.name == "data_mismatch" for gap in ladder.clear))
        versions = None
        if against is not None:
            old = against if isinstance(against, Version) else against.inputs.version("the old version")
            versions = compare_versions(old, inputs.version("this version"))
        fixes = try_fixes(
            rows,
            inputs.form,
            train=inputs.splits.get("train") if inputs.scored_on != "all" else None,
            test=inputs.splits.get("test") if inputs.scored_on == "dev" else None,
            second=versions.second if versions else None,
        )
        # A quick model with twice the error is no second opinion on the labels, or on which slices are hard.
        others = fixes.others if fixes.quick and fixes.quick.difference.value > -ladder.error else ()
        errors, segments = ErrorAnalysis(rows, others, fixes.corrected), score_segments(rows, columns)
        evidence = Evidence(
            ladder,
            find_copies(inputs),
            findings_of(mismatch) if after and mismatch else [],
            [*filter(None, [inputs.no_answer]), *weak_segments(segments)],
            errors,
            fixes.steps,
        )
        verdict, summary = evidence.verdict()
        if verdict == "data_mismatch" and not after and mismatch and mismatch.causes:
            summary += f" {mismatch.explanation}"
    if store:
        record_predictions(store, rows, source.name, verdict, options.get("note"))
    return Evaluation(
        inputs,
        verdict,
        summary,
        ladder,
        evidence.findings,
        errors,
        segments,
        evidence.baseline,
        fixes,
        mismatch,
        versions,
    )
