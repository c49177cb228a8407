"""Running under a cap on memory, as `ulimit -v` and batch schedulers set. It imports nothing large."""

import ctypes
import mmap
import os
import sys

from trynext.engine.backends.workers import ONE_THREAD

# More than the largest library, a thread's stack or OpenBLAS's buffer asks for at once.
_HEADROOM_BYTES = 256 * 2**20
# From glibc's malloc.h.
_M_ARENA_MAX = -8


def cap() -> int | None:
    """The most bytes that this process may reserve, if there is a limit."""
    if sys.platform == "win32":
        return None
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def reserve_less() -> None:
    """Thread pools and allocators reserve gigabytes that they never use, and a cap counts those.

    Call this before NumPy is imported. Workers inherit the settings.
    """
    thrifty = {
        "MALLOC_ARENA_MAX": "1",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",
        **{name: value for name, value in ONE_THREAD.items() if name.endswith("THREADS")},
    }
    for name, value in thrifty.items():
        os.environ.setdefault(name, value)
    # glibc read its variable when this process started.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)


def is_reached() -> bool:
    """Whether the process is close to its cap. A library that meets the cap may raise any kind of error."""
    if cap() is None:
        return False
    try:
        mmap.mmap(-1, _HEADROOM_BYTES, access=mmap.ACCESS_COPY).close()
    except (OSError, MemoryError):
        return True
    return False
