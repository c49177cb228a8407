"""The loop inside a worker process."""

import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from trynext.engine.backends.workers import OUT_OF_MEMORY_CODE
from trynext.keywords import spelled_by

# An idle worker saves the next call its start-up, but holds memory, so it leaves after this long.
IDLE_SECONDS = 300
# The jobs of one run follow each other more closely than this.
_PAUSE_SECONDS = 0.01

Request = tuple[str, list[bytearray]]


class _Server:
    def __init__(self) -> None:
        self.out_of_memory = False
        self._preparer: Any = None

    def answer(self, request: str, parts: list[bytearray]) -> bytes | str:
        """Call the method named `request`. The answer is bytes if it worked, and the error's text if it did not."""
        try:
            return getattr(self, request)(*parts) or b""
        except (Exception, SystemExit) as error:
            # A job that gets an error's text is run again in the user's process, which must not run out of memory.
            if request == "run" and isinstance(error, MemoryError):
                raise
            return f"{type(error).__name__}: {error}"

    def hold(self, surroundings: bytearray, problem: bytearray, *arrays: bytearray) -> None:
        from sklearn import set_config

        from trynext.engine.preparing import Preparer

        config, self._speller, place = pickle.loads(surroundings)
        set_config(**config)
        if place:
            sys.path[:], folder, variables = place
            importlib.invalidate_caches()
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(variables)
        self._preparer = Preparer(pickle.loads(problem, buffers=arrays))

    def run(self, job: bytearray) -> bytes:
        import cloudpickle

        from trynext.engine.memory import run_and_free
        from trynext.engine.trial import Failure

        with spelled_by(self._speller):
            fits = run_and_free(pickle.loads(job), self._preparer)
        self.out_of_memory = any(fit.failure is Failure.OUT_OF_MEMORY for fit in fits)
        return cloudpickle.dumps(fits)

    def call(self, function: bytearray) -> bytes:
        return pickle.dumps(pickle.loads(function)())

    def forget(self) -> None:
        self._preparer = None


def serve(draws: bool) -> None:
    # The pipes are for messages alone: what a model prints goes to standard error, and it reads nothing.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(OSError):
        # When memory runs out, Linux should end this process, which costs one trial, and not the user's.
        Path("/proc/self/oom_score_adj").write_text("1000")
    waiting: queue.SimpleQueue[Request] = queue.SimpleQueue()
    try:
        threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
        chores = _import_libraries(draws)
    except Exception:
        # Under a cap on memory, imports fail with all kinds of errors. The parent warns, and fits the models itself.
        _leave()
    server = _Server()
    reply: bytes | str = b""
    with _leaving():
        while True:
            pickle.dump((reply, server.out_of_memory), replies)
            replies.flush()
            reply = server.answer(*_next_request(waiting, chores))


def _next_request(waiting: queue.SimpleQueue[Request], chores: list[Callable[[], object]]) -> Request:
    while chores:
        with suppress(queue.Empty):
            return waiting.get(timeout=_PAUSE_SECONDS)
        # A chore that fails will fail again where its work is needed, and is reported there.
        with suppress(Exception):
            chores.pop(0)()
    return waiting.get(timeout=IDLE_SECONDS)


def _import_libraries(draws: bool) -> list[Callable[[], object]]:
    """Import what every fit needs. Returns the chores that are left for idle time."""
    # Imports leave little garbage, and the collector would take a good part of their time.
    gc.disable()
    importlib.import_module("trynext.engine.memory")
    from trynext.engine.rendering import PREPARATIONS
    from trynext.pipelines.boosting import has_lightgbm

    gc.freeze()
    gc.enable()
    # Python checks cached bytecode against the source's time in whole seconds, so it could miss the user's next edit.
    sys.dont_write_bytecode = True
    return [has_lightgbm, *PREPARATIONS] if draws else []


def _listen(requests: BinaryIO, waiting: queue.SimpleQueue[Request]) -> None:
    """Read requests, also during a fit. However the parent ends, its pipe closes, and that ends this process too."""
    with _leaving():
        while True:
            waiting.put(_read(requests))


def _read(requests: BinaryIO) -> Request:
    request, sizes = pickle.load(requests)
    parts = [bytearray(size) for size in sizes]
    if [requests.readinto(part) for part in parts] != sizes:  # type: ignore[attr-defined]
        raise EOFError
    return request, parts


@contextmanager
def _leaving() -> Iterator[None]:
    """End the process when the parent has gone, no request has come for long, or memory has run out."""
    try:
        yield
    except MemoryError:
        os._exit(OUT_OF_MEMORY_CODE)
    except (EOFError, OSError, pickle.UnpicklingError, queue.Empty):
        _leave()


def _leave() -> NoReturn:
    """End together with any process that a model has started."""
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)
