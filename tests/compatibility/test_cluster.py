"""The admin, the provider and the stored files of release 0.1.0, with the current programs."""

import signal

import pytest
from compatibility.earlier import EARLIER
from compatibility.mixed import MixedSite, stored_formats
from support.nodes import PATIENCE
from support.paths import SAMPLES
from support.processes import run, wait_until

PENDING_LIMIT = 16  # for each coordinator; 0.1.0 then refreshes no more


def test_the_provider_of_one_follows_the_nodes_of_the_other(releases, tmp_path):
    provider, daemons = releases
    with MixedSite(tmp_path) as site:
        site.assert_serves(EARLIER)
        site.prefix = site.daemons = daemons
        site.use_provider(provider)
        for node in site.nodes:
            site.switch(node, daemons)
        site.hermes("reshare", "web", "--refresh", "1s")
        for _ in range(2):
            site.assert_serves(provider)
            site.wait_for_refresh()

        # The key files list only one node of the two that are left, so the provider has to learn the other.
        site.add_node()
        site.hermes("reshare", "web", "--nodes", "n1,n2,n4")
        site.wait_for_holders(["n1", "n2", "n4"])
        site.assert_no_alarm()
        site["n1"].stop()
        site.assert_serves(provider)

        assert site.signs(site.grant("web", "later"))
        site.hermes("revoke", "web", "www")
        assert not site.signs(site.key)
        assert stored_formats(site["n4"]) == ((1, 1) if daemons == EARLIER else (2, 2))


def test_the_earlier_provider_refuses_a_p256_key_file(tmp_path):
    configuration = tmp_path / "openssl.cnf"
    configuration.write_text(run(EARLIER / "bin/hermes", "config", "openssl").stdout)
    load = ["env", f"OPENSSL_CONF={configuration}", "openssl", "pkey", "-pubout", "-in"]
    assert run(*load, SAMPLES / "key-file-1.pem").stdout
    result = run(*load, SAMPLES / "key-file-1-p256.pem", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "PKCS#8 header is wrong" in result.stderr


def open_each_alone(site, release):
    """So that no peer can make up for a file that a node fails to read. Returns their epochs and pending shares."""
    found = []
    for node in site.nodes:
        node.kill()
    for node in site.nodes:
        site.start_as(node, release)
        assert site.ask(node) == {"partial": 1}
        assert node.metric("damaged_files_total") == 0
        assert node.metric("storage_encrypted") == (node.name == "n1")
        found.append((node.held_epoch(), node.key_metric("pending_shares")))
        node.stop()
    return found


def test_what_the_earlier_release_stored_opens(prefix, tmp_path):
    with MixedSite(tmp_path) as site:
        site.seal(site["n1"])
        site.hermes("reshare", "web")
        site.wait_for_holders(["n1", "n2", "n3"])
        site.assert_serves(EARLIER)
        stored = site.key_status()

        assert open_each_alone(site, prefix) == [(stored["epoch"], 0)] * 3
        for node in site.nodes:
            node.start()
        site.prefix = prefix
        site.use_provider(prefix)
        site.assert_serves(prefix)
        opened = site.key_status()
        for field in ("id", "threshold", "epoch", "holders", "clients"):
            assert opened[field] == stored[field]
        assert [grant["granted_by"] for grant in opened["grants"]] == [None] * len(opened["grants"])
        site.hermes("keygen", "--name", "next", "--threshold", 2)  # the stored records of the nodes bear no signature
        assert site.signs(site.grant("web", "later"))
        site.hermes("admin", "add", "watcher", "--monitor", tmp_path / "watcher")  # with the stored root key
        site.hermes("reshare", "web")
        site.wait_for_holders(["n1", "n2", "n3"])
        site.hermes("update", site.key)
        site.assert_serves(prefix)
        site.assert_no_alarm()

        assert stored_formats(site["n2"]) == (2, 2)
        site.assert_signs()  # with the sealed node's new share
        going_back = run(EARLIER / "bin/sharesd", "run", "--state", site["n2"].state, check=False, timeout=PATIENCE)
        assert going_back.returncode == 1 and "needs a later release" in going_back.stderr
        assert stored_formats(site["n2"]) == (2, 2)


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
