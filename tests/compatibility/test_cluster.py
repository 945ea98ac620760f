"""An earlier release of the cluster and the current one, in each mixture that an upgrade passes through."""

import itertools
import os

from compatibility.earlier import EARLIER
from support import tls
from support.nodes import PATIENCE, WatchedSite
from support.processes import Daemon, free_port, run


class MixedSite(WatchedSite):
    """2-of-3. `tools` is the release of `hermes` and the provider, and `daemons` that of new nodes."""

    def __init__(self, tools, daemons, folder, options):
        super().__init__(tools, folder, options=options)
        self.daemons = daemons

    def program(self, name):
        return (self.daemons if name == "sharesd" else self.prefix) / "bin" / name

    def use_tools(self, release):
        self.prefix = release
        self.write_openssl_conf(self.openssl_conf.name, "--deadline", PATIENCE)

    def switch(self, node, release):
        assert node.stop() == 0
        node.command[0] = str(release / "bin/sharesd")
        node.start()

    def assert_serves(self, tools):
        """Each kind of operation works, through the provider of that release."""
        assert f'module = "{tools}/' in self.openssl_conf.read_text()
        self.assert_signs()

        padding = ["-pkeyopt", "rsa_padding_mode:oaep"]
        sealed = run("openssl", "pkeyutl", "-encrypt", "-inkey", self.original, *padding, input=b"plain", text=False)
        decrypt = ["pkeyutl", "-decrypt", "-inkey", self.key_for("decrypt"), *padding]
        assert self.openssl(*decrypt, input=sealed.stdout, text=False).stdout == b"plain"

        port, files = free_port(), ["-cert", self.certificate, "-key", self.key_for("tls")]
        server = ["openssl", "s_server", "-www", "-accept", f"127.0.0.1:{port}", *files]
        with Daemon(server, self.folder / "server.log", port, env={**os.environ, **self.environment}):
            for version in ("-tls1_2", "-tls1_3"):
                tls.s_client(port, self.certificate, version)

    def assert_no_alarm(self):
        assert [node.metric("alarms_total") for node in self.nodes] == [0] * len(self.nodes)


def test_the_provider_and_admin_of_one_work_with_the_nodes_of_the_other(releases, tmp_path):
    tools, daemons = releases
    with MixedSite(tools, daemons, tmp_path, ["--refresh", "1h"]) as site:
        site.assert_serves(tools)

        # The key file lists only one node of the two that are left, so the provider has to learn the other.
        site.add_node()
        site.hermes("reshare", "web", "--nodes", "n1,n2,n4")
        site.wait_for_holders(["n1", "n2", "n4"])
        site.assert_no_alarm()
        site["n1"].stop()
        site.assert_serves(tools)

        site.hermes("revoke", "web", "www")
        assert site.signature(site.key) is None


def test_a_mixed_cluster_refreshes_under_each_coordinator(releases, tmp_path):
    most, other = releases
    with MixedSite(EARLIER, most, tmp_path, ["--refresh", "1s", "--quorum", 3]) as site:
        # One node has the first turn in every refresh, so each in turn gets the other release.
        coordinators = set()
        for node in itertools.islice(itertools.cycle(site.nodes), 12):
            site.switch(node, other)
            before = [each.output().count("step: certified") for each in site.nodes]
            site.wait_for_refresh()
            site.wait_for_refresh()
            site.assert_signs()
            site.assert_no_alarm()
            for each, count in zip(site.nodes, before, strict=True):
                if each.output().count("step: certified") > count:
                    coordinators.add(os.readlink(f"/proc/{each.process.pid}/exe"))
            if len(coordinators) == 2:
                break
            site.switch(node, most)
        assert coordinators == {str(release / "bin/sharesd") for release in releases}


def test_what_the_earlier_release_stored_opens(prefix, tmp_path):
    with MixedSite(EARLIER, EARLIER, tmp_path, ["--refresh", "1h"]) as site:
        storage_key = tmp_path / "storage-key"
        storage_key.touch(0o600)
        storage_key.write_text(os.urandom(32).hex())
        site["n1"].configure(f"storage_key = {storage_key}")
        site["n1"].restart()
        site.hermes("reshare", "web")
        site.wait_for_holders(["n1", "n2", "n3"])
        site.assert_serves(EARLIER)
        stored = site.key_status()

        # Each node starts alone, so that no peer can make up for a file that it fails to read.
        for node in site.nodes:
            node.stop()
        for node in site.nodes:
            node.command[0] = str(prefix / "bin/sharesd")
            site.wait_for_share(node.start(), stored["epoch"])
            assert node.metric("damaged_files_total") == 0
            assert node.metric("storage_encrypted") == (node.name == "n1")
            node.stop()
        for node in site.nodes:
            node.start()

        site.use_tools(prefix)
        site.assert_serves(prefix)
        opened = site.key_status()
        for field in ("id", "threshold", "epoch", "holders", "clients"):
            assert opened[field] == stored[field]
        site.hermes("admin", "add", "watcher", "--monitor", tmp_path / "watcher")  # with the stored root key
        site.hermes("reshare", "web")
        site.hermes("update", site.key)
        site.assert_serves(prefix)
