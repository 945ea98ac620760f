"""serve, send and verify."""

import os
import signal

import pytest
from support.paths import SAMPLES
from support.processes import wait_until


@pytest.mark.parametrize("options", ["", "--udp", "--policy auth", "--policy protect,chacha20-poly1305 --udp"])
def test_a_request_comes_back(graphene, options):
    server = graphene.serve(f"--echo {options}")
    payload = os.urandom(1000 if "udp" in options else 2_000_000)
    assert graphene(f"{graphene.send(server)} {options}", input=payload, text=False).stdout == payload
    assert server.stop() == 0


def test_clear_needs_no_identity_and_warns(graphene):
    server = graphene.start("serve", "--echo --policy clear")
    assert graphene(f"send {server.address} --policy clear", input="hi").stdout == "hi"
    server.wait_for_log("anybody may connect")
    graphene.fails(graphene.send(server), "another policy")


def test_a_command_answers_and_knows_the_client(graphene):
    server = graphene.serve("--", "sh", "-c", 'read -r word; test "$word" != fail && echo "$word, $GRAPHENE_PEER"')
    assert graphene(graphene.send(server), input="$(hello)\n").stdout == "$(hello), alice\n"
    graphene.fails(graphene.send(server), "the server refused", input="fail\n")
    server.wait_for_log("sh exited with 1")


def test_pins_are_read_again_on_sighup(graphene):
    graphene.identity("bob")
    graphene.identity("eve")
    server = graphene.serve("--echo --allow bob")
    graphene.fails(graphene.send(server, "bob"), "does not admit")
    records = [(graphene.folder / f"{name}.record").read_text().strip() for name in ("bob", "eve")]
    (graphene.folder / "alice.record").write_text("\ufeff# staff\r\n" + "\r\n\r\n".join(records))
    rows = [line.split("\t")[1:] for line in graphene("show alice.record").stdout.splitlines()]
    assert rows == [["valid", "0x00000000", "bob"], ["valid", "0x00000000", "eve"]]
    server.signal(signal.SIGHUP)
    wait_until(lambda: graphene(graphene.send(server, "bob"), check=False).returncode == 0, "bob's admission")
    graphene.fails(graphene.send(server, "eve"), "does not admit")

    (graphene.folder / "alice.record").write_text(records[0][:-9])
    server.signal_and_wait(signal.SIGHUP, "damaged")
    graphene(graphene.send(server, "bob"))


def test_mistakes_are_explained(graphene):
    server = graphene.serve("--echo")
    graphene.identity("nist", "--policy p256")
    send = graphene.send(server)
    graphene.fails("identity alice.identity --name again", "exists")
    graphene.fails(send.replace("shop.record", "alice.record"), "identity that was expected")
    graphene.fails(send.replace("shop.record", "shop.identity"), "not a Graphene record")
    graphene.fails(graphene.send(server, "nist"), "not in the group")
    graphene.fails(send, "over the limit", input="x" * 3_000_000)
    graphene.fails(f"{send} --udp", "for a datagram", input="x" * 2000)
    graphene.fails(f"{send} --policy auth --udp", "UDP needs")
    graphene.fails(f"{send} --policy des", "not part of a policy", code=2)
    graphene.fails(f"{send} --receipt r", "a policy that signs", code=2)
    graphene.fails("serve --echo --listen 127.0.0.1:0 --identity shop.identity", "who may connect", code=2)
    graphene.fails(f"serve --echo --policy clear --listen {server.address}", "in use")
    server.signal(signal.SIGSTOP)
    graphene.fails(f"{send} --timeout 200ms", "did not answer in time")
    server.stop()
    graphene.fails(send, f"cannot connect to {server.address}: Connection refused")


def test_a_receipt_proves_the_response(graphene):
    server = graphene.serve("--policy ed25519 -- tr a-z A-Z")
    (graphene.folder / "order").write_text("two apples")
    reply = graphene(f"{graphene.send(server)} --policy ed25519 --receipt receipt", input="two apples").stdout
    (graphene.folder / "reply").write_text(reply)
    server.stop()
    assert "signer: shop" in graphene("verify receipt --trust shop.record --payload reply --request order").stdout
    graphene.fails("verify receipt --trust shop.record --payload order", "not the payload")
    graphene.fails("verify receipt --trust shop.record --request reply", "not the request")
    graphene.fails("verify receipt --trust alice.record", "not pinned")


@pytest.mark.parametrize("name", ["alice", "shop", "p256-ecdsa", "modp14-rsa-pss", "modp15-ed25519"])
def test_stored_identities_open(graphene, name):
    samples = SAMPLES / "graphene"
    assert graphene("record", samples / f"{name}.identity").stdout == (samples / f"{name}.record").read_text()


def test_the_stored_receipt_verifies(graphene):
    samples = SAMPLES / "graphene"
    assert "signer: shop" in graphene("verify", samples / "shop.receipt", "--trust", samples / "shop.record").stdout
