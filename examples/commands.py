"""Runs an example's command line the way trynext runs its own."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError

from trynext import Folder, InputError

BAD_INPUT = 2


def run(app: App, arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. Bad input gives one message and no traceback."""
    try:
        return app(arguments, exit_on_error=False, print_error=False, result_action="return_int_as_exit_code_else_zero")
    except (InputError, CycloptsError) as error:
        print(error, file=sys.stderr)
        return BAD_INPUT


def save_report(result: Any, name: str, folder: Folder) -> None:
    with folder.writing(name) as scratch:
        result.save_html(scratch)
    print(f"  Report: {folder.place(name)}")


def main(app: App) -> None:
    """Run the process's own command line, with the examples' progress on standard error."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("examples").setLevel(logging.INFO)
    sys.exit(run(app))
