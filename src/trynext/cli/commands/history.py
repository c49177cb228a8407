from trynext.cli.arguments import Json
from trynext.cli.emit import present


def command(*, last: int | None = None, json: Json = False) -> None:
    """List the runs that were made in this folder, oldest first.

    Parameters
    ----------
    last
        Show only so many of the latest runs.
    """
    from trynext.analyses.runs.history import history

    present(history(last=last), json)
