"""Existing TCP services through the tunnel and the front end."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.processes import free_port, run


def fetch(tunnel, *options):
    return run("curl", "-sSf", "--noproxy", "*", *options, f"http://{tunnel.address}/page", text=False).stdout


def test_curl_fetches_pages_while_an_instance_is_killed(graphene, web_service, tmp_path):
    instances = [graphene.serve(f"--forward {web_service} --instance {number}") for number in range(2)]
    tunnel = graphene.tunnel(graphene.start("front-end", " ".join(instance.address for instance in instances)))
    page = (tmp_path / "page").read_bytes()
    assert [fetch(tunnel) == page for _ in range(4)] == [True] * 4
    for victim in instances:
        with ThreadPoolExecutor(4) as pool:  # a transfer that the victim carries breaks, visibly, and curl starts again
            options = ("--retry", "2", "--retry-all-errors", "--retry-delay", "1", "-o")
            files = [tmp_path / f"copy{number}" for number in range(12)]
            fetches = [pool.submit(fetch, tunnel, *options, file) for file in files]
            fetches[0].result()
            victim.kill()
            assert [done.result() for done in fetches] == [b""] * 12
        assert all(file.read_bytes() == page for file in files)
        assert [fetch(tunnel) == page for _ in range(4)] == [True] * 4
        victim.start()


def test_both_directions_run_at_once_and_close_in_order(graphene, echo_service):
    tunnel = graphene.tunnel(graphene.serve(f"--forward {echo_service}"))
    data = os.urandom(24_000_000)  # more than a window of requests, and than the sockets hold
    with socket.create_connection(("127.0.0.1", tunnel.port), timeout=60) as stream, ThreadPoolExecutor() as pool:
        pool.submit(lambda: (stream.sendall(data), stream.shutdown(socket.SHUT_WR)))
        assert stream.makefile("rb").read() == data


def test_a_long_upload_passes_a_waiting_read(graphene):
    with socket.create_server(("127.0.0.1", 0)) as sink:
        server = graphene.serve(f"--forward 127.0.0.1:{sink.getsockname()[1]}")
        tunnel = graphene.tunnel(server)
        sink.settimeout(30)
        with socket.create_connection(("127.0.0.1", tunnel.port), timeout=30) as stream:
            stream.sendall(b"!")
            while not (far_end := sink.accept()[0]).recv(1):  # pass over the probe for the tunnel's port
                far_end.close()
            with far_end:
                far_end.settimeout(8)  # less than a READ waits
                for _ in range(600):
                    stream.sendall(b"x")
                    assert far_end.recv(1) == b"x"


def test_a_failure_resets_the_local_connection(graphene):
    server = graphene.serve(f"--forward 127.0.0.1:{free_port()}")
    tunnel = graphene.tunnel(server)
    with (
        pytest.raises(ConnectionResetError),
        socket.create_connection(("127.0.0.1", tunnel.port), timeout=30) as stream,
    ):
        stream.recv(1)
    server.wait_for_log("Connection refused")
    assert (tunnel.stop(), server.stop()) == (0, 0)
