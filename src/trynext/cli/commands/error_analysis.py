"""`trynext error-analysis`."""

from trynext.cli.emit import Output, emit
from trynext.cli.reading import File, Reading
from trynext.cli.supervised import Setup, load


def command(file: File, *, setup: Setup, reading: Reading = Reading(), output: Output = Output()) -> None:
    """Show where the errors are. Writes suspect_labels.csv and worst_rows.csv, with each row's own values."""
    from trynext.analyses.errors import error_analysis

    output.folder()
    inputs = load(file, setup, reading)
    result = error_analysis(inputs.model, inputs.X, inputs.y, **inputs.options)
    lists = {"suspect_labels.csv": result.suspect_labels, "worst_rows.csv": result.worst_rows}
    files = {
        name: inputs.table.beside(rows.drop(columns="text", errors="ignore"), rows["row"].tolist())
        for name, rows in lists.items()
    }
    emit(result, output, inputs.table, files)
