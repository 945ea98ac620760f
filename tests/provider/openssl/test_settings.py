"""The provider's section of openssl.cnf, and the module as a file."""

import socket

import pytest
from support.processes import run


def sign(site, conf, key=None):
    return site.openssl("dgst", "-hex", "-sign", key or site.key, input="", conf=conf, check=False)


def test_the_module_exports_one_symbol(prefix):
    (module,) = prefix.rglob("ossl-modules/hermes.so")
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", module).stdout
    assert symbols.split() == ["OSSL_provider_init"]


def test_openssl_lists_it_beside_the_default_provider(shared_site):
    listing = shared_site.openssl("list", "-providers").stdout
    assert "Hermes split keys" in listing
    assert "OpenSSL Default Provider" in listing


@pytest.mark.parametrize("line", ["deadline = soon", "deadline = 0", "deadline = 11m", "log = file"])
def test_a_bad_setting_is_named(shared_site, tmp_path, line):
    (tmp_path / "bad.cnf").write_text(f"{shared_site.openssl_conf.read_text()}{line}\n")
    result = sign(shared_site, tmp_path / "bad.cnf")
    assert result.returncode == 1
    assert f'"{line.split()[0]}" in the OpenSSL configuration' in result.stderr
    assert sign(shared_site, tmp_path / "bad.cnf", shared_site.original).returncode == 0


@pytest.mark.parametrize("target, lines", [("stderr", 1), ("none", 0)])
def test_failures_go_to_the_log(shared_site, target, lines):
    conf = shared_site.write_openssl_conf(f"{target}.cnf", "--log", target, "--deadline", "60s")
    errors = sign(shared_site, conf, shared_site.key_for("tls")).stderr
    assert sum(line.startswith("hermes: key web") for line in errors.splitlines()) == lines
    assert ":denied:" in errors


@pytest.mark.root
def test_failures_go_to_syslog(shared_site, tmp_path):
    conf = shared_site.write_openssl_conf("syslog.cnf", "--log", "syslog", "--deadline", "60s")
    with_our_log = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs /dev; ln -s "$0" /dev/log; exec "$@"']
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(tmp_path / "log"))
        command = ["env", f"OPENSSL_CONF={conf}", "openssl", "dgst", "-sign", shared_site.key_for("tls")]
        run(*with_our_log, tmp_path / "log", *command, input="", check=False)
        assert b"hermes: key web" in log.recv(4096, socket.MSG_DONTWAIT)


SAVED_FORMS = {
    "CRLF": lambda key, _: key.replace("\n", "\r\n"),
    "BOM": lambda key, _: f"\ufeff{key}",
    "no last line break": lambda key, _: key.rstrip(),
    "between certificates": lambda key, certificate: f"{certificate}Our key:\n{key}\n{certificate}",
}


@pytest.mark.parametrize("save", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_key_file_loads_as_people_save_it(shared_site, tmp_path, save):
    text = save(shared_site.key.read_text(), shared_site.certificate.read_text())
    (tmp_path / "key").write_bytes(text.encode())
    assert (
        sign(shared_site, None, tmp_path / "key").stdout == sign(shared_site, None, shared_site.original).stdout != ""
    )
