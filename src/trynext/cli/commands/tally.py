from pathlib import Path
from typing import TYPE_CHECKING

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.reviewing import Reviewed, analysis_of
from trynext.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from trynext.analyses.review.counting import Tally
    from trynext.io.table import LoadedTable


def command(
    file: File,
    reviewed: Path,
    *,
    setup: Reviewed,
    corrected: Path | None = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Count the tags of a review, and give the score that corrected labels would give.

    Give the file and the options that trynext review was given. Writes tags.csv and corrections.csv.

    Parameters
    ----------
    reviewed
        The filled-in review.csv, a workbook made from it, or the file that review.html exports.
    corrected
        A new file, for a copy of the data with the corrected labels: .csv, .tsv, .jsonl or .parquet.
    """
    from trynext.analyses.review.counting import tally
    from trynext.io.export import write_table

    if corrected and corrected.exists():
        raise InputError(f"{corrected} exists already. Give --corrected the name of a new file.")
    output.folder()
    errors, table = analysis_of(file, setup, reading)
    result = tally(errors, reviewed)
    if corrected:
        write_table(_corrected_copy(result, table, table.column(setup.target)), corrected)
    emit(result, output, table, {"tags.csv": result.tags, "corrections.csv": result.corrections})


def _corrected_copy(result: "Tally", table: "LoadedTable", target: str) -> "pd.DataFrame":
    """The rows as the file wrote them. A corrected class is spelled as in another row of that class."""
    copy, given = table.beside(table.frame[[]]), table.frame[target]
    if result.strata.classes is None:
        copy[target] = result.apply(given)
        return copy
    spellings = copy[target].copy()
    for label, changed in result.corrections.groupby("correct_label"):
        like = given.index[given.isin([label])][0]
        copy.loc[copy.index[changed["row"]], target] = spellings[like]
    return copy
