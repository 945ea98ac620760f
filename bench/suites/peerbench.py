"""Private benchmarking: encryption, a tally, whole runs under network delay, leakage and peer groups.

docs/peerbench-performance.md has the method.
"""

import json
import os
import resource
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from fractions import Fraction
from itertools import product
from pathlib import Path
from statistics import mean, variance
from typing import Any, NamedTuple

from harness import Bench, BenchError, Figure, Plot, cpu_has

MEMBERS = range(5, 50, 5)
DELAYS_MS = range(0, 125, 25)
DEFAULT_BLINDING = 452
DEFAULT_GROUP_SIZE = 12
OVERLAPPED_RUNS = 6
PAST_YEAR = date.today().year - 2


class Run(NamedTuple):
    members: int
    delay_ms: int = 0
    sequential: bool = False
    blinding_bits: int = DEFAULT_BLINDING
    slots: int = 4


Cost = dict[str, float]


class Tally:
    """One period of a default KPI with one group. Each command is a process, and its CPU time goes to its party."""

    def __init__(self, bench: Bench, count: int) -> None:
        self.bench, self.program = bench, bench.program("peerbench")
        self.members = [f"member{number}" for number in range(count)]
        self.cpu_s: dict[str, float] = defaultdict(float)
        os.makedirs(bench.folder / "tally")

    def path(self, name: str) -> Path:
        return self.bench.folder / "tally" / name

    def command(self, party: str, *words: object) -> list[str]:
        role = [] if party in self.members else [party]
        folder = "--state" if party == "provider" else "--home"
        return [str(word) for word in (self.program, *role, *words, folder, self.path(party))]

    def run(self, party: str, *words: object) -> str:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = self.bench.run(*self.command(party, *words))
        self.cpu_s[party] += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return output.strip()

    def measure(self) -> dict[str, float]:
        authority = self.run("authority", "init")
        provider = self.run("provider", "init", "--authority", authority)
        serve = self.command("provider", "run", "--listen", "127.0.0.1:0")
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                address = next((line.split()[-1] for line in daemon.stderr or () if "serving on" in line), "")
                self.run("authority", "appoint", address, provider)
                self.enrol(authority)
                self.cpu_s.clear()
                before = daemon_cpu_s(daemon.pid)
                self.compute()
                self.cpu_s["provider"] += daemon_cpu_s(daemon.pid) - before
            finally:
                daemon.terminate()
        return self.cpu_s

    def enrol(self, authority: str) -> None:
        for member in self.members:
            self.run("authority", "admit", member, self.run(member, "init", "--authority", authority))
        self.run("provider", "load", self.path("authority/roll"))
        options = f"--decimals 0 --frequency yearly --group-size {len(self.members)} --buckets 10,20,30"
        self.run("provider", "define", "cost", *options.split())
        for member in self.members:
            self.run(member, "register", "cost", "--roll", self.path("authority/roll"))

    def compute(self) -> None:
        self.run("provider", "request", self.path("request"))
        self.run("authority", "deal", self.path("request"))
        self.run("provider", "load", self.path("authority/keys"))
        for value, member in enumerate(self.members):
            self.path("figures.csv").write_text(f"period,cost\n{PAST_YEAR},{value}\n")
            self.run(member, "contribute", self.path("figures.csv"))
        self.run("provider", "close", "cost", PAST_YEAR)
        for member in self.members:
            self.run(member, "fetch")
        values = list(map(Fraction, range(len(self.members))))
        for member in self.members:
            [result] = json.loads(self.run(member, "fetch", "--json"))["kpis"][0]["periods"]
            if result["exact"] != {"mean": str(mean(values)), "variance": str(variance(values))}:
                raise BenchError(f"the tally is wrong: {result}")


def daemon_cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Suite:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.program = bench.program("bench_peerbench")
        self.has_targets = cpu_has("avx512ifma")
        self.costs: dict[Run, Cost] = {}

    def ask(self, experiment: str, *numbers: int) -> Any:
        return self.bench.run_json(self.program, experiment, *map(int, numbers))

    def cost(self, run: Run) -> Cost:
        """Runs it once more, and returns the least of each measure so far."""
        new: Cost = self.ask("protocol", *run)
        self.costs[run] = {name: min(value, self.costs.get(run, new)[name]) for name, value in new.items()}
        return self.costs[run]

    def waiting_share(self, run: Run) -> float:
        return 1 - self.costs[run._replace(delay_ms=0)]["wall_s"] / self.costs[run]["wall_s"]

    def speed(self) -> Iterator[Figure]:
        self.bench.progress("encryption, and 45 members")
        samples = []
        for _ in range(1 if self.bench.quick else 3):  # in turns, so that a noisy spell falls on all alike
            samples.append(self.ask("encryption", 5))
            self.cost(Run(45))
            self.cost(Run(45, 100))
        best = {name: min(sample[name] for sample in samples) for name in samples[0]}
        self.bench.details["microseconds"] = best

        def in_encryptions(cost: Cost) -> float:
            return float(cost["cpu_s"] * 1e6 / best["gmp"])

        if not self.has_targets:
            self.bench.note("The speed targets are for CPUs with avx512ifma, which this one lacks.")
        faster, cheaper = (4.5, 400) if self.has_targets else (None, None)
        run45 = self.costs[Run(45)]
        yield Figure("encrypt_vs_gmp", best["gmp"] / best["encrypt"], "batched encryption over mpz_powm", "x", faster)
        yield Figure("encrypt_us", best["encrypt"], "with the public key, in a batch", "us")
        yield Figure("decrypt_us", best["decrypt"], "in a batch", "us")
        yield from self.tally(best["gmp"])
        yield Figure("run45_in_encryptions", in_encryptions(run45), "CPU of all parties, 45 members", at_most=cheaper)
        yield Figure("run45_s", run45["wall_s"], "wall time with no delay", "s")
        yield Figure("network_share_45", self.waiting_share(Run(45, 100)), "of wall time at 100 ms, concurrent")
        yield Figure("round_trips", -(-run45["requests"] // 45), "one after another, concurrent")
        yield Figure("run45_request_kb", run45["request_bytes"] / 45e3, "sent to each member", "kB")
        if self.bench.quick:
            return
        unpacked, short = self.cost(Run(45, slots=1)), self.cost(Run(45, blinding_bits=196, slots=8))
        yield Figure("run45_unpacked_in_encryptions", in_encryptions(unpacked), "one comparison a ciphertext")
        yield Figure("run45_short_in_encryptions", in_encryptions(short), "196 bits of blinding, eight a ciphertext")

    def tally(self, encryption_us: float) -> Iterator[Figure]:
        self.bench.progress("a tally of 45 members")
        tally = Tally(self.bench, 45)
        cpu_s = tally.measure()
        members = [cpu_s[member] for member in tally.members]
        provider, total = (
            value * 1e6 / encryption_us for value in (cpu_s["provider"], cpu_s["provider"] + sum(members))
        )
        yield Figure("tally45_member_s", max(members), "CPU of the member with the most work", "s", at_most=2)
        yield Figure("tally45_provider_in_encryptions", provider / 45, "the provider's CPU a member", at_most=30)
        yield Figure("tally45_in_encryptions", total, "CPU of the provider and all members")
        yield Figure("tally45_deal_s", cpu_s["authority"], "CPU to deal one key, which varies widely", "s")

    def grid(self) -> Iterator[Figure]:
        runs = [Run(*point) for point in product(reversed(MEMBERS), DELAYS_MS, (False, True))]
        mostly_asleep = [run for run in runs if run.sequential and run.delay_ms]
        self.bench.progress("the grid")
        for run in runs:
            if run not in mostly_asleep and run not in self.costs:
                self.cost(run)
        self.bench.progress("the grid's sequential runs with delay")
        with ThreadPoolExecutor(OVERLAPPED_RUNS) as pool:
            list(pool.map(self.cost, mostly_asleep))

        slowest = Run(45, 100, sequential=True)
        yield Figure("network_share_45_sequential", self.waiting_share(slowest), "of wall time at 100 ms")
        yield Figure("round_trips_45_sequential", self.costs[slowest]["requests"], "one after another")
        for mode, sequential in ("concurrent", False), ("sequential", True):
            lines = {
                f"{delay} ms": [(count, self.costs[Run(count, delay, sequential)]["wall_s"]) for count in MEMBERS]
                for delay in DELAYS_MS
            }
            self.bench.plot(f"peerbench-{mode}", Plot(f"One run, {mode} calls", "members", "seconds", lines))

    def large_group(self) -> Iterator[Figure]:
        self.bench.progress("300 members")
        cost = self.cost(Run(300))
        yield Figure("run300_s", cost["wall_s"], "wall time, 300 members", "s")
        yield Figure("run300_memory_mb", cost["memory_mb"], "peak, of all parties together", "MB", at_most=500)

    def leakage(self) -> Iterator[Figure]:
        self.bench.progress("leakage")
        lengths = [DEFAULT_BLINDING] if self.bench.quick else [68, 196, DEFAULT_BLINDING, 964]
        leaked = {length: self.ask("leakage", length, 200_000) for length in lengths}
        self.bench.details["leaked_bits"] = leaked
        yield Figure("comparison_leakage", leaked[DEFAULT_BLINDING], "about a difference's length", "bit")
        lines = {"sampled": list(leaked.items())}
        self.bench.plot("peerbench-leakage", Plot("Leakage of one comparison", "longest blinding, bits", "bits", lines))

    def peer_groups(self) -> Iterator[Figure]:
        self.bench.progress("peer groups")
        spreads = {}
        for least in [DEFAULT_GROUP_SIZE] if self.bench.quick else [8, DEFAULT_GROUP_SIZE, 16, 24, 32]:
            samples = [self.ask("clusters", 300, least, seed) for seed in range(1, 4)]
            spreads[least] = {method: mean(sample[method] for sample in samples) for method in samples[0]}
        self.bench.details["spread"] = spreads
        default = spreads[DEFAULT_GROUP_SIZE]
        yield Figure("group_spread", default["Euclidean"], "widest range of a trait in a group, of 1")
        yield Figure("group_spread_incremental", default["incremental"], "when most join one by one")
        lines = {method: [(least, row[method]) for least, row in spreads.items()] for method in default}
        self.bench.plot("peerbench-groups", Plot("Peer groups of 300 members", "least size", "widest spread", lines))


def measure(bench: Bench) -> Iterator[Figure]:
    suite = Suite(bench)
    yield from suite.speed()
    if not bench.quick:
        yield from suite.grid()
        yield from suite.large_group()
    yield from suite.leakage()
    yield from suite.peer_groups()
    bench.details["runs"] = [{**run._asdict(), **cost} for run, cost in suite.costs.items()]
