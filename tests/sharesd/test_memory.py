"""What somebody who can read a node's memory finds there."""

import contextlib
import hashlib
import io
import math
import os
import re
import sys

import pytest
from support import tls
from support.key_search import found_in, process_memory, secrets_of, stored_secrets
from support.paths import BUILD
from support.processes import Daemon, free_port, wait_until


def memory_of(daemon):
    return [chunk.replace(bytes(4096), b"") for chunk in process_memory(daemon.process.pid)]  # most is untouched


def stored_share(node):
    return stored_secrets(node)[0]


def forms_of_seeds(seeds):
    """Each as it is stored, and as Ed25519 expands it. Clamping changes only the ends of the scalar."""
    return {seed: [seed, hashlib.sha512(seed).digest()[1:31], hashlib.sha512(seed).digest()[32:]] for seed in seeds}


def recorded(node, kind):
    """The middle of each secret that record_secrets.c has written down."""
    records, secrets = io.BytesIO(node.fault(kind).read_bytes()), {}
    while size := int.from_bytes(records.read(8), sys.byteorder):
        middle = records.read(size)[size // 2 - 8 : size // 2 + 8]
        secrets[middle] = [middle, middle[::-1]]
    return secrets


def refresh(site):
    """Returns when every node has finished with it."""
    epoch = site.epoch()
    site.hermes("reshare", "web")
    for node in site.nodes:
        site.wait_for_share(node, epoch + 1)
        site.ask(node)  # the thread that serves clients has then heard of the commit too


def flags_of_pages_with(node, forms):
    holding = []
    with open(f"/proc/{node.process.pid}/mem", "rb", buffering=0) as memory:
        for start, end, flags in re.findall(r"(?ms)^(\w+)-(\w+) rw.*?^VmFlags:(.*?)$", node.proc("smaps")):
            with contextlib.suppress(OSError):  # unmapped meanwhile
                memory.seek(int(start, 16))
                if found_in([memory.read(int(end, 16) - int(start, 16)).replace(bytes(4096), b"")], forms):
                    holding.append(set(flags.split()))
    return holding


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
        refresh(watched)
        for node, forms in shares.items():
            assert found_in(memory_of(node), forms) == set()
            assert found_in([path.read_bytes() for path in node.key_files()], forms) == set()


@pytest.mark.root
def test_shares_and_seat_keys_rest_only_in_locked_pages_that_dumps_leave_out(watched):
    node = watched["n1"]
    watched.hermes("reshare", "web")
    watched.wait_for_share(node, 1)
    watched.ask(node, "--count", 20, "--window", 20)
    share, seeds = stored_secrets(node)
    for forms in (forms_of(share), forms_of_seeds(seeds)):
        holding = flags_of_pages_with(node, forms)
        assert holding and all({"lo", "dd"} <= flags for flags in holding), holding
    assert node.metric("memory_locked") == 1


@pytest.mark.root
def test_a_dropped_seat_key_is_gone_from_memory_and_disk(watched):
    node = watched["n1"]
    refresh(watched)
    first = forms_of_seeds(stored_secrets(node)[1])
    assert first and found_in(memory_of(node), first) == set(first)
    for _ in range(9):  # a node keeps its 8 latest
        refresh(watched)
    assert found_in(memory_of(node), first) == set()
    assert found_in([path.read_bytes() for path in node.key_files()], first) == set()


@pytest.mark.root
def test_offered_keys_nonces_and_masks_do_not_outlast_their_refresh(watched):
    for node in watched.nodes:
        node.options["env"]["LD_PRELOAD"] += f" {BUILD / 'bin/record_secrets.so'}"
        node.restart()

    node = watched["n1"]
    watched.hermes("reshare", "web", "--refresh", "1s")
    node.fault("hold-proposed").touch()
    wait_until(node.fault("stalled").exists, "the node to make an offer")
    holding = flags_of_pages_with(node, recorded(node, "box"))
    assert any({"lo", "dd"} <= flags for flags in holding), "the search must find a key that is in use"
    node.fault("hold-proposed").unlink()

    watched.hermes("reshare", "web", "--refresh", "1h")
    refresh(watched)
    for node in watched.nodes:
        for kind in ("box", "long"):
            secrets = recorded(node, kind)
            assert len(secrets) >= 2 and found_in(memory_of(node), secrets) == set()


@pytest.mark.root
def test_the_box_keys_of_a_generation_do_not_outlast_the_next_run(watched):
    node = watched["n1"]
    node.options["env"]["LD_PRELOAD"] += f" {BUILD / 'bin/record_secrets.so'}"
    node.restart()
    keygen = ("keygen", "--type", "p256", "--name", "new", "--threshold", 2, "--refresh", "1h")

    # The node's pledge is the first thing that it makes such keys for.
    with contextlib.closing(watched.stops_of(*keygen)) as stops:
        assert any(node.fault("box").exists() for _ in stops)
    watched.status()  # the node has then finished with that request
    holding = flags_of_pages_with(node, recorded(node, "box"))
    assert holding and all({"lo", "dd"} <= flags for flags in holding), "the search must find a key that is in use"

    watched.hermes(*keygen)
    secrets = recorded(node, "box")
    assert len(secrets) >= 6 and found_in(memory_of(node), secrets) == set()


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
