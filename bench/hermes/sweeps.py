"""The experiments of the HERMES paper with Apache: by number of nodes and threshold, by clients, by refresh period."""

from collections.abc import Callable, Iterator
from statistics import median

from harness import Figure, Plot

from .cpu import phases_ms
from .lab import NODES, USUAL, Key, Lab, Shape
from .web import Site, pages_per_second, serve, take_turns

CLIENTS = 10
SECONDS = {1: 1, 10: 1, 100: 3, 1000: 4}  # by clients; what is under way at the end is not counted
PERIODS = {1: 6, 5: 6, 25: 26, 125: 6}  # and the seconds of load; the longest is measured between two refreshes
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
    lab.bench.progress(f"Apache, {shape}")
    with lab.split_key(shape) as key, serve(lab, key) as site:
        samples = take_turns([site.handshake_ms, ordinary.handshake_ms], lab.scaled(60))
        return {
            "handshake_ms": median(samples[0]),
            "ordinary_handshake_ms": median(samples[1]),
            **phases_ms(lab, key, 1, lab.scaled(60)),
            "pages_per_s": pages_per_second(lab, site, CLIENTS, 1),
        }


def measure_shapes(lab: Lab) -> Iterator[Figure]:
    shapes = sorted({shape_of(n) for shape_of in SERIES.values() for n in sizes(lab)})
    with serve(lab, lab.ordinary_key()) as ordinary:
        before = pages_per_second(lab, ordinary, CLIENTS, 1)
        rows = {shape: measure_shape(lab, shape, ordinary) for shape in shapes}
        ordinary_rate = (before + pages_per_second(lab, ordinary, CLIENTS, 1)) / 2
    ordinary_ms = median(row["ordinary_handshake_ms"] for row in rows.values())
    table = {str(shape): row for shape, row in rows.items()}
    lab.tabulate("shapes", "", {"ordinary": {"handshake_ms": ordinary_ms, "pages_per_s": ordinary_rate}, **table})

    for name, column, title, unit, baseline in (
        ("latency", "handshake_ms", "Apache, one client", "median handshake, ms", ordinary_ms),
        ("rate", "pages_per_s", f"Apache, {CLIENTS} clients", "pages a second", ordinary_rate),
    ):
        lines = {label: [(n, rows[of(n)][column]) for n in sizes(lab)] for label, of in SERIES.items()}
        lines["ordinary key"] = [(n, baseline) for n in sizes(lab)]
        lab.bench.plot(f"hermes-shapes-{name}", Plot(title, "n", unit, lines))

    parts = {"whole handshake": "handshake_ms", "network and nodes": "network_ms", "combining": "combining_ms"}
    lines = {label: [(n, rows[Shape(NODES, n)][column]) for n in sizes(lab)] for label, column in parts.items()}
    lab.bench.plot("hermes-phases", Plot("Where a handshake's time goes", "threshold, of 10", "ms", lines, log_y=True))

    largest = rows[Shape(NODES, NODES)]
    ratio = largest["handshake_ms"] / largest["ordinary_handshake_ms"]
    yield Figure("handshake_10_of_10", ratio, "median, over ordinary, with all ten nodes on this machine", "x")


def rates(lab: Lab, key: Key) -> dict[int, float]:
    lab.bench.progress(f"Apache, {key.label} key, 1 to {client_counts(lab)[-1]} clients")
    with serve(lab, key) as site:
        return {each: pages_per_second(lab, site, each, lab.scaled(SECONDS[each])) for each in client_counts(lab)}


def measure_clients(lab: Lab) -> Iterator[Figure]:
    table = {key.label: rates(lab, key) for key in (lab.ordinary_key(), lab.softhsm_key()) if key}
    for shape in (USUAL,) if lab.bench.quick else (USUAL, Shape(10, 2), Shape(10, 5), Shape(10, 10)):
        with lab.split_key(shape) as key:
            table[key.label] = rates(lab, key)
    lab.tabulate("apache_pages_per_s", "clients", table)

    lines = {label: list(row.items()) for label, row in table.items()}
    lab.bench.plot("hermes-clients-rate", Plot("Apache, a page of 2 KB", "clients", "pages a second", lines, True))
    # Every client always has a request open, so Little's law gives the mean latency.
    lines = {label: [(each, 1000 * each / rate) for each, rate in row.items()] for label, row in table.items()}
    lab.bench.plot("hermes-clients-latency", Plot("Apache, a page of 2 KB", "clients", "mean ms", lines, True, True))

    most = client_counts(lab)[-1]
    share = table[str(USUAL)][most] / table["ordinary"][most]
    yield Figure(f"throughput_{most}_clients", share, "rate, 2-of-3 over ordinary", "x")


def measure_period(lab: Lab, period: int, ordinary: Site) -> dict[str, float]:
    lab.bench.progress(f"Apache, a refresh every {period} s")
    seconds = lab.scaled(PERIODS[period])
    with lab.split_key(Shape(NODES, 6), refresh=f"{period}s") as key, serve(lab, key) as site:
        rate = pages_per_second(lab, site, CLIENTS, seconds)
        refreshes = lab.cluster.key_status(key.name)["epoch"]
    baseline = pages_per_second(lab, ordinary, CLIENTS, 1)
    return {"pages_per_s": rate, "ordinary_pages_per_s": baseline, "refreshes": refreshes}


def measure_periods(lab: Lab) -> Iterator[Figure]:
    periods = (1, 125) if lab.bench.quick else tuple(PERIODS)
    with serve(lab, lab.ordinary_key()) as ordinary:
        rows = {period: measure_period(lab, period, ordinary) for period in periods}
    lab.tabulate("periods", "", {f"{period} s": row for period, row in rows.items()})

    columns = {"6-of-10": "pages_per_s", "ordinary key": "ordinary_pages_per_s"}
    lines = {label: [(period, row[column]) for period, row in rows.items()] for label, column in columns.items()}
    title = f"Apache, {CLIENTS} clients"
    lab.bench.plot("hermes-periods", Plot(title, "refresh period, s", "pages a second", lines, log_x=True))
    share = rows[1]["pages_per_s"] / rows[125]["pages_per_s"]
    yield Figure("throughput_refresh_1s", share, "rate, 6-of-10, refreshing every second over every 125 s", "x")
