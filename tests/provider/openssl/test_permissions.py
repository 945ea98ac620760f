"""The nodes decide what a client gets. Each key file here claims every permission, as its holder could make it."""

import pytest
from support.paths import BUILD
from support.processes import run

BLOCK = b"\0" + b"\1" * 255
HANDSHAKE = b" " * 64 + b"TLS 1.3, server CertificateVerify\0" + b"h" * 32
PSS = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]

RAW_REQUESTS = {
    "decrypt without padding": (["-decrypt", "-pkeyopt", "rsa_padding_mode:none"], BLOCK),
    "decrypt PKCS#1": (["-decrypt"], BLOCK),
    "decrypt OAEP": (["-decrypt", "-pkeyopt", "rsa_padding_mode:oaep"], BLOCK),
    "sign without a digest": (["-sign"], b"d" * 32),
}


def overreach(path, *key_files):
    path.write_text(run(BUILD / "bin/provider_overreach", *key_files).stdout)
    return path


def refusal(site, *words, data):
    result = site.openssl(*words, input=data, text=False, check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


@pytest.mark.parametrize("permission", ["sign", "tls"])
@pytest.mark.parametrize("options, data", RAW_REQUESTS.values(), ids=RAW_REQUESTS)
def test_a_signer_gets_no_raw_exponentiation(shared_site, tmp_path, permission, options, data):
    key = overreach(tmp_path / "key", shared_site.key_for(permission))
    assert "decrypt" in refusal(shared_site, "pkeyutl", "-inkey", key, *options, data=data).partition(":denied:")[2]


def test_a_signer_cannot_stretch_a_digest(shared_site, tmp_path):
    key = overreach(tmp_path / "key", shared_site.key)
    assert shared_site.host("refusals", key) == 2


def test_a_tls_client_signs_server_handshakes_and_nothing_else(shared_site, tmp_path):
    key = overreach(tmp_path / "key", shared_site.key_for("tls"))
    shared_site.openssl("dgst", "-sign", key, *PSS, "-out", tmp_path / "signature", input=HANDSHAKE, text=False)
    verify = ["dgst", "-prverify", shared_site.original, *PSS, "-signature", tmp_path / "signature"]
    run("openssl", *verify, input=HANDSHAKE, text=False)

    for data in (b"a document", HANDSHAKE.replace(b"server", b"client"), HANDSHAKE + b"!"):
        assert ":denied:" in refusal(shared_site, "dgst", "-sign", key, *PSS, data=data)
    assert ":denied:" in refusal(shared_site, "req", "-new", "-subj", "/CN=example.org", "-key", key, data=b"")


def test_a_tls_client_of_a_p256_key_signs_server_handshakes_and_nothing_else(shared_site, tmp_path):
    site = shared_site.p256
    key = overreach(tmp_path / "key", site.key_for("tls"))
    site.openssl("dgst", "-sign", key, "-out", tmp_path / "signature", input=HANDSHAKE, text=False)
    run(
        "openssl", "dgst", "-prverify", site.original, "-signature", tmp_path / "signature", input=HANDSHAKE, text=False
    )

    for data in (b"a document", HANDSHAKE.replace(b"server", b"client")):
        assert ":denied:" in refusal(site, "dgst", "-sign", key, data=data)
    assert ":denied:" in refusal(site, "pkeyutl", "-sign", "-inkey", key, data=b"d" * 32)


def test_the_error_and_the_log_give_the_whole_command_that_lifts_a_refusal(site):
    name, client = "k" * 63, "c" * 63
    site.hermes("keygen", "--name", name, "--threshold", "2")
    key = site.plain_grant(name, client)
    logged, *queued = refusal(site, "dgst", "-sign", key, data=b"").splitlines()
    command = f"grant {name} {client} --allow sign"
    assert logged.startswith("hermes: ") and f"'hermes {command}'" in logged
    assert any(":denied:" in line and f"'hermes {command}'" in line for line in queued)
    site.hermes(*command.split())
    assert site.signature(key)


def test_ungranted_unknown_and_revoked_clients_get_nothing(site, shared_site, tmp_path):
    site.hermes("keygen", "--name", "mail", "--threshold", "2")
    revoked = site.grant("web", "former")
    site.openssl("dgst", "-sign", revoked, input=b"", text=False)
    site.hermes("revoke", "web", "former")
    of_another_key = overreach(tmp_path / "ungranted", site.key, site.grant("mail", "postfix"))
    of_another_cluster = overreach(tmp_path / "unknown", site.key, shared_site.key)

    for key in (revoked, of_another_key, of_another_cluster):
        assert ":denied:" in refusal(site, "dgst", "-sign", key, data=b"")
    site.openssl("dgst", "-sign", overreach(tmp_path / "control", site.key), input=b"", text=False)
