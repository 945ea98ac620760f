"""What one node allows a client that ignores the terms of its key file."""

import time

import pytest
from support.nodes import refusal
from support.processes import wait_until


def assert_denied(site, reason, text, *options, **where):
    node, series = site["n1"], f'denials_total{{reason="{reason}"}}'
    before = node.metric(series)
    assert text in refusal(site.ask(node, *options, **where))
    assert node.metric(series) == before + 1


@pytest.mark.parametrize(
    ("allow", "kinds"),
    [("sign", {"sign", "server"}), ("tls", {"server"}), ("sign,decrypt", {"sign", "server", "decrypt"})],
)
def test_a_client_gets_only_its_operations(shared, allow, kinds):
    key = shared.key_for(allow)
    for kind in ("sign", "server", "decrypt"):
        if kind in kinds:
            assert shared.ask(shared["n1"], "--kind", kind, key=key) == {"partial": 1}
        else:
            assert_denied(shared, "operation", f'is not granted "{kind}"', "--kind", kind, key=key)


@pytest.mark.parametrize(
    ("allow", "kind", "enough"),
    [
        ("tls", "sign", "sign"),
        ("tls", "decrypt", "decrypt,tls"),
        ("decrypt", "server", "decrypt,tls"),
        ("decrypt,tls", "sign", "sign,decrypt"),
    ],
)
def test_a_refusal_names_the_grant_that_adds_the_operation_and_loses_none(shared, allow, kind, enough):
    command = f"'hermes grant web {allow.replace(',', '-')} --allow {enough}'"
    assert_denied(shared, "operation", command, "--kind", kind, key=shared.key_for(allow))


def test_a_tls_client_signs_only_the_servers_side_of_a_handshake(shared):
    assert_denied(
        shared,
        "operation",
        "handshake; send its digest, which takes --allow sign",
        "--kind",
        "client",
        key=shared.key_for("tls"),
    )


def test_a_digest_of_the_wrong_length_is_refused(shared):
    assert_denied(shared, "invalid", "digest", "--padding", 98)


def test_a_stranger_gets_nothing(shared):
    assert_denied(shared, "not_granted", "not granted", "--stranger")


def test_a_client_is_held_to_its_networks(shared):
    near = shared.grant("web", "near", "--from", "192.0.2.0/24,127.0.0.0/8")
    far = shared.grant("web", "far", "--from", "192.0.2.0/24,::1")
    assert shared.ask(shared["n1"], key=near) == {"partial": 1}
    assert_denied(shared, "network", "may not connect from 127.0.0.1", key=far)


def test_a_grant_expires_and_metrics_tell_when(shared):
    node = shared["n1"]
    assert shared.ask(node, key=shared.grant("web", "lasting", "--expires", "1h")) == {"partial": 1}
    assert 3000 < node.metric('grant_expiry_timestamp_seconds{key="web",client="lasting"}') - time.time() <= 3601

    brief = shared.grant("web", "brief", "--expires", "2s")
    expiry = node.metric('grant_expiry_timestamp_seconds{key="web",client="brief"}')
    wait_until(lambda: time.time() > expiry + 0.1, "the grant to expire")
    assert_denied(shared, "expired", "has expired", key=brief)


def test_a_rate_holds_across_sessions_and_spares_other_clients(shared):
    node, key = shared["n1"], shared.grant("web", "hasty", "--rate", 5)
    started = time.monotonic()
    outcomes = shared.ask(node, "--count", 400, "--sessions", 8, key=key)
    allowed = outcomes.pop("partial")
    assert 5 <= allowed <= 5 * (1 + time.monotonic() - started)
    assert "over its rate limit of 5 operations a second" in refusal(outcomes)
    assert shared.ask(node, "--count", 20) == {"partial": 20}
    wait_until(lambda: shared.ask(node, key=key) == {"partial": 1}, "the rate to allow another")


def test_a_revocation_bites_on_an_open_link_and_survives_a_restart(shared):
    node, key = shared["n1"], shared.grant("web", "stolen")
    with shared.ask_in_background(node, key=key) as thief:
        assert '"partial"' in thief.stdout.readline()
        shared.hermes("revoke", "web", "stolen")
        print(file=thief.stdin, flush=True)
        assert "revoked" in thief.stdout.readline()
    node.kill()
    node.start()
    assert_denied(shared, "not_granted", "revoked", key=key)
