"""`trynext history`."""

from trynext.cli.arguments import Flag
from trynext.cli.emit import present


def command(*, last: int | None = None, json: Flag = False) -> None:
    """List the runs that were made in this folder, oldest first.

    Parameters
    ----------
    last
        Show only so many of the latest runs.
    json
        Print the result as JSON, and nothing else.
    """
    from trynext.analyses.runs.history import history

    present(history(last=last), json)
