"""What runs inside a Dask worker. Each of its threads feeds a worker process of ours.

Fits cannot share a process: they seed NumPy and catch warnings, which are global. And in a process of its own a
model can be killed, or crash, without taking the Dask worker and other people's work with it.
"""

import threading

from trynext.engine.backends import workers
from trynext.engine.backends.workers import Parcel, Unsendable, Worker, WorkerLost

# By session and thread.
_crew: dict[tuple[str, int], Worker] = {}


def run_job(
    session: str, name: str, parts: tuple[bytes, ...], job: bytes, own_code: bool, timeout: float | None
) -> bytes | WorkerLost | Unsendable:
    place = session, threading.get_ident()
    worker = _crew.get(place)
    if worker is None or worker.spent:
        if worker:
            worker.kill()
        worker = _crew[place] = workers.acquire()
    worker.tainted |= own_code
    try:
        return worker.run(Parcel(name, parts), job, timeout)
    except (WorkerLost, Unsendable) as error:
        return error


def dismiss(session: str) -> None:
    """Stop this session's fits and free its data. Also clear up after clients that were killed."""
    for place, worker in list(_crew.items()):
        if (place[0] == session or not worker.alive) and _crew.pop(place, None) is not None:
            workers.release(worker)
