"""A cluster whose admin, provider and nodes each belong to one release or the other."""

import os
import struct

from compatibility.earlier import EARLIER
from support import tls
from support.nodes import PATIENCE, WatchedSite
from support.processes import Daemon, free_port, run


class MixedSite(WatchedSite):
    """The earlier release makes the admin folder, the nodes, the shares and the key file.

    `prefix` is then the release of the admin's commands, and `daemons` that of nodes that are added."""

    def __init__(self, folder, nodes=3, threshold=2, options=("--refresh", "1h")):
        super().__init__(EARLIER, folder, nodes, threshold, options)
        self.daemons = EARLIER

    def program(self, name):
        return (self.daemons if name == "sharesd" else self.prefix) / "bin" / name

    def use_provider(self, release):
        admin, self.prefix = self.prefix, release
        self.write_openssl_conf(self.openssl_conf.name, "--deadline", PATIENCE)
        self.prefix = admin

    def start_as(self, node, release):
        node.command[0] = str(release / "bin/sharesd")
        return node.start()

    def switch(self, node, release):
        assert node.stop() == 0
        self.start_as(node, release)

    def seal(self, node):
        storage_key = self.folder / "storage-key"
        storage_key.touch(0o600)
        storage_key.write_text(os.urandom(32).hex())
        node.configure(f"storage_key = {storage_key}")
        node.restart()

    def assert_serves(self, release):
        """Each kind of operation works, through the provider of that release."""
        assert f'module = "{release}/' in self.openssl_conf.read_text()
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

    def signs(self, key):
        return self.openssl("dgst", "-sha256", "-sign", key, input=b"message", text=False, check=False).returncode == 0

    def assert_no_alarm(self):
        for node in self.nodes:
            assert "alarm" not in node.output(), node.output()[-4000:]
            assert not node.process or node.metric("alarms_total") == 0


def stored_formats(node):
    """Stops a node with one key and a clear folder, and returns the formats of the key's state and certificate."""
    node.stop()
    copies = [path.read_bytes() for path in node.key_files()]
    state = max(copies, key=lambda copy: copy[13:21])[22:]  # by generation; see sharesd/storage/copy.h
    at = 1
    for _ in ("roster", "policy", "floor roster"):
        at += 4 + struct.unpack_from(">I", state, at)[0]
    return state[0], state[at + 4]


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
