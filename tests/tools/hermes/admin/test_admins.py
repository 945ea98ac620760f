import os
import re
import shutil
import subprocess

import pytest
from support.cluster import Cluster
from support.processes import wait_until
from support.terminal import converse


def admin_names(cluster, **options):
    return [admin["name"] for admin in cluster.status(**options)["admins"]]


def recover(cluster, home, node, root_key, name="heir"):
    options = ("--root-key", root_key, "--name", name, "--no-passphrase")
    return cluster.hermes("recover", node.name, node.address, node.token, *options, home=home, check=False)


def test_init_can_be_repeated_and_keeps_its_files_private(folder_only):
    before = {path: path.read_bytes() for path in folder_only.home.iterdir()}
    assert folder_only.hermes("init", "--no-passphrase").stdout.strip() == folder_only.token
    assert {path: path.read_bytes() for path in folder_only.home.iterdir()} == before
    assert not any(path.stat().st_mode & 0o077 for path in (folder_only.home, *before))


def test_a_missing_folder_or_passphrase_is_explained(folder_only, tmp_path):
    assert "run 'hermes init'" in folder_only.refused("status", home=tmp_path / "none")
    assert re.search("--passphrase-file.*--no-passphrase", folder_only.refused("init", home=tmp_path / "new"))


def test_changes_need_the_passphrase_and_status_does_not(prefix, original, tmp_path):
    with Cluster(prefix, tmp_path / "cluster", nodes=2, passphrase="correct horse") as cluster:
        split = ("split", original, "--name", "web", "--threshold", 2)
        (tmp_path / "wrong").write_text("battery staple\n")
        (tmp_path / "wrong").chmod(0o644)
        assert "--passphrase-file" in cluster.refused(*split)
        message = cluster.refused(*split, "--passphrase-file", tmp_path / "wrong")
        assert "wrong passphrase" in message
        assert "every user can read it" in message
        cluster.hermes(*split, "--passphrase-file", cluster.passphrase_file)
        assert cluster.key_status()["holders"] == ["n1", "n2"]


@pytest.mark.root
def test_other_programs_of_the_user_cannot_read_a_running_command(prefix, tmp_path):
    nobody, passphrase = 65534, tmp_path / "passphrase"
    os.mkfifo(passphrase, 0o600)
    for path in (tmp_path, passphrase):
        os.chown(path, nobody, nobody)
    command = [prefix / "bin/hermes", "init", "--home", tmp_path / "admin", "--passphrase-file", passphrase]
    with subprocess.Popen(command, user=nobody, group=nobody) as process, open(passphrase, "w"):
        assert os.stat(f"/proc/{process.pid}/mem").st_uid == 0


def test_only_the_admin_commands_need_the_root_key(cluster, original, tmp_path):
    offline = shutil.move(cluster.home / "root.key", tmp_path / "root.key")
    cluster.split(original)
    add = ("admin", "add", "nagios", "--monitor", tmp_path / "monitor")
    assert "--root-key" in cluster.refused(*add)
    assert "is an admin key" in cluster.refused(*add, "--root-key", cluster.home / "admin.key")
    cluster.hermes(*add, "--root-key", offline)
    cluster.hermes(*add, "--root-key", offline)
    assert admin_names(cluster) == ["admin", "nagios"]


def test_a_monitor_can_watch_and_do_nothing_else(cluster, key_file, signs, tmp_path):
    monitor = tmp_path / "monitor"
    cluster.hermes("admin", "add", "nagios", "--monitor", monitor)
    assert cluster.hermes("status", "--check", home=monitor).stdout.startswith("HERMES OK")
    assert "only run 'hermes status'" in cluster.refused("revoke", "web", "www", home=monitor)
    assert signs(key_file)

    cluster.add_node()
    cluster.hermes("node", "replace", "n1", "n4")
    cluster["n1"].stop()
    status = cluster.status(home=monitor)
    assert (status["state"], [node["name"] for node in status["nodes"]]) == ("ok", ["n2", "n3", "n4"])

    cluster.hermes("admin", "remove", "nagios")
    result = cluster.hermes("status", "--check", home=monitor, check=False)
    assert (result.returncode, "it was removed" in result.stdout) == (3, True)


def test_a_removed_admin_can_change_nothing(cluster, original, signs, tmp_path):
    cluster.split(original)
    bob = cluster.add_admin("bob")
    cluster.hermes("reshare", "web", "--refresh", "1s", home=bob)
    cluster.hermes("grant", "web", "www", "--out", tmp_path / "www.key", "--allow", "sign", home=bob)
    assert "own admin" in cluster.refused("admin", "remove", "admin")
    assert "no admin or monitor named rob" in cluster.refused("admin", "remove", "rob")
    cluster["n3"].stop()
    cluster.hermes("admin", "remove", "bob")
    cluster.hermes("admin", "remove", "bob")

    # A node that was away still takes his word, until it meets the others.
    cluster["n1"].stop()
    cluster["n2"].stop()
    cluster["n3"].start()
    backdoor = tmp_path / "backdoor.key"
    grant = ("grant", "web", "backdoor", "--out", backdoor, "--allow", "sign", "--force")
    assert "only 1 of the 3" in cluster.refused(*grant, home=bob)
    cluster["n1"].start()
    cluster["n2"].start()
    epoch = cluster.key_status()["epoch"]
    wait_until(lambda: cluster.key_status()["epoch"] > epoch and cluster.status()["state"] == "ok", "a refresh")

    for command in (("revoke", "web", "www"), ("delete", "web", "--yes"), ("reshare", "web")):
        assert "it was removed" in cluster.refused(*command, home=bob)
    assert cluster.key_status()["clients"] == ["www"]
    assert not signs(backdoor)
    assert signs(tmp_path / "www.key")


def test_another_admin_can_finish_a_removal_that_only_reached_the_admin_list(cluster, original, signs, tmp_path):
    cluster.split(original)
    bob, carol = cluster.add_admin("bob"), cluster.add_admin("carol")
    cluster.hermes("reshare", "web", home=bob)
    cluster.hermes("grant", "web", "www", "--out", tmp_path / "www.key", "--allow", "sign", home=bob)
    cluster.status(home=carol)  # records the other nodes, whose word she will need
    for node in cluster.nodes:
        node.stop()
    cluster.refused("admin", "remove", "bob", "--force")
    for node in cluster.nodes:
        node.start()
    assert "still signed by a removed admin" in cluster.hermes("status").stdout

    cluster.hermes("admin", "remove", "bob", "--root-key", cluster.home / "root.key", home=carol)
    wait_until(lambda: cluster.status()["state"] == "ok", "a reshare")
    assert signs(tmp_path / "www.key")


def test_a_deletion_outlives_the_admin_who_signed_it(cluster, original, key_file, signs):
    bob = cluster.add_admin("bob")
    cluster.hermes("grant", "web", "www", "--rate", 100, home=bob)
    cluster["n3"].stop()
    cluster.hermes("delete", "web", "--yes", "--force", home=bob)
    cluster.hermes("admin", "remove", "bob")
    cluster["n3"].start()
    cluster["n3"].wait_for_log("event=delete")
    cluster.split(original)
    assert not signs(key_file)


def at_terminal(cluster, words, *dialogue):
    return converse([cluster.program("hermes"), "--home", cluster.home, *words], *dialogue)


def test_a_terminal_is_asked_for_the_passphrase_once_and_does_not_show_it(folder_only, tmp_path):
    folder_only.home = tmp_path / "asked"
    secret = "correct horse"
    code, shown = at_terminal(folder_only, ["init"], ("New passphrase", secret), ("Verifying", secret))
    assert (code, "hermes-cluster1." in shown, secret in shown) == (0, True, False)

    # This needs both the admin key and the root key.
    code, shown = at_terminal(folder_only, ["admin", "remove", "bob"], ("Passphrase", secret))
    assert (code, "no admin or monitor named bob" in shown) == (1, True)


def test_delete_asks_for_the_name_on_a_terminal(cluster, key_file, signs):
    assert at_terminal(cluster, ["delete", "web", "--force"], ("Type its name", "y"))[0] == 1
    assert signs(key_file)
    assert at_terminal(cluster, ["delete", "web", "--force"], ("Type its name", "web"))[0] == 0
    assert not signs(key_file)


def test_delete_lists_live_grants_and_wants_force_for_them(cluster, key_file, signs):
    cluster.grant("web", "mail", "--from", "192.0.2.0/24")
    refusal = cluster.refused("delete", "web", "--yes")
    assert "Client www may use" in refusal and "from 192.0.2.0/24" in refusal and "--force" in refusal
    assert signs(key_file)
    for client in ("www", "mail"):
        cluster.hermes("revoke", "web", client)
    cluster.hermes("delete", "web", "--yes")


def test_a_deletion_that_one_node_shows_is_not_taken_as_done(cluster, original):
    cluster.split(original)
    bob = cluster.add_admin("bob")
    cluster.status(home=bob)
    for node in cluster.nodes[1:]:
        node.stop()
    assert "are enough to use it" in cluster.hermes("delete", "web", "--yes", "--force").stderr
    assert "too few nodes answer" in cluster.refused("delete", "web", "--yes", home=bob)
    cluster["n2"].start()
    cluster.hermes("delete", "web", "--yes", home=bob)


@pytest.mark.parametrize("way", ["option", "terminal"])
def test_removing_an_admin_offers_to_revoke_what_that_admin_granted(cluster, key_file, signs, tmp_path, way):
    bob, carol = cluster.add_admin("bob"), cluster.add_admin("carol")
    files = {name: tmp_path / f"{name}.key" for name in ("his", "hers")}
    cluster.hermes("grant", "web", "his", "--out", files["his"], "--allow", "sign", home=bob)
    cluster.hermes("grant", "web", "hers", "--out", files["hers"], "--allow", "sign", home=carol)
    cluster.hermes("grant", "web", "his", "--rate", 100)  # he has still seen the file
    cluster.hermes("admin", "remove", "carol")

    result = cluster.hermes("admin", "remove", "bob")
    assert result.stdout == "bob is removed.\nClient his of key web was granted by bob.\n"
    assert "--revoke-grants" in result.stderr
    assert at_terminal(cluster, ["admin", "remove", "bob"], ("[y/N]", ""))[0] == 0
    assert at_terminal(cluster, ["admin", "remove", "bob", "--keep-grants"])[0] == 0
    assert signs(files["his"])

    if way == "option":
        cluster.hermes("admin", "remove", "bob", "--revoke-grants")
    else:
        assert at_terminal(cluster, ["admin", "remove", "bob"], ("[y/N]", "y"))[0] == 0
    assert [signs(file) for file in (files["his"], files["hers"], key_file)] == [False, True, True]


def test_a_lost_folder_is_rebuilt_from_the_nodes(cluster, key_file, signs, tmp_path):
    root_key = shutil.move(cluster.home / "root.key", tmp_path / "root.key")
    lost, cluster.home = cluster.home, tmp_path / "new"
    assert "already an admin named admin" in recover(cluster, cluster.home, cluster["n2"], root_key, "admin").stderr
    for _ in range(2):
        result = recover(cluster, cluster.home, cluster["n2"], root_key)
        assert result.returncode == 0, result.stderr
    cluster.hermes("admin", "remove", "admin", "--root-key", root_key)

    assert admin_names(cluster) == ["heir"]
    assert sorted(node["name"] for node in cluster.status()["nodes"]) == ["n1", "n2", "n3"]
    assert "it was removed" in cluster.refused("revoke", "web", "www", home=lost)
    cluster.hermes("reshare", "web")
    assert signs(key_file)
    assert signs(cluster.grant("web", "mail"))


def test_recovery_through_a_stale_node_does_not_bring_back_a_removed_admin(cluster, key_file, tmp_path):
    cluster.add_admin("bob")
    stale = cluster["n3"]
    stale.stop()
    cluster.hermes("admin", "remove", "bob")

    # It asks its peers when it starts, so they must be away just then.
    cluster["n1"].stop()
    cluster["n2"].stop()
    stale.start()
    result = recover(cluster, tmp_path / "new", stale, cluster.home / "root.key")
    assert result.returncode == 1
    cluster["n1"].start()
    cluster["n2"].start()
    result = recover(cluster, tmp_path / "new", stale, cluster.home / "root.key")
    assert result.returncode == 0, result.stderr
    assert admin_names(cluster) == ["admin", "heir"]


def test_damaged_files_are_named_and_left_alone(folder_only):
    for name, expected in (("cluster", "hermes recover"), ("monitor.key", "use another copy")):
        path = folder_only.home / name
        whole = path.read_bytes()
        for damaged in (whole[:-9], whole[:60] + bytes([whole[60] ^ 1]) + whole[61:]):
            path.write_bytes(damaged)
            assert re.search(f"{name}: .*damaged.*{expected}", folder_only.refused("status"))
            assert path.read_bytes() == damaged
        path.write_bytes(whole)
