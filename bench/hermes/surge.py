"""Whether a server keeps its rate when twenty times as many clients come."""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import median

from harness import Figure

from . import servers
from .lab import Key, Lab
from .relay import distant_cluster
from .servers import Kind, Run, load, rate_text, warm_up

CALM, SURGE = 50, 1000
SECONDS = {CALM: 1.5, SURGE: 5}  # a surge must outlast the deadline of 2 s
KINDS = {"nginx": servers.NGINX_MODULE, "haproxy": servers.HAPROXY_DEFAULT, "haproxy_async": servers.HAPROXY_ASYNC}
TURNS = (("ordinary", CALM), ("split", CALM), ("split", SURGE), ("ordinary", SURGE))


def measure_server(lab: Lab, kind: Kind, key: Key) -> dict[tuple[str, int], list[Run]]:
    lab.bench.progress(f"{kind.label}, {CALM} and {SURGE} clients")
    rounds, scale = (1, 0.2) if lab.bench.quick else (2, 1)
    runs: dict[tuple[str, int], list[Run]] = {turn: [] for turn in TURNS}
    with kind.server(lab, key) as split, kind.server(lab, lab.ordinary_key()) as ordinary:
        running = {"split": split, "ordinary": ordinary}
        for server in running.values():
            warm_up(lab, kind, server, CALM)  # a cold start would lower the calm rate, and so flatter the figure
        for _ in range(rounds):
            for name, clients in TURNS:
                runs[name, clients].append(load(lab, kind, running[name], clients, SECONDS[clients] * scale))
    return runs


def kept(runs: dict[tuple[str, int], list[Run]]) -> float:
    rate = {turn: median(run.rate for run in each) for turn, each in runs.items()}
    return (rate["split", SURGE] / rate["split", CALM]) / (rate["ordinary", SURGE] / rate["ordinary", CALM])


def measure(lab: Lab) -> Iterator[Figure]:
    with distant_cluster(lab, 0) as cluster:
        table = {name: measure_server(lab, kind, cluster.key) for name, kind in KINDS.items()}

    columns = sorted(TURNS)
    lab.bench.table(
        ["Server", *(f"{name.capitalize()} key, {clients:,} clients" for name, clients in columns), "Kept"],
        [
            [KINDS[name].label, *(rate_text(runs[turn]) for turn in columns), f"{kept(runs):.2f}"]
            for name, runs in table.items()
        ],
    )
    lab.bench.details["surge"] = {
        name: {f"{key} {clients}": [*map(asdict, each)] for (key, clients), each in runs.items()}
        for name, runs in table.items()
    }

    meaning = f"rate with {SURGE:,} clients over that with {CALM}, relative to ordinary; the worst server"
    yield Figure("surge_kept", min(map(kept, table.values())), meaning, "x", at_least=0.8)
    for name, runs in table.items():
        yield Figure(f"surge_kept_{name}", kept(runs), KINDS[name].label, "x")
    failed = sum(run.failed for runs in table.values() for each in runs.values() for run in each)
    yield Figure("surge_failed", failed, "handshakes that failed, in all those runs")
