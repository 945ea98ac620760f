"""What a node spends at the usual size and well past it. Run these with -s to see the figures, which are CPU time."""

import json
import time

import pytest
from support.cluster import PATIENT
from support.nodes import FULL_SIZE, WatchedSite
from support.processes import usage
from support.site import KEYS

pytestmark = pytest.mark.slow

ROUNDS = 10 if FULL_SIZE else 2


def cpu_ms(nodes):
    """Linux derives the id of a process's CPU clock from its pid."""
    return 1000 * sum(time.clock_gettime(~node.process.pid << 3 | 2) for node in nodes)


def cost(nodes, action):
    """The least of several rounds, since a busy machine only adds."""

    def once():
        before = cpu_ms(nodes)
        action()
        return cpu_ms(nodes) - before

    return min(once() for _ in range(ROUNDS))


def kibibytes(node):
    return usage([node.process.pid])[0]


@pytest.mark.parametrize("links", [100, 1000, 4000] if FULL_SIZE else [1000])
def test_open_links(prefix, tmp_path, links):
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1h"]) as site:
        node = site["n1"]
        site.ask(node, "--count", 100, "--window", 100)
        alone = cost([node], lambda: site.ask(node, "--count", 100)) / 100
        memory, before = kibibytes(node), cpu_ms([node])
        with site.ask_in_background(node, "--count", links, "--sessions", links, "--kind", "junk") as crowd:
            assert sum(json.loads(crowd.stdout.readline())["outcomes"].values()) == links
            opening, each = (cpu_ms([node]) - before) / links, (kibibytes(node) - memory) / links
            assert node.metric('sessions{peer="client"}') == links
            crowded = cost([node], lambda: site.ask(node, "--count", 100)) / 100
        print(f"{links} links: {opening:.2f} ms to open and {each:.1f} KiB each;", end=" ")
        print(f"a partial takes {crowded:.2f} ms beside them, and {alone:.2f} ms alone")
        assert each < 16


@pytest.mark.parametrize("count", [4, 8, 16] if FULL_SIZE else [16])
def test_nodes_of_a_key(prefix, tmp_path, count):
    with WatchedSite(prefix, tmp_path, count, count // 2 + 1, ["--refresh", "1h"]) as site:

        def reshare():
            epoch = site.epoch()
            site.hermes("reshare", "web")
            for node in site.nodes:
                site.wait_for_share(node, epoch + 1)

        refresh = cost(site.nodes, reshare) / count
        partial = cost(site.nodes[:1], lambda: site.ask(site["n1"], "--count", 100)) / 100
        peak = max(node.peak_megabytes() for node in site.nodes)
        print(f"{count} nodes: each spends {refresh:.0f} ms a reshare, {partial:.2f} ms a partial, {peak:.0f} MB")
        assert peak < 32


@pytest.mark.parametrize("bits", [4096, 8192] if FULL_SIZE else [4096])
def test_large_keys(prefix, tmp_path, bits):
    site = WatchedSite(prefix, tmp_path, 5, 3, ["--refresh", "1h", "--timeout", PATIENT])
    site.original = KEYS / f"rsa-{bits}.pem"
    with site:
        for node in site.nodes:
            node.configure(f"timeout = {PATIENT}")
            node.restart()
        before = [cpu_ms([node]) for node in site.nodes]
        site.hermes("reshare", "web", "--timeout", PATIENT)
        for node in site.nodes:
            site.wait_for_share(node, 1)
        spent = [round(cpu_ms([node]) - then) for node, then in zip(site.nodes, before, strict=True)]
        print(f"{bits} bits: the nodes spend {sorted(spent)} ms on a reshare")
        site.assert_signs()
