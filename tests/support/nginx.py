"""Unmodified nginx. Any user can run it."""

import signal

from support import debs
from support.server import PAGE, Server


class Nginx(Server):
    """Serves PAGE at /. `tls` and `settings` stand in the server block."""

    def __init__(self, folder, key=None, certificate=None, environment=None, tls=None, settings=""):
        tree = debs.unpacked("nginx")
        super().__init__(folder, {"LD_LIBRARY_PATH": debs.library_path(tree), **(environment or {})})
        (self.folder / "index.html").write_bytes(PAGE)
        tls = tls or f'ssl_certificate "{certificate}";\nssl_certificate_key "{key}";\nssl_protocols TLSv1.2 TLSv1.3;'
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        configuration = self.write(
            "nginx.conf",
            f"""
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr notice;
events {{}}
http {{
access_log off;
{" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
server {{
listen 127.0.0.1:{self.port} ssl;
root .;
{tls}
{settings}
}}
}}
""",
        )
        self.runs(tree / "usr/sbin/nginx", "-e", "stderr", "-p", self.folder, "-c", configuration)

    def start(self):
        super().start()
        self.wait_for_log("start worker processes")
        return self

    def reload(self):
        self.signal_and_wait(signal.SIGHUP, "start worker processes")
