"""The relay and the load client of the suite `hermes`, on which its figures rest."""

import contextlib
import json
import os
import socket
import time

import pytest
from support import tls
from support.nginx import Nginx
from support.paths import BUILD, SAMPLES
from support.processes import Daemon, free_port, run

KEY = SAMPLES / "keys" / "rsa-2048.pem"
ROUND_TRIP = 0.1


@contextlib.contextmanager
def dialled(folder, port):
    """A connection to the port through the relay."""
    front = free_port()
    with Daemon([BUILD / "bin/bench_delay", ROUND_TRIP * 1000, front, port], folder / "relay.log") as relay:
        relay.wait_for_log("ready")
        start = time.monotonic()
        with socket.create_connection(("127.0.0.1", front), timeout=tls.TIMEOUT) as near:
            yield near, start
        assert relay.process.poll() is None, relay.output()


@pytest.fixture
def ends(tmp_path):
    """Both ends of a relayed connection, and the time from which it was made."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        dialled(tmp_path, listener.getsockname()[1]) as (near, start),
        listener.accept()[0] as far,
    ):
        far.settimeout(tls.TIMEOUT)
        yield near, far, start


def test_a_new_connection_and_each_answer_take_a_round_trip(ends):
    near, far, start = ends
    for round_trips in (2, 1):
        near.sendall(b"?")
        far.sendall(far.recv(1))
        assert near.recv(1) == b"?"
        assert time.monotonic() - start >= round_trips * ROUND_TRIP
        start = time.monotonic()


def test_a_stream_arrives_whole_and_then_ends(ends):
    near, far, _ = ends
    sent = os.urandom(32 << 20)  # more than the sockets hold
    near.sendall(sent)
    near.shutdown(socket.SHUT_WR)
    with far.makefile("rb") as stream:
        assert stream.read() == sent
    far.sendall(b"the other way is still open")
    far.close()
    with near.makefile("rb") as stream:
        assert stream.read() == b"the other way is still open"


def test_the_relay_hangs_up_if_nobody_listens(tmp_path):
    with dialled(tmp_path, free_port()) as (near, _):
        assert near.recv(1) == b""


def counts(protocol, port):
    """With no time to start more, each of five clients makes one connection."""
    result = json.loads(run(BUILD / "bin/bench_load", protocol, port, 5, 0).stdout)
    return result["served"], result["failed"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("", (5, 0)), ("return 503;", (0, 5)), ("ssl_ecdh_curve secp384r1;", (0, 5))],
    ids=["the page", "an error page", "no handshake"],
)
def test_only_the_right_answer_counts_as_served(tmp_path, settings, expected):
    with Nginx(tmp_path, KEY, tls.self_signed(KEY, tmp_path / "crt"), settings=settings) as nginx:
        assert counts("https", nginx.port) == expected


@pytest.mark.parametrize("protocol", ["https", "imaps", "smtp"])
def test_a_refused_connection_counts_as_failed(protocol):
    assert counts(protocol, free_port()) == (0, 5)
