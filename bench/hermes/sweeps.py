"""The experiments of the HERMES paper with Apache: by number of nodes and threshold, by clients, by refresh period."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from statistics import median

from harness import Figure, Plot

from .cpu import phases_ms
from .lab import NODES, USUAL, Lab, Shape
from .web import Site, pages_per_second, serve, take_turns

CLIENTS = 10
SECONDS = {1: 1, 10: 1, 100: 2, 1000: 4}  # by clients; what is under way at the end is not counted
PERIODS = {1: 10, 5: 10, 25: 30, 125: 135}  # and the seconds of load, which take in at least one refresh
PHASES = {
    "whole handshake": "handshake_ms",
    "network and nodes": "network_ms",
    "combining": "combining_ms",
    "whole handshake, ordinary key": "ordinary_handshake_ms",
}
SERIES: dict[str, Callable[[int], Shape]] = {
    "n of n (additive)": lambda n: Shape(n, n),
    "n of 10": lambda n: Shape(NODES, n),
    "2 of n": lambda n: Shape(n, 2),
}


def client_counts(lab: Lab) -> tuple[int, ...]:
    return (1, 100) if lab.bench.quick else tuple(SECONDS)


def sizes(lab: Lab) -> range:
    return range(2, NODES + 1, 8 if lab.bench.quick else 1)


def measure_shape(lab: Lab, shape: Shape, ordinary: Site) -> dict[str, float]:
    """The machine's speed drifts, so each shape has its own measurement of the ordinary key."""
    lab.bench.progress(f"Apache, {shape}")
    with lab.split_key(shape) as key, serve(lab, key) as site:
        samples = take_turns([site.handshake_ms, ordinary.handshake_ms], lab.scaled(60))
        return {
            "handshake_ms": median(samples[0]),
            "ordinary_handshake_ms": median(samples[1]),
            **phases_ms(lab, key, 1, lab.scaled(60)),
            "pages_per_s": pages_per_second(lab, site, CLIENTS, 1),
            "ordinary_pages_per_s": pages_per_second(lab, ordinary, CLIENTS, 1),
        }


def over_ordinary(row: dict[str, float], column: str) -> float:
    return row[column] / row[f"ordinary_{column}"]


def measure_shapes(lab: Lab) -> Iterator[Figure]:
    shapes = sorted({shape_of(n) for shape_of in SERIES.values() for n in sizes(lab)})
    with serve(lab, lab.ordinary_key()) as ordinary:
        rows = {shape: measure_shape(lab, shape, ordinary) for shape in shapes}
    lab.tabulate("shapes", "", {str(shape): row for shape, row in rows.items()})

    for name, column, title, unit in (
        ("latency", "handshake_ms", "Apache, one client", "median handshake, over an ordinary key's"),
        ("rate", "pages_per_s", f"Apache, {CLIENTS} clients", "pages a second, over an ordinary key's"),
    ):
        lines = {label: [(n, over_ordinary(rows[of(n)], column)) for n in sizes(lab)] for label, of in SERIES.items()}
        lines["ordinary key"] = [(n, 1) for n in sizes(lab)]
        lab.bench.plot(f"hermes-shapes-{name}", Plot(title, "n", unit, lines))

    lines = {label: [(n, rows[Shape(NODES, n)][column]) for n in sizes(lab)] for label, column in PHASES.items()}
    lab.bench.plot("hermes-phases", Plot("Where a handshake's time goes", "threshold, of 10 nodes", "ms", lines))

    ratio = over_ordinary(rows[Shape(NODES, NODES)], "handshake_ms")
    yield Figure("handshake_10_of_10", ratio, "median, over ordinary, with all ten nodes on this machine", "x")


def phases_by_clients(lab: Lab) -> None:
    lab.bench.progress(f"signing from 1 to {client_counts(lab)[-1]} threads")
    with lab.split_key() as key:
        rows = {str(each): phases_ms(lab, key, each, max(5, lab.scaled(1000) // each)) for each in client_counts(lab)}
    lab.tabulate("phases_by_threads", "", rows)


def measure_clients(lab: Lab) -> Iterator[Figure]:
    shapes = (USUAL,) if lab.bench.quick else (USUAL, Shape(NODES, 5), Shape(NODES, NODES))
    with ExitStack() as stack:
        keys = [lab.ordinary_key(), lab.softhsm_key(), *(stack.enter_context(lab.split_key(each)) for each in shapes)]
        sites = {key.label: stack.enter_context(serve(lab, key)) for key in keys if key}
        table: dict[str, dict[int, float]] = {label: {} for label in sites}
        for clients in client_counts(lab):
            lab.bench.progress(f"Apache, clients: {clients}")
            seconds = lab.scaled(SECONDS[clients])
            rounds = [
                [pages_per_second(lab, site, clients, seconds) for site in sites.values()] for _ in range(lab.scaled(3))
            ]
            for label, rates in zip(sites, zip(*rounds, strict=True), strict=True):
                table[label][clients] = median(rates)
    lab.tabulate("apache_pages_per_s", "clients", table)
    lines = {label: list(row.items()) for label, row in table.items()}
    lab.bench.plot("hermes-clients", Plot("Apache, a page of 2 KB", "clients", "pages a second", lines, log_x=True))
    phases_by_clients(lab)

    most = client_counts(lab)[-1]
    share = table[str(USUAL)][most] / table["ordinary"][most]
    yield Figure(f"throughput_{most}_clients", share, "rate, 2-of-3 over ordinary", "x")


def measure_period(lab: Lab, period: int, ordinary: Site) -> dict[str, float]:
    """The ordinary key runs before and after, when the nodes are not refreshing."""
    lab.bench.progress(f"Apache, a refresh every {period} s")
    before = pages_per_second(lab, ordinary, CLIENTS, lab.scaled(2))
    with lab.split_key(Shape(NODES, 6), refresh=f"{period}s") as key, serve(lab, key) as site:
        epoch = lab.cluster.key_status(key.name)["epoch"]
        rate = pages_per_second(lab, site, CLIENTS, lab.scaled(PERIODS[period]))
        refreshes = lab.cluster.key_status(key.name)["epoch"] - epoch
    after = pages_per_second(lab, ordinary, CLIENTS, lab.scaled(2))
    return {"pages_per_s": rate, "ordinary_pages_per_s": (before + after) / 2, "refreshes": refreshes}


def measure_periods(lab: Lab) -> Iterator[Figure]:
    periods = (1, 25) if lab.bench.quick else tuple(PERIODS)
    with serve(lab, lab.ordinary_key()) as ordinary:
        rows = {period: measure_period(lab, period, ordinary) for period in periods}
    lab.tabulate("periods", "", {f"{period} s": row for period, row in rows.items()})
    share = over_ordinary(rows[1], "pages_per_s") / over_ordinary(rows[periods[-1]], "pages_per_s")
    yield Figure(
        "throughput_refresh_1s", share, f"rate, 6-of-10, refreshing every second over every {periods[-1]} s", "x"
    )
