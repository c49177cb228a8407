import sys
import time

from trynext.cli.advising import Advising, answer, budget_left
from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit, model_file
from trynext.cli.supervised import Setup, load
from trynext.engine.backends import workers
from trynext.errors import InputError


def command(
    file: File,
    *,
    setup: Setup,
    budget: float = 60,
    advising: Advising = Advising(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Apply the best step again and again. Save the model as model.skops, and its code as improved.py.

    Parameters
    ----------
    budget
        The most seconds to take.
    """
    began = time.monotonic()
    output.folder()
    workers.warm_for(setup.jobs)

    from trynext.advice.improve.result import Improvement
    from trynext.advice.improve.run import improve
    from trynext.display.escape import printable
    from trynext.store.saved import obstacles

    inputs = load(file, setup, reading, advising.test)
    keywords = advising.keywords(inputs)
    if found := obstacles([inputs.model, keywords["augment"], *keywords["candidates"].values()]):
        if found.unsavable:
            raise InputError(str(found))
        print(printable(str(found)), file=sys.stderr)

    def write(result: Improvement) -> None:
        saved = model_file(result.estimator, layout=inputs.table.layout, target=inputs.y.name, columns=inputs.X)
        emit(result, output, inputs.tables, {"improved.py": result.code} | saved)

    answer(lambda: improve(inputs.model, inputs.X, inputs.y, budget_left(budget, began), **keywords), write)
