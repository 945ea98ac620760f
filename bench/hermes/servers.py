"""Every server in each of its ways to run, with room for a crowd, and the load that measures them all."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import BenchError, cores
from support.apache import Apache
from support.dovecot import Dovecot
from support.haproxy import HAProxy
from support.nginx import Nginx
from support.postfix import Postfix

from . import dovecot, web
from .lab import Key, Lab

POSTFIX = "smtpd_client_connection_count_limit = 0\nsmtpd_tls_loglevel = 0\ntls_ssl_options = NO_TICKET"
# A test after the greeting keeps each client in postscreen. Without a banner it does not first wait for seconds.
POSTSCREEN = "postscreen_pipelining_enable = yes\npostscreen_cache_map =\npostscreen_greet_banner ="
HAPROXY = "tune.ssl.cachesize 0\nssl-default-bind-options no-tls-tickets"


def amend(configuration: Path, pattern: str, replacement: str) -> None:
    """For what a fixture sets itself, since a server may refuse or ignore a second such line."""
    text, found = re.subn(pattern, replacement, configuration.read_text())
    if found != 1:
        raise BenchError(f"{configuration} should match {pattern} once, and does {found} times")
    configuration.write_text(text)


def apache(folder: Path, key: Key) -> Any:
    return Apache(folder, key.file, key.certificate, key.environment, settings=web.SETTINGS, sizing=web.SIZING)


def nginx(folder: Path, key: Key, module: bool, http: str = "") -> Any:
    """An ordinary key never gets the module, so that the baseline pays for nothing of ours."""
    return Nginx(
        folder,
        key.file,
        key.certificate,
        key.environment,
        module=module and bool(key.name),
        workers=1,
        main="worker_rlimit_nofile 16384;",
        events="worker_connections 8192;",
        http=f"ssl_session_tickets off;\n{http}",
        listen="backlog=2048",
    )


def haproxy(folder: Path, key: Key, threads: int, settings: str = "") -> Any:
    server = HAProxy(folder, key.file, key.certificate, key.environment, settings=f"{HAPROXY}\n{settings}")
    amend(folder / "haproxy.cfg", r"nbthread \d+", f"nbthread {threads}")
    amend(folder / "haproxy.cfg", r"maxconn \d+", "maxconn 9000")  # which also leaves descriptors for ASYNC jobs
    amend(folder / "haproxy.cfg", "log global", "no log")
    return server


def postfix(folder: Path, key: Key, postscreen: bool) -> Any:
    settings = f"{POSTFIX}\n{POSTSCREEN}" if postscreen else POSTFIX
    return Postfix(folder, key.file, key.certificate, key.environment, postscreen=postscreen, settings=settings)


def imap(folder: Path, key: Key, long_lived: bool) -> Any:
    settings = dovecot.SETTINGS + ("\nservice imap-login {\n  process_min_avail = 4\n}" if long_lived else "")
    return Dovecot(folder, key.file, key.certificate, key.environment, long_lived=long_lived, settings=settings)


@dataclass(frozen=True)
class Kind:
    label: str
    protocol: str
    fixture: Callable[[Path, Key], Any]

    def server(self, lab: Lab, key: Key) -> Any:
        """Use it in a with statement."""
        return self.fixture(lab.scratch("server"), key)

    @property
    def can_run(self) -> bool:
        """The mail servers enter a chroot."""
        return self.protocol == "https" or os.geteuid() == 0


APACHE = Kind("Apache, 64 threads", "https", apache)
NGINX = Kind("nginx, 1 worker", "https", partial(nginx, module=False))
NGINX_MODULE = Kind("nginx with the module, 1 worker", "https", partial(nginx, module=True))
HAPROXY_DEFAULT = Kind(f"HAProxy, {cores()} threads", "https", partial(haproxy, threads=cores()))
HAPROXY_WIDE = Kind("HAProxy, `nbthread 16`", "https", partial(haproxy, threads=16))
HAPROXY_ASYNC = Kind("HAProxy, `ssl-mode-async`", "https", partial(haproxy, threads=cores(), settings="ssl-mode-async"))
SMTPD = Kind("Postfix, `smtpd`", "smtp", partial(postfix, postscreen=False))
TLSPROXY = Kind("Postfix, `tlsproxy`", "smtp", partial(postfix, postscreen=True))
DOVECOT = Kind("Dovecot, a process for each login", "imaps", partial(imap, long_lived=False))
DOVECOT_LONG_LIVED = Kind("Dovecot, 4 long-lived processes", "imaps", partial(imap, long_lived=True))


@dataclass(frozen=True)
class Run:
    """What bench_load counted."""

    served: int
    failed: int
    seconds: float
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.served / self.seconds


def load(lab: Lab, kind: Kind, server: Any, clients: int, seconds: float) -> Run:
    run = Run(**lab.bench.run_json(lab.load_program, kind.protocol, server.port, clients, seconds))
    if server.process.poll() is not None:
        raise BenchError(f"{kind.label} ended under {clients} clients:\n{server.output()[-2000:]}")
    return run


def warm_up(lab: Lab, kind: Kind, server: Any, clients: int) -> Run:
    """Also shows that the server works at all."""
    run = load(lab, kind, server, clients, 0.1)
    if not run.served:
        raise BenchError(f"{kind.label} failed all of {run.failed} handshakes:\n{server.output()[-2000:]}")
    return run


def failures(runs: Sequence[Run]) -> str:
    """To follow a number in a table. Empty if none failed."""
    served, failed = sum(run.served for run in runs), sum(run.failed for run in runs)
    return f" ({failed:,} of {served + failed:,} failed)" if failed else ""


def rate_text(runs: Sequence[Run]) -> str:
    return f"{median(run.rate for run in runs):,.0f}{failures(runs)}"
