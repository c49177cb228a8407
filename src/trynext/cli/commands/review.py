from typing import Annotated

from cyclopts import Parameter

from trynext.cli.arguments import File, Names, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.reviewing import Reviewed, analysis_of


def command(
    file: File,
    *,
    setup: Reviewed,
    n: Annotated[int, Parameter(name=("--n", "-n"))] = 100,
    right: float = 0.3,
    tag: Names = (),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Draw a random sample of mistakes to read and tag, with some rows that the model got right.

    Writes review.html, a page that shows a row at a time, and review.csv, for a spreadsheet. Fill in either, and then
    run trynext tally.

    Parameters
    ----------
    n
        The number of rows to read in all.
    right
        The share of those that the model got right. The corrected score needs some.
    tag
        A cause that the page offers from the start. Repeat the option, or separate tags with commas.
    """
    from trynext.analyses.review.sample import review

    output.folder()
    errors, table = analysis_of(file, setup, reading)
    sample = review(errors, n, right=right, tags=tag, random_state=setup.seed)
    emit(sample, output, table, {"review.html": sample.save_html, "review.csv": sample.table})
