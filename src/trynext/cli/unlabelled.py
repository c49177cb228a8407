"""What `cluster`, `reduce`, `anomalies` and `palette` share on the command line."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from trynext.cli.arguments import Names, Reading
from trynext.cli.emit import Content, model_file

if TYPE_CHECKING:
    import pandas as pd

    from trynext.io.table import LoadedTable

Drop = Annotated[Names, Parameter(help="Columns to leave out, which are still written back. Repeat, or use commas.")]


def read_rows(file: str, reading: Reading, drop: tuple[str, ...]) -> "LoadedTable":
    """The file's table, without the rows whose images cannot be read."""
    from trynext.data.images import image_columns
    from trynext.io.images import without_unreadable
    from trynext.io.read import read

    table = read(file, reading)
    return without_unreadable(table, image_columns(without(table, drop)))


def folder_label(file: str, table: "LoadedTable") -> list[str]:
    """The column of a folder's classes, if there is one. It is written back, but must not decide what is alike."""
    from trynext.io.images import LABEL, is_folder

    return [LABEL] if is_folder(file) and LABEL in table.frame else []


def without(table: "LoadedTable", drop: tuple[str, ...]) -> "pd.DataFrame":
    return table.frame.drop(columns=table.columns(drop, "--drop"))


def result_files(name: str, table: "LoadedTable", results: "pd.DataFrame", model: Any) -> dict[str, Content]:
    """The user's rows with the results beside them, and the model that gives the same for new rows."""
    from trynext.store.profile import Profile

    profile = Profile.of(table.frame.filter(items=model.feature_names_in_))
    return {name: table.beside(results), **model_file(model, layout=table.layout, profile=profile)}
