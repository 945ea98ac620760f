"""hermes keygen --type p256, where the nodes make the key."""

import os
import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.key_search import file_contents, found_in, pieces_of, process_memory, stored_secrets
from support.paths import BUILD

KEYGEN = ("keygen", "--type", "p256", "--name", "web", "--threshold", 2)
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def test_the_key_signs_through_changes_of_members_and_threshold(cluster):
    assert "never been whole" in cluster.hermes(*KEYGEN).stderr
    assert all(re.search("event=generate key=web.*at the request of", node.output()) for node in cluster.nodes)
    assert "another key already has the name web" in cluster.refused(*KEYGEN)
    key_file = cluster.grant()
    public = cluster.hermes("pubkey", key_file).stdout
    assert cluster.requested_key(key_file) == public

    cluster.add_node()
    cluster.add_node()
    cluster.hermes("reshare", "web", "--nodes", "n2,n3,n4,n5", "--threshold", 3)
    cluster.wait_for_holders(["n2", "n3", "n4", "n5"])
    cluster.hermes("update", key_file)
    for name in ("n1", "n2"):
        cluster[name].stop()
    assert cluster.requested_key(key_file) == public

    cluster.hermes("reshare", "web", "--nodes", "n4,n5", "--threshold", 2)
    cluster["n3"].stop()
    assert cluster.requested_key(key_file) == public


def test_options_shape_the_key_and_no_two_keys_are_the_same(cluster):
    cluster.add_node()
    cluster.hermes(*KEYGEN, "--nodes", "n4,n2", "--refresh", "5m", "--max-nodes", 32)
    cluster.hermes("keygen", "--type", "p256", "--name", "all", "--threshold", 4)
    web, every = cluster.key_status(), cluster.key_status("all")
    assert (sorted(web["holders"]), web["refresh_seconds"], web["type"]) == (["n2", "n4"], 300, "p256")
    assert (len(every["holders"]), every["threshold"]) == (4, 4) and every["id"] != web["id"]


def test_the_advice_for_lost_shares_needs_no_original(cluster):
    cluster.hermes(*KEYGEN)
    cluster["n2"].kill()
    cluster["n3"].kill()
    new = cluster.start_node()
    advice = "no copy of the whole key, run 'hermes delete --force' and 'hermes keygen'"
    assert advice in cluster.problems() and advice in cluster.refused("node", "replace", "n2", new.address, new.token)

    cluster.hermes("delete", "web", "--force", "--yes")
    cluster.hermes("node", "replace", "n2", new.address, new.token)
    cluster.hermes(*KEYGEN, "--nodes", "n1,n2")


def test_a_node_that_is_down_is_named(cluster):
    cluster["n2"].stop()
    assert re.search("n2: .*start the others", cluster.refused(*KEYGEN))
    assert cluster.status()["keys"] == []


@pytest.mark.parametrize(
    ("fault", "value", "lie"), [("cheat", "0x4", "dealt a wrong sub-share to node n3"), ("garble", "1", "")]
)
def test_a_bad_dealer_is_named_and_leaves_no_key(cluster, tmp_path, fault, value, lie):
    liar = cluster["n2"]
    (tmp_path / f"n2.{fault}").write_text(value)
    liar.command[0] = str(BUILD / "bin/wrong_dealer")
    liar.options["env"] = {**os.environ, "FAULT_FOLDER": str(tmp_path), "FAULT_NODE": "n2"}
    liar.restart()

    message = cluster.refused(*KEYGEN)
    assert set(re.findall(r"(n\d)(?::| is faulty)", message)) == {"n2"} and lie in message
    assert cluster.status()["keys"] == []
    liar.stop()
    cluster.hermes(*KEYGEN, "--nodes", "n1,n3")


@pytest.mark.parametrize("stride", [4, pytest.param(1, marks=pytest.mark.slow)])
def test_a_keygen_that_is_killed_at_any_step_can_be_run_again(cluster, stride):
    step = 1
    while cluster.killed_at(step, *KEYGEN):
        again = cluster.hermes(*KEYGEN, check=False)
        assert again.returncode == 0 or "another key already has the name web" in again.stderr
        assert len(cluster.status()["keys"]) == 1
        cluster.wait_for_holders(["n1", "n2", "n3"])
        assert cluster.requested_key("--name", "web")
        cluster.hermes("delete", "web", "--yes")
        step += stride
    assert step > 5


def secrets_on_disk(cluster):
    """Each node's share, and the key that two of them give, which is checked against the public key."""
    shares = {node.name: stored_secrets(node)[0] for node in cluster.nodes}
    key = (2 * shares["n1"] - shares["n2"]) % ORDER
    public = serialization.load_pem_public_key(cluster.requested_key("--name", "web").encode())
    assert ec.derive_private_key(key, ec.SECP256R1()).public_key().public_numbers() == public.public_numbers()
    return pieces_of({"key": key, **shares})


def test_a_generated_share_is_encrypted_at_rest(cluster, tmp_path):
    storage_key = tmp_path / "storage-key"
    storage_key.touch(0o600)
    storage_key.write_text(os.urandom(32).hex())
    sealed = cluster["n3"]
    sealed.command += ["--storage-key", str(storage_key)]
    sealed.restart()
    cluster.hermes(*KEYGEN, "--refresh", "1h")

    first, second = (stored_secrets(cluster[name])[0] for name in ("n1", "n2"))
    secrets = pieces_of({"key": (2 * first - second) % ORDER, "n1": first, "n3": (2 * second - first) % ORDER})
    files = [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert set().union(*(found_in(file_contents(path), secrets) for path in files)) == {"n1"}

    sealed.restart()
    cluster["n1"].stop()
    assert cluster.requested_key("--name", "web")


def images_during(cluster, *words):
    """The memory of the command and of each node, each time that the command waits for them, and as it exits."""
    nodes = {node.name: node.process.pid for node in cluster.nodes}
    images = {name: set() for name in ("admin", *nodes)}
    for admin in cluster.stops_of(*words, "--wait", "600s"):
        for name, pid in {"admin": admin, **nodes}.items():
            images[name].update(touched_pages(pid))
    return {name: [b"".join(pages)] for name, pages in images.items()}


def touched_pages(pid, size=4096, overlap=128):
    for chunk in process_memory(pid):
        pages = (chunk[start : start + size + overlap] for start in range(0, len(chunk), size))
        yield from (page for page in pages if page != bytes(len(page)))


@pytest.mark.root
@pytest.mark.parametrize("maker", ["nodes", "admin"])
def test_a_key_is_found_in_memory_only_where_it_was_made_whole(cluster, tmp_path, maker):
    (tmp_path / "passphrase").touch(0o600)
    (tmp_path / "passphrase").write_text("sécret word\n")
    backup = ("--backup", tmp_path / "web.pem", "--key-passphrase-file", tmp_path / "passphrase")

    images = images_during(cluster, *KEYGEN, "--refresh", "1h", *(backup if maker == "admin" else ()))
    secrets = secrets_on_disk(cluster)
    assert {name: found_in(image, secrets) for name, image in images.items()} == {
        "admin": set(secrets) if maker == "admin" else set(),
        **{node.name: {node.name} for node in cluster.nodes},
    }
