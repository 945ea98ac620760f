"""Unmodified Node.js with a split key. It starts from a section of its own, unless told to share the usual one."""

import re

import pytest
from support import tls
from support.processes import Daemon, free_port, run
from support.server import PAGE
from support.system_policy import System, tls_policy

each_section = pytest.mark.parametrize("flags", [[], ["--openssl-shared-config"]], ids=["own", "shared"])

SERVER = """
const [key, cert, page, port] = process.argv.slice(1), {readFileSync} = require('fs');
require('https').createServer({key: readFileSync(key), cert: readFileSync(cert)}, (_, response) => response.end(page))
    .listen(+port, '127.0.0.1');
"""
ORDINARY_WORK = """
const crypto = require('crypto'), data = Buffer.from('data');
const {privateKey, publicKey} = crypto.generateKeyPairSync('rsa', {modulusLength: 1024});
const copy = crypto.createPrivateKey(privateKey.export({type: 'pkcs8', format: 'pem'}));
console.log(crypto.verify('sha256', data, publicKey, crypto.sign('sha256', data, copy)),
            crypto.privateDecrypt(copy, crypto.publicEncrypt(publicKey, data)).toString(),
            JSON.stringify([crypto.getFips(), crypto.getHashes(), crypto.getCiphers(), require('tls').getCiphers()]));
"""


def node(prefix, flags, key, certificate, folder):
    port = free_port()
    command = [*prefix, "node", *flags, "-e", SERVER, key, certificate, PAGE.decode(), port]
    return Daemon(command, folder / "node.log", port)


def with_hermes(site):
    return ["env", f"OPENSSL_CONF={site.openssl_conf}"]


@each_section
def test_it_serves_and_outlives_the_cluster(site, tmp_path, flags):
    with node(with_hermes(site), flags, site.key, site.certificate, tmp_path) as server:
        for version in (tls.TLS12, tls.TLS13):
            tls.fetch(server.port, site.certificate, version=version)
        assert PAGE.decode() in tls.gnutls_cli(server.port, site.certificate).stdout
        site["n1"].kill()
        tls.fetch_many(server.port, site.certificate, 12)
        site["n2"].kill()
        with pytest.raises(OSError):
            tls.fetch(server.port, site.certificate)
        server.wait_for_log("hermes: key web needs 2 of 3 nodes")
        assert server.process.poll() is None


USES_P256 = """
const crypto = require('crypto'), key = crypto.createPrivateKey(require('fs').readFileSync(process.argv[1]));
const data = Buffer.from('data'), other = crypto.generateKeyPairSync('ec', {namedCurve: 'P-256'});
const fails = action => { try { action(); return false; } catch { return true; } };
const publicKey = crypto.createPublicKey(key), raw = {key, dsaEncoding: 'ieee-p1363'};
console.log(key.asymmetricKeyDetails.namedCurve, publicKey.export({format: 'jwk'}).crv,
            crypto.verify('sha256', data, publicKey, crypto.sign('sha256', data, key)),
            crypto.verify('sha256', data, raw, crypto.sign('sha256', data, raw)),
            crypto.diffieHellman({privateKey: other.privateKey, publicKey}).length,
            fails(() => crypto.diffieHellman({privateKey: key, publicKey: other.publicKey})),
            fails(() => key.export({type: 'sec1', format: 'pem'})),
            fails(() => key.export({type: 'pkcs8', format: 'pem'})));
"""


def test_it_serves_and_signs_with_a_p256_key(shared_site, tmp_path):
    site = shared_site.p256
    with node(with_hermes(site), [], site.key, site.certificate, tmp_path) as server:
        for version in (tls.TLS12, tls.TLS13):
            tls.fetch(server.port, site.certificate, version=version)
    output = run(*with_hermes(site), "node", "-e", USES_P256, site.key_for("sign")).stdout
    assert output == "prime256v1 P-256 true true 32 true true true\n"


@each_section
def test_its_ordinary_cryptography_is_unchanged(shared_site, flags):
    command = ["node", *flags, "-e", ORDINARY_WORK]
    output = run(*with_hermes(shared_site), *command).stdout
    assert output.startswith("true data ") and output == run(*command).stdout


def test_the_provider_uses_one_openssl(shared_site):
    """A Node.js with OpenSSL inside exports it, and the system's is loaded too. Objects must not pass between them."""
    bindings = run(*with_hermes(shared_site), "LD_DEBUG=bindings", "node", "-e", "").stderr
    found = re.findall(r"binding file \S+/hermes.so \S+ to (\S+) .*\[OPENSSL_", bindings)
    assert len(set(found)) == 1, set(found)


SETS_P256 = tls_policy("Groups = P-256", "nodejs_conf", "for_node")
SETS_P384 = tls_policy("Groups = P-384")


@pytest.mark.root
@pytest.mark.parametrize(
    "text, flags, expected",
    [
        (SETS_P256 + SETS_P384, [], ["P-256"]),
        (SETS_P256 + SETS_P384, ["--openssl-shared-config"], ["P-384"]),
        (SETS_P384 + "nodejs_conf = our_start\n", [], ["P-384"]),
        (SETS_P384, [], ["P-256", "P-384"]),
    ],
    ids=["own", "shared", "one for both", "none for Node.js"],
)
def test_it_keeps_the_policy_that_it_had(shared_site, tmp_path, text, flags, expected):
    system, certificate = System(shared_site, tmp_path, text), shared_site.certificate
    without_hermes = ["env", f"OPENSSL_CONF={system.file}"]
    for prefix, key in ((without_hermes, shared_site.original), (system.with_hermes, shared_site.key)):
        with node(prefix, flags, key, certificate, tmp_path) as server:
            tries = {g: tls.s_client(server.port, certificate, "-groups", g, check=False) for g in ("P-256", "P-384")}
        assert [group for group, result in tries.items() if result.returncode == 0] == expected
