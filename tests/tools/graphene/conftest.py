import contextlib
import http.server
import os
import socketserver
import threading

import pytest
from support.processes import Daemon, free_port, run


class Site:
    """The graphene program in a folder of its own, where alice and shop have identities and records."""

    def __init__(self, program, folder, stack):
        self.program, self.folder, self.stack = program, folder, stack
        self.identity("alice")
        self.identity("shop")

    def __call__(self, words, *more, **options):
        return run(self.program, *words.split(), *more, cwd=self.folder, **{"input": "", **options})

    def save(self, name, words):
        (self.folder / name).write_text(self(words).stdout)

    def identity(self, name, more=""):
        self.save(f"{name}.record", f"identity {name}.identity --name {name} {more}")

    def fails(self, words, message, code=1, **options):
        result = self(words, check=False, **options)
        assert (result.returncode, result.stdout) == (code, "")
        assert message in result.stderr

    def start(self, command, words, *more):
        """Returns a daemon that has an address."""
        port = free_port()
        line = [self.program, *command.split(), "--listen", f"127.0.0.1:{port}", *words.split(), *more]
        daemon = self.stack.enter_context(Daemon(line, self.folder / f"{port}.log", port, cwd=self.folder))
        daemon.wait_for_log("listening on")  # its UDP port opens after the TCP one
        daemon.address = f"127.0.0.1:{port}"
        return daemon

    def serve(self, words, *more):
        return self.start("serve", f"--identity shop.identity --trust alice.record {words}", *more)

    def tunnel(self, server):
        return self.start("tunnel", f"{server.address} --identity alice.identity --server shop.record")

    def send(self, server, who="alice"):
        return f"send {server.address} --identity {who}.identity --server shop.record"


@pytest.fixture
def graphene(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Site(prefix / "bin" / "graphene", tmp_path, stack)


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def echo_service():
    class Echo(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(ConnectionError):
                while data := self.request.recv(65536):
                    self.request.sendall(data)

    with serving(Echo) as address:
        yield address


@pytest.fixture
def web_service(tmp_path):
    """Serves the test's folder, in which "page" has 300 KB."""
    (tmp_path / "page").write_bytes(os.urandom(300_000))
    with serving(lambda *given: http.server.SimpleHTTPRequestHandler(*given, directory=tmp_path)) as address:
        yield address
