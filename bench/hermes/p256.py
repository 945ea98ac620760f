"""A 2-of-3 P-256 key: a signer's CPU time, and Apache's handshakes beside an ordinary P-256 key's."""

from collections.abc import Iterator
from operator import truediv
from statistics import median

from harness import Figure

from .apache import CLIENTS
from .cpu import phases_ms, signature_us
from .lab import P256, USUAL, Key, Lab
from .web import pages_per_second, serve, take_turns

THREADS = 16
COUNT = 40
WARM_UP = 3  # signatures that each thread of bench_phases makes before it counts


def signer_cpu(lab: Lab, split: Key) -> Iterator[Figure]:
    """Runs that were begun and not needed count against it, since the divisor is the signatures that were asked for."""
    lab.bench.progress("CPU of a P-256 signer")
    rsa, ratios, times = lab.ordinary_key(), [], []
    phases_ms(lab, split, THREADS, 10)  # the nodes pair up
    for _ in range(lab.scaled(5)):
        spent_us = lab.node_cpu_us(USUAL)
        phases_ms(lab, split, THREADS, COUNT)
        times.append((lab.node_cpu_us(USUAL) - spent_us) / (USUAL.threshold * THREADS * (COUNT + WARM_UP)))
        ratios.append(times[-1] / signature_us(lab, rsa)[0])
    meaning = "a signer's CPU for a P-256 signature, over a local RSA-2048 signature"
    yield Figure("signer_cpu_p256", median(ratios), meaning, "x", at_most=7.5)
    yield Figure("signer_us_p256", median(times), "that CPU time", "us")


def handshakes(lab: Lab, split: Key) -> Iterator[Figure]:
    with serve(lab, split) as ours, serve(lab, lab.ordinary_key(P256)) as ordinary:
        lab.bench.progress("Apache, P-256")
        split_ms, ordinary_ms = map(median, take_turns([ours.handshake_ms, ordinary.handshake_ms], lab.scaled(1000)))
        rounds = [[pages_per_second(lab, site, CLIENTS, 1) for site in (ours, ordinary)] for _ in range(lab.scaled(5))]
    rates, ordinary_rates = zip(*rounds, strict=True)
    share = median(map(truediv, rates, ordinary_rates))
    yield Figure("handshake_p256", split_ms / ordinary_ms, "median, 2-of-3 over ordinary", "x", at_most=3.5)
    yield Figure("throughput_p256", share, "rate, 2-of-3 over ordinary", "x", at_least=0.15)
    yield Figure("handshake_ms_p256", split_ms, "median handshake, 2-of-3", "ms")
    yield Figure("pages_per_s_p256", median(rates), f"{CLIENTS} clients, 2-of-3", "/s")


def measure(lab: Lab) -> Iterator[Figure]:
    with lab.split_key(bits=P256) as split:
        yield from signer_cpu(lab, split)
        yield from handshakes(lab, split)
