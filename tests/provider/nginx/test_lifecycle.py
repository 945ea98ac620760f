"""Whatever happens to nginx or to a client while handshakes wait, nothing leaks and nothing is used after its end."""

import contextlib
import os
import resource
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from provider.nginx.front import SAME_USER, Visitor
from support import tls
from support.processes import wait_until

# With so many descriptors a worker runs five jobs at once.
FEW_JOBS, JOBS = "worker_rlimit_nofile 64;", 5

# A worker's first descriptors are its logs, its listening sockets and its event loop.
ALWAYS_OPEN = 8


def assert_served(visitors):
    for visitor in visitors:
        visitor.get_page()


def assert_closed(visitors):
    for visitor in visitors:
        with pytest.raises((ConnectionError, ssl.SSLError)):
            visitor.get_page()


def descriptors_besides_sockets(pid):
    count = 0
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            count += not os.readlink(entry).startswith("socket:")
    return count


def test_a_reload_lets_the_old_worker_finish(front):
    with front() as server:
        old = server.worker()
        with server.nodes_held():
            waiting = server.pause(4)
            server.control("-s", "reload")
            server.wait_for_log("gracefully shutting down")
            waiting += server.pause(2)
        assert_served(waiting)
        server.wait_for_log(f"worker process {old} exited with code 0")


def test_the_binary_upgrade(front):
    # nginx refuses the upgrade while its parent lives, and passes on no variable unasked.
    server = front(daemon=True, main="env LD_LIBRARY_PATH; env LD_PRELOAD; env LSAN_OPTIONS;")

    def master(name="nginx.pid"):
        with contextlib.suppress(FileNotFoundError, ValueError):
            return int((server.folder / name).read_text())

    def has_ended(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        return True

    with open(server.log, "ab") as log:
        subprocess.run(server.command, stdout=log, stderr=log, check=True, **server.options)
    masters = [wait_until(master, "nginx to start")]
    try:
        with server.nodes_held():
            waiting = server.pause(2)
            os.kill(masters[0], signal.SIGUSR2)
            masters.append(wait_until(lambda: master("nginx.pid.oldbin") and master(), "the new master"))
            os.kill(masters[0], signal.SIGQUIT)
            wait_until(lambda: "gracefully shutting down" in server.output(), "the old worker to stop accepting")
            waiting += server.pause(2)
        assert_served(waiting)
        os.kill(masters[1], signal.SIGQUIT)
        wait_until(lambda: all(map(has_ended, masters)), "both masters to end")
    finally:
        for pid in masters:
            if not has_ended(pid):
                os.kill(pid, signal.SIGTERM)
    server.assert_no_trouble()


def test_a_graceful_shutdown_finishes_waiting_and_queued_handshakes(front):
    with front(main=FEW_JOBS) as server:
        with server.nodes_held():
            waiting = server.pause(JOBS) + [server.begin() for _ in range(3)]
            server.fetch_ordinary()
            server.signal(signal.SIGQUIT)
            server.wait_for_log("gracefully shutting down")
        assert_served(waiting)


def test_a_fast_shutdown_does_not_wait(front):
    # nginx itself frees no open connection on this way out.
    with front(environment={"ASAN_OPTIONS": "detect_leaks=0"}) as server, server.nodes_held():
        waiting = server.pause(4)
        server.signal(signal.SIGTERM)
        assert server.process.wait(tls.TIMEOUT) == 0
        assert_closed(waiting)


def test_worker_shutdown_timeout(front):
    with front(main=f"{FEW_JOBS} worker_shutdown_timeout 10ms;") as server:
        old = server.worker()
        with server.nodes_held():
            paused, queued = server.pause(JOBS), [server.begin() for _ in range(3)]
            server.fetch_ordinary()
            server.reload()
            assert_closed(paused)
        assert_closed(queued)
        server.wait_for_log(f"worker process {old} exited with code 0")
        server.fetch()


def test_handshakes_time_out_while_they_wait_or_queue(front):
    """The worker then has no timer of nginx's left, and must still outlive its jobs."""
    with front(main=f"{FEW_JOBS} error_log info.log info;", settings="client_header_timeout 1s;") as server:
        with server.nodes_held():
            assert_closed([server.begin() for _ in range(JOBS + 3)])
            assert server.pauses() == JOBS
            server.signal(signal.SIGQUIT)
            server.wait_for_log("gracefully shutting down")
        server.process.wait(tls.TIMEOUT)
        assert (server.folder / "info.log").read_text().count("client timed out") == JOBS + 3


@pytest.mark.parametrize("hang_up", [Visitor.close, Visitor.reset])
def test_clients_hang_up(front, hang_up):
    with front(main=FEW_JOBS) as server:
        server.fetch()
        worker = server.worker()
        before = descriptors_besides_sockets(worker)
        for _ in range(3):
            pauses = server.pauses()
            with server.nodes_held():
                waiting = server.pause(JOBS) + [server.begin() for _ in range(6)]
                server.fetch_ordinary()
                for visitor in waiting[:-2]:
                    hang_up(visitor)
                server.fetch_ordinary()
            assert_served(waiting[-2:])
            assert server.pauses() <= pauses + JOBS + 2  # nothing is signed for those who left the queue
            wait_until(lambda: descriptors_besides_sockets(worker) <= before, "the jobs' descriptors to close")
        assert "[crit]" not in server.output()


def test_nginx_reuses_idle_connections_and_spares_the_waiting_ones(front):
    with front(events="worker_connections 20;") as server:
        with server.nodes_held():
            waiting = server.pause(12)  # if a job took a connection, these would not fit
            with contextlib.ExitStack() as idle:
                for _ in range(20):
                    context = tls.context(server.ordinary_certificate)
                    idle.enter_context(tls.connect(server.other_port, context, "ordinary"))
                server.wait_for_log("worker_connections are not enough, reusing connections")
        assert_served(waiting)


def test_a_surge_fits_in_few_descriptors(front):
    with front(main="worker_rlimit_nofile 128;") as server:
        with server.nodes_held():
            waiting = [server.begin() for _ in range(60)]
            server.fetch_ordinary()
        assert_served(waiting)
        assert "[crit]" not in server.output()


def test_the_descriptors_run_out(front):
    with front(main=SAME_USER) as server:
        server.fetch()
        worker = server.worker()
        limits = resource.prlimit(worker, resource.RLIMIT_NOFILE)
        accepted = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(3)]  # before those below
        with server.nodes_held():
            waiting = server.pause(2)
            resource.prlimit(worker, resource.RLIMIT_NOFILE, (ALWAYS_OPEN, limits[1]))
            assert_closed([server.begin(plain) for plain in accepted])
            server.wait_for_log("Too many open files")
            resource.prlimit(worker, resource.RLIMIT_NOFILE, limits)
        assert_served(waiting)
        server.fetch()


def test_reloads_and_impatient_clients_under_load(front, site):
    server = front(main="timer_resolution 1ms;", events="accept_mutex on;")  # signals on the jobs' stacks too
    with server, tls.page_load(server.port, site.certificate) as load:
        with tls.Load(lambda: server.begin().reset(), threads=1, limit=300) as impatient:
            for _ in range(3):
                wanted = load.succeeded + 40
                wait_until(lambda wanted=wanted: load.succeeded >= wanted or load.failures, "more pages")
                server.reload()
        assert impatient.succeeded
    assert not load.failures
