from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit, model_file
from trynext.cli.supervised import Setup, load


def command(
    file: File, *, setup: Setup, level: float = 0.9, reading: Reading = Reading(), output: Output = Output()
) -> None:
    """Fit a model of a quantity, and save it with prediction intervals for predict --interval.

    Parameters
    ----------
    level
        The level to report coverage at. The saved model gives intervals at any level.
    """
    from trynext.advice.intervals import intervals

    output.folder()
    inputs = load(file, setup, reading)
    result = intervals(inputs.model, inputs.X, inputs.y, level=level, **inputs.options)
    saved = model_file(result.estimator, layout=inputs.table.layout, target=inputs.y.name, columns=inputs.X)
    emit(result, output, inputs.table, saved)
