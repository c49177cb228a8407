from typing import Literal

from trynext.cli.arguments import File, Reading, Seed
from trynext.cli.emit import Output, emit
from trynext.cli.unlabelled import Drop, folder_label, read_rows, result_files, without


def command(
    file: File,
    *,
    labels: str | None = None,
    positive: str | None = None,
    method: Literal["combined", "gaussian", "multivariate", "multivariate_raw", "forest", "neighbors"] | None = None,
    sigmas: float | None = None,
    top: int | None = None,
    transform: bool = True,
    drop: Drop = (),
    seed: Seed = 0,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find strange rows.

    Parameters
    ----------
    labels
        A column with 1 for an anomaly, 0 for a normal row, and nothing if unknown. It picks the detector and threshold.
    positive
        The label that marks an anomaly. By default 1, or else the rarer of two.
    method
        Use this detector. By default the labels choose, and without labels all are combined.
    sigmas
        Flag scores this many robust standard deviations above the median. By default 3, or lower if many are outlying.
    top
        Flag this many rows instead.
    transform
        Make skewed columns more nearly Gaussian.
    """
    from trynext.display.progress import progress
    from trynext.tasks.anomalies import anomalies

    output.folder()
    table = read_rows(file, reading, drop)
    with progress("Scoring the rows"):
        result = anomalies(
            without(table, drop if labels else (*drop, *folder_label(file, table))),
            labels and table.column(labels, "--labels"),
            method=method,
            sigmas=sigmas,
            top=top,
            transform=transform,
            positive=positive,
            random_state=seed,
        )
    emit(result, output, table, result_files("anomalies.csv", table, result.annotations, result.model))
