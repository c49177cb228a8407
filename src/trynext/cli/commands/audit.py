from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load


def command(
    file: File,
    *,
    setup: Setup,
    test: Annotated[str | None, Parameter(help="A second file to compare with the first. It needs no target.")] = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Check whether a score can be trusted: leaking columns, copies, groups, time, ids and drift."""
    from trynext.analyses.audit import audit

    output.folder()
    inputs = load(file, setup, reading, test)
    result = audit(inputs.model, inputs.X, inputs.y, test=inputs.test, keep=inputs.keep, **inputs.options)
    emit(result, output, inputs.tables)
