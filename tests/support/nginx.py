"""Unmodified nginx. Any user can run it."""

import os
import signal
from pathlib import Path

from support import debs
from support.paths import BUILD
from support.server import PAGE, Server

# It loads the provider of the same build, unless the environment has an OPENSSL_CONF that loads one.
MODULE = Path(os.environ.get("HERMES_PROVIDER_BUILD", BUILD)).resolve() / "lib/nginx/modules/ngx_hermes_module.so"


def key_lines(key, certificate):
    return f'ssl_certificate "{certificate}";\nssl_certificate_key "{key}";\nssl_protocols TLSv1.2 TLSv1.3;'


class Nginx(Server):
    """Serves PAGE at /. `tls` and `settings` stand in the server block. `layout` is for `configure`."""

    def __init__(self, folder, key=None, certificate=None, environment=None, tls=None, settings="", **layout):
        tree = debs.unpacked("nginx")
        super().__init__(folder, {"LD_LIBRARY_PATH": debs.library_path(tree), **(environment or {})})
        (self.folder / "index.html").write_bytes(PAGE)
        self.configure(f"{tls or key_lines(key, certificate)}\n{settings}", **layout)
        self.runs(tree / "usr/sbin/nginx", "-e", "stderr", "-p", self.folder, "-c", self.folder / "nginx.conf")

    def configure(self, server, module=False, workers=2, main="", events="", http="", listen="", daemon=False):
        """`module` loads Hermes's: True, or its path. `listen` adds to that directive; other text stands in the context
        that it is named after. A running nginx needs a reload afterwards."""
        assert module is not True or MODULE.exists(), f"no {MODULE}: run scripts/unpack-nginx-headers, then cmake"
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        self.write(
            "nginx.conf",
            f"""
{f'load_module "{MODULE if module is True else module}";' if module else ""}
{main}
daemon {"on" if daemon else "off"};
worker_processes {workers};
pid nginx.pid;
error_log stderr notice;
events {{ {events} }}
http {{
access_log off;
root .;
{" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
server {{
listen 127.0.0.1:{self.port} ssl {listen};
{server}
}}
{http}
}}
""",
        )

    def start(self):
        super().start()
        self.wait_for_log("start worker processes")
        return self

    def reload(self):
        self.signal_and_wait(signal.SIGHUP, "start worker processes")
