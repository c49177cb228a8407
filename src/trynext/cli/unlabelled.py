"""What `cluster`, `reduce`, `anomalies` and `palette` share on the command line."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from trynext.cli.arguments import Names
from trynext.cli.emit import Content

if TYPE_CHECKING:
    import pandas as pd

    from trynext.io.table import LoadedTable

Drop = Annotated[Names, Parameter(help="Columns to leave out, which are still written back. Repeat, or use commas.")]


def without(table: "LoadedTable", drop: tuple[str, ...]) -> "pd.DataFrame":
    return table.frame.drop(columns=table.columns(drop, "--drop"))


def result_files(name: str, table: "LoadedTable", results: "pd.DataFrame", model: Any) -> dict[str, Content]:
    """The user's rows with the results beside them, and the model that gives the same for new rows."""
    from trynext.store.profile import Profile
    from trynext.store.saved import save_model

    profile = Profile.of(table.frame.filter(items=model.feature_names_in_))
    return {
        name: table.beside(results),
        "model.skops": lambda path: save_model(model, path, table.layout, profile=profile),
    }
