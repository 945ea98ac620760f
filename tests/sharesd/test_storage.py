"""The state folder: encryption, and disks that fail."""

import os
import shutil

import pytest
from support.processes import run, wait_until


def storage_key(path):
    path.touch(0o600)
    path.write_text(os.urandom(32).hex() + "\n")
    return path


def contents(node):
    return {path: path.read_bytes() for path in node.state.rglob("*") if path.is_file()}


def assert_refuses_to_start(node, text, *options):
    before = contents(node)
    result = run(*node.command, *options, env=node.options["env"], check=False)
    assert result.returncode == 1 and text in result.stderr, result
    assert contents(node) == before


def damage(path):
    data = bytearray(path.read_bytes())
    data[200] ^= 1
    path.write_bytes(data)


def test_a_folder_is_encrypted_by_a_file_or_a_credential(watched, tmp_path):
    node, key = watched["n1"], storage_key(tmp_path / "storage-key")
    watched["n2"].stop()
    watched["n3"].stop()
    node.stop()
    plain = {path: data[22:].rstrip(b"\0")[-96:-48] for path, data in contents(node).items() if path.suffix == ".a"}
    node.options["env"]["CREDENTIALS_DIRECTORY"] = str(tmp_path)
    node.start()
    assert node.metric("storage_encrypted") == 1 and watched.ask(node) == {"partial": 1}
    assert len(plain) == 3
    assert not [piece for piece in plain.values() for data in contents(node).values() if piece in data]

    node.stop()
    del node.options["env"]["CREDENTIALS_DIRECTORY"]
    assert_refuses_to_start(node, "it is encrypted; give its key")
    assert_refuses_to_start(node, "another storage key", "--storage-key", storage_key(tmp_path / "wrong"))
    assert_refuses_to_start(node, "cannot read the storage key", "--storage-key", tmp_path / "missing")

    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().strip() + b"\r\n")
    key.chmod(0o644)
    node.configure(f"storage_key = {key}")
    node.start()
    assert watched.ask(node) == {"partial": 1}
    node.wait_for_log(f"{key} holds a secret")


def test_init_records_the_storage_key_for_unattended_starts(watched, tmp_path):
    node, key = watched.start_node(), storage_key(tmp_path / "key")
    node.stop()
    shutil.rmtree(node.state)
    options = ["--state", node.state, "--listen", node.address, "--admin", watched.token, "--storage-key", key]
    run(watched.program("sharesd"), "init", *options)
    assert node.start().metric("storage_encrypted") == 1


def test_one_damaged_copy_is_restored_without_any_peer(watched):
    node = watched["n1"]
    for each in watched.nodes:
        each.stop()
    first, second = node.key_files()
    damage(first)
    (node.state / "identity.b").write_bytes(b"")
    node.start()
    node.wait_for_log(f"{first}: its checksum is wrong")
    assert node.metric("damaged_files_total") == 2
    assert first.read_bytes() == second.read_bytes()
    watched["n2"].start()
    watched.assert_signs()


def test_a_lost_identity_names_the_way_on(watched):
    node = watched["n1"]
    node.stop()
    for path in node.state.glob("identity.*"):
        path.write_bytes(path.read_bytes()[:50])
    assert_refuses_to_start(node, "hermes node replace")


def test_a_torn_write_of_either_copy_loses_nothing(refreshing):
    node = refreshing["n1"]
    for restored, copy in enumerate("ab", 1):
        node.fault(f"tear-{copy}").touch()
        wait_until(lambda: node.process.poll() is not None, "the node to die in a write")
        node.start()
        node.wait_for_log("restoring it from its twin", restored)
        assert node.metric("damaged_files_total") == 1 and "going on without it" not in node.output()
        refreshing.wait_for_refresh()
    refreshing["n2"].stop()
    refreshing.assert_signs()


def test_a_node_that_cannot_write_says_so_and_rejoins(refreshing):
    node, others = refreshing["n1"], refreshing.nodes[1:]
    node.fault("full").touch()
    node.wait_for_health("the node cannot write to its state folder")
    assert node.key_metric("storage_failing") == 1 and node.metric("failed_writes_total") > 0
    node.wait_for_log("No space left on device")
    refreshing.wait_for_refresh(*others)
    refreshing.assert_signs()
    node.fault("full").unlink()
    refreshing.wait_for_refresh()
    node.wait_for_health("ok")
    assert not node.seat_lost()


def test_a_slow_disk_fails_the_health_check_and_refresh_resumes_after_it(watched):
    node = watched["n1"]
    node.configure("timeout = 500ms")
    node.restart()
    watched.hermes("reshare", "web", "--refresh", "1s")
    node.fault("slow").touch()
    node.wait_for_health("the node's disk is too slow for it to take part in refreshes")
    assert node.metric("storage_slow") == 1 and node.metric("failed_writes_total") == 0
    assert "node n1 cannot write to its disk, or only too slowly" in watched.problems()
    watched["n2"].wait_for_log("cannot write to its disk in time")
    watched.assert_signs()
    node.fault("slow").unlink()
    watched.wait_for_refresh()
    watched.wait_for_refresh()
    node.wait_for_health("ok")
    assert not node.seat_lost()


def test_signing_does_not_wait_for_a_disk_that_hangs(refreshing):
    node = refreshing["n1"]
    node.fault("stall").touch()
    wait_until(node.fault("stalled").exists, "a write to hang")
    assert refreshing.ask(node, "--count", 5) == {"partial": 5}


@pytest.mark.root
def test_refresh_goes_on_when_the_file_system_is_really_full(refreshing):
    node = refreshing["n1"]
    node.stop()
    original = node.state.rename(node.state.with_suffix(".original"))
    node.state.mkdir()
    script = 'mount -t tmpfs -o size=128k,mode=700 none "$0" && cp -a "$0.original/." "$0"; cat /dev/zero > "$0/fill"'
    node.command = ["unshare", "--mount", "sh", "-c", f'{script}; exec "$@"', str(node.state), *node.command]
    node.start()
    assert original.exists() and os.statvfs(f"/proc/{node.process.pid}/root{node.state}").f_bavail == 0
    refreshing.wait_for_refresh()
    refreshing["n2"].stop()
    refreshing.assert_signs()

    refreshing["n2"].start()
    result = refreshing.hermes("keygen", "--name", "another", "--threshold", 2, check=False)
    assert result.returncode == 1 and "No space left on device" in result.stderr
    refreshing.wait_for_refresh()
