import base64
import itertools
import os
import re

import pytest
from support.cluster import Cluster
from support.paths import SAMPLES
from support.processes import run

SPLIT = ("--name", "web", "--threshold", 2)


def openssl(*words):
    return run("openssl", *words, text=False).stdout


def secret_file(path, contents):
    path.touch(0o600)
    path.write_bytes(contents)
    return path


def certificate_of(key):
    return openssl("req", "-x509", "-key", key, "-subj", "/CN=example.test")


def key_forms(key, folder):
    pem, certificate = key.read_bytes(), certificate_of(key)
    pkcs12 = ("pkcs12", "-export", "-inkey", key, "-in", secret_file(folder / "cert.pem", certificate), "-passout")
    secret = "pass:sécret word"
    ec_key = openssl("genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384")
    return {
        "pkcs1": openssl("rsa", "-in", key, "-traditional"),
        "pkcs1-der": openssl("rsa", "-in", key, "-traditional", "-outform", "DER"),
        "pkcs1-encrypted": openssl("rsa", "-in", key, "-traditional", "-aes128", "-passout", secret),
        "pkcs8-der": openssl("pkcs8", "-topk8", "-nocrypt", "-in", key, "-outform", "DER"),
        "pkcs8-encrypted": openssl("pkcs8", "-topk8", "-in", key, "-passout", secret),
        "pkcs8-der-encrypted": openssl("pkcs8", "-topk8", "-in", key, "-outform", "DER", "-passout", secret),
        "pkcs12": openssl(*pkcs12, secret),
        "pkcs12-legacy": openssl(*pkcs12, secret, "-legacy"),
        "pkcs12-no-passphrase": openssl(*pkcs12, "pass:"),
        "crlf": pem.replace(b"\n", b"\r\n"),
        "cr": (certificate + pem).replace(b"\n", b"\r"),
        "bom": b"\xef\xbb\xbf" + pem,
        "no-last-newline": pem.rstrip(),
        "text-around": b"Bag Attributes\n    friendlyName: web\n" + pem + b"\nkept by Ann\n",
        "between-certificates": certificate + pem + certificate,
        "after-ec-key": ec_key + pem,
    }


def test_every_form_of_a_key_is_the_same_key(cluster, original, tmp_path):
    passphrase = secret_file(tmp_path / "passphrase", "\ufeffsécret word\r\n".encode())
    cluster.split(original)
    for name, contents in key_forms(original, tmp_path).items():
        path = secret_file(tmp_path / name, contents)
        # Any other key would be refused for the name.
        assert "test signature" in cluster.split(path, "web", 2, "--key-passphrase-file", passphrase).stderr
        assert path.read_bytes() == contents


@pytest.mark.parametrize(("sample", "threshold"), [("3072-3primes", 2), ("2049", 3), ("2048-e3", None)])
def test_unusual_keys_sign_as_the_original(cluster, sample, threshold):
    key = SAMPLES / "keys" / f"rsa-{sample}.pem"
    cluster.split(key, "web", threshold)
    assert cluster.signature(cluster.grant()) == cluster.signature(key) is not None
    assert cluster.key_status()["bits"] == int(sample[:4])


def test_a_small_exponent_needs_consent_in_threshold_mode(cluster):
    key = SAMPLES / "keys" / "rsa-2048-e3.pem"
    assert "--allow-small-exponent" in cluster.refused("split", key, *SPLIT)
    assert cluster.status()["keys"] == []
    cluster.split(key, "web", 2, "--allow-small-exponent")
    assert cluster.signature(cluster.grant()) == cluster.signature(key) is not None


def test_unfit_files_are_refused_with_the_cause_and_the_way_on(cluster, original, key_file, tmp_path):
    pem = original.read_bytes()
    encrypted = openssl("pkcs8", "-topk8", "-in", original, "-passout", "pass:right")
    wrong = ("--key-passphrase-file", secret_file(tmp_path / "wrong", b"wrong\n"))
    cases = [
        (openssl("genpkey", "-algorithm", "ed25519"), (), "an ED25519 key.*hermes keygen"),
        (openssl("genrsa", 1024), (), "1024 bits.*2048 to 8192.*hermes keygen"),
        (certificate_of(original), (), "a certificate but no private key.*privkey.pem"),
        (openssl("pkey", "-in", original, "-pubout"), (), "only a public key"),
        (encrypted, wrong, "passphrase is wrong"),
        (encrypted, (), "no terminal.*--key-passphrase-file"),
        (pem + (SAMPLES / "keys" / "rsa-3072.pem").read_bytes(), (), "several keys"),
        (key_file.read_bytes(), (), "'hermes grant' wrote.*original key"),
        (pem[: len(pem) // 2], (), "no private key that OpenSSL can read"),
        (b"", (), "is empty"),
    ]
    for contents, options, expected in cases:
        path = secret_file(tmp_path / "unfit", contents)
        assert re.search(expected, cluster.refused("split", path, "--name", "other", "--threshold", 2, *options))
    assert "missing.pem" in cluster.refused("split", tmp_path / "missing.pem", *SPLIT)
    assert [key["name"] for key in cluster.status()["keys"]] == ["web"]


def test_a_key_with_a_damaged_prime_is_refused(cluster, original, tmp_path):
    der = bytearray(openssl("rsa", "-in", original, "-traditional", "-outform", "DER"))
    der[der.index(secret_numbers(original)["prime1"]) + 40] ^= 4
    assert "cannot split this key" in cluster.refused("split", secret_file(tmp_path / "damaged", der), *SPLIT)
    assert cluster.status()["keys"] == []


def test_impossible_shapes_are_refused(cluster, original):
    split = ("split", original, "--name", "web")
    assert "only 3 nodes; add nodes" in cluster.refused(*split, "--threshold", 4)
    assert "whole key" in cluster.refused(*split, "--threshold", 1, code=2)
    assert "--threshold K or --additive" in cluster.refused(*split, code=2)
    assert "not both" in cluster.refused(*split, "--threshold", 2, "--additive", code=2)
    assert "--quorum must be from" in cluster.refused(*split, "--threshold", 3, "--quorum", 2)
    assert "--refresh takes from" in cluster.refused(*split, "--threshold", 2, "--refresh", "0.5s", code=2)
    assert "no node named n9" in cluster.refused(*split, "--threshold", 2, "--nodes", "n1,n9")
    assert "n1 twice" in cluster.refused(*split, "--threshold", 2, "--nodes", "n1,n1")
    assert "at least 2 nodes" in cluster.refused(*split, "--additive", "--nodes", "n1")
    assert "name" in cluster.refused("split", original, "--name", "../web", "--threshold", 2)
    assert cluster.status()["keys"] == []


def test_options_shape_the_key(cluster, original):
    cluster.add_node()
    cluster.split(original, "web", 2, "--nodes", "n4, n1,n2", "--quorum", 2, "--refresh", "5m", "--max-nodes", 32)
    key = cluster.key_status()
    assert (sorted(key["holders"]), key["quorum"], key["refresh_seconds"]) == (["n1", "n2", "n4"], 2, 300)


def test_a_name_belongs_to_one_key_and_a_key_has_one_name(cluster, original, key_file, signs):
    other = SAMPLES / "keys" / "rsa-3072.pem"
    assert "another key already has the name web; choose" in cluster.refused("split", other, *SPLIT)
    assert "another key already has the name web" in cluster.refused("split", other, *SPLIT, "--replace")
    assert "another key already has the name web" in cluster.refused("keygen", *SPLIT)
    assert "under the name web" in cluster.refused("split", original, "--name", "mail", "--threshold", 2)
    assert "hermes reshare" in cluster.refused("split", original, "--name", "web", "--threshold", 3)
    assert signs(key_file)


def test_a_split_with_a_node_down_names_it_and_can_be_run_again(cluster, original, signs):
    cluster["n2"].stop()
    assert re.search("n2: .*start the others", cluster.refused("split", original, *SPLIT))
    cluster["n2"].start()
    assert "Destroy it and its backups" in cluster.split(original).stderr
    assert signs(cluster.grant())


@pytest.mark.parametrize("stride", [4, pytest.param(1, marks=pytest.mark.slow)])
def test_a_split_that_is_killed_at_any_step_can_be_run_again(cluster, original, stride):
    step = 1
    while cluster.killed_at(step, "split", original, *SPLIT):
        cluster.split(original)
        assert len(cluster.key_status()["holders"]) == 3
        cluster.hermes("delete", "web", "--yes")
        step += stride
    assert step > 5


def test_a_killed_keygen_does_not_keep_its_name(cluster):
    # Steps vary a little from run to run, so one may pass over the moment between the roster and the shares.
    for step in itertools.cycle(range(1, 40)):
        cluster.killed_at(step, "keygen", *SPLIT)
        abandoned = next(iter(cluster.status()["keys"]), None)
        if abandoned and abandoned["epoch"] is None:
            break
        if abandoned:
            cluster.hermes("delete", "web", "--yes")
    cluster.hermes("keygen", *SPLIT)
    (key,) = cluster.status()["keys"]
    assert key["id"] != abandoned["id"]
    assert cluster.signature(cluster.grant())


def secret_numbers(key):
    text = openssl("rsa", "-in", key, "-text", "-noout").decode()
    fields = re.findall(r"^(privateExponent|prime\d|exponent\d|coefficient):\n((?: +.*\n)+)", text, re.MULTILINE)
    assert len(fields) == 6
    return {name: bytes.fromhex(re.sub(r"[\s:]", "", digits)) for name, digits in fields}


def spellings(number):
    """Pieces of a number in either byte order, in hex, and in base64 at each alignment."""
    for start in range(0, len(number) - 18, 18):
        piece = number[start : start + 18]
        yield from (piece, piece[::-1], piece.hex().encode(), piece.hex().upper().encode())
        for shift in range(3):
            yield base64.b64encode(piece[shift : shift + 12])
            yield base64.urlsafe_b64encode(piece[shift : shift + 12])


def test_no_file_that_the_product_wrote_holds_the_private_key(prefix, original, tmp_path):
    pieces = [piece for number in secret_numbers(original).values() for piece in spellings(number)]

    def holds_key(path):
        contents = path.read_bytes()
        return any(piece in contents for piece in pieces)

    assert holds_key(original)
    assert holds_key(secret_file(tmp_path / "der", openssl("pkey", "-in", original, "-outform", "DER")))
    with Cluster(prefix, tmp_path / "cluster") as cluster:
        for variable in ("HOME", "TMPDIR"):
            (cluster.folder / variable).mkdir()
        environment = {**os.environ, **{name: str(cluster.folder / name) for name in ("HOME", "TMPDIR")}}
        for options in (SPLIT, ("--name", "web", "--additive", "--replace")):
            result = cluster.hermes("split", original, *options, env=environment, cwd=cluster.folder)
            (cluster.folder / "output").write_text(result.stdout + result.stderr)
            assert cluster.signature(cluster.grant("web", "www", "--allow", "sign,decrypt"))
            written = [path for path in cluster.folder.rglob("*") if path.is_file()]
            assert len(written) > 15
            assert not [path for path in written if holds_key(path)]
