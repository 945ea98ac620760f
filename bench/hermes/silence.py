"""What a silent cluster does to a site with an ordinary key on the same nginx worker."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from harness import BenchError, Figure
from support.nginx import key_lines
from support.processes import free_port

from .lab import USUAL, Key, Lab
from .relay import distant_cluster
from .servers import nginx
from .web import Site, client_context

PER_SECOND = 5
PROMPT_MS = 1000
NOTICE_SECONDS, COUNTED_SECONDS = 6, 8


@contextmanager
def neighbours(lab: Lab, split: Key, module: bool) -> Iterator[tuple[Site, Site]]:
    """The split key's site and the ordinary one."""
    ordinary, port = lab.ordinary_key(), free_port()
    second_server = f"server {{ listen 127.0.0.1:{port} ssl; {key_lines(ordinary.file, ordinary.certificate)} }}"
    with nginx(lab.scratch("nginx"), split, module, second_server) as server:
        sites = Site(split, server.port, client_context(split)), Site(ordinary, port, client_context(ordinary))
        for site in sites:
            site.handshake_ms()
        yield sites


def attempt_ms(site: Site) -> float:
    try:
        return site.handshake_ms()
    except OSError:
        return math.inf


def visit_while_frozen(sites: Sequence[Site], nodes: Sequence[Any], visits: int) -> dict[int, list[float]]:
    """Visitors come at a steady pace, however long the earlier ones wait. The nodes stay frozen until the last has had
    its time. Returns the milliseconds of each port's handshakes."""
    attempts: dict[int, list[Future[float]]] = {site.port: [] for site in sites}
    with ThreadPoolExecutor(visits * len(sites)) as pool:
        for node in nodes:
            node.freeze()
        for _ in range(visits):
            for site in sites:
                attempts[site.port].append(pool.submit(attempt_ms, site))
            time.sleep(1 / PER_SECOND)
        time.sleep(PROMPT_MS / 1000)
        for node in nodes:
            node.thaw()
    return {port: [attempt.result() for attempt in each] for port, each in attempts.items()}


def prompt_share(samples_ms: Sequence[float]) -> float:
    return sum(ms < PROMPT_MS for ms in samples_ms) / len(samples_ms)


def measure(lab: Lab) -> Iterator[Figure]:
    """Both servers are all but idle, so they share one spell of silence."""
    lab.bench.progress("nginx with a silent cluster")
    unnoticed, counted = NOTICE_SECONDS * PER_SECOND, lab.scaled(COUNTED_SECONDS) * PER_SECOND
    with (
        distant_cluster(lab, 0) as cluster,
        neighbours(lab, cluster.key, module=False) as without,
        neighbours(lab, cluster.key, module=True) as with_module,
    ):
        samples = visit_while_frozen([*without, *with_module], cluster.nodes[: USUAL.threshold], unnoticed + counted)

    for name, (split, ordinary), how in (("silent", without, "without"), ("silent_module", with_module, "with")):
        if prompt_share(samples[split.port][:unnoticed]) > 0:
            raise BenchError("the split key signed, so the cluster was not silent")
        early, later = samples[ordinary.port][:unnoticed], samples[ordinary.port][unnoticed:]
        meaning = f"an ordinary site's handshakes under 1 s beside a silent cluster, {how} the module"
        yield Figure(f"{name}_prompt", prompt_share(later), meaning, at_least=0.9)
        yield Figure(f"{name}_prompt_at_first", prompt_share(early), f"the same in the first {NOTICE_SECONDS} s")
