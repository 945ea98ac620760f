"""One node with more to do than it can."""

import contextlib
import json
import socket

import pytest
from support.nodes import refusal
from support.processes import wait_until
from support.site import KEYS

OVERLOADED = "the node is overloaded"
BAD_HANDSHAKE = b"\1\0\0\4junk"
IDENTITY_SECRETS = slice(55, 119)  # of a file that is not encrypted


def batches(node):
    metrics = node.metrics()
    return metrics["batch_size_count"], metrics["batch_size_sum"]


def test_waiting_requests_are_batched_and_lone_ones_are_not(shared):
    node = shared["n1"]
    count, total = batches(node)
    assert shared.ask(node, "--count", 10) == {"partial": 10}
    assert batches(node) == (count + 10, total + 10)
    assert shared.ask(node, "--count", 256, "--window", 256) == {"partial": 256}
    assert batches(node)[0] - count - 10 < 128


def test_a_flooding_client_loses_only_its_own_requests(watched):
    node = watched["n1"]
    watched.split(KEYS / "rsa-4096.pem", "large")
    greedy, modest = watched.grant("large", "greedy"), watched.grant("large", "modest")
    node.configure("workers = 1")
    node.restart()
    with watched.ask_in_background(node, "--count", 100000, "--window", 2048, "--sessions", 64, key=greedy) as flood:
        try:
            wait_until(lambda: node.metric('shed_total{reason="overload"}') > 0, "the queue to fill")
            assert watched.ask(node, "--count", 5, key=modest) == {"partial": 5}
        finally:
            flood.kill()
    node.wait_for_log("result=shed")
    node.wait_for_log("client=modest", 5)
    assert not [line for line in node.output().splitlines() if "client=modest" in line and "result=ok" not in line]
    node.kill()  # or it would finish the queue first


def test_requests_that_would_be_late_are_not_computed(shared):
    node = shared["n2"]
    computed = batches(node)[1]
    outcomes = shared.ask(node, "--count", 1000, "--window", 1000, "--sessions", 32, "--patience", "2ms")
    metrics = node.metrics()
    assert outcomes[OVERLOADED] == metrics['shed_total{reason="overload"}'] + metrics['shed_total{reason="deadline"}']
    assert batches(node)[1] - computed == 1000 - outcomes[OVERLOADED]


def test_a_thousand_links_stay_open_and_are_freed(shared):
    node = shared["n3"]
    with shared.ask_in_background(node, "--count", 1000, "--sessions", 1000) as clients:
        assert json.loads(clients.stdout.readline())["outcomes"] == {"partial": 1000}
        assert node.metric('sessions{peer="client"}') == 1000
        assert shared.ask(node) == {"partial": 1}
        print(f"1,000 links: {node.peak_megabytes():.0f} MB at the peak")
    wait_until(lambda: node.metric('sessions{peer="client"}') == 0, "the sessions to end")


def test_guests_are_capped_and_take_no_room_from_clients(shared):
    node = shared["n1"]
    with shared.ask_in_background(node, "--stranger", "--count", 200, "--sessions", 200) as guests:
        assert "partial" not in json.loads(guests.stdout.readline())["outcomes"]
        assert node.metric('sessions{peer="guest"}') <= 64 and node.metric('shed_total{reason="guest"}') > 0
        assert shared.ask(node) == {"partial": 1}


@pytest.mark.slow
def test_handshakes_that_strangers_finish_count_against_their_source(shared):
    node = shared["n3"]
    before = node.metric("throttled_handshakes_total")

    def throttled_after_a_crowd():
        shared.ask(node, "--stranger", "--count", 1000, "--sessions", 1000)
        return node.metric("throttled_handshakes_total") > before

    assert any(throttled_after_a_crowd() for _ in range(4))
    assert shared.ask(node) == {"partial": 1}


def test_a_request_past_its_size_limit_is_refused_by_name(shared):
    node = shared["n1"]
    for limit, options in [(64 * 1024, []), (1024 * 1024, ["--stranger"])]:
        assert "the request" in refusal(shared.ask(node, "--kind", "junk", "--padding", limit - 1024, *options))
        assert "limit" in refusal(shared.ask(node, "--kind", "junk", "--padding", limit, *options))


def test_a_flood_of_junk_and_silence_from_one_source_shuts_nobody_else_out(shared):
    node = shared["n2"]

    def connect():
        return socket.create_connection(("127.0.0.1", node.port), source_address=("127.0.0.9", 0))

    def flood():
        for _ in range(500):
            with connect() as link:
                link.sendall(BAD_HANDSHAKE)
        assert shared.ask(node) == {"partial": 1}

    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(connect())
        for _ in range(4):
            flood()
        wait_until(lambda: node.metric("throttled_handshakes_total") > 0, "the source to be throttled")


def test_connections_cannot_take_the_descriptors_that_refresh_needs(refreshing):
    node = refreshing["n1"]
    node.stop()
    node.command = ["prlimit", "--nofile=128", *node.command]
    node.start()
    with contextlib.ExitStack() as stack:
        clients = stack.enter_context(refreshing.ask_in_background(node, "--count", 200, "--sessions", 200))
        clients.stdout.readline()
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", node.port), source_address=("127.0.0.9", 0)))
        refreshing.wait_for_refresh()
        assert node.metric('sessions{peer="client"}') <= 64 and node.metric("failed_writes_total") == 0
        assert refreshing.ask(node) == {"partial": 1}


def test_one_member_cannot_take_the_links_of_clients(watched, tmp_path):
    node = watched["n1"]
    node.stop()
    node.command = ["prlimit", "--nofile=128", *node.command]
    node.start()
    identity = tmp_path / "identity"
    identity.write_bytes((watched["n2"].state / "identity.a").read_bytes()[IDENTITY_SECRETS])
    with watched.ask_in_background(node, "--identity", identity, "--count", 80, "--sessions", 80) as member:
        member.stdout.readline()
        assert node.metric('sessions{peer="cluster"}') <= 2 * 8  # n2's and n3's
        assert watched.ask(node) == {"partial": 1}


def test_a_revocation_frees_the_links_that_a_thief_keeps_idle(shared):
    node, stolen = shared["n3"], shared.grant("web", "thief")
    with shared.ask_in_background(node, "--count", 100, "--sessions", 100, key=stolen) as thief:
        assert json.loads(thief.stdout.readline())["outcomes"] == {"partial": 100}
        shared.hermes("revoke", "web", "thief")
        wait_until(lambda: node.metric('sessions{peer="client"}') == 0, "the links to lose their standing", 20)
        assert node.metric('sessions{peer="guest"}') <= 64
