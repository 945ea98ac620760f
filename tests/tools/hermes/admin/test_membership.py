import re
import shutil

from support.processes import free_port, run, wait_until


def node_names(cluster, **options):
    return [node["name"] for node in cluster.status(**options)["nodes"]]


def test_node_add_names_each_mistake(cluster, prefix, tmp_path):
    new, old = cluster.start_node(), cluster["n1"]
    foreign = cluster.hermes("init", "--no-passphrase", home=tmp_path / "foreign").stdout.strip()
    init = (cluster.program("sharesd"), "init", "--listen", "127.0.0.1:1", "--state")
    stranger = run(*init, tmp_path / "stranger", "--admin", foreign).stdout.strip()
    for words, expected in (
        (("n4", f"127.0.0.1:{free_port()}", new.token), "cannot reach node n4.*sharesd run"),
        (("n4", old.address, new.token), "not the one of that token.*sharesd token"),
        (("n4", new.address, new.token[:-3]), "cut short or mistyped"),
        (("n4", new.address, cluster.token), "that is a cluster token"),
        (("n4", new.address, stranger), "another cluster"),
        (("n4", old.address, old.token), "already recorded, as node n1"),
        (("n1", new.address, new.token), "already a node named n1.*node replace"),
        (("n4", "127.0.0.1", new.token), "PORT"),
        (("n4", f"0.0.0.0:{new.port}", new.token), "address to listen on"),
    ):
        assert re.search(expected, cluster.refused("node", "add", *words))
    cluster.hermes("node", "add", "n1", old.address, old.token)
    assert node_names(cluster) == ["n1", "n2", "n3"]


def test_reshare_changes_threshold_and_nodes_under_the_same_key_file(cluster, key_file, signs):
    before = cluster.key_status()["epoch"]
    cluster.hermes("reshare", "web")
    assert cluster.key_status()["epoch"] > before
    cluster.add_node()
    cluster.add_node()
    assert "any 3 of" in cluster.hermes("reshare", "web", "--threshold", 3, "--nodes", "n1,n2,n3,n4,n5").stdout
    key = cluster.key_status()
    assert (key["threshold"], len(key["holders"]), key["spare"]) == (3, 5, 2)
    cluster["n1"].stop()
    cluster["n2"].stop()
    assert signs(key_file)


def test_a_dead_node_is_replaced_and_remembered_until_it_is_forgotten(cluster, key_file, signs):
    cluster["n3"].kill()
    new = cluster.start_node()
    replace = ("node", "replace", "n3", new.address, new.token)
    assert "hermes node forget n3" in cluster.hermes(*replace).stderr
    cluster.hermes(*replace)
    key = cluster.key_status()
    assert (key["holders"], key["unerased"]) == (["n1", "n2", "n3"], ["n3"])
    assert cluster.status()["state"] == "warning"
    cluster.hermes("node", "forget", "n3")
    assert cluster.status()["state"] == "ok"
    cluster["n1"].stop()
    assert signs(key_file)


def test_a_node_moves_to_another_address(cluster, key_file, signs):
    node, port = cluster["n2"], free_port()
    assert "cannot reach node n2" in cluster.refused("node", "set", "n2", f"127.0.0.1:{port}")
    node.stop()
    config = node.state / "sharesd.conf"
    config.write_text(config.read_text().replace(node.address, f"127.0.0.1:{port}"))
    node.port = port
    node.start()
    cluster.hermes("node", "set", "n2", f"127.0.0.1:{port}")
    assert cluster.status()["state"] == "ok"
    cluster["n1"].stop()
    assert signs(key_file)


def test_a_removed_nodes_share_and_identity_are_useless(cluster, key_file, signs):
    evicted = cluster["n3"]
    stolen = evicted.snapshot()
    evicted.start()
    cluster.add_node()
    cluster.hermes("node", "replace", "n3", "n4")
    assert (node_names(cluster), cluster.key_status()["unerased"]) == (["n1", "n2", "n4"], [])

    # Its old share and a current one make two, and the key file still lists both nodes.
    cluster["n2"].stop()
    cluster["n4"].stop()
    evicted.restore(stolen)
    evicted.start()
    assert not signs(key_file)

    # Its identity earns it no share of a later sharing.
    cluster["n2"].start()
    cluster["n4"].start()
    cluster.hermes("reshare", "web")
    assert signs(key_file)
    cluster["n2"].stop()
    cluster["n4"].stop()
    assert not signs(key_file)


def test_a_stale_folder_gives_no_share_to_an_evicted_node(cluster, key_file, tmp_path):
    stale = shutil.copytree(cluster.home, tmp_path / "stale")
    assert "no spare node" in cluster.hermes("node", "remove", "n3").stderr
    cluster.hermes("node", "remove", "n3")
    cluster.hermes("keygen", "--name", "mail", "--threshold", 2, home=stale)
    assert cluster.key_status("mail")["members"] == ["n1", "n2"]


def test_changes_that_would_strand_a_key_are_refused(cluster, original, signs):
    cluster.add_node()
    cluster.split(original, "web", 2, "--nodes", "n1,n2,n3")
    cluster.hermes("keygen", "--name", "pair", "--threshold", 2, "--nodes", "n1,n2")
    before = [(key["members"], key["threshold"]) for key in cluster.status()["keys"]]
    assert re.search("key pair .*left with 1 node.*node replace", cluster.refused("node", "remove", "n1"))
    assert "only 3 nodes" in cluster.refused("reshare", "web", "--threshold", 4)
    assert "cannot hold two shares" in cluster.refused("node", "replace", "n1", "n2")
    assert "no node named n9" in cluster.refused("node", "remove", "n9")
    cluster["n4"].stop()
    assert "n4 cannot join key web" in cluster.refused("reshare", "web", "--nodes", "n1,n2,n4")
    cluster["n3"].stop()
    assert re.search("3 nodes must store.*n3: ", cluster.refused("reshare", "web"))
    cluster["n2"].stop()
    assert "takes 2 of its shares" in cluster.refused("node", "remove", "n3")
    for node in cluster.nodes[1:]:
        node.start()
    assert [(key["members"], key["threshold"]) for key in cluster.status()["keys"]] == before
    assert signs(cluster.grant())


def test_an_additive_holder_can_leave_only_alive(cluster, original, signs):
    cluster.split(original, "web", None)
    key_file = cluster.grant()
    cluster["n3"].stop()
    assert re.search("additive key web takes 3 of its shares.*n3: ", cluster.refused("node", "remove", "n3"))
    cluster["n3"].start()
    cluster.hermes("node", "remove", "n3")
    cluster["n3"].stop()
    assert cluster.key_status()["threshold"] == 2
    assert signs(key_file)


def test_a_returning_node_cannot_bring_back_a_deleted_key(cluster, key_file, signs):
    assert "--yes" in cluster.refused("delete", "web", "--force")
    snapshot = cluster["n2"].snapshot()
    cluster["n3"].stop()
    assert "2 nodes must erase" in cluster.refused("delete", "web", "--yes")
    cluster["n2"].start()
    assert "n3 at" in cluster.hermes("delete", "web", "--yes", "--force").stderr

    # Between them these two have the key, and must learn better from the third.
    cluster["n2"].restore(snapshot)
    cluster["n2"].start()
    cluster["n3"].start()
    wait_until(lambda: cluster.status()["state"] == "ok", "n3 to erase its share")
    wait_until(lambda: not signs(key_file), "the key to be gone")
    assert cluster.status()["keys"] == []
    assert "has been deleted" in cluster.refused("reshare", "web")
    cluster.hermes("delete", "web", "--yes")


def test_a_deleted_key_that_is_split_again_has_no_clients(cluster, original, key_file, signs):
    # Quick changes take the policy's version ahead of the clock.
    for rate in range(100, 130):
        cluster.hermes("grant", "web", "www", "--rate", rate)
    cluster.hermes("delete", "web", "--yes", "--force")
    shutil.rmtree(cluster.home / "keys")
    cluster.split(original)
    assert cluster.key_status()["clients"] == []
    assert not signs(key_file)


def test_replace_mends_nodes_that_have_lost_every_share(cluster, original, signs):
    blank = [node.snapshot() for node in cluster.nodes]
    for node in cluster.nodes:
        node.start()
    cluster.split(original)
    key_file, revoked = cluster.grant(), cluster.grant("web", "thief")
    cluster.hermes("revoke", "web", "thief")
    for node, snapshot in zip(cluster.nodes, blank, strict=True):
        node.restore(snapshot)
    for node in cluster.nodes:
        node.start()
    assert cluster.status()["state"] == "critical"
    cluster.hermes("split", original, "--name", "web", "--replace")
    assert signs(key_file)
    assert not signs(revoked)


def test_replace_mends_a_cluster_that_has_lost_most_machines(cluster, original, key_file, signs):
    cluster["n2"].kill()
    cluster["n3"].kill()
    for name in ("n2", "n3"):
        new = cluster.start_node(f"new-{name}")
        replace = ("node", "replace", name, new.address, new.token)
        assert re.search("split --replace.*--force", cluster.refused(*replace))
        cluster.hermes(*replace, "--force")
    split = ("split", original, "--name", "web", "--replace")
    assert "--force" in cluster.refused(*split)
    cluster.hermes(*split, "--force")
    assert cluster.key_status()["holders"] == ["n1", "n2", "n3"]
    assert signs(key_file)


def test_replace_changes_the_mode_of_a_working_key(cluster, original, key_file, signs):
    cluster.split(original, "web", None, "--replace")
    assert (cluster.key_status()["mode"], cluster.key_status()["threshold"]) == ("additive", 3)
    assert signs(key_file)
