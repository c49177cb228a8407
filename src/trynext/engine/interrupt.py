"""Turns a first Ctrl-C into a request to stop, so that a search can end as it does when its time is up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType


class Abandoned(BaseException):
    """Ends a fit in this process on a deferred Ctrl-C. The call goes on without that fit."""


class _Quit(BaseException):
    """Stands in for KeyboardInterrupt on its way out of a model's code."""


@dataclass
class _Request:
    made: bool = False
    reactions: list[Callable[[], object]] = field(default_factory=list)


_request: ContextVar[_Request | None] = ContextVar("request", default=None)


@contextmanager
def deferring_interrupt() -> Iterator[None]:
    """Inside, the first Ctrl-C only makes `interrupted` true. The second raises KeyboardInterrupt as usual.

    A program's own handler is left alone, and only the main thread may set one.
    """
    usual, request = signal.default_int_handler, _Request()
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def handle(_number: int, _frame: object) -> None:
        if request.made:
            raise KeyboardInterrupt
        request.made = True
        for react in request.reactions:
            react()

    token = _request.set(request)
    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        _request.reset(token)


@contextmanager
def forcing_interrupt() -> Iterator[None]:
    """A KeyboardInterrupt from Ctrl-C ends this block, even if the code inside catches such errors.

    scikit-learn's networks catch them, and would pass a half-trained model off as finished.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            raise _Quit from None

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    except _Quit as stop:
        raise KeyboardInterrupt().with_traceback(stop.__traceback__) from None
    finally:
        # A program's own handler may have put another in its place.
        if signal.getsignal(signal.SIGINT) is handle:
            signal.signal(signal.SIGINT, handler)


def interrupted() -> bool:
    return (request := _request.get()) is not None and request.made


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A deferred Ctrl-C takes effect only after this block."""
    token = _request.set(None)
    try:
        yield
    finally:
        _request.reset(token)


@contextmanager
def on_interrupt(react: Callable[[], object]) -> Iterator[None]:
    """Call `react` on a deferred Ctrl-C inside this block, or at once if there has been one. Outer blocks go first."""
    request = _request.get() or _Request()
    request.reactions.append(react)
    try:
        if request.made:
            react()
        yield
    finally:
        request.reactions.remove(react)
