"""The `trynext` command. Each subcommand's module is imported only when it runs."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from cyclopts import App, CycloptsError

from trynext.cli import memory_cap
from trynext.cli.flags import as_flag
from trynext.cli.gate import GateFailed
from trynext.cli.streams import printing_diverted, reserve_stdout
from trynext.errors import InputError
from trynext.keywords import spelled_by

GATE_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

COMMANDS = {
    "diagnose": "Say why a model is wrong and what to try next.",
    "demo": "Diagnose a model on a data set that comes with scikit-learn.",
    "evaluate": "Diagnose any model from its predictions, without fitting it.",
    "improve": "Apply the best step again and again, and save the model.",
    "predict": "Apply a saved model to new rows.",
    "intervals": "Fit a model of a quantity, with prediction intervals.",
    "audit": "Check whether a score can be trusted.",
    "error-analysis": "Show where the errors are.",
    "review": "Draw a sample of mistakes to read and tag.",
    "tally": "Count the tags of a review, and correct the score.",
    "explain": "Show which columns a model relies on, and how.",
    "label-next": "Choose the rows to label next.",
    "learning-curve": "Score a model against the number of training rows.",
    "validation-curve": "Score a model against one of its settings.",
    "ablate": "Measure what each column or pipeline step is worth.",
    "optimizer-or-objective": "Tell an unfinished fit from the wrong cost function.",
    "history": "List earlier runs.",
    "compare": "Give the paired difference between two runs.",
    "cluster": "Find groups of similar rows.",
    "reduce": "Replace many columns by a few components.",
    "anomalies": "Find strange rows.",
    "recommend": "Learn from ratings, and recommend items.",
    "palette": "Reduce the colors of an image.",
    "stream": "Learn from a file of any size, or from a pipe.",
    "map-reduce": "Fit a linear model exactly on a folder of Parquet files, with Dask.",
}

app = App(
    name="trynext",
    help="Says why a model is wrong and what to try next, and proves it by trying.",
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"trynext.cli.commands.{name.replace('-', '_')}:command", name=name, help=summary, sort_key=position)
app.register_install_completion_command()


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        # Help and the version are cyclopts' own commands, which print to `sys.stdout`.
        with printing_diverted() if command.__module__.startswith("trynext.") else nullcontext(), spelled_by(as_flag):
            command(*given.args, **given.kwargs)
    except (InputError, CycloptsError, GateFailed) as error:
        from trynext.display.escape import printable

        print(printable(str(error)), file=sys.stderr)
        return GATE_FAILED if isinstance(error, GateFailed) else BAD_INPUT
    except KeyboardInterrupt as stop:
        print(f"Stopped. {stop}".strip(), file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        if not (isinstance(error, MemoryError) or memory_cap.is_reached()):
            raise
        print(_out_of_memory(), file=sys.stderr)
        return BAD_INPUT
    return 0


def _out_of_memory() -> str:
    if cap := memory_cap.cap():
        return (
            f"This work does not fit in the {cap / 2**20:,.0f} MB of memory that this process may use. Raise that "
            "limit (see `ulimit -a`), or take a sample. trynext's libraries alone need over 500 MB."
        )
    from trynext.io.limits import out_of_memory

    return str(out_of_memory("This work"))


def main() -> None:
    # The libraries make a great many objects that live to the end. Searching them for garbage, again and again while
    # they are imported and once more on exit, took half a second of every command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if memory_cap.cap():
        memory_cap.reserve_less()
    reserve_stdout()
    try:
        code = run()
        print(end="", flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # Python would fail again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:
            # The reader, such as `head`, has what it wants.
            sys.exit(PIPE_CLOSED)
        print("The disk is full, so the output is not whole. Make room, and run this again.", file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        # The user's code may still print, from a thread or on exit.
        sys.stdout = sys.stderr
    sys.exit(code)
