"""`trynext predict`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import Names
from trynext.cli.emit import Output
from trynext.cli.reading import File, Reading
from trynext.errors import InputError
from trynext.output import Folder


def command(
    model: Path,
    file: File,
    *,
    to: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    history: Path | None = None,
    trust: Names = (),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Apply a saved model to new rows.

    Parameters
    ----------
    model
        A model.skops that trynext saved.
    to
        A .csv, .tsv, .jsonl or .parquet file to write, or - for standard output. By default, predictions.csv in --out.
    history
        For a forecasting model: a file of the rows, with their targets, that came after its training rows.
    trust
        A .py file or module of your own that the model uses. Repeat for more.
    """
    from trynext.display.escape import printable
    from trynext.display.progress import progress
    from trynext.display.terminal import show
    from trynext.store.saved import open_saved
    from trynext.tables.export import write_table
    from trynext.tasks.predict.apply import Predictions

    if to == "-" and output.json:
        raise InputError("--to - and --json both write to standard output. Leave one out.")
    target = output.out / "predictions.csv" if to is None else Path(to)
    result = Predictions(open_saved(model, trust))
    with progress("Predicting rows") as advance:
        rows = result.rows_of(result.chunks(file, history, reading), advance)
        if to == "-":
            write_table(rows, sys.stdout)
        else:
            folder = Folder(target.parent)
            with folder.writing(target.name) as scratch:
                write_table(rows, scratch)
            result.path = str(folder.place(target.name))

    # No report is written: it would take the place of the one that came with the model.
    if output.json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    elif result.path:
        show(result.page())
        print(printable(f"\nWrote {result.path}"))
    else:
        sys.stderr.writelines(f"{printable(warning)}\n" for warning in result.warnings)
