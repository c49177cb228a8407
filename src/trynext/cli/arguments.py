"""The kinds of argument that several commands take."""

from typing import Annotated

from cyclopts import Parameter, validators

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Names = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]
Seed = Annotated[
    int, Parameter(validator=validators.Number(gte=0, lt=2**32), help="The same seed gives the same result.")
]
