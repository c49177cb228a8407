from trynext.cli.arguments import Json
from trynext.cli.emit import present
from trynext.cli.gate import Gate


def command(a: int = -2, b: int = -1, /, *, gate: Gate = Gate(), json: Json = False) -> None:
    """Give the paired difference between two runs: by default, the last two.

    Parameters
    ----------
    a
        The number of a run, from trynext history.
    b
        The run to compare it with, which the gates judge. Negative numbers count back from the latest.
    """
    from trynext.analyses.runs.comparison import compare

    gate.check()
    comparison = compare(a, b)
    present(comparison, json)
    newer = comparison.logged[comparison.b]
    gate.enforce(newer.score, newer.best, comparison)
