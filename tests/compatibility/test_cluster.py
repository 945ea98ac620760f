"""The admin, the provider and the stored files of an earlier release, with the current programs."""

from compatibility.earlier import EARLIER, EARLIER_IS_FIRST
from compatibility.mixed import MixedSite, open_each_alone, stored_formats
from support.nodes import PATIENCE
from support.processes import run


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
        assert stored_formats(site["n4"]) == ((1, 1) if daemons == EARLIER and EARLIER_IS_FIRST else (2, 2))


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
        assert {grant["granted_by"] is None for grant in opened["grants"]} == {EARLIER_IS_FIRST}
        site.hermes("keygen", "--name", "next", "--threshold", 2)  # the node records of 0.1.0 bear no signature
        assert site.signs(site.grant("web", "later"))
        site.hermes("admin", "add", "watcher", "--monitor", tmp_path / "watcher")  # with the stored root key
        site.hermes("reshare", "web")
        site.wait_for_holders(["n1", "n2", "n3"])
        site.hermes("update", site.key)
        site.assert_serves(prefix)
        site.assert_no_alarm()

        assert stored_formats(site["n2"]) == (2, 2)
        site.assert_signs()  # with the sealed node's new share
        if EARLIER_IS_FIRST:
            going_back = run(EARLIER / "bin/sharesd", "run", "--state", site["n2"].state, check=False, timeout=PATIENCE)
            assert going_back.returncode == 1 and "needs a later release" in going_back.stderr
            assert stored_formats(site["n2"]) == (2, 2)
