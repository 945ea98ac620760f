"""The module loads the provider with no variable set, and leaves the rest of OpenSSL as it was."""

import os
import shutil
import signal

import pytest
from provider.nginx.front import SANITIZER
from support import tls
from support.nginx import MODULE, key_lines
from support.processes import run

# Says who holds each key that nginx uses, and who would make a new RSA key.
PROBE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>

int SSL_CTX_use_PrivateKey(SSL_CTX *context, EVP_PKEY *key)
{
    EVP_KEYMGMT *maker = EVP_KEYMGMT_fetch(NULL, "RSA", NULL);
    dprintf(1, "%d bits with %s, new keys with %s\n", EVP_PKEY_get_bits(key),
            OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key)),
            OSSL_PROVIDER_get0_name(EVP_KEYMGMT_get0_provider(maker)));
    EVP_KEYMGMT_free(maker);
    return ((int (*)(SSL_CTX *, EVP_PKEY *))dlsym(RTLD_NEXT, __func__))(context, key);
}
"""


def system_configuration(folder, text):
    """Stands in for the system's file, and knows nothing of Hermes."""
    (folder / "system.cnf").write_text(f"openssl_conf = system\n[system]\n{text}")
    return {"OPENSSL_CONF": folder / "system.cnf"}


def refusal(server):
    result = server.control("-t", check=False)
    assert result.returncode == 1
    return result.stderr


def reload_fully(server):
    old = server.worker()
    server.control("-s", "reload")
    server.wait_for_log(f"worker process {old} exited")


def test_it_needs_no_variable_and_no_directive(front, site):
    assert "OPENSSL_CONF" not in os.environ
    assert "cannot load certificate key" in refusal(front(module=False))
    server = front(server=site.snippet("nginx"), deadline=None)
    assert "[" not in server.control("-t").stderr
    with server:
        server.fetch()


def test_reloads_add_it_and_take_it_away(front):
    server = front()
    server.arrange(server=server.ordinary, module=False)
    with server:
        for _ in range(2):
            server.arrange()
            reload_fully(server)
            server.without_blocking(server.fetch)
            server.arrange(server=server.ordinary, module=False)
            reload_fully(server)
            server.fetch_ordinary()


def test_openssl_conf_has_loaded_the_provider_already(front, site):
    with front(environment=site.environment, deadline=None) as server:
        server.without_blocking(server.fetch)
        assert "[warn]" not in server.output()
        server.arrange(deadline="1ms")
        reload_fully(server)
        server.wait_for_log("are ignored, because OpenSSL's configuration has loaded the provider")
        server.without_blocking(server.fetch)


@pytest.mark.parametrize(
    "system",
    ["", "providers = list\n[list]\nlegacy = on\ndefault = on\n[on]\nactivate = 1\n"],
    ids=["implied", "listed"],
)
def test_ordinary_keys_stay_with_their_provider(front, tmp_path, system):
    probe = tmp_path / "probe.so"
    run("cc", "-shared", "-fPIC", "-x", "c", "-", "-o", probe, "-lcrypto", input=PROBE)
    server = front(environment={"LD_PRELOAD": f"{SANITIZER} {probe}", **system_configuration(tmp_path, system)})
    assert set(server.control("-t").stdout.splitlines()) == {
        "2048 bits with hermes, new keys with default",
        "2049 bits with default, new keys with default",
    }


def test_the_systems_tls_policy_holds(front, site, tmp_path):
    policy = "ssl_conf = tls\n[tls]\nsystem_default = policy\n[policy]\nCiphersuites = TLS_AES_128_GCM_SHA256\n"
    with front(environment=system_configuration(tmp_path, policy)) as server:
        client = (server.port, site.certificate, "-tls1_3", "-ciphersuites")
        tls.s_client(*client, "TLS_AES_128_GCM_SHA256")
        assert "handshake failure" in tls.s_client(*client, "TLS_AES_256_GCM_SHA384", check=False).stderr


def test_the_systems_default_properties_hold(front, tmp_path):
    """No provider here meets fips=yes, so nginx could start only if that were dropped."""
    for properties, code in (("?fips=yes", 0), ("fips=yes", 1)):
        policy = f"alg_section = algorithms\n[algorithms]\ndefault_properties = {properties}\n"
        server = front(environment=system_configuration(tmp_path, policy))
        for module in (False, True):
            server.arrange(server=server.ordinary, module=module)
            assert server.control("-t", check=False).returncode == code


def test_the_settings_hold_until_a_restart(front):
    with front(deadline="70ms") as server, server.nodes_held():
        server.arrange(deadline="90ms", main="hermes_log none;")
        reload_fully(server)
        server.wait_for_log("takes a restart or a binary upgrade")
        with pytest.raises(OSError):
            server.fetch()
        server.wait_for_log("\nhermes: key web needs 2 of 3 nodes")
        assert " 70 ms" in server.output()


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("hermes_deadline 0;", '"hermes_deadline" directive takes from 1ms to 10m'),
        ("hermes_deadline 601s;", '"hermes_deadline" directive takes from 1ms to 10m'),
        ("hermes_deadline soon;", '"hermes_deadline" directive invalid value'),
        ("hermes_log file;", '"hermes_log" directive takes stderr, syslog or none'),
        ("hermes_log none; hermes_log none;", '"hermes_log" directive is duplicate'),
    ],
)
def test_a_bad_setting_is_named(front, main, message):
    assert message in refusal(front(main=main, deadline=None))


def test_a_setting_that_comes_too_late_is_refused(front):
    server = front(deadline=None)
    with open(server.folder / "nginx.conf", "a") as configuration:
        configuration.write("hermes_deadline 5s;")
    assert "must come before the http, stream and mail blocks" in refusal(server)


def test_a_missing_provider_is_named(front, tmp_path):
    copy = shutil.copy(MODULE, tmp_path)
    assert "ossl-modules/hermes.so: cannot open shared object file" in refusal(front(module=copy))


def test_a_link_to_the_module_finds_the_provider(front, tmp_path):
    (tmp_path / "link.so").symlink_to(MODULE)
    front(module=tmp_path / "link.so").control("-t")


def test_a_damaged_key_file_fails_a_reload_and_nothing_else(front, site, tmp_path):
    lines = site.key.read_text().splitlines(keepends=True)
    lines[-4] = lines[-4].swapcase()
    (tmp_path / "damaged.key").write_text("".join(lines))
    with front() as server:
        server.arrange(server=key_lines("damaged.key", site.certificate))
        assert "damaged" in refusal(server).partition("hermes: ")[2].splitlines()[0]
        server.signal(signal.SIGHUP)
        server.wait_for_log("cannot load certificate key")
        server.without_blocking(server.fetch)
