"""The loop inside a worker process."""

import os
import pickle
import sys
import threading
import time
from typing import Any

# An idle worker saves the next call its start-up, but holds memory, so it leaves after this long.
IDLE_SECONDS = 300


def serve() -> None:
    # The pipes are for messages alone: what a model prints goes to standard error, and it reads nothing.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    state: dict[str, Any] = {}
    threading.Thread(target=_leave_when_unneeded, args=(os.getppid(), state), daemon=True).start()

    import cloudpickle

    import trynext.engine.jobs  # noqa: F401

    reply = None
    while True:
        try:
            replies.write(_pickled(cloudpickle, reply))
            replies.flush()
            request, payload = pickle.load(requests)
        except (EOFError, OSError):
            os._exit(0)
        try:
            reply = _answer(request, payload, state)
        except Exception as error:
            reply = repr(error)
        del payload


def _pickled(pickler: Any, reply: Any) -> bytes:
    try:
        return pickler.dumps(reply)
    except Exception as error:
        return pickler.dumps(repr(error))


def _answer(request: str, payload: bytes, state: dict[str, Any]) -> Any:
    """Text as an answer means that the request could not be carried across."""
    from sklearn import set_config

    from trynext.engine.preparing import Preparer

    if request == "run":
        return pickle.loads(payload).run(state["preparer"])
    state.clear()
    if request == "settle":
        sys.path[:], folder, config = pickle.loads(payload)
        os.chdir(folder)
        set_config(**config)
    if request == "hold":
        state["preparer"] = Preparer(pickle.loads(payload))
    return None


def _leave_when_unneeded(parent: int, state: dict[str, Any]) -> None:
    idle = 0.0
    while os.getppid() == parent and idle < IDLE_SECONDS:
        time.sleep(0.25)
        idle = 0 if state else idle + 0.25
    os._exit(0)
