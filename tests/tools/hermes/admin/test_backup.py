"""hermes keygen --backup"""

import itertools
import re

import pytest
from support.processes import run
from support.terminal import converse

KEYGEN = ("keygen", "--name", "web", "--threshold", 2)
SECRET = "sécret word"

pytestmark = pytest.mark.usefixtures("quick_hashing")


@pytest.fixture
def safe(tmp_path):
    (tmp_path / "safe").mkdir()
    return tmp_path / "safe"


@pytest.fixture
def unlock(tmp_path):
    (tmp_path / "passphrase").touch(0o600)
    (tmp_path / "passphrase").write_text(f"{SECRET}\n")
    return ("--key-passphrase-file", tmp_path / "passphrase")


@pytest.fixture
def keygen(safe, unlock):
    return (*KEYGEN, "--backup", safe / "web.pem", *unlock)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_is_of_the_key(cluster, backup):
    public = run("openssl", "pkey", "-in", backup, "-passin", "stdin", "-pubout", input=SECRET).stdout
    request = cluster.hermes("csr", "--name", "web", "--domain", "example.org").stdout
    assert run("openssl", "req", "-noout", "-pubkey", input=request).stdout == public


def kill_until(cluster, keygen, safe, reached):
    """Kills keygen later and later, until the key that it leaves on the nodes passes the test."""
    # Steps vary a little from run to run, so one round may pass over the moment.
    for step in itertools.cycle(range(1, 40)):
        cluster.killed_at(step, *keygen)
        key = next(iter(cluster.status()["keys"]), None)
        if key and reached(key) and not (safe / "web.pem").exists():
            return key
        if key:
            cluster.hermes("delete", "web", "--yes")
        for path in safe.iterdir():
            path.unlink()


def test_without_a_backup_keygen_says_that_the_key_dies_with_the_nodes(cluster):
    assert re.search("dies with its nodes.*--backup", cluster.hermes(*KEYGEN).stderr)


def test_the_backup_is_encrypted_and_restores_the_key_after_every_node_is_lost(
    cluster, keygen, safe, unlock, monkeypatch
):
    monkeypatch.delenv("LD_PRELOAD")  # this one at the real cost
    backup = safe / "web.pem"
    output = cluster.hermes(*keygen).stderr
    assert "dies" not in output and SECRET not in output
    assert (list(contents(safe)), backup.stat().st_mode & 0o777) == (["web.pem"], 0o600)
    scheme = run("openssl", "asn1parse", "-in", backup).stdout
    assert int(re.search(r"(?s)PBKDF2.*INTEGER +:(\w+).*hmacWithSHA512.*aes-256-cbc", scheme)[1], 16) >= 600000
    assert_is_of_the_key(cluster, backup)

    key_file = cluster.grant()
    expected = cluster.signature(key_file)
    for node in cluster.nodes:
        node.stop()
        for path in (node.state / "keys").iterdir():
            path.unlink()
    for node in cluster.nodes:
        node.start()
    assert expected and cluster.signature(key_file) is None
    cluster.hermes("split", backup, "--name", "web", "--replace", "--force", *unlock)
    assert cluster.signature(key_file) == expected


def test_a_terminal_is_asked_twice(cluster, safe):
    command = (cluster.program("hermes"), "--home", cluster.home, *KEYGEN, "--backup", safe / "web.pem")
    code, shown = converse(command, ("New passphrase for the backup", SECRET), ("Verifying", "a slip"))
    assert (code, "not the same" in shown, contents(safe), cluster.status()["keys"]) == (1, True, {}, [])
    code, shown = converse(command, ("New passphrase for the backup", SECRET), ("Verifying", SECRET))
    assert (code, SECRET in shown) == (0, False)
    assert_is_of_the_key(cluster, safe / "web.pem")


def test_a_refused_run_leaves_no_file_and_no_key(cluster, keygen, safe, unlock):
    assert "also give --backup" in cluster.refused(*KEYGEN, *unlock, code=2)
    assert "is empty" in cluster.refused(*KEYGEN, "--backup", "", code=2)
    assert cluster.refused(*KEYGEN, "--backup", safe / "web.pem").endswith("give --key-passphrase-file FILE\n")
    assert "cannot write" in cluster.refused(*KEYGEN, "--backup", safe / "missing" / "web.pem", *unlock)
    cluster["n2"].stop()
    assert "start the others" in cluster.refused(*keygen)
    cluster["n2"].start()
    assert cluster.status()["keys"] == []
    cluster.hermes(*KEYGEN)
    assert "another key already has the name" in cluster.refused(*keygen)
    assert contents(safe) == {}


def test_nothing_is_overwritten_and_no_old_key_passes_for_a_new_one(cluster, keygen, safe, unlock, original):
    (safe / "notes").write_text("kept by Ann\n")
    (safe / "link").symlink_to("notes")
    (safe.parent / "dangling").symlink_to(safe / "nothing")
    cluster.hermes(*keygen)
    before = contents(safe)
    assert "An earlier run made this key" in cluster.hermes(*keygen).stderr

    other = ("keygen", "--name", "other", "--threshold", 2, *unlock, "--backup")
    for path in (safe / "web.pem", safe / "notes", safe / "link", safe.parent / "dangling", safe, original):
        assert f"{path} exists and is left alone" in cluster.refused(*other, path)
    cluster.hermes("delete", "web", "--yes")
    assert "exists and is left alone" in cluster.refused(*keygen)
    assert (contents(safe), cluster.status()["keys"]) == (before, [])


@pytest.mark.slow
def test_a_run_that_is_killed_at_any_step_has_lost_nothing(cluster, keygen, safe):
    step, resumed = 1, 0
    while cluster.killed_at(step, *keygen):
        ids, left = [key["id"] for key in cluster.status()["keys"]], contents(safe)
        assert list(left) == ["web.pem.unfinished"] or not (ids or left)
        cluster.hermes(*keygen)
        assert list(contents(safe)) == ["web.pem"]
        assert list(left.values()) in ([], [(safe / "web.pem").read_bytes()])
        assert ids in ([], [cluster.key_status()["id"]])
        assert_is_of_the_key(cluster, safe / "web.pem")
        cluster.hermes("delete", "web", "--yes")
        (safe / "web.pem").unlink()
        step, resumed = step + 5, resumed + len(ids)
    assert resumed > 0


@pytest.mark.slow
def test_a_key_that_loses_its_name_to_another_never_becomes_the_backup(cluster, keygen, safe):
    kill_until(cluster, keygen, safe, lambda key: key["epoch"] is None)
    assert "3072 bits" in cluster.refused(*keygen, "--bits", 3072)
    cluster.hermes(*KEYGEN)
    assert "web.pem.unfinished holds key web, which has been deleted" in cluster.refused(*keygen)
    assert list(contents(safe)) == ["web.pem.unfinished"]
