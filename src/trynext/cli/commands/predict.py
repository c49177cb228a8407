import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Flag, Names, Reading
from trynext.cli.emit import Output, present
from trynext.cli.streams import results, table_stream
from trynext.errors import InputError
from trynext.output import Folder


def command(
    model: Path,
    file: File,
    *,
    to: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    history: Path | None = None,
    interval: float | None = None,
    reasons: Flag = False,
    force: Flag = False,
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
    interval
        For a quantity: add prediction_low and prediction_high, which hold the truth in this share of rows, such as 0.9.
    reasons
        Add the three columns that moved each prediction most, and by how much.
    force
        Predict even if a column that the model relies on is empty, or in other units, in nearly all rows.
    trust
        A .py file or module of your own that the model uses, or its encoder's name or folder. Repeat for more.
    """
    from trynext.display.escape import printable, writable
    from trynext.display.progress import progress
    from trynext.io.export import write_table
    from trynext.store.saved import open_saved
    from trynext.tasks.predict.apply import Predictions
    from trynext.tasks.predict.holding import held_back
    from trynext.tasks.predict.intervals import FileIntervals

    if to == "-" and output.json:
        raise InputError("--to - and --json both write to standard output. Leave one out.")
    saved = open_saved(model, trust)
    result = Predictions(saved, force, None if interval is None else FileIntervals(saved, interval), reasons)
    chunks = result.chunks(file, history, reading)
    if to == "-":
        # A progress bar would be drawn between the rows.
        with held_back(table_stream(), until=result.may_pass_on) as stream:
            write_table(result.rows_of(chunks, lambda _: None), stream)
        sys.stderr.writelines(f"{printable(warning)}\n" for warning in result.warnings)
        return

    with progress("Predicting rows") as advance:
        rows = result.rows_of(chunks, advance)
        if to is None:
            with output.folder().new_run("predictions") as run:
                write_table(rows, run.add("predictions.csv"))
            result.path = str(run.paths["predictions.csv"])
        else:
            folder, name = Folder(Path(to).parent), Path(to).name
            with folder.writing(name) as scratch:
                write_table(rows, scratch)
            result.path = str(folder.place(name))

    # No report is written: it would take the place of the one that came with the model.
    present(result, output.json)
    if not output.json:
        print(writable(f"\nWrote {result.path}", results().encoding), file=results())
