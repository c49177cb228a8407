"""The module around an estimator: its title, its imports, and a function that reads the data."""

import ast
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trynext.codegen.imports import Imports
from trynext.codegen.loading import Loaded, Origin, own_file
from trynext.codegen.syntax import INDENT, WIDTH, Group, call, joined, laid_out
from trynext.codegen.writer import Writer
from trynext.models.loading import import_file
from trynext.output import Folder
from trynext.pipelines.routing import fit_arguments


@dataclass(frozen=True)
class Load:
    """How a file became `X` and `y`: the arguments of `read_table`, and the columns that are not features."""

    target: str
    drop: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    weight: str | None = None


def module_for(
    estimator: Any,
    *,
    title: str,
    base: Loaded | None = None,
    origins: Iterable[Loaded] = (),
    load: Load | None = None,
) -> str:
    """The text of a module that defines `model`, an unfitted equal of `estimator`.

    `base` is the user's model and `origins` are their candidates, where those came from files. The module imports
    them, and shows only what differs.
    """
    imports = Imports()
    stable = [each for each in origins if not _is_replaceable(each.origin.path)]
    writer = Writer(base and _stable_base(base), stable, imports)
    body = laid_out(joined("model = ", writer.write(estimator)))
    if load:
        body += "\n\n\n" + _load_function(load, estimator, Writer(None, [], imports))
    return "\n\n".join([docstring(title, "`model` is not fitted yet."), *imports.paragraphs(), body]) + "\n"


def _is_replaceable(path: Path) -> bool:
    """Whether trynext wrote this file, so that this run or a later one may write over it."""
    return Folder(path.parent).place(path.name) == path


def _stable_base(base: Loaded) -> Loaded | None:
    """The model for the new module to import: `base`, unless that is the code of an earlier step.

    This run may overwrite that file, and the new module would then import itself. So it imports the model that the
    earlier step started from, if there is one.
    """
    path = base.origin.path
    if not _is_replaceable(path):
        return base
    earlier = getattr(import_file(path), "base", None)
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and (file := own_file(str(node.module))):
            for alias in node.names:
                if (alias.asname or alias.name) == "base":
                    return Loaded(earlier, Origin(file, alias.name))
    return None


def docstring(title: str, usage: str) -> str:
    lines = textwrap.wrap(" ".join(title.split()), WIDTH - 3, break_long_words=False, break_on_hyphens=False)
    escaped = [
        "".join(sign if sign.isprintable() and sign != "\\" else ascii(sign)[1:-1] for sign in line) for line in lines
    ]
    text = "\n".join(escaped).replace('"""', r"\"\"\"")
    return f'"""{text}\n\nWritten by trynext. {usage}\n"""'


def _load_function(load: Load, estimator: Any, writer: Writer) -> str:
    options = {"like": "like"} | {name: writer.write(value) for name, value in load.options.items()}
    target = writer.write(load.target)
    needed = Group("[", (target, *([writer.write(load.weight)] if load.weight else [])), "]")
    statements = [
        '"""Read a file as trynext did, and return X and y. For a later file, `like` is the training file."""',
        joined("table = ", call(f"{writer.imports.module('trynext')}.read_table", "path", keywords=options)),
        joined("table = ", call("table.dropna", keywords={"subset": needed, "ignore_index": "True"})),
        joined(
            "X = ",
            call("table.drop", keywords={"columns": writer.write(list(dict.fromkeys([load.target, *load.drop])))}),
        ),
        f"return X, table[{target}]",
    ]
    header = "def load(path, like=None):"
    if load.weight:
        header = "def load(path, like=None, weighted=False):"
        column = joined("table[", writer.write(load.weight), "]")
        weights = call("dict", keywords=dict.fromkeys(fit_arguments(estimator, np.ones(1)), column))
        statements[-1:] = [
            "# trynext fitted with weights: X, y, weights = load(path, weighted=True); model.fit(X, y, **weights)",
            joined("weights = ", weights),
            f"y = table[{target}]",
            "return (X, y, weights) if weighted else (X, y)",
        ]
    return "\n".join([header, *(laid_out(statement, INDENT) for statement in statements)])
