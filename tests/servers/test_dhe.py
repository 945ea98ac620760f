"""TLS 1.2 with DHE, under the grant that a server gets by default."""

import pytest
from support import tls
from support.apache import Apache
from support.nginx import Nginx
from support.processes import run
from support.server import PAGE

DHE = ("-tls1_2", "-cipher", "kDHE+aRSA")

pytestmark = pytest.mark.skipif(
    run("openssl", "ciphers", DHE[-1], check=False).returncode != 0, reason="this machine's OpenSSL offers no DHE"
)


def assert_serves_dhe(server, site):
    for signature in ("RSA+SHA256", "rsa_pss_rsae_sha384"):
        output = tls.s_client(server.port, site.certificate, *DHE, "-sigalgs", signature).stdout
        assert "Temp Key: DH, 2048 bits" in output and PAGE.decode() in output
    assert "hermes:" not in server.output()


def nginx(site, folder, parameters):
    settings = f"ssl_dhparam {parameters};"
    return Nginx(folder / "nginx", site.key, site.certificate, site.environment, settings=settings)


def test_apache_with_the_group_that_it_picks(shared_site, tmp_path):
    with Apache(tmp_path, shared_site.key, shared_site.certificate, shared_site.environment) as server:
        assert_serves_dhe(server, shared_site)


def test_nginx_with_the_group_that_certbot_installs(shared_site, tmp_path):
    with nginx(shared_site, tmp_path, tls.dh_parameters("ffdhe2048", tmp_path / "dh.pem")) as server:
        assert_serves_dhe(server, shared_site)


def test_parameters_of_ones_own_are_refused_with_both_ways_on(site, tmp_path):
    run("openssl", "dhparam", "-dsaparam", "-out", tmp_path / "own.pem", 2048)
    with nginx(site, tmp_path, tmp_path / "own.pem") as server:
        assert tls.s_client(server.port, site.certificate, *DHE, check=False).returncode == 1
        for text in ("DH parameters of its own", "group:ffdhe2048'", "'hermes grant web www --allow sign'"):
            server.wait_for_log(text)
        tls.fetch(server.port, site.certificate, version=tls.TLS12)

        site.hermes("grant", "web", "www", "--allow", "sign")
        assert PAGE.decode() in tls.s_client(server.port, site.certificate, *DHE).stdout
