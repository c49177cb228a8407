from typing import Literal

from trynext.cli.arguments import File, Reading, Seed
from trynext.cli.emit import Output, emit
from trynext.cli.unlabelled import Drop, folder_label, read_rows, result_files, without


def command(
    file: File,
    *,
    k: int | None = None,
    method: Literal["kmeans", "ward"] = "kmeans",
    max_k: int = 20,
    scale: bool = True,
    drop: Drop = (),
    seed: Seed = 0,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find groups of similar rows.

    Parameters
    ----------
    k
        Cut the rows into this many segments. By default the evidence chooses, and may find no clusters.
    method
        k-means, or Ward's hierarchy with a dendrogram.
    max_k
        The most clusters to look for.
    scale
        Standardize the numbers. Without it, distances are in the columns' own units.
    """
    import pandas as pd

    from trynext.display.progress import progress
    from trynext.tasks.cluster import cluster

    output.folder()
    table = read_rows(file, reading, drop)
    with progress("Looking for clusters"):
        rows = without(table, (*drop, *folder_label(file, table)))
        result = cluster(rows, k, method=method, max_k=max_k, scale=scale, random_state=seed)
    files = result_files("clusters.csv", table, pd.DataFrame({"cluster": result.labels}), result.model)
    emit(result, output, table, files | {"profiles.csv": result.profiles})
