"""Files and frames that are too large. tests/tools/hermes/admin/test_limits.py has the admin's commands."""

import contextlib
import os
import shutil
import socket

import pytest
from support.nodes import PATIENCE, WatchedSite
from support.processes import free_port, run

KIB, MIB = 1 << 10, 1 << 20

LIMITS = {
    "hermes pubkey FILE": MIB,
    "hermes update FILE": MIB,
    "hermes csr FILE --domain example.org": MIB,
    "sharesd check --state node --config FILE": MIB,
    "sharesd run --state node --config FILE": MIB,
    "sharesd run --state node --storage-key FILE": 4 * KIB,
    "graphene record FILE": 64 * KIB,
    "graphene verify FILE --trust me.record": 8 * KIB,
    "graphene serve --echo --listen 127.0.0.1:0 --identity me.id --trust FILE": 16 * MIB,
    "ccbke key FILE --identity me.id --trust me.record": 16 * MIB,
    "peerbench simulate FILE --kpi margin": 100_000_000,
}


def sparse_file(path, size):
    path.touch(0o600)
    os.truncate(path, size)
    return path


@pytest.mark.parametrize("command", LIMITS)
def test_a_file_past_its_limit(refused, identities, shared_site, tmp_path, command):
    init = ["init", "--state", tmp_path / "node", "--listen", f"127.0.0.1:{free_port()}", "--admin", shared_site.token]
    run(shared_site.program("sharesd"), *init)
    limit = LIMITS[command]

    def complaint(file, **caps):
        return refused(*command.replace("FILE", str(file)).split(), **caps)

    for size in (limit + 1, 8192 * MIB):
        assert f"large is larger than the limit of {limit} bytes" in complaint(sparse_file(tmp_path / "large", size))

    # A stream has to be read as far as the limit, into a buffer that doubles.
    assert f"limit of {limit} bytes" in complaint("/dev/zero", mebibytes=64 + 3 * limit // MIB)


def test_a_server_refuses_a_key_file_past_the_limit(shared_site, tmp_path):
    def wrapped(tag, body):
        return bytes([tag, 0x83]) + len(body).to_bytes(3, "big") + body

    version_and_algorithm = bytes.fromhex("020100300d06092a864886f70d0101010500")
    key = tmp_path / "large.der"
    key.write_bytes(wrapped(0x30, version_and_algorithm + wrapped(4, b"hermes key file\0\0\1" + bytes(MIB))))
    command = ["prlimit", f"--as={64 * MIB}", "--cpu=2", "openssl", "pkey", "-pubout", "-in", key]
    result = run(*command, check=False, env={**os.environ, **shared_site.environment})
    assert result.returncode == 1 and f"a key file has at most {MIB} bytes" in result.stderr


def test_a_huge_file_in_the_admin_folder(refused, shared_site, tmp_path):
    home = shutil.copytree(shared_site.home, tmp_path / "admin")
    sparse_file(home / "cluster", 8192 * MIB)
    assert "cluster is larger than the limit" in refused("hermes", "status", "--home", home)


def test_an_endless_request(refused, identities):
    send = ["send", f"127.0.0.1:{free_port()}", "--identity", "me.id", "--server", "me.record"]
    with open("/dev/zero") as endless:
        assert "over the limit of 2 MiB" in refused("graphene", *send, stdin=endless)


@pytest.fixture
def capped(prefix, tmp_path):
    """A cluster, and a node of it that has 128 MiB for data and stacks when next started."""
    with WatchedSite(prefix, tmp_path, options=["--refresh", "1h"]) as site:
        node = site["n1"]
        node.stop()
        node.configure("workers = 1")
        node.command = ["prlimit", f"--data={128 * MIB}", *node.command]
        yield site, node


def test_a_node_mends_a_huge_copy_of_its_share(capped):
    site, node = capped
    sparse_file(node.key_files()[0], 8192 * MIB)
    assert site.ask(node.start()) == {"partial": 1}
    node.wait_for_log("larger than the limit")
    assert node.key_files()[0].stat().st_size < MIB


def test_a_node_refuses_a_large_first_frame_from_its_header(capped):
    site, node = capped
    node.start()

    with contextlib.ExitStack() as stack:

        def announce(size):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", node.port), timeout=PATIENCE))
            link.sendall(b"\1" + size.to_bytes(3, "big"))
            return link

        for link in [announce(size) for size in [4 * KIB + 1, 2 * MIB + 1, 16 * MIB - 1] * 30]:
            assert link.makefile("rb").read() == b"\x87\0\0\1\4"  # "malformed", and then the end
    assert site.ask(node) == {"partial": 1}
