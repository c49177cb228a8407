from collections.abc import Collection
from typing import Annotated, Any

from cyclopts import Parameter

from trynext.cli.arguments import File, Flag, Names, Reading
from trynext.cli.emit import Output, emit
from trynext.cli.supervised import Setup, load
from trynext.errors import InputError


def command(
    file: File,
    *,
    setup: Setup,
    parts: Annotated[Names, Parameter(name="--part")] = (),
    steps: Flag = False,
    cumulative: Flag = False,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Measure what each column or pipeline step is worth.

    Parameters
    ----------
    parts
        A column, a step, or a group of them as NAME=A,B. Repeat the option for each part. By default, every column.
    steps
        Leave out each step of your pipeline.
    cumulative
        Keep each part out once it has gone, in the order given.
    """
    from trynext.analyses.ablation import ablate

    if parts and steps:
        raise InputError("--steps already names the parts. Leave it out, and name each step that you want with --part.")
    output.folder()
    inputs = load(file, setup, reading)
    wanted: Any = "steps" if steps else dict(_part(text, inputs.X.columns) for text in parts) or None
    result = ablate(inputs.model, inputs.X, inputs.y, wanted, cumulative=cumulative, **inputs.options)
    emit(result, output, inputs.table, {"ablation.csv": result.table})


def _part(text: str, columns: Collection[str]) -> tuple[str, list[str]]:
    """A column's own name may hold a comma or an equals sign."""
    name, _, members = text.partition("=") if "=" in text and text not in columns else (text, "", text)
    return name, [members] if members in columns else [member.strip() for member in members.split(",") if member]
