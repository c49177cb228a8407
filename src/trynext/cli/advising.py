"""What `diagnose`, `demo` and `improve` share."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from trynext.cli.arguments import Flag
from trynext.cli.emit import Output, code_files, emit
from trynext.cli.supervised import CommandInputs

if TYPE_CHECKING:
    from trynext.advice.diagnose.result import Diagnosis

Answer = TypeVar("Answer")

# Writing the report takes about this long, and counts against the budget.
_REPORT_SECONDS = 0.8


@Parameter(name="*", group=Group("The advice", sort_key=20))
@dataclass(frozen=True, kw_only=True)
class Advising:
    test: str | None = None
    """A file of test rows. They can reject a step, but never choose one. With no target, only drift is checked."""
    ideas: Annotated[str | None, Parameter(name="--try")] = None
    """A Python file of your own ideas: estimators, and functions from frame to frame."""
    augment: str | None = None
    """FILE.py:FUNCTION that distorts rows. Its copies are tried as more training data."""
    embed: Annotated[list[str] | None, Parameter(consume_multiple=(0, 1), allow_repeating=False, negative=())] = None
    """Try a pretrained encoder of texts or images: a Hugging Face name, a folder, or with no value a default."""
    keep_model: Flag = False
    """Only steps that keep your kind of model."""
    max_latency: float | None = None
    """Only steps that predict one row within this many seconds."""

    @property
    def encoder(self) -> str | bool | None:
        return None if self.embed is None else next(iter(self.embed), True)

    def keywords(self, inputs: CommandInputs) -> dict[str, Any]:
        from trynext.codegen.loading import load_candidates, load_function

        candidates = load_candidates(self.ideas) if self.ideas else {}
        augment = [load_function(self.augment)] if self.augment else []
        return {
            "test": inputs.test,
            "keep": inputs.keep,
            "candidates": {name: loaded.value for name, loaded in candidates.items()},
            "augment": augment[0].value if augment else None,
            "embed": self.encoder,
            "keep_model": self.keep_model,
            "max_latency": self.max_latency,
            "write": inputs.writer([*candidates.values(), *augment]),
            **inputs.options,
        }


def budget_left(budget: float, began: float) -> float:
    """The part of a command's budget that its Python call may use."""
    return max(budget - (time.monotonic() - began) - _REPORT_SECONDS, budget / 2) if budget > 0 else budget


def answer(call: Callable[[], Answer], write: Callable[[Answer], object]) -> None:
    """Make the call, saying what it knows as it goes. Its result is written, also if Ctrl-C cut it short."""
    from trynext.display.progress import announcing
    from trynext.engine.interrupt import deferring_interrupt, interrupted

    try:
        with announcing(always=True):
            result = call()
    except KeyboardInterrupt as stop:
        if not hasattr(stop, "result"):
            raise
        write(stop.result)
        raise KeyboardInterrupt("The report has what was known by then.") from None
    with deferring_interrupt():
        write(result)
        if interrupted():
            raise KeyboardInterrupt("The report is whole.")


def emit_diagnosis(diagnosis: "Diagnosis", output: Output, inputs: CommandInputs | None = None) -> None:
    """Write the report and each step's code. Earlier runs' step files are moved away, unless one is the `--model`."""
    files = code_files("step", diagnosis.steps)
    diagnosed = [inputs.origin.path] if inputs and inputs.origin else []
    emit(diagnosis, output, inputs.tables if inputs else None, files, supersedes="step_*.py", spare=diagnosed)
