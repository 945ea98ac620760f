"""Many nodes, and many keys. Run these with -s to see the figures."""

import itertools
import json
import math
import os
import statistics
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from support.nodes import FULL_SIZE, WatchedSite
from support.processes import run, wait_until

KEY_COUNT, PERIOD = (1000, 60) if FULL_SIZE else (40, 4)
CLIENTS = 10
E = 65537


def der(tag, body):
    """python3-cryptography would spend 0.1 s on checking each key that it encodes."""
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8, "big")
    return bytes([tag]) + (size if len(body) < 128 else bytes([128 + len(size)]) + size) + body


def many_keys(count):
    """Pairs from a small pool of primes, which is quick, and of course good for nothing but a test."""
    pool = [rsa.generate_private_key(E, 2048).private_numbers() for _ in range(math.isqrt(count // 2) + 2)]
    pairs = itertools.combinations([prime for key in pool for prime in (key.p, key.q)], 2)
    for p, q in itertools.islice(pairs, count):
        d = pow(E, -1, math.lcm(p - 1, q - 1))
        numbers = (0, p * q, E, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p))
        yield der(0x30, b"".join(der(2, number.to_bytes(number.bit_length() // 8 + 1, "big")) for number in numbers))


def median_us(site):
    return json.loads(run(*site.ask_command(site["n1"], "--count", 20)).stdout)["median_us"]


def cpu_seconds(node):
    return sum(map(int, node.proc("stat").split()[13:15])) / os.sysconf("SC_CLK_TCK")


def commits(node):
    return [value for series, value in node.metrics().items() if series.startswith("key_refreshes_total")]


def test_sixteen_nodes_refresh_and_any_nine_sign(prefix, tmp_path):
    with WatchedSite(prefix, tmp_path, 16, 9, ["--refresh", "1h"]) as site:
        site.hermes("reshare", "web")
        for node in site.nodes:
            site.wait_for_share(node, 1)
        for node in site.nodes[::2][:7]:
            node.kill()
        site.assert_signs()


@pytest.mark.slow
@pytest.mark.timeout(3600 if FULL_SIZE else 300)
def test_many_keys_keep_refreshing_in_little_memory(prefix, tmp_path, watched):
    with WatchedSite(prefix, tmp_path / "many", options=["--refresh", PERIOD]) as site:
        node, names = site["n1"], [f"key{number}" for number in range(KEY_COUNT - 1)]
        for name, key in zip(names, many_keys(len(names)), strict=True):
            (tmp_path / name).touch(0o600)
            (tmp_path / name).write_bytes(key)
            site.split(tmp_path / name, name)
        for client in (f"client{number}" for number in range(CLIENTS)):
            site.hermes("grant", ",".join(["web", *names]), client, "--out-dir", tmp_path / client, "--allow", "sign")

        before, started, cpu, samples = commits(node), time.monotonic(), cpu_seconds(node), []
        assert len(before) == KEY_COUNT

        def all_refreshed():
            samples.append((median_us(site), median_us(watched)))
            time.sleep(PERIOD / 30)
            return all(now > then for now, then in zip(commits(node), before, strict=True))

        wait_until(all_refreshed, "every key to refresh", 60 + 3 * PERIOD)
        took = time.monotonic() - started
        peak = max(each.peak_megabytes() for each in site.nodes)
        loaded, idle = map(statistics.median, zip(*samples, strict=True))
        print(f"{KEY_COUNT} keys refreshed in {took:.0f} s, on {(cpu_seconds(node) - cpu) / took:.0%} of a core a node")
        print(f"{peak:.0f} MB at most; a partial takes {loaded:.0f} us, and {idle:.0f} us on a node with one key")
        assert peak < 100

        node.restart()
        site["n2"].stop()
        site.assert_signs(next((tmp_path / "client9").glob(f"{names[-1]}.*")), tmp_path / names[-1])
