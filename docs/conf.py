"""Builds the manual as a site: `uv run --group docs sphinx-build -W docs site`.

The pages are plain Markdown, so that they read well as files. What only the site needs is added here as they are read.
"""

import inspect
import pkgutil
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import FunctionType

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
napoleon_google_docstring = napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"
# The name of a command's option begins with two hyphens, which must not become a dash.
smartquotes = False

CALLS = [getattr(trynext, name) for name in trynext.__all__ if inspect.isfunction(getattr(trynext, name))]
BEFORE_NAPOLEON = 400
SHARED = ("to_dict", "save_html", "figures")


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


def documented_classes() -> list[type]:
    """The classes that explain their attributes, apart from the estimators."""
    names = [each.name for each in pkgutil.walk_packages(trynext.__path__, "trynext.")]
    modules = [import_module(name) for name in names if not name.startswith(("trynext.models", "trynext.__main__"))]
    classes = {each for module in modules for each in vars(module).values() if inspect.isclass(each)}
    own = {each for each in classes if each.__module__ in {module.__name__ for module in modules}}
    return sorted((each for each in own if "Attributes\n" in (each.__doc__ or "")), key=lambda each: each.__name__)


def results() -> str:
    """What all results share, then each class. Of its other members, only those that the manual names are public."""
    pages = [page for page in Path(__file__).parent.glob("*.md") if page.name != "architecture.md"]
    public = set(re.findall(r"[`.]([a-z]\w+)[`(]", "".join(page.read_text(encoding="utf-8") for page in pages)))
    directives = [f"automethod:: {Result.__module__}::Result.{name}" for name in SHARED]
    for each in [*documented_classes(), trynext.InputError]:
        listed = re.findall(r"\w+", " ".join(re.findall(r"(?m)^([\w, ]+?)(?: :.*)?\n    \S", inspect.getdoc(each))))
        members = [
            name
            for name in sorted(public - {*SHARED, *listed})
            if isinstance(member := getattr(each, name, None), FunctionType | property | cached_property)
            and member.__doc__
        ]
        options = f"\n   :members: {', '.join(members)}" if members else ""
        directives.append(f"autoclass:: {each.__module__}::{each.__name__}(){options}")
    return autodoc([*directives, "autoclass:: trynext.Folder\n   :members:"])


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
        # The last paragraph of these pages tells a reader of the files to build the site.
        source[0] = source[0].rpartition("\n\n")[0] + "\n\n" + GENERATED[page]()


def untyped(sphinx, what: str, name: str, member, options, lines: list[str]) -> None:
    """Napoleon takes what stands before a property's first colon for its type, so give it an empty one."""
    if what == "property" and lines:
        lines[0] = f": {lines[0]}"


def setup(sphinx) -> None:
    sphinx.connect("autodoc-process-docstring", untyped, priority=BEFORE_NAPOLEON)
    sphinx.connect("source-read", complete)
