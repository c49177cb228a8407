import time
from typing import Annotated

from cyclopts import Parameter

from trynext.cli.emit import Output, emit
from trynext.cli.reading import File, Reading
from trynext.cli.supervised import Flag, Setup, load
from trynext.engine import workers

# Writing the report takes about this long, and counts against the budget.
_REPORT_SECONDS = 0.8


def command(
    file: File,
    *,
    setup: Setup,
    goal: float | None = None,
    test: str | None = None,
    budget: float | None = None,
    ideas: Annotated[str | None, Parameter(name="--try")] = None,
    keep_model: Flag = False,
    max_latency: float | None = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Say why a model is wrong and what to try next.

    Parameters
    ----------
    goal
        The score that you need.
    test
        A file of test rows. It takes no part in any choice. Without the target, it gets the drift check only.
    budget
        The most seconds to take.
    ideas
        A Python file of your own ideas: estimators, and functions from frame to frame.
    keep_model
        List only steps that keep your kind of model.
    max_latency
        List only steps that predict one row within this many seconds.
    """
    began, folder = time.monotonic(), output.folder()
    workers.warm_for(setup.jobs)

    from trynext.advice.diagnose import diagnose
    from trynext.models.loading import load_candidates

    inputs = load(file, setup, reading, test)
    candidates = load_candidates(ideas) if ideas else {}
    if budget is not None and budget > 0:
        budget = max(budget - (time.monotonic() - began) - _REPORT_SECONDS, budget / 2)
    diagnosis = diagnose(
        inputs.model,
        inputs.X,
        inputs.y,
        goal,
        budget,
        inputs.test,
        inputs.keep,
        {name: loaded.value for name, loaded in candidates.items()},
        keep_model=keep_model,
        max_latency=max_latency,
        write=inputs.writer(candidates.values()),
        **inputs.options,
    )
    files = {f"step_{place}.py": step.code for place, step in enumerate(diagnosis.steps, 1) if step.code}
    written = emit(diagnosis, output, inputs.tables, files)
    folder.remove("step_*.py", but=[*written.values(), *([inputs.origin.path] if inputs.origin else [])])
