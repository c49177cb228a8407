from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import Flag, Names, Seed, Target, TaskKind
from trynext.cli.emit import Output, emit, model_file


def command(
    folder: str,
    *,
    target: Target,
    alpha: Annotated[tuple[float, ...], Parameter(negative_iterable=(), show_default=False)] = (),
    scale: Flag = False,
    task: TaskKind = None,
    drop: Names = (),
    time: str | None = None,
    no_time: Flag = False,
    folds: int = 5,
    scheduler: str | None = None,
    jobs: int | None = None,
    seed: Seed = 0,
    output: Output = Output(),
) -> None:
    """Fit a linear model exactly on a folder of Parquet files, with Dask.

    Parameters
    ----------
    folder
        A folder of Parquet files, or one file. Every worker must find it at the same path.
    alpha
        A value of λ to try: scikit-learn's alpha, or 1 / C. Repeat for more. By default, up to ten that suit the data.
    scale
        Penalize the weights of standardized columns. They are still reported in the columns' own units.
    drop
        A column to leave out. Repeat for more.
    time
        The column that orders the rows, so that each fold is scored on later rows. By default, a column of dates.
    no_time
        Use random folds, even if the rows have dates.
    folds
        How many folds.
    scheduler
        The address of a Dask scheduler. Without one, the work is done on this machine.
    jobs
        How many cores to use without a scheduler; all by default.
    """
    from trynext.tasks.map_reduce import map_reduce

    output.folder()
    result = map_reduce(
        folder,
        target,
        alphas=alpha,
        scale=scale,
        task=task,
        drop=drop,
        time=False if no_time else time,
        cv=folds,
        client=scheduler,
        n_jobs=jobs,
        random_state=seed,
    )
    emit(result, output, files=model_file(result.model, target=result.target, profile=result.profile))
