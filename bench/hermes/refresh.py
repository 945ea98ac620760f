"""How long a refresh takes, and what it costs a node."""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from statistics import median

from harness import Figure, Plot
from support.processes import wait_until

from .cpu import signature_us
from .lab import NODES, Key, Lab, Shape
from .sweeps import sizes

PERIOD_S = 1


class Logs:
    """What the nodes of one key log from now on."""

    def __init__(self, lab: Lab, shape: Shape, key: Key) -> None:
        self._starts = {node.log: node.log.stat().st_size for node in lab.nodes(shape)}
        self._step = re.compile(rf"^(\S+Z) .*\b(polling|committed): key {key.name}: (?:epoch (\d+))?", re.MULTILINE)

    def durations_ms(self) -> list[float]:
        """For each epoch that all nodes have: from the coordinator's poll to the last node's commit."""
        polls: list[datetime] = []
        commits: dict[str, list[datetime]] = {}
        for log, start in self._starts.items():
            with log.open() as lines:
                lines.seek(start)
                for when, step, epoch in self._step.findall(lines.read()):
                    (polls if step == "polling" else commits.setdefault(epoch, [])).append(datetime.fromisoformat(when))
        complete = [times for times in commits.values() if len(times) == len(self._starts)]
        spans = [([poll for poll in polls if poll < min(times)], max(times)) for times in complete]
        return [(end - max(earlier)).total_seconds() * 1000 for earlier, end in spans if earlier]

    def wait_for(self, refreshes: int) -> list[float]:
        time.sleep(refreshes * PERIOD_S)  # without looking, which would take CPU from the nodes
        wait_until(lambda: len(self.durations_ms()) >= refreshes, f"{refreshes} refreshes")
        return self.durations_ms()


def refresh_ms(lab: Lab, shape: Shape) -> float:
    lab.bench.progress(f"refreshing {shape}")
    with lab.split_key(shape, refresh=f"{PERIOD_S}s") as key:
        return median(Logs(lab, shape, key).wait_for(1 if lab.bench.quick else 3))


def refresh_cpu(lab: Lab) -> Iterator[Figure]:
    shape = Shape(NODES, 6)
    lab.bench.progress(f"CPU for refreshing {shape}")
    with lab.split_key(shape, refresh=f"{PERIOD_S}s") as key:
        Logs(lab, shape, key).wait_for(1)
        logs, spent_us = Logs(lab, shape, key), lab.node_cpu_us(shape)
        durations = logs.wait_for(lab.scaled(10))
        spent_us = (lab.node_cpu_us(shape) - spent_us) / len(durations) / shape.nodes
    (local_us,) = signature_us(lab, lab.ordinary_key())
    meaning = "a node's mean CPU for one 6-of-10 refresh, in local signatures"
    yield Figure("refresh_cpu", spent_us / local_us, meaning, "x", at_most=60)
    yield Figure("refresh_ms", median(durations), "from its start to the last node's commit", "ms")


def measure(lab: Lab) -> Iterator[Figure]:
    yield from refresh_cpu(lab)
    row = {nodes: refresh_ms(lab, Shape(nodes, nodes)) for nodes in sizes(lab)}
    lab.tabulate("refresh_ms", "nodes", {"additive": row})
    lab.bench.plot("hermes-refresh", Plot("One refresh", "nodes", "ms", {"additive": list(row.items())}))
