"""hermes pubkey, csr and update, which run on the web server without the administrator's folder."""

import contextlib
import hashlib
import ipaddress
import os
import socket
import stat
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key
from support.cluster import PATIENT, Cluster
from support.paths import SAMPLES
from support.processes import run

ORIGINAL = SAMPLES / "keys" / "rsa-2048.pem"
SAMPLE = SAMPLES / "key-file-1.pem"
PUBLIC = load_pem_private_key(ORIGINAL.read_bytes(), None).public_key()


@pytest.fixture(scope="module")
def hermes(prefix):
    environment = {**os.environ, "HERMES_HOME": "/nonexistent"}
    return lambda *words, **options: run(prefix / "bin" / "hermes", *words, env=environment, **options)


@pytest.fixture(scope="module")
def steady(prefix, tmp_path_factory):
    with Cluster(prefix, tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.split(ORIGINAL)
        cluster.key = cluster.grant("web", "www", "--deadline", PATIENT)
        yield cluster


@pytest.fixture
def cluster(prefix, tmp_path):
    with Cluster(prefix, tmp_path) as made:
        made.split(ORIGINAL)
        yield made


def verified_names(pem):
    request = x509.load_pem_x509_csr(pem.encode())
    assert request.is_signature_valid
    assert request.public_key().public_numbers() == PUBLIC.public_numbers()
    return [name.value for name in request.extensions.get_extension_for_class(x509.SubjectAlternativeName).value]


def test_pubkey_prints_the_original_public_key_and_its_tlsa_record(hermes):
    pem, der = (PUBLIC.public_bytes(form, PublicFormat.SubjectPublicKeyInfo) for form in (Encoding.PEM, Encoding.DER))
    assert hermes("pubkey", SAMPLE).stdout == pem.decode()
    assert hermes("pubkey", SAMPLE, "--tlsa").stdout == f"3 1 1 {hashlib.sha256(der).hexdigest()}\n"


@pytest.mark.parametrize(("mode", "warns"), [(0o640, False), (0o644, True)])
def test_a_key_file_that_anybody_can_read_gets_a_warning(hermes, tmp_path, mode, warns):
    copy = tmp_path / "www.key"
    copy.write_bytes(SAMPLE.read_bytes())
    copy.chmod(mode)
    assert ("www.key" in hermes("pubkey", copy).stderr) == warns


@pytest.mark.parametrize("command", [["pubkey"], ["update"], ["csr", "--domain", "example.org"]])
def test_a_damaged_file_is_refused_with_the_reason_and_left_alone(hermes, tmp_path, command):
    lines = SAMPLE.read_text().splitlines(keepends=True)
    lines[5] = lines[5].swapcase()
    damaged = tmp_path / "www.key"
    damaged.write_text("".join(lines))
    result = hermes(command[0], damaged, *command[1:], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "www.key: the key file is damaged: its checksum is wrong" in result.stderr
    assert damaged.read_text() == "".join(lines)


@pytest.mark.parametrize(
    "words", [["pubkey"], ["update"], ["csr", SAMPLE], ["csr", SAMPLE, "--domain", "a.org/CN=b"], ["csr", "-d", "a"]]
)
def test_wrong_usage(hermes, words):
    assert hermes(*words, check=False).returncode == 2


def test_csr_takes_names_as_people_list_them(hermes, steady):
    pem = hermes("csr", steady.key, "--domain", "Example.org., *.example.org", "example.org", "-d", "192.0.2.1").stdout
    assert verified_names(pem) == ["example.org", "*.example.org", ipaddress.ip_address("192.0.2.1")]
    assert "subject=CN = example.org" in run("openssl", "req", "-verify", "-noout", "-subject", input=pem).stdout


def test_csr_takes_a_name_too_long_for_a_subject(hermes, steady):
    name = f"{'a' * 63}.example.org"
    assert verified_names(hermes("csr", steady.key, "--domain", name).stdout) == [name]


def test_csr_replaces_only_a_request(hermes, steady, tmp_path):
    for name in ("old.example", "new.example"):
        hermes("csr", steady.key, "--domain", name, "--out", tmp_path / "web.csr")
    assert verified_names((tmp_path / "web.csr").read_text()) == ["new.example"]

    before = steady.key.read_bytes()
    result = hermes("csr", steady.key, "--domain", "example.org", "--out", steady.key, check=False)
    assert result.returncode == 1 and "is no certificate request" in result.stderr
    assert steady.key.read_bytes() == before


def test_csr_tells_a_tls_client_what_to_do(hermes, steady):
    result = hermes("csr", steady.plain_grant("web", "edge"), "--domain", "example.org", check=False)
    assert result.returncode == 1 and "renew from that stored request" in result.stderr
    assert "'hermes grant web edge --allow sign'" in result.stderr and "'hermes csr --name web " in result.stderr


def test_an_admin_makes_a_request_with_no_grant_and_no_ballot(prefix, hermes, tmp_path):
    def stored():
        return {path: path.read_bytes() for node in cluster.nodes for path in node.state.rglob("*") if path.is_file()}

    with Cluster(prefix, tmp_path / "cluster", passphrase="correct horse") as cluster:
        cluster.split(ORIGINAL, "web", 2, "--refresh", "1h", *cluster.unlock)
        csr = ("csr", "--name", "web", "--home", cluster.home, "--timeout", PATIENT, "--domain", "a.org", "b.org")
        assert "--passphrase-file" in cluster.refused(*csr)

        cluster["n3"].stop()
        before = stored()
        hermes(*csr, *cluster.unlock, "--out", tmp_path / "web.csr")
        assert verified_names((tmp_path / "web.csr").read_text()) == ["a.org", "b.org"]
        assert stored() == before
        assert cluster.key_status()["clients"] == []

        cluster["n2"].stop()
        assert "key web needs 2 of 3 nodes" in cluster.refused(*csr, *cluster.unlock)


def test_csr_by_name_says_what_is_missing(cluster, tmp_path):
    key = cluster.grant()
    csr = ("csr", "--domain", "example.org", "--name")
    assert "key named wbe" in cluster.refused(*csr, "wbe")
    assert "no admin folder" in cluster.refused(*csr, "web", home=tmp_path)
    cluster.hermes("admin", "add", "nagios", "--monitor", tmp_path / "monitor")
    assert "can only run 'hermes status'" in cluster.refused(*csr, "web", home=tmp_path / "monitor")
    assert "not both" in cluster.refused(*csr, "web", key.name, cwd=key.parent, code=2)
    assert "--domain" in cluster.refused("csr", "--name", "web", "example.org", code=2)


def test_update_leaves_a_current_file_alone_and_goes_on_past_a_bad_one(hermes, steady, tmp_path):
    before = steady.key.stat()
    result = hermes("update", tmp_path / "missing.key", steady.key, check=False)
    assert (result.returncode, result.stdout) == (1, f"{steady.key}: up to date\n")
    assert "missing.key" in result.stderr
    assert steady.key.stat().st_ino == before.st_ino


def test_an_updated_file_outlives_its_first_nodes_and_keeps_what_else_it_held(hermes, cluster, tmp_path):
    stale = cluster.grant("web", "www", "--deadline", PATIENT)
    bundle, link = tmp_path / "bundle.pem", tmp_path / "link.pem"
    head, tail = b"\xef\xbb\xbf# web\r\n", b"-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n"
    bundle.write_bytes(head + stale.read_bytes().replace(b"\n", b"\r\n") + tail)
    bundle.chmod(0o640)
    link.symlink_to(bundle)

    cluster.add_node()
    cluster.add_node()
    cluster.hermes("reshare", "web", "--nodes", "n3,n4,n5")
    assert hermes("update", link).stdout == f"{link}: updated\n"
    contents = bundle.read_bytes()
    assert contents.startswith(head) and contents.endswith(tail) and contents.count(b"\n") == contents.count(b"\r\n")
    assert link.is_symlink() and stat.S_IMODE(bundle.stat().st_mode) == 0o640

    for node in cluster.nodes[:3]:
        node.stop()
    assert verified_names(hermes("csr", bundle, "--domain", "example.org").stdout) == ["example.org"]
    failed = hermes("csr", stale, "--domain", "example.org", check=False)
    assert "key web needs 2 of 3 nodes: n1" in failed.stderr and "refused" in failed.stderr
    assert "no node of key web gave its member list" in hermes("update", stale, check=False).stderr


def test_update_reports_a_deleted_key_and_keeps_the_file(hermes, cluster):
    key = cluster.grant()
    before = key.read_bytes()
    cluster.hermes("delete", "web", "--yes", "--force")
    result = hermes("update", key, check=False)
    assert result.returncode == 1 and "has been deleted" in result.stderr
    assert key.read_bytes() == before


def test_update_asks_for_all_files_before_it_waits_for_a_silent_node(prefix, cluster, tmp_path):
    contents = cluster.grant("web", "www", "--deadline", "600s").read_bytes()
    files = [tmp_path / f"{number}.key" for number in range(40)]
    for file in files:
        file.touch(0o600)
        file.write_bytes(contents)
    cluster["n3"].stop()

    with contextlib.ExitStack() as held:
        silent = held.enter_context(socket.create_server(("127.0.0.1", cluster["n3"].port)))
        silent.settimeout(60)
        update = subprocess.Popen([prefix / "bin" / "hermes", "update", *files], stdout=subprocess.PIPE, text=True)
        for _ in files:
            held.enter_context(silent.accept()[0])
    assert update.communicate()[0] == "".join(f"{file}: up to date\n" for file in files)


def test_update_takes_a_file_under_two_names(hermes, cluster, tmp_path):
    key, link = cluster.grant("web", "www", "--deadline", PATIENT), tmp_path / "link.key"
    link.symlink_to(key)
    cluster.hermes("reshare", "web")
    assert hermes("update", link, key).stdout == f"{link}: updated\n{key}: updated\n"
    assert link.is_symlink()


@pytest.mark.root
def test_update_on_a_read_only_mount_says_what_to_do(prefix, cluster):
    key = cluster.grant("web", "www", "--deadline", PATIENT)
    cluster.hermes("reshare", "web")
    script = 'mount --bind -o ro "$1" "$1" && exec "$2" update "$3"'
    for mounted in (key.parent, key):
        result = run("unshare", "-m", "sh", "-c", script, "sh", mounted, prefix / "bin" / "hermes", key, check=False)
        assert result.returncode == 1 and "read-only mount, give --out-dir" in result.stderr


def test_a_copy_follows_the_nodes_and_takes_its_credential_from_the_original(hermes, cluster, tmp_path):
    original = cluster.grant("web", "www", "--deadline", PATIENT)
    contents, copy = original.read_bytes(), tmp_path / "run" / original.name
    words = ("update", "--out-dir", copy.parent, original)
    assert [hermes(*words).stdout for _ in range(2)] == [f"{copy}: updated\n", f"{copy}: up to date\n"]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert "would have one name" in hermes(*words, copy, check=False).stderr

    cluster.grant("web", "www", "--replace")
    assert original.read_bytes() != contents
    contents = original.read_bytes()
    cluster.add_node()
    cluster.add_node()
    cluster.hermes("reshare", "web", "--nodes", "n4,n5")
    hermes(*words)
    for node in cluster.nodes[:3]:
        node.stop()
    assert hermes(*words).stdout == f"{copy}: up to date\n"
    assert cluster.signature(copy) and original.read_bytes() == contents

    for stranger in (b"notes", cluster.grant("web", "other").read_bytes()):
        copy.write_bytes(stranger)
        assert "left alone" in hermes(*words, check=False).stderr and copy.read_bytes() == stranger

    copy.unlink()
    result = hermes(*words, check=False)
    assert result.returncode == 1 and "its copy was written" in result.stderr and copy.read_bytes() == contents
