"""The upgrade from release 0.1.0, whose nodes cannot refresh with later ones. Apache serves with its provider."""

import contextlib
import re
import signal

import pytest
from compatibility.earlier import EARLIER
from compatibility.mixed import MixedSite, open_each_alone, stored_formats
from support import tls
from support.apache import Apache
from support.nodes import PATIENCE, refusal
from support.paths import SAMPLES
from support.processes import run, wait_until
from support.site import KEYS

STEPS = ["polling", "proposed", "dealt", "assembled", "prepared", "certified", "committed"]
EACH_SECOND = ["--refresh", "1s"]
PENDING_LIMIT = 16  # for each coordinator; 0.1.0 then refreshes no more


class Upgrade:
    def __init__(self, site, release, load):
        self.site, self.release, self.load = site, release, load
        self.old, self.new = list(site.nodes), []
        self.quorum = site.key_status()["quorum"]

    def serve(self):
        goal = self.load.succeeded + 10
        wait_until(lambda: self.load.succeeded >= goal or self.load.failures, "handshakes", PATIENCE)
        assert not self.load.failures

    def kill_at(self, step):
        (self.site.faults / f"any.{step}").touch()
        [dead] = wait_until(lambda: [n for n in self.old if n.process.poll() is not None], f"step {step}", PATIENCE)
        assert re.findall(r"step: (\w+)", dead.output())[-1] == step
        return dead

    def take(self, node):
        """Handshakes must succeed while the node is down, and not by waiting for it to return."""
        node.stop()
        self.serve()
        self.site.start_as(node, self.release)
        self.old.remove(node)
        self.new.append(node)

        # The worst that can happen before the next node stops: one side refreshes, and the other's shares are dead.
        new_holders_at_least = self.quorum - len(self.old)
        if len(self.old) >= self.quorum:
            self.site.wait_for_refresh(*self.old)
        elif len(self.new) >= self.quorum and new_holders_at_least >= self.site.threshold:
            self.site.wait_for_refresh(*self.new)

    def finish(self):
        while self.old:
            self.take(self.old[0])
        self.serve()


@contextlib.contextmanager
def upgrading(site, release):
    site.prefix = release
    with Apache(site.folder / "apache", site.key, site.certificate, site.environment) as apache:
        with tls.page_load(apache.port, site.certificate, threads=2, limit=200000) as load:
            upgrade = Upgrade(site, release, load)
            upgrade.serve()
            yield upgrade
            upgrade.finish()
        assert not load.failures
        assert "hermes: " not in apache.output()
    site.assert_signs()
    site.assert_no_alarm()
    assert {stored_formats(node) for node in site.nodes} == {(2, 2)}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("threshold, nodes", [(2, 3), (3, 5)])
def test_an_upgrade_begun_in_any_step_fails_no_handshake(prefix, tmp_path, threshold, nodes, step):
    with MixedSite(tmp_path, nodes, threshold, EACH_SECOND) as site, upgrading(site, prefix) as upgrade:
        upgrade.take(upgrade.kill_at(step))


def test_a_revocation_fails_until_it_has_reached_the_old_nodes_too(prefix, tmp_path):
    """At 2-of-5 those that a refresh has left behind are enough to sign with their old shares."""
    with MixedSite(tmp_path, 5, 2) as site:
        new, old = site.nodes[:3], site.nodes[3:]
        site.prefix = prefix
        for node in new:
            site.switch(node, prefix)
        site.hermes("reshare", "web", "--wait", "1s", check=False)  # it would wait for the old nodes in vain
        for node in new:
            site.wait_for_share(node, 1)
        assert [node.held_epoch() for node in old] == [0, 0]
        site.assert_signs()

        assert "needs a later release" in site.refused("revoke", "web", "www")
        for node in new:
            assert "revoked" in refusal(site.ask(node))
        for node in old:
            site.switch(node, prefix)
        site.hermes("revoke", "web", "www")
        assert not site.signs(site.key)


def test_a_new_node_refuses_proposals_of_format_1(prefix, tmp_path):
    with MixedSite(tmp_path, options=EACH_SECOND) as site:
        new, old = site["n1"], site.nodes[1:]
        new.stop()
        seen = len(new.output())
        site.start_as(new, prefix)
        wait_until(lambda: any("upgrade the sender" in node.output() for node in old), "a refusal", PATIENCE)
        site.assert_signs()
        new.stop()
        assert not re.findall(r"n[23] proposes|step: (?:assembled|prepared)", new.output()[seen:])


def test_a_quorum_as_low_as_the_threshold_leaves_no_node_to_spare(prefix, tmp_path):
    """The reason for the step of the upgrade that raises it."""
    with MixedSite(tmp_path, options=[*EACH_SECOND, "--quorum", 2]) as site:
        site.switch(site["n1"], prefix)
        site.wait_for_refresh(site["n2"], site["n3"])
        wait_until(lambda: site.ask(site["n1"]) == {"no share": 1}, "the old nodes to leave n1 out", PATIENCE)
        site["n2"].stop()
        site.write_openssl_conf(site.openssl_conf.name)
        assert not site.signs(site.key)


def test_such_a_quorum_can_be_raised_for_the_upgrade(prefix, tmp_path):
    with MixedSite(tmp_path, options=[*EACH_SECOND, "--quorum", 2]) as site:
        site.prefix = prefix
        site.hermes("reshare", "web", "--quorum", 3)
        with upgrading(site, prefix) as upgrade:
            upgrade.finish()
            site.hermes("reshare", "web", "--quorum", 2)
            site.wait_for_refresh()


def test_no_p256_key_goes_to_an_old_node(prefix, tmp_path):
    with MixedSite(tmp_path) as site:
        site.prefix = prefix
        for name in ("n1", "n2"):
            site.switch(site[name], prefix)
        site.hermes("keygen", "--type", "p256", "--name", "new", "--threshold", 2, "--nodes", "n1,n2")
        for command in (
            ("keygen", "--type", "p256", "--name", "other", "--threshold", 2),
            ("split", KEYS / "p256.pem", "--name", "other", "--threshold", 2),
            ("reshare", "new", "--nodes", "n1,n2,n3"),
        ):
            assert re.search("node n3 .*upgrade sharesd on it", site.refused(*command))
        assert sorted(key["name"] for key in site.status()["keys"]) == ["new", "web"]


def test_the_earlier_provider_refuses_a_p256_key_file(tmp_path):
    configuration = tmp_path / "openssl.cnf"
    configuration.write_text(run(EARLIER / "bin/hermes", "config", "openssl").stdout)
    load = ["env", f"OPENSSL_CONF={configuration}", "openssl", "pkey", "-pubout", "-in"]
    assert run(*load, SAMPLES / "key-file-1.pem").stdout
    result = run(*load, SAMPLES / "key-file-1-p256.pem", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "PKCS#8 header is wrong" in result.stderr


def is_stuck(site):
    return all("too many shares are pending" in node.output() for node in site.nodes)


def lose_a_certificate(site):
    """Every node stores a share, and the coordinator dies before it tells anybody. Then all are killed."""
    (site.faults / "any.certified").touch()
    for node in site.nodes:
        try:
            if not node.process:
                node.start()  # with none of the waits that failures bring
        except AssertionError:
            if node.process.poll() != -signal.SIGKILL:  # it can get that far before it is seen to listen
                raise
    wait_until(lambda: any(n.process.poll() is not None for n in site.nodes) or is_stuck(site), "a death", PATIENCE)
    for node in site.nodes:
        node.kill()
    (site.faults / "any.certified").unlink(missing_ok=True)


@pytest.mark.parametrize("stuck", [False, True], ids=["one", "stuck"])
def test_pending_shares_open_and_give_way_to_a_new_sharing(prefix, tmp_path, stuck):
    with MixedSite(tmp_path, 2, 2, ["--refresh", "1s"]) as site:
        site.seal(site["n1"])
        lose_a_certificate(site)
        while stuck and not is_stuck(site):
            lose_a_certificate(site)
        stored = open_each_alone(site, EARLIER)
        assert all(pending >= (PENDING_LIMIT if stuck else 1) for _, pending in stored)

        assert open_each_alone(site, prefix) == stored
        for node in site.nodes:
            node.start()
        site.assert_signs()
        for node in site.nodes:
            site.wait_for_share(node, stored[0][0] + 1)
            wait_until(lambda n=node: n.key_metric("pending_shares") == 0, "pending shares to be erased", PATIENCE)
        site.assert_signs()
        site.assert_no_alarm()
        assert stored_formats(site["n2"]) == (2, 2)
