from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File,
    *,
    setup: Setup,
    sizes: Annotated[tuple[float, ...], Parameter(consume_multiple=True, negative=(), show_default=False)] = (),
    goal: float | None = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Score a model against the number of training rows.

    Parameters
    ----------
    sizes
        Numbers of training rows, or shares up to 1.
    goal
        A score to reach. The forecast says how many rows it would take.
    """
    from trynext.analyses.curves.learning import TRAIN_SIZES, learning_curve

    output.folder()
    inputs = load(file, setup, reading)
    train_sizes = [int(size) for size in sizes] if max(sizes, default=0) > 1 else sizes or TRAIN_SIZES
    curve = learning_curve(inputs.model, inputs.X, inputs.y, train_sizes=train_sizes, goal=goal, **inputs.options)
    emit(curve, output, inputs.table)
