"""Starting again when every node is lost, with a folder that may be old or changed, or with none."""

import hashlib
import shutil

import pytest


def admin_names(cluster):
    return [admin["name"] for admin in cluster.status()["admins"]]


def recover(node, root_key):
    return ("recover", node.name, node.address, node.token, "--root-key", root_key, "--name", "heir", "--no-passphrase")


def lose_every_node(cluster):
    for node in cluster.nodes:
        node.stop()
    for node in cluster.nodes:
        node.start_afresh()


def test_the_root_key_and_the_original_are_enough(cluster, original, key_file, signs, tmp_path):
    bob = cluster.add_admin("bob")
    root_key = shutil.move(cluster.home / "root.key", tmp_path / "root.key")
    lose_every_node(cluster)
    n1, *others = cluster.nodes
    cluster.home = tmp_path / "new"
    assert "--force" in cluster.refused(*recover(n1, root_key))
    for _ in range(2):
        cluster.hermes(*recover(n1, root_key), "--force")
    for node in others:
        cluster.hermes("node", "add", node.name, node.address, node.token)
    cluster.split(original)
    assert not signs(key_file)
    assert signs(cluster.grant("web", "mail"))

    # An earlier list that somebody has kept does not displace the new one.
    cluster.hermes("node", "add", "found", n1.address, n1.token, home=bob)
    assert "it was removed" in cluster.refused("status", home=bob)
    assert admin_names(cluster) == ["heir"]


@pytest.mark.parametrize("identities", ["new", "kept"])
def test_an_older_folder_does_not_bring_back_a_removed_admin(cluster, original, key_file, signs, tmp_path, identities):
    bob = cluster.add_admin("bob")
    older = shutil.copytree(cluster.home, tmp_path / "older")
    cluster.hermes("admin", "remove", "bob")
    n1, *others = cluster.nodes
    cluster.home = older
    if identities == "new":
        lose_every_node(cluster)
        refusal = cluster.refused("node", "replace", "n1", n1.address, n1.token, "--force")
    else:
        for node in cluster.nodes:
            node.stop()
            shutil.rmtree(node.state / "keys")
            for copy in node.state.glob("admins.*"):
                copy.unlink()
        for node in cluster.nodes:
            node.start()
        assert cluster.hermes("status", "--check", check=False).returncode == 2
        refusal = cluster.refused("split", original, "--name", "web", "--replace", "--force")
    assert "hermes recover --force" in refusal
    assert all(node.output().count("admin bob") == 1 for node in cluster.nodes)

    cluster.hermes(*recover(n1, older / "root.key"), "--force")
    for node in others:
        cluster.hermes("node", "replace", node.name, node.address, node.token, "--force")
    cluster.hermes("split", original, "--name", "web", "--replace", "--force")
    assert admin_names(cluster) == ["heir"]
    assert signs(key_file)

    token = cluster.hermes("init", "--join", cluster.token, home=bob).stdout.strip()
    cluster.hermes("admin", "add", "bob", token)
    assert admin_names(cluster) == ["heir", "bob"]


def test_admins_can_be_changed_while_a_key_is_lost(cluster, key_file):
    lose_every_node(cluster)
    cluster.hermes(*recover(cluster["n1"], cluster.home / "root.key"), "--force")
    add = ("admin", "add", "nagios", "--monitor", cluster.folder / "monitor")
    assert "--force" in cluster.refused(*add)
    cluster.hermes(*add, "--force")
    assert admin_names(cluster) == ["heir", "nagios"]


def rewrite_records(home, old, new):
    """What anybody can do who may write to the folder."""
    body = (home / "cluster").read_bytes()[:-32]
    assert old in body
    body = body.replace(old, new)
    (home / "cluster").write_bytes(body + hashlib.blake2b(body, digest_size=32).digest())


def record_of(home, node):
    """Its two keys and its address."""
    records = (home / "cluster").read_bytes()
    end = records.index(node.address.encode()) + len(node.address)
    return records[end - len(node.address) - 66 : end]


@pytest.fixture
def planted(cluster, key_file, tmp_path):
    """A node of the intruder's, in the place of the idle n4."""
    idle, intruder, scratch = cluster.add_node(), cluster.start_node("intruder"), tmp_path / "scratch"
    cluster.hermes("init", "--join", cluster.token, "--no-passphrase", home=scratch)
    cluster.hermes("node", "add", "n4", intruder.address, intruder.token, home=scratch)
    rewrite_records(cluster.home, record_of(cluster.home, idle), record_of(scratch, intruder))
    return intruder


def test_a_node_that_was_written_into_the_folder_gets_no_key(cluster, planted):
    for command in (
        ("keygen", "--name", "next", "--threshold", 2),
        ("reshare", "web", "--nodes", "n1,n2,n4"),
        ("node", "replace", "n3", "n4"),
        ("node", "set", "n4", planted.address),
    ):
        assert "no admin has signed this folder's record of node n4" in cluster.refused(*command)
    assert not any((planted.state / "keys").glob("*"))
    cluster.hermes("node", "remove", "n4")
    assert "any 2 of n1, n2, n3." in cluster.hermes("keygen", "--name", "next", "--threshold", 2).stdout


def test_nodes_that_a_folder_learns_from_the_keys_need_no_word_of_its_admin(cluster, key_file):
    bob = cluster.add_admin("bob")
    cluster.status(home=bob)
    made = cluster.hermes("keygen", "--name", "next", "--threshold", 2, home=bob)
    assert "any 2 of n1, n2, n3." in made.stdout
