"""hermes passphrase"""

import os
import shutil

import pytest
from support.cluster import Cluster
from support.terminal import converse

OLD, NEW = "correct horse", "battery stäple"

pytestmark = pytest.mark.usefixtures("quick_hashing")


@pytest.fixture
def locked(prefix, tmp_path):
    with Cluster(prefix, tmp_path / "cluster", nodes=0, passphrase=OLD) as running:
        yield running


@pytest.fixture
def new(tmp_path):
    (tmp_path / "new").touch(0o600)
    (tmp_path / "new").write_text(f"{NEW}\n")
    return tmp_path / "new"


def change(cluster, new, *options, **where):
    return cluster.hermes("passphrase", *cluster.unlock, "--new-passphrase-file", new, *options, **where)


def opens(cluster, admin, root, *options, **where):
    """Which key a command that needs both stumbles over, or "both" if it gets past them."""
    files = ("--passphrase-file", admin, "--root-passphrase-file", root)
    message = cluster.refused("admin", "remove", "nobody", *files, *options, **where)
    outcomes = {"not admin": "wrong passphrase for the admin", "not root": "wrong passphrase for the root"}
    return next((outcome for outcome, text in outcomes.items() if text in message), None) or (
        "both" if "no admin or monitor named nobody" in message else message
    )


def keys(cluster):
    return {path.name: path.read_bytes() for path in cluster.home.iterdir() if path.is_file()}


def test_both_keys_in_the_folder_change_and_still_rule_the_cluster(locked, new, original, tmp_path):
    old = locked.passphrase_file
    for _ in range(2):
        locked.add_node()
    copy = shutil.copytree(locked.home, tmp_path / "copy")
    result = change(locked, new)
    assert "still open with the old passphrase" in result.stderr
    assert not any(secret in result.stdout + result.stderr for secret in (OLD, NEW))
    assert [opens(locked, old, new), opens(locked, new, old)] == ["not admin", "not root"]
    assert opens(locked, old, old, home=copy) == "both"

    locked.unlock = ["--passphrase-file", new]
    locked.split(original, "web", 2, *locked.unlock)
    locked.add_admin("bob")


def test_the_root_key_changes_without_a_folder_and_keeps_its_link_mode_and_notes(locked, new, tmp_path):
    old, root, link = locked.passphrase_file, tmp_path / "root.key", tmp_path / "link"
    root.write_text("The root key of the shop\n" + (locked.home / "root.key").read_text())
    root.chmod(0o440)
    (locked.home / "root.key").unlink()
    link.symlink_to(root)
    assert "old passphrase" in change(locked, new, "--root-key", link, home=tmp_path / "none").stderr
    assert link.is_symlink() and root.stat().st_mode & 0o777 == 0o440
    assert root.read_text().startswith("The root key of the shop\nhermes-secret.")
    assert not (tmp_path / "none").exists()

    locked.add_node()
    assert [opens(locked, old, file, "--root-key", root) for file in (old, new)] == ["not root", "both"]
    assert "root key is not in this folder" in change(locked, new).stderr


def test_a_root_key_under_another_passphrase_is_named_and_changes_only_on_request(locked, new, tmp_path):
    locked.add_node()
    third = tmp_path / "third"
    third.write_text("a third one\n")
    change(locked, third, "--root-key", locked.home / "root.key")
    assert "root.key has another passphrase" in change(locked, new).stderr
    assert opens(locked, new, third) == "both"
    change(locked, new, "--root-passphrase-file", third)
    assert opens(locked, new, new) == "both"


def test_unencrypted_keys_get_a_passphrase(folder_only, new, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD")  # this one at the real cost
    folder_only.add_node()
    assert "still open with no passphrase" in change(folder_only, new).stderr
    assert "needs a passphrase" in folder_only.refused("revoke", "web", "www")
    wrong = new.with_name("wrong")
    wrong.write_text("wrong\n")
    assert [opens(folder_only, new, file) for file in (wrong, new)] == ["not root", "both"]
    folder_only.status()


def test_an_interrupted_change_can_be_run_again(locked, new):
    locked.add_node()
    change(locked, new, "--root-key", locked.home / "root.key")
    assert change(locked, new).stdout.count("already") == 1
    assert change(locked, new).stdout.count("already") == 2
    assert opens(locked, new, new) == "both"


def test_a_refused_change_leaves_the_keys_as_they_were(locked, new, tmp_path):
    before, old = keys(locked), locked.passphrase_file
    (tmp_path / "empty").write_text("\n")
    to = ("passphrase", *locked.unlock, "--new-passphrase-file")
    assert "wrong passphrase" in locked.refused("passphrase", "--passphrase-file", new, "--new-passphrase-file", new)
    assert "is empty" in locked.refused(*to, tmp_path / "empty")
    assert "is the old one" in locked.refused(*to, old)
    assert locked.refused(*to[:-1]).endswith("give --new-passphrase-file FILE\n")
    assert "is an admin key" in locked.refused(*to, new, "--root-key", locked.home / "admin.key")
    assert "not an ordinary file" in locked.refused(*to, new, "--root-key", "/dev/stdin")
    assert "no admin folder" in locked.refused(*to, new, home=tmp_path / "none")
    assert keys(locked) == before


def test_a_terminal_is_asked_for_the_old_one_once_and_the_new_one_twice(locked, new):
    locked.add_node()
    command, before = (locked.program("hermes"), "--home", locked.home, "passphrase"), keys(locked)
    start = (("Passphrase for the admin key", OLD), ("New passphrase", NEW))
    assert converse(command, *start, ("Verifying", "a slip"))[0] == 1
    assert keys(locked) == before
    code, shown = converse(command, *start, ("Verifying", NEW))
    assert (code, OLD in shown, NEW in shown) == (0, False, False)
    assert opens(locked, new, new) == "both"


@pytest.mark.root
def test_root_leaves_the_keys_with_their_owner(locked, new):
    os.chown(locked.home / "admin.key", 65534, 65533)
    change(locked, new)
    about = (locked.home / "admin.key").stat()
    assert (about.st_uid, about.st_gid, about.st_mode & 0o777) == (65534, 65533, 0o600)
