"""Apache and Dovecot serve with a key that refreshes every second, while its nodes go through each fault in turn.

HERMES_FULL_SIZE=1 goes on until 100,000 handshakes and 1,000 epochs; pytest's -s shows the progress.
HERMES_SEED chooses the order of the faults and their victims."""

import collections
import contextlib
import os
import random
import re
import time

import pytest
from cluster.runbook import LOST_SEAT
from faults import catalogue
from faults.traffic import Stream, Traffic
from support import tls
from support.apache import Apache
from support.dovecot import Dovecot
from support.fleet import Fleet
from support.netns import Network
from support.nodes import FULL_SIZE, PATIENCE
from support.processes import usage, wait_until

SEED = int(os.environ.get("HERMES_SEED", "1"))
HANDSHAKES, EPOCHS, CALM_SECONDS = (100_000, 1000, 15) if FULL_SIZE else (1000, 20, 0)
SECONDS_AT_MOST = 3600 if FULL_SIZE else 600

# Ten times the default, so that a busy machine fails no handshake. The report gives the slowest under each fault.
DEADLINE = "20s"

# What a node or a server may gain. Pools of links and of memory fill up at first, and vary with the load.
SPARE_KIB, SPARE_DESCRIPTORS = 1024, 40

# Each process and each of malloc's arenas fills up slowly by itself, which would look like a leak or hide one.
ONE_PROCESS = "ServerLimit 1\nStartServers 1\nThreadsPerChild 16\nMinSpareThreads 1\nMaxRequestWorkers 16"
# So do a thread's cache of free blocks, and the pages of buffers that are never filled: perturb touches those at once.
STEADY_MALLOC = {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}

# A lying node, a deadline waited out though the nodes refuse at once, or a child of Apache or Dovecot that crashed.
SERVER_TROUBLE = r"wrong partial|nodes timed out|exit signal|killed with signal|Panic:|Fatal:"

pytestmark = [pytest.mark.root, pytest.mark.slow, pytest.mark.alone, pytest.mark.timeout(SECONDS_AT_MOST)]


class Run:
    def __init__(self, site, www, servers, traffic):
        self.site, self.www, self.servers, self.traffic = site, www, servers, traffic
        self.random, self.start = random.Random(SEED), time.monotonic()
        self.slowest = collections.defaultdict(list)
        self.emptied = []  # a node's name for each time that it lost its state

    def say(self, text):
        counts = f"{self.traffic.succeeded():6} handshakes {self.site.committed_epochs():4} epochs"
        print(f"{time.monotonic() - self.start:5.0f} s {counts}  {text}", flush=True)

    def progress(self):
        return min(self.traffic.succeeded() / HANDSHAKES, self.site.committed_epochs() / EPOCHS)

    def go_on(self, holders=(), refreshes=1):
        """Until each server has served, and new epochs have been committed, with shares on at least these nodes."""
        epoch = self.site.epoch() + refreshes
        self.traffic.go_on()
        wait_until(lambda: self.site.epoch() >= epoch, "a refresh", PATIENCE)
        for node in holders:
            self.site.wait_for_share(node, epoch)

    def suffer(self, fault):
        nodes = self.random.sample(self.site.nodes, len(self.site.nodes))
        self.say(f"{fault.__name__}: {' '.join(node.name for node in nodes)}")
        fault(self, nodes)
        self.go_on(nodes)
        self.site.assert_signs()
        time.sleep(CALM_SECONDS)
        self.slowest[fault.__name__].append(self.traffic.take_slowest())
        self.say(f"  over; the slowest handshake took {self.slowest[fault.__name__][-1]:.2f} s")
        for node in nodes:
            node.empty_audit_log()

    def suffer_each(self, faults, until=float("inf")):
        for fault in self.random.sample(faults, len(faults)):
            if self.progress() < until:
                self.suffer(fault)

    def usage(self):
        """KiB and descriptors of each node and server. The least of several looks leaves out handshakes under way."""
        owners = {**{node.name: node for node in self.site.nodes}, **self.servers}
        looks = collections.defaultdict(list)
        with self.traffic["dovecot"].paused():  # a slow machine is never without one of its login processes
            wait_until(lambda: not self.servers["dovecot"].pids_of("imap-login"), "login processes to end", PATIENCE)
            for _ in range(8):
                for name, owner in owners.items():
                    with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):  # a child ended
                        looks[name].append(usage(owner.pids()))
                time.sleep(0.05)
        least = {name: tuple(map(min, zip(*looks[name], strict=True))) for name in owners}
        self.say(f"KiB and descriptors: {least}")
        return least

    def report(self):
        self.say(f"seed {SEED}, deadline {DEADLINE}")
        for stream in self.traffic.streams:
            print(f"{stream.name}: {stream.succeeded} handshakes, {len(stream.failures)} failed")
        for name, times in sorted(self.slowest.items()):
            print(f"{name}: {len(times)} times, slowest handshake {max(times):.2f} s")


def greeting(port, client):
    with tls.connect(port, client) as connection:
        assert connection.recv(4096).startswith(b"* OK")


@pytest.fixture
def run(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        network = enter(Network())
        www = network.host("www")
        with www.inside():
            site = enter(Fleet(network, prefix, tmp_path / "site", 5, 3, ["--refresh", "1s"]))
        environment = {"OPENSSL_CONF": site.write_openssl_conf("faults.cnf", "--deadline", DEADLINE), **STEADY_MALLOC}
        files, client = (site.key, site.certificate, environment), tls.load_context(site.certificate)
        plans = [  # made outside the network, since Dovecot may have to be downloaded
            ("apache", Apache(tmp_path / "apache", *files, sizing=ONE_PROCESS), tls.get_page, 90, 6),
            ("dovecot", Dovecot(tmp_path / "dovecot", *files), greeting, 6, 3),
            ("long-lived dovecot", Dovecot(tmp_path / "long-lived", *files, long_lived=True), greeting, 24, 2),
        ]
        enter(www.inside())
        servers, streams = {}, []
        for name, server, visit, rate, threads in plans:
            servers[name] = enter(server)
            limit = rate * SECONDS_AT_MOST
            streams.append(Stream(name, lambda v=visit, port=server.port: v(port, client), rate, threads, limit))
        enter(catalogue.together(streams))
        made = Run(site, www, servers, Traffic(streams))
        yield made
        made.report()


def test_service_and_key_outlast_every_fault(run):
    run.go_on(run.site.nodes)
    run.suffer_each(catalogue.ENDING_PROCESSES)

    # A restart would hide a leak, so no process ends between the two measurements. Before the first, slow handshakes
    # overlap and so fill the pools.
    run.suffer(catalogue.delay)
    while FULL_SIZE and run.progress() < 0.15:
        run.suffer_each(catalogue.SPARING_PROCESSES)
    before = run.usage()
    run.suffer_each(catalogue.SPARING_PROCESSES)
    while run.progress() < 0.9:
        run.usage()
        run.suffer_each(catalogue.SPARING_PROCESSES, until=0.9)
    after = run.usage()

    while run.progress() < 1:
        run.suffer_each(catalogue.ENDING_PROCESSES, until=1)

    run.traffic.check()
    for node in run.site.nodes:
        alarms = re.findall(r".*alarm.*", node.output())
        assert [LOST_SEAT in line for line in alarms] == [True] * run.emptied.count(node.name), alarms
        assert node.metric("alarms_total") == 0, node.name
    for name, server in run.servers.items():
        assert not re.findall(SERVER_TROUBLE, server.output()), name
    for name, (memory, descriptors) in after.items():
        assert memory - before[name][0] <= SPARE_KIB, name
        assert descriptors - before[name][1] <= SPARE_DESCRIPTORS, name
