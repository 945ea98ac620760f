"""The openssl command takes a key file wherever it takes a private key. Plain OpenSSL checks each result."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support import tls
from support.paths import VECTORS
from support.processes import Daemon, free_port, run
from support.site import KEYS

TEXT = "Ein Brief\n"
PADDINGS = {"pkcs1": [], "pss": ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]}
each_padding = pytest.mark.parametrize("padding", PADDINGS.values(), ids=PADDINGS)


@pytest.fixture
def web(shared_site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text(TEXT)
    return shared_site


def plain(*words, **options):
    return run("openssl", *words, **options)


def request_for_another_key():
    plain("req", "-new", "-key", KEYS / "rsa-3072.pem", "-subj", "/CN=leaf", "-out", "leaf.csr")


def make_authority(web, *options):
    extension = "basicConstraints=critical,CA:true"
    web.openssl("req", "-x509", "-key", web.key, "-subj", "/CN=CA", "-addext", extension, "-out", "ca.crt", *options)


def test_pkey_prints_the_public_key(web):
    expected = plain("pkey", "-in", web.original, "-pubout").stdout
    assert web.openssl("pkey", "-in", web.key, "-pubout").stdout == expected


def test_req_gives_the_same_request_as_the_original(web):
    words = ["req", "-new", "-subj", "/CN=example.org", "-key"]
    assert web.openssl(*words, web.key).stdout == plain(*words, web.original).stdout


@each_padding
def test_req_and_x509_issue_certificates(web, tmp_path, padding):
    make_authority(web, *padding)
    request_for_another_key()
    (tmp_path / "leaf.cnf").write_text("basicConstraints = CA:false\n")
    authority = ["-CA", "ca.crt", "-CAkey", web.key, "-extfile", "leaf.cnf"]
    web.openssl("x509", "-req", "-in", "leaf.csr", *authority, "-out", "leaf.crt", *padding)
    plain("verify", "-check_ss_sig", "-CAfile", "ca.crt", "leaf.crt")
    assert ("rsassaPss" in plain("x509", "-in", "leaf.crt", "-text").stdout) == bool(padding)


def test_ca_issues_a_certificate_and_a_revocation_list(web, tmp_path):
    (tmp_path / "index").touch()
    (tmp_path / "ca.cnf").write_text(
        "[ca]\ndefault_ca = ours\n[policy]\ncommonName = supplied\n[ours]\ndatabase = index\nnew_certs_dir = .\n"
        "rand_serial = yes\ndefault_md = default\ndefault_days = 1\ndefault_crl_days = 1\npolicy = policy\n"
    )
    make_authority(web)
    request_for_another_key()
    authority = ["ca", "-batch", "-config", "ca.cnf", "-cert", "ca.crt", "-keyfile", web.key]
    web.openssl(*authority, "-in", "leaf.csr", "-out", "leaf.crt")
    web.openssl(*authority, "-gencrl", "-out", "ca.crl")
    plain("verify", "-crl_check", "-CRLfile", "ca.crl", "-CAfile", "ca.crt", "leaf.crt")


@each_padding
def test_dgst_signs_and_verifies(web, padding):
    web.openssl("dgst", "-sha384", "-sign", web.key, *padding, "-out", "signature", "text")
    plain("dgst", "-sha384", "-prverify", web.original, *padding, "-signature", "signature", "text")
    verify = ["dgst", "-sha384", "-prverify", web.key, *padding, "-signature", "signature"]
    web.openssl(*verify, "text")
    assert web.openssl(*verify, input="another text", check=False).returncode == 1


def test_pkeyutl_signs_verifies_and_recovers(web):
    digest, options = "d" * 32, ["-pkeyopt", "digest:sha256"]
    web.openssl("pkeyutl", "-sign", "-inkey", web.key, *options, "-out", "signature", input=digest)
    plain("pkeyutl", "-verify", "-inkey", web.original, *options, "-sigfile", "signature", input=digest)
    web.openssl("pkeyutl", "-verify", "-inkey", web.key, *options, "-sigfile", "signature", input=digest)
    assert web.openssl("pkeyutl", "-verifyrecover", "-inkey", web.key, *options, "-in", "signature").stdout == digest


@pytest.mark.parametrize("mode", ["pkcs1", "oaep"])
def test_pkeyutl_encrypts_and_decrypts(web, mode):
    options = ["-pkeyopt", f"rsa_padding_mode:{mode}"]
    web.openssl("pkeyutl", "-encrypt", "-inkey", web.key, *options, "-in", "text", "-out", "secret")
    for key in (web.original, web.key_for("decrypt")):
        assert web.openssl("pkeyutl", "-decrypt", "-inkey", key, *options, "-in", "secret").stdout == TEXT


def test_bad_padding_gives_every_client_the_same_stand_in(web, tmp_path):
    def decrypt(key, ciphertext):
        return web.openssl("pkeyutl", "-decrypt", "-inkey", key, input=ciphertext, text=False).stdout

    first = decrypt(web.key_for("decrypt"), b"\1" * 256)
    assert first == decrypt(web.key_for("sign,decrypt"), b"\1" * 256)
    assert first != decrypt(web.key_for("decrypt"), b"\2" * 256)


@pytest.mark.parametrize("mode", ["pkcs1", "pss"])
def test_cms_signs(web, mode):
    signer = ["-signer", web.certificate, "-inkey", web.key, "-keyopt", f"rsa_padding_mode:{mode}"]
    signed = web.openssl("cms", "-sign", "-in", "text", *signer).stdout
    assert plain("cms", "-verify", "-CAfile", web.certificate, input=signed).stdout == TEXT


@pytest.mark.parametrize("mode", ["pkcs1", "oaep"])
def test_cms_decrypts(web, mode):
    recipient = ["-recip", web.certificate]
    sealed = plain("cms", "-encrypt", "-aes256", "-in", "text", *recipient, "-keyopt", f"rsa_padding_mode:{mode}")
    opened = web.openssl("cms", "-decrypt", *recipient, "-inkey", web.key_for("decrypt"), input=sealed.stdout)
    assert opened.stdout == TEXT


@pytest.mark.parametrize(
    "options",
    [["-tls1_3"], ["-tls1_2", "-sigalgs", "RSA+SHA256"], ["-tls1_2", "-cipher", "kRSA"]],
    ids=["1.3", "1.2", "key transport"],
)
def test_s_server_and_s_client_both_use_split_keys(web, tmp_path, options):
    port, identity = free_port(), ["-cert", web.certificate, "-key", web.key_for("sign,decrypt")]
    checks = ["-CAfile", web.certificate, "-verify_return_error"]
    server = ["env", f"OPENSSL_CONF={web.openssl_conf}", "openssl", "s_server", "-www", "-Verify", "1", *checks]
    with Daemon([*server, "-accept", f"127.0.0.1:{port}", *identity], tmp_path / "log", port):
        client = ["s_client", "-connect", f"127.0.0.1:{port}", "-quiet", *checks, *identity, *options]
        assert "Client certificate" in web.openssl(*client, input=tls.REQUEST).stdout


@pytest.mark.skipif(not VECTORS.exists(), reason="the published vectors are not beside the checkout")
def test_the_oaep_examples_of_pkcs1(web, tmp_path):
    vectors = json.loads((VECTORS / "rsa-oaep-2048.json").read_text())
    n, e, d, p, q = (int(vectors[name], 16) for name in "nedpq")
    key = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(e, n))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (tmp_path / "published.pem").write_bytes(key.private_key().private_bytes(*form))
    web.split(tmp_path / "published.pem", "published")
    decrypt = ["pkeyutl", "-decrypt", "-inkey", web.grant("published", "reader", "--allow", "decrypt")]
    assert vectors["cases"]
    for case in vectors["cases"]:
        ciphertext = bytes.fromhex(case["ciphertext"])
        result = web.openssl(*decrypt, "-pkeyopt", "rsa_padding_mode:oaep", input=ciphertext, text=False)
        assert result.stdout.hex() == case["message"]
