"""An nginx with the module and one worker, in front of nodes that a test can hold still."""

import contextlib
import os
import re
import signal
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import tls
from support.cluster import PATIENT
from support.nginx import Nginx, key_lines
from support.processes import free_port, run, wait_until
from support.server import PAGE
from support.site import KEYS

ORDINARY_KEY = KEYS / "rsa-2049.pem"
TROUBLE = r"\[alert\]|Sanitizer|runtime error|exited on signal|exited with code [^0]"

# scripts/test-sanitized names the runtime that its module and provider need.
SANITIZER = os.environ.get("HERMES_SANITIZER_RUNTIME", "")
SANITIZED = {"LD_PRELOAD": SANITIZER, "LSAN_OPTIONS": f"suppressions={Path(__file__).with_name('leaks.txt')}"}

# A worker that drops its privileges cannot be given new limits, nor read the symbols for a sanitizer's report.
SAME_USER = "user root;" if os.geteuid() == 0 else ""


class Visitor:
    """A client that has sent a hello which needs no retry, and reads nothing until it is asked for the page."""

    def __init__(self, plain, trusted, version):
        self.plain, self.incoming, self.outgoing = plain, ssl.MemoryBIO(), ssl.MemoryBIO()
        context = tls.context(trusted, version)
        context.set_ecdh_curve("prime256v1")
        self.session = context.wrap_bio(self.incoming, self.outgoing, server_hostname="localhost")
        with contextlib.suppress(ssl.SSLWantReadError):
            self.session.do_handshake()
        plain.settimeout(tls.TIMEOUT)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.sendall(self.outgoing.read())

    def _complete(self, step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                self.plain.sendall(self.outgoing.read())
                if not self.incoming.write(self.plain.recv(65536)):
                    raise ConnectionError("nginx has hung up") from None

    def get_page(self):
        with self.plain:
            self._complete(self.session.do_handshake)
            self.session.write(tls.REQUEST.encode())
            response = b""
            while not response.endswith(PAGE):
                response += self._complete(self.session.read) or pytest.fail(f"{response} is not the page")

    def close(self):
        self.plain.close()

    def reset(self):
        self.plain.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.plain.close()


class Front(Nginx):
    """`port` has the split key by default, and the ordinary one under the name "ordinary". `other_port` is the reverse,
    with the split key under the name "localhost". Leaving the with statement checks that nginx ends cleanly."""

    def __init__(self, site, folder, environment=None, **layout):
        self.site, self.other_port = site, free_port()
        self.ordinary_certificate = tls.self_signed(ORDINARY_KEY, folder / "ordinary.crt", ["ordinary"])
        self.ordinary = key_lines(ORDINARY_KEY, self.ordinary_certificate)
        self.split = key_lines(site.key, site.certificate)
        super().__init__(folder, environment={**SANITIZED, **(environment or {})})
        self.arrange(**layout)

    def arrange(self, server=None, settings="", main="", http="", listen="", deadline=PATIENT, module=True, **layout):
        first = f"hermes_deadline {deadline};" if module and deadline else ""
        if SANITIZER and SAME_USER not in main:
            first += SAME_USER
        servers = f"""
            ssl_protocols TLSv1.2 TLSv1.3;
            server {{ listen 127.0.0.1:{self.port}; server_name ordinary; {self.ordinary} }}
            server {{ listen 127.0.0.1:{self.other_port} ssl; {self.ordinary} }}
            server {{ listen 127.0.0.1:{self.other_port}; server_name localhost; {server or self.split} }}"""
        self.configure(
            f"{server or self.split}\n{settings}",
            module=module,
            workers=1,
            main=f"{first}\nerror_log debug.log debug_core;\n{main}",
            http=servers + http,
            listen=listen,
            **layout,
        )

    def __exit__(self, failure, *_):
        try:
            if not failure and self.process.poll() is None:
                self.signal(signal.SIGQUIT)
                self.process.wait(tls.TIMEOUT)
        finally:
            self.kill()
        if failure:
            print(self.output())
        else:
            self.assert_no_trouble()

    def assert_no_trouble(self):
        assert not re.search(TROUBLE, self.output()), self.output()

    def control(self, *options, check=True):
        """nginx frees nothing when it only tests or signals."""
        environment = {**self.options["env"], "ASAN_OPTIONS": "detect_leaks=0"}
        return run(*self.command, *options, check=check, env=environment)

    def worker(self):
        return wait_until(lambda: len(pids := self.pids()) == 2 and pids[1], "a single worker")

    def debug_log(self):
        return (self.folder / "debug.log").read_text(errors="replace")

    def pauses(self):
        return self.debug_log().count("hermes: the handshake waits for the nodes")

    def wait_for_pauses(self, count):
        wait_until(lambda: self.pauses() >= count, f"{count} handshakes to pause")

    def fetch(self, port=None, **options):
        tls.fetch(port or self.port, self.site.certificate, **options)

    def fetch_ordinary(self):
        """It also shows that the worker has dealt with whatever was sent to it before."""
        tls.fetch(self.other_port, self.ordinary_certificate, "ordinary")

    @contextlib.contextmanager
    def nodes_held(self):
        for node in self.site.nodes:
            node.freeze()
        try:
            yield
        finally:
            for node in self.site.nodes:
                node.thaw()

    def without_blocking(self, *clients):
        """Runs the clients, and shows that the worker serves another while they all wait. Returns their results."""
        with ThreadPoolExecutor(len(clients)) as pool:
            with self.nodes_held():
                wanted = self.pauses() + len(clients)
                running = [pool.submit(client) for client in clients]
                wait_until(lambda: self.pauses() >= wanted or any(one.done() for one in running), "a pause for each")
                self.fetch_ordinary()
                assert not [one.result() for one in running if one.done()]
            return [one.result() for one in running]

    def begin(self, plain=None, version=None):
        return Visitor(plain or socket.create_connection(("127.0.0.1", self.port)), self.site.certificate, version)

    def pause(self, count):
        """Handshakes that wait, by turns in TLS 1.3 and 1.2. The nodes must be held."""
        wanted = self.pauses() + count
        visitors = [self.begin(version=(tls.TLS13, tls.TLS12)[number % 2]) for number in range(count)]
        self.wait_for_pauses(wanted)
        return visitors
