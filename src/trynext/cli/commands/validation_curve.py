import ast
from typing import Annotated, Any

from cyclopts import Parameter

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File,
    *,
    setup: Setup,
    param_name: Annotated[str, Parameter(alias="--param")],
    param_range: Annotated[tuple[str, ...], Parameter(alias="--values", consume_multiple=True, negative=())],
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Score a model against one of its settings.

    Parameters
    ----------
    param_name
        The setting, such as alpha or max_depth.
    param_range
        The values to try, separated by spaces or commas: numbers, words or None.
    """
    from trynext.analyses.curves.validation import validation_curve

    output.folder()
    inputs = load(file, setup, reading)
    values = [
        _value(part) for text in param_range for part in ([text] if text.startswith(("(", "[")) else text.split(","))
    ]
    curve = validation_curve(
        inputs.model, inputs.X, inputs.y, param_name=param_name, param_range=values, **inputs.options
    )
    emit(curve, output, inputs.table)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text.strip()
