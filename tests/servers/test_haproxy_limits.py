"""With the printed snippet, a split key takes nothing from what HAProxy can hold."""

import contextlib
import re
import socket
import ssl
import struct
from pathlib import Path

import pytest
from support import tls
from support.haproxy import HAProxy, snippet_with_key
from support.processes import usage, wait_until

SITES, MAXCONN = 40, 100


@pytest.mark.slow
def test_forty_sites_serve_the_whole_maxconn_with_a_backend_connection_each(site, tmp_path):
    names = [f"site{number}" for number in range(SITES)]
    (tmp_path / "sites").mkdir()
    for name in names:
        tls.self_signed(site.original, tmp_path / f"sites/{name}.crt", [name])
        (tmp_path / f"sites/{name}.crt.key").symlink_to(site.grant("web", name))
    (tmp_path / "trusted").write_text("".join(path.read_text() for path in tmp_path.glob("sites/*.crt")))
    client = tls.load_context(tmp_path / "trusted")

    with socket.create_server(("127.0.0.1", 0)) as backend, contextlib.ExitStack() as held:
        backend.settimeout(tls.TIMEOUT)
        snippet = site.snippet("haproxy", certificate=tmp_path / "sites")
        options = {"maxconn": MAXCONN, "threads": 4, "backend": backend.getsockname()[1]}
        server = held.enter_context(HAProxy(tmp_path / "haproxy", environment=site.environment, tls=snippet, **options))
        for number in range(MAXCONN):
            visitor = held.enter_context(tls.connect(server.port, client, names[number % SITES]))
            visitor.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert held.enter_context(backend.accept()[0]).recv(100).startswith(b"GET /")


def ask(path, command):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(f"{command}\n".encode())
        return connection.makefile().read()


@pytest.mark.parametrize(
    "maxconn, settings",
    [(200, ""), (200, "maxpipes 700"), (4000, "defaults\noption splice-auto"), (None, "fd-hard-limit 4096")],
    ids=["plain", "maxpipes", "splicing", "automatic maxconn"],
)
def test_the_reserve_adds_to_the_administrators_limits_and_is_not_seen(shared_site, tmp_path, maxconn, settings):
    def limits(name, **options):
        control = tmp_path / f"{name}.sock"
        lines = f"stats socket {control}\n{settings}"
        with HAProxy(tmp_path / name, maxconn=maxconn, settings=lines, **options) as server:
            tls.fetch(server.port, shared_site.certificate)
            assert "hermes" not in ask(control, "show stat")
            assert not re.search("ALERT|WARNING", server.output())
            found = dict(re.findall(r"(Maxsock|Maxconn|Maxpipes): (\d+)", ask(control, "show info")))
        return int(found["Maxconn"]), int(found["Maxpipes"]), int(found["Maxsock"]) - 2 * int(found["Maxconn"])

    connections, pipes, spare = limits("ordinary", key=shared_site.original, certificate=shared_site.certificate)
    split = limits("split", environment=shared_site.environment, tls=snippet_with_key(shared_site, tmp_path))
    assert split == (maxconn or connections - 256, pipes, spare + 512)


def client_hello(trusted):
    sent = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        tls.load_context(trusted).wrap_bio(ssl.MemoryBIO(), sent, server_hostname="localhost").do_handshake()
    return sent.read()


def request_waits_at(nodes):
    """Whether bytes lie unread on a connection to one of the nodes."""
    ports = {f"{node.port:04X}" for node in nodes}
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    return any(row[1][-4:] in ports and row[3] == "01" and int(row[4][-8:], 16) for row in rows)


@pytest.mark.slow
def test_clients_that_hang_up_during_the_signature_leave_nothing_behind(site, tmp_path):
    """With ssl-mode-async, each would leave over 10 KiB."""
    hello, count = client_hello(site.certificate), 40

    def hang_up(port):
        for node in site.nodes:
            node.freeze()
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(hello)
            wait_until(lambda: request_waits_at(site.nodes), "HAProxy to ask the nodes")
        for node in site.nodes:
            node.thaw()
        tls.fetch(port, site.certificate)

    with HAProxy(tmp_path / "haproxy", environment=site.environment, tls=snippet_with_key(site, tmp_path)) as server:
        readings = []
        for rounds in (10, count):
            for _ in range(rounds):
                hang_up(server.port)
            readings.append(usage(server.pids()))
    (memory, descriptors), (later_memory, later_descriptors) = readings
    assert later_memory - memory < 4 * count
    assert later_descriptors - descriptors < count / 4
