from trynext.cli.arguments import File, Reading, names_object
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File, *, setup: Setup, rival: str | None = None, reading: Reading = Reading(), output: Output = Output()
) -> None:
    """Tell an unfinished fit from the wrong cost function, for linear models, linear SVMs and networks.

    Parameters
    ----------
    rival
        A better model: svm (a linear SVM), linear or FILE.py:OBJECT. By default, other class weights and losses.
    """
    from trynext.analyses.optimizer import optimizer_or_objective
    from trynext.codegen.loading import load_object

    output.folder()
    inputs = load(file, setup, reading)
    other = load_object(rival).value if rival and names_object(rival) else rival
    emit(optimizer_or_objective(inputs.model, inputs.X, inputs.y, other, **inputs.options), output, inputs.table)
