"""What `cluster`, `reduce`, `anomalies` and `palette` share on the command line."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from trynext.cli.emit import Content

if TYPE_CHECKING:
    import pandas as pd

    from trynext.tables.table import Table

Drop = Annotated[
    tuple[str, ...],
    Parameter(
        negative=(), show_default=False, help="A column to leave out. It is still written back. Repeat for more."
    ),
]
Seed = Annotated[
    int, Parameter(validator=validators.Number(gte=0, lt=2**32), help="The same seed gives the same result.")
]


def without(table: "Table", drop: tuple[str, ...]) -> "pd.DataFrame":
    return table.frame.drop(columns=[table.column(name, "--drop") for name in drop])


def written_back(name: str, table: "Table", results: "pd.DataFrame", model: Any) -> dict[str, Content]:
    """The user's rows with the results beside them, and the model that gives the same for new rows."""
    from trynext.store.saved import save_model

    return {name: table.beside(results), "model.skops": lambda path: save_model(model, path, table.layout)}
