"""Audit lines, metrics and the health path."""

import contextlib
import hashlib
import os
import re
import shlex
import socket
import time

import pytest
from support import debs
from support.processes import run, wait_until


def audit_lines(text):
    lines = re.findall(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]{12}Z audit (.*)\n", text)
    return [dict(field.split("=", 1) for field in shlex.split(line)) for line in lines]


def find_line(node, **fields):
    def matching():
        return [line for line in audit_lines(node.output()) if fields.items() <= line.items()]

    return wait_until(matching, f"an audit line with {fields}")[-1]


def test_operations_and_changes_are_audited(shared):
    node, client = shared["n1"], "a.b-c_d@e"
    key = shared.grant("web", client, "--from", "127.0.0.0/8", "--expires", "2999-01-31", "--rate", 500)
    for kind in ("sign", "server", "decrypt"):
        shared.ask(node, "--kind", kind, key=key)
    shared.hermes("revoke", "web", client)
    shared.ask(node, key=key)

    assert find_line(node, event="sign", key="web", client=client, result="ok")["from"].startswith("127.0.0.1:")
    find_line(node, event="tls", client=client, result="ok")
    denied = find_line(node, event="decrypt", client=client, result="denied")
    remedy = f"an admin can run 'hermes grant web {client} --allow sign,decrypt'"
    assert denied["detail"] == f'client {client} is not granted "decrypt"; {remedy}'
    find_line(node, event="sign", client=client, result="denied", reason="revoked")
    shared.ask(node, "--stranger")
    assert re.fullmatch("#[0-9a-f]{16}", find_line(node, result="denied", reason="not_granted")["client"])
    terms = "sign from 127.0.0.0/8 until 2999-01-31T00:00:00Z at most 500 a second on each node"
    find_line(node, event="grant", key="web", detail=f"{client}, signed by admin: {terms}")
    find_line(node, event="revoke", key="web", detail=f"{client}, signed by admin")
    assert find_line(node, event="policy", key="web")["detail"].endswith("signed by admin; clients: 1")
    granted = [line["detail"].split(",")[0] for line in audit_lines(node.output()) if line["event"] == "grant"]
    assert granted == ["www", client]
    assert "any 2 of: n1, n2, n3" in find_line(node, event="roster", key="web")["detail"]
    admins = [line["detail"].rpartition(": ")[2] for line in audit_lines(node.output()) if line["event"] == "admins"]
    assert sorted(admins) == ["admin admin", "monitor admin"]
    find_line(node, event="import", key="web")


def test_a_signature_has_its_digest_and_one_id_on_every_node_that_made_it(shared):
    def lines_about(message):
        digest = hashlib.sha256(message).hexdigest()
        found = [line for node in shared.nodes for line in audit_lines(node.output()) if line.get("digest") == digest]
        return found if len(found) >= 2 else None

    ids = []
    for message in (b"one contract", b"another"):
        shared.openssl("dgst", "-sha256", "-sign", shared.key, input=message, text=False)
        lines = wait_until(lambda message=message: lines_about(message), "the lines of two nodes")
        assert {(line["client"], line["hash"], line["result"]) for line in lines} == {("www", "SHA2-256", "ok")}
        ids += {line["id"] for line in lines}
    assert len(ids) == len(set(ids)) == 2


def test_handshakes_are_summed_and_a_replaced_credential_is_still_named(shared, tmp_path):
    node, key = shared["n1"], shared.grant("web", "busy")
    shared.ask(node, "--kind", "server", "--count", 50, key=key)
    shared.hermes("grant", "web", "busy", "--replace", "--out", tmp_path / "new.key")
    shared.ask(node, "--kind", "server", "--count", 300, key=key)
    assert node.stop() == 0
    lines = [line for line in audit_lines(node.output()) if line.get("client") == "busy"]
    node.start()

    def total(**fields):
        return sum(int(line["count"]) for line in lines if fields.items() <= line.items())

    assert (total(result="ok"), total(result="denied", reason="revoked")) == (50, 300)
    assert {line["from"] for line in lines} == {"127.0.0.1"}
    assert len(lines) < 10


def test_each_handshake_can_have_a_line(shared, tmp_path):
    node, path = shared["n3"], tmp_path / "audit.log"
    node.config.write_text(f"listen = {node.address}\naudit = {path}\naudit_handshakes = each\n")
    node.reload()
    shared.ask(node, "--kind", "server", "--count", 5)
    wait_until(lambda: sum("id" in line for line in audit_lines(path.read_text())) == 5, "five lines")


def test_a_flood_of_refusals_is_counted_and_not_listed(shared):
    node = shared["n2"]
    shared.ask(node, "--stranger", "--count", 3000, "--window", 50)

    def listed():
        return sum(line.get("result") == "denied" for line in audit_lines(node.output()))

    def unlisted():
        return sum(int(line.get("refusals", 0)) for line in audit_lines(node.output()))

    wait_until(lambda: listed() + unlisted() == 3000, "every refusal to be accounted for")
    assert 0 < listed() < unlisted()


def test_the_audit_file_can_be_rotated(shared, tmp_path):
    node, path = shared["n3"], tmp_path / "audit.log"
    node.config.write_text(f"listen = {node.address}\naudit = {path}\n")
    node.reload()
    shared.ask(node, "--count", 3)
    wait_until(lambda: len(audit_lines(path.read_text())) == 3, "three lines")
    rotated = path.rename(tmp_path / "audit.log.1")
    node.reload()
    shared.ask(node, "--count", 2)
    wait_until(lambda: len(audit_lines(path.read_text())) == 2, "two lines")
    assert len(audit_lines(rotated.read_text())) == 3


def test_a_full_audit_disk_stalls_nothing(shared):
    node = shared["n3"]
    node.config.write_text(f"listen = {node.address}\naudit = /dev/full\n")
    node.reload()
    assert shared.ask(node, "--count", 20) == {"partial": 20}
    wait_until(lambda: node.metric("audit_dropped_lines_total") == 20, "the lost lines to be counted")


def test_an_audit_pipe_that_nobody_reads_stalls_nothing(shared, tmp_path):
    node, pipe = shared["n3"], tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(pipe, "r+b", buffering=0) as ends:
        os.set_blocking(ends.fileno(), False)
        while ends.write(bytes(4096)):
            pass
        node.config.write_text(f"listen = {node.address}\naudit = {pipe}\n")
        node.reload()
        assert shared.ask(node, "--count", 20) == {"partial": 20}
        assert node.stop() == 0
        node.start()


def test_metrics_satisfy_prometheus_and_describe_the_key(shared):
    node = shared["n1"]
    before = node.metrics()
    shared.ask(node, "--count", 7)
    after = node.metrics()
    for series in ('operations_total{operation="sign"}', "operation_duration_seconds_count"):
        assert after[series] == before[series] + 7
    expected = {"threshold": 2, "members": 3, "holders": 3, "spare_holders": 1, "refresh_period_seconds": 3600}
    assert {name: node.key_metric(name) for name in expected} == expected
    promtool = debs.unpacked("prometheus") / "usr/bin/promtool"
    run(promtool, "check", "metrics", input=node.get("/metrics")[1])
    assert node.get("/health") == (200, "ok\n")
    assert node.get("/other")[0] == 404


def test_a_node_that_keeps_its_peers_waiting_is_unhealthy_for_a_while(watched):
    node = watched["n1"]
    node.configure("timeout = 500ms")
    node.fault("hold-polling").touch()
    node.restart()
    wait_until(node.fault("stalled").exists, "the node to hang")
    assert "n1: " in watched.refused("reshare", "web", "--timeout", "2s")
    node.fault("hold-polling").unlink()
    node.wait_for_health("the node answers its peers too late to take part in refreshes")
    node.wait_for_health("ok")


def test_idle_connections_for_metrics_cannot_use_up_descriptors(shared):
    node = shared["n1"]
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(socket.create_connection(("127.0.0.1", node.metrics_port))) for _ in range(100)]
        assert node.get("/health")[0] == 200
        assert all(link.recv(1, socket.MSG_DONTWAIT) == b"" for link in links[:-64])


@pytest.mark.slow
def test_a_finished_scrape_leaves_no_event_on_its_descriptor(shared):
    node = shared["n2"]
    assert node.get("/health")[0] == 200
    time.sleep(12)  # past the HTTP timeout, when libevent would trip over such an event
    assert "Bad file descriptor" not in node.output()
