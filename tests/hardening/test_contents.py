"""The front ends and the daemon contain only the part of Graphene that the cluster speaks."""

import pytest
from support.processes import run

UNUSED_BY_THE_CLUSTER = {
    "UDP at a client": {"graphene_channel_udp", "graphene_hint_cookie"},
    "UDP at a server": {"graphene_server_receive_datagram", "graphene_guard_has_cookie"},
    "sealed datagrams": {"graphene_seal_use_datagrams", "graphene_frame_parse_datagram"},
    "delegations": {"graphene_delegation_new", "graphene_delegation_accept", "graphene_delegation_release"},
    "signed messages": {"graphene_signed_messages", "graphene_sign", "graphene_verifier_check"},
    "receipts": {"graphene_receipt_write", "graphene_receipt_verify"},
    "lower levels": {"graphene_tagged", "graphene_unprotected", "graphene_link_open_in_clear"},
    "other groups": {"graphene_p256", "graphene_modp14", "graphene_modp15"},
    "other ciphers": {"graphene_aes128_gcm", "graphene_aes192_gcm", "graphene_aes256_gcm"},
    "other signatures": {"graphene_openssl_scheme", "graphene_explain_openssl"},
    "the directory": {"graphene_directory_find", "graphene_directory_check", "graphene_directory_recheck"},
}
SPOKEN = {"graphene_x25519", "graphene_chacha20_poly1305", "graphene_encrypted"}


def symbols(prefix, pattern):
    (binary,) = prefix.glob(pattern)
    return set(run("nm", "--defined-only", "--format=just-symbols", binary).stdout.split())


@pytest.mark.parametrize("pattern", ["bin/sharesd", "**/hermes.so", "**/hermes-pkcs11.so"])
def test_the_signing_path_lacks_the_rest_of_graphene(prefix, pattern):
    found = symbols(prefix, pattern)
    assert found >= SPOKEN
    assert [part for part, names in UNUSED_BY_THE_CLUSTER.items() if names & found] == []


def test_the_graphene_tool_has_all_of_it(prefix):
    assert set().union(SPOKEN, *UNUSED_BY_THE_CLUSTER.values()) - symbols(prefix, "bin/graphene") == set()


@pytest.mark.parametrize(
    "name, entry", [("hermes.so", "OSSL_provider_init"), ("hermes-pkcs11.so", "C_GetFunctionList")]
)
def test_a_front_end_exports_one_symbol_and_takes_over_nothing(prefix, name, entry):
    (binary,) = prefix.rglob(name)
    listing = ["nm", "--dynamic", "--format=just-symbols", "--without-symbol-versions", binary]
    assert run(*listing, "--defined-only").stdout.split() == [entry]
    imported = set(run(*listing, "--undefined-only").stdout.split())
    assert "malloc" in imported
    assert not imported & {"pthread_create", "__register_atfork", "sigaction", "signal", "getenv", "exit", "fork"}
