"""CPU time of the signing process and of a node, in signatures with a local key."""

from collections.abc import Iterator
from statistics import median

from harness import Figure

from .lab import USUAL, Key, Lab

FRONT_TARGETS = {2048: 0.9, 3072: 0.25}
QUEUED = 64  # signatures under way at once, of which each node of three has two thirds


def signature_us(lab: Lab, *keys: Key, rounds: int = 25) -> list[float]:
    """The median CPU time of each key's signature, all in one process."""
    environment = {name: value for key in keys for name, value in key.environment.items()}
    output = lab.bench.run(lab.sign_program, rounds, *(key.file for key in keys), env=environment)
    turns = [map(float, line.split()) for line in output.splitlines()]
    return [median(column) for column in zip(*turns, strict=True)]


def phases_ms(lab: Lab, key: Key, threads: int, count: int) -> dict[str, float]:
    return dict(lab.bench.run_json(lab.phases_program, key.file, threads, count))


def front_cpu(lab: Lab, bits: int) -> Iterator[Figure]:
    lab.bench.progress(f"CPU of the signing process, {bits} bits")
    with lab.split_key(bits=bits) as split:
        local_us, split_us = signature_us(lab, lab.ordinary_key(bits), split, rounds=lab.scaled(50))
    meaning = "CPU of the signing process, 2-of-3, over a local key's"
    yield Figure(f"front_cpu_{bits}", split_us / local_us, meaning, "x", at_most=FRONT_TARGETS[bits])
    yield Figure(f"front_us_{bits}", split_us, "that CPU time", "us")
    yield Figure(f"local_us_{bits}", local_us, "the local key's", "us")


def node_cpu(lab: Lab) -> Iterator[Figure]:
    lab.bench.progress("CPU of a node under load")
    ordinary, ratios = lab.ordinary_key(), []
    with lab.split_key() as split:
        for _ in range(lab.scaled(5)):
            partials, spent_us = lab.metric(USUAL, "operations_total"), lab.node_cpu_us(USUAL)
            phases_ms(lab, split, QUEUED, 40)
            spent_us = lab.node_cpu_us(USUAL) - spent_us
            partials = lab.metric(USUAL, "operations_total") - partials
            ratios.append(spent_us / partials / signature_us(lab, ordinary)[0])
    meaning = "a loaded node's CPU per partial, over a local signature"
    yield Figure("node_cpu_2048", median(ratios), meaning, "x", at_most=2.6)


def measure(lab: Lab) -> Iterator[Figure]:
    for bits in FRONT_TARGETS:
        yield from front_cpu(lab, bits)
    yield from node_cpu(lab)
