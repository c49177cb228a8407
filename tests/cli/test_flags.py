"""A message names a keyword, and a command shows it as a flag, which must exist."""

import ast
from pathlib import Path

import pytest

import trynext
from trynext.cli.app import COMMANDS, app
from trynext.cli.flags import as_flag

SOURCE = Path(trynext.__file__).parent


@pytest.fixture(scope="module")
def nodes():
    """Each node of the syntax tree of each module outside the command line, with the module's path."""
    paths = [path for path in SOURCE.rglob("*.py") if SOURCE / "cli" not in path.parents]
    return [(path.relative_to(SOURCE), node) for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]


@pytest.fixture(scope="module")
def flags():
    return {name for command in COMMANDS for each in app[command].assemble_argument_collection() for name in each.names}


@pytest.mark.parametrize(
    ("arguments", "typed"),
    [
        (("n_jobs",), "--jobs"),
        (("fit_timeout", 5), "--fit-timeout 5"),
        (("time", False), "--no-time"),
        (("keep", ["a", "sale date"]), "--keep a --keep 'sale date'"),
    ],
)
def test_a_keyword_is_spelled_as_a_shell_needs_it(arguments, typed):
    assert as_flag(*arguments) == typed


def test_each_keyword_that_a_message_names_has_a_flag(nodes, flags):
    named = {}
    for path, node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "keyword":
            name, *value = (each.value if isinstance(each, ast.Constant) else None for each in node.args)
            if name:
                named[as_flag(name, *value).split()[0]] = path
    assert "--budget" in named
    assert {flag: path for flag, path in named.items() if flag not in flags} == {}
