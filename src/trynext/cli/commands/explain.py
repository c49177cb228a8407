from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Flag, Names, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File,
    *,
    setup: Setup,
    rows: Annotated[tuple[int, ...], Parameter(name="--row", negative=())] = (),
    refit: Flag = False,
    trust: Names = (),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Show which columns a model relies on, and how. --model may also be a saved model.skops.

    Parameters
    ----------
    rows
        Also give the reasons for this row's prediction, counting rows from 0. Repeat the option for more.
    refit
        Fit a copy of a saved or fitted model on each fold. By default it is explained as it is.
    trust
        A .py file or module of your own that a saved model uses. Repeat for more.
    """
    from trynext.analyses.explain.run import explain
    from trynext.store.inputs import ModelInputs
    from trynext.store.saved import open_saved

    output.folder()
    if setup.model.endswith(".skops"):
        saved = open_saved(setup.model, trust)
        inputs = load(file, replace(setup, model=Setup.model), reading, like=saved.layout)
        columns = ModelInputs(replace(saved, target=str(inputs.y.name)), inputs.table)
        model, X = saved.model, columns.as_fitted(columns.of(inputs.table))
    else:
        inputs = load(file, setup, reading)
        model, X = inputs.model, inputs.X
    result = explain(model, X, inputs.y, refit=refit, **inputs.options)
    files = {"importance.csv": result.importance}
    if rows:
        files["reasons.csv"] = result.reasons(list(rows))
        result = replace(result, row_reasons=files["reasons.csv"])
    emit(result, output, inputs.table, files)
