"""Each server with a split P-256 key, alone and beside a split RSA key, set up as the manual says."""

import shutil

import pytest
from support import tls
from support.apache import Apache
from support.dovecot import Dovecot
from support.haproxy import HAProxy, snippet_with_key
from support.nginx import Nginx
from support.postfix import Postfix
from support.processes import free_port, run
from support.site import KEYS

# How OpenSSL reports a signature, how it asks for it, and how GnuTLS does both.
ECDSA = ("ECDSA", "ecdsa_secp256r1_sha256", "ECDSA-SECP256R1-SHA256:+SIGN-ECDSA-SHA256")
RSA = ("RSA-PSS", "rsa_pss_rsae_sha256:RSA+SHA256", "RSA-PSS-RSAE-SHA256:+SIGN-RSA-SHA256")  # HAProxy looks for PKCS#1
ONLY_EC = {"version": tls.TLS12, "ciphers": "aECDSA"}
ONLY_RSA = {"version": tls.TLS12, "ciphers": "aRSA"}


def assert_handshakes(server, site, signature):
    """The key exchange is on P-256 too, so the server must make and use ordinary EC keys beside the split one."""
    name, openssl_name, gnutls_name = signature
    smtp = isinstance(server, Postfix)
    for version in ("1.2", "1.3"):
        openssl = ["openssl", "s_client", "-brief", "-connect", f"127.0.0.1:{server.port}", "-groups", "P-256"]
        openssl += ["-CAfile", site.certificate, "-verify_return_error", f"-tls{version.replace('.', '_')}"]
        openssl += ["-servername", "localhost", *(["-starttls", "smtp"] if smtp else [])]
        report = run(*openssl, "-sigalgs", openssl_name, input="").stderr
        assert f"Protocol version: TLSv{version}\n" in report
        assert f"Signature type: {name}\n" in report or f"Signature type: {openssl_name.split(':')[0]}\n" in report

        priority = f"NORMAL:-VERS-ALL:+VERS-TLS{version}:-GROUP-ALL:+GROUP-SECP256R1:-SIGN-ALL:+SIGN-{gnutls_name}"
        gnutls = ["gnutls-cli", "--port", server.port, "--x509cafile", site.certificate, "--priority", priority]
        gnutls += ["--sni-hostname", "localhost", *(["--starttls-proto", "smtp"] if smtp else [])]
        report = run(*gnutls, "127.0.0.1", input="").stdout
        assert f"(TLS{version}-X.509)-(ECDHE-SECP256R1)-({name}" in report


def apache(folder, first, second=None):
    more = second and f"SSLCertificateFile {second.certificate}\nSSLCertificateKeyFile {second.key}"
    return Apache(folder, tls=first.snippet("apache"), settings=more or "")


def nginx(folder, first, second=None, module=True):
    lines = first.snippet("nginx") + (second.snippet("nginx") if second else "") + "ssl_protocols TLSv1.2 TLSv1.3;"
    return Nginx(folder, environment=None if module else first.environment, tls=lines, module=module)


def nginx_without_the_module(*arguments):
    return nginx(*arguments, module=False)


def haproxy(folder, first, second=None):
    if not second:
        return HAProxy(folder, environment=first.environment, tls=snippet_with_key(first, folder))
    for site, ending in ((first, "rsa"), (second, "ecdsa")):
        shutil.copy(site.certificate, folder / f"server.crt.{ending}")
        (folder / f"server.crt.{ending}.key").symlink_to(site.key)
    snippet = first.snippet("haproxy", certificate=folder / "server.crt")
    return HAProxy(folder, environment=first.environment, tls=snippet)


def postfix(folder, first, second=None):
    server = Postfix(folder).adopt(first)
    return server.adopt(second) if second else server


def dovecot(folder, first, second=None):
    server = Dovecot(folder).adopt(first)
    if second:
        server.append(server.dialect["second pair"].format(key=second.key, certificate=second.certificate))
    return server


MAIL_SERVERS = [pytest.param(server, marks=pytest.mark.root) for server in (postfix, dovecot)]
each_server = pytest.mark.parametrize("make", [apache, nginx, nginx_without_the_module, haproxy, *MAIL_SERVERS])


@each_server
def test_it_serves_a_p256_key(shared_site, tmp_path, make):
    with make(tmp_path, shared_site.p256) as server:
        assert_handshakes(server, shared_site.p256, ECDSA)
    assert "hermes:" not in server.output()


@each_server
def test_it_serves_both_types_on_one_site(shared_site, tmp_path, make):
    with make(tmp_path, shared_site, shared_site.p256) as server:
        assert_handshakes(server, shared_site.p256, ECDSA)
        assert_handshakes(server, shared_site, RSA)
    assert "hermes:" not in server.output()


@pytest.mark.parametrize("make", [apache, nginx, nginx_without_the_module])
def test_an_ordinary_ec_key_serves_and_identifies_a_client_beside_a_split_one(shared_site, tmp_path, make):
    key = tmp_path / "ordinary.key"
    run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", key)
    certificate = tls.self_signed(key, tmp_path / "ordinary.crt", ["ordinary"])
    site = shared_site.p256
    if make is apache:
        split = f"<VirtualHost *:{{port}}>\nServerName localhost\n{site.snippet('apache')}</VirtualHost>\n"
        ordinary = f"<VirtualHost *:{{port}}>\nServerName ordinary\nSSLEngine on\nSSLCertificateFile {certificate}\n"
        ordinary += f"SSLCertificateKeyFile {key}\n</VirtualHost>"
        checks = f"SSLVerifyClient require\nSSLCACertificateFile {certificate}"
        server = Apache(tmp_path, tls=checks, settings=split + ordinary)
    else:
        server = make(tmp_path, site)
        http = f"ssl_verify_client on; ssl_client_certificate {certificate}; ssl_protocols TLSv1.2 TLSv1.3;\n"
        http += f"server {{ listen 127.0.0.1:{server.port}; server_name ordinary; "
        http += f"ssl_certificate {certificate}; ssl_certificate_key {key}; }}"
        server.configure(site.snippet("nginx"), module=make is nginx, http=http)
    with server:
        for version in (tls.TLS12, tls.TLS13):
            tls.fetch(server.port, site.certificate, version=version, identity=(certificate, key))
            tls.fetch(server.port, certificate, "ordinary", version=version, identity=(certificate, key))


def test_handshakes_go_on_with_a_node_down_and_fail_with_a_reason_with_two(site, tmp_path):
    with apache(tmp_path, site.p256) as server:
        tls.fetch_many(server.port, site.p256.certificate, 8)
        site["n1"].kill()
        tls.fetch_many(server.port, site.p256.certificate, 24)
        site["n2"].kill()
        with pytest.raises(OSError):
            tls.fetch(server.port, site.p256.certificate)
        server.wait_for_log("hermes: key ec needs 2 of 3 nodes")


# Where `hermes config postfix` puts a P-256 key.


@pytest.fixture
def ordinary(tmp_path):
    """The paths of an RSA key, an EC key and their certificates, by name."""
    files = {"rsa_key": KEYS / "rsa-3072.pem", "ec_key": tmp_path / "ec.key"}
    run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", files["ec_key"])
    return files | {kind: tls.self_signed(files[f"{kind}_key"], tmp_path / f"{kind}.crt") for kind in ("rsa", "ec")}


MAIN = "smtpd_tls_key_file = {rsa_key}\nsmtpd_tls_cert_file = {rsa}"
TWO_CERTIFICATES = {
    "chain files": "smtpd_tls_chain_files = {ec_key} {ec} {rsa_key} {rsa}",
    "older parameters": MAIN + "\nsmtpd_tls_eckey_file = {ec_key}\nsmtpd_tls_eccert_file = {ec}",
}


@pytest.mark.root
@pytest.mark.parametrize("settings", TWO_CERTIFICATES.values(), ids=TWO_CERTIFICATES)
def test_postfix_replaces_the_ec_one_of_two_certificates(shared_site, tmp_path, ordinary, settings):
    server = Postfix(tmp_path / "postfix", settings=settings.format(**ordinary)).adopt(shared_site.p256)
    ordinary["ec_key"].unlink()
    with server:
        server.starttls(shared_site.p256.certificate, **ONLY_EC).close()
        server.starttls(ordinary["rsa"], **ONLY_RSA).close()


@pytest.mark.root
def test_postfix_replaces_a_single_ordinary_certificate(shared_site, tmp_path, ordinary):
    with Postfix(tmp_path / "postfix", settings=MAIN.format(**ordinary)).adopt(shared_site.p256) as server:
        server.starttls(shared_site.p256.certificate).close()
        with pytest.raises(OSError):
            server.starttls(ordinary["rsa"], **ONLY_RSA)


@pytest.mark.root
@pytest.mark.parametrize(
    "settings, first",
    [("", "web"), ("", "ec"), (TWO_CERTIFICATES["chain files"], "web")],
    ids=["RSA first", "P-256 first", "chain files"],
)
def test_postfix_takes_two_split_keys_in_any_order_and_guards_both(site, tmp_path, ordinary, settings, first):
    own, parameter = free_port(), "chain_files" if settings else "cert_file"
    (tmp_path / "own.pem").write_text(ordinary["rsa_key"].read_text() + ordinary["rsa"].read_text())
    entry = f"127.0.0.1:{own} inet n - y - - smtpd -o smtpd_tls_{parameter}={tmp_path}/own.pem\n"
    server = Postfix(tmp_path / "postfix", settings=settings.format(**ordinary), services=entry)
    earlier, later = (site, site.p256) if first == "web" else (site.p256, site)
    once = server.adopt(earlier).adopt(later).tool("sh", "-ec", "postconf -n; postconf -M").stdout
    assert server.adopt(later).tool("sh", "-ec", "postconf -n; postconf -M").stdout == once
    with server:
        server.starttls(site.p256.certificate, **ONLY_EC).close()
        server.starttls(site.certificate, **ONLY_RSA).close()
        server.starttls(ordinary["rsa"], port=own).close()
        assert server.answer_in_clear() == 250
        site.hermes("revoke", first, "www")
        assert server.answer_in_clear() == 450
