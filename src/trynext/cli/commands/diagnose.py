import time

from trynext.cli.advising import Advising, answer, budget_left, emit_diagnosis
from trynext.cli.arguments import File, Names, Reading
from trynext.cli.emit import Output
from trynext.cli.supervised import Setup, load
from trynext.engine.backends import workers


def command(
    file: File,
    *,
    setup: Setup,
    goal: float | None = None,
    budget: float | None = None,
    by: Names = (),
    advising: Advising = Advising(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Say why a model is wrong and what to try next.

    Parameters
    ----------
    goal
        The score that you need.
    budget
        The most seconds to take.
    by
        Columns to break the score down by. Repeat the option, or separate names with commas.
    """
    began = time.monotonic()
    output.folder()
    workers.warm_for(setup.jobs, drawing=setup.fit_timeout is None)

    from trynext.advice.diagnose.call import diagnose, load_libraries

    # Loaded here, since the time that it takes counts against the budget.
    load_libraries()
    inputs = load(file, setup, reading, advising.test)
    keywords = advising.keywords(inputs) | {"by": inputs.table.frame[inputs.table.columns(by, "--by")]}
    answer(
        lambda: diagnose(inputs.model, inputs.X, inputs.y, goal, budget and budget_left(budget, began), **keywords),
        lambda diagnosis: emit_diagnosis(diagnosis, output, inputs),
    )
