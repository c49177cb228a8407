"""`trynext.map_reduce`: survey the rows, choose λ, draw the learning curve, and fit on everything."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from trynext.display.progress import progress
from trynext.docstrings import with_shared_parameters
from trynext.engine.backends.dask_client import connected, require_dask
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.problem.options import Task, seed_of
from trynext.store.profile import Profile
from trynext.tasks.map_reduce.boosting import try_trees
from trynext.tasks.map_reduce.curves import FoldCurve
from trynext.tasks.map_reduce.logistic import LogisticSolver
from trynext.tasks.map_reduce.model import model_of
from trynext.tasks.map_reduce.partitions import SHARES, Partitions, Plan, Subset, partitions_of
from trynext.tasks.map_reduce.result import MapReduced
from trynext.tasks.map_reduce.solver import FitRequest, RidgeSolver, penalty_units
from trynext.tasks.map_reduce.survey import MAX_CLASSES, Survey, joined, task_of, with_schema
from trynext.tasks.map_reduce.verdict import MIN_CLASS_ROWS, TimeFolds, judge
from trynext.tasks.map_reduce.windows import in_windows

MAX_FOLDS = 20
MIN_FOLD_ROWS = 20
MOST_ALPHAS = 10
# A subset on the learning curve needs this many rows, twice as many as features, and enough of the rarest class.
MIN_SUBSET_ROWS = 50


@with_shared_parameters
def map_reduce(
    source: Any,
    target: Hashable,
    *,
    alphas: float | Sequence[float] | None = None,
    scale: bool = False,
    task: Task | None = None,
    drop: Iterable[Hashable] = (),
    time: Hashable = None,
    cv: int = 5,
    client: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> MapReduced:
    """Fit ridge or logistic regression exactly on more rows than memory holds, with curves and a verdict.

    Parameters
    ----------
    source : Dask frame or path
        The rows, or a folder of Parquet files that holds them.
    target : column name
        What to predict.
    alphas : float or list of float, optional
        The values of λ to try: scikit-learn's `alpha` for ridge, and 1 / C for logistic regression. By default, up to
        ten powers of ten that suit the data.
    scale : bool, default False
        Put the penalty on standardized columns.
    task : {"classification", "regression"}, optional
        By default the target's values decide.
    drop : list of column names, optional
        Columns to leave out.
    time : column name or False, optional
        When each row happened. Each fold is then scored on a window of time, and learns from the rows before it. By
        default a column of dates is used if there is one. False asks for random folds.
    cv : int, default 5
        The number of folds, from 2 to 20.
    client : dask.distributed.Client or str, optional
        A Dask cluster, or its scheduler's address. By default Dask's current client, or else threads of this machine.
    n_jobs : int, optional
        How many threads to use without a cluster. By default, one for each core.
    random_state : int, default 0
        The seed of the folds and the samples.

    Returns
    -------
    MapReduced
        The model at the best λ, its score, the learning curve, the λ curve and a verdict.

    Examples
    --------
    >>> import dask.dataframe as dd, numpy as np, pandas as pd, trynext
    >>> rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)}).eval("y = 3 * x + 1")
    >>> trynext.map_reduce(dd.from_pandas(rows, npartitions=2), "y", alphas=0.01).coef.round(2)
    array([3.])
    """
    random_state = seed_of(random_state)
    given = _checked(alphas, task, cv)
    require_dask()
    partitions = partitions_of(source, target, [drop] if isinstance(drop, str) else drop, time, cv, random_state)
    client = client or _current_client()
    # The cores go to partitions, so BLAS gets no threads of its own.
    with (
        connected(client) if client else nullcontext() as cluster,
        threadpool_limits(1),
        progress("Passes over the rows") as advance,
    ):
        partitions = replace(
            partitions, client=cluster, n_jobs=n_jobs if n_jobs and n_jobs > 0 else None, advance=advance
        )
        partitions = in_windows(with_schema(partitions), task, required=time is not None)
        survey = partitions.sum(Survey.of)
        plan, cv = partitions.plan, partitions.plan.folds
        counts = _classes(survey, partitions, task)
        rarest = min(counts.values(), default=survey.rows)
        in_time = _in_time(survey, plan, rarest, bool(counts)) if plan.starts else None
        solver = LogisticSolver(partitions, survey, counts, scale) if counts else RidgeSolver(survey, plan, scale)
        tried = given or _usual_alphas(survey, scale)
        path = solver.path(tried)
        by_alpha = FoldCurve.of("alpha", tried, path, solver.best)
        if np.isnan(by_alpha.test.mean(axis=1)).all():
            raise _no_single_fit()
        chosen = int(np.nanargmax(by_alpha.test.mean(axis=1)))
        depths = _depths(survey, plan, rarest)
        subsets = [plan.subset(fold, depth) for depth in depths for fold in range(cv)]
        final, *smaller = solver.solve([FitRequest(subset, tried[chosen]) for subset in (Subset(), *subsets)])
    if np.isnan(final.theta).any():
        raise _no_single_fit()
    sizes = [
        round(np.mean([survey.training(plan.subset(fold, depth)).weight for fold in range(cv)]))
        for depth in (*depths, 0)
    ]
    fits = [*(smaller[start : start + cv] for start in range(0, len(smaller), cv)), path[chosen]]
    by_rows = FoldCurve.of("rows", sizes, fits, solver.best)
    # In time, only the last fold learns from all the rows outside it.
    fold = cv - 1 if in_time else 0
    richer = try_trees(survey, plan, plan.subset(fold), path[chosen][fold].theta, list(counts))
    verdict, summary, advice = judge(by_rows, solver.trivial, richer, in_time)
    return MapReduced(
        model=model_of(survey.design, final.theta, list(counts)),
        source=partitions.name,
        target=plan.target,
        time=plan.time,
        left_out=plan.left_out,
        unordered=plan.time_columns[0] if plan.time_columns and not in_time else None,
        task="classification" if counts else "regression",
        rows=survey.rows,
        unlabelled=survey.unlabelled,
        partitions=len(partitions.parts),
        passes=partitions.passes,
        scoring=solver.scoring,
        score_label=solver.label,
        alpha=tried[chosen],
        by_alpha=by_alpha,
        by_rows=by_rows,
        verdict=verdict,
        summary=summary,
        advice=advice,
        profile=Profile.of(joined(survey.sample)[0][plan.columns]),
    )


def _checked(alphas: Any, task: Any, cv: Any) -> list[float]:
    """The values of λ in order, or none if they are left to the data."""
    if task not in (None, "classification", "regression"):
        raise InputError(f'task must be "classification" or "regression", not {task!r}.')
    if not (isinstance(cv, Integral) and 2 <= int(cv) <= MAX_FOLDS):
        raise InputError(f"The number of folds must be from 2 to {MAX_FOLDS}, not {cv!r}.")
    values = np.ravel([] if alphas is None else alphas)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"Each λ must be a number that is not negative, unlike {alphas!r}.")
    return np.unique(values.astype(float)).tolist()


def _current_client() -> Any:
    from distributed import get_client

    try:
        return get_client()
    except ValueError:
        return None


def _classes(survey: Survey, partitions: Partitions, task: Task | None) -> dict[Any, int]:
    """Check the target, and count the rows of each class in sorted order. Empty for regression."""
    values, target, least = survey.values, partitions.plan.target, MIN_FOLD_ROWS * partitions.plan.folds
    if survey.rows < least:
        raise InputError(
            f'{partitions.name} has {survey.rows:,} rows with a usable "{target}", and {partitions.plan.folds} folds '
            f"need {least}. For so few, use `trynext diagnose`."
        )
    if values is not None and len(values) == 1:
        raise InputError(f'The target "{target}" has only one value. Choose a target that varies.')
    if not np.isfinite(penalty_units(survey.training(Subset()), False)).any():
        raise InputError(f'No column varies, so there is nothing to learn "{target}" from. Add one that does.')
    if task_of(values, partitions.plan, task) == "regression":
        if target not in partitions.plan.numeric:
            raise InputError(
                f'The target "{target}" does not hold numbers. Convert it, or leave out {keyword("task")}.'
            )
        return {}
    if values is None:
        raise InputError(
            f'The target "{target}" has over {MAX_CLASSES} different values, too many to be classes. Merge rare '
            "classes, make it a number, or use `trynext stream`."
        )
    return {
        int(label) if isinstance(label, float) and label.is_integer() else label: values[label]
        for label in sorted(values)
    }


def _usual_alphas(survey: Survey, scale: bool) -> list[float]:
    """Powers of ten, from one that shrinks no weight to one that halves a typical column's."""
    spreads = penalty_units(survey.training(Subset()), True)
    variances = np.ones(1) if scale else spreads[np.isfinite(spreads)] ** 2
    low = np.floor(np.log10(variances.min() * max(1e-2, 1e-7 * survey.rows)))
    high = np.ceil(np.log10(survey.rows * np.median(variances)))
    return (10.0 ** np.unique(np.linspace(low, high, MOST_ALPHAS).round())).tolist()


def _in_time(survey: Survey, plan: Plan, rarest: int, classify: bool) -> TimeFolds:
    folds = [plan.subset(fold) for fold in range(plan.folds)]
    sides = [[side(fold) for fold in folds] for side in (survey.training, survey.testing)]
    rows = np.array([moments.weight for moments in sides[0]])
    if classify:
        counts = pd.DataFrame(survey.windows).fillna(0).to_numpy(dtype=float)
        past, windows = counts.cumsum(axis=0)[:-1], counts[1:]
        # Minus the log loss, in each window, of predicting the class shares of the rows before it.
        baseline = (windows * np.log(past / past.sum(axis=1, keepdims=True))).sum(axis=1) / windows.sum(axis=1)
        return TimeFolds(rows, np.ones(plan.folds), rarest, baseline, counts[0].min())
    before, within = np.array([[each.scatter[-1, -1] / each.weight for each in side] for side in sides])
    if not (before.all() and within.all()):
        raise InputError(
            f'The target "{plan.target}" has only one value in a window of "{plan.time}", so R² is not defined there. '
            f"Use fewer folds with {keyword('cv')}, or random ones with {keyword('time', False)}."
        )
    return TimeFolds(rows, before / within, rarest)


def _depths(survey: Survey, plan: Plan, rarest: int) -> list[int]:
    """The depths of the learning curve's subsets that are large enough to fit, smallest subset first."""
    least = max(MIN_SUBSET_ROWS, 2 * len(survey.design.features), MIN_CLASS_ROWS * survey.rows / rarest)
    rows = survey.training(plan.subset(0)).weight if plan.starts else survey.rows * (1 - 1 / plan.folds)
    return [depth for depth in range(len(SHARES) - 1, 0, -1) if SHARES[depth] * rows >= least]


def _no_single_fit() -> InputError:
    return InputError(
        "There is no single best fit at these values of λ: some columns repeat others, or separate the classes. "
        f"Give a larger λ with {keyword('alphas')}, or pass {keyword('scale', True)}."
    )
