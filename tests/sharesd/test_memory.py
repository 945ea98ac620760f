"""What somebody who can read a node's memory finds there."""

import contextlib
import io
import math
import os
import re

import pytest
from support import tls
from support.key_search import found_in, process_memory, secrets_of
from support.processes import Daemon, free_port

MODULUS_SIZE = 256
RECORD_HEAD_SIZE = 48 + 5


def memory_of(daemon):
    return [chunk.replace(bytes(4096), b"") for chunk in process_memory(daemon.process.pid)]  # most is untouched


def stored_share(node):
    """The only share of the only key, read as docs/protocol.md describes it."""
    state = io.BytesIO(node.key_files()[0].read_bytes()[8 + 4 + 10 + 1 :])

    def field(width):
        return state.read(int.from_bytes(state.read(width), "big"))

    for _ in range(4):
        field(4)
    assert state.read(2) == b"\0\1"
    state.read(RECORD_HEAD_SIZE + MODULUS_SIZE)
    return int.from_bytes(field(2), "big")


def forms_of(share):
    """Pieces from all over the share, and the exponent that is derived from it, as bytes and as limbs."""

    def pieces(number):
        data = number.to_bytes((number.bit_length() + 7) // 8, "big")[:-32]
        return [data[start : start + 16][::order] for start in range(0, len(data) - 16, 32) for order in (1, -1)]

    return {"share": pieces(share), "exponent": pieces(share * math.factorial(16))}


@pytest.mark.root
def test_no_node_has_the_key_but_the_search_finds_an_ordinary_one(watched, tmp_path):
    secrets = secrets_of(watched.original)
    watched.assert_signs()
    watched.hermes("reshare", "web")
    for node in watched.nodes:
        assert found_in(memory_of(node), secrets) == set()

    port = free_port()
    command = ["openssl", "s_server", "-www", "-accept", f"127.0.0.1:{port}"]
    with Daemon([*command, "-key", watched.original, "-cert", watched.certificate], tmp_path / "log", port) as control:
        tls.s_client(port, watched.certificate)
        assert {"d", "p", "q"} <= found_in(memory_of(control), secrets)


@pytest.mark.root
def test_a_refresh_erases_the_previous_share_from_memory_and_disk(watched):
    for _ in range(3):  # a share from the split, and then shares from refreshes
        shares = {node: forms_of(stored_share(node)) for node in watched.nodes}
        for node, forms in shares.items():
            watched.ask(node, "--count", 20, "--window", 20)
            watched.ask(node)
            assert found_in(memory_of(node), forms) == {"share", "exponent"}
        epoch = watched.epoch()
        watched.hermes("reshare", "web")
        for node, forms in shares.items():
            watched.wait_for_share(node, epoch + 1)
            watched.ask(node)  # the thread that serves clients has then heard of the commit too
            assert found_in(memory_of(node), forms) == set()
            assert found_in([path.read_bytes() for path in node.key_files()], forms) == set()


@pytest.mark.root
def test_a_share_rests_only_in_locked_pages_that_dumps_leave_out(watched):
    node = watched["n1"]
    watched.hermes("reshare", "web")
    watched.wait_for_share(node, 1)
    watched.ask(node, "--count", 20, "--window", 20)
    forms, holding = forms_of(stored_share(node)), []
    with open(f"/proc/{node.process.pid}/mem", "rb", buffering=0) as memory:
        for start, end, flags in re.findall(r"(?ms)^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$", node.proc("smaps")):
            with contextlib.suppress(OSError):  # unmapped meanwhile
                memory.seek(int(start, 16))
                if found_in([memory.read(int(end, 16) - int(start, 16)).strip(b"\0")], forms):
                    holding.append(set(flags.split()))
    assert holding and all({"lo", "dd"} <= flags for flags in holding), holding
    assert node.metric("memory_locked") == 1


def test_core_files_are_forbidden(watched):
    node = watched["n1"]
    node.stop()
    node.command = ["sh", "-c", 'ulimit -c "$(ulimit -H -c)" && exec "$@"', "sh", *node.command]
    assert re.search(r"Max core file size +0 +0 ", node.start().proc("limits"))


@pytest.mark.root
def test_an_unprivileged_node_cannot_be_traced_and_warns_if_it_cannot_lock_memory(watched):
    node, nobody = watched["n1"], 65534
    node.stop()
    for path in [node.state, *node.state.rglob("*")]:
        os.chown(path, nobody, nobody)
    for folder in node.state.parents:
        if "pytest" in str(folder):
            folder.chmod(0o755)
    node.command = ["prlimit", "--memlock=0", *node.command]
    node.options.update(user=nobody, group=nobody, env=os.environ)
    node.start()
    node.wait_for_log("some secrets are not locked into memory")
    assert node.metric("memory_locked") == 0 and watched.ask(node) == {"partial": 1}
    assert os.stat(f"/proc/{node.process.pid}/mem").st_uid == 0
