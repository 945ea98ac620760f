"""Ten nodes on loopback, and the keys that are compared."""

import os
import shutil
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import support.tls as tls
from harness import Bench, BenchError
from support.cluster import Cluster
from support.processes import free_port

NODES = 10
P256 = 256  # in place of an RSA key's bits
NO_REFRESH = "1h"
SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
SOFTHSM_PIN = "benchmark"


class Shape(NamedTuple):
    """As in the paper, a key that needs all its nodes is additive."""

    nodes: int
    threshold: int

    def __str__(self) -> str:
        return f"{self.threshold}-of-{self.nodes}"


USUAL = Shape(3, 2)


@dataclass(frozen=True)
class Key:
    """What a server is given, and what its clients trust."""

    label: str
    file: Path | str
    certificate: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    name: str = ""  # in the cluster


class Lab:
    def __init__(self, bench: Bench, cluster: Any) -> None:
        self.bench, self.cluster = bench, cluster
        self.sign_program, self.phases_program = bench.program("bench_sign"), bench.program("bench_phases")
        self.delay_program, self.load_program = bench.program("bench_delay"), bench.program("bench_load")
        self._serial = count(1)
        self._metrics: dict[str, int] = {}
        for number in range(1, NODES + 1):
            port = self._metrics[f"n{number}"] = free_port()
            cluster.add_node(f"n{number}", ["--metrics", f"127.0.0.1:{port}", "--verbose"])
        self._provider = {"OPENSSL_CONF": cluster.openssl_environment()["OPENSSL_CONF"]}

    def scaled(self, full: int) -> int:
        """A count or a number of seconds, cut down for a quick run."""
        return max(1, full // 5) if self.bench.quick else full

    def tabulate(self, name: str, columns: str, rows: Mapping[str, Mapping[Any, float]]) -> None:
        """Adds a sweep to the JSON output's details, and to the notes."""
        self.bench.details[name] = rows
        self.bench.note(f"{name}{columns and f', by {columns}'}:")
        for label, row in rows.items():
            self.bench.note(f"  {label:9} " + ", ".join(f"{column}: {value:.4g}" for column, value in row.items()))

    def scratch(self, kind: str) -> Path:
        return self.bench.folder / f"{kind}{next(self._serial)}"

    def ordinary_key(self, bits: int = 2048) -> Key:
        if bits == P256:
            file = self.scratch("key").with_suffix(".pem")
            self.bench.run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256", "-out", file)
        else:
            file = self.cluster.new_key(self.scratch("key").name, bits)
        return Key("ordinary", file, tls.self_signed(file, file.with_suffix(".crt")))

    @contextmanager
    def split_key(self, shape: Shape = USUAL, bits: int = 2048, refresh: str = NO_REFRESH) -> Iterator[Key]:
        original, name = self.ordinary_key(bits), self.scratch("split").name
        members = ",".join(node.name for node in self.nodes(shape))
        threshold = shape.threshold if shape.threshold < shape.nodes else None
        self.cluster.split(original.file, name, threshold, "--nodes", members, "--refresh", refresh)
        file = self.cluster.grant(name, "www", "--allow", "sign")  # the programs that time a signature send digests
        yield Key(str(shape), file, original.certificate, self._provider, name)
        if refresh != NO_REFRESH:
            self.cluster.hermes("delete", name, "--yes", "--force")

    def softhsm_key(self) -> Key | None:
        if not shutil.which("softhsm2-util"):
            self.bench.note("No SoftHSM figures: run scripts/install-packages bench.")
            return None
        original, folder = self.ordinary_key(), self.scratch("softhsm")
        (folder / "tokens").mkdir(parents=True)
        (folder / "conf").write_text(f"directories.tokendir = {folder}/tokens\nlog.level = ERROR\n")
        environment = {"SOFTHSM2_CONF": str(folder / "conf"), "PKCS11_MODULE_PATH": SOFTHSM}
        for action in (
            ["--init-token", "--free", "--label", "bench", "--so-pin", SOFTHSM_PIN],
            ["--import", str(original.file), "--token", "bench", "--label", "web", "--id", "01"],
        ):
            self.bench.run("softhsm2-util", *action, "--pin", SOFTHSM_PIN, env=environment)
        if os.geteuid() == 0:
            self.bench.run("chown", "-R", "www-data", folder)
        uri = f"pkcs11:token=bench;object=web;type=private;pin-value={SOFTHSM_PIN}"
        return Key("SoftHSM", uri, original.certificate, environment)

    def nodes(self, shape: Shape) -> list[Any]:
        return list(self.cluster.nodes[: shape.nodes])

    def metric(self, shape: Shape, name: str) -> float:
        """Summed over its labels, and over the nodes of that shape."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        values = []
        for node in self.nodes(shape):
            with direct.open(f"http://127.0.0.1:{self._metrics[node.name]}/metrics") as page:
                lines = page.read().decode().splitlines()
            values += [float(line.split()[-1]) for line in lines if line.startswith(f"sharesd_{name}")]
        if not values:
            raise BenchError(f"the nodes have no metric {name}")
        return sum(values)

    def node_cpu_us(self, shape: Shape) -> float:
        """User and system time of all threads of those nodes."""
        threads = [task for node in self.nodes(shape) for task in Path(f"/proc/{node.process.pid}/task").iterdir()]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1000


@contextmanager
def open_lab(bench: Bench) -> Iterator[Lab]:
    prefix = bench.install()
    bench.progress(f"starting {NODES} nodes")
    with Cluster(prefix, bench.folder / "cluster", nodes=0) as cluster:
        yield Lab(bench, cluster)
