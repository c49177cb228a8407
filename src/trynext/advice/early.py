"""Answers before a search is over: what is known as it goes on, and a result after Ctrl-C."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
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
# The best of a few dozen remedies that do not help is often two standard errors ahead, but seldom this many.
_CLEAR_ERRORS = 2.5


@dataclass
class _Call:
    keep_model: bool = False
    scored: bool = False

    def stop(self) -> None:
        """Until the model has a score, there is nothing to wait for."""
        if not self.scored:
            raise KeyboardInterrupt
        announce(_STOPPING)


_call: ContextVar[_Call] = ContextVar("call")


def answers_early(call: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Lets the call announce what it knows, and lets Ctrl-C end its search.

    KeyboardInterrupt is still raised, since the user's program must stop too. It carries the `result`.
    """

    @wraps(call)
    def wrapper(*given: Arguments.args, **named: Arguments.kwargs) -> Answer:
        _call.set(current := _Call(bool(named.get("keep_model"))))
        with announcing(), deferring_interrupt(), on_interrupt(current.stop):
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
    _call.get(_Call()).scored = True
    announce(f"Score, before the audit: {outcome.problem.metric.plain_label} {outcome.text(outcome.estimate)}.")
    return outcome


def announce_audit(audit: Audit) -> Audit:
    found = [*(finding.summary for finding in audit.findings), *audit.doubts]
    for sentence in found or ["No leak found."]:
        announce(f"Audit: {sentence}")
    if audit.honest is not audit.start and audit.honest_score:
        announce(f"Score, with every leak closed: {audit.start.text(audit.honest_score)}.")
    return audit


def announce_leader(search: Search) -> None:
    """The best confirmed remedy, or else the best screened one. Its gain is not corrected for selection bias."""
    scored = [attempt for attempt in search.confirmed.values() if attempt.outcome.ok] or search.leaders()
    if _call.get(_Call()).keep_model:
        scored = [attempt for attempt in scored if search.keeps_model(attempt.remedy)]
    if not scored or interrupted():
        return
    best, words = max(scored, key=lambda attempt: attempt.gain.value), "none clearly helps so far"
    if best.gain.value > _CLEAR_ERRORS * best.gain.error:
        words = f"{best.remedy.title}, {best.gain.estimate().signed(search.start.score)} on {best.measured_on}"
    announce(f"{'Next' if search.earlier else 'Leading'} step (provisional): {words}.")
