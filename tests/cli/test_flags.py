"""A message names a keyword, and a command shows it as a flag, which must exist."""

import ast
import re
from pathlib import Path

import pytest

import trynext
from trynext.cli.app import COMMANDS, app
from trynext.cli.flags import as_flag

SOURCE = Path(trynext.__file__).parent


def nodes_of_modules_with(pattern):
    """The path and each syntax node of the modules outside the command line whose source matches."""
    for path in SOURCE.rglob("*.py"):
        if SOURCE / "cli" not in path.parents and re.search(pattern, source := path.read_text(encoding="utf-8")):
            yield from ((path.relative_to(SOURCE), node) for node in ast.walk(ast.parse(source)))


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


def test_each_keyword_that_a_message_names_has_a_flag(flags):
    named = {}
    for path, node in nodes_of_modules_with(r"keyword\("):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "keyword":
            name, *value = (each.value if isinstance(each, ast.Constant) else None for each in node.args)
            if name:
                named[as_flag(name, *value).split()[0]] = path
    assert "--budget" in named
    assert {flag: path for flag, path in named.items() if flag not in flags} == {}


def test_no_flag_is_spelled_outside_the_command_line(flags):
    nodes = nodes_of_modules_with("--[a-z]")
    texts = [(path, node) for path, node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    spelled = [
        f"{path}:{node.lineno} {flag}"
        for path, node in texts
        for flag in re.findall(r"(?<![\w(-])--[a-z][a-z-]*", node.value)
        if flag in flags
    ]
    assert not spelled, "\n".join(spelled)
