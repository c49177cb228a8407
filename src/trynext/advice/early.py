"""Answers before a search is over: what is known as it goes on, and a result after Ctrl-C."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from trynext.advice.search.state import Search
from trynext.analyses.audit import Audit
from trynext.display.progress import announce, announcing
from trynext.display.result import Result
from trynext.engine.backends import workers
from trynext.engine.interrupt import deferring_interrupt, interrupted, on_interrupt
from trynext.engine.trial import Outcome
from trynext.errors import InputError

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer", bound=Result)

_STOPPING = "Stopping, to finish with what is known. Press Ctrl-C again to quit at once."
_keep_model = ContextVar("keep_model", default=False)


def answers_early(call: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Lets the call announce what it knows, and lets Ctrl-C end its search.

    KeyboardInterrupt is still raised, since the user's program must stop too. It carries the `result`.
    """

    @wraps(call)
    def wrapper(*given: Arguments.args, **named: Arguments.kwargs) -> Answer:
        _keep_model.set(bool(named.get("keep_model")))
        with announcing(), deferring_interrupt(), on_interrupt(partial(announce, _STOPPING)):
            try:
                result = call(*given, **named)
            except InputError:
                # A fit that the call cannot do without was cut short.
                if interrupted():
                    raise KeyboardInterrupt from None
                raise
            finally:
                if cut_short := interrupted():
                    workers.stop_all()
        if not cut_short:
            return result
        stop = KeyboardInterrupt("What was known by then is this error's `result`: at a prompt, sys.last_value.result")
        stop.result = result  # type: ignore[attr-defined]
        stop.add_note(f"\n{result}")
        raise stop

    return wrapper


def announce_score(outcome: Outcome) -> Outcome:
    announce(f"Score, before the audit: {outcome.problem.metric.plain_label} {outcome.text(outcome.estimate)}.")
    return outcome


def announce_audit(audit: Audit) -> Audit:
    """An audit that was cut short says nothing, since a check that did not run finds no leak."""
    if not interrupted():
        found = [*(finding.summary for finding in audit.findings), *audit.doubts]
        for sentence in found or ["No leak found."]:
            announce(f"Audit: {sentence}")
        if audit.honest is not audit.start and audit.honest_score:
            announce(f"Score, with every leak closed: {audit.start.text(audit.honest_score)}.")
    return audit


def announce_leader(search: Search) -> None:
    """The best result of those on the most rows, if its gain is clear before it is corrected for selection bias."""
    confirmed = [attempt for attempt in search.confirmed.values() if attempt.outcome.ok]
    allowed = [
        each for each in confirmed or search.leaders() if not _keep_model.get() or search.keeps_model(each.remedy)
    ]
    best = max(allowed, key=lambda attempt: attempt.gain.value, default=None)
    label = "Next step" if search.earlier else "Leading step"
    if best is None or interrupted():
        return
    if (gain := best.gain.estimate()).low > 0:
        figures = f"{gain.signed(search.start.score)} on {best.measured_on}"
        announce(f"{label} (provisional): {best.remedy.title}, {figures}.")
    else:
        announce(f"{label} (provisional): none clearly helps so far.")
