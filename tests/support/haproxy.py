"""Unmodified HAProxy, with one thread. Any user can run it; for root it also enters an empty chroot as nobody."""

import os

from support import debs
from support.server import PAGE, Server


class HAProxy(Server):
    """Serves PAGE at every path. `settings` stand in the global section. `tls` holds whole sections, of which the last
    is a frontend; its "bind :443" is moved to the loopback port."""

    def __init__(self, folder, key=None, certificate=None, environment=None, tls=None, settings=""):
        tree = debs.unpacked("haproxy")
        super().__init__(folder, {"LD_LIBRARY_PATH": debs.library_path(tree), **(environment or {})})
        (self.folder / "page.html").write_bytes(PAGE)
        (self.folder / "empty").mkdir(exist_ok=True)
        if not tls:
            bundle = self.write("bundle.pem", key.read_text() + certificate.read_text())
            tls = f'frontend https\n    bind :443 ssl crt "{bundle}"'
        assert tls.count("bind ") == tls.count("bind :443 ") == 1
        confinement = f"chroot {self.folder}/empty\n    user nobody" if os.geteuid() == 0 else ""
        configuration = self.write(
            "haproxy.cfg",
            f"""
global
    nbthread 1
    maxconn 200
    log stderr format short daemon
    {confinement}
    {settings}
defaults
    mode http
    log global
    timeout client 60s
    timeout server 60s
    timeout connect 60s
{tls.replace("bind :443 ", f"bind 127.0.0.1:{self.port} ")}
    http-request return status 200 content-type text/plain file {self.folder}/page.html
""",
        )
        self.runs(tree / "usr/sbin/haproxy", "-db", "-f", configuration)
