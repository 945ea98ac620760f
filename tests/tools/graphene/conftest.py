import contextlib
import http.server
import os
import socketserver
import threading

import pytest
from tools.graphene.site import Clocks, KeyServer, Site


@pytest.fixture
def graphene(prefix, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Site(prefix / "bin" / "graphene", tmp_path, stack)


@pytest.fixture
def keys(graphene):
    return KeyServer(graphene)


@pytest.fixture
def clocks(tmp_path):
    return Clocks(tmp_path / "skipped")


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
