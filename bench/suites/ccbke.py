"""One controller keying many nodes, against one-to-one exchanges and TLS 1.3. docs/ccbke.md has the method."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import Bench, Figure, Plot

# The paper's pairs of nodes and gigabytes.
GIGABYTES = {100: 2, 500: 8, 1000: 12, 1500: 15, 4000: 32}
CIPHERS = {"aes256-gcm": "AES-256-GCM", "chacha20-poly1305": "ChaCha20-Poly1305"}
LABELS = {
    "tls13": "mutual TLS 1.3",
    "graphene": "Graphene handshakes",
    "one_to_one": "one to one",
    "paper": "shared key, a signature a node",
    "waves": "shared key, a signature a wave",
    "rekey": "rekeying",
}
CURVE_MODES = ["waves", "paper", "one_to_one", "graphene", "tls13"]
FIELD_MODES = ["waves", "paper", "one_to_one"]
BUILT: list[Path] = []


class Cost(NamedTuple):
    cpu_us: float
    wall_us: float
    size: float


class Trial(NamedTuple):
    costs: dict[str, Cost]  # the median of each mode
    peak_kib: int  # after one keying and one rekeying

    def ratio(self, mode: str, baseline: str) -> float:
        return self.costs[mode].cpu_us / self.costs[baseline].cpu_us


def program(bench: Bench) -> Path:
    if not BUILT:
        BUILT.append(bench.program("bench_ccbke"))
    return BUILT[0]


def trial(bench: Bench, policy: str, nodes: int, rounds: int, modes: list[str], megabytes: int = 0) -> Trial:
    bench.progress(f"{nodes} nodes, {policy}: {', '.join(modes)}")
    result = bench.run_json(program(bench), policy, nodes, rounds, megabytes, *modes)
    costs = {}
    for mode in dict.fromkeys(run["mode"] for run in result["runs"]):
        runs = [run for run in result["runs"] if run["mode"] == mode]
        costs[mode] = Cost(*(median(run.get(key, 0) for run in runs) for key in ("cpu_us", "wall_us", "bytes")))
    bench.details.setdefault("trials", []).append({"policy": policy, "nodes": nodes, **result})
    return Trial(costs, result["first_peak_kib"])


def sweep(bench: Bench, policy: str, title: str, modes: list[str]) -> Trial:
    """The first experiment. Returns the trial with 1000 nodes."""
    counts = [1000] if bench.quick else list(GIGABYTES)
    trials = {n: trial(bench, policy, n, 5 if n in (100, 1000) else 1, modes) for n in counts}
    shown = [mode for mode in LABELS if mode in trials[1000].costs]
    for mode in shown:
        cpu, wall, size = (value / 1000 for value in trials[1000].costs[mode])
        bench.note(f"A node of 1000, {title}, {LABELS[mode]}: CPU {cpu:.0f} us, wall {wall:.0f} us, {size:.0f} bytes")
    lines = {LABELS[mode]: [(n, each.costs[mode].cpu_us / 1000) for n, each in trials.items()] for mode in shown}
    bench.plot(f"ccbke-{policy}", Plot(f"Keying with {title}", "nodes", "controller CPU (ms)", lines))
    return trials[1000]


def growth(bench: Bench) -> Iterator[Figure]:
    """Each size takes several turns, so that a slow spell does not fall on one alone."""
    turns = [
        (trial(bench, "x25519", 400, 3, ["waves"]), trial(bench, "x25519", 4000, 1, ["waves"]))
        for _ in range(1 if bench.quick else 2)
    ]
    ratio = median(large.costs["waves"].cpu_us / small.costs["waves"].cpu_us / 10 for small, large in turns)
    memory = max(large.peak_kib - small.peak_kib for small, large in turns) * 1024 / 3600
    yield Figure("growth_4000_vs_400", ratio, "CPU a node at 4000 nodes, over that at 400", at_most=1.15)
    yield Figure("bytes_per_node", memory, "the controller's peak resident memory", "B", at_most=8000)


def share_of_total(bench: Bench) -> Iterator[Figure]:
    """The second experiment. A fraction of the data is sent, and its cost is multiplied up."""
    scale = int(os.environ.get("HERMES_CCBKE_SCALE", 256 if bench.quick else 64))
    lines: dict[str, list[tuple[float | str, float]]] = {}
    for policy, cipher in CIPHERS.items():
        for nodes, gigabytes in [(1000, GIGABYTES[1000])] if bench.quick else GIGABYTES.items():
            costs = trial(bench, policy, nodes, 1, ["waves"], gigabytes * 1000 // scale).costs
            keying = costs["waves"].cpu_us
            carriers = {cipher: costs["transfer"]}
            if policy == "aes256-gcm":
                carriers["Salsa20/12, cipher alone"] = costs["salsa"]
            for name, cost in carriers.items():
                percent = 100 * keying / (keying + cost.cpu_us / cost.size * gigabytes * 1e9)
                lines.setdefault(name, []).append((f"{nodes} / {gigabytes}", percent))
        worst = max(percent for _, percent in lines[cipher])
        yield Figure(f"keying_share_{policy.split('-')[0]}", worst, f"of the total with {cipher}, at most", "%")
    bench.note(f"The shares scale up a transfer of 1/{scale} of the data; HERMES_CCBKE_SCALE=1 sends it all.")
    bench.plot("ccbke-share", Plot("Key exchange in the total", "nodes / GB", "controller CPU (%)", lines))


def measure(bench: Bench) -> Iterator[Figure]:
    field = sweep(bench, "modp14", "MODP 14 and RSA-2048", FIELD_MODES)
    curve = sweep(bench, "x25519", "X25519 and Ed25519", CURVE_MODES)
    yield Figure("modp_paper_vs_one_to_one", field.ratio("paper", "one_to_one"), "a signature a node, MODP 14")
    yield Figure("x25519_paper_vs_one_to_one", curve.ratio("paper", "one_to_one"), "a signature a node, X25519")
    yield Figure("x25519_paper_vs_tls13", curve.ratio("paper", "tls13"), "the same, over mutual TLS 1.3")
    yield Figure("modp_vs_one_to_one", field.ratio("waves", "one_to_one"), "MODP 14, RSA-2048", at_most=0.35)
    yield Figure("x25519_vs_tls13", curve.ratio("waves", "tls13"), "over mutual TLS 1.3", at_most=0.30)
    yield Figure("rekey_vs_tls13", curve.ratio("rekey", "tls13"), "over mutual TLS 1.3", at_most=0.15)
    yield Figure("x25519_vs_one_to_one", curve.ratio("waves", "one_to_one"), "X25519, Ed25519")
    yield Figure("x25519_vs_graphene", curve.ratio("waves", "graphene"), "over Graphene's own handshakes")
    yield from growth(bench)
    yield from share_of_total(bench)
