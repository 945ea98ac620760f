"""ccbke key, rekey and export."""

import resource
import signal
import socket
import stat
import subprocess

import pytest
from support.processes import Daemon, free_port, run, wait_until


def report(result):
    return dict(line.split(" ", 1) for line in result.stdout.splitlines())


def test_each_node_is_reported_by_name_and_fails_alone(fleet):
    fleet.node("good")
    fleet.node("dead").kill()
    fleet.node("other-policy", "--policy", "protect")
    fleet.identity("stranger")
    fleet.node("stranger")
    unwilling = fleet.node("unwilling", trust=("--trust", "nodes"))
    result = fleet.control("key", check=False)

    lines = report(result)
    assert (result.returncode, lines["good"]) == (1, "keyed")
    assert "Connection refused" in lines["dead"]
    assert "another policy" in lines["other-policy"]
    assert "not known" in lines["stranger"]
    assert "does not admit" in lines["unwilling"]
    unwilling.wait_for_log("no trusted controller")
    assert "4 of 5 nodes failed" in result.stderr


def test_a_silent_node_times_out(fleet):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fleet.lines.append(f"silent 127.0.0.1:{silent.getsockname()[1]}")
        assert report(fleet.control("key", "--timeout", "50ms", check=False)) == {
            "silent": "failed: no answer within 50 ms"
        }


def test_stock_openssl_accepts_an_exported_key_as_a_tls13_psk(fleet):
    fleet.node("web", "--export", "tls=web.psk")
    fleet.node("mail", "--export", "tls=mail.psk")
    fleet.control("export", "--label", "tls", "--out-dir", "keys")
    for path in ("web.psk", "keys/web.key"):
        assert stat.S_IMODE((fleet.folder / path).stat().st_mode) == 0o600

    def psk(path):
        return ["-tls1_3", "-psk", (fleet.folder / path).read_text().strip(), "-psk_identity", "web"]

    def ask(path):
        client = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-ign_eof", *psk(path)]
        return run(*client, input="hello\nCLOSE\n", check=False)

    port = free_port()
    server = ["openssl", "s_server", "-accept", f"127.0.0.1:{port}", "-nocert", "-rev", *psk("web.psk")]
    with Daemon(server, fleet.folder / "openssl.log", port):
        accepted, refused = ask("keys/web.key"), ask("keys/mail.key")
    assert "Reused, TLSv1.3" in accepted.stdout
    assert "olleh" in accepted.stdout
    assert refused.returncode != 0
    assert "olleh" not in refused.stdout


def test_a_node_exports_only_the_labels_that_it_was_given(fleet):
    fleet.node("web", "--export", "tls=web.psk")
    result = fleet.control("export", "--label", "../other", "--out-dir", "keys", check=False)
    assert report(result) == {"web": 'failed: the node has no --export "../other"'}
    assert not list((fleet.folder / "keys").iterdir())


def test_rekeying_renews_the_exported_key_and_outlives_a_restart(fleet):
    node = fleet.node("web", "--export", "tls=web.psk")
    command = fleet.command("rekey", "--every", "100ms", "--label", "tls", "--out-dir", "keys")
    with Daemon(command, fleet.folder / "rekey.log", cwd=fleet.folder) as controller:
        controller.wait_for_log("web rekeyed")
        node.stop()
        before = (fleet.folder / "web.psk").read_text()
        node.start()
        wait_until(lambda: (fleet.folder / "web.psk").read_text() != before, "a new key")

    result = fleet.control("rekey", "--every", "1ms", "--count", "2", "--label", "tls", "--out-dir", "keys")
    assert result.stdout == "web keyed\nweb rekeyed\nweb rekeyed\n"
    assert (fleet.folder / "web.psk").read_text() == (fleet.folder / "keys" / "web.key").read_text()


def test_sighup_makes_a_node_reread_whom_it_trusts(fleet):
    node = fleet.node("web")
    fleet.control("key")
    (fleet.folder / "controllers").write_text((fleet.folder / "nodes").read_text())
    node.signal(signal.SIGHUP)
    wait_until(lambda: "does not admit" in fleet.control("key", check=False).stdout, "the controller to be refused")
    assert node.stop() == 0


def test_signals_do_not_cut_a_round_short(fleet):
    with socket.create_server(("127.0.0.1", 0)) as slow:
        slow.settimeout(30)
        fleet.lines.append(f"slow 127.0.0.1:{slow.getsockname()[1]}")
        with Daemon(fleet.command("rekey", "--timeout", "10s"), fleet.folder / "log", cwd=fleet.folder) as controller:
            for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGHUP):  # one for each try
                with slow.accept()[0]:
                    controller.signal(number)
            assert controller.process.wait(timeout=30) == 0
            assert "slow failed: " in controller.output()


def test_the_key_server_enrols_and_revokes(fleet):
    fleet.use_key_server()
    for name in ("kept", "lost"):
        fleet.node(name, trust=fleet.enrol(name))
    assert report(fleet.control("key")) == {"kept": "keyed", "lost": "keyed"}
    fleet.revoke("lost")
    assert report(fleet.control("key", check=False)) == {"kept": "keyed", "lost": 'failed: "lost" is revoked'}


def test_a_low_descriptor_limit_is_raised_or_reported(fleet):
    def key(soft, hard):
        return fleet.control(
            "key", check=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        )

    node = fleet.node("n0")
    fleet.lines += [f"n{i} 127.0.0.1:{node.port}" for i in range(1, 60)]
    raised = report(key(32, 128))
    assert raised.pop("n0") == "keyed"
    assert set(raised.values()) == {"failed: the server does not have the identity that was expected"}
    reported = key(32, 32)
    assert (reported.returncode, reported.stdout) == (1, "")
    assert "60 connections need 76 descriptors, but the limit is 32" in reported.stderr


def test_a_bad_roster_names_its_line(fleet):
    fleet.lines = ["# nodes", "a 127.0.0.1:1", "", "a 127.0.0.1:2"]
    result = fleet.control("key", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert 'roster: line 4: "a" is already on line 2' in result.stderr


@pytest.mark.parametrize("words", [["key", "--timeout", "11s"], ["export"], ["scatter"], ["key", "--authority", "x"]])
def test_wrong_usage_exits_with_2(fleet, words):
    assert subprocess.run(fleet.command(*words), capture_output=True, check=False).returncode == 2
