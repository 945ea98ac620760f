"""A policy that was signed without knowledge of other changes merges with them, and each change keeps its author."""

import re
import shutil

import pytest


@pytest.fixture
def bob(cluster, key_file):
    home = cluster.add_admin("bob")
    cluster.status(home=home)
    return home


def stop(*nodes):
    for node in nodes:
        node.stop()


def start(*nodes):
    for node in nodes:
        node.start()


def change_three_clients(cluster):
    """Revokes www, narrows shop and grants mail. Returns mail's key file."""
    cluster.hermes("revoke", "web", "www")
    cluster.hermes("grant", "web", "shop", "--from", "192.0.2.1")
    return cluster.grant("web", "mail")


def test_a_forced_grant_from_a_stale_folder_undoes_nothing(cluster, key_file, bob, signs, tmp_path):
    n1, n2, n3 = cluster.nodes
    shop, forced = cluster.grant("web", "shop"), tmp_path / "forced.key"
    n3.stop()
    mail = change_three_clients(cluster)
    stop(n1, n2)
    n3.start()
    cluster.refused("grant", "web", "forced", "--out", forced, "--allow", "sign", "--force", home=bob)
    n3.wait_for_log("forced, signed by bob")

    # No admin takes part in the merge, and it outlasts a restart.
    n1.start()
    for node in (n1, n3):
        node.wait_for_log("forced, signed by bob")
        node.wait_for_log("mail, signed by admin")
        node.restart()
    assert [signs(file) for file in (key_file, shop, mail, forced)] == [False, False, True, True]


def test_a_node_that_hides_a_revocation_from_the_next_admin_does_not_undo_it(cluster, key_file, bob, signs, tmp_path):
    n1, liar, n3 = cluster.nodes
    shop, later = cluster.grant("web", "shop"), tmp_path / "later.key"
    before = liar.snapshot()
    liar.start()
    n3.stop()
    mail = change_three_clients(cluster)
    n1.stop()
    liar.restore(before)
    start(liar, n3)
    cluster.hermes("grant", "web", "later", "--out", later, "--allow", "sign", home=bob)
    assert signs(key_file)

    n1.start()
    n3.wait_for_log("event=revoke")
    n1.wait_for_log("later, signed by bob")
    liar.stop()
    assert [signs(file) for file in (key_file, shop, mail, later)] == [False, False, True, True]


def test_a_folder_that_knows_of_a_revocation_restores_it_after_a_disaster(cluster, original, key_file, signs, tmp_path):
    older = shutil.copytree(cluster.home, tmp_path / "older")
    cluster.hermes("revoke", "web", "www")
    stop(*cluster.nodes)
    for node in cluster.nodes:
        shutil.rmtree(node.state / "keys")
    start(*cluster.nodes)
    cluster.hermes("split", original, "--name", "web", "--replace", "--force", home=older)
    cluster.hermes("grant", "web", "mail", "--out", tmp_path / "mail.key", home=older)
    assert signs(key_file)

    assert cluster.key_status()["clients"] == ["mail"]
    assert not signs(key_file)


def test_a_returning_node_credits_each_change_to_its_admin(cluster, bob, tmp_path):
    n3 = cluster["n3"]
    n3.stop()
    cluster.hermes("grant", "web", "mail", "--out", tmp_path / "mail.key", home=bob)
    cluster.hermes("revoke", "web", "www", home=bob)
    cluster.grant("web", "shop")
    seen = len(n3.output())
    n3.start()
    for client in ("mail", "shop"):
        n3.wait_for_log(f"{client}, signed by")
    credits = re.findall(r'event=(grant|revoke) key=web detail="(\w+), signed by (\w+)', n3.output()[seen:])
    assert sorted(credits) == [("grant", "mail", "bob"), ("grant", "shop", "admin"), ("revoke", "www", "bob")]


def test_status_names_who_made_each_grant(cluster, bob, tmp_path):
    def authors():
        return {grant["client"]: (grant["granted_by"], grant["terms_by"]) for grant in cluster.key_status()["grants"]}

    cluster.hermes("grant", "web", "mail", "--out", tmp_path / "mail.key", home=bob)
    cluster.hermes("grant", "web", "www", "--rate", 5, home=bob)
    cluster.grant("web", "shop")
    assert authors() == {"mail": ("bob", "bob"), "shop": ("admin", "admin"), "www": ("admin", "bob")}
    cluster.hermes("admin", "remove", "bob")
    assert authors()["mail"] == ("bob (removed)", "bob (removed)")
    assert re.search(r"www: .*; granted by admin, terms by bob \(removed\)\n", cluster.hermes("status", "web").stdout)


def test_a_grant_that_failed_can_be_undone_from_another_folder(cluster, bob, signs, tmp_path):
    n1, n2, n3 = cluster.nodes
    failed = tmp_path / "failed.key"
    stop(n1, n2)
    cluster.refused("grant", "web", "failed", "--out", failed, "--allow", "sign", "--force", home=bob)
    n3.stop()
    start(n1, n2)
    cluster.grant("web", "mail")  # a forced version is ordered only by the clock, and these are ahead of it
    assert "--force" in cluster.refused("revoke", "web", "failed")
    cluster.hermes("revoke", "web", "failed", "--force")
    n3.start()
    assert cluster.key_status()["clients"] == ["mail", "www"]
    assert not signs(failed)
