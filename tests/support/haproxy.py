"""Unmodified HAProxy. Any user can run it; for root it also enters an empty chroot as nobody."""

import os
import re
import shlex

from support import debs
from support.processes import run
from support.server import PAGE, Server


def snippet_with_key(site, folder):
    """What `hermes config` prints for a copy of the site's certificate, after running the command in its comment."""
    folder.mkdir(exist_ok=True)
    (folder / "web.crt").write_text(site.certificate.read_text())
    snippet = site.snippet("haproxy", certificate=folder / "web.crt")
    run(*shlex.split(re.search(r"ln -s .*", snippet)[0]))
    return snippet


class HAProxy(Server):
    """Serves PAGE at every path. `settings` stand in the global section. `tls` holds whole sections, of which the last
    is a frontend; its "bind :443" is moved to the loopback port. `backend` is a port to pass requests on to."""

    def __init__(
        self,
        folder,
        key=None,
        certificate=None,
        environment=None,
        tls=None,
        settings="",
        threads=1,
        maxconn=200,
        backend=None,
    ):
        tree = debs.unpacked("haproxy")
        super().__init__(folder, {"LD_LIBRARY_PATH": debs.library_path(tree), **(environment or {})})
        (self.folder / "page.html").write_bytes(PAGE)
        (self.folder / "empty").mkdir(exist_ok=True)
        if not tls:
            bundle = self.write("bundle.pem", key.read_text() + certificate.read_text())
            tls = f'frontend https\n    bind :443 ssl crt "{bundle}"'
        assert tls.count("bind :443 ") == 1
        confinement = f"chroot {self.folder}/empty\n    user nobody" if os.geteuid() == 0 else ""
        answer = f"http-request return status 200 content-type text/plain file {self.folder}/page.html"
        if backend:
            answer = f"default_backend site\nbackend site\n    server only 127.0.0.1:{backend}"
        configuration = self.write(
            "haproxy.cfg",
            f"""
global
    nbthread {threads}
    {f"maxconn {maxconn}" if maxconn else ""}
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
    {answer}
""",
        )
        self.runs(tree / "usr/sbin/haproxy", "-db", "-f", configuration)
