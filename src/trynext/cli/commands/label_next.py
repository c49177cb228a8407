from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File,
    *,
    setup: Setup,
    pool: str | None = None,
    n: Annotated[int, Parameter(name=["--n", "-n"])] = 100,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Choose the rows to label next, and write them to to_label.csv.

    Parameters
    ----------
    pool
        A file of unlabelled rows. By default, the rows of FILE that have no target.
    n
        How many rows to choose.
    """
    from trynext.advice.label_next.run import label_next

    output.folder()
    inputs = load(file, setup, reading, test=pool)
    result = label_next(inputs.model, inputs.X, inputs.y, inputs.test[0] if inputs.test else None, n, **inputs.options)
    source, target = inputs.test_table or inputs.table, str(inputs.y.name)
    added = result.table if target in source.frame else result.table.assign(**{target: None})
    tables = inputs.tables
    if pool is None:
        unlabelled = set(source.lines[inputs.y.isna()].tolist())
        tables = [replace(source, set_aside=[row for row in source.set_aside if row.line not in unlabelled])]
    emit(result, output, tables, {"to_label.csv": source.beside(added, result.rows.tolist())})
