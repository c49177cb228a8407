"""`trynext compare`."""

from trynext.cli.arguments import Flag
from trynext.cli.emit import present


def command(a: int = -2, b: int = -1, /, *, json: Flag = False) -> None:
    """Give the paired difference between two runs: by default, the last two.

    Parameters
    ----------
    a
        The number of a run, from trynext history.
    b
        The run to set against it. Negative numbers count back from the latest.
    json
        Print the result as JSON, and nothing else.
    """
    from trynext.analyses.runs.comparison import compare

    present(compare(a, b), json)
