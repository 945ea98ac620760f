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


def empty(node):
    """It keeps its identity."""
    shutil.rmtree(node.state / "keys")
    for copy in node.state.glob("admins.*"):
        copy.unlink()


def start_anew(cluster, home, *options):
    n1, *others = cluster.nodes
    root_key, cluster.home = cluster.folder / "admin/root.key", home
    result = cluster.hermes(*recover(n1, root_key), "--anew", *options)
    for node in others:
        cluster.hermes("node", "add", node.name, node.address, node.token)
    return result


def test_the_root_key_and_the_original_are_enough(cluster, original, key_file, signs, tmp_path):
    for name in ("carol", "dave"):  # quick changes take the list's version ahead of the clock
        cluster.add_admin(name)
    bob, n1 = cluster.add_admin("bob"), cluster["n1"]
    assert (
        cluster.hermes("init", "--root-key", cluster.home / "root.key", home=tmp_path / "new").stdout.strip()
        == cluster.token
    )
    assert not (tmp_path / "new").exists()
    lose_every_node(cluster)
    assert "--anew" in cluster.refused(*recover(n1, cluster.home / "root.key"), home=tmp_path / "new")
    start_anew(cluster, tmp_path / "new")
    cluster.split(original)
    assert not signs(key_file)
    assert signs(cluster.grant("web", "mail"))

    # An earlier list that somebody has kept does not displace the new one.
    cluster.hermes("node", "add", "found", n1.address, n1.token, home=bob)
    assert "it was removed" in cluster.refused("status", home=bob)
    assert admin_names(cluster) == ["heir"]


@pytest.mark.parametrize("identities", ["new", "kept"])
def test_an_older_folder_does_not_bring_back_a_removed_admin(cluster, original, key_file, signs, tmp_path, identities):
    bob, n1 = cluster.add_admin("bob"), cluster["n1"]
    cluster.hermes("grant", "web", "www", "--rate", 1000, home=bob)
    cluster.status()
    older = shutil.copytree(cluster.home, tmp_path / "older")
    cluster.hermes("admin", "remove", "bob")
    cluster.home = older
    if identities == "new":
        lose_every_node(cluster)
        refusal = cluster.refused("node", "replace", "n1", n1.address, n1.token, "--force")
    else:
        for node in cluster.nodes:
            node.stop()
            empty(node)
        for node in cluster.nodes:
            node.start()
        assert cluster.hermes("status", "--check", check=False).returncode == 2
        refusal = cluster.refused("split", original, "--name", "web", "--replace", "--force")
    assert "hermes recover --anew" in refusal
    assert all(node.output().count("admin bob") == 1 for node in cluster.nodes)

    assert "--old-folder" in cluster.refused(*recover(n1, older / "root.key"), "--anew")
    assert "Key web had these clients: www." in start_anew(cluster, tmp_path / "new", "--old-folder", older).stdout
    cluster.hermes("split", original, "--name", "web", "--replace", "--force")
    assert admin_names(cluster) == ["heir"]
    assert signs(key_file)

    # Whoever has a copy of the old admin key gets nowhere with it.
    cluster.hermes("node", "add", "found", n1.address, n1.token, home=older, check=False)
    assert "it was removed" in cluster.refused("revoke", "web", "www", "--force", home=older)

    token = cluster.hermes("init", "--join", cluster.token, home=bob).stdout.strip()
    cluster.hermes("admin", "add", "bob", token, "--root-key", older / "root.key")
    assert admin_names(cluster) == ["heir", "bob"]


def test_starting_anew_removes_an_admin_who_has_reached_the_new_node_first(cluster, tmp_path):
    bob = cluster.add_admin("bob")
    cluster.status(home=bob)
    for node in cluster.nodes[1:]:
        node.start_afresh()
    cluster.hermes("node", "add", "early", cluster["n2"].address, cluster["n2"].token, home=bob)
    cluster.nodes.pop(0).stop()
    start_anew(cluster, tmp_path / "new")
    assert admin_names(cluster) == ["heir"]


def test_a_list_that_few_nodes_confirm_is_shown_before_an_empty_node_gets_it(cluster, key_file):
    cluster.add_admin("bob")
    n2 = cluster["n2"].start_afresh()
    cluster["n3"].stop()
    result = cluster.hermes("node", "replace", "n2", n2.address, n2.token, "--force")
    assert "too few nodes confirm that the admins are still admin, bob" in result.stderr


def test_nodes_that_were_not_lost_after_all_keep_their_admins(cluster, key_file, signs, tmp_path):
    survivor, new = cluster["n1"], tmp_path / "new"
    cluster.hermes(*recover(cluster.start_node(), cluster.home / "root.key"), "--anew", home=new)
    add = ("node", "add", survivor.name, survivor.address, survivor.token, "--force")
    assert "knows none of its admins" in cluster.refused(*add, home=new)
    cluster.hermes("revoke", "web", "www")
    assert not signs(key_file)


def test_status_is_not_content_with_a_key_that_no_known_admin_signed(cluster, original, tmp_path):
    """An emptied member passes the new list on to its peers, who were only away."""
    cluster.split(original, "web", 2, "--refresh", "1s")
    n1, *others = cluster.nodes
    for node in cluster.nodes:
        node.stop()
    empty(n1)
    root_key, cluster.home = cluster.home / "root.key", tmp_path / "new"
    cluster.hermes(*recover(n1.start(), root_key), "--anew")
    others[0].start().wait_for_log("admin heir")
    cluster.hermes("node", "add", others[0].name, others[0].address, others[0].token)
    assert "1 key that no known admin has signed" in cluster.problems()


def test_admins_can_be_changed_while_a_key_is_lost(cluster, key_file, tmp_path):
    old = cluster.home
    lose_every_node(cluster)
    start_anew(cluster, tmp_path / "new", "--old-folder", old)
    add = ("admin", "add", "nagios", "--monitor", cluster.folder / "monitor", "--root-key", old / "root.key")
    assert "--force" in cluster.refused(*add)
    cluster.hermes(*add, "--force")
    assert admin_names(cluster) == ["heir", "nagios"]


def test_a_folder_that_was_swapped_for_one_without_a_passphrase_is_refused(cluster, original, tmp_path):
    (tmp_path / "passphrase").write_text("correct horse\n")
    split = ("split", original, "--name", "web", "--threshold", 2, "--passphrase-file", tmp_path / "passphrase")
    assert "somebody has replaced the folder" in cluster.refused(*split)


def test_a_removed_admin_cannot_plant_nodes_that_hold_a_key_of_his(cluster, original, tmp_path):
    bob = cluster.add_admin("bob")
    his = [cluster.start_node(f"his{number}") for number in (1, 2)]
    for node in his:
        cluster.hermes("node", "add", node.name, node.address, node.token, home=bob)
    cluster.hermes("keygen", "--name", "bait", "--threshold", 2, "--nodes", "his1,his2", home=bob)
    cluster.hermes("node", "remove", "n1", home=bob)
    cluster.hermes("admin", "remove", "bob")
    shutil.copy(bob / "cluster", cluster.home / "cluster")
    assert "no admin has signed" in cluster.refused("split", original, "--name", "web", "--threshold", 2)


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
