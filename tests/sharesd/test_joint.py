"""Nodes that sign together with a P-256 key. wrong_signer.c lets a test see their pairings and make one deviate."""

import json
import os

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.key_search import found_in, pieces_of, process_memory, stored_secrets
from support.nodes import PATIENCE, WatchedSite, refusal
from support.paths import BUILD, SAMPLES
from support.processes import wait_until
from support.signing import signing

PAIRING_SIZE = 32 + 16 + 3 * 128 * 16
PIECE = 16


class JointSite(WatchedSite):
    def __init__(self, prefix, folder, nodes=3, threshold=2, options=("--refresh", "1h")):
        super().__init__(prefix, folder, nodes, threshold, options)
        self.original = SAMPLES / "keys/p256.pem"

    def assert_signs(self, key=None, original=None):
        message = os.urandom(32)
        signature = self.openssl("dgst", "-sha256", "-sign", key or self.key, input=message, text=False).stdout
        public = serialization.load_pem_private_key(self.original.read_bytes(), None).public_key()
        public.verify(signature, message, ec.ECDSA(hashes.SHA256()))

    def run_among(self, names, nonce, *options, **where):
        """Asks each of these nodes, once and at the same time. Returns what each said."""
        signers = sum(1 << (int(name[1:]) - 1) for name in names)
        words = ("--signers", signers, "--nonce", nonce, *options)
        asking = [self.ask_in_background(self[name], *words, **where) for name in names]
        return [next(iter(json.loads(process.communicate()[0])["outcomes"])) for process in asking]


class ObservedSite(JointSite):
    def program(self, name):
        return str(BUILD / "bin/wrong_signer") if name == "sharesd" else super().program(name)


@pytest.fixture(scope="module")
def shared(prefix, tmp_path_factory):
    with JointSite(prefix, tmp_path_factory.mktemp("shared")) as site:
        yield site


@pytest.fixture
def observed(prefix, tmp_path):
    with ObservedSite(prefix, tmp_path) as site:
        for node in site.nodes:  # so that nothing is left of the split's test signature
            node.kill()
            node.fault("pairings").unlink(missing_ok=True)
        for node in site.nodes:
            node.start()
        yield site


def test_each_signer_counts_and_audits_a_run(shared):
    series = 'operations_total{operation="tls"}'
    before = [node.metric(series) for node in shared.nodes]
    assert shared.run_among(["n1", "n3"], "audited", "--kind", "server") == ["partial", "partial"]
    assert [node.metric(series) - count for node, count in zip(shared.nodes, before, strict=True)] == [1, 0, 1]
    for name in ("n1", "n3"):
        shared[name].wait_for_log("event=tls key=web client=www")


def test_a_request_needs_a_grant_and_a_set_of_signers(shared):
    node = shared["n1"]
    assert "names no signers" in refusal(shared.ask(node))
    assert "not granted" in refusal(shared.ask(node, "--signers", 3, "--stranger"))
    assert shared.ask(node, "--signers", 6, "--nonce", "without n1") == {"setback 2 0": 1}
    twice = shared.ask(node, "--signers", 6, "--nonce", "twice", "--count", 2)
    assert twice == {"setback 2 0": 1, "this client has already used the nonce": 1}

    key = shared.grant("web", "server", "--allow", "tls")
    assert all('is not granted "sign"' in text for text in shared.run_among(["n1", "n2"], "denied", key=key))


def test_a_node_that_refuses_its_client_refuses_its_peer(shared):
    assert shared.run_among(["n1", "n2"], "pair up") == ["partial", "partial"]
    with shared.ask_in_background(shared["n1"], "--signers", 3, "--nonce", "refused") as waiting:
        assert "not granted" in refusal(shared.ask(shared["n2"], "--signers", 3, "--nonce", "refused", "--stranger"))
        assert "digest" in refusal(shared.ask(shared["n2"], "--signers", 3, "--nonce", "refused", "--padding", 33))
        assert json.loads(waiting.stdout.readline())["outcomes"] == {"setback 3 2": 1}


def test_asking_how_a_run_stands_is_free_and_only_for_its_client(shared):
    node, inquiry = shared["n1"], ("--signers", 0, "--nonce", "stands")
    key = shared.grant("web", "curious", "--rate", 1)
    shared["n2"].freeze()
    try:
        with shared.ask_in_background(node, "--signers", 3, "--nonce", "stands"):
            wait_until(lambda: shared.ask(node, *inquiry) == {"setback 1 2": 1}, "n1 to wait for n2")
            assert shared.ask(node, *inquiry, "--count", 50, key=key) == {"no setback": 50}
            assert "may not sign" in refusal(shared.ask(node, *inquiry, "--stranger"))
            shared["n2"].thaw()
    finally:
        shared["n2"].thaw()
    assert "client=curious" not in node.output()


def test_a_deviating_node_is_named_and_barred_and_the_others_sign(observed):
    observed["n2"].fault("deviate").touch()
    assert observed.run_among(["n1", "n2"], "first")[0] == "setback 4 2"
    observed["n1"].wait_for_log("alarm: key web: node n2 failed a check of joint signing (opening)")
    observed["n2"].fault("deviate").unlink()
    assert observed.run_among(["n1", "n2"], "second") == ["setback 4 2", "setback 3 1"]
    assert [node.metric("alarms_total") for node in observed.nodes] == [1, 0, 0]
    assert observed["n1"].metric('setbacks_total{reason="deviated"}') == 2
    wait_until(lambda: observed.key_status()["suspected"], "status to name the node")
    assert observed.key_status()["suspected"] == [{"node": "n2", "accusers": ["n1"], "confirmed": False}]
    assert "warning: node n2 is suspected of disturbing the refresh or the signatures" in observed.problems()
    for _ in range(3):
        observed.assert_signs()


def pairings_of(node):
    """Pieces from all over the pairings that it has made, with Delta and the zero seed among them."""
    made = node.fault("pairings").read_bytes()
    assert made and len(made) % PAIRING_SIZE == 0
    places = [start + at for start in range(0, len(made), PAIRING_SIZE) for at in (0, 16, 32, 48, 2080, 2096, 6176)]
    return {place: [made[place : place + PIECE]] for place in places}


def found_in_memory(node, forms):
    return found_in([chunk.replace(bytes(4096), b"") for chunk in process_memory(node.process.pid)], forms)


def found_on_disk(node, forms):
    return found_in([path.read_bytes() for path in node.state.rglob("*") if path.is_file()], forms)


@pytest.mark.root
def test_no_pairing_is_ever_on_disk_and_a_commit_wipes_it_with_its_share(observed):
    signers = [observed["n1"], observed["n2"]]
    for epoch in (1, 2):
        for run in range(3):
            assert observed.run_among(["n1", "n2"], f"{epoch} {run}") == ["partial", "partial"]
        shares = {node: pieces_of({"share": stored_secrets(node)[0]}) for node in signers}
        pairings = {node: pairings_of(node) for node in signers}
        for node in signers:
            assert found_in_memory(node, shares[node]) and found_on_disk(node, shares[node])
            assert found_in_memory(node, pairings[node]) == set(pairings[node])
            assert found_on_disk(node, pairings[node]) == set()
            node.fault("pairings").unlink()

        observed.hermes("reshare", "web")
        for node in signers:
            observed.wait_for_share(node, epoch)
            observed.ask(node, "--signers", 0)  # the thread that signs has then heard of the commit too
            old = {**shares[node], **pairings[node]}
            assert found_in_memory(node, old) == set() and found_on_disk(node, old) == set()
            wait_until(node.fault("pairings").exists, "a new pairing that no client has asked for", PATIENCE)


@pytest.mark.root
def test_a_jump_of_the_clock_wipes_the_pairings_and_signing_goes_on(observed):
    node = observed["n2"]
    assert observed.run_among(["n1", "n2"], "before") == ["partial", "partial"]
    pairings, jumps = pairings_of(node), node.metric("clock_jumps_total")
    assert found_in_memory(node, pairings)
    node.fault("jump").touch()
    observed.ask(node, "--signers", 1)
    assert node.metric("clock_jumps_total") > jumps and found_in_memory(node, pairings) == set()
    observed["n3"].stop()
    observed.assert_signs()


@pytest.mark.parametrize(("nodes", "threshold"), [(3, 2), pytest.param(5, 3, marks=pytest.mark.slow)])
def test_no_signature_fails_while_the_spare_nodes_hang_die_and_return(prefix, tmp_path, nodes, threshold):
    options = ("--refresh", "1s", "--quorum", str(threshold))
    with JointSite(prefix, tmp_path, nodes, threshold, options) as site, signing(site.key) as goes_on:
        spare = nodes - threshold
        for victims in (site.nodes[:spare], site.nodes[-spare:]):
            others = [node for node in site.nodes if node not in victims]
            for node in victims:
                node.freeze()
            goes_on()
            for node in victims:
                node.kill()
            site.wait_for_refresh(*others)
            goes_on()
            for node in victims:
                node.start()
            site.wait_for_refresh()
        assert [node.metric("alarms_total") for node in site.nodes] == [0] * nodes


def test_no_signature_fails_once_a_node_that_is_needed_has_restarted(prefix, tmp_path):
    with JointSite(prefix, tmp_path, 2, 2) as site:
        for node in site.nodes:
            node.restart()
            with signing(site.key):  # several runs at once meet the other node's old pairing
                pass
