"""The loop inside a worker process."""

import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from trynext.engine.backends.workers import OUT_OF_MEMORY_CODE

# An idle worker saves the next call its start-up, but holds memory, so it leaves after this long.
IDLE_SECONDS = 300

Request = tuple[str, list[bytearray]]


class _Server:
    def __init__(self) -> None:
        self.out_of_memory = False
        self._preparer: Any = None

    def answer(self, request: str, parts: list[bytearray]) -> bytes | str:
        """Text as an answer says why the request could not be carried across."""
        try:
            return getattr(self, request)(*parts) or b""
        except (Exception, SystemExit) as error:
            # A job that is refused runs in the user's process, which must not get one that exhausts memory.
            if request == "run" and isinstance(error, MemoryError):
                raise
            return f"{type(error).__name__}: {error}"

    def hold(self, surroundings: bytearray, problem: bytearray, *arrays: bytearray) -> None:
        from sklearn import set_config

        from trynext.engine.preparing import Preparer

        config, place = pickle.loads(surroundings)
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

        from trynext.engine.memory import run_tidily
        from trynext.engine.trial import Failure

        fits = run_tidily(pickle.loads(job), self._preparer)
        self.out_of_memory = any(fit.failure is Failure.OUT_OF_MEMORY for fit in fits)
        return cloudpickle.dumps(fits)

    def forget(self) -> None:
        self._preparer = None


def serve() -> None:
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
        _import_libraries()
    except Exception:
        # As under a cap on memory. The parent says that no worker started, and fits the models itself.
        _leave()
    server = _Server()
    reply: bytes | str = b""
    with _leaving():
        while True:
            pickle.dump((reply, server.out_of_memory), replies)
            replies.flush()
            reply = server.answer(*waiting.get(timeout=IDLE_SECONDS))


def _import_libraries() -> None:
    # Imports make no garbage, and looking for it takes a good part of their time.
    gc.disable()
    for module in ("trynext.engine.memory", "trynext.models.named"):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    # Cached bytecode is told from its source by the second, so it could hide the user's next edit.
    sys.dont_write_bytecode = True


def _listen(requests: BinaryIO, waiting: queue.SimpleQueue[Request]) -> None:
    """Reads on during a fit. Every system closes the pipe when the parent ends, however it ends, and so ends this."""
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
