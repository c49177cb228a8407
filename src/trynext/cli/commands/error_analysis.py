from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit, mistake_files
from trynext.cli.supervised import Setup, load


def command(file: File, *, setup: Setup, reading: Reading = Reading(), output: Output = Output()) -> None:
    """Show where the errors are, and which threshold suits the score.

    Writes suspect_labels.csv and worst_rows.csv, with each row's own values. For two classes, thresholded.py is the
    model with its threshold. Say what errors cost with --scoring: f2, cost:fp=1,fn=10, recall_at_fpr:1%,
    precision_at_top:5% or lift_at_top:5%.
    """
    from trynext.analyses.errors import error_analysis

    output.folder()
    inputs = load(file, setup, reading)
    result = error_analysis(inputs.model, inputs.X, inputs.y, **inputs.options)
    files = mistake_files(result, inputs.table)
    if (thresholded := result.thresholded) is not None:
        files["thresholded.py"] = inputs.writer()(thresholded, title=f"Your model, deciding at {result.threshold}")
    emit(result, output, inputs.table, files)
