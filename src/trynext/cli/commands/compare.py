from trynext.cli.arguments import Json
from trynext.cli.emit import present


def command(a: int = -2, b: int = -1, /, *, json: Json = False) -> None:
    """Give the paired difference between two runs: by default, the last two.

    Parameters
    ----------
    a
        The number of a run, from trynext history.
    b
        The run to compare it with. Negative numbers count back from the latest.
    """
    from trynext.analyses.runs.comparison import compare

    present(compare(a, b), json)
