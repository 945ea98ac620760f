"""Unmodified Apache, from apache2-bin. Any user can run it."""

import signal

from support.server import PAGE, Server

MODULES = "/usr/lib/apache2/modules"
READY = "resuming normal operations"

# Room for 32 connections: 8 processes at first in prefork, otherwise 2 of 16 threads.
PREFORK = "StartServers 8\nMinSpareServers 8\nMaxSpareServers 32\nMaxRequestWorkers 32"
THREADED = "StartServers 2\nThreadsPerChild 16\nMinSpareThreads 1\nMaxSpareThreads 64\nMaxRequestWorkers 32"


class Apache(Server):
    """Serves PAGE at every path. `tls` and `settings` stand outside any virtual host; `sizing` replaces the limits."""

    def __init__(
        self, folder, key=None, certificate=None, environment=None, mpm="event", tls=None, settings="", sizing=None
    ):
        super().__init__(folder, environment)
        (self.folder / "page.html").write_bytes(PAGE)
        tls = tls or f'SSLEngine on\nSSLCertificateFile "{certificate}"\nSSLCertificateKeyFile "{key}"'
        self.configuration = self.write(
            "apache.conf",
            f"""
ServerRoot "{self.folder}"
DefaultRuntimeDir .
PidFile apache.pid
ErrorLog "{self.log}"
LoadModule mpm_{mpm}_module {MODULES}/mod_mpm_{mpm}.so
LoadModule alias_module {MODULES}/mod_alias.so
LoadModule authz_core_module {MODULES}/mod_authz_core.so
LoadModule ssl_module {MODULES}/mod_ssl.so
User www-data
Group www-data
ServerName localhost
Listen 127.0.0.1:{self.port}
DocumentRoot "{self.folder}"
AliasMatch .* "{self.folder}/page.html"
{sizing or (PREFORK if mpm == "prefork" else THREADED)}
{tls}
{settings.replace("{port}", str(self.port))}
""",
        )
        self.runs("/usr/sbin/apache2", "-f", self.configuration, "-DFOREGROUND")

    def start(self):
        seen = self.output().count(READY) if self.log.exists() else 0
        super().start()
        self.wait_for_log(READY, seen + 1)
        return self

    def reload(self):
        self.signal_and_wait(signal.SIGUSR1, READY)
