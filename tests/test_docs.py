"""The manual's code runs, its commands exist, and its links lead somewhere."""

import re
import shlex
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from trynext.cli.app import COMMANDS, app

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EVERY_PAGE = [*MANUAL, *sorted(ROOT.glob("docs/*/*.md")), ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/**/*.md"))]
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, *languages):
    """Each block, with empty lines before it so that a traceback gives its lines on the page."""
    text = text_of(page)
    found = (match for match in FENCE.finditer(text) if match[1] in languages)
    return ["\n" * text.count("\n", 0, match.start(2)) + match[2] for match in found]


def prose(page):
    return FENCE.sub("", text_of(page))


def command_lines(page):
    """The arguments of each trynext command in a shell block, up to a pipe or a redirection."""
    lines = [line for block in blocks(page, "sh", "bash") for line in block.replace("\\\n", " ").splitlines()]
    for block in blocks(page, "console", "text", ""):
        lines += re.findall(r"(?m)^\$ (.*)", block.replace("\\\n", " "))
    for line in lines:
        for rest in re.findall(r"(?:^|\| |&& |uv run |/bin/)trynext (?=(.*))", line):
            words = shlex.split(rest, comments=True)
            yield list(takewhile(lambda word: not re.match(r"[|<>&;]|2>", word), words))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@for_each([page for page in MANUAL if blocks(page, "python")])
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@for_each(EVERY_PAGE)
def test_the_commands_parse(page):
    for arguments in command_lines(page):
        app.parse_args(arguments, exit_on_error=False, print_error=False)
    # In a sentence a command may be partial, so only its names are checked.
    for command, rest in re.findall(r"`trynext ([a-z][a-z-]*)([^`]*)`", prose(page)):
        assert command in COMMANDS
        if options := set(re.findall(r"\s(--[a-z-]+)", rest)) - {"--help"}:
            assert options <= {name for each in app[command].assemble_argument_collection() for name in each.names}


@for_each(EVERY_PAGE)
def test_the_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target)


@for_each(EVERY_PAGE)
def test_no_install_command_asks_a_registry_for_trynext(page):
    """The name is not ours there, so it could fetch a stranger's package."""
    assert not re.findall(r"""(?:install|uv add|uvx) (?:-\S+ )*["']?trynext(?!\S* ?@)""", text_of(page))
