"""A cluster whose nodes are a round trip away."""

import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.cluster import Cluster
from support.processes import Daemon, free_port

from .lab import NO_REFRESH, USUAL, Key, Lab

PROBE_INTERVAL = 0.05


@contextmanager
def relay(program: Path, log: Path, round_trip_ms: float, routes: Mapping[int, int]) -> Iterator[int]:
    """Meanwhile each port of `routes` leads to its value, with that delay. Gives the relay's process id."""
    with Daemon([program, round_trip_ms, *(port for route in routes.items() for port in route)], log) as daemon:
        daemon.wait_for_log("ready")
        with suppress(PermissionError):  # a network does not wait for a core; the probe shows it if the relay does
            os.sched_setscheduler(daemon.process.pid, os.SCHED_FIFO, os.sched_param(1))
        yield daemon.process.pid


@dataclass(frozen=True)
class Probe:
    """Both ends of one connection that takes the same way as those to the nodes."""

    near: socket.socket
    far: socket.socket

    def round_trip_ms(self) -> float:
        start = time.perf_counter()
        self.near.sendall(b"?")
        self.far.sendall(self.far.recv(1))
        self.near.recv(1)
        return 1000 * (time.perf_counter() - start)

    @contextmanager
    def sampling(self, samples: list[float]) -> Iterator[None]:
        """Adds round trips to the list meanwhile."""
        stop = threading.Event()

        def sample() -> None:
            while not stop.is_set():
                samples.append(self.round_trip_ms())
                stop.wait(PROBE_INTERVAL)

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@dataclass(frozen=True)
class DistantCluster:
    key: Key
    nodes: list[Any]
    probe: Probe
    relay_pid: int | None

    def relay_cpu_us(self) -> float:
        return int(Path(f"/proc/{self.relay_pid}/schedstat").read_text().split()[0]) / 1000 if self.relay_pid else 0


@contextmanager
def distant_cluster(lab: Lab, round_trip_ms: int) -> Iterator[DistantCluster]:
    """Three nodes of their own with a 2-of-3 key, under a default grant. At 0 ms there is no relay."""
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(lab.cluster.prefix, lab.scratch("cluster"), nodes=0))
        nodes = [cluster.start_node() for _ in range(USUAL.nodes)]
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        ports = [*(node.port for node in nodes), listener.getsockname()[1]]
        pid = None
        if round_trip_ms:
            routes = {free_port(): port for port in ports}
            pid = stack.enter_context(relay(lab.delay_program, cluster.folder / "relay.log", round_trip_ms, routes))
            ports = list(routes)
        *node_ports, probe_port = ports

        for node, port in zip(nodes, node_ports, strict=True):
            cluster.hermes("node", "add", node.name, f"127.0.0.1:{port}", node.token)
        original = lab.ordinary_key()
        cluster.split(original.file, "web", USUAL.threshold, "--refresh", NO_REFRESH)
        provider = {"OPENSSL_CONF": cluster.openssl_environment()["OPENSSL_CONF"]}
        key = Key(str(USUAL), cluster.plain_grant("web"), original.certificate, provider, "web")

        near = stack.enter_context(socket.create_connection(("127.0.0.1", probe_port)))
        probe = Probe(near, stack.enter_context(listener.accept()[0]))
        probe.round_trip_ms()  # the first waits for the connection
        yield DistantCluster(key, nodes, probe, pid)
