"""Each command with a P-256 key that exists whole. test_generation.py has those that the nodes make."""

import hashlib
import re
import shutil

import pytest
from support.paths import SAMPLES
from support.processes import run

SPLIT = ("--name", "web", "--threshold", 2)
SECRET = "sécret word"
POINT_SIZE = 65
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def openssl(*words, **options):
    return run("openssl", *words, text=False, **options).stdout


def secret_file(path, contents):
    path.touch(0o600)
    path.write_bytes(contents)
    return path


@pytest.fixture
def original(tmp_path):
    path = shutil.copy(SAMPLES / "keys" / "p256.pem", tmp_path / "original.pem")
    path.chmod(0o600)
    return path


@pytest.fixture
def unlock(tmp_path):
    return ("--key-passphrase-file", secret_file(tmp_path / "passphrase", f"{SECRET}\n".encode()))


def public_key(private_key):
    return run("openssl", "pkey", "-in", private_key, "-passin", f"pass:{SECRET}", "-pubout").stdout


def sec1(key, *options):
    return openssl("ec", "-in", key, *options)


def key_forms(key, folder):
    pem, secret = key.read_bytes(), f"pass:{SECRET}"
    certificate = openssl("req", "-x509", "-key", key, "-subj", "/CN=example.test")
    pkcs12 = ("pkcs12", "-export", "-inkey", key, "-in", secret_file(folder / "cert.pem", certificate), "-passout")
    explicit = sec1(key, "-param_enc", "explicit")
    return {
        "sec1": sec1(key),
        "sec1-after-parameters": openssl("ecparam", "-name", "prime256v1") + sec1(key),
        "sec1-der": sec1(key, "-outform", "DER"),
        "sec1-encrypted": sec1(key, "-aes128", "-passout", secret),
        "compressed": sec1(key, "-conv_form", "compressed"),
        "hybrid": sec1(key, "-conv_form", "hybrid"),
        "no-point": sec1(key, "-no_public"),
        "explicit": openssl("ecparam", "-name", "prime256v1", "-param_enc", "explicit") + explicit,
        "explicit-pkcs8": openssl("pkcs8", "-topk8", "-nocrypt", input=explicit),
        "pkcs8-der": openssl("pkcs8", "-topk8", "-nocrypt", "-in", key, "-outform", "DER"),
        "pkcs8-encrypted": openssl("pkcs8", "-topk8", "-in", key, "-passout", secret),
        "pkcs8-der-encrypted": openssl("pkcs8", "-topk8", "-in", key, "-outform", "DER", "-passout", secret),
        "pkcs12": openssl(*pkcs12, secret),
        "pkcs12-legacy": openssl(*pkcs12, secret, "-legacy"),
        "pkcs12-no-passphrase": openssl(*pkcs12, "pass:"),
        "bom-and-crlf": b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"),
        "between-certificates": certificate + pem + certificate,
        "twice": pem + sec1(key, "-conv_form", "compressed"),
        "beside-other-curves": b"".join([key_on("P-384"), pem, key_on("P-521")]),
    }


def key_on(curve):
    return openssl("genpkey", "-algorithm", "EC", "-pkeyopt", f"ec_paramgen_curve:{curve}")


def test_every_form_of_a_key_is_the_same_key(cluster, original, unlock, tmp_path):
    cluster.split(original)
    for name, contents in key_forms(original, tmp_path).items():
        # Any other key would be refused for the name.
        assert "test signature" in cluster.split(secret_file(tmp_path / name, contents), "web", 2, *unlock).stderr


def test_unfit_keys_and_options_are_refused_with_the_way_on(cluster, original, tmp_path):
    der, other = sec1(original, "-outform", "DER"), openssl("ec", "-outform", "DER", input=key_on("P-256"))
    scalar = der[7:39]

    # The same equation with another base point is another group.
    explicit = sec1(original, "-param_enc", "explicit", "-outform", "DER")
    base = explicit.index(bytes.fromhex("046b17d1f2"))
    other_base = explicit[:base] + other[-POINT_SIZE:] + explicit[base + POINT_SIZE :]

    way_on = ".*'hermes keygen --type p256'.*'hermes csr'"
    cases = [
        (key_on("P-384"), (), "on P-384, and Hermes has only the curve P-256" + way_on),
        (key_on("secp256k1"), (), "on secp256k1" + way_on),
        (key_on("brainpoolP256r1"), (), "on brainpoolP256r1" + way_on),
        (other_base, (), "on a curve without a name" + way_on),
        (der[:-POINT_SIZE] + other[-POINT_SIZE:], (), "private half does not fit its public half"),
        (der.replace(scalar, bytes(32)), (), "damaged"),
        (der.replace(scalar, ORDER.to_bytes(32, "big")), (), "damaged"),
        (original.read_bytes() + key_on("P-256"), (), "several keys"),
        (original.read_bytes() + (SAMPLES / "keys" / "rsa-2048.pem").read_bytes(), (), "several keys"),
        (der, ("--allow-small-exponent",), "--allow-small-exponent is only for RSA keys"),
    ]
    for contents, options, expected in cases:
        path = secret_file(tmp_path / "unfit", contents)
        assert re.search(expected, cluster.refused("split", path, *SPLIT, *options))
    assert "only for RSA keys" in cluster.refused("split", original, "--name", "web", "--additive")

    keygen = ("keygen", "--name", "web", "--type")
    assert "--additive is only for RSA keys" in cluster.refused(*keygen, "p256", "--additive", code=2)
    assert "--bits is only for RSA keys" in cluster.refused(*keygen, "p256", "--threshold", 2, "--bits", 2048, code=2)
    assert "--type takes rsa, or p256" in cluster.refused(*keygen, "p384", "--threshold", 2, code=2)
    assert cluster.status()["keys"] == []


def test_the_commands_show_and_use_the_key(cluster, original, key_file, tmp_path):
    cluster.hermes("keygen", "--name", "mail", "--threshold", 2)
    found = {key["name"]: (key["type"], key["bits"], key["mode"]) for key in cluster.status()["keys"]}
    assert found == {"web": ("p256", 256, "threshold"), "mail": ("rsa", 2048, "threshold")}
    assert "Key web: P-256, threshold, 2 of 3" in cluster.hermes("status", "web").stdout

    assert cluster.hermes("pubkey", key_file).stdout == public_key(original)
    digest = hashlib.sha256(openssl("pkey", "-in", original, "-pubout", "-outform", "DER")).hexdigest()
    assert cluster.hermes("pubkey", key_file, "--tlsa").stdout == f"3 1 1 {digest}\n"

    assert cluster.requested_key("--name", "web") == cluster.requested_key(key_file) == public_key(original)
    request = cluster.hermes("csr", key_file, "--domain", "example.org").stdout
    assert re.search(r":ecdsa-with-SHA256\n.*BIT STRING", run("openssl", "asn1parse", input=request).stdout)

    certificate = secret_file(tmp_path / "web.crt", openssl("req", "-x509", "-key", original, "-subj", "/CN=web"))
    report = cluster.hermes("doctor", key_file, "--certificate", certificate, env=cluster.openssl_environment("60s"))
    assert "matches the key" in report.stdout and "signed a TLS handshake" in report.stdout

    refusal = cluster.refused("grant", "mail,web", "other", "--out-dir", tmp_path / "keys", "--allow", "tls,decrypt")
    assert "key web is a P-256 key, which only signs" in refusal and not (tmp_path / "keys").exists()

    cluster.hermes("delete", "web", "--yes", "--force")
    assert [key["name"] for key in cluster.status()["keys"]] == ["mail"]
    cluster.refused("csr", key_file, "--domain", "example.org")


def test_a_backup_is_dealt_here_and_restores_the_key_after_a_disaster(cluster, unlock, tmp_path):
    backup = tmp_path / "web.pem"
    keygen = ("keygen", *SPLIT, "--backup", backup, *unlock)
    assert "this machine made it, and not the nodes" in cluster.hermes(*keygen, "--type", "p256").stderr
    assert backup.read_text().startswith("-----BEGIN ENCRYPTED PRIVATE KEY-----")
    assert "not of --type rsa" in cluster.refused(*keygen)
    key_file = cluster.grant()

    for node in cluster.nodes[1:]:
        node.stop()
        shutil.rmtree(node.state / "keys")
        (node.state / "keys").mkdir(0o700)
        node.start()
    cluster.refused("csr", key_file, "--domain", "example.org")
    cluster.hermes("split", backup, "--name", "web", "--replace", *unlock)
    assert cluster.requested_key(key_file) == public_key(backup)


def test_a_new_folder_recovers_the_key(cluster, original, key_file, tmp_path):
    node, home = cluster["n2"], tmp_path / "new"
    root = ("--root-key", cluster.home / "root.key")
    cluster.hermes(
        "recover", node.name, node.address, node.token, *root, "--name", "anew", "--no-passphrase", home=home
    )
    cluster.hermes("reshare", "web", "--threshold", 3, home=home)
    assert cluster.requested_key(key_file) == public_key(original)
