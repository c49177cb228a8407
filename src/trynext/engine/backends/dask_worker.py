"""What runs inside a Dask worker. Each of its threads hands its jobs to a child process.

Fits cannot share a process, because they seed NumPy and catch warnings, which are global. In a process of its own, a
model can also be killed, or crash, without taking the Dask worker and other people's work with it.
"""

import threading
import time
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from trynext.display.words import listing
from trynext.engine.backends import workers
from trynext.engine.backends.workers import PackedProblem, Unsendable, Worker, WorkerLost
from trynext.errors import InputError
from trynext.store.environment import versions

SAME_EVERYWHERE = "Install the same trynext and libraries on the scheduler and on every worker as here."

# By session and thread.
_children: dict[tuple[str, int], Worker] = {}
# A task can start just after it was cancelled. These sessions' tasks do nothing.
_dismissed: set[str] = set()


@dataclass(frozen=True)
class DaskJob:
    """A pickled job. `problem` is its problem's token, and `versions` are the client's versions of `libraries`."""

    session: str
    problem: int
    job: bytes
    own_code: bool
    timeout: float | None
    libraries: list[str]
    versions: dict[str, str]


class DataNeeded(NamedTuple):
    """The answer to a job that came without data, to a child process that does not hold it yet."""

    address: str


Reply: TypeAlias = bytes | DataNeeded | WorkerLost | Unsendable


def run_job(request: DaskJob, data: tuple[bytes, ...]) -> tuple[Reply, float]:
    """The pickled fits or the reason that there are none, and the seconds that the job took."""
    from distributed import get_worker

    began, place = time.monotonic(), (request.session, threading.get_ident())
    if place not in _children:
        check_versions(get_worker().address, versions(request.libraries), request.versions)
    if request.session in _dismissed:
        return WorkerLost("it was cancelled"), 0.0
    child = _children.get(place)
    if child is None or child.needs_replacing:
        if child:
            child.kill()
        child = _children[place] = workers.acquire()
    name = f"{request.session}-{request.problem}"
    if not data and child.holds != name:
        return DataNeeded(get_worker().address), 0.0
    child.ran_user_code |= request.own_code
    try:
        fits = child.run(PackedProblem(name, data), request.job, request.timeout)
    except (WorkerLost, Unsendable) as error:
        return error, 0.0
    return fits, time.monotonic() - began


def check_versions(address: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    """A worker with other code would give other results, so it is refused."""
    if others := [f"{name} {theirs.get(name)} (here {ours[name]})" for name in ours if theirs.get(name) != ours[name]]:
        raise InputError(f"The Dask worker at {address} has {listing(others)}. {SAME_EVERYWHERE}")


def dismiss(session: str) -> None:
    """Stop this session's fits and free its data. Also clear up after clients that were killed."""
    _dismissed.add(session)
    for place, child in list(_children.items()):
        if (place[0] == session or not child.alive) and _children.pop(place, None) is not None:
            workers.release(child)
