"""The key server, and servers and clients that rely on it."""

import contextlib
import shutil
import socket
import sqlite3

import pytest
from support.paths import SAMPLES
from support.processes import wait_until
from tools.graphene.site import KeyServer


def test_a_token_enrols_one_identity_of_its_name(graphene, keys):
    graphene.save("spare.token", "keyserver invite --state keys alice")
    graphene.fails(keys.enrolment("shop", "spare"), 'the token is for "alice"')
    record = keys.enrol("alice")
    assert graphene(keys.enrolment("alice", "alice")).stdout == record
    assert graphene(f"lookup alice {keys.options}").stdout == record

    graphene("identity twin.identity --name alice")
    graphene.fails(keys.enrolment("twin", "alice"), "has been used")
    graphene.fails(keys.enrolment("twin", "spare"), "enrolled already")
    graphene("keyserver revoke --state keys alice")
    graphene.fails(keys.enrolment("twin", "spare"), "withdrawn")
    graphene.save("new.token", "keyserver invite --state keys alice")
    graphene.fails(keys.enrolment("alice", "new"), "enrolled before")
    graphene(keys.enrolment("twin", "new"))
    graphene.fails(f"lookup x'or''=' {keys.options}", "not enrolled")


def test_an_old_token_is_refused(graphene, keys):
    graphene.save("alice.token", "keyserver invite --state keys alice")
    with sqlite3.connect(graphene.folder / "keys/keys.db") as database:
        database.execute("UPDATE tokens SET expires = expires - 8 * 86400")
    graphene.fails(keys.enrolment("alice", "alice"), "has expired")


def test_only_the_owner_or_an_admin_revokes_and_a_crash_forgets_nothing(graphene, keys):
    graphene.identity("boss", "--policy p256,ecdsa")
    keys.enrol("boss", "--roles admin,20 --lifetime 30d")
    keys.enrol("alice")
    keys.enrol("shop")
    graphene.fails(f"revoke shop --identity alice.identity {keys.options}", "not an admin")
    graphene(f"revoke alice --identity alice.identity {keys.options}")
    graphene(f"revoke shop --identity boss.identity {keys.options}")
    keys.daemon.kill()
    keys.daemon.start()
    graphene.fails(f"lookup shop {keys.options}", "revoked")
    rows = [line.split("\t")[1:] for line in graphene("keyserver list --state keys").stdout.splitlines()]
    assert rows == [
        ["revoked", "0x00000000", "alice"],
        ["valid", "0x00100001", "boss"],
        ["revoked", "0x00000000", "shop"],
    ]


def test_revocation_ends_a_live_tunnel(graphene, keys, echo_service):
    keys.enrol("alice")
    keys.enrol("shop")
    graphene.identity("eve")
    server = graphene.start(
        "serve", f"--identity shop.identity {keys.options} --refresh 100ms --forward {echo_service}"
    )
    graphene.fails(graphene.send(server, "eve"), "does not admit")
    tunnel = graphene.tunnel(server)
    with socket.create_connection(("127.0.0.1", tunnel.port), timeout=30) as live:
        live.sendall(b"ping")
        assert live.recv(4) == b"ping"
        graphene("keyserver revoke --state keys alice")
        with pytest.raises(ConnectionResetError):
            live.recv(4)
    tunnel.wait_for_log("no longer trusts")
    graphene.fails(graphene.send(server), "does not admit")


def test_a_key_server_restored_from_a_backup_is_refused(graphene, keys):
    for name in ("alice", "shop", "thief"):
        keys.enrol(name)
    server = graphene.serve("--echo")
    send = f"send {server.address} --identity alice.identity --server-name shop {keys.options}"
    shutil.copy(graphene.folder / "keys/keys.db", graphene.folder / "backup")
    graphene("keyserver revoke --state keys thief")
    assert graphene(send, input="hi").stdout == "hi"
    keys.daemon.stop()
    shutil.copy(graphene.folder / "backup", graphene.folder / "keys/keys.db")
    keys.daemon.start()
    graphene.fails(send, "serial 0, but 1 has been seen")
    graphene("keyserver revoke --state keys thief")
    graphene(send)


def test_a_revocation_that_a_restore_has_lost_is_named_and_can_be_repeated(graphene, keys):
    for name in ("alice", "shop", "other"):
        keys.enrol(name)
    shutil.copy(graphene.folder / "keys/keys.db", graphene.folder / "backup")
    keys.enrol("thief")
    graphene("keyserver revoke --state keys thief")
    server = graphene.start("serve", f"--identity shop.identity {keys.options} --refresh 100ms --echo")
    graphene(graphene.send(server))
    keys.daemon.stop()
    shutil.copy(graphene.folder / "backup", graphene.folder / "keys/keys.db")
    graphene("keyserver revoke --state keys other")  # the serial is level again
    keys.daemon.start()
    kid = graphene("show thief.record").stdout.split()[0]
    server.wait_for_log(f"takes back the revocation of kid {kid}")
    graphene.fails(f"keyserver revoke --state keys --kid {kid[:-2]}", "64 hexadecimal digits")
    graphene(f"keyserver revoke --state keys --kid {kid}")
    server.wait_for_log("fresh again")
    graphene.save("thief.token", "keyserver invite --state keys thief")
    graphene.fails(keys.enrolment("thief", "thief"), "these keys are revoked")


def test_an_unused_token_can_be_withdrawn(graphene, keys):
    graphene.save("alice.token", "keyserver invite --state keys alice")
    graphene("keyserver revoke --state keys alice")
    graphene.fails(keys.enrolment("alice", "alice"), "withdrawn")
    graphene.fails("keyserver revoke --state keys alice", "not enrolled")


def test_a_lost_or_newer_database_is_never_replaced(graphene):
    record = graphene("keyserver init --state keys").stdout
    assert graphene("keyserver init --state keys").stdout == record
    with sqlite3.connect(graphene.folder / "keys/keys.db") as database:
        database.execute("PRAGMA user_version = 2")
    graphene.fails("keyserver list --state keys", "later release")
    (graphene.folder / "keys/keys.db").unlink()
    graphene.fails("keyserver init --state keys", "keys.db")
    graphene.fails("keyserver list --state nowhere", "keyserver init")


def test_the_stored_state_opens(graphene):
    samples = SAMPLES / "graphene"
    shutil.copytree(samples / "keyserver", graphene.folder / "keys")
    shutil.copy(samples / "status.serial", graphene.folder)
    keys = KeyServer(graphene)
    assert graphene(f"lookup shop {keys.options} --serial-file status.serial").stdout.startswith("graphene-record-1:")
    graphene.fails(f"lookup alice {keys.options}", "revoked")
    graphene.identity("bob")
    shutil.copy(samples / "bob.token", graphene.folder)
    with sqlite3.connect(graphene.folder / "keys/keys.db") as database:
        database.execute("UPDATE tokens SET expires = 1 << 62")
    graphene(keys.enrolment("bob", "bob"))


def echoes(tunnel):
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", tunnel.port), 30) as stream:
        stream.sendall(b"ping")
        return stream.recv(4) == b"ping"
    return False


def test_a_tunnel_follows_a_name_to_its_new_keys(graphene, keys, echo_service):
    keys.enrol("alice")
    keys.enrol("shop")
    server = graphene.serve(f"--forward {echo_service}")
    words = f"{server.address} --identity alice.identity --server-name shop {keys.options} --refresh 100ms"
    tunnel = graphene.start("tunnel", words)
    for _ in range(2):
        assert echoes(tunnel)
        keys.revoke("shop")
        wait_until(lambda: not echoes(tunnel), "the revocation")
        keys.enrol("shop")
        tunnel.wait_for_log(f"new keys, with kid {graphene('show shop.record').stdout.split()[0]}", timeout=20)
        assert not echoes(tunnel)  # whoever has the old keys still listens there
        server.stop()
        server.start()
    assert echoes(tunnel)
    assert tunnel.stop() == 0


def test_a_server_that_was_suspended_asks_before_it_admits(graphene, keys, clocks):
    for name in ("alice", "shop", "bob"):
        keys.enrol(name)
    server = graphene.start("serve", f"--identity shop.identity {keys.options} --refresh 30s --echo", env=clocks.env)
    graphene(graphene.send(server))
    graphene("keyserver revoke --state keys alice")
    clocks.skip(suspended=61)
    graphene.fails(f"{graphene.send(server)} --timeout 20s", "does not admit")
    graphene(graphene.send(server, "bob"))
