"""Apache's handshakes with the usual 2-of-3 key: their latency, their rate, and their tail when a node hangs."""

from collections.abc import Iterator
from contextlib import ExitStack
from operator import truediv
from statistics import median, quantiles

from harness import BenchError, Figure

from .lab import USUAL, Lab
from .web import GROUP, Site, pages_per_second, serve, take_turns

CLIENTS = 32


def compare(lab: Lab, bits: int, sites: dict[str, Site]) -> Iterator[Figure]:
    """The sites are named by the prefix of their figures. Only the split key's ratios at 2048 bits have targets."""
    lab.bench.progress(f"Apache, {bits} bits, one client")
    samples = take_turns([site.handshake_ms for site in sites.values()], lab.scaled(1500 if bits == 2048 else 500))
    latency = dict(zip(sites, map(median, samples), strict=True))

    lab.bench.progress(f"Apache, {bits} bits, {CLIENTS} clients")
    partials = lab.metric(USUAL, "operations_total")
    rounds = [
        [pages_per_second(lab, site, CLIENTS, 1) for site in sites.values()]
        for _ in range(lab.scaled(5 if bits == 2048 else 3))
    ]
    rates = dict(zip(sites, zip(*rounds, strict=True), strict=True))
    if lab.metric(USUAL, "operations_total") - partials < USUAL.threshold * sum(rates[""]) * 0.9:
        raise BenchError("the nodes did not sign for every page, so sessions were resumed")

    for prefix, site in sites.items():
        label, rate = site.key.label, median(rates[prefix])
        if prefix != "ordinary_":
            slower = latency[prefix] / latency["ordinary_"]
            share = median(map(truediv, rates[prefix], rates["ordinary_"]))
            most, least = (1.6, 0.6) if (prefix, bits) == ("", 2048) else (None, None)
            yield Figure(f"{prefix}handshake_{bits}", slower, f"median, {label} over ordinary", "x", at_most=most)
            yield Figure(f"{prefix}throughput_{bits}", share, f"rate, {label} over ordinary", "x", at_least=least)
        yield Figure(f"{prefix}handshake_ms_{bits}", latency[prefix], f"median handshake, {label} key", "ms")
        yield Figure(f"{prefix}pages_per_s_{bits}", rate, f"{CLIENTS} clients, {label} key", "/s")


def frozen(lab: Lab, site: Site) -> Iterator[Figure]:
    """Each node is frozen in turn without warning, so the handshakes that find it out are among the samples."""
    lab.bench.progress("Apache with a frozen node")
    count = lab.scaled(500)
    healthy, impaired = [], []
    for node in lab.nodes(USUAL):
        healthy += [site.handshake_ms() for _ in range(count)]
        node.freeze()
        impaired += [site.handshake_ms() for _ in range(count)]
        node.thaw()
        pages_per_second(lab, site, 1, 2)  # until it is back in use
    healthy_ms, impaired_ms = (quantiles(samples, n=100)[-1] for samples in (healthy, impaired))
    meaning = "99th percentile with one of three nodes frozen, over healthy"
    yield Figure("frozen_p99", impaired_ms / healthy_ms, meaning, "x", at_most=2)
    yield Figure("healthy_p99_ms", healthy_ms, "99th percentile, healthy", "ms")
    yield Figure("frozen_max_ms", max(impaired), "the slowest handshake with a frozen node", "ms")


def measure(lab: Lab) -> Iterator[Figure]:
    lab.bench.note(f"Apache negotiated TLS 1.3 with {GROUP}.")
    for bits in (2048,) if lab.bench.quick else (2048, 3072):
        with ExitStack() as stack:
            keys = {"": stack.enter_context(lab.split_key(bits=bits)), "ordinary_": lab.ordinary_key(bits)}
            if bits == 2048 and (softhsm := lab.softhsm_key()):
                keys["softhsm_"] = softhsm
            sites = {prefix: stack.enter_context(serve(lab, key)) for prefix, key in keys.items()}
            yield from compare(lab, bits, sites)
            if bits == 2048:
                yield from frozen(lab, sites[""])
