"""Which files the module shows, and under which names."""

import hashlib
import os
import re
import shutil
import ssl
from typing import NamedTuple

import pytest
from support import tls
from support.paths import BUILD
from support.processes import run

CERTIFICATE, PUBLIC_KEY, PRIVATE_KEY = 1, 2, 3
NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


class Shown(NamedTuple):
    kind: int
    label: str
    id: str
    value: bytes


def parse(output):
    rows = (line.split(",") for line in output.splitlines())
    return [Shown(int(kind), bytes.fromhex(label).decode(), id, bytes.fromhex(der)) for kind, label, id, der in rows]


def show(token, keys):
    result = run(BUILD / "bin/pkcs11_labels", token.module, env=token.environment(keys))
    return parse(result.stdout), result.stderr


def labels(objects, kind=PRIVATE_KEY):
    return [each.label for each in objects if each.kind == kind]


def certificates(objects):
    return [each.value for each in objects if each.kind == CERTIFICATE]


def ders(text):
    return [ssl.PEM_cert_to_DER_cert(pem) for pem in re.findall(r"(?s)-----BEGIN CERT.*?END CERTIFICATE-----", text)]


@pytest.fixture(scope="module")
def chain(token, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    token.issue_chain("rsa", folder, folder / "chain")
    return (folder / "chain").read_text()


def test_a_folder_of_hundreds_of_sites(token, chain, tmp_path):
    names = [f"www{number}.example.org" for number in range(300)]
    for name in names:
        shutil.copy(token.folder / "rsa.key", tmp_path / f"{name}.key")
        for suffix in ("crt", "leaf.pem", "chain.pem", "csr", "renewal", "key.tmp-abcdef"):
            (tmp_path / f"{name}.{suffix}").write_text(chain)
        (tmp_path / f"{name}.crt.key").symlink_to(tmp_path / f"{name}.key" if "7" in name else f"{name}.key")
    objects, log = show(token, tmp_path)
    assert log == ""
    assert labels(objects) == labels(objects, PUBLIC_KEY) == names
    assert sorted(labels(objects, CERTIFICATE)) == sorted([*names, "chain/issuer"])
    assert len({each.id for each in objects}) == len({(each.label, each.id) for each in objects}) == len(names) + 1


def test_no_bad_file_hides_the_others(token, chain, tmp_path):
    good = (token.folder / "rsa.key").read_text()
    for name, text in {"a": "", "b": good[:300], "c": token.site.original.read_text(), "d": "x" * 2**21}.items():
        (tmp_path / f"{name}.key").write_text(text)
    os.mkfifo(tmp_path / "e.key")
    (tmp_path / "f.key").mkdir()
    (tmp_path / "g.key").symlink_to("nowhere")
    for name, text in {"u": chain[:-40], "v": chain.replace("MII", "MIX"), "w": chain * 17, "x": "", "y": None}.items():
        (tmp_path / f"{name}.key").write_text(good)
        os.mkfifo(tmp_path / f"{name}.crt") if text is None else (tmp_path / f"{name}.crt").write_text(text)
    shutil.copy(token.folder / "p256.key", tmp_path / "z.key")
    (tmp_path / "z.crt").write_text(chain)
    (tmp_path / "loop.key").symlink_to("loop.key")

    objects, log = show(token, tmp_path)
    assert labels(objects) == list("uvwxyz") and certificates(objects) == []
    causes = """a.key.*empty, b.key.*cut short, c.key.*ordinary, d.key.*larger, e.key.*regular, f.key.*regular,
        g.key.*not exist, u.crt.*cut short, v.crt.*damaged, w.crt.*more than 32, x.crt.*no certificate, y.crt.*regular,
        z.crt.*no certificate for key z"""
    for cause, line in zip(re.split(r",\s+", causes), log.splitlines(), strict=True):
        assert re.search(cause, line)


SAVED_AS = {
    "Windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "indented, with comments": lambda text: f"subject=CN = é\n{text}".replace("\n", " \n\t").encode(),
    "issuer first, no last newline": lambda text: (
        "".join(map(ssl.DER_cert_to_PEM_cert, ders(text)[::-1])).strip().encode()
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_chain_beside_the_key_or_in_it(token, chain, tmp_path, form):
    key, beside = tmp_path / "web.key", tmp_path / "web.crt"
    key.write_bytes(SAVED_AS[form](chain) + b"\n" + (token.folder / "rsa.key").read_bytes())
    assert certificates(show(token, key)[0]) == ders(chain)

    beside.write_bytes(ders(token.site.certificate.read_text())[0])
    assert certificates(show(token, key)[0]) == [beside.read_bytes()]


def test_names_outlast_an_update_a_renewal_and_a_new_credential(token, tmp_path):
    def names():
        return [each[:3] for each in show(token, tmp_path)[0]]

    key = tmp_path / "a.b.key"
    token.grant("p256.first", "sign", key)
    tls.self_signed(token.site.p256.original, tmp_path / "a.b.crt")
    before, text = names(), key.read_text()
    assert [name[:2] for name in before] == [(PRIVATE_KEY, "a.b"), (PUBLIC_KEY, "a.b"), (CERTIFICATE, "a.b")]
    public_key = run(
        "openssl", "pkey", "-in", token.site.p256.original, "-pubout", "-outform", "der", text=False
    ).stdout
    assert {name[2] for name in before} == {hashlib.blake2b(b"a.b\0" + public_key, digest_size=20).hexdigest()}

    token.site.hermes("reshare", "ec", "--refresh", "2h")
    token.site.hermes("update", key)
    assert key.read_text() != text and names() == before
    key.unlink()
    token.grant("p256.second", "tls", key)
    tls.self_signed(token.site.p256.original, tmp_path / "a.b.crt", ["other.example"])
    assert names() == before


def test_links_and_the_uri_that_config_prints(token, tmp_path):
    (tmp_path / "versions").mkdir()
    shutil.copy(token.folder / "rsa.key", tmp_path / "versions/3.key")
    (tmp_path / "café+1.key").symlink_to("versions/3.key")
    (tmp_path / "server.key").symlink_to("./café+1.key")
    for keys in (tmp_path, tmp_path / "server.key"):
        assert labels(show(token, keys)[0]) == ["café+1"]
    assert "pkcs11:token=Hermes;object=caf%C3%A9%2B1;type=private\n" in token.config("gnutls", tmp_path / "server.key")


def test_a_wrong_place_is_named(token, tmp_path):
    assert show(token, tmp_path) == ([], f"hermes: {tmp_path} holds no file NAME.key\n")
    assert f"{tmp_path}/none: No such file" in show(token, tmp_path / "none")[1]


@pytest.mark.root
def test_the_usual_folder_is_quiet_and_a_setuid_program_knows_no_other(token, tmp_path):
    etc = tmp_path / "etc/hermes"
    etc.mkdir(parents=True)
    shutil.copy(token.folder / "rsa.key", etc / "secret.key")
    shutil.copy(token.site.original, etc / "ordinary.key")
    script = f"""mount -t overlay overlay -o lowerdir={etc.parent}:/etc /etc
                 mount -t tmpfs -o mode=755 tmpfs /run
                 cp {BUILD}/bin/pkcs11_labels {token.module} /run
                 install -m 4755 /run/pkcs11_labels /run/setuid
                 exec "$@" /run/{token.module.name}"""

    def as_user(*command, **variables):
        result = run("unshare", "--mount", "sh", "-ec", script, "sh", *command, env={"PATH": os.defpath, **variables})
        return labels(parse(result.stdout)), result.stderr

    assert as_user("/run/pkcs11_labels") == (["secret"], "")
    assert as_user(*NOBODY, "/run/pkcs11_labels") == ([], "")
    assert "secret.key: Permission denied" in as_user(*NOBODY, "/run/pkcs11_labels", HERMES_LOG="stderr")[1]
    assert as_user(*NOBODY, "/run/setuid", HERMES_KEYS=str(token.folder), HERMES_LOG="stderr") == (["secret"], "")

    shutil.copy(token.folder / "p256.key", etc / "shared.key")
    (etc / "shared.key").chmod(0o644)
    assert as_user(*NOBODY, "/run/pkcs11_labels") == (["shared"], "")


def test_doctor(token, tmp_path):
    def doctor(key, prefix=token.site.prefix):
        return run(
            prefix / "bin/hermes", "doctor", token.folder / key, "--openssl-conf", token.site.openssl_conf, check=False
        )

    report = doctor("rsa.key").stdout
    assert "object=rsa;type=private" in report and "module made a signature" in report and "Java" not in report
    report = doctor("p256.tls.key").stdout
    assert "module made a signature" in report and "p256.tls.crt" in report and 'need a grant of "sign"' in report

    moved = shutil.copytree(token.site.prefix, tmp_path / "moved", ignore=shutil.ignore_patterns("*.a", "include"))
    (module,) = moved.rglob("hermes-pkcs11.so")
    module.write_text("damaged")
    result = doctor("rsa.key", moved)
    assert result.returncode == 1 and re.search(r"FAIL +the PKCS#11 module .*too short\n +Fix: ", result.stdout)
    module.unlink()
    result = doctor("rsa.key", moved)
    assert result.returncode == 0 and "PKCS#11" not in result.stdout
    assert "install hermes-pkcs11" in run(moved / "bin/hermes", "config", "java", check=False).stderr
