"""One client that hangs, floods or vanishes must not lock the others out, or leave anything behind."""

import base64
import contextlib
import os
import resource
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from support.graphene_peer import Link, read_keys
from support.processes import wait_until
from tools.graphene.site import KeyServer

REQ, ERR, BUSY = 4, 7, bytes([12])
POLICY = "--policy chacha20-poly1305"

# For alice it hangs, with a child that ignores SIGTERM.
HANGING = """[ $GRAPHENE_PEER = alice ] || exec cat
sh -c 'trap "" TERM; echo $$ >>children; exec sleep 100' & wait"""


@pytest.fixture
def serve(graphene):
    graphene.use_samples()
    graphene.identity("bob")
    return lambda words, *more, **options: graphene.serve(f"{POLICY} --trust bob.record {words}", *more, **options)


def bob_is_served(graphene, server):
    return graphene(f"{graphene.send(server, 'bob')} {POLICY}", input="hi").stdout == "hi"


def children(graphene, count=1):
    file = graphene.folder / "children"
    wait_until(lambda: file.exists() and len(file.read_text().split()) >= count, "the commands")
    return file.read_text().split()


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


def wait_for_end(pids):
    wait_until(lambda: not any(map(is_running, pids)), "the end of the commands' children")


@contextlib.contextmanager
def stopped(daemon):
    daemon.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    yield
    daemon.signal(signal.SIGCONT)


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))


def test_hung_commands_fill_only_their_clients_share_and_end_with_the_server(graphene, serve):
    server = serve("--", "sh", "-c", HANGING)
    alice = graphene.session(server)
    alice.send(b"", 65)
    assert alice.receive(ERR) == BUSY
    pids = children(graphene, 64)
    again = graphene.session(server)
    again.send(b"")
    assert again.receive(ERR) == BUSY
    assert bob_is_served(graphene, server)
    assert server.stop() == 0
    wait_for_end(pids)


def test_clients_that_hang_together_leave_room_for_those_that_hold_nothing(graphene, serve):
    """At the level clear each address is a client. Without the reserve, the first six would take all 32 places."""
    server = graphene.start("serve", "--policy clear --max-commands 32 -- sleep 100")
    for host, share in enumerate([16, 8, 4, 1, 1, 1, 1, 0], 1):
        link = graphene.stack.enter_context(contextlib.closing(Link(server.port, f"127.0.0.{host}")))
        for number in range(share + 1):
            link.send(REQ, struct.pack(">IB", number, number))
        assert link.receive(ERR)[1] == struct.pack(">I", share) + BUSY


def test_a_command_has_a_minute_by_default(graphene, serve, clocks):
    server = serve("--", "sh", "-c", HANGING, env=clocks.env)
    alice = graphene.session(server)
    alice.send(b"")
    pids = children(graphene)
    clocks.skip(awake=60)
    server.wait_for_log("--time-limit of 60 s", timeout=20)
    clocks.skip(awake=2)
    wait_for_end(pids)


def test_the_limits_can_be_set_and_a_place_is_free_again_afterwards(graphene, serve):
    server = serve("--time-limit 100ms --max-commands 1 -- sleep 100")
    send = f"{graphene.send(server)} {POLICY}"
    alice = graphene.session(server)
    alice.send(b"", 2)
    assert alice.receive(ERR) == BUSY
    wait_until(lambda: "at its time limit" in graphene(send, check=False).stderr, "a free place")
    graphene.fails(f"serve --echo --policy clear --listen {server.address} --time-limit 1s", "for a command", code=2)


@pytest.mark.parametrize(("transport", "absence"), [("", 5), ("--udp", 16)])
def test_a_command_ends_when_its_client_has_gone(graphene, serve, clocks, transport, absence):
    server = serve(f"{transport} --", "sh", "-c", HANGING, env=clocks.env)
    words = [graphene.program, *f"{graphene.send(server)} {POLICY} {transport}".split()]
    with subprocess.Popen(words, cwd=graphene.folder, stdin=subprocess.DEVNULL) as client:
        pids = children(graphene)
        client.kill()
    assert bob_is_served(graphene, server)  # so the server has seen all that alice did
    clocks.skip(suspended=absence)
    server.wait_for_log("its client has gone", timeout=20)
    clocks.skip(awake=2)
    wait_for_end(pids)


def test_a_command_that_writes_without_end_is_ended(graphene, serve):
    server = serve("--", "sh", "-c", "head -c 3000000 /dev/zero; sleep 100")
    graphene.fails(f"{graphene.send(server)} {POLICY} --timeout 20s", "over a limit")


def test_a_client_has_a_share_of_the_connections_and_closed_ones_do_not_count(graphene, serve):
    server = serve("--echo", preexec_fn=few_descriptors)
    for _ in range(60):
        graphene.session(server).link.close()
    with pytest.raises(AssertionError, match="type 0x87"):
        for _ in range(40):
            graphene.session(server)
    assert bob_is_served(graphene, server)


def test_a_client_has_a_share_of_the_streams(graphene, serve, echo_service):
    server = serve(f"--forward {echo_service}", preexec_fn=few_descriptors)
    alice = graphene.session(server)
    for number in range(13):
        alice.send(bytes([1, 1]) + os.urandom(16))
        assert alice.receive() == bytes(4) if number < 12 else alice.receive(ERR) == BUSY
    tunnel = graphene.start("tunnel", f"{server.address} {POLICY} --identity bob.identity --server shop.record")
    with socket.create_connection(("127.0.0.1", tunnel.port), timeout=30) as stream:
        stream.sendall(b"ping")
        assert stream.recv(4) == b"ping"


@pytest.mark.parametrize("keeps_session", [True, False])
def test_the_stream_of_a_client_that_has_gone_is_reset_and_a_paused_one_is_not(graphene, serve, clocks, keeps_session):
    with socket.create_server(("127.0.0.1", 0)) as service, contextlib.ExitStack() as stack:
        server = serve(f"--forward 127.0.0.1:{service.getsockname()[1]}", env=clocks.env)
        sessions, ends = [graphene.session(server) for _ in range(2)], []
        for number, session in enumerate(sessions):
            session.send(bytes([1, 1, number, *bytes(15)]))
            session.receive()
            ends.append(stack.enter_context(service.accept()[0]))
        paused, gone = sessions
        if keeps_session:
            gone.link.socket.shutdown(socket.SHUT_WR)
        else:
            gone.link.socket.sendall(b"\4\xff\xff\xff")  # a frame that is too large ends the session
        gone.link.file.read()
        clocks.skip(suspended=30)
        ends[1].settimeout(20)
        with pytest.raises(ConnectionResetError):
            ends[1].recv(1)
        paused.send(bytes([1, 2, *bytes(16)]) + b"!")
        assert ends[0].recv(1) == b"!"


@pytest.fixture
def sample_keys(graphene):
    """A key server that the client in Python can call, with alice enrolled."""
    graphene.use_samples()
    graphene("keyserver init --state keys")
    shutil.copyfile(graphene.folder / "shop.identity", graphene.folder / "keys/identity")
    keys = KeyServer(graphene)
    keys.enrol("alice")
    return keys


FIND_ALICE = b"\1\2\0\5alice"


def self_revocation(graphene):
    identity = base64.urlsafe_b64decode((graphene.folder / "alice.identity").read_text().strip().split(":")[1] + "==")
    seed = identity[len(b"..alice...") :][:32]
    authority, kid = (read_keys(f"{name}.record", 1)[0] for name in ("shop", "alice"))
    signature = Ed25519PrivateKey.from_private_bytes(seed).sign(b"graphene/1 revoke\0" + authority + kid)
    return b"\1\4" + kid + kid + signature


def test_addresses_take_turns_at_the_key_server(graphene, sample_keys):
    """The revocation shows in the answers to all the requests that it has passed."""
    before, other, after = (graphene.session(sample_keys.daemon, f"127.0.0.{host}") for host in (2, 1, 3))
    with stopped(sample_keys.daemon):
        before.send(FIND_ALICE, 250)
        other.send(self_revocation(graphene))
        after.send(FIND_ALICE, 250)
    assert other.receive() == b"\0"
    assert sum(flooder.receive()[0] == 0 for flooder in [before, after] * 250) < 10


def test_an_address_has_a_share_of_the_key_servers_queue(graphene, sample_keys):
    flooders = [graphene.session(sample_keys.daemon, "127.0.0.2") for _ in range(10)]
    with stopped(sample_keys.daemon):
        for flooder in flooders:
            flooder.send(FIND_ALICE, 250)
    graphene(f"lookup alice {sample_keys.options}")
    with pytest.raises(AssertionError, match="type 0x7"):
        for flooder in flooders:
            flooder.receive()
