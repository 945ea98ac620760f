"""Unmodified Apache with a split key, configured by `hermes config`."""

import os
import re
import shutil

import pytest
from support import tls
from support.apache import Apache
from support.cluster import PATIENT
from support.processes import run, wait_until
from support.server import PAGE
from support.site import KEYS

each_mpm = pytest.mark.parametrize("mpm", ["prefork", "worker", "event"])

# OpenSSL 3.0 and 3.5 name the signature differently.
OPENSSL_CLIENTS = {
    "TLSv1.3 RSA-PSS|rsa_pss_rsae_sha256": ["-tls1_3"],
    "TLSv1.2 RSA-PSS|rsa_pss_rsae_sha384": ["-tls1_2", "-sigalgs", "rsa_pss_rsae_sha384"],
    "TLSv1.2 RSA|rsa_pkcs1_sha512": ["-tls1_2", "-sigalgs", "RSA+SHA512"],
}
GNUTLS_CLIENTS = {
    "(TLS1.3-X.509)": "NORMAL:-VERS-ALL:+VERS-TLS1.3",
    "(RSA-PSS-RSAE-SHA256)": "NORMAL:-VERS-TLS1.3:-SIGN-ALL:+SIGN-RSA-PSS-RSAE-SHA256:%VERIFY_ALLOW_BROKEN",
    "(RSA-SHA256)": "NORMAL:-VERS-TLS1.3:-SIGN-ALL:+SIGN-RSA-SHA256",
}
KEY_TRANSPORT = {"version": tls.TLS12, "ciphers": "kRSA"}


def apache(site, folder, key=None, **options):
    return Apache(folder, environment=site.environment, tls=site.snippet("apache", key), **options)


@each_mpm
def test_openssl_and_gnutls_verify_its_handshakes(shared_site, tmp_path, mpm):
    with apache(shared_site, tmp_path, mpm=mpm) as server:
        for expected, options in OPENSSL_CLIENTS.items():
            version, signature = expected.split()
            result = tls.s_client(server.port, shared_site.certificate, "-brief", *options)
            assert f"Protocol version: {version}\n" in result.stderr
            assert re.search(f"Signature type: ({signature})\n", result.stderr)
            assert PAGE.decode() in result.stdout
        for expected, priority in GNUTLS_CLIENTS.items():
            output = tls.gnutls_cli(server.port, shared_site.certificate, priority).stdout
            assert expected in output
            assert PAGE.decode() in output


@each_mpm
def test_reloads_under_load_fail_no_handshake(shared_site, tmp_path, mpm):
    client = tls.context(shared_site.certificate)
    with (
        apache(shared_site, tmp_path, mpm=mpm) as server,
        tls.Load(lambda: tls.connect(server.port, client).close()) as load,
    ):
        for _ in range(2):
            goal = load.succeeded + 10
            wait_until(lambda goal=goal: load.succeeded >= goal or load.failures, "handshakes")
            server.reload()
        tls.fetch(server.port, shared_site.certificate)
    assert not load.failures
    assert "hermes:" not in server.output()


def test_a_reload_takes_up_a_new_key_file(site, tmp_path):
    with apache(site, tmp_path) as server:
        tls.fetch_many(server.port, site.certificate, 8)
        site.hermes("revoke", "web", "www")
        with pytest.raises(OSError):
            tls.fetch(server.port, site.certificate)
        site.grant("web", "successor").replace(site.key)
        children = set(server.pids()[1:])
        server.reload()
        wait_until(lambda: not children & set(server.pids()), "the old processes to leave")
        tls.fetch_many(server.port, site.certificate, 8)


def test_the_default_grant_serves_every_curve(shared_site, tmp_path):
    assert shared_site.signature(shared_site.key) is None
    with apache(shared_site, tmp_path) as server:
        for version in ("-tls1_2", "-tls1_3"):
            for curve in ("X25519", "P-256", "P-384", "P-521"):
                result = tls.s_client(server.port, shared_site.certificate, version, "-groups", curve)
                assert PAGE.decode() in result.stdout


def configtest(server, *prefix):
    return run(*prefix, "/usr/sbin/apache2", "-t", "-f", server.configuration, check=False)


@each_mpm
def test_a_reload_takes_up_the_snippet_without_any_variable(shared_site, tmp_path, mpm):
    other = tls.self_signed(KEYS / "rsa-3072.pem", tmp_path / "other.crt", ["other"])
    ordinary = f"SSLEngine on\nSSLCertificateFile {other}\nSSLCertificateKeyFile {KEYS}/rsa-3072.pem\n"
    snippet = shared_site.snippet("apache", shared_site.grant("web", f"patient-{mpm}", "--deadline", PATIENT))
    hosts = f"<VirtualHost *>\nServerName other\n{ordinary}</VirtualHost>\n"
    with Apache(tmp_path, mpm=mpm, tls=hosts) as server:
        tls.fetch(server.port, other, "other")
        with server.configuration.open("a") as configuration:
            configuration.write(f"<VirtualHost *>\nServerName localhost\n{snippet}</VirtualHost>\n")
        assert configtest(server).returncode == 0
        for _ in range(2):
            children = set(server.pids()[1:])
            server.reload()
            wait_until(lambda old=children: not old & set(server.pids()), "the old processes to leave")
            tls.fetch(server.port, shared_site.certificate)
            tls.fetch(server.port, other, "other")
        with pytest.raises(OSError):
            tls.fetch(server.port, shared_site.certificate, **KEY_TRANSPORT)
        server.wait_for_log("hermes: key web")


def test_configtest_fails_where_the_key_could_not_be_used(shared_site, tmp_path):
    (loader,) = shared_site.prefix.rglob("hermes-apache.so")
    alone = shutil.copy(loader, tmp_path)
    result = configtest(Apache(tmp_path, tls=shared_site.snippet("apache").replace(str(loader), alone)))
    assert result.returncode == 1 and "hermes: the provider does not load" in result.stderr

    (tmp_path / "fips.cnf").write_text("openssl_conf = a\n[a]\nalg_section = b\n[b]\ndefault_properties = fips=yes\n")
    result = configtest(apache(shared_site, tmp_path), "env", f"OPENSSL_CONF={tmp_path}/fips.cnf")
    assert result.returncode == 1 and "rule out split keys" in result.stderr


def test_key_transport_works_only_where_decryption_is_granted(shared_site, tmp_path):
    certificate, environment = shared_site.certificate, shared_site.environment
    with Apache(tmp_path / "allowed", shared_site.key_for("sign,decrypt"), certificate, environment) as server:
        tls.fetch(server.port, certificate, **KEY_TRANSPORT)
        assert PAGE.decode() in tls.gnutls_cli(server.port, certificate, "NORMAL:-VERS-TLS1.3:-KX-ALL:+RSA").stdout
    with Apache(tmp_path / "denied", shared_site.key, certificate, environment) as server:
        with pytest.raises(OSError):
            tls.fetch(server.port, certificate, **KEY_TRANSPORT)
        server.wait_for_log("'hermes grant web www --allow decrypt,tls'")
        tls.fetch(server.port, certificate)


def test_split_ordinary_and_ec_keys_share_a_server_that_checks_clients(shared_site, tmp_path):
    run("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "group:P-256", "-out", tmp_path / "ec.pem")
    ordinary = {"split": shared_site.original, "rsa": KEYS / "rsa-3072.pem", "ec": tmp_path / "ec.pem"}
    keys = {**ordinary, "split": shared_site.key}
    certificates = {name: tls.self_signed(key, tmp_path / f"{name}.crt", [name]) for name, key in ordinary.items()}
    (tmp_path / "clients.crt").write_text("".join(path.read_text() for path in certificates.values()))
    hosts = "".join(
        f"<VirtualHost *>\nServerName {name}\nSSLEngine on\nSSLCertificateFile {certificates[name]}\n"
        f"SSLCertificateKeyFile {key}\nSSLVerifyClient require\nSSLCACertificateFile {tmp_path}/clients.crt\n"
        "</VirtualHost>\n"
        for name, key in keys.items()
    )
    with Apache(tmp_path / "apache", environment=shared_site.environment, tls=hosts) as server:
        for host, trusted in certificates.items():
            for client, key in ordinary.items():
                tls.fetch(server.port, trusted, host, identity=(certificates[client], key))
            with pytest.raises(OSError):
                tls.fetch(server.port, trusted, host)

        curl = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--cacert", certificates["ec"]]
        curl += ["--cert", certificates["split"], "--key", shared_site.key_for("sign")]
        curl += ["--resolve", f"ec:{server.port}:127.0.0.1"]
        for newest in ("1.2", "1.3"):
            url, environment = f"https://ec:{server.port}/", {**os.environ, **shared_site.environment}
            assert run(*curl, "--tls-max", newest, url, env=environment, text=False).stdout == PAGE


def refusal_to_start(server):
    with pytest.raises(AssertionError, match="exited"), server:
        pass
    return server.output()


def test_another_keys_certificate_is_refused(shared_site, tmp_path):
    certificate = tls.self_signed(KEYS / "rsa-2048-e3.pem", tmp_path / "other.crt")
    log = refusal_to_start(Apache(tmp_path, shared_site.key, certificate, shared_site.environment))
    assert "do not match" in log or "key values mismatch" in log


def test_a_damaged_key_file_is_refused_with_the_reason(shared_site, tmp_path):
    lines = shared_site.key.read_text().splitlines(keepends=True)
    lines[-4], lines[-5] = lines[-5], lines[-4]
    (tmp_path / "damaged.key").write_text("".join(lines))
    assert "the key file is damaged" in refusal_to_start(apache(shared_site, tmp_path, tmp_path / "damaged.key"))
