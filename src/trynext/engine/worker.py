"""The loop inside a worker process."""

import gc
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

# An idle worker saves the next call its start-up, but holds memory, so it leaves after this long.
IDLE_SECONDS = 300
_WATCH_SECONDS = 0.25


class _Server:
    def __init__(self) -> None:
        self.idle_since: float | None = time.monotonic()
        self._preparer: Any = None

    def answer(self, request: str, parts: list[bytearray]) -> bytes | str:
        """Text as an answer says why the request could not be carried across."""
        self.idle_since = None
        try:
            return getattr(self, request)(*parts) or b""
        except (Exception, SystemExit) as error:
            return f"{type(error).__name__}: {error}"
        finally:
            self.idle_since = time.monotonic()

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

        from trynext.engine.footprint import run_tidily

        return cloudpickle.dumps(run_tidily(pickle.loads(job), self._preparer))

    def forget(self) -> None:
        self._preparer = None


def serve() -> None:
    # The pipes are for messages alone: what a model prints goes to standard error, and it reads nothing.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    server = _Server()
    threading.Thread(target=_leave_when_unneeded, args=(os.getppid(), server), daemon=True).start()
    with suppress(OSError):
        # When memory runs out, Linux should end this process, which costs one trial, and not the user's.
        Path("/proc/self/oom_score_adj").write_text("1000")
    _import_libraries()
    reply: bytes | str = b""
    with suppress(EOFError, OSError):
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            reply = server.answer(*_read(requests))
    _leave()


def _import_libraries() -> None:
    # Imports make no garbage, and looking for it takes a good part of their time.
    gc.disable()
    for module in ("trynext.engine.footprint", "trynext.models.named"):
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    # Cached bytecode is told from its source by the second, so it could hide the user's next edit.
    sys.dont_write_bytecode = True


def _read(requests: BinaryIO) -> tuple[str, list[bytearray]]:
    request, sizes = pickle.load(requests)
    parts = [bytearray(size) for size in sizes]
    if [requests.readinto(part) for part in parts] != sizes:  # type: ignore[attr-defined]
        raise EOFError
    return request, parts


def _leave_when_unneeded(parent: int, server: _Server) -> None:
    while os.getppid() == parent and time.monotonic() - (server.idle_since or time.monotonic()) < IDLE_SECONDS:
        time.sleep(_WATCH_SECONDS)
    _leave()


def _leave() -> NoReturn:
    """End together with any process that a model has started."""
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)
