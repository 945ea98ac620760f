"""Another system-wide openssl.cnf, which only the programs of one test see. Needs root."""

import functools
from pathlib import Path

from support.processes import run


@functools.cache
def system_file() -> Path:
    return Path(run("openssl", "info", "-configdir").stdout.strip(), "openssl.cnf").resolve()


def tls_policy(settings, start="openssl_conf", section="our_start"):
    """A whole file, in which `settings` govern every TLS connection."""
    return (
        f"{start} = {section}\n[{section}]\nssl_conf = {section}_tls\n"
        f"[{section}_tls]\nsystem_default = {section}_rules\n[{section}_rules]\n{settings}\n[default]\n"
    )


class System:
    """`file` stands in for the system's, and `generated` is what `hermes config openssl` made of it at first."""

    def __init__(self, site, folder, text):
        self.file, self.generated = folder / "system.cnf", folder / "generated.cnf"
        self.file.write_text(text)
        self.inside = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"']
        self.inside += [str(self.file), str(system_file())]
        self.generation = run(*self.inside, site.program("hermes"), "config", "openssl", "--deadline", "60s")
        self.generated.write_text(self.generation.stdout)
        self.with_hermes = [*self.inside, "env", f"OPENSSL_CONF={self.generated}"]

    def host(self, server):
        server.command[:0] = self.inside
        return server
