import os

import pytest
from support import debs
from support.processes import Daemon, free_port, run
from support.site import shared_server_site  # noqa: F401

PACKAGES = [
    "lighttpd",
    "lighttpd-mod-openssl",
    "mosquitto",
    "opendkim-tools",
    "openssh-client",
    "openssh-server",
    "openvpn",
    "php8.2-cli",
    "postgresql-15",
    "postgresql-client-15",
    "redis-server",
    "redis-tools",
    "ruby3.1",
    "socat",
    "stunnel4",
    "vsftpd",
    "xmlsec1",
]


class Machine:
    """Runs the distribution's programs as if they were installed, in the test's folder and with OPENSSL_CONF set."""

    def __init__(self, site, folder):
        self.folder, self.port = folder, free_port()
        tree = debs.unpacked(*PACKAGES)
        self.installed = debs.as_if_installed(tree, folder)
        libraries = {"LD_LIBRARY_PATH": debs.library_path(tree)}  # some are packaged outside /usr
        self.options = {"cwd": folder, "env": {**os.environ, **site.environment, **libraries}}
        for shared in (folder, site.folder):  # with programs that drop privileges
            shared.chmod(0o755)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def add_account(self, name):
        with open(self.folder / "passwd", "a") as accounts:
            accounts.write(f"{name}:x:64200:64200::/:/usr/sbin/nologin\n")

    def run(self, *command, **options):
        return run(*self.installed, *command, **{"input": "", **self.options, **options})

    def daemon(self, *command, listens=True):
        """It is to listen on `port`."""
        return Daemon([*self.installed, *command], self.folder / "log", listens and self.port, **self.options)


@pytest.fixture
def machine(shared_site, tmp_path):
    return Machine(shared_site, tmp_path)
