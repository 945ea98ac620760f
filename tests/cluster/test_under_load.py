"""Apache keeps serving while the shares refresh every second and the nodes die, restart and change."""

import contextlib
import itertools
import re
import signal

import pytest
from support import tls
from support.apache import Apache
from support.nodes import FULL_SIZE, PATIENCE, WatchedSite
from support.processes import wait_until

HANDSHAKES, EPOCHS = (10000, 50) if FULL_SIZE else (200, 3)
COORDINATORS_STEPS = ["polling", "certified"]
STEPS = ["polling", "proposed", "dealt", "assembled", "prepared", "certified", "committed"]

pytestmark = pytest.mark.timeout(1800 if FULL_SIZE else 300)


class Traffic:
    def __init__(self, site, port, load):
        self.site, self.port, self.load, self.kills = site, port, load, 0

    def epochs(self):
        return len({epoch for node in self.site.nodes for epoch in re.findall(r"epoch (\d+) is on", node.output())})

    def done(self, part=1):
        assert not self.load.failures, f"{len(self.load.failures)} handshakes failed: {self.load.failures[:3]}"
        return self.load.succeeded >= HANDSHAKES * part and self.epochs() >= EPOCHS * part

    def go_on(self, part=1):
        """Until that part of the handshakes and epochs is over."""
        while not self.done(part):
            self.site.wait_for_refresh()

    def kill_at(self, step, node=None):
        """Kills a node as it reaches the step, or whichever does first, and starts it again."""
        running = [each for each in self.site.nodes if each.process]
        (node.fault(step) if node else self.site.faults / f"any.{step}").touch()
        [dead] = wait_until(lambda: [n for n in running if n.process.poll() is not None], f"step {step}", PATIENCE)
        assert dead.process.returncode == -signal.SIGKILL
        assert re.findall(r"step: (\w+)", dead.output())[-1] == step
        self.kills += 1
        served = self.load.succeeded
        wait_until(lambda: self.load.succeeded >= served + 10 or self.load.failures, "handshakes without it", PATIENCE)
        dead.start()
        self.site.wait_for_refresh(dead)


@contextlib.contextmanager
def traffic(prefix, folder, nodes, threshold):
    with WatchedSite(prefix, folder / "site", nodes, threshold, ["--refresh", "1s"]) as site:
        # At full size the deadline is the default, as in production. Otherwise a busy machine must not fail the test.
        environment = {"OPENSSL_CONF": site.write_openssl_conf("default.cnf")} if FULL_SIZE else site.environment
        with Apache(folder / "apache", site.key, site.certificate, environment) as apache:
            with tls.page_load(apache.port, site.certificate, threads=3, limit=200000) as load:
                made = Traffic(site, apache.port, load)
                try:
                    yield made
                    made.go_on()
                except BaseException:
                    print(apache.output()[-3000:])
                    raise
            print(
                f"{load.succeeded} handshakes, {len(load.failures)} failed, {made.epochs()} epochs, {made.kills} kills"
            )
            assert made.done()
    assert not [node.name for node in site.nodes if "alarm" in node.output()]  # a stopped node has written all its log


@pytest.mark.slow
def test_one_node_at_a_time_is_killed_in_each_step(prefix, tmp_path):
    with traffic(prefix, tmp_path, 5, 3) as run:
        victims = itertools.cycle(run.site.nodes)
        while run.kills == 0 or not run.done():
            for step in STEPS:
                run.kill_at(step, None if step in COORDINATORS_STEPS else next(victims))


def test_two_of_three_becomes_three_of_five(prefix, tmp_path):
    with traffic(prefix, tmp_path, 3, 2) as run:
        site = run.site
        run.go_on(1 / 3)
        site.add_node()
        site.add_node()
        site.hermes("reshare", "web", "--threshold", 3, "--nodes", "n1,n2,n3,n4,n5")
        site.wait_for_refresh()
        assert site.key_status()["threshold"] == 3
        steps = itertools.cycle(STEPS)
        while FULL_SIZE and not run.done(2 / 3):
            run.kill_at(next(steps))
        site["n1"].kill()
        site["n2"].kill()  # Apache's key file names only one of the three that are left
        tls.fetch_many(run.port, site.certificate, 20)
        site["n1"].start()
        site["n2"].start()


def test_all_three_nodes_are_replaced_in_turn(prefix, tmp_path):
    with traffic(prefix, tmp_path, 3, 2) as run:
        site = run.site
        for turn, old in enumerate(list(site.nodes), 1):
            run.go_on(turn / 4)
            old.kill()
            new = site.start_node()
            site.hermes("node", "replace", old.name, new.address, new.token)
            site.wait_for_refresh()
            site.wait_for_holders(["n1", "n2", "n3"])


def test_a_rolling_restart_fails_no_handshake(prefix, tmp_path):
    with traffic(prefix, tmp_path, 3, 2) as run:
        for node in run.site.nodes:
            assert node.stop() == 0
            node.start()
            run.site.wait_for_refresh(node)
