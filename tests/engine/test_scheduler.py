import socket
import sys

import pytest

from trynext import InputError
from trynext.engine.backends import dask_client
from trynext.engine.backends.dask_client import connected


def test_an_address_is_closed_again_and_the_users_client_is_not(dask_cluster):
    with connected(dask_cluster.address) as client:
        with connected(client) as same:
            assert same is client
        assert client.submit(abs, -3).result() == 3
    with pytest.raises(InputError, match="client is closed"), connected(client):
        pass


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "stays silent"])
def test_a_port_with_no_scheduler_gets_one_message(listening, monkeypatch, capfd):
    monkeypatch.setattr(dask_client, "CONNECT_SECONDS", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"), connected(address):
            pass
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("client", "message"), [("tcp://127.0.0.1:port", "not the address"), (4, "not int")])
def test_what_is_no_client_is_refused(client, message):
    with pytest.raises(InputError, match=message), connected(client):
        pass


def test_the_missing_extra_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        dask_client.require_dask()
