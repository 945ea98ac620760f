"""What the round trip to the nodes costs each server."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from statistics import median

from harness import BenchError, Figure

from . import servers
from .lab import Lab
from .relay import DistantCluster, distant_cluster
from .servers import Kind, Run, failures, load, rate_text, warm_up

ROUND_TRIPS_MS = (0, 2, 10, 30)
CLIENTS = 64
KINDS = (
    servers.APACHE,
    servers.NGINX,
    servers.NGINX_MODULE,
    servers.HAPROXY_DEFAULT,
    servers.HAPROXY_WIDE,
    servers.SMTPD,
    servers.TLSPROXY,
    servers.DOVECOT,
    servers.DOVECOT_LONG_LIVED,
)


@dataclass
class Cell:
    """One server at one distance. Each run of the split key has the ordinary key's run of the same round."""

    split: list[Run] = field(default_factory=list)
    ordinary: list[Run] = field(default_factory=list)
    round_trips_ms: list[float] = field(default_factory=list)

    @property
    def share(self) -> float:
        return median(split.rate / ordinary.rate for split, ordinary in zip(self.split, self.ordinary, strict=True))


def measure_server(
    lab: Lab, kind: Kind, clusters: Mapping[int, DistantCluster], rounds: int, seconds: float
) -> dict[int, Cell]:
    """The ordinary key has its turn in the middle of each round, so that it is close in time to all the others."""
    lab.bench.progress(f"{kind.label}, nodes at {', '.join(map(str, clusters))} ms")
    with ExitStack() as stack:
        ordinary = stack.enter_context(kind.server(lab, lab.ordinary_key()))
        split = {ms: stack.enter_context(kind.server(lab, cluster.key)) for ms, cluster in clusters.items()}
        warm_up(lab, kind, ordinary, 1)
        for ms, server in split.items():
            if warm_up(lab, kind, server, 1).rate * ms > 1000:
                raise BenchError(f"{kind.label} made a handshake in less than {ms} ms, so it did not use the relay")

        ordinary_runs: list[Run] = []
        cells = {ms: Cell(ordinary=ordinary_runs) for ms in clusters}
        for _ in range(rounds):
            for turn, (ms, cell) in enumerate(cells.items()):
                if turn == len(cells) // 2:
                    ordinary_runs.append(load(lab, kind, ordinary, CLIENTS, seconds))
                with clusters[ms].probe.sampling(cell.round_trips_ms):
                    cell.split.append(load(lab, kind, split[ms], CLIENTS, seconds))
    return cells


def measure(lab: Lab) -> Iterator[Figure]:
    distances = (10,) if lab.bench.quick else ROUND_TRIPS_MS
    rounds, seconds = (1, 0.1) if lab.bench.quick else (3, 0.7)
    with ExitStack() as stack:
        clusters = {ms: stack.enter_context(distant_cluster(lab, ms)) for ms in distances}
        idle_ms = [median(cluster.probe.round_trip_ms() for _ in range(20)) for cluster in clusters.values()]
        table = {kind.label: measure_server(lab, kind, clusters, rounds, seconds) for kind in KINDS if kind.can_run}
        relay_us = sum(cluster.relay_cpu_us() for cluster in clusters.values())
    if len(table) < len(KINDS):
        lab.bench.note("No rows for Postfix and Dovecot: their chroots need root.")

    loaded_ms = [median(each for cells in table.values() for each in cells[ms].round_trips_ms) for ms in distances]
    rows = [
        [
            label,
            rate_text(cells[distances[0]].ordinary),
            *(f"{cell.share:.2f}{failures(cell.split)}" for cell in cells.values()),
        ]
        for label, cells in table.items()
    ]
    rows.append(["Measured round trip when idle, ms", "", *(f"{ms:.2f}" for ms in idle_ms)])
    rows.append(["The same under load", "", *(f"{ms:.2f}" for ms in loaded_ms)])
    lab.bench.table(["Server", "Ordinary key, a second", *(f"{ms} ms" for ms in distances)], rows)
    lab.bench.details["distance"] = {
        label: {
            ms: {"share": cell.share, "split": [*map(asdict, cell.split)], "ordinary": [*map(asdict, cell.ordinary)]}
            for ms, cell in cells.items()
        }
        for label, cells in table.items()
    }

    baselines = [run for cells in table.values() for run in cells[distances[0]].ordinary]
    runs = baselines + [run for cells in table.values() for cell in cells.values() for run in cell.split]
    relayed = sum(run.served for cells in table.values() for ms in distances if ms for run in cells[ms].split)
    busiest = max(run.cpu_seconds / run.seconds for run in baselines)
    yield Figure("distance_failed", sum(run.failed for run in runs), "handshakes that failed, in the whole table")
    yield Figure("distance_client_cores", busiest, "the most CPU that the load client took, with its two threads")
    yield Figure("distance_relay_us", relay_us / relayed, "the relay's CPU for each handshake", "us")


def measure_nginx(lab: Lab) -> Iterator[Figure]:
    rounds, seconds = (1, 0.2) if lab.bench.quick else (5, 1)
    with distant_cluster(lab, 20) as cluster:
        cell = measure_server(lab, servers.NGINX_MODULE, {20: cluster}, rounds, seconds)[20]
    meaning = "rate of one nginx worker with the module, nodes 20 ms away, over ordinary"
    yield Figure("nginx_20ms", cell.share, meaning, "x", at_least=0.35)
    yield Figure("nginx_20ms_per_s", median(run.rate for run in cell.split), "that rate", "/s")
    yield Figure("nginx_20ms_failed", sum(run.failed for run in cell.split + cell.ordinary), "handshakes that failed")
    yield Figure("nginx_20ms_round_trip", median(cell.round_trips_ms), "the round trip meanwhile", "ms")
