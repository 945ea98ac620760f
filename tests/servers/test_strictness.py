"""No web server's snippet loosens the settings that it is added to, be they the server's own or the system's."""

import re

import pytest
from support import tls
from support.apache import Apache
from support.cluster import PATIENT
from support.haproxy import HAProxy, snippet_with_key
from support.nginx import Nginx
from support.system_policy import System, tls_policy

STRONG, WEAKER = "ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-RSA-AES128-GCM-SHA256"
CLIENTS = {
    "1.2 strong": ["-tls1_2", "-cipher", STRONG],
    "1.2 weaker": ["-tls1_2", "-cipher", WEAKER],
    "1.3 strong": ["-tls1_3", "-ciphersuites", "TLS_AES_256_GCM_SHA384"],
    "1.3 weaker": ["-tls1_3", "-ciphersuites", "TLS_AES_128_GCM_SHA256"],
}
OWN_SETTINGS = {
    ("apache", "floor"): "SSLProtocol -all +TLSv1.3",
    ("apache", "ciphers"): f"SSLCipherSuite {STRONG}",
    ("nginx", "floor"): "ssl_protocols TLSv1.3;",
    ("nginx", "ciphers"): f"ssl_protocols TLSv1.2 TLSv1.3;\nssl_ciphers {STRONG};",
    ("haproxy", "floor"): "ssl-default-bind-options ssl-min-ver TLSv1.3",
    ("haproxy", "ciphers"): f"ssl-default-bind-ciphers {STRONG}",
}
REFUSED = {"floor": {"1.2 strong", "1.2 weaker"}, "ciphers": {"1.2 weaker"}}
SYSTEM_SETTINGS = {"floor": "MinProtocol = TLSv1.3", "ciphers": f"CipherString = {STRONG}"}


def with_snippet(name, site, folder, environment, own="", key=None):
    if name == "haproxy":
        return HAProxy(folder, environment=environment, tls=snippet_with_key(site, folder), settings=own)
    return {"apache": Apache, "nginx": Nginx}[name](
        folder, environment=environment, tls=f"{own}\n{site.snippet(name, key)}"
    )


def refused_by(server, site):
    with server:
        results = {n: tls.s_client(server.port, site.certificate, *o, check=False) for n, o in CLIENTS.items()}
    return {name for name, result in results.items() if result.returncode != 0}


@pytest.mark.parametrize("name, kind", OWN_SETTINGS)
def test_the_servers_own_settings_hold(shared_site, tmp_path, name, kind):
    server = with_snippet(name, shared_site, tmp_path, shared_site.environment, OWN_SETTINGS[name, kind])
    assert refused_by(server, shared_site) == REFUSED[kind]


@pytest.mark.root
@pytest.mark.parametrize("kind", SYSTEM_SETTINGS)
@pytest.mark.parametrize("name", ["apache", "apache without the variable", "nginx", "haproxy"])
def test_the_systems_policy_holds_as_with_an_ordinary_key(shared_site, tmp_path, name, kind):
    """Each server overrules some of the policy by itself, but none the suites of TLS 1.3."""
    system = System(
        shared_site, tmp_path, tls_policy(f"{SYSTEM_SETTINGS[kind]}\nCiphersuites = TLS_AES_256_GCM_SHA384")
    )
    environment, key = {"OPENSSL_CONF": system.generated}, None
    if "without" in name:
        environment, key = {}, shared_site.grant("web", f"patient-{kind}", "--deadline", PATIENT)
    name, files = name.split()[0], (shared_site.original, shared_site.certificate)
    own = "ssl_protocols TLSv1.2 TLSv1.3;" if name == "nginx" else ""

    ordinary = {"apache": Apache, "nginx": Nginx, "haproxy": HAProxy}[name](tmp_path / "ordinary", *files)
    before = refused_by(system.host(ordinary), shared_site)
    assert "1.3 weaker" in before and "1.3 strong" not in before
    split = with_snippet(name, shared_site, tmp_path / "split", environment, own, key)
    assert refused_by(system.host(split), shared_site) == before


SERVERS_ORDER = {
    "apache": "SSLHonorCipherOrder on\nSSLCipherSuite {}",
    "nginx": "ssl_prefer_server_ciphers on;\nssl_ciphers {};",
    "haproxy": "ssl-default-bind-ciphers {}",
}


@pytest.mark.parametrize("name", SERVERS_ORDER)
def test_the_snippets_advice_mends_a_list_that_prefers_key_transport(shared_site, tmp_path, name):
    def serving(folder, ciphers):
        own = SERVERS_ORDER[name].format(ciphers)
        return with_snippet(name, shared_site, tmp_path / folder, shared_site.environment, own)

    ciphers, client = f"AES256-GCM-SHA384:{STRONG}", {"version": tls.TLS12, "ciphers": "kRSA:ECDHE"}
    with serving("before", ciphers) as server:
        with pytest.raises(OSError):
            tls.fetch(server.port, shared_site.certificate, **client)
        server.wait_for_log("--allow decrypt,tls")
    with serving("after", ciphers + re.search(r'end your \S+ with "(.*)"', shared_site.snippet(name))[1]) as server:
        tls.fetch(server.port, shared_site.certificate, **client)
