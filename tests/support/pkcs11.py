"""A cluster whose keys are used through the PKCS#11 module."""

import contextlib
import os
import shutil
from pathlib import Path

from support.cluster import PATIENT
from support.paths import BUILD
from support.processes import run
from support.site import OTHER_BUILD

GRANTS = {"rsa": "sign,decrypt", "rsa.sign": "sign", "rsa.tls": "tls", "p256": "sign", "p256.tls": "tls"}


class Token:
    """A cluster, and a folder that has a key file for each of GRANTS."""

    def __init__(self, site):
        self.site, self.folder = site, site.folder / "keys"
        self.sites = {"rsa": site, "p256": site.p256}
        (self.module,) = Path(OTHER_BUILD or site.prefix).resolve().rglob("hermes-pkcs11.so")
        self.folder.mkdir()
        for label, grant in GRANTS.items():
            self.grant(label, grant, self.folder / f"{label}.key")
        shutil.copy(site.certificate, self.folder / "rsa.crt")

    def grant(self, label, allowed, path, *options):
        key, client = self.sites[label.split(".")[0]].name, label.replace(".", "-")
        self.site.hermes("grant", key, client, "--allow", allowed, "--deadline", PATIENT, "--out", path, *options)

    def environment(self, keys=None):
        return {**os.environ, "HERMES_KEYS": str(keys or self.folder)}

    def config(self, program, key):
        return self.site.hermes("config", program, "--key", key).stdout

    def passes(self, program, cases, count=1, module=None, **variables):
        """Runs cases of one of the module's C tests, and returns what the module logged."""
        originals = [site.original for site in self.sites.values()]
        environment = {**self.environment(), **self.site.environment, "RSA_KEY_FILE": self.folder / "rsa.key"}
        command = [Path(OTHER_BUILD or BUILD) / "bin" / f"pkcs11_{program}", module or self.module, *originals, cases]
        result = run(*command, env={**environment, **variables})
        assert result.stdout.count("[       OK ]") == count
        return [line for line in result.stderr.splitlines() if line.startswith("hermes: ")]

    @contextlib.contextmanager
    def without(self, *names):
        for name in names:
            self.site[name].kill()
        try:
            yield
        finally:
            for name in names:
                self.site[name].start()

    def whole_and_with_a_node_down(self, action):
        action()
        with self.without("n1"):
            action()

    def issue_chain(self, kind, folder, path):
        """Writes a certificate for the key and its issuer's to `path`, and returns the root."""
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout"]
        leaf = ["-key", self.sites[kind].original, "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
        for name, options in {
            "root": [*new_key, "root.secret"],
            "issuer": [*new_key, "issuer.secret", "-CA", "root.pem", "-CAkey", "root.secret"],
            "leaf": [*leaf, "-CA", "issuer.pem", "-CAkey", "issuer.secret"],
        }.items():
            authority = ["-addext", f"basicConstraints=critical,CA:{'false' if name == 'leaf' else 'true'}"]
            run(
                "openssl",
                "req",
                "-x509",
                "-subj",
                f"/CN={name}",
                *options,
                *authority,
                "-out",
                f"{name}.pem",
                cwd=folder,
            )
        path.write_text((folder / "leaf.pem").read_text() + (folder / "issuer.pem").read_text())
        return folder / "root.pem"
