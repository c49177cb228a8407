"""The connection to a Dask scheduler."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from trynext.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

# A scheduler that is up answers in milliseconds. Dask's own 30 s would look like a hang.
CONNECT_SECONDS = 4
# Workers that were started together with the scheduler join within this time.
FIRST_WORKER_SECONDS = 10


def require_dask() -> None:
    """Call this before importing from `dask` or `distributed`, which are an extra."""
    try:
        import distributed  # noqa: F401
    except ImportError as error:
        raise InputError(
            'This needs Dask, which is not installed. In your clone of trynext, run: pip install ".[dask]"'
        ) from error


@contextmanager
def connected(client: Any) -> Iterator["Client"]:
    """A client with at least one worker. An address is connected to and closed again; the user's client stays open."""
    require_dask()
    from distributed import Client

    with ExitStack() as stack:
        if isinstance(client, str):
            client = _connect(client)
            stack.callback(_close, client)
        elif not isinstance(client, Client) or client.asynchronous:
            raise InputError(
                "client must be a dask.distributed.Client that is not asynchronous, or a scheduler's address, "
                f"not {type(client).__name__}."
            )
        if client.status != "running":
            raise InputError("The Dask client is closed. Make a new one with dask.distributed.Client(ADDRESS).")
        try:
            if not client.nthreads():
                client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except OSError as error:
            address = client.scheduler.address
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
            ) from error
        yield client


def _connect(address: str) -> "Client":
    from distributed import Client
    from distributed.comm import get_address_host_port, parse_address

    try:
        place = get_address_host_port(address)
    except ValueError as error:
        raise InputError(f'"{address}" is not the address of a Dask scheduler. Give it as tcp://HOST:8786.') from error
    try:
        if parse_address(address)[0] == "tcp":
            _await_greeting(place)
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give the address that "
            "it prints."
        ) from error


def _close(client: "Client") -> None:
    """A client that has lost its scheduler logs a traceback as it closes, on top of our own message."""
    logger = logging.getLogger("distributed.client")
    disabled, logger.disabled = logger.disabled, True
    try:
        client.close()
    finally:
        logger.disabled = disabled


def _await_greeting(place: tuple[str, int]) -> None:
    """Check that the port greets us, as a scheduler does. Dask would wait forever on a silent port, such as 8787."""
    # A refusal is left to Dask, which tries again in case the scheduler is still starting.
    with suppress(ConnectionRefusedError), socket.create_connection(place, CONNECT_SECONDS) as connection:
        if b"\0" not in connection.recv(8):
            raise ConnectionError("another kind of server answered")
