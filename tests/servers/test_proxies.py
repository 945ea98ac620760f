"""Unmodified nginx and HAProxy with a split key, configured by `hermes config`."""

import contextlib
import os
import socket
import ssl

import pytest
from support import tls
from support.haproxy import HAProxy, snippet_with_key
from support.nginx import Nginx
from support.processes import wait_until
from support.server import PAGE
from support.site import KEYS


def nginx(site, folder):
    return Nginx(
        folder, environment=site.environment, tls=site.snippet("nginx"), settings="ssl_protocols TLSv1.2 TLSv1.3;"
    )


def haproxy(site, folder, more_of_bind="", **options):
    snippet = f"{snippet_with_key(site, folder).rstrip()} {more_of_bind}"
    return HAProxy(folder, environment=site.environment, tls=snippet, **options)


def threaded_haproxy(site, folder):
    return haproxy(site, folder, threads=4)


def pausing_haproxy(site, folder):
    return haproxy(site, folder, threads=4, settings="ssl-mode-async")


@pytest.mark.parametrize("make", [nginx, haproxy, threaded_haproxy, pausing_haproxy])
def test_it_serves_also_with_a_node_down(site, tmp_path, make):
    with make(site, tmp_path) as server:
        for version in (tls.TLS12, tls.TLS13):
            tls.fetch(server.port, site.certificate, version=version)
        assert PAGE.decode() in tls.gnutls_cli(server.port, site.certificate).stdout
        site["n1"].kill()
        tls.fetch_many(server.port, site.certificate, 40)

        site["n2"].kill()
        with pytest.raises(OSError):
            tls.fetch(server.port, site.certificate)
        server.wait_for_log("hermes: key web needs 2 of 3 nodes")


def test_nginx_reloads(shared_site, tmp_path):
    with nginx(shared_site, tmp_path) as server:
        for _ in range(2):
            tls.fetch_many(server.port, shared_site.certificate, 8)
            workers = set(server.pids()[1:])
            server.reload()
            wait_until(lambda old=workers: not old & set(server.pids()), "the old workers to leave")
        tls.fetch_many(server.port, shared_site.certificate, 8)


def begin_handshake(port, trusted):
    """Sends the ClientHello."""
    plain = socket.create_connection(("127.0.0.1", port))
    connection = tls.context(trusted).wrap_socket(plain, server_hostname="localhost", do_handshake_on_connect=False)
    connection.setblocking(False)
    with pytest.raises(ssl.SSLWantReadError):
        connection.do_handshake()
    connection.settimeout(tls.TIMEOUT)
    return connection


def timers_of(process):
    count = 0
    for entry in os.scandir(f"/proc/{process.pid}/fd"):
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            count += "timerfd" in os.readlink(entry)
    return count


def test_a_host_that_asks_for_async_jobs_serves_others_while_handshakes_wait(site, tmp_path):
    other = tls.self_signed(KEYS / "rsa-3072.pem", tmp_path / "other.crt", ["other"])
    (tmp_path / "other.crt.key").symlink_to(KEYS / "rsa-3072.pem")
    with haproxy(site, tmp_path, f"crt {other}", settings="ssl-mode-async") as server:

        def stall_and_resume():
            for node in site.nodes:
                node.freeze()
            waiting = [begin_handshake(server.port, site.certificate) for _ in range(6)]
            wait_until(lambda: timers_of(server.process) >= len(waiting), "the handshakes to pause")
            tls.fetch(server.port, other, "other")
            assert timers_of(server.process) >= len(waiting)
            for impatient in waiting[:3]:
                impatient.close()
            tls.fetch(server.port, other, "other")
            for node in site.nodes:
                node.thaw()
            for connection in waiting[3:]:
                with connection:
                    connection.do_handshake()

        def wait_for_jobs_to_end():
            wait_until(lambda: timers_of(server.process) == 0, "the descriptors of finished jobs to close")

        for _ in range(3):
            stall_and_resume()
            wait_for_jobs_to_end()  # or the next round would count these
        tls.fetch_many(server.port, site.certificate, 60, threads=8)
        wait_for_jobs_to_end()
