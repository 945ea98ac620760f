"""A cluster for tests of the daemon itself: its nodes have metrics, log each step, and can be made to fail.

HERMES_SHARESD names another build of the daemon to run, such as one with a sanitizer.
HERMES_FULL_SIZE=1 gives the tests of load and scale their full size."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from support.cluster import Node
from support.paths import BUILD
from support.processes import free_port, run, wait_until
from support.site import Site

FULL_SIZE = os.environ.get("HERMES_FULL_SIZE") == "1"
PATIENCE = 60
SNAPSHOT_WAIT = 1.9  # just under SNAPSHOT_WAIT_MS in sharesd/report/monitor.c

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def parse_metrics(text):
    """Maps each series, without the prefix and the key's id, to its value."""
    lines = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {re.sub(r'^sharesd_|,id="\w+"', "", series): float(value) for series, value in lines}


def coming_from(address):
    """The variables with which a client connects from another loopback address."""
    return {"LD_PRELOAD": str(BUILD / "bin/bind_source.so"), "SOURCE_ADDRESS": address}


class WatchedNode(Node):
    def __init__(self, cluster, name, run_options=()):
        self.metrics_port, self.faults = free_port(), cluster.faults
        super().__init__(cluster, name, ["--verbose", "--metrics", f"127.0.0.1:{self.metrics_port}", *run_options])
        self.config = self.state / "sharesd.conf"
        shim = {
            "LD_PRELOAD": str(BUILD / "bin/sharesd_faults.so"),
            "FAULT_FOLDER": str(self.faults),
            "FAULT_NODE": name,
        }
        self.options["env"] = {**os.environ, **shim}

    def get(self, path):
        try:
            response = _direct.open(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=PATIENCE)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def exposition(self):
        """A node that waits too long for its disk answers with old figures for its keys, or with none."""

        def fresh():
            started = time.monotonic()
            text = self.get("/metrics")[1]
            return time.monotonic() - started < SNAPSHOT_WAIT and text

        return wait_until(fresh, f"fresh metrics of {self.name}", PATIENCE)

    def metrics(self):
        return parse_metrics(self.exposition())

    def metric(self, series):
        return self.metrics()[series]

    def key_metric(self, name, key="web"):
        """None while the node has no part in the key."""
        return self.metrics().get(f'key_{name}{{key="{key}"}}')

    def seat_lost(self, key="web"):
        return self.metrics().get(f'key_seat_lost{{key="{key}",node="{self.name}"}}') == 1

    def wait_for_health(self, text):
        """Waits until /health says that: "ok", or the cause of its failure."""
        wanted = (200 if text == "ok" else 503, f"{text}\n")
        wait_until(lambda: self.get("/health") == wanted, f"/health of {self.name} to say {text!r}", PATIENCE)

    def held_epoch(self):
        """-1 while it has no share."""
        metrics = self.metrics()
        return metrics['key_epoch{key="web"}'] if metrics.get('key_share_held{key="web"}') else -1

    def configure(self, line):
        self.config.write_text(f"{self.config.read_text()}{line}\n")

    def reload(self, outcome="reloaded the configuration"):
        self.signal_and_wait(signal.SIGHUP, outcome)

    def fault(self, name):
        """The file that asks for a fault; tests/sharesd/faults.c lists them."""
        return self.faults / f"{self.name}.{name}"

    def key_files(self):
        return sorted((self.state / "keys").iterdir())

    def proc(self, name):
        with open(f"/proc/{self.process.pid}/{name}") as file:
            return file.read()

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", self.proc("status"))[1]) / 1024

    def stop(self):
        running = self.process and self.process.poll() is None
        code = super().stop()
        self.stopped_badly = self.stopped_badly or (running and code != 0)
        return code

    stopped_badly = False


class WatchedSite(Site):
    """`options` are those of the split."""

    def __init__(self, prefix, folder, nodes=3, threshold=2, options=()):
        super().__init__(prefix, folder, nodes, threshold)
        self.split_options, self.faults = options, folder / "faults"
        self.faults.mkdir(parents=True)

    def __exit__(self, *error):
        for fault in self.faults.iterdir():
            fault.unlink()
        super().__exit__(*error)
        for node in self.nodes:
            assert not node.stopped_badly and "Sanitizer" not in node.output(), node.output()[-8000:]

    def program(self, name):
        return (name == "sharesd" and os.environ.get("HERMES_SHARESD")) or super().program(name)

    def start_node(self, name=None, run_options=()):
        self.nodes.append(WatchedNode(self, name or f"n{len(self.nodes) + 1}", run_options))
        return self.nodes[-1].start()

    def split(self, key, name="web", threshold=2, *options):
        return super().split(key, name, threshold, *self.split_options, *options)

    def ask_command(self, node, *options, key=None, address=None):
        words = [BUILD / "bin/ask_node", address or node.address, node.token, key or self.key, *options]
        return [str(word) for word in words]

    def ask(self, node, *options, source=None, **where):
        """Asks one node alone. Maps each outcome, "partial" or the text of a refusal, to how often it came."""
        environment = source and {**os.environ, **coming_from(source)}
        return json.loads(run(*self.ask_command(node, *options, **where), env=environment).stdout)["outcomes"]

    def ask_in_background(self, node, *options, **where):
        """Use it in a with statement. It prints its result, and keeps its sessions open until the statement ends."""
        command = self.ask_command(node, "--hold", *options, **where)
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def assert_signs(self, key=None, original=None):
        """The cluster's signature is the original key's, byte for byte."""
        message = os.urandom(32)
        signature = self.openssl("dgst", "-sha256", "-sign", key or self.key, input=message, text=False).stdout
        ordinary = run("openssl", "dgst", "-sha256", "-sign", original or self.original, input=message, text=False)
        assert signature == ordinary.stdout

    def wait_for_share(self, node, epoch=0):
        """Waits until the node holds a share of that epoch or a later one."""
        wait_until(lambda: node.held_epoch() >= epoch, f"{node.name} to hold a share of epoch {epoch}", PATIENCE)

    def epoch(self):
        """The highest that a running node knows."""
        return max(int(node.key_metric("epoch") or 0) for node in self.nodes if node.process)

    def wait_for_refresh(self, *nodes):
        """Waits until these nodes, or all that run, hold shares of one epoch that is newer than any of now.

        A commit may leave out a slow node, so that each has held some newer share would not be enough."""
        now, awaited = self.epoch(), nodes or [node for node in self.nodes if node.process]

        def refreshed():
            epochs = {node.held_epoch() for node in awaited}
            return len(epochs) == 1 and min(epochs) > now

        wait_until(refreshed, f"{[node.name for node in awaited]} to hold one epoch after {now}", PATIENCE)


def refusal(outcomes):
    """The text with which every request was refused."""
    [text] = outcomes
    assert text != "partial"
    return text


@pytest.fixture
def watched(prefix, tmp_path):
    """2-of-3, which does not refresh during a test."""
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1h"]) as site:
        yield site


@pytest.fixture(scope="module")
def shared(prefix, tmp_path_factory):
    """The same for all tests of a file, which must leave it running."""
    with WatchedSite(prefix, tmp_path_factory.mktemp("shared"), options=["--refresh", "1h"]) as site:
        yield site


@pytest.fixture
def refreshing(prefix, tmp_path):
    """2-of-3, which refreshes every second, also while one node is away."""
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1s", "--quorum", "2"]) as site:
        yield site
