"""Builds the manual as a site: `uv run --group docs sphinx-build -W docs site`.

The pages are plain Markdown, so that they read well as files. What only the site needs is added here as they are read.
"""

import inspect
import re
from pathlib import Path

import trynext
import trynext.models
from trynext.cli.app import COMMANDS, app
from trynext.display.result import Result

project = html_title = "trynext"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
add_module_names = html_show_copyright = html_copy_source = html_use_index = False
html_static_path = html_css_files = ["site.css"]
myst_heading_anchors = 3
# Docstrings put code in single backticks.
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"
# The name of a command's option begins with two hyphens, which must not become a dash.
smartquotes = False

CALLS = [getattr(trynext, name) for name in trynext.__all__ if inspect.isfunction(getattr(trynext, name))]


def sidebar(index: str) -> str:
    """A table of contents for each section of the index, with the pages that its lines start with."""
    trees = []
    for caption, body in re.findall(r"(?ms)^## (.*?)$(.*?)(?=^## |\Z)", index):
        pages = [f"{title} <{path}>" for title, path in re.findall(r"(?m)^[-|] \[(.*?)\]\(([\w/]+)\.md\)", body)]
        trees.append("\n".join(["```{toctree}", f":caption: {caption}", ":hidden:", "", *pages, "```"]))
    return "\n".join(trees)


def autodoc(directives: list[str]) -> str:
    return "\n\n".join(f"```{{eval-rst}}\n.. {each}\n```" for each in directives)


def calls() -> str:
    return autodoc([f"autofunction:: trynext.{call.__name__}" for call in CALLS])


def results() -> str:
    """The results that document their attributes, after what they all share."""
    own = [each for each in Result.__subclasses__() if "Attributes" in (each.__doc__ or "")]
    shown = [*sorted(own, key=lambda each: each.__name__), trynext.Estimate, trynext.Folder, trynext.InputError]
    options = "\n   :members:\n   :exclude-members: page, exported"
    shared = [f"automethod:: {Result.__module__}::Result.{name}" for name in ("to_dict", "save_html", "figures")]
    return autodoc(shared + [f"autoclass:: {each.__module__}::{each.__name__}(){options}" for each in shown])


def estimators() -> str:
    return autodoc([f"autoclass:: trynext.models.{name}" for name in trynext.models.__all__])


def commands() -> str:
    text = "\n\n".join(app[name].generate_docs(heading_level=2) for name in COMMANDS)
    # The second line of an option's help is indented, which Markdown would take for code.
    return re.sub(r"\n+ {4,}", " ", text).replace("```console\n", "```console\ntrynext ")


GENERATED = {"api/calls": calls, "api/results": results, "api/estimators": estimators, "api/commands": commands}


def complete(sphinx, page: str, source: list[str]) -> None:
    if page == "index":
        source[0] += "\n" + sidebar(source[0])
    elif page == "changelog":
        source[0] = Path(sphinx.srcdir, "../CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")
    elif page in GENERATED:
        source[0] += "\n" + GENERATED[page]()


def setup(sphinx) -> None:
    sphinx.connect("source-read", complete)
