"""A cluster with one split key, and all that a server needs to use it. A conftest.py imports the fixtures."""

import copy
import functools
import os
import re
from pathlib import Path

import pytest
from support import tls
from support.cluster import PATIENT, Cluster
from support.paths import BUILD, SAMPLES
from support.processes import run

KEYS = SAMPLES / "keys"

# A second build folder, made with another OpenSSL or a sanitizer, whose provider and host programs are to be tested.
OTHER_BUILD = os.environ.get("HERMES_PROVIDER_BUILD")


class Site(Cluster):
    """`original` is split as "web"; `key` is the key file of a client that may sign."""

    def __init__(self, prefix, folder, nodes=3, threshold=2, original=KEYS / "rsa-2048.pem"):
        super().__init__(prefix, folder, nodes)
        self.name, self.original, self.threshold = "web", original, threshold

    def __enter__(self):
        super().__enter__()
        try:
            self.split_original()
            self.openssl_conf = self.write_openssl_conf("patient.cnf", "--deadline", PATIENT)
        except BaseException:
            self.__exit__()
            raise
        self.environment = {"OPENSSL_CONF": str(self.openssl_conf)}
        return self

    def split_original(self):
        self.split(self.original, self.name, self.threshold, "--timeout", PATIENT)
        self.key = self.grant(self.name, "www")
        self.certificate = tls.self_signed(self.original, self.folder / f"{self.name}.crt")

    @functools.cached_property
    def p256(self):
        """The same cluster, seen with a second key: a P-256 one, split as "ec"."""
        view = copy.copy(self)
        view.name, view.original = "ec", KEYS / "p256.pem"
        view.split_original()
        return view

    def write_openssl_conf(self, name, *options):
        text = self.hermes("config", "openssl", *options).stdout
        if OTHER_BUILD:
            (module,) = Path(OTHER_BUILD).resolve().rglob("ossl-modules/hermes.so")
            text = re.sub(r"(?m)^module = .*", f"module = {module}", text)
        (self.folder / name).write_text(text)
        return self.folder / name

    def key_for(self, permissions):
        path = self.folder / f"{self.name}.{permissions.replace(',', '-')}.key"
        return path if path.exists() else self.grant(self.name, permissions.replace(",", "-"), "--allow", permissions)

    def snippet(self, server, key=None, certificate=None, openssl_conf=None):
        """What `hermes config` prints."""
        files = ["--key", key or self.key, "--certificate", certificate or self.certificate]
        return self.hermes("config", server, *files, "--openssl-conf", openssl_conf or self.openssl_conf).stdout

    def openssl(self, *words, conf=None, **options):
        """Runs the openssl command with the provider."""
        return run("openssl", *words, env={**os.environ, "OPENSSL_CONF": str(conf or self.openssl_conf)}, **options)

    def host(self, name, *arguments):
        """Runs one of the C tests that use the provider, and returns how many of its cases passed."""
        program = Path(OTHER_BUILD or BUILD) / "bin" / f"provider_{name}"
        result = run(program, *arguments, env={**os.environ, **self.environment})
        return result.stdout.count("[       OK ]")

    def corrupt(self, node):
        """Restarts a node so that it computes wrong partials."""
        faults = {"HERMES_MODEXP": "gmp", "LD_PRELOAD": str(BUILD / "bin" / "wrong_arithmetic.so")}
        node.options["env"] = {**os.environ, **faults}
        node.restart()


class ServerSite(Site):
    """Its key files are a real server's: `key` has what `hermes grant` allows by default."""

    grant = Site.plain_grant


@pytest.fixture
def site(prefix, tmp_path):
    """A 2-of-3 cluster that the test may damage."""
    with Site(prefix, tmp_path / "site") as made:
        yield made


@pytest.fixture(scope="session")
def shared_site(prefix, tmp_path_factory):
    """A 2-of-3 cluster that the test must leave running."""
    with Site(prefix, tmp_path_factory.mktemp("site")) as made:
        yield made


@pytest.fixture(name="site")
def server_site(prefix, tmp_path):
    with ServerSite(prefix, tmp_path / "site") as made:
        yield made


@pytest.fixture(name="shared_site", scope="session")
def shared_server_site(prefix, tmp_path_factory):
    with ServerSite(prefix, tmp_path_factory.mktemp("site")) as made:
        yield made
